//! Contexts from their dispatch to their record: order, reuse, late records and destroyed queues.

use crate::harness::{Mode, Sim};

/// Five rounds of four dispatches that are in flight together, each with its own grid.
fn rounds_of_four() -> String {
    let round = |n| {
        format!("hold; dispatch plain count=4 step=64 grid={}; release; settle; ", 64 + 256 * n)
    };
    (0..5).map(round).collect::<String>() + "report"
}

#[test]
fn completions_in_any_order_keep_their_values() {
    for mode in Mode::HANDLED {
        let outcome = Sim::in_mode(mode).run("hold; dispatch plain count=4 step=64; release; wait");
        let outcome = outcome.clean();
        outcome.assert_recorded(0..4);
        let results = outcome.results();
        let order = results.lines().filter_map(|line| line.strip_prefix("dispatch[")?.get(..1));
        assert_eq!(order.collect::<String>(), "3021");
    }
}

#[test]
fn reuse_opens_only_as_many_contexts_as_are_in_flight() {
    for mode in [Mode::Times, Mode::Counters, Mode::CountersAndTimes] {
        let outcome = Sim::in_mode(mode).run(&rounds_of_four()).clean();
        // In `Mode::Counters` this also shows that the host's timestamps are not written.
        outcome.assert_recorded(0..20);
        assert_eq!([outcome.reported("opens"), outcome.reported("timestamp_on")], [4, 1]);
    }
}

#[test]
fn without_reuse_each_dispatch_has_its_own_context() {
    for (mode, timed) in [(Mode::Counters, 0), (Mode::Times, 1), (Mode::CountersAndTimes, 1)] {
        let outcome = Sim::in_mode(mode).env("ROCP_CONTEXT_REUSE", "off").run(&rounds_of_four());
        let outcome = outcome.clean();
        outcome.assert_recorded(0..20);
        let found = ["opens", "closes", "timestamp_on"].map(|name| outcome.reported(name));
        assert_eq!(found, [20, 20, timed]);
    }
}

#[test]
fn a_context_is_reused_only_on_its_own_gpu() {
    let turns = "dispatch plain; settle; dispatch plain queue=1 grid=128; settle; ".repeat(3);
    let script = format!("gpu gfx90a; gpu gfx90a; init; queue; queue gpu=1; {turns}report");
    let outcome = Sim::in_mode(Mode::Counters).script(&script).clean();
    outcome.assert_recorded(0..6);
    assert_eq!(outcome.reported("opens"), 2);
}

#[test]
fn values_stay_right_with_threads_and_overflowing_queues() {
    let thread =
        |n| format!("thread dispatch plain queue={n} count=300 step=64 grid={}; ", n << 20);
    let script = "queue size=4; ".repeat(4) + &(1..5).map(thread).collect::<String>() + "join";
    for mode in Mode::ALL {
        Sim::in_mode(mode).run(&script).clean().assert_recorded(0..1200);
    }
}

#[test]
fn a_late_record_is_collected_with_the_next_completion() {
    for mode in [Mode::Times, Mode::Counters] {
        let script = "dispatch plain late_record; settle; dispatch plain grid=128; settle; _exit 0";
        Sim::in_mode(mode).run(script).clean().assert_recorded(0..2);
    }
}

#[test]
fn a_late_record_that_no_completion_follows_is_collected_at_the_end() {
    for ending in ["", "shut_down; _exit 0", "destroy_queue 0; _exit 0"] {
        let script = format!("dispatch plain count=5 step=64 late_record; settle; {ending}");
        Sim::in_mode(Mode::CountersAndTimes).run(&script).clean().assert_recorded(0..5);
    }
}

#[test]
fn destroying_a_queue_collects_its_kernels_and_its_backlog() {
    for mode in Mode::ALL {
        let outcome = Sim::in_mode(mode).run(
            "queue size=2; on_demand; dispatch plain queue=1 count=6 step=64; destroy_queue 1; _exit 0",
        );
        outcome.clean().assert_recorded(0..6);
    }
}

#[test]
fn destroying_a_queue_does_not_wait_for_another() {
    let outcome = Sim::in_mode(Mode::Counters).run(
        "queue; dispatch plain needs=3; dispatch scale queue=1 grid=128; destroy_queue 1; \
         dispatch tile grid=192",
    );
    outcome.clean().assert_recorded(0..3);
}

#[test]
fn a_kernel_that_outlasts_its_queue_is_named_and_later_ones_are_collected() {
    let sim = Sim::in_mode(Mode::Counters).env("ROCP_KERNEL_TIMEOUT", "20ms");
    let outcome = sim.run(
        "queue; hold; dispatch plain queue=1; destroy_queue 1; \
         dispatch scale grid=128; release; settle",
    );
    let outcome = outcome.says(&["when their queue was destroyed"]);
    assert!(outcome.stderr.ends_with("\n    dispatch[0] plain_c.kd\n"));
    outcome.assert_recorded([1]);
    outcome.assert_counts([2, 0, 1, 1]);
}

#[test]
fn a_shared_signal_is_kept_away_from_hidden_timestamps() {
    let script = "dispatch plain signal=64; dispatch plain signal=65 count=2; wait";
    let outcome = Sim::in_mode(Mode::Counters).run(script);
    outcome.assert_recorded(0..1);
    assert_eq!(outcome.stderr.matches("set ROCP_CONTEXT_REUSE=off").count(), 1);
    assert!(outcome.stdout.contains("2 records lost"));
}
