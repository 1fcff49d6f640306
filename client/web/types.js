// What the daemon sends; docs/protocol.md describes each field.

/**
 * @typedef {object} Job
 * @property {number} id
 * @property {string} kind
 * @property {string} name
 * @property {"queued" | "running" | "paused" | "done" | "failed" | "cancelled"} state
 * @property {string | null} stage
 * @property {string | null} activity
 * @property {string | null} waiting_for
 * @property {string | null} error
 * @property {number} step
 * @property {number} steps
 * @property {number | null} checkpoint_step
 * @property {number} steps_per_second
 * @property {number} elapsed_seconds
 * @property {number | null} remaining_seconds
 * @property {string[]} devices
 * @property {Record<string, number | null>} metrics
 * @property {Record<string, number | null> | null} summary
 * @property {Record<string, unknown>} options
 */

/**
 * @typedef {object} Device
 * @property {string} name
 * @property {string} model
 * @property {number} used_bytes
 * @property {number} limit_bytes
 * @property {boolean} busy
 * @property {string | null} error
 */

/**
 * @typedef {object} History
 * @property {number[]} step
 * @property {(number | null)[]} steps_per_second
 * @property {Record<string, (number | null)[]>} metrics
 */

/**
 * @typedef {object} Camera x right, y down, z forward
 * @property {number[]} position
 * @property {number[]} rotation Camera from world, row by row.
 * @property {number} width
 * @property {number} height
 * @property {number} fx
 * @property {number} fy
 * @property {number} cx
 * @property {number} cy
 * @property {string} [name]
 * @property {boolean} [held_out]
 */

/**
 * @typedef {object} Scene
 * @property {Camera[]} views
 * @property {boolean} photographed
 * @property {number[]} up
 * @property {number[]} centre
 * @property {number} depth
 * @property {string} [warning]
 */

export {};
