//! The same command gives the same output with AMD's library and with ours.

use std::fs;

use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::{outside_data, skip};

use crate::job::{Job, on_virtual_gpu};
use crate::outcome;

#[track_caller]
pub fn assert_same(ours: &str, amd: &str, case: &str) {
    let difference = ours.lines().zip(amd.lines()).find(|(ours, amd)| ours != amd);
    assert!(ours == amd, "{case}: first {difference:#?}\n--- ours\n{ours}\n--- AMD's\n{amd}");
}

/// Runs the command with each library, and requires `marker` in the result, so that two failures
/// do not pass as a match.
#[track_caller]
fn same(marker: &str, script: &str) {
    let [ours, amd] =
        [Tool::Ours, Tool::Amd].map(|tool| outcome::of_job(&Job::run_with(tool, script, |_| {})));
    assert!(amd.contains(marker), "{script}: no {marker:?} in AMD's\n{amd}");
    assert_same(&ours, &amd, script);
}

fn with_input(input: &str, rest: &str) -> String {
    format!("printf '{input}\\n' > input.txt; rocprof -d data -i input.txt {rest}")
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn records() {
    for options in ["", "--timestamp on", "--stats", "--basenames on", "--ctx-limit 2 -i waves.txt"]
    {
        same("5 contexts collected", &format!("rocprof -d data {options} hip_workload"));
    }
    same("9 contexts", "rocprof -d data --stats -i waves.txt hsa_workload dispatches=9 batch=2");
    same("VALUInsts=", "$profiled ROCP_INPUT=waves.xml hip_workload");
    same("GRBM_COUNT=", &with_input("pmc: SQ_WAVES VALUInsts GPUBusy", "--verbose hip_workload"));
    same("FetchSize=", &with_input("pmc: SQ_WAVES TCC_HIT[3]\\npmc: FetchSize", "hip_workload"));
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn filters() {
    for filter in
        ["range: 2 : 5", "range: 8:", "range: 3", "kernel: scale tile", "gpu: 0\\nrange: 1:"]
    {
        same(
            "SQ_WAVES=",
            &with_input(&format!("pmc: SQ_WAVES\\n{filter}"), "hip_workload dispatches=10"),
        );
    }
    let sets = "<metric name=\"SQ:4,GRBM_COUNT,SQ_WAVES,Wavefronts\" set=\"2,1\"></metric>";
    let run = "mkdir data; $profiled ROCP_INPUT=sets.xml ROCP_OUTPUT_DIR=data hip_workload";
    same("Wavefronts=", &format!("echo '{sets}' > sets.xml; {run}"));
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn settings() {
    let rc = "echo '<defaults basenames=on timestamp=on ></defaults>' > rpl_rc.xml";
    same("1 scale timed=false", &format!("{rc}; rocprof -d data --timestamp off hip_workload"));
    same("block SQ has", "rocprof --list-basic");
    same("VALUInsts = ", "rocprof --list-derived");
    same("async-copy", "ROCP_MCOPY_TRACKING=1 rocprof -d data hip_workload copies=1 | sort");
    same("submit kernel", "ROCP_HSA_INTERC=1 rocprof -d data hsa_workload dispatches=2");
    // What follows the kernel is left out, because HIP frees its code at exit only in most runs.
    let copying = "ROCP_HSA_INTERC=1 rocprof -d data hip_workload copies=1 dispatches=1";
    same("memcopy size", &format!("{copying} | sed -n '1,/submit kernel \"plain_c/p'"));
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn other_machines() {
    if !on_virtual_gpu() {
        return;
    }
    for machine in
        ["VGPU_TARGET=gfx906", "VGPU_TARGET=gfx908", "VGPU_GPUS=2 ROCR_VISIBLE_DEVICES=1"]
    {
        same("SQ_WAVES=", &format!("{machine} rocprof -d data -i waves.txt hip_workload"));
    }
    let second_gpu =
        with_input("pmc: SQ_WAVES\\ngpu: 1", "hip_workload gpus=2 dispatches=6 batch=1");
    same("3 contexts", &format!("export VGPU_CPUS=2 VGPU_GPUS=2; {second_gpu}"));
}

/// Recordings of AMD's bugs. `corrections` checks that ours gets these cases right.
const FAULTY: [&str; 7] = [
    "huge-grid",
    "opt-mode",
    "pmc-misspelt",
    "pmc-over-limit",
    "trace-period",
    "trace-period-ms",
    "trace-start-off",
];

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn recordings_of_amds_library() {
    let Some(cases) = outside_data("reference").filter(|_| on_virtual_gpu()) else { return };
    let script = fs::read_to_string(stack().prefix(Tool::Amd).join("bin/rocprof")).unwrap();
    let recording = match (script.contains("librocprofiler64.so.1"), script.contains("phasing out"))
    {
        (false, _) => "out-5.2.3",
        (true, false) => "out",
        (true, true) => "out-2025",
    };
    let has_tracer = stack().prefix(Tool::Amd).join("lib/roctracer/libroctracer_tool.so").exists();

    let explanation = regex::Regex::new("ROCProfiler: warning: .* recorded nothing.*\n").unwrap();
    let mut compared = Vec::new();
    for case in fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        let name = case.file_name().unwrap().to_str().unwrap();
        let Ok(stdout) = fs::read_to_string(case.join(recording).join("stdout.txt")) else {
            continue;
        };
        let uses_library = stdout.contains("ROCProfiler: input") || name.starts_with("list-");
        if !uses_library || FAULTY.contains(&name) && recording != "out-2025" {
            continue;
        }
        if name == "parallel-kernels" && std::env::var_os("ROCPROF_TEST_PARALLEL").is_none() {
            skip(
                "parallel-kernels crashes most builds of the host; ROCPROF_TEST_PARALLEL=1 runs it",
            );
            continue;
        }
        if name == "hsa-trace" && !has_tracer {
            skip("hsa-trace needs roctracer");
            continue;
        }
        let job = Job::run_with(Tool::Ours, "bash cmd", |folder| {
            for file in fs::read_dir(&case).unwrap().map(|entry| entry.unwrap().path()) {
                if file.is_file() {
                    fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
                }
            }
        });
        let ours = outcome::of_job(&job);
        let amd = outcome::of_recording(&case.join(recording));
        assert_same(&explanation.replace(&ours, ""), &amd, name);
        compared.push(name.to_owned());
    }
    assert!(!compared.is_empty());
    println!("{} cases equal {recording}: {}", compared.len(), compared.join(" "));
}
