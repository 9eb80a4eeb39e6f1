//! The critical path of a HIP trace.

use rocprof_test_support::outside_data;

use crate::harness::{Outcome, dispatch, raw};
use crate::perfetto::decode;

const FILE: &str = "r.critical_path.csv";
const COLUMNS: [&str; 4] = ["Kind", "Within", "Name", "DurationNs"];

/// `produce` and, through an event, `consume` set the length. `beside` is the longest kernel, and
/// ends last, but nothing waits for it.
const TRACE: [(&str, &str); 3] = [
    (
        "7_hip_api_trace.txt",
        "1000:1100 7:7 hipLaunchKernel(stream=0xa0) kernel=produce(int, int) :1
         1100:1200 7:7 hipEventRecord(event=0xe0, stream=0xa0) :2
         1200:1300 7:7 hipStreamWaitEvent(stream=0xb0, event=0xe0, flags=0) :3
         1300:1400 7:7 hipLaunchKernel(stream=0xb0) kernel=consume() :4
         1400:1500 7:7 hipLaunchKernel(stream=0xc0) kernel=beside() :5
         1500:9000 7:7 hipStreamSynchronize(stream=0xb0) :6\n",
    ),
    (
        "7_hcc_ops_trace.txt",
        "1200:5200 2:0 produce:1:7
         1300:5250 2:1 Marker:3:7
         5300:8300 2:1 consume:4:7
         1600:8900 2:2 beside:5:7\n",
    ),
    ("7_roctx_trace.txt", "1000 7:7 1:0:\"=step\"\n11000 7:7 2:0:\"\"\n"),
];

#[test]
fn the_path_follows_streams_and_events() {
    let run = Outcome::report(raw(&TRACE), "critical-path,critical-path-csv");
    let expected = [
        "kernel|'=step > hipLaunchKernel|produce(int, int)|4000",
        "kernel|'=step > hipLaunchKernel|consume()|3000",
        "cpu||'=step|2000",
        "sync|'=step|hipStreamSynchronize|700",
        "launch|'=step|hipLaunchKernel|200",
        "queue|'=step > hipLaunchKernel|consume()|100",
    ];
    assert_eq!(run.warns(&[]).columns(FILE, &COLUMNS), expected);
    assert_eq!(run.columns(FILE, &["Percentage"])[0], "40");
    let first =
        "Critical path of 0.000010 s: cpu 20.0%, launch 2.0%, kernel 70.0%, queue 1.0%, sync 7.0%";
    assert_eq!(run.finished.stdout.lines().next(), Some(first));
}

#[test]
fn the_perfetto_trace_has_the_path_if_that_is_named() {
    let track = |formats| {
        let mut slices = decode(&Outcome::report(raw(&TRACE), formats)).slices;
        slices.retain(|slice| slice.contains("Critical path"));
        slices
    };
    let expected = [
        "hipLaunchKernel 1000-1200 kind=launch chain_share=0.02",
        "produce(int, int) 1200-5200 kind=kernel chain_share=0.4",
        "consume() 5200-5300 kind=queue chain_share=0.01",
        "consume() 5300-8300 kind=kernel chain_share=0.3",
        "hipStreamSynchronize 8300-9000 kind=sync chain_share=0.07",
        "=step 9000-11000 kind=cpu chain_share=0.2",
    ];
    for formats in ["perfetto,critical-path", "perfetto,critical-path-csv", "all,critical-path"] {
        assert_eq!(track(formats), expected.map(|slice| format!("7/Critical path: {slice}")));
    }
    assert!(track("perfetto").is_empty() && track("all").is_empty());
}

#[test]
fn the_null_stream_waits_for_the_others_however_it_is_spelt() {
    for null in ["0", "0x0", "nil"] {
        let calls = format!(
            "0:10 7:7 hipLaunchKernel(stream=0xa0) kernel=a() :1
             10:20 7:7 hipLaunchKernel(stream={null}) kernel=b() :2\n"
        );
        let operations = "10:500 2:0 a:1:7\n500:600 2:1 b:2:7\n".into();
        let files = [("hip_api_trace.txt", calls), ("hcc_ops_trace.txt", operations)];
        let run = Outcome::report(raw(&files), "critical-path-csv");
        assert_eq!(run.columns(FILE, &["Name"]), ["a()", "b()", "hipLaunchKernel"], "{null}");
    }
}

#[test]
fn each_process_has_its_own_path_and_the_longest_is_shown() {
    let mut files = TRACE.to_vec();
    files.push(("8_hip_api_trace.txt", "0:50000 8:8 hipMalloc(size=1) :1\n"));
    let run = Outcome::report(raw(&files), "critical-path,critical-path-csv");
    assert!(run.finished.stdout.starts_with("The longest of 2 processes is pid 8.\n"));
    let rows = run.columns(FILE, &["Process", "Name", "Percentage"]);
    assert_eq!((rows.len(), &*rows[6]), (7, "pid 8|hipMalloc|100"));
}

#[test]
fn without_a_hip_trace_there_is_no_path() {
    let files = [("results.txt", dispatch(0, 7, "k", ""))];
    for formats in ["critical-path,critical-path-csv", "critical-path-csv"] {
        let asked = Outcome::report(raw(&files), formats);
        asked.warns(&["there is no critical path without a HIP trace"]);
        assert!(!asked.path().join(FILE).exists());
    }
    assert!(!Outcome::report(raw(&files), "all").finished.stderr.contains("critical"));
}

#[test]
fn a_real_gpus_kernel_is_found_behind_a_blocking_copy() {
    let Some(folder) = outside_data("corpus/raw/hip-trace-gemm") else { return };
    let run = Outcome::report(folder, "critical-path-csv");
    let first = &run.columns(FILE, &["Kind", "Name", "Percentage"])[0];
    assert!(first.starts_with("kernel|batched_matrix_multiplication") && first.contains("|99."));
}
