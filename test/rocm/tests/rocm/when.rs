//! Starting and stopping under the real HIP, roctracer and roctx, with every collector at once.

use std::fs;

use rocprof_test_support::{files_ending, read_records};

use crate::job::{Job, on_virtual_gpu};
use crate::run::{calls, column, job};

const TRACER: &str = "do libroctracer64.so.4:roctracer";
const ROCTX: &str = "do libroctx64.so.4:roctx";
const REGION: &str = "do :omnitrace_user";
const CONTROL: &str = "do 'sh:rocprof-rs control $PPID";

/// A program that starts off, or stops first, and has three phases. Each has a region, a mark, a copy
/// and kernels of its own size. Nothing waits for the kernels before the state changes.
fn phases(stop_first: &str, start: &str, stop: &str) -> String {
    let phase = |name: &str, waves: u32| {
        format!(
            "{REGION}_push_region:{name} mark {name} copy {REGION}_pop_region:{name} \
             waves {waves} launch {waves}"
        )
    };
    let [before, inside, after] = [phase("before", 2), phase("inside", 3), phase("after", 5)];
    format!("hip_script {stop_first} {before} {start} {inside} {stop} {after} sync")
}

pub fn raw_text(job: &Job, ending: &str) -> String {
    let texts = files_ending(job.path(), ending).into_iter().map(|path| fs::read(path).unwrap());
    texts.map(|text| String::from_utf8_lossy(&text).into_owned()).collect()
}

/// Every collector has the middle phase, and no other.
#[track_caller]
fn has_only_the_inside(job: &Job) {
    let context = format!("{}\n{}", job.script, job.text());
    job.ends_with(0);
    assert!(!job.text().contains("warning"), "{context}");
    let waves: Vec<_> = job.records().iter().map(|record| record.number("SQ_WAVES")).collect();
    assert_eq!(waves, [3, 3, 3], "{context}");
    let count = |ending, word| raw_text(job, ending).matches(word).count();
    assert_eq!(count("hip_api_trace.txt", "hipLaunchKernel("), 3, "{context}");
    assert_eq!(count("hcc_ops_trace.txt", "step"), 3, "{context}");
    assert_eq!(count("hcc_ops_trace.txt", "CopyHostToDevice"), 1, "{context}");
    for ending in ["roctx_trace.txt", ".proto"] {
        let found = ["before", "inside", "after"].map(|name| count(ending, name) > 0);
        assert_eq!(found, [false, true, false], "{ending}: {context}");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn each_source_starts_and_stops_every_collector() {
    if !on_virtual_gpu() {
        return;
    }
    let off = "--trace-start off";
    let pair =
        |stem: &str, start: &str, stop: &str| [format!("{stem}{start}"), format!("{stem}{stop}")];
    for (options, stops_first, [start, stop]) in [
        (off, false, pair(TRACER, "_start", "_stop")),
        ("", true, pair(TRACER, "_start", "_stop")),
        ("", true, pair("hipProfiler", "Start", "Stop")),
        (off, false, pair("do libamdhip64.so.6:hipProfiler", "Start", "Stop")),
        ("", true, pair(REGION, "_start_trace", "_stop_trace")),
        (off, false, pair(CONTROL, " start'", " stop'")),
        ("--in-range x", false, pair(ROCTX, "RangePushA:x", "RangePop")),
        ("--in-range x", false, pair(ROCTX, "RangeStartA:x#7", "RangeStop:1")),
        ("--in-range x", false, pair(REGION, "_push_region:x", "_pop_region:x")),
    ] {
        let program = phases(if stops_first { &stop } else { "" }, &start, &stop);
        has_only_the_inside(&job(&format!(
            "VGPU_KERNEL_NS=20000000 run -d raw --pmc SQ_WAVES --hip-trace --roctx-trace --regions \
             {options} {program}"
        )));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_clock_starts_and_stops_every_collector() {
    if !on_virtual_gpu() {
        return;
    }
    for (variables, options, kernels) in [
        ("", "--delay 1h", 0),
        ("", "--duration 1ms", 0),
        ("", "--delay 1ms --duration 1h", 10),
        ("OMNITRACE_TRACE_DELAY=3600", "", 0),
        ("ROCPROFSYS_TRACE_DURATION=0.001", "", 0),
        ("", "--trace-period 0:0:100ms", 0),
        ("", "--trace-period 1us:100ms:100ms", 10),
    ] {
        let job = job(&format!(
            "{variables} run -d raw --pmc SQ_WAVES --hip-trace --roctx-trace --regions {options} {}",
            phases("sleep 10 sync", "", "")
        ));
        let count = |ending, word| raw_text(&job, ending).matches(word).count();
        let found = [job.ends_with(0).records().len(), count("ops_trace.txt", "step")];
        assert_eq!(found, [kernels; 2], "{}\n{}", job.script, job.text());
        for ending in ["roctx_trace.txt", ".proto"] {
            assert_eq!(count(ending, "inside") > 0, kernels > 0, "{ending}: {}", job.script);
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn hip_returns_what_it_does_without_us() {
    let program = "hip_script hipProfilerStop hipProfilerStart launch 1 sync";
    let job = job(&format!(
        "{program} > plain; run {program} | grep ^hipProfiler > ours; cmp plain ours"
    ));
    job.ends_with(0);
    assert_eq!(column(&job, "results.csv", "Index").len(), 1);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn kernels_count_by_their_launch_even_behind_a_full_queue() {
    let job = job(&format!(
        "ROC_AQL_QUEUE_SIZE=64 VGPU_KERNEL_NS=2000000 run -d raw --pmc SQ_WAVES --in-range x -- \
         hip_script launch 100 waves 2 {ROCTX}RangePushA:x launch 100 {ROCTX}RangePop \
         waves 3 launch 100 sync"
    ));
    let grids: Vec<_> = job.ends_with(0).records().iter().map(|it| it.number("grd")).collect();
    assert_eq!(grids, [128; 100], "{}", job.text());
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn hsa_calls_and_copies_follow_too() {
    let program = phases("", &format!("{ROCTX}RangePushA:x"), &format!("{ROCTX}RangePop"));
    let job = job(&format!("run -d raw --hsa-trace --regions --in-range x {program}"));
    assert_eq!(job.ends_with(0).records().len(), 3);
    let calls = raw_text(&job, "hsa_api_trace.txt");
    assert_eq!(calls.matches(" hsa_amd_memory_async_copy").count(), 1, "{calls}");
    assert_eq!(raw_text(&job, "async_copy_trace.txt").lines().count(), 1);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn after_a_flush_the_raw_folder_has_everything_so_far() {
    let job = job(&format!(
        "VGPU_KERNEL_NS=50000000 run -d raw --sample hip_script {REGION}_push_region:open launch 5 \
         {CONTROL} flush && rocprof-rs report raw -o live -f stats,summary > live.txt' launch 2 sync"
    ));
    job.ends_with(0).says("flushed");
    assert_eq!((calls(&job, "live.stats.csv"), column(&job, "results.csv", "Index").len()), (5, 7));
    let summary = fs::read_to_string(job.path().join("live.txt")).unwrap();
    assert!(summary.contains("open") && summary.contains("ample"), "{summary}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn dispatches_and_the_trace_agree_when_control_interrupts_a_busy_program() {
    let job = job(
        "VGPU_KERNEL_NS=0 rocprof-rs run -d raw --trace-start off hip_workload dispatches=40000 \
           batch=50 pause_us=20 &
         while kill -0 $! 2> /dev/null; do for action in start stop; do
           rocprof-rs control $! $action > /dev/null 2>&1; done; done; wait $!",
    );
    let dispatches = read_records(job.ends_with(0).path()).len();
    assert!((1..40_000).contains(&dispatches), "{dispatches}");
    assert_eq!(raw_text(&job, "hcc_ops_trace.txt").lines().count(), dispatches, "{}", job.text());
    let ends = column(&job, "results.csv", "EndNs");
    assert_eq!(
        ends.iter().filter(|end| end.parse().is_ok_and(|it: u64| it > 0)).count(),
        dispatches
    );
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_run_that_never_starts_says_why() {
    job("run --in-range absent hip_script launch 2 sync")
        .ends_with(0)
        .says("empty, because collection was off outside the ranges that --in-range names");
}
