//! A program that has a profiler of its own, as one with PyTorch's has.

use rocprof_test_support::repository;

use crate::job::Job;
use crate::run::{column, job};
use crate::when::raw_text;

/// Has 2 + 8 launches in its own profile, and 1 + 4 + 16 + 32 outside it.
fn program(first: &str, has_own_pool: bool) -> String {
    let own = "do ./own.so";
    format!(
        "hip_script {first} {own}:enable:{} {own}:start launch 2 copy {own}:stop launch 4 sync \
         {own}:start launch 8 {own}:stop launch 16 sync {own}:disable launch 32 sync",
        u8::from(has_own_pool)
    )
}

fn with_library(script: &str) -> Job {
    job(&format!(
        "c++ -shared -fPIC -D__HIP_PLATFORM_AMD__ -I$ROCM_PATH/include{{,/roctracer}} -o own.so \
           {}/test/rocm/tests/rocm/own_profiler.cpp -L$ROCM_PATH/lib -lroctracer64 -lamdhip64
         {script}",
        repository().display()
    ))
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn both_profiles_are_whole() {
    let warm = "launch 1 sync";
    for (options, first, has_own_pool, dispatches) in [
        ("", warm, true, 63),
        ("", warm, false, 63),
        // The program asks before roctracer's tool does.
        ("", "", false, 62),
        ("--stats", warm, true, 63),
        ("--trace-start off", warm, true, 10),
        ("--delay 1h", warm, true, 0),
    ] {
        let program = program(first, has_own_pool);
        let job = with_library(&format!("{program}; run -d raw {options} {program}"));
        let context = format!("{}\n{}", job.ends_with(0).script, job.text());
        assert_eq!(context.matches("own profile: 10 launches, 10 kernels").count(), 2, "{context}");
        let traced = if options == "--stats" { 0 } else { dispatches };
        let calls = raw_text(&job, "hip_api_trace.txt");
        assert_eq!(calls.matches("hipLaunchKernel(").count(), traced, "{context}");
        assert_eq!(calls.matches("hipMemcpy(").count(), traced.min(1), "{context}");
        assert!(!calls.lines().any(|line| line.starts_with("42:")), "{calls}");
        assert_eq!(raw_text(&job, "ops_trace.txt").matches("step").count(), traced, "{context}");
        if dispatches > 0 {
            assert_eq!(column(&job, "results.csv", "EndNs").len(), dispatches, "{context}");
            assert!(!context.contains("rocprof-rs: warning"), "{context}");
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn both_profiles_have_the_marks() {
    let job = with_library(
        "run -d raw hip_script sync do ./own.so:enable_marks mark both do ./own.so:disable",
    );
    job.ends_with(0).says("0 kernels, 1 marks");
    assert!(raw_text(&job, "roctx_trace.txt").contains("both"), "{}", job.text());
}
