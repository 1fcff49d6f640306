// A job's metrics over its run. A daemon that was built without dygraphs shows the numbers alone.
import { addChild, byId, formatCount, formatShort, setText } from "./dom.js";

/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").History} History */

/**
 * @typedef {object} Measure
 * @property {string} key
 * @property {string} title
 * @property {string} colour A variable of the style sheet.
 * @property {(value: number) => string} format
 * @property {boolean} [fromZero]
 */

/** @type {Measure[]} */
const MEASURES = [
  { key: "loss", title: "Loss", colour: "--amber", format: (v) => v.toPrecision(3) },
  { key: "psnr", title: "Held-out PSNR", colour: "--green", format: (v) => `${v.toFixed(2)} dB` },
  { key: "gaussians", title: "Gaussians", colour: "--violet", format: formatCount, fromZero: true },
  { key: "speed", title: "Steps a second", colour: "--blue", format: formatShort, fromZero: true },
];

/** @type {typeof import("dygraphs").default | undefined} */
const Dygraph = /** @type {any} */ (window).Dygraph;

class Chart {
  /** @type {import("dygraphs").default | undefined} */
  #graph;
  #latest = "";
  #isHovered = false;

  /** @param {Measure} measure */
  constructor(measure) {
    const card = addChild(byId("charts"), "div", "chart"), header = addChild(card, "header");
    this.measure = measure;
    this.title = addChild(header, "h2");
    this.value = addChild(header, "b");
    this.plot = addChild(card, "div", "plot");
    this.hint = addChild(card, "p", "hint");
    this.plot.hidden = !Dygraph;
    card.dataset.measure = measure.key;
  }

  #showLatest() {
    setText(this.title, this.measure.title);
    setText(this.value, this.#latest);
  }

  /** @returns {import("dygraphs").dygraphs.Options} */
  #options() {
    /** @param {number | Date} value */
    const axisLabelFormatter = (value) => formatShort(Number(value));
    return {
      labels: ["step", this.measure.title],
      colors: [getComputedStyle(this.plot).getPropertyValue(this.measure.colour)],
      height: this.plot.clientHeight,
      strokeWidth: 1.6,
      fillGraph: true,
      fillAlpha: 0.1,
      includeZero: this.measure.fromZero,
      legend: "never",
      interactionModel: {},
      gridLineColor: "#2c323f",
      gridLineWidth: 1,
      axisLineColor: "transparent",
      axisLabelFontSize: 10,
      yRangePad: 5,
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 50, axisLabelWidth: 34, axisLabelFormatter },
        y: { pixelsPerLabel: 24, axisLabelWidth: 28, axisLabelFormatter },
      },
      highlightCallback: (_event, step, points) => {
        this.#isHovered = true;
        setText(this.title, `Step ${formatCount(step)}`);
        setText(this.value, this.measure.format(points[0].yval ?? NaN));
      },
      unhighlightCallback: () => {
        this.#isHovered = false;
        this.#showLatest();
      },
    };
  }

  /**
   * @param {number[][]} points
   * @param {number | null | undefined} latest
   * @param {string} hint For when there is no line to draw.
   */
  show(points, latest, hint) {
    this.#latest = typeof latest === "number" ? this.measure.format(latest) : "–";
    if (!this.#isHovered) this.#showLatest();
    const hasLine = points.length > 1;
    this.hint.hidden = hasLine || !Dygraph;
    setText(this.hint, hint);
    this.plot.style.visibility = hasLine ? "" : "hidden";
    if (!Dygraph || !hasLine) return;
    this.#graph ??= new Dygraph(addChild(this.plot, "div"), points, this.#options());
    if (this.#graph.getOption("height") !== this.plot.clientHeight) {
      this.#graph.updateOptions({ height: this.plot.clientHeight }, true);
      this.#graph.resize(this.plot.clientWidth, this.plot.clientHeight);
    }
    this.#graph.updateOptions({ file: points });
  }
}

/**
 * @param {string} key
 * @param {History} history
 */
function pointsOf(key, history) {
  const values = key === "speed" ? history.steps_per_second : (history.metrics[key] ?? []);
  // A score is repeated until the next one is taken.
  return values.flatMap((value, i) =>
    value === null || (key === "psnr" && value === values[i - 1]) ? [] : [[history.step[i], value]]);
}

export class Charts {
  #charts = MEASURES.map((measure) => new Chart(measure));

  /**
   * @param {Job | undefined} job
   * @param {History | undefined} history
   */
  show(job, history) {
    byId("charts").hidden = !job?.steps;
    if (!job?.steps || !history) return;
    for (const chart of this.#charts) {
      const key = chart.measure.key, final = job.state === "done" ? job.summary?.[key] : null;
      const latest = key === "speed" ? job.steps_per_second || null : (final ?? job.metrics[key]);
      const needsHoldout = key === "psnr" && !job.options.holdout && typeof latest !== "number";
      const hint = needsHoldout ? "Train with --holdout 8 to score it" : "Too few points for a line";
      chart.show(pointsOf(key, history), latest, hint);
    }
  }
}
