//! Errors from the host stop the profiling, never the program.

use crate::harness::{Mode, Outcome, Sim};

fn in_session(mode: Mode) -> Sim {
    Sim::in_mode(mode).env("ROCPROFILER_SESS", ".")
}

/// The file makes rocprof's script throw away the records that were kept.
#[track_caller]
fn assert_no_error_file(outcome: &Outcome) {
    assert!(outcome.reported("failed_calls") > 0);
    assert!(!outcome.path("error").exists());
}

#[test]
fn the_hosts_lock_is_tried_again() {
    let outcome =
        in_session(Mode::Counters).run("fail open_lock times=3; dispatch plain count=2; report");
    let outcome = outcome.clean();
    outcome.assert_recorded(0..2);
    assert_no_error_file(&outcome);
}

#[test]
fn a_lock_that_is_never_released_stops_the_profiling() {
    let outcome = in_session(Mode::Counters).run("fail open_lock; dispatch plain count=500");
    outcome.warns(&["A profiling instance already exists"]).assert_counts([500, 0, 0, 500]);
}

#[test]
fn a_failed_open_keeps_the_dispatches_before_it() {
    for mode in [Mode::Counters, Mode::CountersWithoutReuse, Mode::Parallel] {
        let outcome = in_session(mode).run(
            "fail open after=3 times=1; hold; dispatch plain count=8 step=64; release; print done; report",
        );
        let outcome =
            outcome.warns(&["profiling stops after a host error: no memory for the context"]);
        outcome.assert_prints("done\n");
        outcome.assert_recorded(0..3);
        outcome.assert_counts([8, 0, 3, 5]);
        assert_no_error_file(&outcome);
    }
}

#[test]
fn a_failed_read_loses_its_record_but_not_the_others_in_flight() {
    for mode in [Mode::Counters, Mode::CountersWithoutReuse] {
        let outcome = in_session(mode).run(
            "fail get_data times=1; hold; dispatch plain count=4 step=64; release; settle; \
             dispatch plain count=2; report",
        );
        let outcome =
            outcome.warns(&["profiling stops after a host error: the counters cannot be read"]);
        outcome.assert_recorded(1..4);
        outcome.assert_counts([6, 0, 3, 3]);
        assert_no_error_file(&outcome);
    }
}

#[test]
fn when_the_host_cannot_list_its_metrics_the_run_goes_on_unchecked() {
    let outcome =
        in_session(Mode::Counters).script("fail iterate_info; init; queue; dispatch plain; report");
    let outcome = outcome.warns(&["warning: the counters are not checked"]);
    outcome.assert_recorded([0]);
    assert_no_error_file(&outcome);
}

#[test]
fn a_failure_of_the_programs_own_call_leaves_no_error_file_however_it_ends() {
    for ending in ["", "abort"] {
        assert_no_error_file(
            &in_session(Mode::Plain).run(&format!("failing_call; report; {ending}")),
        );
    }
}

#[test]
fn an_orderly_end_removes_the_error_file_of_another_process_and_leaves_nothing() {
    let outcome = in_session(Mode::Plain).file("error", "").run("dispatch plain").clean();
    assert!(outcome.path("error").symlink_metadata().is_err());
    let outcome = in_session(Mode::Plain).file("error", "the script's").run("dispatch plain");
    assert_eq!(std::fs::read_to_string(outcome.clean().path("error")).unwrap(), "the script's");
}
