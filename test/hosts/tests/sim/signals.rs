//! The program's own completion signals, which must behave as they do without a profiler.

use crate::harness::{Mode, Sim};

/// The stand-in aborts if a signal goes below the value waited for, or lacks the kernel's times.
const SHARED: &str = "hold; dispatch plain count=3 step=64 signal=7; \
    dispatch scale grid=256 signal=7 needs=5; release; await_signal 7 value=1; await_idle; \
    await_signal 7 value=1; dispatch tile grid=320; await_signal 7";

#[test]
fn a_signal_that_kernels_share_drops_by_one_for_each() {
    for mode in [Mode::Times, Mode::CountersAndTimes] {
        let outcome = Sim::in_mode(mode).run(SHARED).clean();
        outcome.assert_recorded(0..5);
        assert_eq!(outcome.records()[0].field("sig"), "0x7");
    }
}

#[test]
fn a_shared_signal_also_drops_for_kernels_that_are_filtered_out() {
    let outcome = Sim::in_mode(Mode::Times).filters("range=0,2").run(SHARED).clean();
    outcome.assert_recorded([0, 2]);
}

#[test]
fn without_times_no_signal_is_touched() {
    let script = "dispatch plain count=3 step=64 signal=7; settle; report";
    let outcome = Sim::in_mode(Mode::Counters).run(script).clean();
    outcome.assert_recorded(0..3);
    assert_eq!(outcome.reported("signals_created"), 0);
}

#[test]
fn a_kernel_that_runs_on_delays_neither_the_signal_nor_the_record_of_a_later_one() {
    let outcome = Sim::in_mode(Mode::Times).env("ROCP_OUTPUT_DIR", "").run(
        "dispatch plain signal=1 needs=3; dispatch scale signal=2; await_signal 2; \
         await_line \"ROCprofiler results:\"; print later; dispatch tile; await_signal 1",
    );
    let stdout = outcome.clean().stdout;
    let positions = ["dispatch[1]", "later", "dispatch[0]"].map(|text| stdout.find(text).unwrap());
    assert!(positions.is_sorted(), "{stdout}");
}

#[test]
fn a_signal_is_still_forwarded_after_the_run_has_ended() {
    let sim = Sim::in_mode(Mode::Times).env("ROCP_OUTSTANDING_WAIT", "0");
    let outcome = sim.script(
        "at_exit await_signal 1; at_exit release; init global; queue; hold; dispatch plain signal=1",
    );
    outcome.warns(&["ctx-wait is off"]).assert_counts([1, 0, 0, 1]);
}

#[test]
fn shutting_down_frees_every_signal_and_thread() {
    let sim = Sim::in_mode(Mode::Times).filters("range=0");
    let script =
        "hold; dispatch plain count=2 signal=1; release; await_signal 1; shut_down; report";
    let outcome = sim.run(script).clean();
    // One for each kernel to carry, one for the collector to poll, and one to wake the forwarder.
    assert_eq!(["signals_created", "signals_destroyed"].map(|name| outcome.reported(name)), [4, 4]);
    assert_eq!(outcome.reported("host_loaded"), 0);
}

#[test]
fn without_a_signal_to_time_it_a_kernel_keeps_its_own() {
    let script = "dispatch plain; settle; fail signal; dispatch plain signal=1; await_signal 1";
    let outcome = Sim::in_mode(Mode::Times).run(script);
    outcome.warns(&["hsa_signal_create returned"]).assert_counts([2, 0, 1, 1]);
}

#[test]
fn a_kernel_that_the_gpu_did_not_time_does_not_get_an_earlier_ones_times() {
    let outcome = Sim::in_mode(Mode::Times)
        .run("dispatch plain; settle; times_off 0; dispatch plain count=2");
    let outcome = outcome.warns(&["the program has turned off"]);
    let timed: Vec<bool> = outcome.records().iter().map(|record| record.times.is_some()).collect();
    assert_eq!(timed, [true, false, false]);
}

#[test]
fn kernels_are_timed_in_a_runtime_whose_table_is_not_found() {
    let outcome =
        Sim::in_mode(Mode::Times).script("fail function_table; init; queue; dispatch plain");
    outcome.warns(&["table of functions is not laid out as expected"]).assert_recorded([0]);
}

#[test]
fn with_parallel_kernels_a_shared_signal_is_kept_from_the_host() {
    let script = "hold; dispatch plain count=3 signal=7; release; await_signal 7";
    let outcome = Sim::in_mode(Mode::Parallel).run(script);
    outcome.warns(&["Run without --parallel-kernels"]).assert_counts([3, 0, 1, 2]);
}

#[test]
fn with_parallel_kernels_a_deadlocked_handler_thread_is_named() {
    let sim = Sim::in_mode(Mode::Parallel).shell("exec 2>&1");
    let outcome = sim.run(
        "hold; dispatch plain; block_handler_thread; await_line \"ROCProfiler: warning: the runtime's \
         handler thread has not answered for 3s, and is probably deadlocked. The host's own timestamps \
         do that to programs that launch kernels with a stop event, as RCCL does. Run without \
         --parallel-kernels\"; _exit 0",
    );
    assert_eq!(outcome.clean().stdout.matches("warning").count(), 1);
}
