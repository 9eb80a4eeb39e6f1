// The length of each iteration of a process's main loop, with the warm-up and the outliers.

import { Chart, columns, levelLine } from "./chart.js";
import { box, card, figures, html, menu, note, onKeys, refill, reveal } from "./elements.js";
import { colourKey } from "./labels.js";
import { count, time, times } from "./numbers.js";

/** No column is taller than this many medians, or a long warm-up would flatten the others. */
const MAX_HEIGHT_RATIO = 6;
const MAX_COLUMN_PIXELS = 64;

/** @typedef {Loop["columns"][number]} Iteration */

/** @type {(loop: Loop, iteration: Iteration) => "warm-up" | "outlier" | "steady"} */
function phaseOf({ warm_up, limit_ns }, [number, duration_ns]) {
  if (number < warm_up) return "warm-up";
  return duration_ns > limit_ns ? "outlier" : "steady";
}

export class IterationChart {
  /**
   * @param {Listed<Loop>} loops
   * @param {Loop} main The one that is shown at first.
   * @param {?import("./timeline.js").Timeline} timeline
   */
  constructor(loops, main, timeline) {
    this.main = main;
    this.loop = main;
    this.timeline = timeline;
    const name = "Iterations: arrow keys to read, Enter to see one in the timeline";
    this.chart = new Chart(name, (column) => this.describe(column));
    this.chart.area.addEventListener("click", () => this.showInTimeline());
    onKeys(this.chart.area, { Enter: () => this.showInTimeline() });
    const names = loops.rows.map((loop) => loop.process);
    this.menu = menu("Process", names, (at) => this.draw(loops.rows[at] ?? main));
    this.content = html("div");
    const omitted = loops.count - loops.rows.length;
    const rest = omitted > 0 && note(`${count(omitted)} more processes did not fit in this page.`);
    this.card = card("Iterations", [this.menu], this.content, rest);
    this.draw(main);
  }

  /** @param {number} column */
  describe(column) {
    const { columns, median_ns } = this.loop;
    const iteration = columns[column];
    if (!iteration) return "";
    const [[number, ns], phase] = [iteration, phaseOf(this.loop, iteration)];
    const ratio = median_ns > 0 ? `, ${times(ns / median_ns)} the median` : "";
    const remark = phase === "steady" ? "" : ` (${phase})`;
    return `Iteration ${count(number + 1)}: ${time(ns)}${ratio}${remark}`;
  }

  showInTimeline() {
    const [, duration_ns = 0, place_ns = null] = this.loop.columns[this.chart.column] ?? [];
    if (place_ns !== null) this.timeline?.show(place_ns, place_ns + duration_ns);
  }

  /** Brings the main loop into view, and points at its longest iteration. */
  showLongest() {
    this.menu.selectedIndex = 0;
    this.draw(this.main);
    const hasOutliers = this.main.outliers > 0;
    const lengths = this.main.columns.map((it) =>
      hasOutliers && phaseOf(this.main, it) !== "outlier" ? 0 : it[1],
    );
    reveal(this.card, this.chart.area);
    this.chart.point(lengths.indexOf(Math.max(...lengths)), 0);
  }

  /** @param {Loop} loop */
  draw(loop) {
    this.loop = loop;
    const longest = Math.max(1, ...loop.columns.map(([, ns]) => ns));
    const cut = Math.min(MAX_HEIGHT_RATIO * loop.median_ns, 2 * loop.max_ns);
    const top = Math.min(longest, cut || longest);
    /** @type {Stack[]} */
    const stacks = loop.columns.map((it) => [[phaseOf(loop, it), Math.min(top, it[1])]]);
    const plot = columns(stacks, top, 110);
    plot.append(levelLine(loop.median_ns / top));
    this.chart.draw(stacks.length, [plot]).rest();
    const phases = new Set(loop.columns.map((iteration) => phaseOf(loop, iteration)));
    refill(this.content, [
      figures("flow", [
        ["Iterations", loop.count, count],
        ["Warm-up", loop.warm_up, count],
        ["Outliers", loop.outliers, count],
        ["Min", loop.min_ns, time],
        ["Median", loop.median_ns, time],
        ["Max", loop.max_ns, time],
      ]),
      html(
        "div",
        { class: "iterations", style: `max-width:${MAX_COLUMN_PIXELS * stacks.length}px` },
        this.chart.area,
        box("note ends", html("span", {}, "1"), html("span", {}, count(loop.count))),
      ),
      this.chart.readout,
      phases.size > 1 && colourKey([...phases].map((phase) => [phase, phase])),
      note(
        loop.range ? `Found from the range “${loop.range}”. ` : "Found from repeating kernels. ",
        "The dashed line is the median after the warm-up. ",
        loop.per_column > 1 && `A column is the longest of ${count(loop.per_column)}. `,
        top < longest && `Columns are cut at ${time(top)}. `,
        this.timeline && "Choose one to see it in the timeline.",
      ),
    ]);
  }
}
