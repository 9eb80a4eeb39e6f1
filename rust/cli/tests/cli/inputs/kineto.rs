//! PyTorch's traces.

use super::{gzipped, rows, saved_forms};
use crate::harness::Outcome;
use crate::perfetto::decode;

/// A step with a GEMM, a copy, a graph, a backward pass on its own thread, and a collective. The
/// times are too great for a double to keep their nanoseconds.
pub const TRACE: &str = r#"{"schemaVersion": 1,
"deviceProperties": [{"id": 0, "name": "AMD Instinct MI300X", "computeMajor": 9, "computeMinor": 4}],
"traceEvents": [
{"ph": "X", "cat": "user_annotation", "name": "step", "pid": 70, "tid": 70, "ts": 1751410836000000.001, "dur": 900},
{"ph": "X", "cat": "python_function", "name": "train.py(3): main", "pid": 70, "tid": 70, "ts": 1751410836000001, "dur": 800},
{"ph": "X", "cat": "cpu_op", "name": "aten::linear", "pid": 70, "tid": 70, "ts": 1751410836000010, "dur": 50},
{"ph": "X", "cat": "cpu_op", "name": "aten::addmm", "pid": 70, "tid": 70, "ts": 1751410836000010, "dur": 50,
 "args": {"Input Dims": [[8, 16], [ ]], "Input type": ["long int", "Scalar"]}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipExtModuleLaunchKernel", "pid": 70, "tid": 70, "ts": 1751410836000020, "dur": 5,
 "args": {"correlation": 1, "grid": [512, 2, 1], "block": [256, 1, 1]}},
{"ph": "X", "cat": "kernel", "name": "gemm<é, \"x\">", "pid": 2, "tid": 0, "ts": 1751410836000030.001, "dur": 100.001,
 "args": {"device": 2, "stream": 0, "correlation": 1}},
{"ph": "s", "id": 1, "pid": 70, "tid": 70, "ts": 1751410836000020, "cat": "ac2g", "name": "ac2g"},
{"ph": "X", "cat": "cuda_runtime", "name": "hipMemcpyAsync", "pid": 70, "tid": 70, "ts": 1751410836000070, "dur": 5,
 "args": {"correlation": 2, "size": "4096"}},
{"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD (Host -> Device)", "pid": 2, "tid": 0, "ts": 1751410836000130.002, "dur": 10,
 "args": {"device": 2, "stream": 0, "correlation": 2}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipGraphLaunch", "pid": 70, "tid": 70, "ts": 1751410836000150, "dur": 20, "args": {"correlation": 3}},
{"ph": "X", "cat": "kernel", "name": "node", "pid": 2, "tid": 0, "ts": 1751410836000160, "dur": 3, "args": {"device": 2, "stream": 0, "correlation": 3}},
{"ph": "X", "cat": "kernel", "name": "node", "pid": 2, "tid": 0, "ts": 1751410836000170, "dur": 4, "args": {"device": 2, "stream": 0, "correlation": 3}},
{"ph": "X", "cat": "cpu_op", "name": "autograd::engine::evaluate_function: MmBackward0", "pid": 70, "tid": 71, "ts": 1751410836000200, "dur": 90},
{"ph": "X", "cat": "cpu_op", "name": "record_param_comms", "pid": 70, "tid": 71, "ts": 1751410836000210, "dur": 30,
 "args": {"Collective name": "allreduce", "dtype": "BFloat16", "In msg nelems": 1000, "Group size": 8}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipLaunchKernel", "pid": 70, "tid": 71, "ts": 1751410836000220, "dur": 20, "args": {"correlation": 4}},
{"ph": "X", "cat": "kernel", "name": "ncclDevKernel", "pid": 2, "tid": 5, "ts": 1751410836000250, "dur": 500,
 "args": {"device": 2, "stream": 5, "correlation": 4, "grid": [4, 1, 1], "block": [64, 1, 1]}},
{"ph": "X", "cat": "cuda_runtime", "name": "hipDeviceSynchronize", "pid": 70, "tid": 70, "ts": 1751410836000300, "dur": 460, "args": {"correlation": 5}},
{"ph": "X", "cat": "gpu_user_annotation", "name": "step", "pid": 2, "tid": 0, "ts": 1751410836000030, "dur": 720},
{"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "pid": "Spans", "tid": "PyTorch Profiler", "ts": 1751410836000000, "dur": 999}
],
"distributedInfo": {"rank": 3}}
"#;

fn report(bytes: impl AsRef<[u8]>) -> Outcome {
    Outcome::among(&[("t", bytes)], "report t -o r").succeeded()
}

#[test]
fn work_is_tied_to_its_operator_its_step_and_its_collective() {
    let run = report(TRACE);
    run.warns(&[]);
    let kernels = ["ncclDevKernel|1|500000", "gemm<é, \"x\">|1|100001", "node|2|7000"];
    assert_eq!(rows(&run, "kernels", "name calls total_ns"), kernels);
    assert_eq!(rows(&run, "gpus", "name span_ns busy_ns"), ["GPU 2|719999|617001"]);
    assert_eq!(rows(&run, "copies", "calls bytes"), ["1|4096"]);
    assert_eq!(rows(&run, "ranges", "name operations gpu_ns"), ["step|5|617001"]);
    let operators =
        ["record_param_comms|1|500000", "aten::addmm|1|100001", "hipGraphLaunch|1|7000"];
    assert_eq!(rows(&run, "operators", "name calls gpu_ns"), operators);
    assert_eq!(rows(&run, "operator_shapes", "name"), ["aten::addmm [[8,16],[]]"]);
    assert_eq!(rows(&run, "collectives", "name calls gpu_ns bytes"), ["allreduce|1|500000|2000"]);
    assert_eq!(rows(&run, "processes", "name"), ["rank 3, pid 70"]);
    let path = run.columns("r.critical_path.csv", &["Kind", "Name", "DurationNs"]);
    assert_eq!(path[0], "kernel|ncclDevKernel|500000");
    assert!(run.text("r.html").contains("AMD Instinct MI300X (gfx94x)"));
}

#[test]
fn grids_count_work_items_whichever_function_launched_them() {
    let grids = report(TRACE).columns("r.csv", &["grd", "wgr"]);
    assert_eq!(grids, ["1024|256", "None|None", "None|None", "256|64"]);
}

#[test]
fn the_timelines_show_each_kernel_once_and_to_the_nanosecond() {
    let run = report(TRACE);
    let slices = decode(&run).slices;
    let gemm = "70/GPU 2/GPU 2 stream 0: gemm<é, \"x\"> 1751410836000030001-1751410836000130002 \
                range=step operator=aten::addmm shapes=[[8,16],[]] types=[\"long int\",\"Scalar\"] \
                Index=0 grd=1024 wgr=256 grid_x=512 workgroup_x=256 grid_y=2 workgroup_y=1 \
                grid_z=1 workgroup_z=1";
    assert_eq!(Vec::from_iter(slices.iter().filter(|slice| slice.contains("gemm"))), [gemm]);
    assert!(slices.iter().any(|slice| slice.starts_with("70/70: train.py(3): main")));
    assert_eq!(run.slices().iter().filter(|slice| slice.starts_with("gemm")).count(), 1);
}

#[test]
fn saved_forms_and_another_order_give_the_same() {
    let expected = report(TRACE).text("r.summary.json");
    let (head, rest) = TRACE.split_once("[\n").unwrap();
    let (events, tail) = rest.rsplit_once("\n]").unwrap();
    let mut events: Vec<_> = events.split("},\n{").collect();
    // The two operators with one span must keep their order, which says which is the outer.
    events[4..18].reverse();
    let reordered = format!("{head}[{}]{tail}", events.join("},{"));
    for form in saved_forms(TRACE).into_iter().chain([reordered.into()]) {
        assert_eq!(report(form).text("r.summary.json"), expected);
    }
}

#[test]
fn a_cut_trace_gives_what_came_before() {
    let length = TRACE.find("hipGraphLaunch").unwrap();
    let run = report(&TRACE[..length]);
    let start = TRACE[..length].rfind('{').unwrap();
    run.warns(&[&format!("t:18: at byte {start}: the file is cut off")]);
    assert_eq!(rows(&run, "kernels", "calls total_ns"), ["1|100001"]);

    let packed = gzipped(TRACE);
    let run = report(&packed[..packed.len() - 200]);
    run.warns(&["the gzipped file is cut off; only what comes before is read"]);
    assert!(rows(&run, "kernels", "total_ns").contains(&"100001".into()));
}

#[test]
fn damaged_events_are_named_and_the_rest_is_read() {
    let text = TRACE.replace(r#"\"x\""#, r#""x""#).replace(r#""dur": 3,"#, r#""dur": -3,"#);
    let run = report(text.replace("python_function", "mtia_events"));
    run.warns(&[
        "t:11: at byte 879: skipped a damaged record: expected `,` or `}`",
        "skipped a damaged record: expected a duration of 0 or more",
        "1 events of unknown categories are left out: \"mtia_events\"",
    ]);
    assert_eq!(rows(&run, "kernels", "name total_ns"), ["ncclDevKernel|500000", "node|4000"]);
}

#[test]
fn each_rank_in_a_folder_has_its_own_clock() {
    let unranked = TRACE.replace("distributedInfo", "other");
    let files = [
        ("logs/a.json.gz", gzipped(TRACE)),
        ("logs/a.json", TRACE.into()),
        ("logs/rank-11.pt.trace.json", unranked.replace("\"dur\": 500", "\"dur\": 400").into()),
        ("logs/results.txt", "accuracy: 0.9\n".into()),
        ("logs/config.json", "{\"layers\": 2}".into()),
    ];
    let run = Outcome::among(&files, "report logs -o r -f summary-json").succeeded();
    run.warns(&[]);
    let ranks = [
        "rank 3, pid 70 on logs/a.json|607001",
        "rank 11, pid 70 on logs/rank-11.pt.trace.json|507001",
    ];
    assert_eq!(rows(&run, "processes", "name total_ns"), ranks);
    assert_eq!(rows(&run, "gpus", "busy_ns"), ["617001", "517001"]);

    let twice = Outcome::among(&[("a", TRACE), ("b", TRACE)], "report a b").succeeded();
    twice.warns(&["a and b are added up as processes of one run"]);
}

#[test]
fn a_merged_trace_is_refused() {
    let merged = TRACE.replace(r#""hipGraphLaunch", "pid": 70"#, r#""hipGraphLaunch", "pid": 80"#);
    Outcome::among(&[("t", merged)], "report t")
        .failed(1, "t: it has the calls of several processes");
}

#[test]
fn numbers_that_json_does_not_allow_lose_no_event() {
    let expected = report(TRACE).text("r.summary.json");
    let odd = r#""correlation": 2.0, "memory bandwidth (GB/s)": N/A, "blocks per SM": -inf }"#;
    let run = report(TRACE.replace(r#""correlation": 2}"#, odd));
    assert_eq!(run.warns(&[]).text("r.summary.json"), expected);
}
