// The lists from which a kernel is chosen.

import { barParts, plainColumns, track } from "./chart.js";
import { box, button, card, filled, html, note, swatch } from "./elements.js";
import { label, labelGroup } from "./labels.js";
import { count, counted, percent, sum, time } from "./numbers.js";
import { choiceMark, chooseKernel, colourOf, meanOf, run, shareOf, shortName } from "./run.js";
import { tableCard } from "./table.js";

const TOP_KERNELS = 10;

export function topKernels() {
  const isTimed = run.total_ns !== null;
  const [whole, format] = run.total_ns === null ? [run.calls, count] : [run.total_ns, time];
  const top = run.kernels.rows.slice(0, TOP_KERNELS);
  const sizes = top.map((kernel) => (isTimed ? (kernel.total_ns ?? 0) : kernel.calls));
  const rest = whole - sum(sizes);
  /** @type {(size: number) => [string, string]} */
  const texts = (size) => [format(size), whole > 0 ? percent((100 * size) / whole) : "–"];
  const bars = top.map((kernel, at) => {
    const bar = track([[colourOf(kernel), sizes[at] ?? 0]], Math.max(...sizes));
    const parts = barParts([label(shortName(kernel), kernel.name)], bar, texts(sizes[at] ?? 0));
    return button(() => chooseKernel(kernel), { class: "bar", ...choiceMark(kernel) }, ...parts);
  });
  const others = run.kernels.count - top.length;
  return card(
    isTimed ? "Top kernels by time" : "Top kernels by calls",
    [],
    labelGroup(
      "bars long-names",
      ...bars,
      others > 0 && box("bar", ...barParts([counted(others, "other")], html("span"), texts(rest))),
    ),
    !isTimed && note("This run has no times. Record them with --timestamp on or --stats."),
  );
}

export function allKernels() {
  /** @type {(kernel: Kernel) => ?number} */
  const width = ({ spread }) =>
    spread && spread.histogram.length > 1 ? (spread.max_ns + 1) / (spread.min_ns + 1) : null;
  /** @type {(kernel: Kernel) => Child} */
  const spark = (kernel) =>
    width(kernel) !== null &&
    filled(plainColumns(kernel.spread?.histogram ?? [], colourOf(kernel), 16), { class: "spark" });
  const hasRepeats = run.kernels.rows.some((kernel) => kernel.calls > 1);
  return tableCard({
    title: "All kernels",
    list: run.kernels,
    heading: "Kernel",
    name: (kernel) => kernel.name,
    hasKernels: true,
    decorate: (kernel, name) => [swatch(colourOf(kernel)), name],
    columns: [
      { heading: "Calls", value: (kernel) => kernel.calls },
      { heading: "Total", value: (kernel) => kernel.total_ns, format: time },
      { heading: "Share", value: shareOf, format: percent },
      { heading: "Mean", value: meanOf, format: time },
      {
        heading: "Median",
        value: (it) => (hasRepeats ? it.spread?.median_ns : null),
        format: time,
      },
      { heading: "Max", value: (it) => (hasRepeats ? it.spread?.max_ns : null), format: time },
      { heading: "Spread", value: width, cell: spark },
    ],
    sorted: run.total_ns === null ? "Calls" : "Total",
    page: 25,
    pick: chooseKernel,
    attributes: choiceMark,
  });
}
