// Draws where the photographs were taken, over a frame.
import { addScaled, axesOf, dot } from "./rig.js";

/** @typedef {import("./types.js").Camera} Camera */
/** @typedef {{x: number, y: number, view: number}} Mark */

const SIZE = 0.045; // Of a pyramid, as a share of the scene's depth.

/**
 * The apex, then the corners of the picture.
 * @param {Camera} view
 * @param {number} length
 */
function pyramidOf(view, length) {
  const [right, down, forward] = axesOf(view), middle = addScaled(view.position, forward, length);
  const corners = [[0, 0], [view.width, 0], [view.width, view.height], [0, view.height]];
  return [view.position, ...corners.map(([x, y]) =>
    addScaled(addScaled(middle, right, (length * (x - view.cx)) / view.fx), down, (length * (y - view.cy)) / view.fy))];
}

/**
 * Returns where each one that shows lies, in the canvas's CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {import("./types.js").Scene | null} scene With none, it only clears the canvas.
 * @param {Camera} eye
 * @returns {Mark[]}
 */
export function drawCameras(canvas, scene, eye) {
  canvas.hidden = !scene;
  const pen = canvas.getContext("2d");
  if (!scene || !pen) return [];
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = "round";
  pen.lineWidth = 1.25;
  const axes = axesOf(eye), length = SIZE * scene.depth, scale = canvas.clientWidth / eye.width;
  return scene.views.flatMap((view, index) => {
    const seen = pyramidOf(view, length).map((point) => axes.map((axis) => dot(axis, addScaled(point, eye.position, -1))));
    if (seen.some(([, , z]) => z < 3 * length)) return [];
    const [apex, ...corners] = seen.map(([x, y, z]) => [scale * (eye.cx + (eye.fx * x) / z), scale * (eye.cy + (eye.fy * y) / z)]);
    pen.strokeStyle = view.held_out ? "#ffc76b" : "#9ccaff";
    pen.fillStyle = view.held_out ? "#ffc76b40" : "#58a6ff40";
    pen.beginPath();
    for (const [x, y] of corners) pen.lineTo(x, y);
    pen.closePath();
    pen.fill();
    for (const [x, y] of corners) {
      pen.moveTo(apex[0], apex[1]);
      pen.lineTo(x, y);
    }
    pen.stroke();
    return [{ x: (corners[0][0] + corners[2][0]) / 2, y: (corners[0][1] + corners[2][1]) / 2, view: index }];
  });
}
