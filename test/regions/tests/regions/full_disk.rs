//! Writes that fail, for a while or for good. A limit on file size stands in for a full disk.
//! It is below the size of any journal, and leaves room for the messages on standard error.

use rocprof_regions_tests::{Outcome, Program};

const KILLED: i32 = 128 + 9;
const SAMPLING: &str = "USE_SAMPLING=on SAMPLING_FREQ=200 SAMPLING_DELAY=0.001 FLAT_SAMPLING=on";

fn killed(script: &str, settings: &str) -> Outcome {
    Program::script(&format!("{script} kill")).set(settings).run_to_status(KILLED)
}

fn has(texts: &[String], part: &str) -> bool {
    texts.iter().any(|text| text.contains(part))
}

#[test]
fn a_region_that_is_open_where_the_trace_fails_ends_there() {
    // `cut` ends before `later` begins, but the trace has only its beginning.
    let script = "push cut await-saved limit-files 30000 repeat 5000 { push a pop a } pop cut \
                  push later await-saved unlimit-files sleep 300 pop later await-saved";
    let run = killed(script, "");
    let warnings = run.recover();
    assert!(has(&warnings, "the trace failed, so it lacks the events of the last"), "{warnings:?}");
    let (traced, profiled) = (run.trace().totals(), run.profile("wall_clock").totals());
    assert!(traced["cut"].1 <= profiled["cut"].1 && !traced.contains_key("later"));
    assert_eq!((profiled["a"].0, profiled["later"].0), (5000, 1));

    let run = killed(script, "PROFILE=off");
    assert!(has(&run.recover(), "it and wall_clock lack the events"));
    run.assert_outputs_agree();
}

#[test]
fn the_critical_trace_ends_where_its_records_could_not_be_written() {
    let script = "push early pop early limit-files 30000 repeat 5000 { push a pop a } \
                  unlimit-files push late pop late";
    let run = Program::script(script)
        .set("TRACE=off CRITICAL_TRACE=on CRITICAL_TRACE_BUFFER_COUNT=10")
        .run();
    let message = "the critical trace covers the run only until now";
    assert_eq!(run.stderr.matches(message).count(), 1, "{}", run.stderr);
    let table = std::fs::read_to_string(run.file("critical-trace", ".txt")).unwrap();
    assert!(table.contains(" early\n") && !table.contains(" late\n"), "{table}");
    assert!(run.files(".critical").is_empty());
}

#[test]
fn recovery_removes_the_critical_traces_records() {
    let run = killed("push a pop a await-saved", "CRITICAL_TRACE=on");
    assert_eq!(run.files(".critical").len(), 1);
    assert!(has(&run.recover(), "there is no critical trace") && run.files(".critical").is_empty());
}

#[test]
fn the_journal_of_regions_catches_up_after_a_failure() {
    let script = "push a pop a await-saved limit-files 1000 push b pop b await-failure regions \
                  unlimit-files push c pop c await-saved";
    let run = killed(script, "TRACE=off");
    assert!(run.stderr.contains("wait in memory for another try"), "{}", run.stderr);
    assert!(!has(&run.recover(), ".regions failed"));
    assert_eq!(run.profile("wall_clock").outline(), ["|0>>> a x1", "|0>>> b x1", "|0>>> c x1"]);
}

#[test]
fn the_journal_of_samples_catches_up_after_a_failure() {
    let script = "init trace await-samples limit-files 1000 await-failure samples burn 300 \
                  unlimit-files burn 300 await-samples";
    let run = killed(script, SAMPLING);
    assert!(!has(&run.recover(), ".samples failed"));
    let totals = run.profile("sampling_wall_clock").totals();
    assert!(totals.values().any(|total| total.1 > 550_000_000), "{totals:?}");
}

#[test]
fn records_that_were_never_written_are_named() {
    let script = "push a await-saved await-samples limit-files 1000 await-failure samples \
                  await-failure regions";
    let warnings = killed(script, SAMPLING).recover();
    assert!(
        has(&warnings, "lack its samples") && has(&warnings, "lack its regions"),
        "{warnings:?}"
    );
}

#[test]
fn a_journal_that_must_drop_records_says_so() {
    // A forked child saves each call, which makes some 40 MB of records.
    let script = "fork { push a pop a limit-files 1000 repeat 200000 { push b pop b } unlimit-files \
                  push c pop c _exit }";
    let run = Program::script(script).set("TRACE=off").run();
    for message in ["the journal ends here", "the results lack its regions from then on"] {
        assert!(run.stderr.contains(message), "{}", run.stderr);
    }
    let totals = run.profile("wall_clock").totals();
    assert!(totals["a"].0 == 1 && !totals.contains_key("c"));
}

#[test]
fn a_full_disk_at_the_exit_leaves_the_journals() {
    let run = Program::script("push work pop work await-saved limit-files 1000").run();
    assert!(run.stderr.contains("`rocprof-rs report "), "{}", run.stderr);
    run.recover();
    assert_eq!(run.profile("wall_clock").outline(), ["|0>>> work x1"]);
    assert!(!has(&run.listing(), "unfinished"));
}
