// Puts the page of a comparison together.

import { explanationCard, verdictCard } from "./diff-summary.js";
import { functionTable, kernelComparison, pairTable } from "./diff-tables.js";
import { pageData, showPage } from "./frame.js";

/** @param {Diff} diff */
function showDiff(diff) {
  const [first] = diff.kernels.rows;
  const kernels = first && kernelComparison(diff.kernels, first);
  showPage(diff, `Old: ${diff.paths[0]} · New: ${diff.paths[1]}`, [
    ["Verdict", verdictCard(diff), explanationCard(diff, (pair) => kernels?.show(pair))],
    ["Kernels", kernels?.element],
    ["Ranges", pairTable("Ranges, time per call", diff.ranges)],
    ["MPI calls", pairTable("MPI calls, time per call", diff.mpi_calls)],
    ["Functions", functionTable(diff.functions)],
  ]);
}

showDiff(pageData());
