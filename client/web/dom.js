// Elements and numbers as text. Users' text only ever goes in through textContent.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 */
export function addChild(parent, tag, className = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  return child;
}

/**
 * Control characters show as "?", as they do in a terminal. Unchanged text keeps its selection.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  const plain = text.replace(/\p{Cc}/gu, "?");
  if (element.textContent !== plain) element.textContent = plain;
}

/**
 * @param {string} id
 * @param {() => unknown} action
 */
export function onClick(id, action) {
  byId(id).addEventListener("click", action);
}

/** @param {(string | false | null | undefined)[]} parts */
export function joinFacts(parts) {
  return parts.filter(Boolean).join(" · ");
}

/** @param {string} text */
export function sentence(text) {
  return text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

/** @param {number} count */
export function formatCount(count) {
  return Math.round(count).toLocaleString("en");
}

/** @param {number} value */
export function formatShort(value) {
  const isExtreme = value && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e15);
  return value.toLocaleString("en", { notation: isExtreme ? "scientific" : "compact", maximumSignificantDigits: 3 }).replace("E", "e");
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const whole = Math.round(seconds), minutes = Math.floor(whole / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${whole % 60} s` : `${whole} s`;
}
