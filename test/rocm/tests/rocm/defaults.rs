//! `rocprof-rs run` without options and with rocprofv3's, what it prints, and `doctor`.

use std::fs;

use rocprof_report_tests::compare::file_names;
use serde_json::Value;

use crate::job::{Job, on_virtual_gpu};
use crate::run::{calls, column, has_mpirun, job};

/// The name and the number of calls of each row in one table of the summary.
fn table(job: &Job, key: &str) -> Vec<(String, u64)> {
    let text = fs::read_to_string(job.path().join("results.summary.json"));
    let summary: Value = text.unwrap_or_else(|_| panic!("{}", job.text())).parse().unwrap();
    let row = |row: &Value| (row["name"].as_str().unwrap().into(), row["calls"].as_u64().unwrap());
    let mut rows: Vec<_> = summary[key].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}

#[track_caller]
fn has_timed_dispatches(job: &Job, count: usize) {
    let times =
        |name| column(job, "results.csv", name).into_iter().map(|it| it.parse::<u64>().ok());
    let is_timed = |(begin, end): &(Option<u64>, Option<u64>)| begin.is_some() && begin < end;
    let timed = times("BeginNs").zip(times("EndNs")).filter(is_timed).count();
    assert_eq!(timed, count, "{}\n{}", job.script, job.text());
}

#[track_caller]
fn has_no_banner(job: &Job) {
    let text = job.text();
    let banners = ["ROCtracer (", "-trace(", "flush rate", "input from", "contexts collected"];
    assert!(!banners.iter().any(|banner| text.contains(banner)), "{text}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_plain_run_times_everything_and_ends_with_the_findings_and_the_page() {
    let job = job("mkdir a; cd a; run hip_workload copies=1 roctx=1 && cp results.csv ..");
    let files = file_names(&job.ends_with(0).path().join("a"));
    assert!(files.iter().eq(["results.csv", "results.gpus.csv", "results.html"]), "{files:?}");
    let (tables, end) = job.finished.stdout.split_once("\nFindings").unwrap();
    for text in ["scale(float*, float)", "CopyHostToDevice", "hipLaunchKernel", "even step"] {
        assert!(tables.contains(text), "{text}: {tables}");
    }
    assert!(
        end.ends_with("/a/results.html\n") && !job.text().contains("warning"),
        "{}",
        job.text()
    );
    has_no_banner(&job);
    has_timed_dispatches(&job, 5);
    crate::run::job("run --top 0 hip_workload && rocprof-rs analyze results.csv")
        .ends_with(0)
        .says("VGPRs")
        .says("waves a SIMD");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn every_dispatch_is_timed_however_it_is_launched_and_however_the_program_ends() {
    for (command, count) in [
        ("hip_workload threads=4 streams=2 dispatches=500", 2000),
        ("hip_workload stop_event=wait", 5),
        ("hsa_workload", 5),
        ("--kernel-calls 1 hip_workload dispatches=20", 5),
        ("hip_script launch 3 fork launch 2 _exit", 5),
        ("hip_script launch 3 exec /bin/true", 3),
        ("hip_script launch 3 sync await hip_api_trace.txt 10 await hcc_ops_trace.txt 3 kill", 3),
    ] {
        has_timed_dispatches(&job(&format!("run {command}")), count);
    }
}

/// Opens ranges, forks, and only then starts HIP in both processes.
const EARLY_RANGES: &str = r#"
import ctypes, os, time
roctx = ctypes.CDLL("libroctx64.so")
roctx.roctxRangePushA(b"main")
roctx.roctxRangePushA(b"read input")
time.sleep(0.2)
roctx.roctxRangePop()
child = os.fork()
assert ctypes.CDLL("libamdhip64.so").hipInit(0) == 0
roctx.roctxRangePop()
if child:
    os.wait()
"#;

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn ranges_from_before_the_first_hip_call_are_kept() {
    let job = job(&format!("run -f summary-json,json python3 -c '{EARLY_RANGES}'"));
    assert_eq!(table(job.ends_with(0), "ranges"), [("main".into(), 2), ("read input".into(), 1)]);
    assert!(
        !job.text().contains("roctx pop") && !job.text().contains("never ends"),
        "{}",
        job.text()
    );
    let trace: Value =
        fs::read_to_string(job.path().join("results.json")).unwrap().parse().unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let early = events.iter().find(|event| event["name"] == "read input").unwrap();
    assert!(early["dur"].as_f64().unwrap() >= 200_000.0, "{early}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn ranks_print_one_summary_no_banner_and_each_warning_once() {
    if !has_mpirun() {
        return;
    }
    // No rank ends before all have begun, as under MPI_Init.
    let rank =
        "sh -c 'touch in$$; until [ $(ls in* | wc -l) = 4 ]; do sleep 0.1; done; hip_workload'";
    let options = "--obj-tracking off -f stats";
    for command in [
        format!("mpirun -n 4 rocprof-rs run {options} {rank}"),
        format!("run {options} mpirun -n 4 {rank}"),
        format!("run {options} --sys-trace --kernel-trace mpirun -n 4 {rank}"),
    ] {
        let job = job(&command);
        assert_eq!(calls(job.ends_with(0), "results.stats.csv"), 20);
        has_no_banner(&job);
        for once in ["Findings", "always tracks code objects", "wrote: results.csv"] {
            assert_eq!(job.text().matches(once).count(), 1, "{once}: {}", job.text());
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn rocprofv3s_flags_collect_what_they_name() {
    for (options, expected) in [
        ("--kernel-trace", [true, false, false]),
        ("--marker-trace --kernel-trace", [true, false, true]),
        ("--memory-copy-trace", [true, true, false]),
        ("--runtime-trace", [true, true, true]),
        ("--sys-trace --stats true --output-format csv pftrace", [true, true, true]),
    ] {
        let job = job(&format!("run {options} -f summary-json -- hip_workload copies=1 roctx=1"));
        let found =
            ["kernels", "copies", "ranges"].map(|key| !table(job.ends_with(0), key).is_empty());
        assert_eq!(found, expected, "{options}");
        assert!(!job.text().contains("warning"), "{}", job.text());
        has_no_banner(&job);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn doctor_agrees_with_run() {
    let healthy = job("rocprof-rs doctor");
    assert!(!healthy.ends_with(0).says("built for this ROCm").text().contains("warning  "));
    job("ROCR_VISIBLE_DEVICES=99 rocprof-rs doctor").ends_with(1).says("ROCR_VISIBLE_DEVICES='99'");
    job("HIP_VISIBLE_DEVICES=99 rocprof-rs doctor || ! HIP_VISIBLE_DEVICES=99 hip_workload")
        .ends_with(0)
        .says("leaves HIP no GPU");
    if on_virtual_gpu() {
        let without_aqlprofile = "export LD_LIBRARY_PATH=$ROCM_PATH/lib";
        let job = job(&format!("{without_aqlprofile}; rocprof-rs doctor && run hip_workload"));
        job.ends_with(0).says("remedy: install ROCm's package hsa-amd-aqlprofile");
        assert_eq!(calls(job.says("the run has only a trace"), "results.stats.csv"), 5);
    }
}
