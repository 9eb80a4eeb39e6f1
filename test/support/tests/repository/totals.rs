//! `scripts/test-totals.awk`, which adds up the tests at the end of a script.

use std::fs;
use std::process::Command;

use rocprof_test_support::{repository, run};

fn totals(logs: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut awk = Command::new("awk");
    awk.arg("-f").arg(repository().join("scripts/test-totals.awk"));
    for (number, log) in logs.iter().enumerate() {
        let path = folder.path().join(number.to_string());
        fs::write(&path, log).unwrap();
        awk.arg(path);
    }
    let finished = run(&mut awk);
    assert_eq!((finished.status, &*finished.stderr), (0, ""));
    finished.stdout
}

const FIRST_RUN: &str = "     Running tests/cli/main.rs (target/debug/deps/cli-79e6c89b)
test passes ... ok
SKIPPED a::returns_early: needs data
SKIPPED a::returns_early: needs ROCm too
test a::returns_early ... ok
test slow ... ignored, takes long
SKIPPED fails_later: needs data
test fails_later ... FAILED
failures:
    fails_later
test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 1.00s
";

#[test]
fn a_test_that_returns_early_is_skipped_once_and_has_not_passed() {
    let expected = "Skipped tests:
    1 needs data
        cli a::returns_early
    1 takes long
        cli slow
Tests: 1 passed, 1 failed, 2 skipped
";
    assert_eq!(totals(&[FIRST_RUN]), expected);
}

#[test]
fn an_ignored_test_that_another_step_runs_is_not_skipped() {
    let second_run = "     Running tests/cli/main.rs (target/debug/deps/cli-79e6c89b)
test slow ... ok
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 3 filtered out; finished in 9.00s
";
    assert!(totals(&[second_run, FIRST_RUN]).ends_with("Tests: 2 passed, 1 failed, 1 skipped\n"));
}

#[test]
fn the_pages_tests_and_a_killed_test_program_are_counted() {
    let page = "ℹ tests 6\nℹ pass 4\nℹ fail 1\nℹ cancelled 0\nℹ skipped 1\n";
    let killed =
        "  process didn't exit successfully: `target/debug/deps/a-1` (signal: 6, SIGABRT)\n";
    assert!(totals(&[page, killed]).ends_with("Tests: 4 passed, 2 failed, 1 skipped\n"));
}
