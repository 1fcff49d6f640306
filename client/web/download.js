// The dialog that saves a job's files.
import { asRefusal, call, callForBytes } from "./api.js";
import { addChild, byId, formatBytes, formatCount, sentence, setText } from "./dom.js";

/**
 * @param {{id: number, step?: number, file: string}} which
 * @param {Element} status
 */
async function save(which, status) {
  const parts = [];
  let offset = 0, total;
  do {
    const { result, bytes } = await callForBytes("fetch", { ...which, offset });
    parts.push(bytes);
    offset += bytes.size;
    total = bytes.size ? result.total_bytes : offset;
    setText(status, offset < total ? `${Math.floor((100 * offset) / total)}%` : "saved");
  } while (offset < total);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  link.download = which.file.replaceAll("/", "-");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** @param {import("./types.js").Job} job */
export async function offerFiles(job) {
  const note = byId("files-note"), list = byId("files-list");
  /** @param {unknown} thrown */
  const complain = (thrown) => setText(note, sentence(asRefusal(thrown).message));
  list.replaceChildren();
  setText(note, job.state === "done" ? "" : "Saving the model as it is now…");
  /** @type {HTMLDialogElement} */ (byId("files")).showModal();
  /** @type {{files: {name: string, bytes: number}[], step?: number} | void} */
  const listing = await call("fetch", { id: job.id }).catch(complain);
  if (!listing) return;
  const { files, step } = listing;
  setText(note, step === undefined ? `Or take them all: gtrainctl fetch ${job.id} -o DIR`
    : `The job is unfinished; this is its model at step ${formatCount(step)}.`);
  list.replaceChildren();
  for (const file of files) {
    const button = addChild(list, "button");
    setText(addChild(button, "span"), file.name);
    const status = addChild(button, "small");
    setText(status, formatBytes(file.bytes));
    button.addEventListener("click", async () => {
      button.disabled = true;
      await save({ id: job.id, step, file: file.name }, status).catch(complain);
      button.disabled = false;
    });
  }
}
