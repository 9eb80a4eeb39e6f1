//! Unusable folders, full disks, concurrent threads, and memory use.

use std::fs;

use rocprof_records::trace::{parse_call, parse_operation};
use rocprof_test_hosts::roctracer::Tracer;
use rocprof_test_support::{skip, under_valgrind};

use crate::stored_counts;

#[test]
fn an_unusable_folder_gets_a_warning_and_the_plugin_still_loads() {
    for folder in ["missing", "/dev/null", "/proc"] {
        let script = "initialize expect any mix hip 3000 expect -1 mix operations 5 finalize";
        let traced = Tracer::new().env("ROCP_OUTPUT_DIR", folder).then(script).ends_with(0);
        let [cause, count] = traced.warnings()[..] else { panic!("{}", traced.finished.stderr) };
        assert!(
            cause.starts_with("cannot write to the output directory") && cause.contains(folder)
        );
        assert_eq!(count, "3005 of 3005 trace records are lost");
    }
}

#[test]
fn the_folder_stays_the_same_after_a_chdir() {
    let traced = Tracer::new().then("initialize chdir /proc kernel a finalize initialize kernel b");
    assert_eq!(traced.quietly().file("hcc_ops_trace.txt").lines().count(), 2);
}

#[test]
fn a_full_disk_is_reported_once_and_keeps_the_lines_that_fit() {
    let script = "file_limit 10000 initialize expect any mix hip 5000 mix operations 5000 \
                  expect -1 mix hip 1 kernel k expect 0 roctx 0 0 fits finalize";
    let traced = Tracer::new().then(script).ends_with(0);
    let [calls, operations] =
        ["hip_api_trace.txt", "hcc_ops_trace.txt"].map(|kind| traced.file(kind));
    assert!(calls.len() > 7000 && calls.ends_with('\n') && operations.ends_with(":PID\n"));
    assert!(calls.lines().all(|line| parse_call(line.as_bytes()).is_ok()));

    let written = (calls.lines().count() + operations.lines().count() + 1) as u64;
    assert_eq!(stored_counts(&traced), (true, [written, 0, 10_003 - written]));
    let [cause, count] = traced.warnings()[..] else { panic!("{}", traced.finished.stderr) };
    assert!(cause.contains("File too large"), "{cause}");
    assert_eq!(count, format!("{} of 10003 trace records are lost", 10_003 - written));
}

#[test]
fn a_size_limit_that_comes_late_or_on_standard_output_does_not_kill() {
    let script = "initialize kernel k file_limit 10000 expect -1 mix operations 5000";
    let traced = Tracer::new().then(script).ends_with(0);
    assert!(traced.file("hcc_ops_trace.txt").ends_with(":PID\n"));
    let printed = Tracer::new().without("ROCP_OUTPUT_DIR").then(script).ends_with(0);
    for traced in [traced, printed] {
        assert!(traced.warnings()[0].contains("File too large"));
    }
}

#[test]
fn a_full_standard_output_is_reported() {
    let script = "stdout /dev/full initialize expect -1 kernel k";
    let traced = Tracer::new().without("ROCP_OUTPUT_DIR").then(script).ends_with(0);
    assert!(traced.warnings()[0].starts_with("cannot write to standard output: No space"));
    assert_eq!(traced.warnings()[1..], ["1 of 1 trace records are lost"]);
}

#[test]
fn a_closed_pipe_does_not_kill() {
    let script = "break_pipe 1 initialize expect -1 kernel k";
    let traced = Tracer::new().without("ROCP_OUTPUT_DIR").then(script).ends_with(0);
    assert!(traced.warnings()[0].contains("Broken pipe"));
    let traced = Tracer::new().then("break_pipe 2 initialize call 4 0 kernel k").quietly();
    assert_eq!(stored_counts(&traced), (true, [1, 0, 1]));
}

#[test]
fn what_is_printed_to_closed_streams_stays_out_of_the_files() {
    let script = "close_streams initialize pid call 4 0 kernel k";
    let traced = Tracer::new().then(script).quietly();
    assert_eq!(traced.file("hsa_handles.txt"), "0xc0 agent cpu\n0x55d0a1b2 agent gpu\n");
    assert_eq!(traced.file("begin_ts_file.txt"), "999\n");
}

#[test]
fn another_machines_process_with_the_same_pid_keeps_its_files() {
    let script = "pid create hsa_handles.txt create roctx_trace.txt initialize roctx 0 0 ours";
    let traced = Tracer::new().env("SLURM_PROCID", "5").then(script).quietly();
    let pid: u64 = traced.finished.stdout.trim().parse().unwrap();
    let files = traced.files_in("");
    assert_eq!(files[&(pid, "roctx_trace.txt".into())], "theirs\n");
    assert!(files[&(pid + 10_000_000, "roctx_trace.txt".into())].contains("ours"));
    let info = &files[&(pid + 10_000_000, "process.json".into())];
    let info: serde_json::Value = serde_json::from_str(info).unwrap();
    assert_eq!((info["pid"].as_u64(), info["rank"].as_u64()), (Some(pid), Some(5)));
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(info["host"], host.trim());
}

#[test]
fn calls_and_activity_may_come_at_once() {
    let count = if under_valgrind() { 5000 } else { 100_000 };
    let script = format!("initialize thread hip {count} thread operations {count} join finalize");
    for in_files in [true, false] {
        let tracer =
            if in_files { Tracer::new() } else { Tracer::new().without("ROCP_OUTPUT_DIR") };
        let traced = tracer.then(&script).quietly();
        let text = traced.files_in("").into_values().collect::<String>() + &traced.finished.stdout;
        let lines = || text.lines().map(str::as_bytes);
        let calls = lines().filter_map(|line| parse_call(line).ok()?.correlation);
        let operations = lines().filter_map(|line| Some(parse_operation(line).ok()?.correlation));
        assert!(calls.eq(1..=count) && operations.eq(1..=count));
    }
}

#[test]
fn nothing_leaks_per_record() {
    if under_valgrind() {
        return skip("valgrind has its own heap, and looks for leaks in the other tests");
    }
    let round =
        "mix hip 30000 mix hsa 30000 mix roctx 30000 mix operations 30000 mix every 30000 heap";
    let traced = Tracer::new().then(&format!("initialize {round} {round} {round}")).quietly();
    let heap: Vec<i64> = traced.finished.stdout.lines().map(|size| size.parse().unwrap()).collect();
    // A buffer may reach its full size late. The smallest leak would be 900 kB a round.
    assert!(heap[2] - heap[1] < 600_000, "{heap:?}");
}
