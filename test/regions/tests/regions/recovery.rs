//! Processes that end without writing their results, and recovery from their journals.

use std::fs;
use std::path::PathBuf;

use rocprof_profile::recover;
use rocprof_regions_tests::{Outcome, Profile, Program, Trace, compile, prefix};
use rocprof_test_support::{repository, skip};

const KILLED: i32 = 128 + 9;
/// The default, the profile alone, and both.
const OUTPUTS: [&str; 3] = ["TRACE PROFILE", "TRACE PROFILE USE_TIMEMORY=1", ""];
const RESULTS: [&str; 4] = [
    "out/metadata-N.json",
    "out/perfetto-trace-N.proto",
    "out/wall_clock-N.json",
    "out/wall_clock-N.txt",
];

fn killed(script: &str, settings: &str) -> Outcome {
    Program::script(&format!("{script} await-saved kill")).set(settings).run_to_status(KILLED)
}

fn journals(run: &Outcome) -> Vec<PathBuf> {
    run.files(".regions")
}

/// The sum, over all processes, of the calls of a region in the traces and in the profiles.
fn calls(run: &Outcome, name: &str) -> [u64; 2] {
    let profiles = run.files(".json").into_iter();
    let profiles = profiles.filter(|path| path.to_str().unwrap().contains("/wall_clock"));
    let traced = run.files(".proto").into_iter().map(|path| Trace::read_whole(&path).totals());
    [traced.collect::<Vec<_>>(), profiles.map(|path| Profile::read(&path).totals()).collect()]
        .map(|all| all.iter().filter_map(|totals| totals.get(name)).map(|total| total.0).sum())
}

#[test]
fn a_program_dies_of_sigterm_and_its_regions_are_recovered() {
    let program = compile("killed.c", "killed", &["-lomnitrace-user"]);
    for outputs in OUTPUTS {
        let run = Program::new(&program).set(outputs).run_to_status(128 + 15);
        let note = fs::read_to_string(run.file("unfinished", ".txt")).unwrap();
        let folder = run.folder().canonicalize().unwrap();
        assert!(note.contains(&format!("rocprof-rs report {}/out\n", folder.display())), "{note}");
        assert_eq!(run.recover(), [""; 0]);
        assert_eq!(
            (calls(&run, "step"), run.listing()),
            ([100; 2], RESULTS.map(String::from).into())
        );
        run.assert_outputs_agree();
    }
}

#[test]
fn every_ending_keeps_open_regions_and_idle_threads() {
    let script = "barrier 2 push main thread { push a pop a push idle meet meet } meet \
                  push x push y pop x pop y begin-at user own 5 end-at user own 9 push stuck await-saved";
    let endings = [("kill", KILLED), ("raise 2", 130), ("raise 6", 134), ("_exit", 0), ("exec", 0)];
    for (outputs, (ending, status)) in
        OUTPUTS.into_iter().flat_map(|it| endings.map(|end| (it, end)))
    {
        let run = Program::script(&format!("{script} {ending}")).set(outputs).run_to_status(status);
        assert_eq!(run.recover(), [""; 0]);
        let (trace, profile) = (run.trace(), run.profile("wall_clock"));
        let rows = [
            "|0>>> main",
            "|0>>> |_x",
            "|0>>>   |_y",
            "|0>>> |_stuck",
            "|1>>> |_a",
            "|1>>> |_idle",
        ];
        assert_eq!(profile.outline(), rows.map(|row| format!("{row} x1")), "{outputs} {ending}");
        let mut totals = trace.totals();
        assert_eq!((totals.remove("own"), totals), (Some((1, 4)), profile.totals()));
        let is_unfinished = |name| trace.slice(name).annotations.contains(&"unfinished=1".into());
        assert_eq!(["main", "idle", "stuck", "a"].map(is_unfinished), [true, true, true, false]);
        // It was open for at least a flush period after the last event.
        assert!(profile.totals()["stuck"].1 > 30_000_000);
    }
}

#[test]
fn an_open_region_has_the_cpu_time_that_it_had_used() {
    let run = killed("push main burn 50", "TIMEMORY_COMPONENTS=thread_cpu_clock,cpu_clock");
    run.recover();
    for component in ["thread_cpu_clock", "cpu_clock"] {
        assert!(run.profile(component).totals()["main"].1 >= 50_000_000);
    }
}

#[test]
fn a_recovered_profile_has_the_layout_that_the_settings_ask_for() {
    let script = "push main repeat 2 { push a pop a } thread { push a pop a } join pop main";
    for layout in ["FLAT_PROFILE=on", "TIMELINE_PROFILE=on", "COLLAPSE_THREADS=on", "MAX_DEPTH=0"] {
        let expected = Program::script(script).set(layout).run().profile("wall_clock").outline();
        for outputs in ["", "PROFILE=off"] {
            let run = killed(script, &format!("{layout} {outputs}"));
            run.recover();
            assert_eq!(run.profile("wall_clock").outline(), expected, "{layout} {outputs}");
        }
    }
}

#[test]
fn a_long_run_without_a_trace_takes_little_disk_and_keeps_its_whole_profile() {
    let run = killed("push main repeat 3000000 { push a pop a }", "TRACE=off");
    let bytes: u64 = run.files("").iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(bytes < 10 << 20, "{bytes}");
    let warnings = run.recover();
    assert!(matches!(&warnings[..], [one] if one.contains("only the first 8 MiB")), "{warnings:?}");
    assert_eq!(run.profile("wall_clock").outline(), ["|0>>> main x1", "|0>>> |_a x3000000"]);
    assert!(run.trace().totals()["a"].0 > 100_000);
}

#[test]
fn a_long_journal_is_compacted_and_loses_nothing() {
    // The child saves some 40 MB, and then waits for its journal to be short again.
    let script =
        "fork { push main repeat 200000 { push a pop a } await-compacted push b pop b _exit }";
    let run = Program::script(script).set("TRACE=off").run();
    assert_eq!(run.stdout, "");
    let outline = run.profile("wall_clock").outline();
    assert_eq!(outline, ["|0>>> main x1", "|0>>> |_a x200000", "|0>>> |_b x1"]);
    assert_eq!(run.listing(), RESULTS);
}

#[test]
fn a_forked_child_loses_nothing_however_soon_it_ends() {
    for outputs in OUTPUTS {
        let script = "push main fork { repeat 3000 { push a pop a } push open _exit } \
                      fork { thread { push a pop a } join push a pop a kill }";
        let never = format!("{outputs} PERFETTO_FLUSH_PERIOD_MS=3600000");
        let run = Program::script(&format!("{script} pop main")).set(&never).run();
        assert_eq!((calls(&run, "a"), calls(&run, "open")), ([3002; 2], [1; 2]));
        assert_eq!((run.messages(), journals(&run)), (vec![], vec![]));

        // If the parent is killed too, the children's traces open as they are.
        let run = Program::script(&format!("{script} kill")).set(&never).run_to_status(KILLED);
        let traces = [run.files(".proto"), run.files(".trace")].concat();
        assert_eq!(traces.iter().map(|path| Trace::read(path).0.len()).sum::<usize>(), 3005);
        run.recover();
        assert_eq!((calls(&run, "a"), calls(&run, "main")), ([3002; 2], [2; 2]));
    }
}

#[test]
fn a_forked_child_that_cannot_map_its_files_writes_them() {
    // The limit leaves no room for a mapping's padding, as a full disk would not.
    let script = "limit-files 12000 fork { repeat 10 { push a pop a } _exit }";
    let run = Program::script(script).set("PERFETTO_FLUSH_PERIOD_MS=3600000").run();
    assert_eq!((calls(&run, "a"), &*run.stdout), ([10; 2], ""));
}

#[test]
fn a_forked_child_may_exit_from_a_signal_handler() {
    let child = "fork { push first pop first alarms { exit } repeat 1000000000 { push a pop a } }";
    let run = Program::script(&format!("repeat 10 {{ {child} }}")).run();
    assert_eq!((calls(&run, "first"), &*run.stdout), ([10; 2], ""));
}

#[test]
fn a_thread_that_exits_from_a_signal_handler_within_a_push_is_recovered() {
    let script =
        "push first pop first await-saved alarms { exit } repeat 1000000000 { push a pop a }";
    for _ in 0..20 {
        let run = Program::script(script).run();
        // The signal may also come between two calls, or while the trace's buffer is growing.
        if run.stderr.contains("`rocprof-rs report ") {
            run.recover();
        }
        assert_eq!(
            (calls(&run, "first"), run.listing()),
            ([1; 2], RESULTS.map(String::from).into())
        );
    }
}

#[test]
fn the_workers_of_pythons_multiprocessing_keep_all_their_regions() {
    let asked = std::process::Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output();
    let Ok(python) = asked else { return skip("there is no python3") };
    for (outputs, option) in OUTPUTS.into_iter().flat_map(|it| [(it, ""), (it, "parent-marks")]) {
        let run = Program::new(String::from_utf8_lossy(&python.stdout).trim())
            .arguments([repository().join("test/regions/programs/workers.py")])
            .arguments([prefix().join("lib/libomnitrace-user.so")])
            .arguments([option])
            .set(outputs)
            .run();
        assert_eq!((calls(&run, "task"), run.messages()), ([306; 2], vec![]));
        assert!(run.files(".proto").len() >= 4 && journals(&run).is_empty());
    }
}

#[test]
fn a_process_that_still_runs_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (out, flag) = (folder.path().join("out"), folder.path().join("flag"));
    let script = format!("push a pop a await {} go push b pop b", flag.display());
    let program = Program::script(&script).variable("OMNITRACE_OUTPUT_PATH", &out);
    let running = std::thread::spawn(|| program.run());
    let found = std::iter::repeat_with(|| recover::find(&out))
        .find(|found| !found.is_empty() || running.is_finished())
        .unwrap();
    assert_eq!((found.running.len(), found.ended.len()), (1, 0));
    fs::write(flag, "go").unwrap();
    running.join().unwrap();
    assert!(recover::find(&out).is_empty());
}

#[test]
fn the_files_of_a_later_run_of_the_same_names_are_left_alone() {
    let first = killed("push old", "USE_PID=off");
    let out = first.folder().join("out");
    Program::script("push new pop new")
        .set("USE_PID=off")
        .variable("OMNITRACE_OUTPUT_PATH", &out)
        .run();
    assert!(first.recover()[0].ends_with("perfetto-trace.proto is no longer its trace"));
    assert_eq!(first.trace().names(), ["new"]);
    let outline = |name| Profile::read(&out.join(name)).outline();
    assert_eq!(outline("wall_clock.json"), ["|0>>> new x1"]);
    assert_eq!(outline("wall_clock-recovered1.json"), ["|0>>> old x1"]);
}

#[test]
fn a_trace_that_ends_within_a_packet_is_cut_there() {
    let run = killed("push a pop a push b", "PROFILE=off");
    let trace = fs::File::options().write(true).open(run.file("", ".proto")).unwrap();
    trace.set_len(trace.metadata().unwrap().len() - 3).unwrap();
    run.recover();
    assert_eq!(run.trace().names(), ["a"]);
    run.assert_outputs_agree();
}
