//! Threads, forks, signals and exits.

use std::fs;

use rocprof_regions_tests::{Outcome, Profile, Program, Trace};

/// The names in each trace, sorted.
fn traces(run: &Outcome) -> Vec<String> {
    let read = |path: &std::path::PathBuf| Trace::read_whole(path).names().join(" ");
    let mut all: Vec<_> = run.files(".proto").iter().map(read).collect();
    all.sort();
    all
}

#[test]
fn threads_are_unlimited() {
    let run = Program::script("barrier 300 repeat 300 { thread { push a meet pop a } } join repeat 1200 { thread { push b pop b } join }").run();
    run.assert_outputs_agree();
    let rows = run.profile("wall_clock").rows;
    assert_eq!(
        (rows.len(), &*rows[0].label, &*rows[1499].label),
        (1500, "|0001>>> a", "|1500>>> b")
    );
}

#[test]
fn a_forked_child_writes_its_own_files() {
    let script = "push main push before pop before fork { push child pop child fork { push grandchild pop grandchild } pop main } \
                  fork { } fork { fork { push far pop far } } fork { push quick pop quick finalize _exit } push after pop after pop main";
    let ranked = Program::script(script).variable("PMI_RANK", "0");
    for program in [Program::script(script), Program::script(script).set("USE_PID=off"), ranked] {
        let run = program.run();
        assert_eq!(
            traces(&run),
            ["main before after", "main child", "main far", "main grandchild", "main quick"]
        );
        assert_eq!((&*run.stdout, run.messages()), ("", vec![]));
        for trace in run.files(".proto") {
            let profile = trace
                .to_str()
                .unwrap()
                .replace("perfetto-trace", "wall_clock")
                .replace(".proto", ".json");
            assert_eq!(
                Profile::read(profile.as_ref()).totals(),
                Trace::read_whole(&trace).totals()
            );
        }
    }
}

#[test]
fn a_program_started_by_one_of_the_same_rank_writes_its_own_files() {
    let run = Program::script("push parent fork { exec push child pop child } pop parent")
        .variable("PMI_RANK", "7")
        .run();
    assert_eq!(traces(&run), ["child", "parent"]);
    assert_eq!(
        run.listing().iter().filter(|name| name.ends_with(".txt")).collect::<Vec<_>>(),
        ["out/wall_clock-7-N.txt", "out/wall_clock-7.txt"]
    );
}

#[test]
fn a_program_keeps_the_files_written_before_exec() {
    let script = "push a pop a finalize exec push b pop b finalize exec push c pop c";
    let run = Program::script(script).set("USE_PID=off JSON_OUTPUT=off TREE_OUTPUT=off").run();
    assert_eq!(traces(&run), ["a", "b", "c"]);
    assert_eq!(
        run.listing()[6..],
        ["out/wall_clock-exec1.txt", "out/wall_clock-exec2.txt", "out/wall_clock.txt"]
    );
}

#[test]
fn forks_while_other_threads_hold_the_librarys_locks() {
    let busy = "thread { repeat 1000000000 { begin io a track-begin io 0 T t 1 track-end io 0 T t 1 end io a on io } }";
    let run = Program::script(&format!("{busy} {busy} repeat 40 {{ fork {{ begin io c track-begin io 0 T t 1 track-end io 0 T t 2 end io c }} }}"))
        .set("OUTPUT_FILE=/dev/null BUFFER_SIZE_KB=16")
        .run();
    assert_eq!((&*run.stdout, run.files(".txt").len()), ("", 41));
}

#[test]
fn an_exit_while_other_threads_push_completes_the_files() {
    let busy = "thread { push outer meet repeat 1000000000 { push a pop a burn 0 } }";
    for _ in 0..3 {
        let run = Program::script(&format!("barrier 3 {busy} {busy} meet")).run();
        assert_eq!(run.trace().totals()["outer"].0, 2);
        run.assert_outputs_agree();
    }
}

#[test]
fn a_process_ends_with_its_last_thread() {
    let run =
        Program::script("push main thread { sleep 20 push late pop late } pop main leave-thread")
            .set("PERFETTO_FLUSH_PERIOD_MS=3600000")
            .run();
    assert_eq!(run.trace().names(), ["main", "late"]);
}

#[test]
fn regions_in_exit_handlers_are_recorded() {
    for script in [
        "at-exit { push late pop late } push a pop a",
        "at-exit { push a pop a push late pop late }",
    ] {
        assert_eq!(Program::script(script).run().trace().names(), ["a", "late"]);
    }
}

#[test]
fn a_cancelled_thread_is_not_unwound_through_the_library() {
    let run = Program::script("barrier 2 thread { meet push open repeat 3000 { push a pop a } test-cancel } cancel meet join")
        .set("BUFFER_SIZE_KB=1")
        .run();
    assert_eq!(run.trace().totals()["a"].0, 3000);
    run.assert_outputs_agree();
}

#[test]
fn a_signal_handler_that_marks_regions_never_deadlocks() {
    let run = Program::script(
        "push a pop a alarms { push handler pop handler } repeat 1000000 { push a pop a }",
    )
    .set("OUTPUT_FILE=/dev/null")
    .run();
    assert!(run.messages().iter().all(|text| text.contains("calls that interrupted the library")));
    assert_eq!(run.profile("wall_clock").totals()["a"].0, 1_000_001);
}

#[test]
fn a_rust_program_keeps_its_logger_and_its_level() {
    let run = Program::new(env!("CARGO_BIN_EXE_rust-regions")).arguments(["logger"]).run();
    assert_eq!(run.stdout, "OFF\n");
    assert!(matches!(run.messages()[..], [only] if only.contains("'never pushed'")));
}

#[test]
fn errno_is_left_alone() {
    assert_eq!(
        Program::script("set-errno repeat 3000 { push a pop a } check-errno")
            .set("BUFFER_SIZE_KB=1")
            .run()
            .stdout,
        ""
    );
}

#[test]
fn a_daemon_that_closes_our_descriptors_keeps_its_files_and_its_trace() {
    let run = Program::script(
        "push a pop a close-all create own1 create own2 create own3 chdir / push b pop b",
    )
    .set("PERFETTO_FLUSH_PERIOD_MS=3600000")
    .run();
    assert_eq!(
        ["own1", "own2", "own3"].map(|name| fs::read(run.folder().join(name)).unwrap().len()),
        [0; 3]
    );
    assert_eq!(run.trace().names(), ["a", "b"]);
    run.assert_outputs_agree();
}

#[test]
fn a_message_to_a_broken_stream_does_not_end_the_program() {
    let run = Program::script("break-stream 1 break-stream 2 push a pop a pop b")
        .set("VERBOSE=1 COUT_OUTPUT=on")
        .run();
    run.assert_outputs_agree();
}

#[test]
fn our_files_do_not_take_the_place_of_closed_standard_streams() {
    let run = Program::script("print buffered close 1 close 2 push a pop a").run();
    assert_eq!(run.metadata()["version"], 1);
    run.assert_outputs_agree();
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_small_signal_stack_does_not_crash_a_sampled_rust_program() {
    let run = Program::new(env!("CARGO_BIN_EXE_rust-regions"))
        .arguments(["small-signal-stack"])
        .set("USE_SAMPLING=on SAMPLING_FREQ=100 SAMPLING_DELAY=0 MAX_DEPTH=5")
        .run();
    assert!(run.profile("trip_count").rows[0].count > 0);
}
