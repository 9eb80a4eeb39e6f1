// Puts the page of a run together.

import { box, card, figures, note } from "./elements.js";
import { flameGraph } from "./flame-graph.js";
import { showPage, withRest } from "./frame.js";
import { kernelDetail } from "./kernel-detail.js";
import { allKernels, topKernels } from "./kernel-list.js";
import { count, percent, sum, time, times } from "./numbers.js";
import { kernelTimeByProcess } from "./processes.js";
import { rooflines } from "./roofline.js";
import { run } from "./run.js";
import { summaryTable } from "./summary-table.js";
import { Timeline } from "./timeline.js";

function headlineFigures() {
  const { activity, kernels, processes } = run;
  const gpus = sum(activity?.lanes.map((lane) => lane.gpus) ?? []);
  const busy = activity && sum(activity.lanes.map((lane) => lane.busy_ns)) / activity.span_ns;
  const most = Math.max(...processes.rows.map((row) => sum(row.times_ns)));
  const isShared = processes.count > 1 && most > 0;
  return figures("tiles", [
    ["First to last operation", activity?.span_ns, time],
    [gpus > 1 ? `Use of ${count(gpus)} GPUs` : "GPU use", busy && (100 * busy) / gpus, percent],
    ["Kernel time", run.total_ns, time],
    ["Kernel calls", run.calls, count],
    ["Different kernels", kernels.count, count],
    ["Processes", isShared ? processes.count : null, count],
    ["Busiest to mean", isShared ? most / processes.mean_ns : null, times],
  ]);
}

function kernelPart() {
  const [greatest] = run.kernels.rows;
  if (!greatest) return card("Kernels", [], note("No kernel was recorded."));
  const lists = box("stack", ...rooflines(), allKernels());
  return box("with-detail", topKernels(), kernelDetail(greatest), lists);
}

function showRun() {
  const timeline = run.activity && new Timeline(run.activity, []);
  const [graph, ...otherGraphs] = run.flame_graphs;
  const facts = [run.commands, run.gpus, run.sources].filter((list) => list.count > 0);
  showPage(run, facts.map((list) => withRest(list).join(", ")).join(" · "), [
    ["Overview", headlineFigures()],
    ["Timeline", timeline?.card],
    ["Processes", kernelTimeByProcess()],
    ["Kernels", kernelPart()],
    ["Flame graph", graph && flameGraph([graph, ...otherGraphs])],
    ["Tables", ...run.tables.map(summaryTable)],
  ]);
}

showRun();
