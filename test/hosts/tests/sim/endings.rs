//! The records are kept however the program ends.

use std::time::{Duration, Instant};

use libc::{SIGABRT, SIGKILL, SIGTERM, SIGUSR1};

use crate::harness::{Mode, Outcome, Sim, skipped_under_valgrind};

/// Leaves two kernels on the GPU and four that the tool has yet to see.
const IN_FLIGHT: &str = "queue size=2; on_demand; dispatch plain queue=1 count=6 step=64";

#[track_caller]
fn assert_complete(outcome: &Outcome, count: u64) {
    outcome.assert_messages(&[]);
    outcome.assert_recorded(0..count);
    outcome.assert_counts([count, 0, count, 0]);
    let summary = format!("\nROCPRofiler: {count} contexts collected, output directory out\n");
    assert_eq!(outcome.stdout.matches(&summary).count(), 1);
}

#[test]
fn returning_collects_the_kernels_in_flight() {
    for mode in Mode::ALL {
        assert_complete(&Sim::in_mode(mode).run(IN_FLIGHT).clean(), 6);
    }
}

#[test]
fn other_orderly_endings_collect_them_too_and_keep_the_status() {
    let from_a_signal_handler = format!("exit_on {SIGTERM}; raise {SIGTERM}");
    for (ending, status) in [
        ("exit 3", 3),
        ("thread exit 4; join", 4),
        (&from_a_signal_handler, SIGTERM),
        ("shut_down", 0),
    ] {
        for mode in [Mode::Plain, Mode::Counters, Mode::CountersWithoutReuse] {
            let outcome = Sim::in_mode(mode).run(&format!("{IN_FLIGHT}; {ending}"));
            assert_eq!(outcome.status, status);
            assert_complete(&outcome, 6);
        }
    }
}

#[test]
fn results_that_come_after_the_programs_wait_are_waited_for() {
    for mode in Mode::MEASURED {
        let outcome = Sim::in_mode(mode).run("dispatch plain late_results; wait").clean();
        assert_complete(&outcome, 1);
    }
}

/// The destructor of such a host runs before those of libraries that may still dispatch.
#[test]
fn under_a_host_in_the_global_scope_the_run_ends_in_the_exit_handler() {
    let script = format!("at_exit print later; init global; queue; {IN_FLIGHT}");
    let outcome = Sim::in_mode(Mode::Counters).script(&script).clean();
    assert_complete(&outcome, 6);
    assert!(outcome.stdout.ends_with("output directory out\nlater\n"));
}

#[test]
fn a_sudden_end_keeps_the_records_of_the_kernels_that_had_ended() {
    let (terminate, kill) = (format!("raise {SIGTERM}"), format!("raise {SIGKILL}"));
    for (ending, status) in [
        ("_exit 5", 5),
        ("abort", 128 + SIGABRT),
        (&terminate, 128 + SIGTERM),
        (&kill, 128 + SIGKILL),
    ] {
        // In plain mode a record is complete at its dispatch.
        for (mode, kept) in [(Mode::Plain, 52), (Mode::Times, 50), (Mode::Counters, 50)] {
            let outcome = Sim::in_mode(mode).run(&format!(
                "dispatch plain count=50 step=64; settle; hold; dispatch plain count=2; {ending}"
            ));
            assert_eq!((outcome.status, &*outcome.stderr), (status, ""));
            outcome.assert_recorded(0..kept);
            assert!(!outcome.run_info().finished);
        }
    }
}

#[test]
fn an_exit_from_a_signal_that_interrupts_the_library_does_not_hang() {
    let outcome = Sim::in_mode(Mode::CountersWithoutReuse).run(&format!(
        "dispatch plain count=2; settle; exit_on {SIGUSR1}; fail open_signal; dispatch plain"
    ));
    assert_eq!(outcome.status, SIGUSR1);
    outcome.assert_messages(&["exits from a signal handler"]);
    outcome.assert_recorded(0..2);
}

#[test]
fn a_forked_child_neither_hangs_nor_repeats_anything() {
    for mode in [Mode::Plain, Mode::Counters] {
        let sim = Sim::in_mode(mode).env("ROCP_OUTSTANDING_MON", "1h").without_leak_check();
        let outcome = sim.run(
            "dispatch plain; settle; hold; dispatch plain grid=128; fork exit 7; \
             fork destroy_queue 0; release; dispatch plain grid=192",
        );
        let outcome = outcome.clean();
        assert_eq!(outcome.reports.iter().map(|r| r["child"]).collect::<Vec<_>>(), [7, 0]);
        assert_complete(&outcome, 3);
        assert_eq!(outcome.stdout.matches("ROCP").count(), 2, "one banner and one summary");
    }
}

#[test]
fn a_forked_child_that_starts_the_runtime_itself_has_its_own_files() {
    let sim = Sim::in_mode(Mode::Counters).file("child.sim", "init\nqueue\ndispatch scale count=2");
    let outcome = sim.run("dispatch plain; shut_down; fork include child.sim").clean();
    assert_eq!(outcome.reported("child"), 0);
    assert_eq!(outcome.results().matches("dispatch[").count(), 1);
    let infos = rocprof_test_support::read_run_infos(&outcome.path("out"));
    let child = infos.iter().find(|info| info.pid != outcome.pid).expect("the child's run.json");
    assert_eq!((child.finished, child.dispatches.seen, child.dispatches.written), (true, 2, 2));
    let results = outcome.read(&child.results);
    assert!(results.starts_with("dispatch[") && results.contains(&format!("pid({})", child.pid)));
}

#[test]
fn a_second_hsa_init_adds_to_the_files() {
    let round =
        |n: u32| format!("init; queue; on_demand; dispatch plain count=2 step=64 grid={}", n << 10);
    let script = format!("{}; shut_down; report; {}; shut_down; {}", round(1), round(2), round(3));
    for mode in Mode::ALL {
        let outcome = Sim::in_mode(mode).script(&script).clean();
        assert_complete(&outcome, 6);
        assert_eq!(
            outcome.files(),
            ["PID_kernel_details.jsonl", "PID_results.txt", "PID_run.json"]
        );
        assert_eq!(outcome.reported("closes"), outcome.reported("opens"));
    }
}

#[test]
fn filters_keep_counting_after_a_second_hsa_init() {
    let script = "init; queue; dispatch plain count=2; shut_down; ".repeat(2);
    for filter in ["range=1:3", "kernel_calls=1:3"] {
        let outcome = Sim::in_mode(Mode::Times).filters(filter).script(&script).clean();
        outcome.assert_recorded(1..3);
        outcome.assert_counts([4, 2, 2, 0]);
    }
}

#[test]
fn a_second_hsa_init_writes_to_the_same_folder_after_a_chdir() {
    let round = "init; queue; dispatch plain; shut_down";
    let sim = Sim::new().file("elsewhere/in.xml", "<metric/>");
    let outcome = sim.script(&format!("{round}; chdir elsewhere; {round}")).clean();
    assert_complete(&outcome, 2);
}

#[test]
fn a_second_hsa_init_that_cannot_load_lets_the_program_run_on() {
    let round = "init; queue; dispatch plain; shut_down";
    let outcome = Sim::new().script(&format!("{round}; chdir out; {round}; print done"));
    let outcome = outcome.warns(&["in.xml: cannot be read", "runs on without profiling"]);
    outcome.assert_prints("done\n");
    outcome.assert_recorded([0]);
}

#[test]
fn kernels_launched_by_later_exit_handlers_are_collected() {
    // Registered before `init`, these run after the library's own handler.
    let handlers =
        "at_exit dispatch tile grid=256; at_exit dispatch scale count=2 grid=128 step=64";
    for mode in Mode::ALL {
        let script = format!("{handlers}; init; queue; on_demand; dispatch plain");
        assert_complete(&Sim::in_mode(mode).script(&script).clean(), 4);
    }
}

#[test]
fn an_exit_handler_may_shut_down() {
    let script = format!("at_exit shut_down; init; queue; {IN_FLIGHT}");
    assert_complete(&Sim::in_mode(Mode::Counters).script(&script).clean(), 6);
}

#[test]
fn threads_that_dispatch_for_ever_do_not_hold_up_the_exit() {
    if skipped_under_valgrind("the exit may take longer than the library holds other threads") {
        return;
    }
    let thread =
        |n| format!("thread dispatch plain queue={n} count=0xffffffffffff batch=8 grid={}", n << 8);
    for mode in Mode::MEASURED {
        let outcome = Sim::in_mode(mode).script(&format!(
            "at_exit await_callbacks 2; init; queue; queue; queue; {}; {}; \
             dispatch scale count=200 batch=1",
            thread(1),
            thread(2)
        ));
        let outcome = outcome.warns(&["other threads went on dispatching"]);
        let (records, counts) = (outcome.records(), outcome.run_info().dispatches);
        outcome.assert_values(&records);
        assert_eq!(records.iter().filter(|record| record.number("queue-id") == 0).count(), 200);
        assert_eq!(counts.written, records.len() as u64);
        // Each thread is held in one dispatch, and may have made others while the exit waited.
        assert!(counts.lost >= 2);
    }
}

#[test]
fn an_exit_handler_that_waits_for_another_threads_dispatch_still_ends() {
    let outcome = Sim::in_mode(Mode::Counters)
        .script("at_exit join; at_exit thread dispatch scale count=3; init; queue; dispatch plain");
    outcome.warns(&["other threads went on dispatching"]).assert_counts([4, 0, 1, 3]);
}

#[test]
fn a_kernel_that_never_ends_is_named_after_the_timeout() {
    for (ending, moment) in [("", "at exit"), ("shut_down", "at hsa_shut_down")] {
        for mode in Mode::MEASURED {
            let outcome = Sim::in_mode(mode).env("ROCP_KERNEL_TIMEOUT", "20ms").run(&format!(
                "queue; dispatch scale; dispatch plain never; dispatch scale queue=1 grid=128; settle; {ending}"
            ));
            let outcome = outcome.warns(&[&format!(
                "{moment}, and none finished for 20ms (ROCP_KERNEL_TIMEOUT). \
                 These have no record:\n    dispatch[1] plain_c.kd\n"
            )]);
            outcome.assert_recorded([0, 2]);
            outcome.assert_counts([3, 0, 2, 1]);
            outcome.assert_prints("ROCProfiler: 1 records lost, of 3 dispatches seen\n");
        }
    }
}

#[test]
fn packets_stuck_behind_a_kernel_that_never_ends_are_counted() {
    let sim = Sim::in_mode(Mode::Times).env("ROCP_KERNEL_TIMEOUT", "20ms");
    let outcome =
        sim.run("queue size=1; dispatch plain queue=1 never; dispatch scale queue=1 count=3");
    outcome.warns(&["dispatch[0] plain_c.kd\n    3 packets that had not reached the GPU\n"]);
}

#[test]
fn with_ctx_wait_off_the_kernels_in_flight_are_named_and_counted_as_lost() {
    for (mode, ending) in [(Mode::Counters, ""), (Mode::Times, ""), (Mode::Times, "shut_down")] {
        let sim = Sim::in_mode(mode).env("ROCP_OUTSTANDING_WAIT", "0");
        let outcome =
            sim.run(&format!("dispatch scale; settle; hold; dispatch plain count=7; {ending}"));
        let outcome = outcome.warns(&["ctx-wait is off"]);
        assert!(outcome.stderr.ends_with("    dispatch[5] plain_c.kd\n    and 2 more\n"));
        outcome.assert_recorded([0]);
        outcome.assert_counts([8, 0, 1, 7]);
    }
}

/// The collector is inside the host, which it must leave before the host is unmapped.
#[test]
fn with_ctx_wait_off_shutting_down_still_waits_for_the_kernel_being_read() {
    let sim = Sim::in_mode(Mode::Counters).env("ROCP_OUTSTANDING_WAIT", "0").shell("exec 2>&1");
    let sim = sim.file(
        "late.sim",
        "await_line \"    dispatch[0] plain_c.kd\"\nsleep 700\nprint ends\nrelease",
    );
    let script =
        "hold; dispatch plain; await_idle; thread include late.sim; shut_down; print down; join";
    let outcome = sim.run(script).clean();
    assert!(outcome.stdout.find("ends\n").unwrap() < outcome.stdout.find("down\n").unwrap());
    outcome.assert_counts([1, 0, 0, 1]);
}

/// A completion during the host's destructor would crash, so the handler thread is blocked for a
/// while.
#[test]
fn a_kernel_that_was_given_up_at_exit_completes_only_after_the_grace_period() {
    let sim = Sim::in_mode(Mode::Counters).env("ROCP_OUTSTANDING_WAIT", "0");
    let start = Instant::now();
    let outcome = sim
        .script("at_exit settle; at_exit release; init; queue; hold; dispatch plain count=3")
        .warns(&["ctx-wait is off"]);
    assert!(start.elapsed() >= Duration::from_secs(2));
    outcome.assert_counts([3, 0, 0, 3]);
}

/// The collector is blocked inside the host, so the flusher thread must write the records.
#[test]
fn a_burst_of_records_is_written_though_the_next_kernel_never_ends() {
    let outcome = Sim::in_mode(Mode::Counters).run(&format!(
        "hold; dispatch plain count=50 step=64; dispatch plain never; release; settle; raise {SIGKILL}"
    ));
    outcome.assert_recorded(0..50);
}

/// A stream callback that runs during the wait may need what the exit handlers destroy.
#[test]
fn the_wait_comes_before_the_programs_own_exit_handlers() {
    let script = format!("{IN_FLIGHT}; at_exit _exit 0");
    Sim::in_mode(Mode::Counters).run(&script).clean().assert_recorded(0..6);
}
