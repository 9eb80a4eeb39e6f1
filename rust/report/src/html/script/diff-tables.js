// The tables of a comparison, and the panel of the chosen kernel.

import { badge, box, figures, html, note, refill, reveal } from "./elements.js";
import { layOut } from "./layout.js";
import { count, counted, percent, real, signed, time } from "./numbers.js";
import { table, tableCard } from "./table.js";

/** Sorting by verdict puts failures first, and then these in order. */
const VERDICTS = ["slower", "added", "faster", "removed", "untested", "within-noise", "untimed"];

/** @type {Format} */
const signedPercent = signed((value) =>
  value >= 100 ? `${real(Math.round(value))}%` : percent(value),
);

/** @type {(figure: Figure) => string} */
export function changeText([, , change, , , isMedian]) {
  return change === null ? "–" : `${isMedian ? "median " : ""}${signedPercent(change)}`;
}

/** @type {(figure: Figure) => ?string} */
export function intervalText([, , , low, high]) {
  if (low === null) return null;
  return `${signedPercent(low)} to ${high === null ? "any" : signedPercent(high)}`;
}

/** @type {(judged: {verdict: string, fails: boolean}) => HTMLElement} */
export function verdictBadge({ verdict, fails }) {
  if (fails) return badge("fails", "bad");
  const tone = verdict === "slower" ? "bad" : verdict === "faster" ? "good" : "plain";
  return badge(verdict.replace("-", " "), tone);
}

/** @type {(pair: Pair) => string} */
const callsText = ({ calls: [before, after] }) =>
  before === after ? count(after) : `${count(before)} → ${count(after)}`;

/**
 * @template Row
 * @param {(row: Row) => Figure} figure
 * @param {Format} format
 * @returns {import("./table.js").Column<Row>[]}
 */
const figureColumns = (figure, format) => [
  { heading: "Old", value: (row) => figure(row)[0], format },
  { heading: "New", value: (row) => figure(row)[1], format },
  {
    heading: "Change",
    value: (row) => figure(row)[2],
    cell: (row) =>
      html("span", { title: intervalText(figure(row)) ?? "" }, changeText(figure(row))),
  },
];

/**
 * @param {string} title
 * @param {Listed<Pair>} list
 * @param {Partial<import("./table.js").TableOptions<Pair>>} [options]
 */
export function pairTable(title, list, options) {
  if (list.count === 0) return null;
  /** @type {import("./table.js").Column<Pair>[]} */
  const columns = [
    {
      heading: "Verdict",
      value: ({ fails, verdict }) => (fails ? 1 : -VERDICTS.indexOf(verdict)),
      cell: verdictBadge,
    },
    ...figureColumns((/** @type {Pair} */ pair) => pair.time, time),
    // A kernel's interval is in its panel.
    {
      heading: "Interval",
      value: (pair) => (options?.pick ? null : pair.time[3]),
      cell: (pair) => intervalText(pair.time) ?? "–",
    },
    { heading: "Calls", value: (pair) => pair.calls[1], cell: callsText },
    { heading: "In all", value: (pair) => pair.added_ns, format: signed(time) },
  ];
  return tableCard({
    title,
    list,
    heading: "Name",
    name: (pair) => pair.name,
    decorate: (pair, name) => [name, pair.old_name && badge("renamed", "plain")],
    columns,
    sorted: "Verdict",
    page: 25,
    ...options,
  });
}

/**
 * A table of figures, the greatest rise first.
 * @param {string} title
 * @param {Listed<NamedFigure>} list
 * @param {Format} format
 * @returns {import("./table.js").TableOptions<NamedFigure>}
 */
const figureTable = (title, list, format) => ({
  title,
  list,
  heading: "Name",
  name: ([name]) => name,
  columns: figureColumns((/** @type {NamedFigure} */ row) => row[1], format),
  sorted: "Change",
});

/** @param {Listed<NamedFigure>} list */
export function functionTable(list) {
  const options = figureTable("Sampled functions, self time", list, time);
  /** @type {(row: NamedFigure) => number} */
  const value = ([, [before, after]]) => (after ?? 0) - (before ?? 0);
  options.columns.push({ heading: "Difference", value, format: signed(time) });
  return list.count > 0 && tableCard({ ...options, sorted: "Difference" });
}

/** The filters and the orders outlast the choice of a kernel. */
const figureTableStates = { metrics: {}, counters: {} };

/** @type {(pair: Pair) => Child[]} */
function pairFacts(pair) {
  const { name, old_name, time: figure, compared_counters = 0 } = pair;
  /** @type {(key: "metrics" | "counters", title: string) => Child[]} */
  function part(key, title) {
    const list = pair[key];
    if (!list || list.count === 0) return [];
    const { filter, content } = table({
      ...figureTable(key, list, real),
      state: figureTableStates[key],
    });
    return [box("heading subheading", html("h3", {}, title), filter), content];
  }
  const [interval, differing] = [intervalText(figure), pair.counters?.count ?? 0];
  return [
    box("heading", html("h2", {}, "Kernel"), verdictBadge(pair)),
    html("p", { class: "code whole-name" }, name),
    old_name && note("In the old run, it was"),
    old_name && html("p", { class: "code whole-name" }, old_name),
    figures("figures", [
      ["Old", figure[0], time],
      ["New", figure[1], time],
      ["Change", figure[2], () => changeText(figure)],
      ["Calls", 0, () => callsText(pair)],
    ]),
    interval && note(`Times are per call. The change's interval is ${interval}.`),
    ...part("metrics", "Metrics that moved"),
    ...part("counters", "Counters that differ"),
    compared_counters > 0 &&
      note(
        `Of ${counted(compared_counters, "counter")} and launch properties, ${count(differing)} differ.`,
      ),
  ];
}

/**
 * The table of kernels beside the chosen one's panel, and a function that chooses one.
 * @param {Listed<Pair>} list
 * @param {Pair} first
 */
export function kernelComparison(list, first) {
  let chosen = first;
  const attributes = { class: "card detail", "aria-label": "Kernel", tabindex: -1 };
  const panel = html("section", attributes, ...pairFacts(first));
  /** @param {Pair} pair */
  function choose(pair) {
    chosen = pair;
    for (const row of element.querySelectorAll("[data-kernel]")) {
      const isIt = row.getAttribute("data-kernel") === `${list.rows.indexOf(pair)}`;
      row.setAttribute("aria-current", `${isIt}`);
    }
    refill(panel, pairFacts(pair));
    layOut(panel);
    // In a narrow window the panel is not beside the list.
    if (getComputedStyle(panel).position !== "sticky") reveal(panel);
  }
  const kernels = pairTable("Kernels, time per call", list, {
    hasKernels: true,
    pick: choose,
    attributes: (pair) => ({
      "data-kernel": list.rows.indexOf(pair),
      "aria-current": `${pair === chosen}`,
    }),
  });
  const element = box("with-detail", kernels, panel);
  /** @param {Pair} pair */
  function show(pair) {
    reveal(element, panel);
    choose(pair);
  }
  return { element, show };
}
