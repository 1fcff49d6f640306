// Calls the daemon's methods. The page's own address holds the ticket that logs it in.

export class Refusal extends Error {
  /**
   * @param {string} code The daemon's, or "offline" or "locked".
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} thrown */
export function asRefusal(thrown) {
  if (thrown instanceof Refusal) return thrown;
  throw thrown;
}

const PATIENCE_MS = 120_000; // A large model takes a while to open, and a dead link never answers.

/**
 * A method's result, and the raw bytes that go with it.
 * @param {string} method
 * @param {object} [params]
 * @returns {Promise<{result: any, bytes: Blob}>}
 */
export async function callForBytes(method, params = {}) {
  let reply, bytes = new Blob();
  try {
    const response = await fetch("rpc", {
      method: "POST",
      headers: { "Content-Type": "application/json", Accept: "application/octet-stream" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.status === 401) throw new Refusal("locked", await response.text());
    const header = response.headers.get("Gtrain-Reply");
    reply = header ? JSON.parse(header) : await response.json();
    if (header) bytes = await response.blob();
  } catch (thrown) {
    throw thrown instanceof Refusal ? thrown : new Refusal("offline", "the daemon does not answer");
  }
  if (reply.error) throw new Refusal(reply.error.data.code, reply.error.message);
  return { result: reply.result, bytes };
}

/**
 * @param {string} method
 * @param {object} [params]
 */
export async function call(method, params) {
  return (await callForBytes(method, params)).result;
}

/** A sleep that can be cut short. A ring that nobody heard ends the next sleep. */
export class Alarm {
  #rung = false;
  #wake = () => {};

  ring() {
    this.#rung = true;
    this.#wake();
  }

  /** @param {number} ms */
  async sleep(ms) {
    if (!this.#rung) {
      let timer = 0;
      await new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
        timer = setTimeout(resolve, ms);
      });
      clearTimeout(timer);
    }
    this.#rung = false;
  }
}
