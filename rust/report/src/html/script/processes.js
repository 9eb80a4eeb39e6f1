// Processes side by side: a bar for each, or a column for each if there are many.

import { Chart, barParts, columns, levelLine, stackTotal, track } from "./chart.js";
import { badge, box, card, html, note, svg } from "./elements.js";
import { label, labelGroup } from "./labels.js";
import { sum, time, times } from "./numbers.js";
import { kernelLegend, run } from "./run.js";
import { table } from "./table.js";

const FEW_PROCESSES = 16;

/**
 * @template Row
 * @typedef {object} Comparison
 * @property {string} title
 * @property {Listed<Row>} list
 * @property {(row: Row) => Stack} stack
 * @property {(row: Row) => [string, string]} texts The figures beside a bar.
 * @property {[string, string]} headings Those of the figures.
 * @property {(row: Row) => string} describe What is said of a column.
 * @property {Row | undefined} marked
 * @property {string} mark The word for the row that is marked.
 * @property {number} [level] Where a dashed line crosses the columns.
 * @property {import("./table.js").Column<Row>[]} fields Those of the table under the columns.
 * @property {string} sorted
 */

/**
 * @template {{name: string}} Row
 * @param {Comparison<Row>} comparison
 * @param {Child[]} after
 */
export function sideBySide(comparison, ...after) {
  const { title, list, stack, texts, marked, mark, level } = comparison;
  const { rows } = list;
  const most = Math.max(...rows.map((row) => stackTotal(stack(row))));
  /** @type {(row: Row, name: HTMLElement) => Child[]} */
  const decorate = (row, name) => [name, row === marked && badge(mark, "bad")];
  if (rows.length <= FEW_PROCESSES) {
    const bars = rows.map((row) =>
      box("bar", ...barParts(decorate(row, label(row.name)), track(stack(row), most), texts(row))),
    );
    const heads = barParts([], html("span"), comparison.headings);
    return card(title, [], labelGroup("bars", box("bar note", ...heads), ...bars), ...after);
  }

  const plot = columns(rows.map(stack), most, 140);
  if (level) plot.append(levelLine(level / most));
  if (marked) {
    const x = rows.indexOf(marked) + 0.5;
    plot.prepend(svg("line", { class: "flag", x1: x, x2: x, y1: 0, y2: "100%" }));
  }
  const chart = new Chart(title, (at) => {
    const row = rows[at];
    return row ? `${row.name}: ${comparison.describe(row)}` : "";
  }).draw(rows.length, [plot]);
  const { filter, content } = table({
    title,
    list,
    heading: "Process",
    name: (row) => row.name,
    decorate,
    columns: comparison.fields,
    sorted: comparison.sorted,
    page: 5,
  });
  const ends = box("note ends", ...[rows[0], rows.at(-1)].map((it) => html("span", {}, it?.name)));
  return card(title, [filter], chart.area, ends, chart.readout, ...after, content);
}

export function kernelTimeByProcess() {
  const { rows, mean_ns } = run.processes;
  if (rows.length < 2 || mean_ns === 0) return null;
  /** @type {(process: Process) => number} */
  const total = (process) => sum(process.times_ns);
  /** @type {(process: Process) => number} */
  const toMean = (process) => total(process) / mean_ns;
  const busiest = rows.reduce((most, row) => (total(row) > total(most) ? row : most));
  const isEven = rows.every((row) => total(row) === total(busiest));
  return sideBySide(
    {
      title: "Kernel time by process",
      list: run.processes,
      stack: (row) => row.times_ns.map((ns, colour) => [colour, ns]),
      texts: (row) => [time(total(row)), times(toMean(row))],
      headings: ["Total", "To mean"],
      describe: (row) => `${time(total(row))}, ${times(toMean(row))} the mean`,
      marked: isEven ? undefined : busiest,
      mark: "busiest",
      level: mean_ns,
      fields: [
        { heading: "Calls", value: (row) => row.calls },
        { heading: "Total", value: total, format: time },
        { heading: "To mean", value: toMean, format: times },
      ],
      sorted: "Total",
    },
    kernelLegend(rows.flatMap((row) => row.times_ns.flatMap((ns, at) => (ns > 0 ? at : [])))),
    note(`The mean is ${time(mean_ns)}.`),
  );
}
