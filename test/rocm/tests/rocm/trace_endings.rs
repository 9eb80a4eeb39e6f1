//! However a traced program ends, its trace is whole, or what is missing is counted.

use std::collections::BTreeSet;
use std::fs;

use rocprof_rocm_tests::stack;
use rocprof_test_support::{files_ending, repository};

use crate::job::{Job, on_virtual_gpu};
use crate::run::{self, calls};
use crate::tracing::{has_roctracer, is_finished, lines_of, process_info};

/// Runs a command under `rocprof-rs run`, and under AMD's script with our plugin.
fn both(before: &str, arguments: &str) -> Vec<Job> {
    if !has_roctracer() {
        return vec![];
    }
    let script = |command| format!("{before} {command} -d data {arguments}");
    vec![run::job(&script("run")), Job::run(&script("rocprof"))]
}

fn count(job: &Job, kind: &str, text: &str) -> usize {
    lines_of(job, kind).iter().filter(|line| line.contains(text)).count()
}

/// Also checks that the trace has none of the plugin's own calls, and that there was no warning.
#[track_caller]
fn assert_whole(job: &Job, kernels: usize) {
    let context = format!("{}\n{}", job.script, job.text());
    assert_eq!(count(job.ends_with(0), "hip_api_trace.txt", " kernel="), kernels, "{context}");
    assert_eq!(count(job, "hcc_ops_trace.txt", " step:"), kernels, "{context}");
    assert_eq!(count(job, "hcc_ops_trace.txt", ""), kernels, "{context}");
    for own in ["hipGetDeviceCount", "hipDeviceSynchronize"] {
        assert_eq!(count(job, "hip_api_trace.txt", own), 0, "{context}");
    }
    assert!(is_finished(job) && !job.text().contains("warning"), "{context}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn an_exit_without_a_wait_keeps_every_kernel() {
    for (before, arguments) in [
        ("", "--hip-trace hip_script launch 400 sleep 300"),
        ("VGPU_KERNEL_NS=2000000", "--hip-trace hip_script launch 400"),
        ("", "--sys-trace hip_script launch 200 stream launch 200 thread exit"),
        ("", "--hip-trace hip_script thread launch 400"),
        ("", "--hip-trace hip_script hsa_round launch 400"),
        ("", "--hip-trace --trace-start off hip_script sync start launch 400"),
    ] {
        both(before, arguments).iter().for_each(|job| assert_whole(job, 400));
    }
    if on_virtual_gpu() {
        let jobs = both("VGPU_GPUS=2", "--hip-trace hip_script launch 200 device 1 launch 200");
        jobs.iter().for_each(|job| assert_whole(job, 400));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn work_that_never_ends_is_given_up_and_counted() {
    let arguments = "--hip-trace hip_script launch 5 sync stream block launch 3";
    for job in both("ROCP_KERNEL_TIMEOUT=300ms", arguments) {
        job.ends_with(0).says("3 of 8 launches have no kernel in the trace. Raise");
        assert!(process_info(&job).contains("\"lost\": 3"), "{}", process_info(&job));
    }
    if on_virtual_gpu() {
        // These take 100 s. HIP waits for a kernel of its own as it starts, so one cannot be
        // endless.
        let slow = "ROCP_KERNEL_TIMEOUT=300ms VGPU_KERNEL_NS=250000000";
        for job in both(slow, "--hip-trace hip_script launch 400") {
            job.ends_with(0).says("400 of 400 launches have no kernel");
            assert!(is_finished(&job));
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn an_ending_without_exit_handlers_keeps_the_trace() {
    let endings = [
        ("", "_exit", 50),
        ("--flush-rate 0", "_exit", 50),
        ("", "quick_exit", 50),
        ("", "_exit_in_handler", 50),
        ("--sys-trace", "exec /bin/true", 50),
        ("", "exec /etc/passwd launch 7 exec /none launch 3 exec /bin/true", 60),
        ("", "exec /etc/passwd launch 7", 57),
        ("", "vfork launch 7 _exit", 57),
    ];
    for (options, ending, kernels) in endings.into_iter().filter(|_| has_roctracer()) {
        let job = run::job(&format!(
            "run -d data --hip-trace --roctx-trace {options} hip_script launch 50 mark last {ending}"
        ));
        assert_whole(&job, kernels);
        assert_eq!(lines_of(&job, "roctx_trace.txt").len(), 1);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn pythons_forked_workers_keep_their_records() {
    let script = repository().join("test/rocm/tests/rocm/workers.py");
    let code = files_ending(&stack().programs, ".hsaco");
    let code = code.iter().find(|path| !stack().emulated || path.ends_with("gfx90a.hsaco"));
    for options in ["--hip-trace", "--stats --pmc SQ_WAVES"] {
        for end in ["wait", "leave"] {
            let (script, code) = (script.display(), code.unwrap().display());
            let job = run::job(&format!("run {options} -- python3 '{script}' '{code}' {end}"));
            assert_eq!(calls(job.ends_with(0), "results.stats.csv"), 150, "{}", job.text());
            assert!(!job.text().contains("warning"), "{}", job.text());
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_forked_child_ends_normally() {
    // The small buffers make roctracer start more threads, and the forks find its locks held.
    let steps = "launch 100 mark m fork ".repeat(20);
    let arguments = format!("--hip-trace --roctx-trace --flush-rate 1ms hip_script {steps}");
    for job in both("ROCTRACER_BUFFER_SIZE=256", &arguments) {
        assert_whole(&job, 2000);
        assert_eq!(job.text().matches("the child's exit handler ran;").count(), 20);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_flush_of_an_exactly_full_buffer_repeats_and_loses_nothing() {
    // A launch is three calls, so the wait fills the buffer just before the pause.
    let arguments = "--hip-trace --flush-rate 1ms hip_script launch 341 sync sleep 300 launch 10";
    for job in both("ROCTRACER_BUFFER_SIZE=1024", arguments) {
        let calls = lines_of(job.ends_with(0), "hip_api_trace.txt");
        assert_eq!((calls.len(), BTreeSet::from_iter(&calls).len()), (1054, 1054));
    }
    // With one call in a buffer, every flush finds it full. HIP's operations need larger buffers.
    let steps = "launch 1 mark m sleep 5 ".repeat(50);
    let arguments = format!("--roctx-trace --flush-rate 1ms hip_script {steps}");
    for job in both("ROCTRACER_BUFFER_SIZE=1", &arguments) {
        let marks = lines_of(job.ends_with(0), "roctx_trace.txt");
        assert_eq!((marks.len(), BTreeSet::from_iter(&marks).len()), (50, 50));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_kill_keeps_the_trace_without_any_option() {
    let program =
        "hip_script launch 9 sync await hcc_ops_trace.txt 9 await hip_api_trace.txt 28 kill";
    for job in both("", &format!("--hip-trace {program}")) {
        assert_eq!(count(&job, "hip_api_trace.txt", " kernel="), 9);
        assert!(!is_finished(&job));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_default_flush_rate_stays_out_of_the_programs_environment() {
    if has_roctracer() {
        let job = Job::run("rocprof -d data --hip-trace hip_script launch 1 exec /usr/bin/env");
        job.says("flush rate(100000us)").says("ROCTRACER_DOMAIN=");
        assert!(!job.text().contains("ROCP_FLUSH_RATE"));
        let job = Job::run("ROCP_AUTO_FLUSH=off rocprof -d data --hip-trace hip_script launch 1");
        assert!(!job.ends_with(0).text().contains("flush rate"));
        assert!(fs::exists(job.path().join("results.stats.csv")).unwrap());
    }
}

/// The scripts of ROCm 5.7 to 6.1 load roctracer's tool this way, so that it outlives the runtime.
#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_preloaded_tracer_tool_is_served_too() {
    if has_roctracer() {
        let job = Job::run(
            "LD_PRELOAD=$LD_PRELOAD:libroctx64.so.4:$ROCM_PATH/lib/roctracer/libroctracer_tool.so \
             ROCTRACER_DOMAIN=hip:roctx ROCP_OUTPUT_DIR=. hip_script mark early launch 9 fork \
             await roctx_trace.txt 1 launch 1",
        );
        assert_whole(job.says("the child's exit handler ran;"), 10);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_wait_at_the_end_does_not_change_how_the_program_ends() {
    for options in ["--hip-trace", "--stats", "-i waves.txt"] {
        for job in both("", &format!("{options} hip_script stream callback launch 3")) {
            assert!(!job.ends_with(0).text().contains("warning"), "{}", job.text());
        }
        // The main thread would wake during the wait, and return 0.
        let program = "hip_script stream launch 1 sync callback launch 3 watchdog 3 sync";
        if has_roctracer() {
            run::job(&format!("run {options} {program}")).ends_with(3);
        }
    }
}
