//! Many threads, many processes, full queues and long runs.

use std::fs::{self, File};
use std::path::Path;

use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::{read_run_infos, skip};

use crate::job::{Job, MODES, repeats};

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_context_limit_never_deadlocks() {
    for _ in repeats() {
        for mode in MODES {
            // With 64 packets to a queue, all but the lowest limit let the queues overflow.
            for (limit, calls, kept) in
                [(2, "0:", 0..2000), (500, "0:", 0..2000), (40, "700:1500", 700..1500)]
            {
                let settings =
                    format!("{mode} ROCP_OUTSTANDING_MAX={limit} ROCP_KERNEL_CALLS={calls}");
                let job =
                    Job::direct(&settings, "hsa_workload dispatches=1000 threads=2 queue_size=64");
                job.ends_with(0).has_dispatches(kept);
            }
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_context_limit_holds() {
    let job =
        Job::direct(&format!("{} ROCP_OUTSTANDING_MAX=3", MODES[3]), "hsa_workload dispatches=300");
    let times: Vec<_> =
        job.ends_with(0).records().iter().map(|record| record.times.unwrap()).collect();
    // A dispatch is stamped before it waits for room, so the next one's time shows when that wait
    // ended.
    for (index, next) in times.iter().enumerate().skip(1) {
        let unfinished = times[..index].iter().filter(|earlier| earlier.complete > next.dispatch);
        assert!(unfinished.count() <= 3, "before dispatch {index}");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_range_is_exact_with_many_threads() {
    for _ in repeats() {
        for (range, kept) in [("1000:1100", 1000..1100), ("500:3500", 500..3500)] {
            let input = format!("echo '<metric name=SQ_WAVES range={range} >' > in.xml");
            let program = "hsa_workload dispatches=500 threads=8 batch=16";
            let job = Job::run(&format!(
                "{input}; $profiled ROCP_INPUT=in.xml ROCP_OUTPUT_DIR=. {program}"
            ));
            job.ends_with(0).has_dispatches(kept);
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn processes_keep_their_own_files() {
    for _ in repeats() {
        let launcher =
            "for rank in 0 1 2 3 4 5 6 7; do SLURM_PROCID=$rank hsa_workload & done; wait";
        let job = Job::run(&format!(
            "echo '{launcher}' > ranks; rocprof -d data -i waves.txt bash ranks"
        ));
        job.ends_with(0).has_dispatches((0..8).flat_map(|_| 0..5));
        let mut ranks: Vec<_> =
            read_run_infos(job.path()).iter().map(|info| info.rank.unwrap()).collect();
        ranks.sort_unstable();
        assert_eq!(ranks, [0, 1, 2, 3, 4, 5, 6, 7]);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_hosts_busy_lock_is_retried() {
    const LOCK: &str = "/tmp/rocprofiler_process.lock";
    let host = fs::read(stack().prefix(Tool::Amd).join("lib/librocprofiler64.so.1")).unwrap();
    if !host.windows(LOCK.len()).any(|text| text == LOCK.as_bytes()) {
        return skip("this host has no machine-wide lock");
    }
    let held = File::create(LOCK).unwrap();
    held.lock().unwrap();
    let job = Job::run("rocprof -d data -i waves.txt hip_workload");
    fs::remove_file(LOCK).unwrap();
    job.ends_with(0).has_dispatches(0..5);
    // The host did fail once, and the script still wrote its CSV.
    let logs = rocprof_test_support::files_ending(job.path(), "log.txt");
    let mentions =
        |log: &Path| fs::read_to_string(log).unwrap().contains("instance already exists");
    assert!(logs.iter().any(|log| mentions(log)));
    assert_eq!(fs::read_to_string(job.path().join("waves.csv")).unwrap().lines().count(), 6);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn memory_is_flat() {
    let filtered = MODES[..4].iter().map(|mode| format!("{mode} ROCP_KERNEL_CALLS=0:9"));
    for mode in MODES.map(String::from).into_iter().chain(filtered) {
        let [short, long] = [100_000, 1_000_000].map(|dispatches| {
            let program = format!("hsa_workload batch=64 report=1 dispatches={dispatches}");
            let job = Job::direct(&format!("{mode} VGPU_KERNEL_NS=0"), &program);
            assert_eq!((job.ends_with(0).counts()[0], job.counts()[3]), (dispatches, 0));
            let peak = job.finished.stdout.split("max_rss_kb=").nth(1).unwrap();
            peak.lines().next().unwrap().parse::<u64>().unwrap()
        });
        println!("{mode}: {short} kB, then {long} kB");
        // Four bytes kept for each dispatch would show. Up to 512 contexts can be open at once.
        let slack = if mode.contains("waves") { 7000 } else { 3000 };
        assert!(long < short + slack, "{mode}: {short} kB, then {long} kB");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_program_that_never_waits_cannot_outrun_the_collector() {
    let settings = format!("{} VGPU_KERNEL_NS=0 ROCP_OUTSTANDING_MON=0.05", MODES[1]);
    let job = Job::direct(&settings, "hsa_workload dispatches=1000000 queue_size=1024");
    let text = job.ends_with(0).says("1000000 contexts collected").text();
    let counts = text.split("outstanding(").skip(1).map(|rest| rest.split('/').next().unwrap());
    let most = counts.map(|count| count.parse::<u64>().unwrap()).max().unwrap();
    // Without backpressure this reaches hundreds of thousands.
    assert!(most < 20_000, "{most} outstanding");
}
