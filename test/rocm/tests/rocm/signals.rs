//! Launch patterns that the host's own timestamps break, in every way of collecting.

use std::collections::BTreeSet;
use std::fs;

use rocprof_rocm_tests::Tool;
use rocprof_test_support::files_ending;

use crate::job::{Job, MODES, on_virtual_gpu, repeats};

/// The options that the script and `rocprof-rs run` both have, and whether they give a record for
/// each dispatch of any program.
const OPTIONS: [(&str, bool); 8] = [
    ("", true),
    ("--stats", true),
    ("-i waves.txt", true),
    ("--stats -i waves.txt", true),
    ("--hsa-trace", true),
    ("--hsa-trace -i waves.txt", true),
    ("--hip-trace", false),
    ("--sys-trace", false),
];

/// Runs the program in every way, and checks its records, where there are any.
fn in_every_way(variables: &str, program: &str, dispatches: u64, check: impl Fn(&Job)) {
    let direct = MODES.map(|mode| (Job::direct(&format!("{mode} {variables}"), program), true));
    let through_commands = OPTIONS.into_iter().flat_map(|(options, has_records)| {
        let rest = format!("-d data {options} {program}");
        let ours = crate::run::job(&format!("export {variables}; run {rest}"));
        [Job::run(&format!("{variables} rocprof {rest}")), ours].map(|job| (job, has_records))
    });
    let both = format!("export {variables}; run -d data --hip-trace -i waves.txt {program}");
    for (job, has_records) in
        direct.into_iter().chain(through_commands).chain([(crate::run::job(&both), true)])
    {
        check(job.ends_with(0));
        if has_records {
            assert!(
                !job.has_dispatches(0..dispatches).text().contains("warning"),
                "{}",
                job.text()
            );
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_launch_with_a_stop_event_neither_stalls_nor_loses_its_time() {
    if !on_virtual_gpu() {
        return;
    }
    for follower in ["wait", "record", "callback"] {
        // The program fails if the event is not complete once it has waited for the stream.
        let program = format!("hip_workload dispatches=400 streams=1 stop_event={follower}");
        in_every_way("VGPU_KERNEL_NS=30000", &program, 400, |job| {
            job.says("shortest event time: 30 us");
        });
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_signal_that_is_raised_before_each_dispatch_reaches_zero_after_the_last() {
    if !on_virtual_gpu() {
        return;
    }
    in_every_way("VGPU_KERNEL_NS=50000000", "hsa_workload dispatches=4 raise=1", 4, |job| {
        let text = job.says(" signal=0\n").text();
        let waited = text.split("waited_ms=").nth(1).unwrap().split(' ').next().unwrap();
        assert!(waited.parse::<u64>().unwrap() >= 200, "{}\n{text}", job.script);
    });
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn kernels_may_count_one_signal_down_while_filters_leave_some_out() {
    for _ in repeats() {
        for mode in MODES {
            let program =
                "hsa_workload dispatches=1000 batch=100 threads=2 countdown=1 queue_size=64";
            let job = Job::direct(&format!("{mode} ROCP_KERNEL_CALLS=50:1950"), program);
            job.ends_with(0).has_dispatches(50..1950);
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn times_are_in_order_and_on_the_clock_of_the_traces() {
    let job = Job::run("rocprof -d data --hsa-trace hsa_workload dispatches=50 batch=5");
    let calls = fs::read_to_string(&files_ending(job.path(), "_hsa_api_trace.txt")[0]).unwrap();
    let time_of = |function: &str, field| -> u64 {
        let line = calls.lines().find(|line| line.contains(function)).unwrap();
        line.split([':', ' ']).nth(field).unwrap().parse().unwrap()
    };
    let (first, last) = (time_of("hsa_queue_create", 0), time_of("hsa_queue_destroy", 1));
    for record in job.ends_with(0).has_dispatches(0..50).records() {
        let times = record.times.unwrap();
        assert!([first, times.dispatch, times.begin, times.end, times.complete, last].is_sorted());
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn an_hsa_trace_has_no_call_that_it_lacks_under_amds_library() {
    let [ours, amd] = [Tool::Ours, Tool::Amd].map(|tool| {
        let job = Job::run_with(tool, "rocprof -d data --hsa-trace hsa_workload batch=2", |_| {});
        let path = &files_ending(job.ends_with(0).path(), "_hsa_api_trace.txt")[0];
        let name = |line: &str| line.split([' ', '(']).nth(2).unwrap().to_owned();
        fs::read_to_string(path).unwrap().lines().map(name).collect::<BTreeSet<_>>()
    });
    assert!(ours.contains("hsa_queue_create") && ours.is_subset(&amd), "{ours:?}\n{amd:?}");
}
