// The panel with everything about the chosen kernel.

import { Chart, plainColumns } from "./chart.js";
import { axis, box, figures, html, note, refill, reveal, swatch } from "./elements.js";
import { kernelMetrics, kernelVerdict } from "./kernel-metrics.js";
import { layOut } from "./layout.js";
import { count, counted, fineTime, percent, real, time } from "./numbers.js";
import { colourOf, meanOf, onChoice, placeOf, run, shareOf } from "./run.js";
import { table } from "./table.js";

/** @type {Record<string, string>} */
const LAUNCH_TERMS = {
  grd: "Grid",
  wgr: "Workgroup",
  lds: "LDS bytes",
  scr: "Scratch bytes",
  vgpr: "VGPRs, as recorded",
  arch_vgpr: "VGPRs",
  accum_vgpr: "AGPRs",
  sgpr: "SGPRs",
  wave_size: "Wave size",
};

const ESTIMATES_NOTE =
  "The counters took turns, so they and the metrics are estimates. Low and High are the ends of " +
  "the 95% confidence interval. A counter has no value if its samples are too few or differ too much.";

/** The filter and the order of the counters outlast the choice of a kernel. */
const counterTableState = {};

/** @type {(measure: Measure) => [mean: number, least: number, greatest: number]} */
const unpacked = (measure) => (Array.isArray(measure) ? measure : [measure, measure, measure]);

/**
 * @param {Measure | Estimate} counter
 * @returns {counter is Estimate}
 */
const isEstimate = (counter) => typeof counter === "object" && "samples" in counter;

/** @type {(kernel: Kernel, spread: Spread) => Child[]} */
function spreadCharts(kernel, { min_ns, max_ns, histogram, trend_ns }) {
  if (histogram.length === 1) {
    return [kernel.calls > 1 && note(`Every call took ${time(min_ns)}.`)];
  }
  const [low, high] = [Math.log1p(min_ns), Math.log1p(max_ns)];
  /** @type {(part: number) => number} */
  const edge = (part) => Math.expm1(low + part * (high - low));
  /** @type {(part: number) => string} */
  const edgeText = (part) => fineTime(edge(part + 1 / histogram.length) - edge(part))(edge(part));
  const distribution = new Chart("Distribution of durations", (at) => {
    const [from, to] = [at, at + 1].map((bin) => edgeText(bin / histogram.length));
    return `${from} to ${to}: ${counted(histogram[at] ?? 0, "call")}`;
  }).draw(histogram.length, [plainColumns(histogram, colourOf(kernel), 72)]);

  const trend = new Chart("Durations in order of calls", (at) => {
    const [before, last] = [at, at + 1].map((end) =>
      Math.floor((end * kernel.calls) / trend_ns.length),
    );
    const [first, mean] = [count((before ?? 0) + 1), time(trend_ns[at] ?? 0)];
    const isOne = first === count(last ?? 0);
    return isOne ? `Call ${first}: ${mean}` : `Calls ${first} to ${count(last ?? 0)}: ${mean} each`;
  }).draw(trend_ns.length, [plainColumns(trend_ns, colourOf(kernel), 44)]);

  const order = run.processes.count > 1 ? ", process after process" : "";
  return [
    html("h3", {}, "Calls by duration (logarithmic)"),
    distribution.area,
    axis([0, 0.5, 1].map(edgeText)),
    distribution.readout,
    html("h3", {}, `Duration in order of calls${order}`),
    trend.area,
    axis(["first", `tallest: ${time(Math.max(...trend_ns))}`, "last"]),
    trend.readout,
  ];
}

/** @type {(kernel: Kernel) => Child[]} */
function launchFigures({ launch }) {
  /** @type {[string, number, Format][]} */
  const entries = launch.map(([key, least, greatest]) => {
    const text = least === greatest ? count(least) : `${count(least)} to ${count(greatest)}`;
    return [LAUNCH_TERMS[key] ?? key, least, () => text];
  });
  return launch.length > 0 ? [html("h3", {}, "Launch"), figures("flow", entries)] : [];
}

/** @type {(kernel: Kernel) => Child[]} */
function counterTable({ counters }) {
  if (counters.count === 0) return [];
  const names = run.counter_names[counters.names ?? -1] ?? [];
  const rows = counters.rows.map((it, at) => ({
    name: names[at] ?? "",
    values: isEstimate(it) ? (it.figures ?? [null, null, null]) : unpacked(it),
    samples: isEstimate(it) ? it.samples : null,
  }));
  const areEstimates = counters.rows.some(isEstimate);
  const varies = areEstimates || counters.rows.some(Array.isArray);
  const [low, high] = areEstimates ? ["Low", "High"] : ["Min", "Max"];
  const { filter, content } = table({
    title: "counters",
    list: { count: counters.count, rows },
    heading: "Counter",
    name: (row) => row.name,
    columns: [
      { heading: "Per call", value: (row) => row.values[0], format: real },
      { heading: low, value: (row) => (varies ? row.values[1] : null), format: real },
      { heading: high, value: (row) => (varies ? row.values[2] : null), format: real },
      { heading: "Samples", value: (row) => row.samples, format: count },
    ],
    page: 15,
    state: counterTableState,
  });
  return [
    box("heading subheading", html("h3", {}, "Counters"), filter),
    areEstimates && note(ESTIMATES_NOTE),
    content,
  ];
}

/** @type {(kernel: Kernel) => Child[]} */
function kernelFacts(kernel) {
  const { spread } = kernel;
  const several = kernel.calls > 1 ? spread : null;
  const place = `Kernel ${count(placeOf(kernel) + 1)} of ${count(run.kernels.count)}`;
  return [
    box("heading", html("h2", {}, swatch(colourOf(kernel)), place)),
    html("p", { class: "code whole-name" }, kernel.name),
    figures("figures", [
      ["Total", kernel.total_ns, time],
      ["Share", shareOf(kernel), percent],
      ["Calls", kernel.calls, count],
      ["Mean", meanOf(kernel), time],
      ["Min", several?.min_ns, time],
      ["Median", several?.median_ns, time],
      ["95th pct.", several?.p95_ns, time],
      ["Max", several?.max_ns, time],
    ]),
    !spread && kernel.total_ns !== null && note("A statistics file has no single durations."),
    ...kernelVerdict(kernel),
    ...kernelMetrics(kernel),
    placeOf(kernel) >= run.analysed_kernels && note("Its metrics did not fit in this page."),
    ...(spread ? spreadCharts(kernel, spread) : []),
    ...launchFigures(kernel),
    ...counterTable(kernel),
    kernel.counters.count === 0 &&
      note("Counters would show what bounds it. Collect them with rocprof-rs run --preset all."),
  ];
}

/** @param {Kernel} first The kernel that is shown until one is chosen. */
export function kernelDetail(first) {
  const attributes = { class: "card detail", "aria-label": "Kernel", tabindex: -1 };
  const panel = html("section", attributes, ...kernelFacts(first));
  onChoice((kernel) => {
    refill(panel, kernelFacts(kernel));
    layOut(panel);
    panel.scrollTop = 0;
    // In a narrow window the panel is not beside the lists.
    if (getComputedStyle(panel).position !== "sticky") reveal(panel);
  });
  return panel;
}
