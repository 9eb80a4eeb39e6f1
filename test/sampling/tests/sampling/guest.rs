//! The program runs as it would without us, and what could not be sampled is reported.

use std::path::PathBuf;
use std::sync::LazyLock;

use rocprof_regions_tests::{Program, Trace};
use rocprof_sampling_tests::Tree;

use crate::{Sampled, compile, library, sampled};

fn guest(scenario: &str) -> Program {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile("guest", "guest", &[]));
    sampled(&PROGRAM, scenario)
}

#[test]
fn the_programs_own_timers_stay_its_own() {
    guest("own_timers").run().cpu().assert_time(&["leaf"], 0.3);
}

#[test]
fn sampling_moves_to_another_signal_if_the_program_takes_one() {
    let [first, second] = [libc::SIGURG, libc::SIGWINCH].map(|number| number.to_string());
    guest("take_signals").arguments([&first]).run().cpu().assert_time(&["leaf"], 0.3);

    let outcome = guest("take_signals").arguments([first]).arguments([second]).run();
    outcome.assert_says("[not sampled]: the program handles both SIGURG and SIGWINCH");
    outcome.cpu().assert_time(&["[not sampled]"], 0.3);
}

#[test]
fn a_program_that_resets_all_signals_lives_and_is_sampled() {
    assert!(guest("reset_signals").run().cpu().sum(&["leaf"]) > 0.15);
}

#[test]
fn system_calls_are_not_interrupted_and_errno_stays() {
    let outcome = guest("system_calls").set("SAMPLING_FREQ=1000").run();
    assert!(outcome.tree("trip_count").sum(&["system_calls"]) > 0.0);
}

#[test]
fn time_with_signals_blocked_is_shown_as_such() {
    let outcome = guest("blocked_signals").run();
    outcome.assert_says("[not sampled]: threads blocked the sampling signal");
    outcome.cpu().assert_time(&["[not sampled]"], 0.5);
    outcome.cpu().assert_time(&["leaf"], 0.3);
}

#[test]
fn a_thread_that_waits_for_any_signal_gets_none_of_ours() {
    guest("waits_for_signals").run().cpu().assert_time(&["[not sampled]"], 0.3);
}

#[test]
fn a_pending_signal_does_not_kill_the_next_image() {
    assert_eq!(guest("exec_with_signal_pending").run().files(".json").len(), 0);
}

#[test]
fn the_handler_fits_on_a_full_stack() {
    guest("full_stack").run().cpu().assert_time(&["fill_stack", "leaf"], 0.3);
}

#[test]
fn a_signal_stack_that_is_too_small_is_replaced_unnoticed() {
    guest("small_signal_stacks").run().cpu().assert_time(&["leaf"], 0.6);
    guest("small_signal_stacks").set("USE_SAMPLING=off").run();
}

#[test]
fn a_fibre_needs_no_room_for_the_signal() {
    for signal_stack_bytes in ["12000", "32768"] {
        guest("fibre").arguments([signal_stack_bytes]).run().cpu().assert_time(&["leaf"], 0.3);
    }
}

#[test]
fn a_small_signal_stack_that_no_wrapper_sees_is_not_used() {
    guest("unseen_signal_stacks").run().cpu().assert_time(&["leaf"], 0.6);
    let loaded_late = guest("unseen_signal_stacks").variable("LD_PRELOAD", "");
    loaded_late
        .arguments([library("libomnitrace-user.so")])
        .run()
        .cpu()
        .assert_time(&["leaf"], 0.6);
}

#[test]
fn a_handler_on_a_small_signal_stack_is_not_interrupted() {
    assert!(guest("handler_on_small_stack").run().cpu().sum(&["leaf"]) > 0.15);
}

#[test]
fn the_samples_of_a_process_that_ends_abruptly_are_recovered_with_their_names() {
    for (ending, status) in [("_exit", 0), ("kill", 137), ("exec", 0)] {
        let program = guest("leave_abruptly").arguments([ending]).set("TRACE=on");
        let outcome = program.run_to_status(status);
        assert_eq!(outcome.recover(), [""; 0]);
        // The program that `exec` starts has taken the usual names.
        let suffix = if ending == "exec" { "-recovered1" } else { "" };
        let file = |name, extension| outcome.file(name, &format!("{suffix}.{extension}"));
        let name = "sampling_cpu_clock";
        Tree::read(&file(name, "json"), name).assert_time(&["leave_abruptly", "leaf"], 0.3);
        let trace = Trace::read_whole(&file("perfetto-trace", "proto"));
        assert!(trace.slice("leaf").annotations.iter().any(|it| it.ends_with("guest.cpp'")));
        assert!(!outcome.listing().iter().any(|name| name.contains("unfinished")));
    }
}

#[test]
fn wild_stack_pointers_and_bad_unwind_data_end_the_stack() {
    let cpu = guest("wild_stacks").set("SAMPLING_FREQ=1000").run().cpu();
    for function in ["with_stack_pointer", "with_bad_unwind_data"] {
        assert!(cpu.sum(&["[unknown callers]", function]) > 0.0, "{cpu:?}");
    }
}

#[test]
fn a_thread_may_exit_while_others_are_sampled() {
    let cpu = guest("exit_among_threads").run_to_status(7).cpu();
    cpu.assert_time(&["leaf"], 0.3);
    assert_eq!(cpu.rows(&["for_ever"]).count(), 3);
}

#[test]
fn the_process_ends_with_its_last_thread() {
    let outcome = guest("main_thread_leaves").set("TRACE=on").run();
    outcome.cpu().assert_time(&["leaf"], 0.3);
    assert_eq!(outcome.stdout, "still buffered");
}

#[test]
fn the_process_ends_with_its_last_thread_during_the_delay() {
    let outcome = guest("main_thread_leaves").set("SAMPLING_DELAY=100000").run();
    assert_eq!(outcome.stdout, "still buffered");
}

#[test]
fn the_process_ends_with_its_last_thread_when_its_waits_are_hidden() {
    assert_eq!(guest("private_main_thread_leaves").run().stdout, "still buffered");
}

#[test]
fn the_sampler_takes_none_of_the_programs_descriptors() {
    assert!(guest("descriptors").run().cpu().sum(&["descriptors"]) > 0.0);
}

#[test]
fn a_thread_that_gets_no_timer_is_reported() {
    guest("no_timers").run().assert_says("a thread could not be given a timer");
}

#[test]
fn threads_too_brief_to_be_sampled_are_reported() {
    guest("brief_threads")
        .run()
        .assert_says("is in no sample: threads ended before their next one");
}

#[test]
fn a_system_that_forbids_reading_stacks_is_reported() {
    let outcome = guest("confined").run();
    outcome.assert_says("cannot read stacks with process_vm_readv: Operation not permitted");
    assert_eq!(outcome.files(".json").len(), 0);
}
