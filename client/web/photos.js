// One photograph over its render, with a slider between them.
import { asRefusal, callForBytes } from "./api.js";
import { byId, joinFacts, setText } from "./dom.js";
import { clamp } from "./rig.js";

/**
 * @param {HTMLCanvasElement} canvas
 * @param {ImageBitmap} picture
 */
export function paint(canvas, picture) {
  canvas.width = picture.width;
  canvas.height = picture.height;
  canvas.getContext("2d")?.drawImage(picture, 0, 0);
}

export class Photos {
  /** @type {{id: number, view: number} | null} */
  #wanted = null;
  #isLoading = false;
  #percent = 50;

  constructor() {
    const handle = byId("wipe-handle");
    handle.addEventListener("pointerdown", (event) => handle.setPointerCapture(event.pointerId));
    handle.addEventListener("pointermove", (event) => {
      const box = byId("stage").getBoundingClientRect();
      if (handle.hasPointerCapture(event.pointerId)) this.#slide((100 * (event.clientX - box.left)) / box.width);
    });
    handle.addEventListener("keydown", (event) => {
      const change = { ArrowLeft: -5, ArrowRight: 5 }[event.key];
      if (!change) return;
      event.preventDefault();
      this.#slide(this.#percent + change);
    });
    this.#slide(this.#percent);
  }

  /** The view that shows, or null. */
  get view() {
    return this.#wanted?.view ?? null;
  }

  /**
   * @param {number} id
   * @param {import("./types.js").Camera[]} views
   * @param {number} view
   */
  open(id, views, view) {
    this.#wanted = { id, view };
    byId("stepper").hidden = byId("wipe").hidden = false;
    setText(byId("photo-name"), views[view].name ?? "");
    setText(byId("photo-facts"), joinFacts([`${view + 1} of ${views.length}`, views[view].held_out && "held out"]));
    this.#load();
  }

  close() {
    this.#wanted = null;
    byId("stepper").hidden = byId("wipe").hidden = byId("photo").hidden = true;
  }

  /** @param {number} percent */
  #slide(percent) {
    this.#percent = clamp(percent, 0, 100);
    byId("stage").style.setProperty("--wipe", `${this.#percent}%`);
    byId("wipe-handle").setAttribute("aria-valuenow", this.#percent.toFixed(0));
  }

  /** One at a time, and then the newest that is wanted. */
  async #load() {
    const wanted = this.#wanted, canvas = /** @type {HTMLCanvasElement} */ (byId("photo"));
    if (!wanted || this.#isLoading) return;
    this.#isLoading = true;
    try {
      const picture = await createImageBitmap((await callForBytes("photo", wanted)).bytes);
      if (wanted === this.#wanted) paint(canvas, picture);
      canvas.hidden = !this.#wanted;
      picture.close();
    } catch (thrown) {
      canvas.hidden = true;
      setText(byId("photo-facts"), asRefusal(thrown).message);
    }
    this.#isLoading = false;
    if (wanted !== this.#wanted) this.#load();
  }
}
