// One job's model on the stage: which camera shows it, and the tools that change that.
import { asRefusal, call } from "./api.js";
import { attachKeys, attachPointers } from "./controls.js";
import { byId, formatCount, joinFacts, onClick, setText } from "./dom.js";
import { FrameStream } from "./frames.js";
import { drawCameras } from "./overlay.js";
import { Photos, paint } from "./photos.js";
import { Rig, addScaled, axesOf, dot } from "./rig.js";

/** @typedef {import("./types.js").Camera} Camera */
/** @typedef {import("./types.js").Job} Job */

const TAP_REACH_PIXELS = 28;

/**
 * The same view in at most so many pixels, or `most` times as many across.
 * @param {Camera} camera
 * @param {number} maxPixels
 * @param {number} most
 * @returns {Camera}
 */
function resized(camera, maxPixels, most) {
  const scale = Math.min(Math.sqrt(maxPixels / (camera.width * camera.height)), most);
  const width = Math.ceil(camera.width * scale), height = Math.ceil(camera.height * scale);
  const across = width / camera.width, down = height / camera.height;
  const { position, rotation, fx, fy, cx, cy } = camera;
  return { position, rotation, width, height, fx: fx * across, fy: fy * down, cx: cx * across, cy: cy * down };
}

export class Viewport {
  /** @type {Job | undefined} */
  #job;
  /** @type {import("./types.js").Scene | null} */
  #scene = null;
  /** @type {Rig | null} */
  #rig = null;
  /** @type {import("./overlay.js").Mark[]} */
  #marks = [];
  #loadingId = 0;
  #photos = new Photos();
  #showsDepth = false;
  #showsCameras = false;
  isFlying = false;

  /** Whether a frame of the chosen job shows, and why the last one did not come. */
  hasPicture = false;
  /** @type {import("./api.js").Refusal | null} */
  refusal = null;

  /** Whether the job's kind has no pictures at all. */
  drawsNothing = false;

  /** @param {() => void} onChange Of those three. */
  constructor(onChange) {
    this.onChange = onChange;
    this.frames = new FrameStream(this);
    /** @type {Record<string, [string, () => unknown]>} For each button, its key and its work. */
    const tools = {
      "tool-photos": ["p", () => (this.#photos.view === null ? this.#visit(this.#nearestView()) : this.steer(() => {}))],
      "tool-cameras": ["c", () => this.#toggleCameras()],
      "tool-depth": ["z", () => this.#change(() => (this.#showsDepth = !this.#showsDepth))],
      "tool-fly": ["f", () => this.#change(() => (this.isFlying = !this.isFlying))],
      "tool-home": ["h", () => this.#goHome()],
      "tool-help": ["?", () => /** @type {HTMLDialogElement} */ (byId("help")).showModal()],
      previous: [",", () => this.#visit((this.#photos.view ?? this.#nearestView()) - 1)],
      next: [".", () => this.#visit((this.#photos.view ?? this.#nearestView()) + 1)],
    };
    for (const [id, [, work]] of Object.entries(tools)) onClick(id, work);
    attachPointers(byId("surface"), this);
    attachKeys(this, (pressed) => {
      const whileComparing = { arrowleft: ",", arrowright: ".", escape: "p" }[pressed];
      const key = (this.#photos.view !== null && whileComparing) || pressed;
      const tool = Object.values(tools).find(([own]) => own === key);
      tool?.[1]();
      return Boolean(tool);
    });
    new ResizeObserver(() => this.frames.nudge()).observe(byId("surface"));
  }

  /** @param {Job | undefined} job Its latest description. */
  follow(job) {
    const isAnother = job?.id !== this.#job?.id;
    this.#job = job;
    if (isAnother) {
      this.#scene = this.#rig = this.refusal = null;
      this.hasPicture = this.drawsNothing = false;
      byId("frame").hidden = byId("overlay").hidden = true;
      setText(byId("frame-facts"), "");
      this.#change(() => this.#photos.close());
    }
    if (job && !this.#scene && !this.drawsNothing && this.#loadingId !== job.id) this.#loadScene(job.id);
  }

  /** @param {number} id */
  async #loadScene(id) {
    this.#loadingId = id;
    try {
      const scene = await call("cameras", { id });
      if (id !== this.#job?.id) return;
      this.#scene = scene;
      this.refusal = null;
      byId("tool-photos").hidden = byId("tool-cameras").hidden = !scene.photographed;
      this.#goHome();
    } catch (thrown) {
      if (id !== this.#job?.id) return;
      this.drawsNothing = asRefusal(thrown).code === "usage";
      this.fail(asRefusal(thrown));
    } finally {
      if (this.#loadingId === id) this.#loadingId = 0;
    }
  }

  /** @param {() => unknown} change */
  #change(change) {
    change();
    const pressed = { photos: this.#photos.view !== null, cameras: this.#showsCameras, depth: this.#showsDepth, fly: this.isFlying };
    for (const [tool, isOn] of Object.entries(pressed)) byId(`tool-${tool}`).setAttribute("aria-pressed", String(isOn));
    this.frames.restart();
  }

  #goHome() {
    const scene = this.#scene;
    if (!scene) return;
    this.#rig = new Rig(scene, scene.views.find((view) => !view.held_out) ?? scene.views[0]);
    this.#change(() => this.#photos.close());
  }

  #toggleCameras() {
    this.#change(() => (this.#showsCameras = !this.#showsCameras && Boolean(this.#scene?.photographed)));
    if (this.#showsCameras) this.steer(() => {});
  }

  /** By place and by direction. */
  #nearestView() {
    const scene = this.#scene, rig = this.#rig;
    if (!scene || !rig) return 0;
    const costs = scene.views.map((view) =>
      Math.hypot(...addScaled(view.position, rig.position, -1)) / scene.depth - dot(axesOf(view)[2], rig.forward));
    return costs.reduce((best, cost, i) => (cost < costs[best] ? i : best), 0);
  }

  /** @param {number} place In the views; it wraps around. */
  #visit(place) {
    const scene = this.#scene, job = this.#job;
    if (!scene?.photographed || !job) return;
    const view = (place + scene.views.length) % scene.views.length;
    this.#rig = new Rig(scene, scene.views[view]);
    this.#change(() => this.#photos.open(job.id, scene.views, view));
  }

  /** @param {(rig: Rig) => void} move */
  steer(move) {
    if (!this.#rig) return;
    if (this.#photos.view !== null) this.#change(() => this.#photos.close());
    move(this.#rig);
    this.frames.nudge();
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  tap(x, y) {
    const gaps = this.#marks.map((mark) => Math.hypot(mark.x - x, mark.y - y));
    const least = gaps.reduce((a, b) => Math.min(a, b), TAP_REACH_PIXELS);
    if (least < TAP_REACH_PIXELS) this.#visit(this.#marks[gaps.indexOf(least)].view);
  }

  /** @param {number} maxPixels */
  request(maxPixels) {
    const { clientWidth, clientHeight } = byId("surface"), view = this.#photos.view;
    if (!this.#job || !this.#scene || !this.#rig || !clientWidth || !clientHeight) return null;
    // Beside a photograph it has the photograph's size, as it does when it is scored.
    const camera = view === null
      ? resized(this.#rig.camera(clientWidth, clientHeight), maxPixels, devicePixelRatio)
      : resized(this.#scene.views[view], maxPixels, 1);
    return { id: this.#job.id, camera, depth: this.#showsDepth };
  }

  hasNews() {
    return this.#job?.step !== this.frames.step;
  }

  /**
   * @param {ImageBitmap} picture
   * @param {Camera} camera
   * @param {number} step
   */
  show(picture, camera, step) {
    const overlay = /** @type {HTMLCanvasElement} */ (byId("overlay"));
    const showsCameras = this.#showsCameras && this.#photos.view === null && this.#scene?.photographed;
    paint(/** @type {HTMLCanvasElement} */ (byId("frame")), picture);
    byId("frame").hidden = false;
    this.#marks = drawCameras(overlay, showsCameras ? this.#scene : null, camera);
    setText(byId("frame-facts"), joinFacts([
      this.#job?.state === "running" && `step ${formatCount(step)}`,
      `${picture.width} × ${picture.height}`,
      this.#scene?.warning && `no photographs: ${this.#scene.warning}`,
    ]));
    const isNews = !this.hasPicture || this.refusal;
    this.hasPicture = true;
    this.refusal = null;
    if (isNews) this.onChange();
  }

  /** @param {import("./api.js").Refusal} refusal */
  fail(refusal) {
    this.refusal = refusal;
    this.onChange();
  }
}
