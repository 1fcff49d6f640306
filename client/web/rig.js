// The free camera. It has no roll, and it orbits the point that lies `distance` ahead of it.

/** @typedef {import("./types.js").Camera} Camera */
/** @typedef {number[]} Vector */

/** @type {(a: Vector, b: Vector) => number} */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(a: Vector, b: Vector, factor: number) => Vector} */
export const addScaled = (a, b, factor) => a.map((value, i) => value + factor * b[i]);

/** @type {(a: Vector, b: Vector) => Vector} */
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

/** @type {(a: Vector) => Vector} */
const unit = (a) => a.map((value) => value / Math.hypot(...a));

/** @type {(a: Vector, b: Vector, angle: number) => Vector} */
const turnTowards = (a, b, angle) => a.map((value, i) => value * Math.cos(angle) + b[i] * Math.sin(angle));

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(camera: Camera) => Vector[]} Right, down and forward. */
export const axesOf = (camera) => [0, 3, 6].map((start) => camera.rotation.slice(start, start + 3));

const STEEP = 0.97; // Of a camera that looks so far down, only its right side tells the heading.

export class Rig {
  /**
   * Stands where the view was taken, and looks the same way.
   * @param {import("./types.js").Scene} scene
   * @param {Camera} view
   */
  constructor(scene, view) {
    const [right, , forward] = axesOf(view), up = scene.up;
    const toCentre = dot(addScaled(scene.centre, view.position, -1), forward);
    this.up = up;
    this.lens = view;
    this.depth = scene.depth;
    this.position = view.position;
    this.right = unit(Math.abs(dot(forward, up)) < STEEP ? cross(forward, up) : addScaled(right, up, -dot(right, up)));
    this.pitch = Math.atan2(dot(forward, up), dot(forward, cross(up, this.right)));
    this.distance = toCentre > 0.3 * scene.depth ? toCentre : scene.depth;
  }

  get forward() {
    return turnTowards(cross(this.up, this.right), this.up, this.pitch);
  }

  /**
   * Turns in place, by radians.
   * @param {number} rightward
   * @param {number} upward
   */
  look(rightward, upward) {
    this.right = unit(turnTowards(this.right, cross(this.right, this.up), rightward));
    const limit = Math.max(Math.PI / 2, Math.abs(this.pitch));
    this.pitch = clamp(this.pitch + upward, -limit, limit);
  }

  /**
   * @param {number} rightward
   * @param {number} upward
   */
  orbit(rightward, upward) {
    const pivot = addScaled(this.position, this.forward, this.distance);
    this.look(rightward, upward);
    this.position = addScaled(pivot, this.forward, -this.distance);
  }

  /**
   * Moves along its own axes, in units of the distance.
   * @param {number} right
   * @param {number} down
   * @param {number} forward
   */
  move(right, down, forward) {
    const axes = [this.right, cross(this.forward, this.right), this.forward];
    [right, down, forward].forEach((amount, i) => {
      this.position = addScaled(this.position, axes[i], amount * this.distance);
    });
  }

  /**
   * Multiplies the distance by e^-amount. Too near, it pushes the pivot ahead of it.
   * @param {number} amount
   */
  zoom(amount) {
    const distance = Math.min(this.distance * Math.exp(-amount), 100 * this.depth);
    this.move(0, 0, 1 - distance / this.distance);
    this.distance = Math.max(distance, 0.05 * this.depth);
  }

  /**
   * In pixels. The photograph's field of view covers a picture of this size.
   * @param {number} width
   * @param {number} height
   */
  focal(width, height) {
    return Math.max((this.lens.fx * width) / this.lens.width, (this.lens.fy * height) / this.lens.height);
  }

  /**
   * @param {number} width
   * @param {number} height
   * @returns {Camera}
   */
  camera(width, height) {
    const focal = this.focal(width, height), forward = this.forward;
    const rotation = [...this.right, ...cross(forward, this.right), ...forward];
    return { position: this.position, rotation, width, height, fx: focal, fy: focal, cx: width / 2, cy: height / 2 };
  }
}
