//! Each cause of lost time, planted in a HIP program that measures for itself what it costs.

use std::fs;

use serde_json::Value;

use crate::job::on_virtual_gpu;
use crate::run::job;

/// The summary of a run of `hip_problems`, and the greatest loss that a process of it printed.
fn profile(launcher: &str, kernel_ns: u64, options: &str) -> (Value, f64) {
    let job = job(&format!(
        "export VGPU_GPUS=2 VGPU_KERNEL_NS={kernel_ns}
         run --hip-trace --roctx-trace -f summary-json {launcher} hip_problems {options}"
    ));
    let text = job.ends_with(0).text();
    let losses = text.lines().filter_map(|line| line.strip_prefix("lost_ns=")?.parse().ok());
    let summary = fs::read_to_string(job.path().join("results.summary.json")).unwrap();
    (summary.parse().unwrap(), losses.reduce(f64::max).unwrap())
}

fn finding<'a>(summary: &'a Value, kind: &str) -> Option<&'a Value> {
    summary["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind)
}

#[track_caller]
fn assert_sized(found_ns: &Value, lost_ns: f64, summary: &Value) {
    let ratio = found_ns.as_f64().unwrap_or(0.0) / lost_ns;
    assert!((0.9..=1.1).contains(&ratio), "{found_ns} for {lost_ns}: {:#}", summary["findings"]);
}

/// `kernel_ns` has the kernels' length in the planted program, and in the cured one.
#[track_caller]
fn check(launcher: &str, options: &str, kernel_ns: [u64; 2], kind: &str, words: &str) {
    if !on_virtual_gpu() {
        return;
    }
    let (planted, lost_ns) = profile(launcher, kernel_ns[0], options);
    let found = finding(&planted, kind).unwrap_or_else(|| panic!("{:#}", planted["findings"]));
    assert_sized(&found["saving_ns"], lost_ns, &planted);
    assert!(found["text"].as_str().unwrap().contains(words), "{found}");
    assert_eq!(planted["healthy"], false);
    let (cured, _) = profile(launcher, kernel_ns[1], &format!("{options} cured=1"));
    assert_eq!(finding(&cured, kind), None);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn host_work() {
    check("", "problem=host iterations=100", [7_000_000; 2], "host_work", "range 'load'");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn slow_launches() {
    check("", "problem=launch iterations=2000", [10_000, 1_000_000], "short_kernels", "graph");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn synchronisation() {
    let options = "problem=sync iterations=2000";
    check("", options, [200_000; 2], "synchronisation", "hipStreamSynchronize");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn allocation() {
    check("", "problem=allocation iterations=1000", [200_000; 2], "allocation", "hipFree");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn small_copies() {
    check("", "problem=small_copies iterations=1000", [200_000; 2], "small_copies", "hipMemcpy");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn pageable_copies() {
    check("", "problem=pageable", [20_000_000; 2], "pageable_copies", "hipHostMalloc");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_wait_for_another_gpu() {
    check("", "problem=stream", [5_000_000; 2], "stream_wait", "another stream or GPU");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_slow_iteration() {
    check("", "problem=outlier iterations=100", [5_000_000; 2], "slow_iterations", "--time");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_rank_that_is_late_on_the_cpu() {
    check("mpirun -n 3", "problem=rank", [40_000_000; 2], "late_rank", "on the CPU");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn start_up() {
    if !on_virtual_gpu() {
        return;
    }
    let startup = |summary: &Value| summary["gpus"][0]["idle_by_cause"]["startup"].clone();
    let (planted, lost_ns) = profile("", 10_000_000, "problem=startup");
    assert_sized(&startup(&planted), lost_ns, &planted);
    assert!(finding(&planted, "startup").unwrap()["text"].as_str().unwrap().contains("'load'"));
    let (cured, _) = profile("", 10_000_000, "problem=startup cured=1");
    assert!(startup(&cured).as_f64().unwrap() < lost_ns / 10.0);
    assert_eq!(cured["healthy"], true, "{:#}", cured["findings"]);
}
