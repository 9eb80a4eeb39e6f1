"""Gives a trace's breakdown with another tool, for `scripts/benchmark-inputs`.

usage: peers.py HolisticTraceAnalysis|TraceLens TRACE RESULT

Each tool loads the trace, and works out the GPU's busy and idle time and the time by kernel or
operator. RESULT gets the busy time, which the benchmark compares with ours.
"""

import json
import sys
from pathlib import Path


def holistic_trace_analysis(trace: Path) -> float:
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_files={0: trace.name}, trace_dir=str(trace.parent))
    times = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    analysis.get_gpu_kernel_breakdown(visualize=False)
    return 1e3 * float(times["kernel_time(us)"] - times["idle_time(us)"])


def tracelens(trace: Path) -> float:
    with trace.open() as text:
        is_rocprofv3 = "rocprofiler-sdk-tool" in text.read(100)
    if is_rocprofv3:
        from TraceLens.Reporting.rocprof_analysis import RocprofAnalyzer
        from TraceLens.util import RocprofParser

        data = RocprofParser.load_rocprof_data(str(trace))
        analyzer = RocprofAnalyzer(
            RocprofParser.extract_kernel_events(data),
            RocprofParser.extract_memory_events(data),
            RocprofParser.extract_api_events(data),
            RocprofParser.get_metadata(data),
        )
        analyzer.get_df_kernel_summary()
    else:
        from TraceLens import TreePerfAnalyzer

        analyzer = TreePerfAnalyzer.from_file(str(trace), include_unlinked_kernels=True)
        analyzer.get_df_kernel_launchers_summary(analyzer.get_df_kernel_launchers())
    times = analyzer.get_df_gpu_timeline().set_index("type")["time ms"]
    return 1e6 * float(times["busy_time"])


if __name__ == "__main__":
    peers = {"HolisticTraceAnalysis": holistic_trace_analysis, "TraceLens": tracelens}
    name, trace, result = sys.argv[1:]
    busy_ns = peers[name](Path(trace))
    Path(result).write_text(json.dumps({"busy_ns": busy_ns}))
