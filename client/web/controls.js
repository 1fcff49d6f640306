// Mouse, touch and keys, as movements of the rig.

/**
 * @typedef {object} Steered
 * @property {(move: (rig: import("./rig.js").Rig) => void) => void} steer
 * @property {(x: number, y: number) => void} tap In the surface's own pixels.
 * @property {boolean} isFlying
 */

const RADIANS_PER_HEIGHT = 2.6, ZOOM_PER_WHEEL_PIXEL = 0.0015, TAP_PIXELS = 5;

/**
 * @param {HTMLElement} surface
 * @param {Steered} target
 */
export function attachPointers(surface, target) {
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelled = 0;

  /** @type {(amount: number) => void} */
  const advance = (amount) => target.steer((rig) => (target.isFlying ? rig.move(0, 0, amount) : rig.zoom(amount)));
  /** @type {(dx: number, dy: number) => void} */
  const pan = (dx, dy) => target.steer((rig) => {
    const focal = rig.focal(surface.clientWidth, surface.clientHeight);
    rig.move(-dx / focal, -dy / focal, 0);
  });
  /** @type {(dx: number, dy: number) => void} */
  const turn = (dx, dy) => target.steer((rig) => {
    const focal = rig.focal(surface.clientWidth, surface.clientHeight);
    const rate = RADIANS_PER_HEIGHT / surface.clientHeight;
    if (target.isFlying) rig.look(-dx / focal, dy / focal); // The scene stays under the pointer.
    else rig.orbit(dx * rate, -dy * rate);
  });

  surface.addEventListener("pointerdown", (event) => {
    surface.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
  });
  surface.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const now = { x: event.clientX, y: event.clientY }, dx = now.x - last.x, dy = now.y - last.y;
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    pointers.set(event.pointerId, now);
    travelled += Math.hypot(dx, dy);
    if (travelled < TAP_PIXELS) return;
    if (other) {
      /** @type {(from: {x: number, y: number}) => number} */
      const spread = (from) => Math.max(Math.hypot(from.x - other.x, from.y - other.y), 1);
      pan(dx / 2, dy / 2);
      advance(Math.log(spread(now) / spread(last)));
    } else {
      (event.buttons & ~1 || event.shiftKey ? pan : turn)(dx, dy);
    }
  });
  surface.addEventListener("pointerup", (event) => {
    const box = surface.getBoundingClientRect();
    if (travelled < TAP_PIXELS) target.tap(event.clientX - box.left, event.clientY - box.top);
  });
  surface.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  surface.addEventListener("contextmenu", (event) => event.preventDefault());
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A touchpad's pinch comes as small steps with the control key.
    const pixels = event.deltaY * (event.deltaMode ? 32 : event.ctrlKey ? 6 : 1);
    advance(-Math.max(Math.min(pixels, 300), -300) * ZOOM_PER_WHEEL_PIXEL);
  }, { passive: false });
}

/**
 * By their place on the keyboard. `t` is the time that the key has been down, in seconds.
 * @type {Record<string, (rig: import("./rig.js").Rig, t: number, isFlying: boolean) => void>}
 */
const HELD_KEYS = {
  KeyW: (rig, t) => rig.move(0, 0, 0.6 * t),
  KeyS: (rig, t) => rig.move(0, 0, -0.6 * t),
  KeyA: (rig, t) => rig.move(-0.6 * t, 0, 0),
  KeyD: (rig, t) => rig.move(0.6 * t, 0, 0),
  KeyQ: (rig, t) => rig.move(0, 0.6 * t, 0),
  KeyE: (rig, t) => rig.move(0, -0.6 * t, 0),
  Equal: (rig, t) => rig.zoom(t),
  Minus: (rig, t) => rig.zoom(-t),
  ArrowLeft: (rig, t, isFlying) => (isFlying ? rig.look(-t, 0) : rig.orbit(t, 0)),
  ArrowRight: (rig, t, isFlying) => (isFlying ? rig.look(t, 0) : rig.orbit(-t, 0)),
  ArrowUp: (rig, t, isFlying) => (isFlying ? rig.look(0, t) : rig.orbit(0, -t)),
  ArrowDown: (rig, t, isFlying) => (isFlying ? rig.look(0, -t) : rig.orbit(0, t)),
};

/**
 * @param {Steered} target
 * @param {(key: string) => boolean} command Takes a key that is pressed once, if it knows it.
 */
export function attachKeys(target, command) {
  /** @type {Set<string>} */
  const held = new Set();
  let speed = 1, lastMs = 0, isTicking = false;

  function tick() {
    const nowMs = performance.now(), seconds = Math.min((nowMs - lastMs) / 1000, 0.1);
    lastMs = nowMs;
    for (const code of held) target.steer((rig) => HELD_KEYS[code](rig, speed * seconds, target.isFlying));
    isTicking = held.size > 0;
    if (isTicking) requestAnimationFrame(tick);
  }

  addEventListener("keydown", (event) => {
    speed = event.shiftKey ? 3 : 1;
    const isTaken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    if (isTaken || document.querySelector("dialog[open]")) return;
    if (!held.has(event.code) && command(event.key.toLowerCase())) return event.preventDefault();
    if (!(event.code in HELD_KEYS)) return;
    event.preventDefault();
    held.add(event.code);
    if (isTicking) return;
    lastMs = performance.now() - 16; // The shortest press still moves.
    tick();
  });
  addEventListener("keyup", (event) => {
    speed = event.shiftKey ? 3 : 1;
    held.delete(event.code);
  });
  addEventListener("blur", () => held.clear());
}
