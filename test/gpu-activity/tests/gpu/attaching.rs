//! Attaching to ROCm and detaching from it, and sharing roctracer with other users.

use std::fs;

use rocprof_regions_tests::{Outcome, Trace};

use crate::host::{Host, LAUNCH, assert_warns, kernels, of_category};

with_either_source!(
    preloading_is_enough_however_hip_is_loaded,
    ranges_before_the_first_hip_call_are_kept,
    a_program_that_never_uses_rocm_leaves_nothing,
    work_in_flight_is_waited_for,
    a_constructor_may_fill_the_buffers,
    a_constructor_may_wait_for_a_thread_that_marks_the_first_region,
    a_killed_process_keeps_its_finished_work,
    a_killed_process_has_its_gpu_time_and_open_ranges_recovered,
    a_forked_child_neither_hangs_nor_repeats_records,
    a_child_forked_before_the_first_call_has_the_gpu,
    launches_that_come_too_late_are_counted,
);

with_roctracer!(
    work_that_a_kill_cut_off_is_reported,
    a_programs_own_use_of_roctracer_is_left_alone,
    stopping_roctracer_is_reported,
    hip_after_hsa_is_reported,
);

fn preloading_is_enough_however_hip_is_loaded(host: Host) {
    let source = host.first_of(["libroctracer64.so.4", "librocprofiler-sdk.so.1"]);
    for preloaded in [&[][..], &[host.hip()], &[host.hip(), source]] {
        let run = host.script_with(preloaded, 0, "launch:0:3 sync").run();
        assert_eq!((run.messages(), kernels(&run)), (vec![], 3));
        assert_eq!(run.trace().names()[0], "hipModuleLoad");
    }
}

fn ranges_before_the_first_hip_call_are_kept(host: Host) {
    let linked = [host.hip(), host.roctx()];
    let program = host.script_with(&linked, 0, "roctxRangePushA:all launch copy roctxRangePop");
    let run = program.set("ROCTRACER_HSA_API=on ROCTRACER_HSA_ACTIVITY=on").run();
    assert_eq!((run.messages(), &*run.profile("roctracer").outline()[0]), (vec![], "|0>>> all x3"));
}

fn a_program_that_never_uses_rocm_leaves_nothing(host: Host) {
    let linked = [host.hip(), host.roctx()];
    for preloaded in [&[][..], &linked] {
        let run = host.script_with(preloaded, 0, "sleep:1").set("CRITICAL_TRACE=on").run();
        assert_eq!((&*run.stderr, run.listing()), ("", vec![]));
    }
}

fn work_in_flight_is_waited_for(host: Host) {
    for ending in ["", "finalize launch"] {
        let run = host.script(30, &format!("launch:1:3 device:1 launch:0:4 {ending}")).run();
        assert_eq!((run.messages(), kernels(&run)), (vec![], 7));
    }
}

fn a_constructor_may_fill_the_buffers(host: Host) {
    let run = host.script(0, &format!("in-constructor:{}", ["launch:0:1000,sync"; 30].join(",")));
    let run = run.run();
    assert_eq!((run.messages(), run.trace().totals()[host.kernel()].0), (vec![], 30_000));
}

fn a_constructor_may_wait_for_a_thread_that_marks_the_first_region(host: Host) {
    let hip = [host.hip()];
    // HIP starts while the region's attempt to load roctracer still waits for the constructor.
    let run = host.script_with(&hip, 0, "in-constructor:region-on-thread,launch,sync").run();
    assert_eq!((run.messages(), kernels(&run)), (vec![], 1));
    assert_eq!(run.trace().names()[0], "aside");

    let run = host.script_with(&hip, 0, "in-constructor:region-on-thread").run();
    // The sdk is loaded only at the first call of ROCm.
    match host.has_roctracer() {
        true => assert_warns(&run, "roctracer could be loaded only now"),
        false => assert_eq!(run.messages(), [""; 0]),
    }
}

#[test]
fn a_flush_thread_that_cannot_start_is_reported() {
    let refusing = [Host::StandIn.library("libfirst_thread.so.1")];
    let run = Host::StandIn.script_with(&refusing, 0, "launch sync").run();
    assert_warns(&run, "cannot start the thread that saves GPU activity");
    assert_eq!(kernels(&run), 1);
}

fn launches_that_come_too_late_are_counted(host: Host) {
    // HIP is loaded first, so that its destructors come after the handler.
    let run = host.script_with(&[host.hip()], 0, "at-exit:launch:0:3 launch").run();
    assert_warns(&run, "3 launches came while the process was ending");
    assert_eq!((kernels(&run), run.trace().totals()[LAUNCH].0), (1, 4));
}

fn a_killed_process_keeps_its_finished_work(host: Host) {
    let steps = "launch copy until-file-has:out/perfetto-trace.proto:CopyHostToDevice abort";
    let run =
        host.script(0, steps).set("USE_PID=off PERFETTO_FLUSH_PERIOD_MS=10").run_to_status(134);
    assert_eq!(of_category(&Trace::read(&run.file("", ".proto")), "device_hip").len(), 2);
}

fn a_killed_process_has_its_gpu_time_and_open_ranges_recovered(host: Host) {
    let saved = |text| format!("until-file-has:out/unfinished-%p.regions:{text}");
    let (copy, range) = (saved("CopyHostToDevice"), saved("epoch"));
    let steps = format!("push:solve launch copy {copy} roctxRangeStartA:epoch {range} abort");
    for outputs in ["TRACE=on", "TRACE=off"] {
        let run = host.script(1, &steps).set(outputs).run_to_status(134);
        assert_eq!(run.recover(), [""; 0]);
        let totals = run.profile("roctracer").totals();
        assert_eq!(
            ["solve", host.kernel(), "CopyHostToDevice"].map(|row| totals[row].0),
            [2, 1, 1]
        );
        assert_eq!(run.profile("wall_clock").totals()[LAUNCH].0, 1);
        assert_eq!(run.trace().slice("epoch").annotations, ["unfinished=1"]);
    }
}

fn work_that_a_kill_cut_off_is_reported(host: Host) {
    let saved =
        |text| format!("roctxRangeStartA:{text} until-file-has:out/unfinished-%p.regions:{text}");
    let steps = format!("launch {} {} abort", saved("epoch"), saved("later"));
    let warnings = host.script(1, &steps).run_to_status(134).recover();
    assert!(
        matches!(&warnings[..], [one] if one.starts_with("the GPU work of the last ")),
        "{warnings:?}"
    );
}

fn work_by_process(run: &Outcome) -> Vec<usize> {
    let count = |path: &_| of_category(&Trace::read_whole(path), "device_hip").len();
    let mut counts: Vec<_> = run.files(".proto").iter().map(|path| count(path)).collect();
    counts.sort();
    counts
}

fn a_forked_child_neither_hangs_nor_repeats_records(host: Host) {
    let program = host.script(0, "launch:0:2 sync fork push:child,pop:child launch sync");
    assert_eq!(work_by_process(&program.set("CRITICAL_TRACE=on").run()), [0, 3]);
}

fn a_child_forked_before_the_first_call_has_the_gpu(host: Host) {
    let hip = [host.hip()];
    let run = host.script_with(&hip, 0, "push:parent fork launch:0:2 pop:parent").run();
    assert_eq!(work_by_process(&run), [0, 2]);
}

fn a_programs_own_use_of_roctracer_is_left_alone(host: Host) {
    let run = host.script(0, "own-pool push:a launch sync pop:a").run();
    assert_warns(&run, "roctracer");
    assert_eq!(kernels(&run), 0);
}

fn stopping_roctracer_is_reported(host: Host) {
    let run = host.script(0, "launch sync roctracer_stop launch sync").run();
    assert_warns(&run, "GPU activity is incomplete");
    assert_eq!(run.trace().totals()[LAUNCH].0, 1);
}

fn hip_after_hsa_is_reported(host: Host) {
    assert_warns(&host.script(0, "hsa_init launch sync").run(), "HIP was loaded after hsa_init");
}

#[test]
fn without_rocm_no_library_is_loaded() {
    let program = Host::StandIn.script(0, "push:a pop:a").variable("LD_DEBUG", "libs");
    let run = program.variable("LD_LIBRARY_PATH", Host::StandIn.library("")).run();
    assert!(run.stderr.contains("librocprof-regions") && !run.stderr.contains("roctracer"));
    assert!(!run.stderr.contains("rocprofiler"));
    assert_eq!(run.trace().names(), ["a"]);
}

#[test]
fn a_roctracer_that_does_not_fit_is_refused() {
    for (fault, cause) in [("version", "has interface 5.1"), ("layout", "unknown layout")] {
        let program = Host::StandIn.script(0, "push:a launch sync pop:a");
        let run = program.variable("STAND_IN_FAULT", fault).run();
        assert_warns(&run, cause);
        assert_eq!(run.trace().names(), ["a"]);
    }
}

#[test]
fn work_with_impossible_times_is_counted() {
    let run = Host::StandIn.script(1, "launch:0:2").variable("STAND_IN_FAULT", "times").run();
    assert_warns(&run, "2 kernels or copies are left out");
}

#[test]
fn only_a_roctracer_that_belongs_with_hip_is_used() {
    let prefix = tempfile::tempdir().unwrap();
    fs::create_dir(prefix.path().join("lib")).unwrap();
    for name in ["libamdhip64.so.6", "libhsa-runtime64.so.1"] {
        fs::copy(Host::StandIn.library(name), prefix.path().join("lib").join(name)).unwrap();
    }
    let program =
        || Host::StandIn.script(0, "push:a launch pop:a").variable("ROCM_PATH", prefix.path());
    assert_warns(&program().run(), "there is no libroctracer64.so beside");
    assert_eq!(kernels(&program().variable("LD_LIBRARY_PATH", Host::StandIn.library("")).run()), 1);
}

#[test]
fn rocprofs_trace_comes_first() {
    let program = Host::StandIn.script(0, "push:a launch sync pop:a");
    let run =
        program.variable("HSA_TOOLS_LIB", "/opt/rocm/lib/roctracer/libroctracer_tool.so").run();
    assert_warns(&run, "rocprof is tracing this process");
    assert_eq!(run.trace().names(), ["a"]);
}

#[test]
fn a_kernel_that_never_ends_does_not_hold_the_exit() {
    outlast_a_kernel(Host::StandIn);
}

#[test]
fn a_kernel_that_never_ends_does_not_hold_the_sdks_exit() {
    outlast_a_kernel(Host::SdkStandIn);
}

fn outlast_a_kernel(host: Host) {
    let run = host.script(3_600_000, "launch").run();
    assert_warns(&run, "still running after 10 s");
    assert_eq!(run.trace().totals()[LAUNCH].0, 1);
}
