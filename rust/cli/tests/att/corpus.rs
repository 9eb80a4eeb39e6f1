//! Replays what AMD's tool wrote on a real GPU.

use std::process::Command;

use rocprof_test_hosts::decoder::replay::{LLVM, make_input};
use rocprof_test_support::{outside_data, skip};

use crate::harness::{Case, contents};

#[test]
fn our_files_equal_amds_byte_for_byte() {
    let Some(corpus) = outside_data("corpus/thread-trace/decoded") else { return };
    if Command::new(format!("llvm-mc-{LLVM}")).arg("--version").output().is_err() {
        return skip(&format!("gfx950 code needs the package llvm-{LLVM}"));
    }
    for name in ["32435_dispatch_197", "55351_dispatch_426", "58550_dispatch_44"] {
        let (case, name) = (Case::new(), format!("ui_output_agent_{name}"));
        make_input(&corpus.join(&name), &case.path("in"));
        // Older libraries that do not know gfx950 are tried first, where they are installed.
        assert_eq!(case.decode(&[]).stderr, "");

        let (mut actual, expected) =
            (contents(&case.path("out").join(&name)), contents(&corpus.join(&name)));
        // The collection lacks the source files, so ours are made up, and lie below `in`.
        let moved = case.path("in").display().to_string();
        actual.retain(|name, _| !name.starts_with("source_"));
        actual.entry("code.json".into()).and_modify(|text| *text = text.replace(&moved, ""));
        actual.entry("snapshots.json".into()).and_modify(|text| {
            let tree: serde_json::Value = serde_json::from_str(text).unwrap();
            *text = format!(r#"{{"/":{}}}"#, tree["/"].pointer(&moved).unwrap());
        });
        assert_eq!(Vec::from_iter(actual.keys()), Vec::from_iter(expected.keys()));
        for (file, text) in expected {
            let difference = text.split("],").zip(actual[&file].split("],")).find(|(a, b)| a != b);
            assert!(text == actual[&file], "{name}/{file}: {difference:?}");
        }
    }
}
