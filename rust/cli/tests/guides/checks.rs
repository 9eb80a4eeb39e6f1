//! A faulty page must fail.

use crate::page::Page;
use crate::session::Session;

fn outcome(text: &str) -> Result<(), String> {
    Session::new().run(&Page::parse("page.md", text)?)
}

#[test]
fn a_command_that_fails_or_is_not_run_is_named_with_its_line() {
    for (text, fault) in [
        ("```sh\ntrue\nrocprof-rs run --no-such-option ./app\ntrue\n```", ":3: `rocprof-rs run"),
        ("```sh\nfalse && true\n```", "ended with status 1"),
        ("```sh\nrocprof-rs run --in-range absent ./app\n```", "complained"),
        ("```sh\nexit\ntrue\n```", "was not run to its end"),
        ("```sh\nscripts/demo --no-such-option\n```", "ended with status 127"),
        ("```console\n$ echo 1\n2\n```", "printed something else"),
        ("```console\n$ echo 1; echo 2\n1\n```", "printed something else"),
        ("```console\n$ false\n$ echo $?\n0\n```", "printed something else"),
        ("```diff\n--- train.py\n+++ train.py\n@@ -1 +1 @@\n-absent\n+new\n```", "status 1"),
        ("```console\nrocprof-rs doctor\n```", ":1: this block would not be run"),
        ("```text\nrocprof-rs doctor\n```", ":1: this block would not be run"),
        ("Text\n\n    rocprof-rs doctor", ":3: a code block needs backticks"),
        ("Try `rocprof-rs run ./app`.", ":1: `rocprof-rs run ./app` would not be run"),
    ] {
        let found = outcome(text).expect_err(text);
        assert!(found.contains(fault), "{text}\n{found}");
    }
}

#[test]
fn a_page_may_leave_output_out_and_show_a_failure() {
    outcome("```console\n$ seq 98 102\n...\n1...0\n...\n$ false\n$ echo $?\n1\n```").unwrap();
}
