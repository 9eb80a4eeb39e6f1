//! The findings on other people's real files.

use rocprof_test_support::outside_data;
use serde_json::Value;

use super::{causes, kinds, saving};
use crate::harness::Outcome;

fn summary(name: &str) -> Option<Value> {
    Some(Outcome::report(outside_data("corpus")?.join(name), "summary-json").json("r.summary.json"))
}

#[test]
fn llamas_two_gaps_are_start_up_and_its_kernel_spills() {
    let Some(summary) = summary("csv/llama-gfx1201/results.csv") else { return };
    assert_eq!(kinds(&summary), ["startup", "scratch"]);
    saving(&summary, "startup", &["313 ms", "231 ms", "Cijk_"]);
    let gaps = &summary["gpus"][0]["longest_gaps"];
    assert_eq!([0, 1].map(|at| gaps[at]["duration_ns"].clone()), [312_607_251, 231_242_858]);
    assert!(causes(&summary).iter().all(|&(cause, _)| cause != "unknown"));
}

#[test]
fn kokkos_first_copy_is_start_up() {
    let Some(summary) = summary("csv/kokkos-gfx906-hip-trace/results.db") else { return };
    saving(&summary, "startup", &["338 ms of that is one early hipMemcpy"]);
    assert!(kinds(&summary).iter().all(|kind| !kind.contains("copies")));
}

#[test]
fn bert_is_bound_by_its_launches_and_qwen_is_not() {
    let Some((bert, qwen)) = summary("kineto/bert-mi300").zip(summary("kineto/qwen-mi300")) else {
        return;
    };
    assert_eq!((kinds(&bert)[0], &qwen["healthy"]), ("short_kernels", &true.into()));
    // TraceLens gives 174.13 us for the category GEMM.
    let gemm = &bert["families"][0];
    assert!(
        gemm["name"] == "GEMM" && gemm["total_ns"].as_u64().unwrap().abs_diff(174_131) < 26,
        "{gemm}"
    );
}
