//! `rocprof-rs doctor` on a ROCm that has rocprofiler-sdk, and the `rocprof` command there.

use crate::host::Host;
use crate::job::Job;

on_both_hosts![
    without_v1_nothing_is_amiss,
    an_sdk_that_does_not_load_is_an_error_only_if_run_takes_it,
    an_old_job_script_gets_v1s_files,
];

/// The prefix gains files with the names of v1's, which load but list no GPUs.
const BOTH: &str = r#"mkdir -p both/lib/rocprofiler; ln -s "$ROCM_PATH"/lib/lib* both/lib
    ln -s "$ROCM_PATH/share" both; touch both/lib/rocprofiler/metrics.xml
    ln -s libhsa-runtime64.so.1 both/lib/librocprofiler64.so.1; export ROCM_PATH=$PWD/both"#;

/// Requires a line of plain `doctor` that starts with these words.
#[track_caller]
fn has_line(job: &Job, start: &str) {
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let mut lines = job.finished.stdout.lines().map(words);
    assert!(lines.any(|line| line.starts_with(start)), "no {start:?} from {}", job.text());
}

fn without_v1_nothing_is_amiss(host: Host) {
    let job = host.job("gpu rocprof-rs doctor");
    job.ends_with(0).does_not_say("roctracer").does_not_say("librocprofiler64");
    for line in ["ok back end 'run' takes sdk", "ok sdk client", "ok roctx", "ok GPUs gfx90a"] {
        has_line(&job, line);
    }
    let job = host.job(&format!("{BOTH}; VGPU_TARGET=gfx950 gpu rocprof-rs doctor"));
    job.ends_with(0).says("because v1 does not support every GPU").does_not_say("roctracer");
    has_line(host.job("gpu rocprof-rs doctor --backend v1").ends_with(1), "error rocprofiler ");
}

fn an_sdk_that_does_not_load_is_an_error_only_if_run_takes_it(host: Host) {
    let doctor = "ROCPROFILER_REGISTER_ENABLED=0 gpu rocprof-rs doctor";
    has_line(host.job(doctor).ends_with(1), "error rocprofiler-sdk the runtime did not load");
    let job = host.job(&format!("{BOTH}; {doctor}"));
    has_line(&job, "ok back end 'run' takes v1");
    has_line(&job, "note rocprofiler-sdk 'run --backend sdk' cannot work");
}

fn an_old_job_script_gets_v1s_files(host: Host) {
    let job = host.clean(
        "ln -s \"$(command -v rocprof-rs)\" rocprof; echo 'pmc: Wavefronts' > in.txt
         gpu ./rocprof app launch:k00:1:2 sync
         gpu ./rocprof --stats -i in.txt -o out.csv app launch:k00:1:2 sync; echo [ results.* out.* ]",
    );
    job.says("[ results.csv out.csv out.db out.json out.stats.csv out.sysinfo.txt ]");
    assert!(job.read("results.csv").lines().next().unwrap().ends_with(",obj"));
    assert_eq!(job.numbers("out.csv", "Wavefronts"), [1.0, 2.0]);
}

/// The stand-in has no compiler and no queues, so this needs the real sdk.
#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn verification_fails_exactly_where_the_gpu_returns_wrong_values() {
    let verify = "gpu rocprof-rs doctor --verify";
    // A run would take this for its delay, and then record nothing.
    let delay = "OMNITRACE_TRACE_DELAY=100";
    let job = Host::Rocm.job(&format!("{delay} VGPU_TARGET=gfx942,gfx950 {verify}"));
    job.ends_with(0).says("Verified: 62 passed, 0 failed, 0 skipped");
    for (fault, expected) in [
        ("wrong_counters", &["counters, reuse on", "counters, reuse off"][..]),
        ("stale_counters", &["counters, reuse on"]),
    ] {
        let job = Host::Rocm.job(&format!("VGPU_FAULT={fault} {verify}"));
        let failed = job.ends_with(1).finished.stdout.lines().filter(|it| it.contains("FAILED"));
        let mut runs = Vec::from_iter(failed.map(|line| line.split('|').nth(3).unwrap().trim()));
        runs.dedup();
        assert_eq!(runs, expected, "{}", job.text());
    }
}
