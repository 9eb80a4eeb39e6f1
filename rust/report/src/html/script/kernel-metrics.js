// What bounds a kernel and what to change: its verdict, advice, loads, occupancy and traffic.

import { barParts, track } from "./chart.js";
import { box, figures, html, note, prose } from "./elements.js";
import { bandwidth, bytes, percent, real, time } from "./numbers.js";
import { run } from "./run.js";

/** @type {Record<string, [level: string, hitRate?: string]>} */
const TRAFFIC_LEVELS = {
  lds_bytes: ["lds"],
  vl1d_bytes: ["l1", "vl1d_hit_percent"],
  l2_bytes: ["l2", "l2_hit_percent"],
};

/** The full list of metrics stays open while one kernel after another is chosen. */
let showsAllMetrics = false;

/** @type {(title: string, bar: HTMLElement, texts: [string, string]) => HTMLElement} */
const metricBar = (title, bar, texts) => box("bar", ...barParts([title], bar, texts));

/** @type {(metrics: KernelMetrics) => (MetricDefinition & {value: number, peak: ?number})[]} */
const metricsOf = ({ values }) =>
  values.flatMap(([at, value, peak]) => {
    const definition = run.metrics[at];
    return definition ? { ...definition, value, peak } : [];
  });

/** @type {(metrics: KernelMetrics) => Child[]} */
function speedOfLight(metrics) {
  const loads = metrics.loads.map(([title, load, isPartial]) =>
    metricBar(title, track([[title === metrics.bound ? "bad" : "accent", load]], 100), [
      "",
      `${isPartial ? "≥" : ""}${percent(load)}`,
    ]),
  );
  const rows = metricsOf(metrics)
    .filter(({ group }) => group === "speed_of_light")
    .map(({ title, unit, value, peak }) => {
      const share = peak ? (100 * value) / peak : null;
      return metricBar(
        unit === "%" ? title : `${title}, ${unit}`,
        share === null ? html("span") : track([["accent", share]], 100),
        [unit === "%" ? "" : real(value), share === null ? "" : percent(share)],
      );
    });
  const all = html(
    "details",
    {},
    html("summary", {}, `All metrics (${rows.length}), against the data sheet`),
    box("bars metrics", ...rows),
  );
  all.open = showsAllMetrics || loads.length === 0;
  all.addEventListener("toggle", () => loads.length > 0 && (showsAllMetrics = all.open));
  return [
    loads.length + rows.length > 0 && html("h3", {}, "Speed of light"),
    box("bars loads", ...loads),
    rows.length > 0 && all,
  ];
}

/** @type {(metrics: KernelMetrics) => Child[]} */
function occupancyBar({ occupancy }) {
  if (!occupancy) return [];
  const { waves, max_waves, limiter, next } = occupancy;
  const bar = track([["accent", waves]], max_waves);
  bar.classList.add("slots");
  bar.style.setProperty("--slot-width", `${100 / max_waves}%`);
  return [
    html("h3", {}, "Occupancy"),
    bar,
    html(
      "p",
      {},
      `${real(waves)} of ${max_waves} waves a SIMD`,
      limiter && `, limited by ${limiter}`,
      next && `; ${real(next[0])} need ${next[1]}`,
    ),
  ];
}

/** @type {(metrics: KernelMetrics) => Child[]} */
function memoryTraffic(metrics) {
  const all = metricsOf(metrics);
  const levels = all.filter(({ group }) => group === "traffic");
  const most = Math.max(...levels.map(({ value }) => value));
  /** @type {(level?: string, hitRate?: string) => Child} */
  function rates(level, hitRate) {
    const [, rate, ceiling] = metrics.levels.find(([name]) => name === level) ?? [];
    const hits = all.find(({ name }) => name === hitRate);
    const texts = [
      rate && bandwidth(rate * 1e9),
      rate && ceiling && `${percent((100 * rate) / ceiling)} of the ceiling`,
      hits && `${percent(hits.value)} hits`,
    ];
    return (
      texts.some(Boolean) && note(level === "hbm" && "Together ", texts.filter(Boolean).join(" · "))
    );
  }
  const rows = levels.flatMap(({ name, title, value }) => [
    metricBar(title, track([["accent", value]], most), ["", bytes(value)]),
    rates(...(TRAFFIC_LEVELS[name] ?? [])),
  ]);
  if (rows.length === 0) return [];
  return [html("h3", {}, "Memory traffic per call"), box("bars loads", ...rows, rates("hbm"))];
}

/** @type {(metrics: KernelMetrics) => Child[]} */
function instructionMix(metrics) {
  const mix = metricsOf(metrics).filter(({ group }) => group === "instructions");
  /** @type {[string, number, Format][]} */
  const entries = mix.map(({ title, value }) => [title, value, real]);
  return mix.length > 0 ? [html("h3", {}, "Instructions per wave"), figures("flow", entries)] : [];
}

/**
 * The verdict on each kind of GPU, and the advice.
 * @type {(kernel: Kernel) => Child[]}
 */
export function kernelVerdict({ metrics, advice }) {
  const verdicts = metrics.map(({ gpu, bound, verdict, loads }) => {
    const on = metrics.length > 1 && gpu && ` on ${gpu}`;
    if (bound) return html("p", { class: "verdict" }, `Bound by ${verdict}`, on);
    return loads.length > 0 && note(`Its bound is ${verdict}`, on, ".");
  });
  const items = advice.map(({ text, saving_ns }) => {
    const lead = saving_ns === 0 ? "In doubt. " : saving_ns && `Up to ${time(saving_ns)}. `;
    return html("p", { class: "advice" }, !!lead && html("strong", {}, lead), ...prose(text));
  });
  return [...verdicts, ...items];
}

/** @type {(kernel: Kernel) => Child[]} */
export const kernelMetrics = ({ metrics: all }) =>
  all.flatMap((metrics) => [
    all.length > 1 && html("h3", { class: "gpu" }, `On ${metrics.gpu ?? "an unknown GPU"}`),
    ...[speedOfLight, occupancyBar, memoryTraffic, instructionMix].flatMap((part) => part(metrics)),
  ]);
