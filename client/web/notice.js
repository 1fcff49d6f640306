// What covers the stage when there is no picture: what is the matter, and what to do about it.
import { byId, sentence, setText } from "./dom.js";

/** @typedef {[title: string, text: string, command?: string]} Notice */

/**
 * @param {import("./types.js").Job} job
 * @param {import("./viewport.js").Viewport} viewport
 * @returns {Notice | null}
 */
function noticeOfJob(job, { hasPicture, drawsNothing, refusal }) {
  if (drawsNothing) return ["This job has no picture", "Its charts appear here with its first step."];
  if (refusal && refusal.code !== "not_found" && refusal.code !== "offline")
    return ["This model cannot be shown", `${sentence(refusal.message)} The page keeps trying.`];
  if (hasPicture) return null;
  if (!refusal || job.state === "running") return ["Opening the model", "A large one takes a moment."];
  if (job.state === "queued")
    return job.stage === "loading"
      ? ["Loading the scene", sentence(job.activity ?? "the picture comes with the first step")]
      : ["Waiting to start", job.waiting_for ? `It waits for ${job.waiting_for}.` : "The picture comes with the first step."];
  if (job.state === "paused") return ["Paused before its first step", "Resume it to see a model."];
  if (job.state === "done") return ["Nothing to show", sentence(refusal.message)];
  return ["This job left no model", `It stopped before its first checkpoint. ${job.error ? "Once the cause is mended, run" : "Run"} it again:`,
    `gtrainctl retry ${job.id}`];
}

/**
 * @param {string} link
 * @param {import("./types.js").Job | undefined} job
 * @param {number} wantedId From the page's address; 0 for none.
 * @param {import("./viewport.js").Viewport} viewport
 * @returns {Notice | null}
 */
function noticeOf(link, job, wantedId, viewport) {
  if (link === "locked") return ["This link no longer logs in", "Get a new one on the command line:", "gtrainctl view"];
  if (link === "reconnecting")
    return ["The daemon does not answer",
      "The page goes on when it is back. A daemon that 'train' started ends with its job; then open the result:",
      "gtrainctl view DIR SCENE"];
  if (job) return noticeOfJob(job, viewport);
  if (wantedId) return [`There is no job ${wantedId}`, "It may have been removed; a model file stays for a day. Choose another from the list."];
  return ["No jobs yet", "Train a scene and it appears here. To try one that is built in:", "gtrainctl demo"];
}

/** @param {Parameters<typeof noticeOf>} facts */
export function showNotice(...facts) {
  const notice = noticeOf(...facts), [title, text, command] = notice ?? [];
  byId("notice").hidden = !notice;
  byId("notice-command").hidden = !command;
  setText(byId("notice-title"), title ?? "");
  setText(byId("notice-text"), text ?? "");
  setText(byId("notice-command"), command ?? "");
}
