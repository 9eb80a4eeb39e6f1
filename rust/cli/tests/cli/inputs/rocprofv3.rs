//! rocprofv3's CSV files and JSON.

use rocprof_report_tests::command;
use serde_json::{Value, json};

use super::{backdate, figures, gzipped, rows, saved_forms};
use crate::harness::{Outcome, PROGRAM, dispatch, raw};
use crate::perfetto::decode;

const AGENTS: &str = r#""Node_Id","Logical_Node_Id","Agent_Type","Name","Product_Name"
0,0,"CPU","EPYC","EPYC"
2,2,"GPU","gfx942","MI300X"
"#;
const HIP: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"HIP_RUNTIME_API_EXT","hipMemcpy",7,8,2,1000,5000
"HIP_RUNTIME_API_EXT","hipLaunchKernel",7,8,4,6000,7000
"HIP_RUNTIME_API_EXT","hipLaunchKernel",7,8,6,7500,8000
"HIP_RUNTIME_API_EXT","hipDeviceSynchronize",7,8,7,9000,41000
"#;
const HSA: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"HSA_AMD_EXT_API","hsa_amd_memory_async_copy",7,8,3,1500,1600
"HSA_CORE_API","hsa_signal_store_screlease",7,8,5,6500,6600
"#;
const MARKERS: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MARKER_CORE_RANGE_API","solve, again",7,8,1,5500,42000
"MARKER_CORE_RANGE_API","here",7,8,9,43000,43000
"#;
const RCCL: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"RCCL_API","ncclAllReduce",7,8,10,44000,44500
"#;
const KERNELS: &str = r#""Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","Agent 2",1,0,8,2,11,"b",6,30000,40000,0,0,8,0,16,64,1,1,64,1,1
"KERNEL_DISPATCH","Agent 2",1,0,8,1,10,"a<int, 2>(float*)",5,10000,30000,512,16,24,4,32,8,8,1,1024,4,1
"#;
const COPIES: &str = r#""Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",0,"Agent 0","Agent 2",3,2000,4000
"#;
const KERNEL_STATISTICS: &str = r#""Name","Calls","TotalDurationNs","AverageNs","Percentage","MinNs","MaxNs","StdDev"
"b",1,10000,10000.000000,100.0,10000,10000,0.0
"#;

/// One process's files.
pub const TRACE: [(&str, &str); 8] = [
    ("t/7_agent_info.csv", AGENTS),
    ("t/7_hip_api_trace.csv", HIP),
    ("t/7_hsa_api_trace.csv", HSA),
    ("t/7_marker_api_trace.csv", MARKERS),
    ("t/7_rccl_api_trace.csv", RCCL),
    ("t/7_kernel_trace.csv", KERNELS),
    ("t/7_memory_copy_trace.csv", COPIES),
    ("t/7_kernel_stats.csv", KERNEL_STATISTICS),
];

/// A pass of the same program, whose kernels take `nanoseconds` each.
pub fn counters(pid: u32, nanoseconds: u64, values: &[(&str, &str)]) -> String {
    let mut text = "\"Correlation_Id\",\"Dispatch_Id\",\"Agent_Id\",\"Queue_Id\",\"Process_Id\",\
        \"Thread_Id\",\"Grid_Size\",\"Kernel_Name\",\"Counter_Name\",\"Counter_Value\",\
        \"Start_Timestamp\",\"End_Timestamp\"\n"
        .to_owned();
    for (index, name, grid) in [(1, "a<int, 2>(float*)", 4096), (2, "b", 64)] {
        let begin = u64::from(pid) * 1_000_000 + index * 100_000;
        for (counter, value) in values {
            let end = begin + nanoseconds;
            text += &format!(
                "{index},{index},2,1,{pid},{pid},{grid},\"{name}\",\"{counter}\",{value},{begin},{end}\n"
            );
        }
    }
    text
}

/// The records of [`TRACE`] as rocprofv3's JSON, in its order of keys.
pub fn as_json() -> String {
    let record = |kind, operation, id: u64, begin: u64, end: u64| {
        json!({ "kind": kind, "operation": operation, "thread_id": 8,
            "correlation_id": { "internal": id }, "start_timestamp": begin, "end_timestamp": end })
    };
    let with = |mut record: Value, more: Value| {
        record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        record
    };
    let size = |x, y| json!({ "x": x, "y": y, "z": 1 });
    let kernel = |index: u64, id, begin, end, grid| {
        let info = json!({ "agent_id": { "handle": 902 }, "queue_id": { "handle": 1 }, "kernel_id": 9 + index,
            "dispatch_id": index, "workgroup_size": size(8, 8), "grid_size": grid });
        with(record(0, 0, id, begin, end), json!({ "dispatch_info": info }))
    };
    let kind = |kind, operations: &[&str]| json!({ "kind": kind, "operations": operations });
    let stream =
        json!({ "args": [{ "type": "hipStream_t", "name": "stream", "value": "(null)" }] });
    let copy = json!({ "src_agent_id": { "handle": 900 }, "dst_agent_id": { "handle": 902 }, "bytes": 64 });
    let keys = [
        ("metadata", json!({ "pid": 7, "node": { "hostname": "node1" }, "command": ["./app"] })),
        (
            "agents",
            json!([{ "id": { "handle": 900 }, "type": 1, "node_id": 0 },
            { "id": { "handle": 902 }, "type": 2, "node_id": 2, "name": "gfx942" }]),
        ),
        ("counters", json!([{ "id": { "handle": 5 }, "name": "TCC_HIT" }])),
        (
            "strings",
            json!({
                "buffer_records": [
                    kind("KERNEL_DISPATCH", &[]),
                    kind("HIP_RUNTIME_API_EXT", &["hipMemcpy", "hipLaunchKernel", "hipDeviceSynchronize"]),
                    kind("HSA_CORE_API", &["hsa_amd_memory_async_copy", "hsa_signal_store_screlease"]),
                    kind("MARKER_CORE_RANGE_API", &["roctxMarkA", "roctxThreadRangeA"]),
                    kind("RCCL_API", &["ncclAllReduce"]),
                    kind("MEMORY_COPY", &["MEMORY_COPY_HOST_TO_DEVICE"]),
                ],
                "marker_api": [{ "key": 1, "value": "solve, again" }, { "key": 9, "value": "here" }],
            }),
        ),
        (
            "kernel_symbols",
            json!([
                { "kernel_id": 10, "kernel_name": "_Z1a.kd", "formatted_kernel_name": "a<int, 2>(float*)", "arch_vgpr_count": 24 },
                { "kernel_id": 11, "kernel_name": "b.kd", "formatted_kernel_name": "b", "arch_vgpr_count": 8 },
            ]),
        ),
        (
            "callback_records",
            json!({ "counter_collection": [{
            "thread_id": 8,
            "dispatch_data": kernel(1, 5, 10000, 30000, size(1024, 4)),
            "records": [{ "counter_id": { "handle": 5 }, "value": 1.5 }, { "counter_id": { "handle": 5 }, "value": 2 }],
        }] }),
        ),
        (
            "buffer_records",
            json!({
                "kernel_dispatch": [kernel(2, 6, 30000, 40000, size(64, 1)), kernel(1, 5, 10000, 30000, size(1024, 4))],
                "hip_api": [record(1, 0, 2, 1000, 5000), with(record(1, 1, 4, 6000, 7000), stream),
                    record(1, 1, 6, 7500, 8000), record(1, 2, 7, 9000, 41000)],
                "hsa_api": [record(2, 0, 3, 1500, 1600), record(2, 1, 5, 6500, 6600)],
                "marker_api": [record(3, 1, 1, 5500, 42000), record(3, 0, 9, 43000, 43000)],
                "rccl_api": [record(4, 0, 10, 44000, 44500)],
                "memory_copy": [with(record(5, 0, 3, 2000, 4000), copy)],
                "pc_sample_host_trap": [],
            }),
        ),
    ];
    let members = keys.map(|(key, value)| format!("\"{key}\":{value}")).join(",\n");
    format!("{{\"rocprofiler-sdk-tool\":[{{{members}}}]}}")
}

fn report<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Outcome {
    Outcome::among(files, "report t -o r").succeeded()
}

/// Requires what [`TRACE`] says, whichever format it came in.
#[track_caller]
pub fn assert_is_the_trace(run: &Outcome) {
    assert_eq!(
        rows(run, "kernels", "name calls total_ns"),
        ["a<int, 2>(float*)|1|20000", "b|1|10000"]
    );
    assert_eq!(rows(run, "gpus", "name operations span_ns busy_ns"), ["GPU 2|3|38000|32000"]);
    // The latencies count from HIP's calls, though two operations have the ids of HSA's.
    assert_eq!(rows(run, "launch_latency", "min_ns max_ns"), ["4000|22500", "1000|1000"]);
    assert_eq!(rows(run, "ranges", "name calls operations gpu_ns"), ["solve, again|1|2|30000"]);
    assert_eq!(rows(run, "calls", "calls total_ns"), ["1|32000", "1|4000", "2|1500"]);
    assert_eq!(rows(run, "rccl_calls", "name total_ns"), ["ncclAllReduce|500"]);
    assert_eq!(
        run.columns("r.csv", &["Index", "grd", "wgr", "arch_vgpr"]),
        ["1|4096|64|24", "2|64|64|8"]
    );
    let path = run.columns("r.critical_path.csv", &["Name", "DurationNs"]);
    assert_eq!(path[..2], ["a<int, 2>(float*)|20000", "b|10000"]);
}

#[test]
fn a_trace_gives_every_output() {
    let run = report(&TRACE);
    assert_is_the_trace(run.warns(&[]));
    assert_eq!(rows(&run, "processes", "name"), ["pid 7"]);
    assert_eq!(run.totals("r.hsa_stats.csv").len(), 2);
    assert!(run.text("r.html").contains("MI300X (gfx942)"));
    let slices = decode(&run).slices;
    assert_eq!(slices.iter().filter(|slice| slice.contains(": b ")).count(), 1);
    assert!(slices.contains(&"7/8: here 43000".into()));
}

#[test]
fn the_json_gives_the_same_in_any_order_of_keys() {
    let sorted = format!("{:#}", as_json().parse::<Value>().unwrap());
    for text in saved_forms(&sorted).into_iter().chain([as_json().into()]) {
        let run = report(&[("t", text)]);
        assert_is_the_trace(run.warns(&["dispatch 2 (b): fewer counters"]));
        assert_eq!(rows(&run, "copies", "bytes"), ["64"]);
        assert_eq!(rows(&run, "processes", "name"), ["pid 7 on node1"]);
        assert_eq!(run.columns("r.csv", &["TCC_HIT"]), ["3.5", "None"]);
    }
}

#[test]
fn a_damaged_record_is_reported_when_another_process_has_its_keys_sorted() {
    let mut other = as_json().parse::<Value>().unwrap()["rocprofiler-sdk-tool"][0].take();
    other["metadata"]["pid"] = 17.into();
    let damaged = as_json().replace(r#""start_timestamp":44000"#, r#""start_timestamp":"x""#);
    let run = report(&[("t", format!("{},{other}]}}", damaged.strip_suffix("]}").unwrap()))]);
    assert_eq!(rows(&run, "rccl_calls", "calls"), ["1"]);
    assert_eq!(run.finished.stderr.matches("skipped").count(), 1, "{}", run.finished.stderr);
}

#[test]
fn cut_files_give_what_came_before() {
    let text = as_json();
    let run = report(&[("t", &text[..text.rfind("\"marker_api\"").unwrap()])]);
    run.warns(&["the file is cut off", "fewer counters"]);
    assert_eq!(rows(&run, "kernels", "total_ns"), ["20000", "10000"]);

    let run = report(&[("t", &HIP[..HIP.len() - 3])]);
    run.warns(&["t:5: skipped a damaged row: it ends before it begins"]);
    assert_eq!(rows(&run, "calls", "calls"), ["1", "2"]);
    let packed = gzipped(HIP);
    let run = report(&[("t", &packed[..packed.len() - 14])]);
    run.warns(&["t:5: the gzipped file is cut off"]);
    assert_eq!(rows(&run, "calls", "calls"), ["1", "2"]);
}

#[test]
fn times_come_from_the_pass_without_counters_in_any_order_of_files() {
    let passes = [
        (
            "t/pmc_1/20_counter_collection.csv",
            counters(20, 90_000, &[("A", "1.000000"), ("B", "2.5e-01")]),
        ),
        ("t/pmc_2/30_counter_collection.csv", counters(30, 80_000, &[("C", "1"), ("C", "2")])),
        ("t/pmc_2/30_hip_api_trace.csv", HIP.replace(",7,8,", ",30,30,")),
    ];
    let files: Vec<_> = passes.iter().map(|(name, text)| (*name, &**text)).chain(TRACE).collect();
    let run = report(&files);
    assert_is_the_trace(run.warns(&["30_*: its trace is not used"]));
    assert_eq!(run.columns("r.csv", &["A", "B", "C"]), ["1|0.25|3"; 2]);
    assert!(
        decode(&run).slices.iter().any(|it| it.contains("b 30000-40000") && it.contains(" C=3 "))
    );

    let names: Vec<_> = files.iter().rev().map(|file| file.0).collect();
    let named = Outcome::among(&files, &format!("report {} -o r", names.join(" ")));
    ["r.csv", "r.summary.json"].iter().for_each(|it| assert_eq!(named.text(it), run.text(it)));
    assert_eq!(rows(&report(&passes), "kernels", "total_ns"), ["90000"; 2]);
}

#[test]
fn saved_sheets_give_the_same() {
    let clean = counters(20, 500, &[("A", "1234.5"), ("B", "7")]);
    let (header, body) = clean.split_once('\n').unwrap();
    let mut sorted: Vec<_> = body.lines().collect();
    sorted.sort_by_key(|row| row.contains("\"B\""));
    let german = clean.replace(',', ";").replace("int;", "int,").replace("1234.5", "1.234,5");
    let forms = [
        format!("{header}\n{}", sorted.join("\n")),
        format!("Counters\n\n{}\n{body}", header.to_lowercase().replace('_', " ")),
        german,
    ];
    let expected = report(&[("t", &clean)]).text("r.csv");
    for form in saved_forms(&clean).into_iter().chain(forms.map(Vec::from)) {
        assert_eq!(report(&[("t", form)]).warns(&[]).text("r.csv"), expected);
    }

    let rounded = report(&[("t", clean.replace("20100000,", "2.01E+07,"))]);
    rounded.warns(&["t:2: the timestamps were rounded", "no times, though other"]);
    assert_eq!(rounded.columns("r.csv", &["A", "DurationNs"]), ["1234.5|None", "1234.5|500"]);
    let trace = [("t", KERNELS.replace(",10000,", ",1E+04,"))];
    Outcome::among(&trace, "report t").failed(1, "t:3: the timestamps were rounded");
}

#[test]
fn ranges_have_no_gpu_time_if_no_launch_was_traced() {
    let run = report(&[("t/marker_api_trace.csv", MARKERS), ("t/kernel_trace.csv", KERNELS)]);
    assert_eq!(rows(&run, "ranges", "total_ns operations gpu_ns"), ["36500|null|null"]);
}

#[test]
fn statistics_stand_in_for_a_missing_trace() {
    let hip = KERNEL_STATISTICS.replace("\"b\"", "\"hipMalloc\"");
    let domains = KERNEL_STATISTICS.replace("\"b\"", "\"HIP_API\"");
    let run = report(&[
        TRACE[5],
        TRACE[7],
        ("t/7_hip_api_stats.csv", &hip),
        ("t/7_domain_stats.csv", &domains),
    ]);
    assert_eq!(rows(run.warns(&[]), "calls", "name total_ns"), ["hipMalloc|10000"]);
    assert_eq!(rows(&run, "kernels", "total_ns"), ["20000", "10000"]);
    assert_eq!(rows(&report(&[TRACE[7]]), "kernels", "name total_ns"), ["b|10000"]);
}

#[test]
fn ranks_are_added_up_and_separate_runs_are_not() {
    let later = KERNELS.replace("0000,", "00000000,");
    let ranks =
        report(&[("t/rank0/5_kernel_trace.csv", KERNELS), ("t/rank1/6_kernel_trace.csv", &later)]);
    assert_eq!(rows(ranks.warns(&[]), "kernels", "calls"), ["2", "2"]);
    assert_eq!(rows(&ranks, "gpus", "span_ns"), ["30000", "300000000"]);

    let runs = [("t/before_kernel_trace.csv", KERNELS), ("t/after_kernel_trace.csv", &later)];
    Outcome::among(&runs, "report t").failed(1, "are separate runs");
    let pids = report(&[("t/5_kernel_trace.csv", KERNELS), ("t/6_kernel_trace.csv", &later)]);
    pids.warns(&["are added up as processes of one run"]);
}

#[test]
fn one_process_in_two_formats_counts_once() {
    let text = as_json();
    let files: Vec<_> = TRACE.into_iter().chain([("t/7_results.json", &*text)]).collect();
    assert_is_the_trace(&report(&files));
    let apart = [("t/7_results.json", &*text), ("t/csv/out_kernel_trace.csv", KERNELS)];
    Outcome::among(&apart, "report t").failed(1, "it has the same records as");
}

#[test]
fn converted_databases_keep_their_processes_apart() {
    let with_guids = |text: &str| {
        let (header, body) = text.split_once('\n').unwrap();
        let rows = |guid| body.lines().map(move |row| format!("\"{guid}\",{row}\n"));
        let second = rows("g2").map(|row| row.replace(",7,8,", ",17,18,"));
        format!("\"Guid\",{header}\n{}", rows("g1").chain(second).collect::<String>())
    };
    let files = [TRACE[1], TRACE[5], TRACE[6]].map(|(name, text)| (name, with_guids(text)));
    assert_eq!(rows(&report(&files), "processes", "name calls"), ["pid 7|2", "pid 17|2"]);
}

#[test]
fn a_v1_run_is_compared_with_it() {
    let old = dispatch(0, 5, "a<int, 2>(float*) [clone .kd]", ", time(1,100,10100,20000)");
    let files: Vec<_> = TRACE.into_iter().chain([("old/results.txt", &*old)]).collect();
    let run = Outcome::among(&files, "diff old t -f csv").succeeded();
    let row = run.finished.stdout.lines().find(|it| it.contains("a<int") && it.contains("grd"));
    assert!(row.is_some_and(|row| row.contains(",64,4096,")), "{}", run.finished.stdout);
    assert!(run.finished.stdout.contains(",10000,20000,"));
}

#[test]
fn its_database_gives_the_same_figures_again() {
    let (input, run) = (raw(&TRACE), report(&TRACE));
    // v1's tables have no RCCL calls, with one of which the run ends.
    let without = ["rccl_calls", "length_ns", "verdict"];
    for output in ["r.db", "r.json"] {
        assert_eq!(figures(&run.path().join(output), &without), figures(input.path(), &without));
    }
}

#[test]
fn the_calls_of_a_converted_database_belong_to_its_kernels() {
    let body = |text: &'static str| text.split_once('\n').unwrap().1;
    let regions = [HIP, body(HSA), body(MARKERS), body(RCCL)].concat();
    let streamed = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Timestamp\n1,b,A,5,100\n";
    let run = report(&[
        ("t/out_regions_trace.csv", &*regions),
        ("t/out_kernel_trace.csv", KERNELS),
        ("t/out_memory_copy_trace.csv", COPIES),
        ("t/out_spm_counter_collection.csv", streamed),
    ]);
    assert_is_the_trace(run.warns(&[]));
}

#[test]
fn runs_with_one_prefix_are_not_taken_for_one() {
    let trace = TRACE.map(|(name, text)| (name.replace("7_", "out_"), text.to_owned()));
    let with = |name: &str, text: String| {
        let mut files = Vec::from_iter(trace.iter().map(|(name, text)| (&**name, &**text)));
        files.retain(|file| file.0 != name);
        files.push((name, &text));
        Outcome::among(&files, "report t -o r")
    };
    let run = with("t/out_counter_collection.csv", counters(20, 90_000, &[("A", "5")])).succeeded();
    assert_is_the_trace(run.warns(&[]));
    assert_eq!(run.columns("r.csv", &["A"]), ["5", "5"]);

    let later = KERNELS.replace("0000,", "0000000000,");
    with("t/out_kernel_trace.csv", later).failed(1, "are 9 s apart from all HIP calls");

    let folder = raw(&[("out_results.json", &*as_json()), ("out_kernel_trace.csv", KERNELS)]);
    backdate(&folder.path().join("out_results.json"));
    Outcome::of(command(PROGRAM).arg("report").arg(folder.path()))
        .failed(1, "out_kernel_trace.csv is much newer");
}

#[test]
fn joined_traces_lose_no_dispatch() {
    let run = report(&[("t", KERNELS.to_owned() + &KERNELS.replace("0000,", "00000,"))]);
    run.warns(&["the index is used again"]);
    assert_eq!(rows(&run, "kernels", "calls total_ns"), ["2|220000", "2|110000"]);
}

#[test]
fn a_counter_that_is_not_finite_loses_nothing_else() {
    let run = report(&[("t", as_json().replace("1.5", "NaN"))]);
    assert_is_the_trace(run.warns(&["fewer counters"]));
    assert_eq!(run.columns("r.csv", &["TCC_HIT"]), ["NaN", "None"]);
}

#[test]
fn a_row_without_a_function_or_without_an_end_is_skipped() {
    let endless = format!("\"{}", "x".repeat(33 << 20));
    let damaged = HIP.replace("\"hipMemcpy\"", &endless).replace("hipDeviceSynchronize", "");
    let run = report(&[("t", damaged)]);
    run.warns(&[
        "t:2: skipped a damaged row: it is longer",
        "t:5: skipped a damaged row: expected a",
    ]);
    assert_eq!(rows(&run, "calls", "name calls"), ["hipLaunchKernel|2"]);
}

#[test]
fn a_copy_in_another_pass_is_named_with_its_original() {
    let pass = counters(20, 500, &[("A", "1")]);
    let run = report(&[("t/pmc_1/c.csv", &pass), ("t/pmc_2/c.csv", &pass)]);
    run.warns(&["t/pmc_1/c.csv and t/pmc_2/c.csv are added up"]);
}
