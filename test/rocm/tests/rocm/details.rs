//! Mangled names, dimensions and the sizes of copies, as the real runtime gives them.

use std::fs;

use rocprof_test_support::files_ending;
use serde_json::{Value, json};

use crate::run::job;

/// The lines of one kind in the details of a run, and its summary.
fn details(options: &str, kind: &str) -> (Vec<Value>, Value) {
    let job = job(&format!(
        "run {options} -d raw -f summary-json hip_workload dispatches=2 huge=1 copies=1"
    ));
    let files = files_ending(job.ends_with(0).path(), "_details.jsonl");
    let text: String = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let lines = text.lines().filter_map(|line| line.parse::<Value>().unwrap().get(kind).cloned());
    let summary = fs::read_to_string(job.path().join("results.summary.json")).unwrap();
    (lines.collect(), summary.parse().unwrap())
}

fn mangled_names(summary: &Value) -> Vec<&str> {
    summary["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["mangled_name"].as_str())
        .collect()
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn dispatches_have_their_symbols_and_dimensions() {
    let (shapes, summary) = details("--stats", "shape");
    assert_eq!(mangled_names(&summary), ["plain_c", "_Z5scalePff"]);
    let shapes: Vec<_> = shapes.iter().map(|it| json!([it["index"], it["grid_yz"]])).collect();
    assert_eq!(shapes, [json!([0, [1, 1]]), json!([1, [1, 1]]), json!([2, [65535, 3]])]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_trace_has_its_symbols_and_the_sizes_of_its_copies() {
    let (copies, summary) = details("--hip-trace", "copy");
    assert_eq!(mangled_names(&summary), ["plain_c", "_Z5scalePff"]);
    assert_eq!(Vec::from_iter(copies.iter().map(|copy| &copy["bytes"])), [1 << 20; 2]);
}
