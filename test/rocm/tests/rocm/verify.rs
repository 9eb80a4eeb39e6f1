//! `rocprof-rs doctor --verify` on rocprofiler v1.

use std::collections::BTreeSet;

use crate::job::{Job, on_virtual_gpu};
use crate::run::job;

/// The run, the GPUs and the check of each row with this result.
fn rows(job: &Job, result: &str) -> BTreeSet<String> {
    let cells =
        job.finished.stdout.lines().map(|line| Vec::from_iter(line.split('|').map(str::trim)));
    cells.filter(|it| it.get(1) == Some(&result)).map(|it| it[3..6].join("; ")).collect()
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn it_passes_on_every_gpu_whatever_the_users_settings_are() {
    if !on_virtual_gpu() {
        return;
    }
    let job = job("VGPU_TARGET=gfx90a,gfx908 ROCP_KERNEL_INCLUDE=other HIP_VISIBLE_DEVICES=1 \
         PMI_RANK=1 PMI_SIZE=2 rocprof-rs doctor --verify --backend v1 && ! ls -d rocprof-verify-*");
    job.ends_with(0).says("Verified: 62 passed, 0 failed, 0 skipped").says("gfx908");
    let passed = rows(&job, "ok");
    for row in ["counters, reuse on; 0,1; SQ_WAVES", "HIP, no options; 0,1; times"] {
        assert!(passed.contains(row), "{row}: {}", job.text());
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn it_fails_exactly_where_the_gpu_returns_wrong_values() {
    if !on_virtual_gpu() {
        return;
    }
    for (fault, reuse, says) in [
        ("wrong_counters", &["on", "off"][..], "2 (64 of 64 are wrong)"),
        ("stale_counters", &["on"], "the count of dispatch 0"),
    ] {
        let job = job(&format!("VGPU_FAULT={fault} rocprof-rs doctor --verify --backend v1"));
        let wrong = reuse.iter().flat_map(|reuse| {
            ["SQ_WAVES", "Wavefronts"].map(|name| format!("counters, reuse {reuse}; 0; {name}"))
        });
        assert_eq!(rows(job.ends_with(1).says(says), "FAILED"), wrong.collect(), "{}", job.text());
    }
}
