//! Python's frames, compared with what the interpreter itself says of them.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use rocprof_regions_tests::Program;

use crate::{Sampled, sampled};

/// The interpreters in `ROCPROF_TEST_PYTHONS`, or else `python3`.
fn interpreters() -> Vec<PathBuf> {
    if let Some(list) = env::var_os("ROCPROF_TEST_PYTHONS") {
        return env::split_paths(&list).collect();
    }
    // `python3` may be a script that needs the environment, which the programs here do not get.
    let asked = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    vec![String::from_utf8(asked.unwrap().stdout).unwrap().trim().into()]
}

fn programs(scenario: &str) -> impl Iterator<Item = Program> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/frames.py");
    interpreters().into_iter().map(move |python| sampled(&python, script).arguments([scenario]))
}

#[test]
fn frames_have_function_file_and_line_and_lie_among_the_native_ones() {
    for outcome in programs("exit").map(Program::run) {
        let expected: Vec<_> = outcome.stdout.lines().collect();
        let [sleeping, sorting, comparing, far, in_thread] = expected[..] else { panic!() };
        let (wall, cpu) = (outcome.tree("sampling_wall_clock"), outcome.cpu());
        assert!(wall.row(&[sleeping]).sum > 0.05 && cpu.sum(&[sleeping]) < 0.05);
        [comparing, far, in_thread].into_iter().for_each(|name| cpu.assert_time(&[name], 0.2));
        assert_eq!(cpu.row(&[in_thread]).thread, 1);

        let ending = [comparing];
        let path = &cpu.row(&ending).path;
        let at = path.iter().position(|name| name == sorting).unwrap();
        assert!(path[at - 1].starts_with("main (frames.py:"), "{path:?}");
        assert!(path[at..].iter().any(|name| name.contains("qsort")), "{path:?}");
        assert!(!path.iter().any(|name| name.contains("_PyEval")), "{path:?}");
        let lines = outcome.tree("sampling_lines").0;
        assert!(lines.iter().any(|row| row.path[0].contains("/programs/frames.py:")));
    }
}

#[test]
fn a_killed_interpreter_keeps_its_frames() {
    for outcome in programs("kill").map(|program| program.run_to_status(128 + 9)) {
        outcome.recover();
        outcome.cpu().assert_time(&[outcome.stdout.lines().last().unwrap()], 0.2);
    }
}

#[test]
fn code_frames_and_threads_may_be_freed_at_any_moment() {
    for outcome in programs("churn").map(|program| program.set("SAMPLING_FREQ=250").run()) {
        assert_eq!(outcome.stdout, "done\n");
        assert!(!outcome.stderr.contains("panic"), "{}", outcome.stderr);
        assert!(outcome.tree("sampling_wall_clock").0.iter().any(|row| {
            row.path.last().is_some_and(|name| name.starts_with("churn (frames.py:"))
        }));
    }
}
