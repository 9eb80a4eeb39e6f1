//! GPU times that disagree with the CPU's, and which pass's times are shown.

use std::fs;
use std::path::PathBuf;

use rocprof_report_tests::command;
use rocprof_test_support::outside_data;

use crate::harness::{Outcome, PROGRAM, dispatch, fault_folder};
use crate::perfetto::decode;

const FORMATS: &str = "csv,stats,summary-csv,html,perfetto,critical-path-csv";

/// The summary's rows of one section, as `name|calls|total_ns|max_ns|span_ns`.
fn section(outcome: &Outcome, key: &str) -> Vec<String> {
    let columns = ["section", "name", "calls", "total_ns", "max_ns", "span_ns"];
    let rows = outcome.columns("r.summary.csv", &columns);
    rows.iter().filter_map(|row| Some(row.strip_prefix(key)?.strip_prefix('|')?.into())).collect()
}

fn timed(times: &[[u64; 4]], counter: &str) -> String {
    let line = |(index, [a, b, c, d]): (u32, &[u64; 4])| {
        dispatch(index, 7, "k", &format!(", time({a},{b},{c},{d}){counter}"))
    };
    (0..).zip(times).map(line).collect()
}

fn report(files: &[(&str, String)]) -> Outcome {
    Outcome::among(files, &format!("report . -o r -f {FORMATS}")).succeeded()
}

#[test]
fn times_from_two_passes_give_durations_and_no_latency() {
    let outcome = Outcome::report(fault_folder("mixed-pass-times").join("pmc_perf.csv"), FORMATS);
    outcome.warns(&["dispatch 0 (scale.kd) and 1 more: BeginNs and EndNs are from another pass"]);
    assert_eq!(section(&outcome, "kernels"), ["scale.kd|2|100000|50000|"]);
    assert_eq!(section(&outcome, "launch_latency"), [""; 0]);
    assert_eq!(decode(&outcome).slices.len(), 2);
    assert_eq!(outcome.columns("r.csv", &["DispatchNs", "BeginNs"])[0], "1000000000|21000010000");
}

#[test]
fn a_dispatch_that_begins_too_early_is_only_in_rocprofs_files() {
    let input = fault_folder("begin-before-dispatch").join("results.csv");
    let outcome = Outcome::report(&input, FORMATS);
    outcome.warns(&["dispatch 1 (scale.kd): begins before it was dispatched"]);
    assert_eq!(section(&outcome, "kernels"), ["scale.kd|2|100000|50000|"]);
    assert_eq!(section(&outcome, "gpus"), ["GPU 0||||250000"]);
    assert_eq!(section(&outcome, "launch_latency"), ["kernels|2||10000|"]);
    assert!(outcome.text("r.html").contains(r#""total_ns":100000"#));
    assert!(!decode(&outcome).slices.concat().contains("300000000000"));
    assert_eq!(outcome.totals("r.stats.csv"), ["scale.kd|600000260000"]);

    let diff = Outcome::of(command(PROGRAM).args(["diff", "-f", "json"]).args([&input, &input]));
    let diff: serde_json::Value = serde_json::from_str(&diff.finished.stdout).unwrap();
    assert_eq!(diff["all"]["total_ns"]["old"], 100_000.0);
}

#[test]
fn a_small_error_of_the_clock_is_accepted_and_an_offset_costs_only_the_latency() {
    let exact = [[100_000, 98_000, 200_000, 198_000]];
    let outcome = report(&[("results.txt", timed(&exact, ""))]);
    assert_eq!(section(outcome.warns(&[]), "launch_latency"), ["kernels|1||0|"]);

    // The second waited for long enough to hide the offset.
    let offset = [[100_000, 60_000, 260_000, 320_000], [110_000, 260_000, 300_000, 360_000]];
    let outcome = report(&[("results.txt", timed(&offset, ""))]);
    outcome.warns(&["dispatch 0 (k): BeginNs and EndNs are from another pass or clock"]);
    assert_eq!(section(&outcome, "kernels"), ["k|2|240000|200000|"]);
    assert_eq!(section(&outcome, "launch_latency"), [""; 0]);
}

#[test]
fn kernels_that_begin_at_the_previous_ones_end_keep_only_their_calls() {
    let times = [[500_000, 1_000, 600_000, 605_000], [650_000, 600_000, 700_000, 800_000]];
    let outcome = report(&[("results.txt", timed(&times, ""))]);
    outcome.warns(&["dispatch 0 (k) and 1 more: begins before it was dispatched"]);
    assert_eq!(section(&outcome, "kernels"), ["k|2|||"]);
}

#[test]
fn a_later_pass_for_times_alone_is_shown_and_the_csv_keeps_the_first_ones() {
    let slowed = [[100, 200, 900, 950], [1000, 1100, 1900, 1950]];
    let outcome = report(&[
        ("input0/results.txt", timed(&slowed, "\n  A (1)")),
        ("input1/results.txt", timed(&[[9_000_000, 9_000_010, 9_000_060, 9_000_070]], "")),
    ]);
    outcome.warns(&["dispatch 1 (k): pass mismatch"]);
    // Dispatch 1 ran at another time, so it must not stretch the GPU's span.
    assert_eq!(section(&outcome, "kernels"), ["k|2|850|800|"]);
    assert_eq!(section(&outcome, "gpus"), ["GPU 2||||50"]);
    assert_eq!(section(&outcome, "launch_latency"), ["kernels|1||10|"]);
    assert_eq!(outcome.columns("r.csv", &["BeginNs", "A"]), ["200|1", "1100|1"]);
}

#[test]
fn a_traced_kernel_that_begins_before_its_call_is_not_believed() {
    let launch = |id: u64| {
        let at = 900_000_000_000 + id * 100_000;
        format!("{at}:{} 7:7 hipLaunchKernel(stream=0) kernel=k :{id}\n", at + 10)
    };
    let trace = |second: &str| {
        let operations = format!("900000100020:900000100070 2:0 k:1:7\n{second} 2:0 k:2:7\n");
        report(&[("hip_api_trace.txt", launch(1) + &launch(2)), ("hcc_ops_trace.txt", operations)])
    };
    let outcome = trace("300000000000:900000200070");
    outcome.warns(&["operation 2 (k) begins before its call (1 in all); left out"]);
    assert_eq!(section(&outcome, "kernels"), ["k|1|50|50|"]);
    assert!(!decode(&outcome).slices.concat().contains("300000000000"));

    assert!(outcome.path().join("r.critical_path.csv").exists());

    let outcome = trace("900000150000:900000150070");
    assert!(!outcome.path().join("r.critical_path.csv").exists());
    outcome.warns(&["the GPU's clock is off"]);
    assert_eq!(section(&outcome, "kernels"), ["k|2|120|70|"]);
    assert_eq!(section(&outcome, "launch_latency"), [""; 0]);
}

#[test]
fn other_peoples_passes_give_one_result_in_any_order() {
    let Some(corpus) = outside_data("corpus/csv") else { return };
    for folder in fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path()) {
        let mut files: Vec<_> = fs::read_dir(&folder).unwrap().map(|f| f.unwrap().path()).collect();
        files.retain(|path| path.extension() == Some("csv".as_ref()));
        let report = |files: &[PathBuf]| {
            let options = ["report", "-o", "r", "-f", "csv,summary-csv"];
            Outcome::of(command(PROGRAM).args(options).args(files)).succeeded()
        };
        let first = report(&files);
        files.reverse();
        let second = report(&files);
        for name in ["r.csv", "r.summary.csv"] {
            assert!(first.text(name) == second.text(name), "{folder:?}: {name}");
        }
        if folder.join("timestamps.csv").exists() {
            let alone = report(&[folder.join("timestamps.csv")]);
            for key in ["kernels", "gpus", "launch_latency"] {
                assert_eq!(section(&first, key), section(&alone, key), "{folder:?}");
            }
        }
    }
}
