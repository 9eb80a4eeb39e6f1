//! Cases that AMD's library gets wrong or does not support.

use std::fs;

use crate::job::{Job, on_virtual_gpu};

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_grid_past_32_bits() {
    if on_virtual_gpu() {
        let job = Job::run("rocprof -d data -i waves.txt hip_workload dispatches=1 huge=1");
        assert_eq!(job.ends_with(0).records()[1].field("grd"), "12884705280");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn opt_mode_writes_whole_records() {
    let job = Job::run("ROCP_OPT_MODE=1 rocprof -d data --timestamp on -i waves.txt hip_workload");
    job.ends_with(0).has_dispatches(0..5);
    assert_eq!(fs::read_to_string(job.path().join("waves.csv")).unwrap().lines().count(), 6);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn trace_control() {
    let job = Job::run("rocprof -d data --timestamp on --trace-start off hip_workload");
    job.ends_with(0).has_dispatches([]).says("collection starts off");
    let job = Job::run("rocprof -d data --trace-period 60m:1s:2s hip_workload");
    job.ends_with(0).has_dispatches([]).says("5 removed by the trace period");

    let period = "--trace-period 10ms:300ms:600ms";
    let job = Job::run(&format!(
        "rocprof -d data --timestamp on {period} hip_workload dispatches=48 pause_us=25000"
    ));
    let times: Vec<u64> =
        job.ends_with(0).records().iter().map(|r| r.times.unwrap().dispatch).collect();
    // Some dispatches are left out, and the gap between two windows is 300 ms long.
    assert!((1..48).contains(&times.len()), "{times:?}");
    assert!(times.windows(2).any(|pair| pair[1] - pair[0] > 290_000_000), "{times:?}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn bad_counters_stop_the_program_before_it_works() {
    let job =
        Job::run("echo 'pmc: SQ_WAVEZ VALUInst' > in.txt; rocprof -d data -i in.txt hip_workload");
    job.ends_with(1).says("no counter 'SQ_WAVEZ'; the nearest is 'SQ_WAVES'");
    job.says("no counter 'VALUInst'; the nearest is 'VALUInsts'");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_proposed_split_runs() {
    let too_many = "echo 'pmc: FetchSize WriteSize L2CacheHit' > in.txt";
    let job = Job::run(&format!("{too_many}; rocprof -d data -i in.txt hip_workload"));
    job.ends_with(1).says("block TCC has 4 and would need 6");
    let text = job.text();
    let lines: Vec<&str> = text.lines().filter(|line| line.starts_with("    pmc: ")).collect();
    assert_eq!(lines.len(), 2, "{text}");
    let input = lines.join("\n");
    let job = Job::run(&format!("echo '{input}' > in.txt; rocprof -d data -i in.txt hip_workload"));
    job.ends_with(0).has_dispatches((0..5).chain(0..5));
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_gpu_that_lacks_a_counter_is_skipped() {
    if !on_virtual_gpu() {
        return;
    }
    for (machine, kept) in [
        ("VGPU_TARGET=gfx906,gfx90a", [1, 3]),
        ("VGPU_TARGET=gfx908,gfx90a,gfx906 ROCR_VISIBLE_DEVICES=1,2", [0, 2]),
    ] {
        let input = "echo 'pmc: SQ_WAVES SQ_INSTS_VALU_ADD_F64' > in.txt";
        let job = Job::run(&format!(
            "{input}; {machine} rocprof -d data -i in.txt hip_workload gpus=2 dispatches=4"
        ));
        job.ends_with(0).has_dispatches(kept).says("gfx906 has no counter 'SQ_INSTS_VALU_ADD_F64'");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_gpu_without_any_metrics_does_not_abort_the_check() {
    if !on_virtual_gpu() {
        return;
    }
    // The host aborts when it reads this file for a GPU that has no section in it.
    let metrics = "<gfx90a><metric name=SQ_WAVES block=SQ event=4 ></metric></gfx90a>\n\
                   <global><metric name=Waves expr=SQ_WAVES ></metric></global>";
    let job = Job::run(&format!(
        "echo '{metrics}' > m.xml; VGPU_TARGET=gfx906,gfx90a \
         rocprof -d data -m m.xml -i waves.txt hip_workload gpus=2 dispatches=4"
    ));
    job.ends_with(0).has_dispatches([1, 3]).says("defines nothing for gfx906");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn gpu_0_is_the_first_visible_one() {
    if on_virtual_gpu() {
        let input = "printf 'pmc: SQ_WAVES\\ngpu: 0\\n' > in.txt";
        let machine = "VGPU_CPUS=2 VGPU_GPUS=3 ROCR_VISIBLE_DEVICES=1,2";
        let job =
            Job::run(&format!("{input}; {machine} rocprof -d data -i in.txt hip_workload gpus=2"));
        job.ends_with(0).has_dispatches([0, 2, 4]);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn new_filters_work_under_the_script() {
    let filters =
        r"ROCP_KERNEL_INCLUDE='^(plain|scale|void)' ROCP_KERNEL_EXCLUDE='<float, \d+>|evaluate'";
    let job = Job::run(&format!(
        "{filters} ROCP_KERNEL_CALLS=1:3 rocprof -d data -i waves.txt hip_workload dispatches=20"
    ));
    job.ends_with(0).has_dispatches([5, 6, 10, 11]);
    assert_eq!(job.counts(), [20, 16, 4, 0]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn an_empty_result_is_explained() {
    let input = "printf 'pmc: SQ_WAVES\\nrange: 1 : 4\\n' > in.txt";
    let job = Job::run(&format!("{input}; rocprof -d data -i in.txt hip_workload dispatches=1"));
    job.ends_with(0).says("1 removed by range = 1:4").says("    plain_c.kd");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_quoted_signature_survives_txt2xml() {
    let input = r#"printf 'pmc: SQ_WAVES SQ_WAVES,\nkernel: "scale(float*, float) [clone .kd]"\n' > in.txt"#;
    let job = Job::run(&format!("{input}; rocprof -d data -i in.txt hip_workload dispatches=10"));
    job.ends_with(0).has_dispatches([1, 6]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn with_trace_start_off_roctracer_start_begins_the_collection() {
    for options in ["--stats", "-i waves.txt", "--hsa-trace"] {
        let program = "hip_workload dispatches=6 batch=1 start=2 stop=4";
        let job = Job::run(&format!("rocprof -d data --trace-start off {options} {program}"));
        let grids: Vec<u64> = job.ends_with(0).records().iter().map(|r| r.number("grd")).collect();
        assert_eq!(grids, [3 * 64, 4 * 64], "{}", job.text());
    }
}
