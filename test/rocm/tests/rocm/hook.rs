//! The unchanged `rocprof` script, with `rocprof-rs tblextr` in place of Python.

use std::fs;

use rocprof_report_tests::compare::{assert_same_outputs, file_names};
use rocprof_rocm_tests::{Tool, installed};

use crate::job::Job;

/// Runs `script`, in which `hooked` is `rocprof` with the hook set.
pub fn hooked(tool: Tool, script: &str) -> Job {
    let script = format!(
        "set -e; PATH=\"{}:$PATH\"; mkdir ours amd
         hooked() {{ ROCP_PYTHON_VERSION='rocprof-rs tblextr' rocprof \"$@\"; }}; {script}",
        installed().display()
    );
    let job = Job::run_with(tool, &script, |_| {});
    job.ends_with(0);
    job
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn gives_what_tblextr_gives_for_the_same_raw_files() {
    for (tool, options, output, input, sign) in [
        (Tool::Amd, "-i two.txt", "r.csv", "/results.txt", "r.csv"),
        (Tool::Ours, "-i two.txt --stats", "r.db", "/results.txt", "r.stats.csv"),
        (Tool::Amd, "--hip-trace", "r.db", "/", "r.copy_stats.csv"),
        (Tool::Ours, "--hsa-trace", "r.db", "/results.txt", "r.hsa_stats.csv"),
    ] {
        let script = format!(
            "printf 'pmc: SQ_WAVES\\npmc: VALUInsts GPUBusy\\n' > two.txt
             hooked -d data -o ours/r.csv {options} hip_workload copies=1
             ROCP_MERGE_PIDS=1 python3 -B \"$ROCM_PATH/libexec/rocprofiler/tblextr.py\" amd/{output} \
               $(find data -type d -name 'input*_results_*' -printf '%p{input}\\n' | sort)"
        );
        let job = hooked(tool, &script);
        assert!(!job.text().contains("rocprof-rs: warning"), "{}", job.text());
        let names = assert_same_outputs(&job.path().join("ours"), &job.path().join("amd"));
        assert!(names.contains(&sign.into()), "{options}: {names:?}");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn keeps_every_process_and_merges_traces() {
    let job = hooked(
        Tool::Ours,
        "printf '#!/bin/sh\\nhip_workload; hip_workload\\n' > twice; chmod +x twice
         hooked -d data -o ours/r.csv --timestamp on ./twice
         hooked --merge-traces -o merged data",
    );
    for csv in ["ours/r.csv", "merged/results.csv"] {
        assert_eq!(fs::read_to_string(job.path().join(csv)).unwrap().lines().count(), 1 + 2 * 5);
    }
    job.says("rocprof-rs tblextr");
    assert!(file_names(&job.path().join("merged")).contains(&"results.json".into()));
}
