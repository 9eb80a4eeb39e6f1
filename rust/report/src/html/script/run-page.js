// Puts the page of a run together, and links its findings to its parts.

import { box, card, figures, note, reveal } from "./elements.js";
import { findingList } from "./findings.js";
import { flameGraph } from "./flame-graph.js";
import { showPage, withRest } from "./frame.js";
import { GpuTimes, gapMarkers } from "./gpu-time.js";
import { IterationChart } from "./iterations.js";
import { kernelDetail } from "./kernel-detail.js";
import { allKernels, topKernels } from "./kernel-list.js";
import { count, time } from "./numbers.js";
import { kernelTimeByProcess } from "./processes.js";
import { rankComparison } from "./ranks.js";
import { rooflines } from "./roofline.js";
import { chooseKernel, run } from "./run.js";
import { summaryTable } from "./summary-table.js";
import { Timeline } from "./timeline.js";

const headlineFigures = () =>
  figures("tiles", [
    ["Length", run.length_ns || null, time],
    ["Start-up", run.startup_ns || null, time],
    ["Median iteration", run.loops.rows[0]?.median_ns, time],
    ["Kernel time", run.total_ns, time],
    ["Kernel calls", run.calls || null, count],
    ["Different kernels", run.kernels.count || null, count],
    ["Processes", run.processes.count > 1 ? run.processes.count : null, count],
  ]);

function showRun() {
  const [[greatest], [mainLoop]] = [run.kernels.rows, run.loops.rows];
  const [graph, ...otherGraphs] = run.flame_graphs;
  const timeline = run.activity && new Timeline(run.activity, gapMarkers(run.gpu_times.rows));
  const gpuTimes = timeline && run.gpu_times.count > 0 && new GpuTimes(run.gpu_times, timeline);
  const iterations = mainLoop && new IterationChart(run.loops, mainLoop, timeline);
  const [ranks, processes] = [rankComparison(run.ranks), kernelTimeByProcess()];
  const tables = new Map(run.tables.map((table) => [table.key, summaryTable(table)]));
  const families = tables.get("families");
  tables.delete("families");
  const detail = greatest && kernelDetail(greatest);
  const kernels = detail
    ? box("with-detail", topKernels(), detail, box("stack", ...rooflines(), allKernels(), families))
    : card("Kernels", [], note("No kernel was recorded."));

  /** @type {(evidence: Evidence) => import("./findings.js").Link[]} */
  function linksTo(evidence) {
    switch (evidence.kind) {
      case "kernel": {
        const kernel = run.kernels.rows[evidence.kernel ?? -1];
        if (!kernel) return [];
        const show = () => {
          reveal(kernels, detail);
          chooseKernel(kernel);
        };
        return [["Kernel", show]];
      }
      case "idle":
        return gpuTimes ? gpuTimes.linksTo(evidence.gpu, evidence.cause) : [];
      case "breakdown":
        return gpuTimes ? gpuTimes.linksTo(evidence.gpu) : [];
      case "iterations":
        return iterations ? [["Iterations", () => iterations.showLongest()]] : [];
      case "ranks":
        return ranks ? [["Ranks", () => reveal(ranks)]] : [];
      case "table": {
        // Without traced calls or copies, the timeline is all that shows them.
        const [table, part] = [
          tables.get(evidence.key),
          tables.get(evidence.key) ?? timeline?.card,
        ];
        return part ? [[table?.getAttribute("aria-label") ?? "Timeline", () => reveal(part)]] : [];
      }
    }
  }

  const facts = [run.commands, run.gpus, run.sources].filter((list) => list.count > 0);
  showPage(run, facts.map((list) => withRest(list).join(", ")).join(" · "), [
    ["Findings", findingList(run.findings, linksTo), headlineFigures()],
    ["Timeline", timeline?.card, gpuTimes && gpuTimes.element],
    ["Iterations", iterations?.card],
    [ranks ? "Ranks" : "Processes", (ranks ?? processes) && box("pair", ranks, processes)],
    ["Kernels", kernels],
    ["Flame graph", graph && flameGraph([graph, ...otherGraphs])],
    ["Tables", ...tables.values()],
  ]);
}

showRun();
