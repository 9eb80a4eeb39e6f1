//! Long runs, killed runs, and files that cannot be written.

use std::fs;

use rocprof_regions_tests::{Program, Trace};

const KILLED: i32 = 128 + 9;

#[test]
fn small_buffers_drop_nothing() {
    let run =
        Program::script("repeat 4 { thread { repeat 5000 { push a push b pop b pop a } } } join")
            .set("BUFFER_SIZE_KB=8")
            .run();
    assert_eq!(run.trace().totals()["b"].0, 20_000);
    run.assert_outputs_agree();
}

/// By how many kilobytes the peak of memory grows between the script's two `peak-kb`.
fn growth_kb(script: &str, settings: &str) -> u64 {
    let run = Program::script(script).set("OUTPUT_FILE=/dev/null").set(settings).run();
    assert_eq!(run.messages(), [""; 0]);
    let peaks: Vec<u64> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    peaks[1].saturating_sub(peaks[0])
}

#[test]
fn ten_million_regions_run_in_flat_memory() {
    let script = "repeat 100000 { push a pop a } peak-kb repeat 10000000 { push a pop a } peak-kb";
    assert!(growth_kb(script, "") < 1000);
}

#[test]
fn names_that_never_repeat_run_in_flat_memory_and_all_reach_the_trace() {
    let script =
        "repeat 50000 { push a%d pop a%d } peak-kb repeat 500000 { push b%d pop b%d } peak-kb";
    assert!(growth_kb(script, "PROFILE=off") < 3000);

    let run = Program::script("push main repeat 30000 { push n%d pop n%d } pop main")
        .set("PROFILE=off")
        .run();
    assert!(
        run.trace().names()[1..].iter().copied().eq((0..30_000).map(|index| format!("n{index}")))
    );
    assert_eq!(run.messages(), [""; 0]);
}

#[test]
fn the_critical_traces_records_wait_on_disk() {
    let script = "repeat 20000 { push a pop a } peak-kb repeat 100000 { push a pop a } peak-kb";
    assert!(growth_kb(script, "CRITICAL_TRACE=on FILE_OUTPUT=off PERFETTO_ANNOTATIONS=off") < 1000);
}

#[test]
fn the_buffer_setting_bounds_the_memory_of_many_threads() {
    let script = "push a pop a peak-kb barrier 64 repeat 64 { thread { repeat 10000 { push a pop a } meet } } join peak-kb";
    let [small, large] = ["BUFFER_SIZE_KB=1024", ""].map(|size| growth_kb(script, size));
    assert!(small < 6000 && large > 12_000, "{small} {large}");
}

#[test]
fn warm_regions_allocate_nothing() {
    let run = Program::new(env!("CARGO_BIN_EXE_rust-regions"))
        .arguments(["allocations"])
        .set("BUFFER_SIZE_KB=256 PERFETTO_FLUSH_PERIOD_MS=3600000")
        .run();
    assert!(
        matches!(run.stdout.lines().collect::<Vec<_>>()[..], [cold, "0"] if cold != "0"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_killed_process_leaves_what_it_was_waiting_in() {
    let run = Program::script("push main repeat 100 { push a pop a } push stuck await out/perfetto-trace.proto stuck kill")
        .set("USE_PID=off PERFETTO_FLUSH_PERIOD_MS=20")
        .run_to_status(KILLED);
    let trace = Trace::read(&run.file("", ".proto"));
    assert_eq!(trace.0.len(), 102);
    assert_eq!((trace.slice("main").end_ns, trace.slice("stuck").end_ns), (None, None));
    assert_eq!(run.metadata()["totals"], serde_json::Value::Null);
}

#[test]
fn a_process_that_is_killed_at_once_leaves_a_trace_that_opens() {
    let run = Program::script("push a kill")
        .set("PERFETTO_FLUSH_PERIOD_MS=3600000")
        .run_to_status(KILLED);
    assert!(Trace::read(&run.file("", ".proto")).0.is_empty());
    assert!(fs::metadata(run.file("", ".proto")).unwrap().len() > 0);
}

#[test]
fn a_limit_on_file_size_ends_the_trace_and_spares_the_program_and_the_profile() {
    let run = Program::script("limit-files 100000 repeat 20000 { push a pop a }")
        .set("BUFFER_SIZE_KB=64")
        .run();
    let messages = run.messages();
    assert!(
        messages[0].ends_with("File too large (os error 27); the trace ends here"),
        "{messages:?}"
    );
    assert!(messages[1].contains(".proto is incomplete: ") && messages.len() == 3);
    assert!(messages[2].contains("`rocprof-rs report "), "{messages:?}");
    assert!(Trace::read(&run.file("", ".proto")).0.len() > 1000);
    assert_eq!(run.profile("wall_clock").outline(), ["|0>>> a x20000"]);
}

#[test]
fn a_full_disk_is_named_and_spares_the_profile() {
    let run = Program::script("push a pop a").set("OUTPUT_FILE=/dev/full").run();
    assert!(run.messages()[0].starts_with("error: cannot write /dev/full: No space left"));
    assert_eq!(run.profile("wall_clock").outline(), ["|0>>> a x1"]);
}

#[test]
fn a_folder_that_cannot_be_made_is_named_at_the_start() {
    let run = Program::script("push a kill").file("out", "").set("TRACE=off").run_to_status(KILLED);
    assert!(
        run.messages()[0].starts_with("error: cannot write ")
            && run.messages()[0].contains("/out/")
    );
}

#[test]
fn a_track_is_written_when_the_last_thread_that_marks_regions_ends() {
    let script = "thread { track-begin io 0 T left 1 track-end io 0 T left 2 } join await out/perfetto-trace.proto left kill";
    let run = Program::script(script).set("USE_PID=off").run_to_status(KILLED);
    assert_eq!(Trace::read(&run.file("", ".proto")).slice("left").end_ns, Some(2));
}
