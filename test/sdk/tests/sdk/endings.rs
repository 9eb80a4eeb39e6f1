//! The ways in which a process ends, and several processes in one run.

use std::collections::BTreeSet;

use rocprof_test_support::read_run_infos;

use crate::host::Host;
use crate::job::Job;

on_both_hosts![
    a_killed_program_keeps_its_records,
    a_killed_job_leaves_raw_files_that_can_be_reported,
    an_exit_waits_for_the_kernels_in_flight,
    exec_keeps_the_records_of_both_programs,
    a_forked_child_ends_and_writes_nothing_of_its_parents,
    a_child_that_is_forked_before_the_runtime_starts_has_its_own_files,
    a_kernel_that_never_ends_is_named_and_does_not_hold_up_the_exit,
    a_thread_may_dispatch_during_the_exit,
    a_second_hsa_init_goes_on_with_the_same_files,
    processes_do_not_collide,
];

const EVERYTHING: &str = "run --top 0 --pmc SQ_WAVES --timestamp on --hip-trace --roctx-trace";
const WORK: &str = "roctxMarkA:here launch:k00:1:5";
/// Waits until the client has written [`WORK`] by itself.
const WRITTEN: &str = "sync await:results.txt:10 await:hcc_ops_trace.txt:5 \
                       await:hip_api_trace.txt:8 await:roctx_trace.txt:1";

#[track_caller]
fn has_the_work(job: &Job) {
    let context = job.has_waves(1..=5).text();
    assert_eq!(job.operation_names(), ["k00"; 5], "{context}");
    assert_eq!(job.calls("hip").iter().filter(|it| it.kernel.is_some()).count(), 5, "{context}");
    assert_eq!(job.marks(), ["here"], "{context}");
    assert_eq!(job.numbers("results.csv", "SQ_WAVES"), [1.0, 2.0, 3.0, 4.0, 5.0], "{context}");
}

fn a_killed_program_keeps_its_records(host: Host) {
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGABRT] {
        let job = host.job(&format!("{EVERYTHING} app {WORK} {WRITTEN} raise:{signal}"));
        has_the_work(job.ends_with(128 + signal));
        assert!(!read_run_infos(&job.path("raw"))[0].finished);
    }
}

/// As when a batch system ends a job: `rocprof-rs run` gets no chance to report.
fn a_killed_job_leaves_raw_files_that_can_be_reported(host: Host) {
    let job = host.job(&format!(
        "gpu sh -c 'RUN_PID=$$ exec rocprof-rs \"$@\"' sh {EVERYTHING} -d raw \
           app {WORK} {WRITTEN} 'sh:kill -9 $RUN_PID' sleep:99000
         [ $? = 137 ] && [ ! -e results.csv ] && rocprof-rs report raw -o results -f csv"
    ));
    has_the_work(job.ends_with(0));
}

fn an_exit_waits_for_the_kernels_in_flight(host: Host) {
    for (ending, status) in [("", 0), ("exit:3", 3), ("_exit:4", 4), ("thread:exit:5 join", 5)] {
        let job = host.job(&format!("VGPU_KERNEL_NS=10000000 {EVERYTHING} app {WORK} {ending}"));
        has_the_work(job.ends_with(status));
        assert_eq!(job.counts(), [5, 0, 5, 0], "{ending}");
    }
}

fn exec_keeps_the_records_of_both_programs(host: Host) {
    let job = host.clean(&format!(
        "VGPU_KERNEL_NS=10000000 {EVERYTHING} app launch:k00:1:3 exec:launch:k01:4:2,sync"
    ));
    let mut waves = job.numbers("results.csv", "SQ_WAVES");
    waves.sort_by(f64::total_cmp);
    assert_eq!(waves, [1.0, 2.0, 3.0, 4.0, 5.0]);
    let mut names = job.operation_names();
    names.sort();
    assert_eq!(names, ["k00", "k00", "k00", "k01", "k01"]);
}

/// The parent has kernels in flight as it forks, and insists on its child's exit status.
fn a_forked_child_ends_and_writes_nothing_of_its_parents(host: Host) {
    let job = host.clean(&format!(
        "VGPU_KERNEL_NS=10000000 {EVERYTHING} app {WORK} fork fork:_exit:7 sync fork:roctxMarkA:child"
    ));
    has_the_work(&job);
    assert_eq!(job.counts(), [5, 0, 5, 0]);
}

/// roctx's first call loads the sdk, as does the start-up code of any HIP program.
fn a_child_that_is_forked_before_the_runtime_starts_has_its_own_files(host: Host) {
    let job = host.clean(&format!(
        "{EVERYTHING} app roctxRangePop fork fork:say:child,launch:k01:7,sync say:parent launch:k00:1 sync"
    ));
    let found = job.records().into_iter().map(|it| [it.number("pid"), it.number("SQ_WAVES")]);
    let [child, parent] = ["child", "parent"].map(|word| job.moments(word)[0].pid);
    assert_eq!(BTreeSet::from_iter(found), [[child, 7], [parent, 1]].into());
    assert_eq!(job.operations().len(), 2);
}

fn a_kernel_that_never_ends_is_named_and_does_not_hold_up_the_exit(host: Host) {
    // The real HIP's own exit handler waits for ever, with or without a profiler.
    for ending in ["_exit:3"].into_iter().chain((host == Host::StandIn).then_some("exit:3")) {
        let job = host.job(&format!(
            "{EVERYTHING} --kernel-timeout 200ms app {WORK} {WRITTEN} block launch:k07:9 {ending}"
        ));
        job.ends_with(3).has_waves(1..=5).says("warning").says("k07");
        assert_eq!(job.counts(), [6, 0, 5, 1]);
        assert_eq!(job.operation_names(), ["k00"; 5]);
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn an_hsa_program_ends_in_spite_of_a_stuck_kernel() {
    let job = Host::Rocm
        .job("run --pmc SQ_WAVES --kernel-timeout 2s hsa_workload stuck=1 destroy=0 shut_down=0");
    job.ends_with(0).has_waves(1..=5).says("dispatch[5] empty");
    assert_eq!(job.counts(), [6, 0, 5, 1]);
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn a_trace_of_ranges_alone_waits_for_no_kernel() {
    let program = "hsa_workload stuck=1 destroy=0 shut_down=0";
    let job = Host::Rocm.job(&format!("run --marker-trace --kernel-timeout 2s -- {program}"));
    job.ends_with(0).does_not_say("ROCP_KERNEL_TIMEOUT");
}

/// The sdk aborts the program if a kernel is dispatched during its exit handler, and this thread never
/// stops.
#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn an_hsa_program_may_dispatch_until_it_is_gone() {
    for options in ["--stats", "--pmc SQ_WAVES --"].repeat(3) {
        let job = Host::Rocm.job(&format!("run {options} hsa_workload linger=1"));
        let [seen, filtered, written, lost] = job.ends_with(0).counts();
        assert_eq!((seen, written), (filtered + written + lost, job.records().len() as u64));
        assert!(written >= 5, "{}", job.text());
    }
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn an_hsa_program_may_dispatch_after_each_of_several_starts() {
    let job = Host::Rocm.clean("run --pmc SQ_WAVES --timestamp on hsa_workload rounds=3");
    assert_eq!(job.has_waves((0..15).map(|index| index % 5 + 1)).counts(), [15, 0, 15, 0]);
}

/// Without our guard, about every third run crashes.
#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn hip_may_exit_while_its_handler_runs() {
    let slow = "LD_PRELOAD=$LD_PRELOAD:$VGPU_BUILD/libslow_threads.so VGPU_KERNEL_NS=0";
    Host::Rocm.clean(&format!(
        "export {slow}; for _ in $(seq 12); do run --no-report app launch:k00:1; done"
    ));
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn no_handler_outlives_the_last_shutdown() {
    let job = Host::Rocm.clean("run --timestamp on hsa_workload rounds=2 handler=1");
    assert_eq!(job.counts(), [10, 0, 10, 0]);
}

fn a_thread_may_dispatch_during_the_exit(host: Host) {
    let job = host.job(&format!("{EVERYTHING} app linger launch:k00:1:5 sleep:20 exit:3"));
    let records = job.ends_with(3).records();
    assert_eq!(records.iter().filter(|record| record.name == b"k00.kd").count(), 5);
    let [seen, filtered, written, lost] = job.counts();
    assert_eq!((seen, written), (filtered + written + lost, records.len() as u64));
    assert!(written > 5, "{}", job.text());
}

fn a_second_hsa_init_goes_on_with_the_same_files(host: Host) {
    let job = host.clean(&format!("{EVERYTHING} app hsa_init hsa_shut_down {WORK} sync"));
    has_the_work(&job);
    assert_eq!(job.counts(), [5, 0, 5, 0]);
}

fn processes_do_not_collide(host: Host) {
    let job = host.clean(&format!(
        "{EVERYTHING} sh -c 'for n in 1 2 3; do app say:rank$n launch:k0$n:${{n}}0:4 sync & done; wait'"
    ));
    let records = job.records();
    for rank in 1..=3 {
        let pid = job.moments(&format!("rank{rank}"))[0].pid;
        let own = records.iter().filter(|record| record.number("pid") == pid);
        let found = own.map(|record| (record.index, record.number("SQ_WAVES")));
        assert!(found.eq((0..4).zip(10 * rank..)), "{}", job.text());
    }
    assert_eq!((job.column("results.csv", "Index").len(), job.operations().len()), (12, 12));
}
