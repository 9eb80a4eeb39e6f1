//! Contexts from their dispatch to their record: order, reuse and destroyed queues.

use crate::harness::{Mode, Outcome, Sim};

/// Five rounds of four dispatches that are in flight together, each with its own grid.
fn rounds_of_four() -> String {
    let round = |n| {
        format!("hold; dispatch plain count=4 step=64 grid={}; release; settle; ", 64 + 256 * n)
    };
    (0..5).map(round).collect::<String>() + "report"
}

#[test]
fn completions_in_any_order_keep_their_values() {
    for mode in Mode::ALL {
        let outcome = Sim::in_mode(mode).run("hold; dispatch plain count=4 step=64; release; wait");
        outcome.clean().assert_recorded(0..4);
    }
}

/// How many contexts were opened and closed, and how many signals were created and destroyed.
fn resources(outcome: &Outcome) -> [u64; 4] {
    ["opens", "closes", "signals_created", "signals_destroyed"].map(|name| outcome.reported(name))
}

#[test]
fn reuse_needs_no_handler_and_only_as_many_contexts_as_are_in_flight() {
    for (mode, made) in [
        (Mode::Times, [0, 0, 4, 0]),
        (Mode::Counters, [4, 0, 0, 0]),
        (Mode::CountersAndTimes, [4, 0, 4, 0]),
    ] {
        let outcome = Sim::in_mode(mode).run(&rounds_of_four()).clean();
        outcome.assert_recorded(0..20);
        assert_eq!(resources(&outcome), made);
        assert_eq!([outcome.reported("handlers"), outcome.reported("timestamp_on")], [0, 0]);
    }
}

#[test]
fn without_reuse_each_dispatch_has_its_own_context() {
    for (mode, made) in [
        (Mode::Times, [0, 0, 20, 20]),
        (Mode::Counters, [20, 20, 0, 0]),
        (Mode::CountersAndTimes, [20; 4]),
    ] {
        let outcome = Sim::in_mode(mode).env("ROCP_CONTEXT_REUSE", "off").run(&rounds_of_four());
        let outcome = outcome.clean();
        outcome.assert_recorded(0..20);
        assert_eq!(resources(&outcome), made);
    }
}

#[test]
fn a_burst_leaves_no_more_idle_contexts_than_the_cap() {
    let script = "hold; dispatch plain count=1500; release; settle; report";
    let outcome = Sim::in_mode(Mode::Counters).run(script).clean();
    outcome.assert_counts([1500, 0, 1500, 0]);
    assert_eq!(resources(&outcome), [1500, 1500 - 1024, 0, 0]);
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
    let outcome = outcome.warns(&["when their queue was destroyed"]);
    assert!(outcome.stderr.ends_with("\n    dispatch[0] plain_c.kd\n"));
    outcome.assert_recorded([1]);
    outcome.assert_counts([2, 0, 1, 1]);
}
