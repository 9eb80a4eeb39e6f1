//! However the program ends, its records are kept and it neither crashes nor hangs.

use std::fs;

use crate::job::{Job, MODES, on_virtual_gpu, repeats};

/// Runs the program in every mode, several times over.
fn in_every_mode(settings: &str, program: &str, check: impl Fn(&Job)) {
    for _ in repeats() {
        MODES.iter().for_each(|mode| check(&Job::direct(&format!("{mode} {settings}"), program)));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn kernels_in_flight_are_collected() {
    for program in [
        "hip_workload dispatches=300 threads=4 streams=2 wait=0",
        "hip_workload dispatches=1200 wait=0 end=exit",
        "hip_workload dispatches=1200",
        "hsa_workload dispatches=1200 wait=0",
        "hsa_workload dispatches=1200 wait=0 destroy=0",
        "hsa_workload dispatches=1200 wait=0 destroy=0 shut_down=0 queue_size=64",
        "hsa_workload dispatches=600 late=600 destroy=0 shut_down=0",
        "hsa_workload dispatches=600 late=600 destroy=0 shut_down=0 queue_size=64",
    ] {
        in_every_mode("", program, |job| _ = job.ends_with(0).has_dispatches(0..1200));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_kernel_that_never_ends_is_named() {
    // The virtual GPU itself crashes at an hsa_shut_down that finds a busy queue.
    for ending in ["", "destroy=0 shut_down=0"] {
        for mode in &MODES[1..] {
            let job = Job::direct(
                &format!("{mode} ROCP_KERNEL_TIMEOUT=0.5"),
                &format!("hsa_workload stuck=1 {ending}"),
            );
            job.ends_with(0)
                .has_dispatches(0..5)
                .says("dispatch[5] empty.kd")
                .says("1 records lost");
            assert_eq!(job.counts(), [6, 0, 5, 1]);
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn without_the_wait_what_is_lost_is_counted() {
    in_every_mode("ROCP_OUTSTANDING_WAIT=0", "hip_workload dispatches=1200 wait=0", |job| {
        let [seen, _, written, lost] = job.ends_with(0).counts();
        assert_eq!((seen, job.records().len() as u64), (1200, written));
        assert_eq!(lost > 0, job.text().contains("ctx-wait is off"), "{}", job.text());
    });
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_thread_that_keeps_dispatching_does_not_stop_the_exit() {
    for program in ["hip_workload dispatches=500 linger=1", "hsa_workload dispatches=500 linger=1"]
    {
        in_every_mode("", program, |job| {
            let written = job.ends_with(0).counts()[2];
            assert!(written >= 500 && job.records().len() as u64 == written, "{}", job.text());
        });
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_sudden_end_keeps_what_had_finished() {
    for (end, status) in [("_exit", 0), ("abort", 134), ("sigterm", 143), ("sigkill", 137)] {
        for options in ["", "--stats", "-i waves.txt"] {
            for _ in repeats() {
                // The pause after each wait lets the collector write its record.
                let program =
                    format!("hip_workload dispatches=4 batch=1 pause_us=100000 end={end}");
                let job = Job::run(&format!(
                    "ulimit -c 0; rocprof -d data -o out.csv {options} {program}"
                ));
                job.ends_with(status).has_dispatches(0..4);
                assert_eq!(
                    fs::read_to_string(job.path().join("out.csv")).unwrap().lines().count(),
                    5
                );
            }
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_forked_child_neither_hangs_nor_repeats() {
    for program in ["hip_workload", "hsa_workload destroy=0 shut_down=0"] {
        in_every_mode(
            "ROCP_OUTSTANDING_MON=0.01",
            &format!("{program} dispatches=500 wait=0 end=fork"),
            |job| {
                job.ends_with(0).has_dispatches(0..500).says("child exited with 0");
                assert_eq!(job.text().matches("contexts collected").count(), 1);
            },
        );
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_second_hsa_init_adds_to_the_records() {
    let threads = "ROCP_OUTSTANDING_MON=0.001 ROCP_CTRL_RATE=0:1000:1000";
    in_every_mode(threads, "hsa_workload dispatches=100 rounds=4 wait=0", |job| {
        job.ends_with(0).has_dispatches(0..400).says("400 contexts collected");
    });
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_file_that_cannot_grow_costs_only_its_records() {
    if !on_virtual_gpu() {
        return;
    }
    let program = "prlimit --fsize=20000 hsa_workload dispatches=500";
    in_every_mode("", program, |job| {
        let [seen, _, written, lost] = job.ends_with(0).counts();
        assert!(seen == 500 && lost > 0 && job.records().len() as u64 == written);
        assert_eq!(
            job.says(&format!("{lost} records lost")).text().matches("cannot write").count(),
            1
        );
    });
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_preloaded_host_ends_as_cleanly() {
    let preloaded = "LD_PRELOAD=$LD_PRELOAD:$ROCM_PATH/lib/librocprofiler64.so.1";
    in_every_mode(preloaded, "hip_workload dispatches=1200 wait=0", |job| {
        job.ends_with(0).has_dispatches(0..1200);
    });
    in_every_mode(preloaded, "hsa_workload late=3 destroy=0 shut_down=0", |job| {
        job.ends_with(0).says("3 kernels that were launched during the exit have no record");
        assert_eq!(job.counts(), [8, 0, 5, 3]);
    });
    in_every_mode(preloaded, "hsa_workload dispatches=500 linger=1", |job| {
        assert!(job.ends_with(0).records().len() >= 500, "{}", job.text());
    });
}
