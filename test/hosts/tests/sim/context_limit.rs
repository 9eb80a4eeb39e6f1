//! `--ctx-limit`: the limit holds, except where waiting would never end.

use crate::harness::{Mode, Sim};

fn limited(mode: Mode, limit: &str) -> Sim {
    Sim::in_mode(mode).env("ROCP_OUTSTANDING_MAX", limit)
}

#[test]
fn it_bounds_the_dispatches_in_flight() {
    for mode in Mode::MEASURED {
        for (limit, peak) in [("0", 12), ("1", 1), ("3", 3)] {
            let script = "on_demand; dispatch plain count=12 step=64; report";
            let outcome = limited(mode, limit).run(script).clean();
            outcome.assert_recorded(0..12);
            assert_eq!(outcome.reported("peak_outstanding"), peak);
        }
    }
}

#[test]
fn filtered_dispatches_do_not_use_it_up() {
    let script = "dispatch plain count=3; dispatch scale count=2 step=64; ".repeat(3);
    for mode in Mode::MEASURED {
        let sim = limited(mode, "2").filters("kernel=scale");
        let outcome = sim.run(&format!("on_demand; {script}report")).clean();
        outcome.assert_recorded([3, 4, 8, 9, 13, 14]);
        assert_eq!(outcome.reported("peak_outstanding"), 2);
    }
}

#[test]
fn in_plain_mode_nothing_waits() {
    let outcome = limited(Mode::Plain, "1").run("hold; dispatch plain count=9; report").clean();
    outcome.assert_recorded(0..9);
    assert_eq!(outcome.reported("opens"), 0);
}

#[test]
fn the_handler_thread_never_waits_for_itself() {
    for mode in Mode::MEASURED {
        let outcome = limited(mode, "1").run(
            "queue size=1; hold; dispatch plain queue=1 count=20 step=64; release; settle; report",
        );
        let outcome = outcome.clean();
        outcome.assert_recorded(0..20);
        assert_eq!(outcome.reported("callbacks_on_handler_thread"), 19);
    }
}

#[test]
fn it_is_exceeded_when_the_handler_thread_wants_the_queue_lock() {
    let outcome = limited(Mode::Counters, "2")
        .run("hold; dispatch plain count=2 step=64; dispatch plain grid=192 contended; report");
    let outcome = outcome.clean();
    outcome.assert_recorded(0..3);
    assert_eq!(outcome.reported("peak_outstanding"), 3);
}

#[test]
fn it_is_exceeded_when_kernels_depend_on_a_later_one() {
    let sim = limited(Mode::Counters, "1").env("ROCP_KERNEL_TIMEOUT", "20ms");
    let outcome = sim.run("dispatch plain count=4 step=64 needs=4; settle");
    outcome.warns(&["the context limit is exceeded"]).assert_recorded(0..4);
}

#[test]
fn many_threads_share_it() {
    let thread =
        |n| format!("thread dispatch plain queue={n} count=100 step=64 grid={}; ", n << 20);
    let script = "queue; ".repeat(4) + &(1..5).map(thread).collect::<String>() + "join";
    limited(Mode::Counters, "2").run(&script).clean().assert_recorded(0..400);
}
