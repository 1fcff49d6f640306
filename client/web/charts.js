// A job's metrics over its run. A daemon that was built without dygraphs shows the numbers alone.
import { addChild, byId, formatCount, formatShort, setText } from "./dom.js";

/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").History} History */

/**
 * @typedef {object} Measure
 * @property {string | null} metric One of the kind's; null for the speed.
 * @property {string} title
 * @property {(value: number) => string} format
 * @property {boolean} [fromZero]
 * @property {boolean} [isSparse] Each value is repeated until the next one is taken.
 */

const COLOURS = ["--amber", "--green", "--violet", "--blue", "--red"]; // Variables of the style sheet.

/** @type {Measure} */
const SPEED = { metric: null, title: "Steps a second", format: formatShort, fromZero: true };

/** @type {Measure[]} */
const SPLAT_MEASURES = [
  { metric: "loss", title: "Loss", format: (v) => v.toPrecision(3) },
  { metric: "psnr", title: "Held-out PSNR", format: (v) => `${v.toFixed(2)} dB`, isSparse: true },
  { metric: "gaussians", title: "Gaussians", format: formatCount, fromZero: true },
];

/**
 * Whatever the job's kind declares, and the speed.
 * @param {Job} job
 * @returns {Measure[]}
 */
function measuresOf(job) {
  const known = job.kind === "splat" ? SPLAT_MEASURES : [];
  // A splat job also lists the metrics of operators that it does not use.
  const others = Object.keys(job.metrics).filter((metric) =>
    !known.some((measure) => measure.metric === metric) && (!known.length || job.metrics[metric] !== null));
  return [...known, ...others.map((metric) => ({ metric, title: metric, format: formatShort })), SPEED];
}

/** @type {typeof import("dygraphs").default | undefined} */
const Dygraph = /** @type {any} */ (window).Dygraph;

// Its legend, even when hidden, sets a style attribute, which the page's security policy forbids.
const library = /** @type {any} */ (Dygraph);
library?.PLUGINS.splice(library.PLUGINS.indexOf(library.Plugins.Legend), 1);

class Chart {
  /** @type {import("dygraphs").default | undefined} */
  #graph;
  #latest = "";
  #isHovered = false;

  /**
   * @param {Measure} measure
   * @param {string} colour
   */
  constructor(measure, colour) {
    const card = addChild(byId("charts"), "div", "chart"), header = addChild(card, "header");
    this.measure = measure;
    this.colour = colour;
    this.title = addChild(header, "h2");
    this.value = addChild(header, "b");
    this.plot = addChild(card, "div", "plot");
    this.hint = addChild(card, "p", "hint");
    this.plot.hidden = !Dygraph;
  }

  close() {
    this.#graph?.destroy();
    this.plot.parentElement?.remove();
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
      labels: ["step", "value"],
      colors: [getComputedStyle(this.plot).getPropertyValue(this.colour)],
      width: this.plot.clientWidth,
      height: this.plot.clientHeight,
      strokeWidth: 1.6,
      drawPoints: Boolean(this.measure.isSparse),
      pointSize: 1.5,
      fillGraph: true,
      fillAlpha: 0.1,
      includeZero: this.measure.fromZero,
      interactionModel: {},
      gridLineColor: "#2c323f",
      gridLineWidth: 1,
      axisLineColor: "transparent",
      axisLabelFontSize: 10,
      yRangePad: 6,
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 44, axisLabelWidth: 34, axisLabelFormatter },
        y: { pixelsPerLabel: Math.max(this.plot.clientHeight / 8, 14), axisLabelWidth: 30, axisLabelFormatter },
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
   * @param {number} lastStep Every chart ends there.
   * @param {string} hint For when there is no line to draw.
   */
  show(points, latest, lastStep, hint) {
    this.#latest = typeof latest === "number" ? this.measure.format(latest) : "–";
    if (!this.#isHovered) this.#showLatest();
    const hasLine = points.length > 1;
    this.hint.hidden = hasLine || !Dygraph;
    setText(this.hint, hint);
    this.plot.style.visibility = hasLine ? "" : "hidden";
    if (!Dygraph || !hasLine) return;
    this.#graph ??= new Dygraph(addChild(this.plot, "div"), points, this.#options());
    this.#graph.resize(this.plot.clientWidth, this.plot.clientHeight);
    this.#graph.updateOptions({ file: points, dateWindow: [0, lastStep] });
  }
}

/**
 * @param {Measure} measure
 * @param {History} history
 */
function pointsOf({ metric, isSparse }, history) {
  const values = metric === null ? history.steps_per_second.map((speed) => speed || null) : (history.metrics[metric] ?? []);
  return values.flatMap((value, i) => (value === null || (isSparse && value === values[i - 1]) ? [] : [[history.step[i], value]]));
}

/**
 * A finished job's report has the exact figure.
 * @param {Measure} measure
 * @param {Job} job
 */
function latestOf({ metric }, job) {
  return metric === null ? job.steps_per_second || null : (job.summary?.[metric] ?? job.metrics[metric]);
}

export class Charts {
  /** @type {Chart[]} */
  #charts = [];
  #layout = "";
  #draw = () => {};

  constructor() {
    new ResizeObserver(() => this.#draw()).observe(byId("charts"));
  }

  /**
   * @param {Job | undefined} job
   * @param {History | undefined} history
   */
  show(job, history) {
    byId("charts").hidden = !job?.steps;
    this.#draw = () => job?.steps && history && this.#drawJob(job, history);
    this.#draw();
  }

  /**
   * @param {Job} job
   * @param {History} history
   */
  #drawJob(job, history) {
    const measures = measuresOf(job), layout = JSON.stringify([measures, byId("charts").clientHeight]);
    if (layout !== this.#layout) {
      for (const chart of this.#charts) chart.close();
      this.#charts = measures.map((measure, i) => new Chart(measure, COLOURS[i % COLOURS.length]));
      this.#layout = JSON.stringify([measures, byId("charts").clientHeight]);
    }
    for (const chart of this.#charts) {
      const latest = latestOf(chart.measure, job), points = pointsOf(chart.measure, history);
      // The report's score ends the line of its estimates.
      if (chart.measure.isSparse && job.state === "done" && latest && points.at(-1)?.[0] !== job.step) points.push([job.step, latest]);
      const needsHoldout = chart.measure.isSparse && !job.options.holdout && typeof latest !== "number";
      const hint = needsHoldout ? "Train with --holdout 8 to score it" : "Too few values for a line";
      chart.show(points, latest, job.step, hint);
    }
  }
}
