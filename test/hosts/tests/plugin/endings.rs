//! Exits, kills and forks.

use rocprof_test_hosts::roctracer::Tracer;

use crate::stored_counts;

#[test]
fn a_killed_process_keeps_what_was_delivered() {
    let script = "initialize mix roctx 3 await roctx_trace.txt 3 mix hip 10 \
                  await hip_api_trace.txt 10 mix operations 7 kill";
    let traced = Tracer::new().then(script).ends_with(128 + 9);
    assert_eq!(traced.file("hcc_ops_trace.txt").lines().count(), 7);
    assert!(!stored_counts(&traced).0);
}

#[test]
fn an_exit_needs_no_finalize_and_survives_a_later_handler_that_dies() {
    let traced = Tracer::new().then("die_at_exit initialize mix hip 10").ends_with(42);
    assert_eq!(traced.file("hip_api_trace.txt").lines().count(), 10);
    assert_eq!(stored_counts(&traced), (true, [10, 0, 0]));
}

#[test]
fn a_record_that_comes_after_our_exit_handler_is_written_at_once() {
    let traced = Tracer::new().then("die_at_exit mark_at_exit initialize").ends_with(42);
    assert_eq!(traced.file("roctx_trace.txt"), "1000 41234:41240 0:0:\"late\"\n");
}

#[test]
fn an_exit_from_a_signal_handler_inside_the_plugin_does_not_hang() {
    let traced = Tracer::new().then("initialize kernel k launch _Z5raisev").ends_with(0);
    assert_eq!(traced.file("hcc_ops_trace.txt").lines().count(), 1);
    assert!(traced.warnings()[0].contains("exits from a signal handler"));
    assert!(!stored_counts(&traced).0);
}

#[test]
fn a_librarys_constructor_may_wait_for_a_thread_that_delivers_records() {
    let script = "initialize thread hip 10 thread operations 10 join finalize";
    let traced = Tracer::new().then("in_constructor").then(script).quietly();
    assert_eq!(stored_counts(&traced), (true, [20, 0, 0]));
}

#[test]
fn a_forked_child_repeats_nothing() {
    for child in ["", "finalize", "expect -1 mix roctx 3 mix operations 2 finalize"] {
        let script = format!("initialize mix roctx 3 fork {child} parent mix roctx 2 finalize");
        let traced = Tracer::without_valgrind().then(&script).quietly();
        assert_eq!(traced.file("roctx_trace.txt").lines().count(), 5);
        assert_eq!((traced.files_in("").len(), stored_counts(&traced)), (4, (true, [5, 0, 0])));
    }
}

#[test]
fn a_child_that_is_forked_during_a_write_does_not_hang() {
    let forks = "fork expect -1 roctx 0 0 x finalize parent ".repeat(8);
    let script = format!("initialize thread roctx 50000 {forks} join");
    let traced = Tracer::without_valgrind().then(&script).quietly();
    assert_eq!(stored_counts(&traced), (true, [50_000, 0, 0]));
}

#[test]
fn a_child_that_calls_hsa_init_has_its_own_files() {
    let script = "initialize roctx 0 0 first finalize fork initialize roctx 0 0 second parent";
    let files = Tracer::new().then(script).quietly().files_in("");
    let markers = files.iter().filter(|file| file.0.1 == "roctx_trace.txt");
    let mut markers: Vec<_> = markers.map(|file| file.1.split_once('"').unwrap().1).collect();
    markers.sort();
    assert_eq!(markers, ["first\"\n", "second\"\n"]);
}
