// How busy each GPU was over time, and with what.

import { Chart, columns, shareAcross, stackTotal } from "./chart.js";
import { axis, box, button, card, filled, html, note, onKeys, refill } from "./elements.js";
import { reveal } from "./elements.js";
import { onLayout } from "./layout.js";
import { clamp, fineTime, percent, sum, time } from "./numbers.js";
import { COPIES, colourName, kernelLegend } from "./run.js";
import { Viewport, isPanning, panAndPinch, scrollWith } from "./viewport.js";

const COLUMN_PIXELS = 3;
const TICK_PIXELS = 150;
/** A shorter drag is a click. */
const MIN_DRAG_PIXELS = 5;

/**
 * A stretch of a lane that is marked and explained, such as a long gap.
 * @typedef {{lane: number, from_ns: number, to_ns: number, title: string[], text: string}} Marker
 */

/**
 * The percentage of some bins that each colour has.
 * @type {(lane: Lane, from: number, to: number) => Stack}
 */
function stackOf({ busy, colours }, from, to) {
  const shares = Array(COPIES + 1).fill(0);
  for (let bin = from; bin < to; bin++) {
    shares[Number(colours[bin])] += (busy[bin] ?? 0) / 10 / (to - from);
  }
  return shares.map((share, colour) => [colour, share]);
}

/**
 * The length in bins of the idle time around an idle bin, with the idle parts of its neighbours.
 * @type {(lane: Lane, bin: number) => number}
 */
function idleBinsAround({ busy }, bin) {
  let [before, after] = [bin, bin];
  while (busy[before] === 0) before--;
  while (busy[after] === 0) after++;
  return after - before + 1 - ((busy[before] ?? 1000) + (busy[after] ?? 1000)) / 1000;
}

export class Timeline {
  /**
   * @param {Activity} activity
   * @param {Marker[]} markers
   */
  constructor(activity, markers) {
    const { lanes, bin_ns, machines } = activity;
    this.activity = activity;
    this.markers = markers;
    this.view = new Viewport(lanes[0]?.busy.length ?? 0, () => this.draw());
    this.chart = new Chart(
      "GPU activity: arrow keys to read, plus and minus to zoom, Space to measure",
      (column, lane) => this.describe(column, lane),
      (columns) => this.view.pan(columns / this.chart.length),
    );
    /** The bin at which a selection began. @type {?number} */
    this.anchor = null;
    this.window = box("window");
    this.scrollBar = filled(box("scroll-bar"), { "aria-hidden": "true" });
    this.extent = html("span", { class: "note extent" });
    this.listen();

    const used = lanes.flatMap(({ busy, colours }) =>
      busy.flatMap((part, bin) => (part > 0 ? Number(colours[bin]) : [])),
    );
    const controls = box(
      "controls",
      button(() => this.view.pan(-0.5), { "aria-label": "Earlier" }, "←"),
      button(() => this.view.pan(0.5), { "aria-label": "Later" }, "→"),
      button(() => this.view.zoom(0.5), { "aria-label": "Zoom in" }, "+"),
      button(() => this.view.zoom(2), { "aria-label": "Zoom out" }, "−"),
      button(() => this.view.zoom(this.view.length), {}, "Whole run"),
    );
    this.card = card(
      "GPU activity over time",
      [this.extent, controls],
      onLayout(this.chart.area, () => this.draw()),
      onLayout(this.scrollBar, () => this.drawScrollBar()),
      this.chart.readout,
      kernelLegend(used),
      note(
        `Height is busy time; each ${time(bin_ns)} has the colour of what ran most. `,
        markers.length > 0 && "The longest gaps are marked in red. ",
        html("span", { class: "for-mouse" }, "Drag to measure and zoom, and with Shift to pan."),
        html("span", { class: "for-touch" }, "Drag to pan, and pinch to zoom."),
        machines > 1 && " The machines are aligned at their first operations.",
      ),
    );
  }

  /**
   * Zooms to a stretch of time with some room around it, and brings the timeline into view.
   * @type {(from_ns: number, to_ns: number, lane?: number) => void}
   */
  show(from_ns, to_ns, lane = 0) {
    const { bin_ns } = this.activity;
    const middle = (from_ns + to_ns) / 2 / bin_ns;
    this.view.place(middle, 0.5, (1.6 * (to_ns - from_ns)) / bin_ns);
    reveal(this.card, this.chart.area);
    const share = (middle - this.view.first) / this.view.width;
    this.chart.point(Math.floor(share * this.chart.length), lane);
  }

  /** @param {number} column */
  binOf(column) {
    return this.view.first + Math.floor((column * this.view.width) / this.chart.length);
  }

  /** @type {(from: number, to: number) => number} */
  lengthOf(from, to) {
    const { bin_ns, span_ns } = this.activity;
    return Math.min(to * bin_ns, span_ns) - from * bin_ns;
  }

  /** @param {number} bin */
  moment(bin) {
    const step = this.lengthOf(0, this.view.width) / 256;
    return fineTime(step)(this.activity.start_ns + this.lengthOf(0, bin));
  }

  /** @type {(lane: Lane, from: number, to: number) => string} */
  busyText(lane, from, to) {
    // The bins are rounded, and the whole run's figure should equal that of the tables.
    const isAll = to - from === this.view.length;
    const binned = (sum(lane.busy.slice(from, to)) * this.activity.bin_ns) / 1000;
    const busy_ns = isAll ? lane.busy_ns / lane.gpus : binned;
    return `${percent(Math.min(100, (100 * busy_ns) / this.lengthOf(from, to)))} busy`;
  }

  /**
   * The bins from the selection's anchor to a column.
   * @type {(column: number) => [number, number]}
   */
  selection(column) {
    const [from, to] = [this.binOf(column), this.binOf(column + 1)];
    return [Math.min(this.anchor ?? from, from), Math.max((this.anchor ?? from) + 1, to)];
  }

  /** @type {(column: number, at: number) => string} */
  describe(column, at) {
    const { lanes, bin_ns } = this.activity;
    const lane = lanes[at];
    if (!lane) return "";
    const [from, to] = this.selection(column);
    const place = `${lane.name}, ${this.moment(from)} to ${this.moment(to)}`;
    if (this.anchor !== null) {
      const perBin = this.chart.length / this.view.width;
      this.chart.shade((from - this.view.first) * perBin, (to - from) * perBin);
      return `${place}: ${time(this.lengthOf(from, to))} selected, ${this.busyText(lane, from, to)}`;
    }
    const stack = stackOf(lane, from, to);
    /** @type {(marker: Marker) => boolean} */
    const isHere = ({ lane, from_ns, to_ns }) => {
      const overlap = Math.min(to_ns, to * bin_ns) - Math.max(from_ns, from * bin_ns);
      return lane === at && 2 * overlap >= Math.min(to_ns - from_ns, (to - from) * bin_ns);
    };
    const marker = this.markers.find(isHere);
    if (marker) return marker.text;
    if (stackTotal(stack) === 0) {
      return `${place}: idle for about ${time(idleBinsAround(lane, from) * bin_ns)}`;
    }
    const [main] = stack.reduce((a, b) => (b[1] > a[1] ? b : a));
    return `${place}: ${stackTotal(stack).toFixed(0)}% busy, mostly ${colourName(Number(main))}`;
  }

  /** @type {(lane: number, pixels: number, height: number) => Child[]} */
  markerElements(lane, pixels, height) {
    /** @type {(ns: number) => number} */
    const share = (ns) =>
      clamp((ns / this.activity.bin_ns - this.view.first) / this.view.width, 0, 1);
    return this.markers
      .filter((marker) => marker.lane === lane)
      .map(({ from_ns, to_ns, title }) => {
        const [left, width] = [share(from_ns), share(to_ns) - share(from_ns)];
        const style = `left:${100 * left}%;width:${100 * width}%`;
        // With too little room, the title takes several lines or loses all but its first part.
        const wordings = [[title.join(" · ")], ...(height > 36 ? [title] : []), title.slice(0, 1)];
        const lines = wordings.find((lines) => lines.every((it) => 7 * it.length < width * pixels));
        const isSeen = width * pixels > (this.view.isClosest ? 0 : 0.5);
        return isSeen && html("span", { class: "marker", style }, lines?.join("\n"));
      });
  }

  draw() {
    const { chart, view, activity } = this;
    const [pixels, first, end] = [chart.area.clientWidth, view.first, view.first + view.width];
    chart.length = clamp(Math.round(pixels / COLUMN_PIXELS), 1, view.width);
    const edges = Array.from({ length: chart.length + 1 }, (_, column) => this.binOf(column));
    const height = clamp(180 / activity.lanes.length, 20, 90);
    const plots = activity.lanes.map((lane) => {
      const stacks = edges.slice(1).map((to, column) => stackOf(lane, edges[column] ?? 0, to));
      return columns(stacks, 100, height, 0);
    });
    const steps = clamp(Math.floor(pixels / TICK_PIXELS), 2, 4);
    const ticks = Array.from({ length: steps + 1 }, (_, at) => first + (at * view.width) / steps);
    chart.draw(chart.length, plots, () => [
      ...activity.lanes.flatMap((lane, at) => [
        box("note ends", html("span", {}, lane.name), this.busyText(lane, first, end)),
        box("lane", plots[at], ...this.markerElements(at, pixels, height)),
      ]),
      axis(ticks.map((bin) => this.moment(bin))),
    ]);
    chart.readout.textContent = "";
    const whole = time(activity.span_ns);
    const isAll = view.width === view.length;
    this.extent.textContent = isAll ? whole : `${time(this.lengthOf(first, end))} of ${whole}`;
    const [left, width] = [first, view.width].map((bins) => (100 * bins) / view.length);
    filled(this.window, { style: `left:${left}%;width:${width}%` });
    this.scrollBar.classList.toggle("zoomed", !isAll);
  }

  drawScrollBar() {
    const [{ lanes }, bins] = [this.activity, this.view.length];
    const length = clamp(Math.round(this.scrollBar.clientWidth / COLUMN_PIXELS), 1, bins);
    /** @type {(column: number) => number} */
    const edge = (column) => Math.floor((column * bins) / length);
    /** @type {Stack[]} */
    const stacks = Array.from({ length }, (_, at) => [
      ["idle", sum(lanes.map((lane) => stackTotal(stackOf(lane, edge(at), edge(at + 1)))))],
    ]);
    refill(this.scrollBar, [columns(stacks, 100 * lanes.length, 18, 0), this.window]);
  }

  /** @param {boolean} zooms Whether the view becomes what was selected. */
  endSelection(zooms) {
    const [from, to] = this.selection(this.chart.column);
    const wasSelecting = this.anchor !== null;
    this.anchor = null;
    if (wasSelecting && zooms) this.view.place((from + to) / 2, 0.5, to - from);
    this.chart.point(this.chart.column, this.chart.plot);
  }

  listen() {
    const { chart, view } = this;
    panAndPinch(chart.area, view);
    scrollWith(this.scrollBar, view);

    /** @type {(change: () => void) => () => void} */
    const andRead = (change) => () => {
      change();
      chart.point(chart.column, chart.plot);
    };
    /** @type {(factor: number) => () => void} */
    const zoom = (factor) =>
      andRead(() => view.zoom(factor, chart.column / Math.max(1, chart.length - 1)));
    onKeys(chart.area, {
      "+": zoom(0.5),
      "=": zoom(0.5),
      "-": zoom(2),
      0: zoom(view.length),
      PageUp: andRead(() => view.pan(-0.5)),
      PageDown: andRead(() => view.pan(0.5)),
      ArrowUp: andRead(() => chart.plot--),
      ArrowDown: andRead(() => chart.plot++),
      " ": andRead(() => (this.anchor = this.binOf(chart.column))),
      Enter: () => this.endSelection(true),
      Escape: () => this.endSelection(false),
    });

    /** Where the mouse went down. @type {?number} */
    let pressed = null;
    chart.area.addEventListener("pointerdown", (event) => {
      if (isPanning(event) || event.button !== 0) return;
      chart.area.setPointerCapture(event.pointerId);
      pressed = event.clientX;
      this.anchor = Math.floor(view.first + shareAcross(chart.area, event) * (view.width - 1));
    });
    chart.area.addEventListener("pointerup", (event) => {
      if (pressed !== null) this.endSelection(Math.abs(event.clientX - pressed) >= MIN_DRAG_PIXELS);
      pressed = null;
    });
    for (const ending of ["pointercancel", "blur"]) {
      chart.area.addEventListener(ending, () => (this.anchor = pressed = null));
    }
  }
}
