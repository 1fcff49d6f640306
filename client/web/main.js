// Polls the daemon, and hands what it says to each part of the page.
import { Alarm, asRefusal, call } from "./api.js";
import { Charts } from "./charts.js";
import { byId, onClick, setText } from "./dom.js";
import { offerFiles } from "./download.js";
import { showDevices, showHeading, showJobs } from "./jobs.js";
import { showNotice } from "./notice.js";
import { Viewport } from "./viewport.js";

/** @typedef {import("./types.js").Job} Job */

const LISTED_JOBS = 100, ATTENDED_POLL_MS = 500, IDLE_POLL_MS = 2000;

class Page {
  #alarm = new Alarm();
  #charts = new Charts();
  #viewport = new Viewport(() => this.#showNotice());
  #link = "connecting";
  #complaint = "";
  #chartedRevision = "";
  /** @type {Job | undefined} */
  #job;
  /** @type {Job | undefined} The last model file that was shown, which the daemon does not list. */
  #file;

  constructor() {
    addEventListener("hashchange", () => {
      this.#complaint = "";
      this.#alarm.ring();
    });
    document.addEventListener("visibilitychange", () => this.#alarm.ring());
    onClick("pause", () => this.#act("pause"));
    onClick("resume", () => this.#act("resume"));
    onClick("cancel", () => confirm("Cancel this job? It keeps only its last checkpoint.") && this.#act("cancel"));
    onClick("download", () => this.#job && offerFiles(this.#job));
  }

  get #wantedId() {
    return /^#\d{1,15}$/.test(location.hash) ? Number(location.hash.slice(1)) : 0;
  }

  #showNotice() {
    // A job that draws nothing gives the stage's room to its charts.
    document.body.classList.toggle("charts-only", this.#link === "connected" && this.#viewport.drawsNothing && Boolean(this.#job?.steps));
    showNotice(this.#link, this.#job, this.#wantedId, this.#viewport);
  }

  /** @param {string} method */
  async #act(method) {
    const button = /** @type {HTMLButtonElement} */ (byId(method));
    button.disabled = true;
    this.#complaint = await call(method, { id: this.#job?.id }).then(() => "", (thrown) => asRefusal(thrown).message);
    button.disabled = false;
    this.#alarm.ring();
  }

  /**
   * With no job in the address it follows the newest that runs, and stays with one that ends.
   * @param {Job[]} jobs
   * @returns {Promise<Job | undefined>}
   */
  async #choose(jobs) {
    const id = this.#wantedId;
    const withId = (/** @type {number | undefined} */ wanted) => jobs.find((job) => job.id === wanted);
    if (!id) return jobs.find((job) => job.state === "running") ?? withId(this.#job?.id) ?? jobs[0];
    return withId(id) ?? call("status", { id }).catch((thrown) => {
      if (asRefusal(thrown).code !== "not_found") throw thrown;
    });
  }

  async #poll() {
    const [{ jobs }, { devices }] = await Promise.all([call("list", { last: LISTED_JOBS }), call("devices")]);
    const job = await this.#choose(jobs.reverse());
    this.#job = job;
    if (job?.kind === "model") this.#file = job;
    showJobs(this.#file ? [this.#file, ...jobs] : jobs, job);
    showDevices(devices);
    showHeading(job, this.#complaint);
    this.#viewport.follow(job);
    const revision = `${job?.id} ${job?.state} ${job?.step}`;
    if (revision !== this.#chartedRevision) this.#charts.show(job, job && await call("metrics", { id: job.id }));
    this.#chartedRevision = revision;
  }

  async run() {
    for (;;) {
      if (!document.hidden) {
        this.#link = await this.#poll().then(() => "connected",
          (thrown) => (asRefusal(thrown).code === "locked" ? "locked" : "reconnecting"));
        setText(byId("link"), this.#link);
        byId("link").dataset.state = this.#link;
        this.#showNotice();
      }
      await this.#alarm.sleep(this.#viewport.frames.isAttended ? ATTENDED_POLL_MS : IDLE_POLL_MS);
    }
  }
}

new Page().run();
