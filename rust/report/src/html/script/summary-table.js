// A table of the summary.

import { formatOf } from "./numbers.js";
import { tableCard } from "./table.js";

/**
 * The terminal tells these apart by their places, which a narrow table does not keep.
 * @type {Record<string, string>}
 */
const HEADINGS = {
  communication_ns: "Comm.",
  exposed_communication_ns: "Exposed comm.",
  exposed_copy_ns: "Exposed copy",
};
const HIDDEN_IF_ZERO = /unfinished|startup|communication|copy/;

/** @param {Table} source */
export function summaryTable({ title, columns, list }) {
  const all = columns.map(({ key, heading }, at) => ({
    key,
    heading: HEADINGS[key] ?? heading.replace(/^./, (letter) => letter.toUpperCase()),
    value: (/** @type {Table["list"]["rows"][number]} */ row) => row.cells[at],
    format: formatOf(key),
  }));
  const fields = all.filter(
    ({ key, value }) => !HIDDEN_IF_ZERO.test(key) || list.rows.some((row) => value(row)),
  );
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
