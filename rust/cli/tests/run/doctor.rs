//! `rocprof-rs doctor`.

use crate::harness::{WRITABLE_ROCM, job};

#[test]
fn each_fault_gets_a_remedy_and_the_status_says_whether_a_run_works() {
    let tool = "rocm/lib/rocprofiler/librocprof-tool.so";
    for (change, line, remedy, status) in [
        ("rm -r rocm", "error ROCm there is no ROCm", "set ROCM_PATH", 1),
        ("echo no_gpu > machine.sim", "error driver", "GPU", 1),
        ("echo no_aqlprofile > machine.sim", "error rocprofiler", "hsa-amd-aqlprofile", 1),
        ("rm rocm/lib/librocprofiler64*", "error rocprofiler", "package rocprofiler", 1),
        ("rm rocm/lib/roctracer/*", "warning roctracer", "package roctracer", 0),
        (":", "warning trace plugin", "-DROCM_PATH=", 0),
        (&format!("touch {tool}"), "note switch ROCm's rocprof uses AMD's", "rocprof-switch on", 0),
        (&format!("ln -s gone {tool}"), "warning switch", "rocprof-switch on", 0),
        ("export TMPDIR=work.sim/a", "error temporary folder work.sim/a", "set TMPDIR", 1),
        ("export HIP_LAUNCH_BLOCKING=1", "warning variables HIP_LAUNCH_BLOCKING=1", "unset it", 0),
        ("export OMNITRACE_TRACE_DELAY=5", "warning variables OMNITRACE_TRACE_", "unset it", 0),
        ("export ROCP_LAYOUT=x", "error settings ROCP_LAYOUT", "rocprof-rs settings", 1),
        (
            "mkdir other; touch other/libhsa-runtime64.so.1; export LD_LIBRARY_PATH=$PWD/other",
            "warning runtime",
            "name one ROCm",
            0,
        ),
    ] {
        let job = job(&format!("{WRITABLE_ROCM}; {change}; rocprof-rs doctor"));
        let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        let lines = job.ends_with(status).finished.stdout.lines().map(words);
        let next = lines.skip_while(|it| !it.starts_with(line)).nth(1).unwrap_or_default();
        assert!(next.starts_with("remedy: ") && next.contains(remedy), "{}", job.text());
        if !change.contains("LD_LIBRARY_PATH") {
            let run = self::job(&format!("{WRITABLE_ROCM}; {change}; run app"));
            assert_eq!(run.finished.status == 0, status == 0, "{}", run.text());
        }
    }
}

#[test]
fn it_lists_the_gpus_and_sees_that_hip_would_have_none() {
    job("rocprof-rs doctor").ends_with(0).prints("gfx").prints("Profiling can work");
    job("HIP_VISIBLE_DEVICES=0 rocprof-rs doctor").ends_with(0).prints("limits HIP's GPUs");
    job("HIP_VISIBLE_DEVICES=5,0 rocprof-rs doctor").ends_with(1).prints("leaves HIP no GPU");
}

/// The stand-in's runtime cannot run kernels, so these only show how a verification fails.
#[test]
fn a_verification_that_cannot_start_fails_with_a_table_that_names_nobody() {
    for (change, cause) in [
        ("export USER=alice ROCM_PATH=/data/secret/alice", "there is no ROCm in .../USER"),
        ("echo no_gpu > machine.sim", "no AMD GPU can be used"),
        (":", "it ended with exit status: 1"),
    ] {
        let job = job(&format!("{change}; rocprof-rs doctor --verify"));
        job.ends_with(1).prints("| FAILED ").prints(cause).prints(env!("CARGO_PKG_VERSION"));
        for private in ["alice", "secret", job.path("").to_str().unwrap()] {
            assert_eq!(job.times_printed(private), 0, "{}", job.text());
        }
    }
}
