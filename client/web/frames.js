// Asks for one frame at a time, always of the newest camera, so a slow link never builds a backlog.
// Frames are small while the camera moves, and sharp once it rests.
import { Alarm, asRefusal, callForBytes } from "./api.js";
import { clamp } from "./rig.js";

/** @typedef {import("./types.js").Camera} Camera */

/**
 * @typedef {object} Screen
 * @property {(maxPixels: number) => {id: number, camera: Camera, depth: boolean} | null} request
 * @property {() => boolean} hasNews Whether the model has changed since the frame that shows.
 * @property {(picture: ImageBitmap, camera: Camera, step: number) => void} show
 * @property {(refusal: import("./api.js").Refusal) => void} fail
 */

const SHARP_PIXELS = 2560 * 1440, LEAST_PIXELS = 640 * 360;
const TARGET_MS = 36, REST_MS = 140, REFRESH_MS = 1000;
const ATTENTION_MS = 15_000; // After so long with no input, the daemon spends next to nothing on us.

export class FrameStream {
  #alarm = new Alarm();
  #draftPixels = 960 * 540;
  #isStale = true;
  #isSharp = false;
  #epoch = 0;
  #step = 0;
  #movedMs = 0;
  #askedMs = 0;
  #attendedMs = performance.now();

  /** @param {Screen} screen */
  constructor(screen) {
    this.screen = screen;
    for (const type of ["pointermove", "pointerdown", "keydown", "wheel", "focus"])
      addEventListener(type, () => (this.#attendedMs = performance.now()), { passive: true });
    this.#run();
  }

  get isAttended() {
    return performance.now() - this.#attendedMs < ATTENTION_MS;
  }

  get step() {
    return this.#step;
  }

  /** The camera has moved a little. */
  nudge() {
    this.#movedMs = performance.now();
    this.#isStale = true;
    this.#alarm.ring();
  }

  /** Something else is to show, so a frame that is on its way is of no use. */
  restart() {
    this.#epoch++;
    this.#isStale = true;
    this.#alarm.ring();
  }

  async #run() {
    for (;;) {
      const nowMs = performance.now(), restMs = this.#movedMs + REST_MS - nowMs;
      const isOwed = this.#isStale || (!this.#isSharp && restMs <= 0);
      const isRefresh = !isOwed && restMs <= 0 && nowMs - this.#askedMs >= REFRESH_MS && this.screen.hasNews();
      const request = (isOwed || isRefresh) && !document.hidden
        && this.screen.request(restMs > 0 ? this.#draftPixels : SHARP_PIXELS);
      if (request) await this.#fetch(request, restMs > 0, isRefresh && !this.isAttended);
      else await this.#alarm.sleep(restMs > 0 ? restMs : REFRESH_MS / 4);
    }
  }

  /**
   * @param {{camera: Camera}} request
   * @param {boolean} isDraft
   * @param {boolean} isIdle
   */
  async #fetch(request, isDraft, isIdle) {
    const epoch = this.#epoch;
    this.#isStale = false;
    this.#askedMs = performance.now();
    try {
      const since = isIdle ? this.#step : undefined;
      const { result, bytes } = await callForBytes("frame", { ...request, quality: isDraft ? 75 : 92, since });
      if (result.unchanged) return;
      const picture = await createImageBitmap(bytes);
      if (epoch === this.#epoch) {
        this.#isSharp = !isDraft;
        this.#step = result.step;
        this.screen.show(picture, request.camera, result.step);
      }
      picture.close();
      const gain = clamp(TARGET_MS / (performance.now() - this.#askedMs), 0.5, 2) ** 0.5;
      if (isDraft) this.#draftPixels = clamp(this.#draftPixels * gain, LEAST_PIXELS, SHARP_PIXELS);
    } catch (thrown) {
      this.#isStale = true;
      if (epoch !== this.#epoch) return;
      this.screen.fail(asRefusal(thrown));
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
  }
}
