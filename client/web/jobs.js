// The lists of jobs and devices, and the chosen job's heading.
import { addChild, byId, formatBytes, formatCount, formatDuration, joinFacts, sentence, setText } from "./dom.js";

/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").Device} Device */

/**
 * @typedef {object} Row
 * @property {string} title
 * @property {string} aside
 * @property {string} detail
 * @property {string} state
 * @property {number | null} fraction For its bar, if it has one.
 * @property {string} [href]
 */

/**
 * Keeps the elements, so that a click or the focus survives an update.
 * @param {HTMLElement} list
 * @param {Row[]} rows
 */
function showRows(list, rows) {
  while (list.children.length > rows.length) list.lastChild?.remove();
  rows.forEach((row, index) => {
    if (index === list.children.length) {
      const fresh = addChild(list, row.href ? "a" : "div", "row");
      addChild(fresh, "b");
      addChild(fresh, "span", row.href ? "state" : "amount");
      addChild(fresh, "small");
      addChild(fresh, "div", "bar");
    }
    const element = /** @type {HTMLElement} */ (list.children[index]);
    [row.title, row.aside, row.detail].forEach((text, i) => setText(element.children[i], text));
    element.lastElementChild?.toggleAttribute("hidden", row.fraction === null);
    element.style.setProperty("--fraction", String(row.fraction));
    element.dataset.state = row.state;
    if (row.href) element.setAttribute("href", row.href);
  });
}

/** @param {Job} job */
export function isActive(job) {
  return job.state === "queued" || job.state === "running";
}

/** @param {Job} job */
function describeProgress(job) {
  if (job.state === "done") return job.kind === "model" ? "model file" : `${formatCount(job.steps)} steps`;
  if (!job.steps) return job.activity ?? job.stage;
  if (job.state === "queued" && !job.step) return job.activity ?? job.stage;
  return `step ${formatCount(job.step)} of ${formatCount(job.steps)}`;
}

/** @param {Job} job */
function describeScore(job) {
  const psnr = job.summary?.psnr;
  return job.state === "done" && typeof psnr === "number" && `${psnr.toFixed(2)} dB`;
}

/**
 * @param {Job[]} jobs Newest first.
 * @param {Job | undefined} chosen
 */
export function showJobs(jobs, chosen) {
  const list = byId("jobs");
  showRows(list, jobs.map((job) => ({
    title: job.name,
    aside: job.state,
    detail: joinFacts([`#${job.id}`, describeProgress(job), describeScore(job)]),
    state: job.state,
    fraction: isActive(job) || job.state === "paused" ? job.step / (job.steps || 1) : null,
    href: `#${job.id}`,
  })));
  jobs.forEach((job, i) => list.children[i].setAttribute("aria-current", String(job === chosen)));
}

/** @param {Device[]} devices */
export function showDevices(devices) {
  showRows(byId("devices"), devices.map((device) => ({
    title: device.name,
    aside: `${formatBytes(device.used_bytes)} of ${formatBytes(device.limit_bytes)}`,
    detail: device.error ?? joinFacts([device.busy ? "busy" : "idle", device.model]),
    state: device.error ? "failed" : device.busy ? "running" : "idle",
    fraction: device.used_bytes / device.limit_bytes,
  })));
}

/**
 * @param {Job | undefined} job
 * @param {string} complaint Why the last button did nothing, or "".
 */
export function showHeading(job, complaint) {
  byId("job").hidden = !job;
  document.title = job ? `${job.name} · gtrain` : "gtrain";
  if (!job) return;
  const remaining = job.state === "running" ? job.remaining_seconds : null;
  setText(byId("job-name"), job.name);
  setText(byId("job-state"), job.state);
  byId("job-state").dataset.state = job.state;
  setText(byId("job-facts"), joinFacts([
    job.kind !== "splat" && job.kind !== "model" && job.kind,
    describeProgress(job),
    job.state === "running" && job.steps > 0 && job.activity,
    job.steps > 0 && job.elapsed_seconds >= 1 && formatDuration(job.elapsed_seconds),
    remaining !== null && !job.activity && `${formatDuration(remaining)} left`,
    job.steps > 0 && job.devices.join(", "),
  ]));
  const error = complaint || job.error;
  byId("job-error").hidden = !error;
  setText(byId("job-error"), error ? sentence(error) : "");
  const hasCheckpoint = job.checkpoint_step !== null;
  byId("pause").hidden = !isActive(job);
  byId("resume").hidden = !(job.state === "paused" || (job.state === "cancelled" && hasCheckpoint));
  byId("cancel").hidden = !isActive(job) && job.state !== "paused";
  byId("download").hidden = job.kind === "model" || !(job.state === "done" || job.state === "running" || hasCheckpoint);
}
