//! What `librocprof-preload.so` does for `rocprof-rs run`.

use std::fs;

use rocprof_rocm_tests::installed;

use crate::run::{calls, column, job};

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_program_that_overwrites_the_tools_variable_is_profiled() {
    let host = "$ROCM_PATH/lib/librocprofiler64.so.1";
    for value in ["''", "libm.so.6", host] {
        let program = format!("hip_script setenv HSA_TOOLS_LIB {value} launch 3 mark m sync");
        for options in ["--stats", "--stats --pmc SQ_WAVES --", "--hsa-trace"] {
            let job = job(&format!("run {options} {program}"));
            assert_eq!(column(job.ends_with(0), "results.csv", "Index"), ["0", "1", "2"]);
            assert_eq!(calls(&job, "results.stats.csv"), 3, "{}", job.script);
            assert!(!options.contains("hsa") || calls(&job, "results.hsa_stats.csv") > 0);
            assert!(!job.text().contains("warning"), "{}", job.text());
        }
    }
    for options in ["--hip-trace", "--sys-trace", "--hip-trace --pmc SQ_WAVES"] {
        let job = job(&format!(
            "run --roctx-trace {options} -- hip_script setenv HSA_TOOLS_LIB '' launch 3 mark here sync"
        ));
        assert_eq!(calls(job.ends_with(0), "results.stats.csv"), 3, "{options}");
        assert!(fs::read_to_string(job.path().join("results.json")).unwrap().contains("here"));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn either_variable_is_enough_for_several_rounds_and_for_exit_handlers() {
    let without_ours = "LD_PRELOAD=$(echo $LD_PRELOAD | sed \"s,:[^:]*librocprof-preload.*,,\")";
    for change in ["", "HSA_TOOLS_LIB=", without_ours] {
        for options in ["--stats", "--hsa-trace"] {
            for (workload, kernels) in [("rounds=3", 15), ("late=3 destroy=0 shut_down=0", 8)] {
                let job = job(&format!("run {options} sh -c '{change} hsa_workload {workload}'"));
                assert_eq!(calls(job.ends_with(0), "results.stats.csv"), kernels, "{}", job.script);
            }
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn an_installation_may_have_a_space_in_its_path() {
    let job = job(&format!(
        "set -e; cp -r '{}/..' 'a b'; PATH=\"$PWD/a b/bin:$PATH\"
         run --stats hip_script setenv HSA_TOOLS_LIB '' launch 3 sync
         run --stats -o plain.csv hip_script launch 3 sync",
        installed().display()
    ));
    assert_eq!(calls(job.ends_with(0), "results.stats.csv"), 3);
    assert_eq!(calls(&job, "plain.stats.csv"), 3);
    assert!(!job.text().contains("failed to load"), "{}", job.text());
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_dispatches_in_flight_are_saved_at_exit_and_exec() {
    for (ending, rows) in
        [("_exit", 7), ("exec /bin/true", 7), ("exec /etc/passwd launch 1 exec /bin/true", 8)]
    {
        let job = job(&format!(
            "VGPU_KERNEL_NS=5000000 run --stats --pmc SQ_WAVES -- hip_script launch 7 {ending}"
        ));
        assert_eq!(column(job.ends_with(0), "results.csv", "SQ_WAVES").len(), rows);
        assert!(!job.text().contains("warning"), "{}", job.text());
    }
}
