// The ranks side by side, with the one that the others wait for.

import { stackTotal } from "./chart.js";
import { note } from "./elements.js";
import { colourKey } from "./labels.js";
import { time } from "./numbers.js";
import { sideBySide } from "./processes.js";

/** @param {Run["ranks"]} ranks */
export function rankComparison(ranks) {
  if (ranks.rows.length < 2) return null;
  /** @type {(rank: Rank) => Stack} */
  const stack = ({ compute_ns, host_ns, communication_ns }) => [
    ["accent", compute_ns],
    ["host", host_ns ?? 0],
    ["exposed", communication_ns],
  ];
  /** @type {(rank: Rank) => number} */
  const total = (rank) => stackTotal(stack(rank));
  const late = ranks.rows.find((rank) => rank.late_ns !== null);
  const side = ranks.is_late_on_gpu ? "GPU" : "CPU";
  return sideBySide(
    {
      title: "Ranks",
      list: ranks,
      stack,
      headings: ["Total", "Waits"],
      texts: (rank) => [time(total(rank)), rank.wait_ns > 0 ? time(rank.wait_ns) : "–"],
      describe: ({ compute_ns, host_ns, communication_ns, wait_ns }) =>
        `GPU ${time(compute_ns)}, ${host_ns === null ? "" : `host ${time(host_ns)}, `}` +
        `communication ${time(communication_ns)}; waits ${time(wait_ns)}`,
      marked: late,
      mark: "late",
      fields: [
        { heading: "GPU", value: (rank) => rank.compute_ns, format: time },
        { heading: "Host", value: (rank) => rank.host_ns, format: time },
        { heading: "Comm.", value: (rank) => rank.communication_ns, format: time },
        { heading: "Waits", value: (rank) => rank.wait_ns, format: time },
        { heading: "Late", value: (rank) => rank.late_ns, format: time },
      ],
      sorted: late ? "Late" : "GPU",
    },
    colourKey([
      ["accent", "GPU compute"],
      ["host", "host"],
      ["exposed", "communication"],
    ]),
    note(
      late
        ? `${late.name} is ${time(late.late_ns ?? 0)} late, on the ${side}.`
        : "No rank is late.",
      " Times are after start-up.",
    ),
  );
}
