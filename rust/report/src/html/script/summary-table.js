// A table of the summary.

import { formatOf } from "./numbers.js";
import { tableCard } from "./table.js";

/** @param {Table} source */
export function summaryTable({ title, columns, list }) {
  const fields = columns.map(({ key, heading }, at) => ({
    key,
    heading: heading.replace(/^./, (letter) => letter.toUpperCase()),
    value: (/** @type {Table["list"]["rows"][number]} */ row) => row.cells[at],
    format: formatOf(key),
  }));
  // The rows come in the summary's order, which is mostly that of one of their times.
  const sorted = fields.find(({ key, value }) => {
    const times = list.rows.map((row) => Number(value(row)));
    const falls = times.every((ns, at) => ns <= (times[at - 1] ?? ns));
    return key.endsWith("_ns") && falls && list.rows.some((row) => value(row) !== null);
  });
  return tableCard({
    title,
    list,
    heading: "Name",
    name: (row) => row.name,
    columns: fields,
    sorted: sorted?.heading,
  });
}
