//! The workload folders of rocprofiler-compute and Omniperf.

use super::{gzipped, rows, saved_forms};
use crate::harness::Outcome;

/// A workload of 2024. The timed pass counts its dispatches from 1, and the others from 0.
pub const WORKLOAD: [(&str, &str); 6] = [
    (
        "t/timestamps.csv",
        "Dispatch_ID,Kernel_Name,GPU_ID,pid,Grid_Size,DispatchNs,Start_Timestamp,End_Timestamp,CompleteNs\n\
         1,\"k(int, int)\",2,40,64,90,100,300,310\n2,\"k(int, int)\",2,40,64,390,400,500,510\n",
    ),
    (
        "t/pmc_perf.csv",
        "Dispatch_ID,Kernel_Name,GPU_ID,Grid_Size,Wave_Size,SQ_WAVES,Wave_Size_1,Correlation_ID_1,\
         SQ_ACCUM_PREV_HIRES,SQC_REQ_1,Start_Timestamp,End_Timestamp\n\
         0,\"k(int, int)\",2,64,64,10,64,0,7,1.0,9000,9900\n1,\"k(int, int)\",2,64,64,20,64,0,7,2.0,9900,9990\n",
    ),
    (
        "t/SQ_LEVEL_WAVES.csv",
        "Dispatch_ID,Kernel_Name,GPU_ID,pid,Grid_Size,SQ_ACCUM_PREV_HIRES,SQ_WAVES,Start_Timestamp,End_Timestamp\n\
         0,\"k(int, int)\",2,41,64,111,11,1,5000\n1,\"k(int, int)\",2,41,64,222,21,5000,5001\n",
    ),
    (
        "t/SQ_INST_LEVEL_LDS.csv",
        "Dispatch_ID,Kernel_Name,GPU_ID,pid,Grid_Size,SQ_ACCUM_PREV_HIRES\n\
         0,\"k(int, int)\",2,42,64,333\n1,\"k(int, int)\",2,42,64,444\n",
    ),
    ("t/pmc_dispatch_info.csv", "Dispatch_ID,Kernel_Name,GPU_ID\n0,other,2\n"),
    (
        "t/sysinfo.csv",
        "workload_name,command,hostname,gpu_model,gpu_arch\nw,./app -n 1,n7,MI200,gfx90a\n",
    ),
];

fn report<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Outcome {
    Outcome::among(files, "report t -o r").succeeded()
}

#[test]
fn times_come_from_one_pass_and_each_accumulator_keeps_its_meaning() {
    let run = report(&WORKLOAD);
    let expected = "\"Index\",\"KernelName\",\"gpu-id\",\"pid\",\"grd\",\"wave_size\",\"SQ_WAVES\",\"SQC_REQ_1\",\
        \"SQ_ACCUM_PREV_HIRES_of_SQ_INST_LEVEL_LDS\",\"SQ_ACCUM_PREV_HIRES_of_SQ_LEVEL_WAVES\",\
        \"SQ_WAVES_in_SQ_LEVEL_WAVES\",\"DispatchNs\",\"BeginNs\",\"EndNs\",\"CompleteNs\",\"DurationNs\"\n\
        0,\"k(int, int)\",2,40,64,None,10,1,333,111,11,90,100,300,310,200\n\
        1,\"k(int, int)\",2,40,64,None,20,2,444,222,21,390,400,500,510,100\n";
    assert_eq!(run.warns(&[]).text("r.csv"), expected);
    assert_eq!(rows(&run, "launch_latency", "max_ns"), ["10"]);
    assert_eq!(rows(&run, "processes", "name"), ["pid 40 on n7"]);
    assert!(run.text("r.html").contains("MI200 (gfx90a)"));
    for form in 0..3 {
        let saved = WORKLOAD.map(|(name, text)| (name, saved_forms(text)[form].clone()));
        assert_eq!(report(&saved).text("r.summary.json"), run.text("r.summary.json"));
    }
}

#[test]
fn a_pass_of_its_own_is_preferred_to_the_mean_of_all() {
    let header = "Dispatch_ID,Kernel_Name,Kernel_ID,Start_Timestamp,End_Timestamp";
    let files = [
        ("t/pmc_perf.csv", format!("{header},A,B\n0,k,13,100.5,350.25,1.0,2.0\n")),
        ("t/pmc_perf_0.csv", format!("{header},A\n0,k,13,100,300,1.0\n")),
        ("t/pmc_perf_1.csv", format!("{header},B\n0,k,13,101,400,2.0\n")),
    ];
    assert_eq!(report(&files).warns(&[]).columns("r.csv", &["A", "B", "DurationNs"]), ["1|2|200"]);
    let dispatches = Outcome::among(&files, "analyze t --per-dispatch").finished.stdout;
    assert!(dispatches.contains("\n1,\"k\",0,,,0,250,"), "{dispatches}");
    let merged = report(&files[..1]);
    merged.warns(&["pmc_perf.csv:2: times with a fraction are means over several passes"]);
    assert_eq!(rows(&merged, "kernels", "total_ns"), ["250"]);
}

#[test]
fn counters_outlive_rounded_timestamps() {
    let text =
        "Dispatch_ID,Kernel_Name,A,Start_Timestamp,End_Timestamp\n0,k,5,8.1097E+14,8.1097E+14\n";
    let run = Outcome::among(&[("t/pmc_perf.csv", text)], "report t -o r -f csv,summary-json");
    run.warns(&["pmc_perf.csv:2: the timestamps were rounded"]);
    assert_eq!(run.columns("r.csv", &["A"]), ["5"]);
    assert_eq!(rows(&run, "kernels", "calls total_ns"), ["1|null"]);
}

#[test]
fn a_row_for_each_counter_gives_the_times_of_the_earliest_pass() {
    let text = "GPU_ID,Dispatch_ID,Arch_VGPR,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n\
        2,1,4,k,9000,9700,B,2.0\n2,1,4,k,9000,9700,A,8.0\n2,2,4,k,9800,9900,B,4.0\n\
        2,1,4,k,100,300,A,1.0\n2,2,4,k,400,450,A,3.0\n";
    let run = report(&[("t/pmc_perf.csv.gz", gzipped(text))]);
    let rows = run.warns(&[]).columns("r.csv", &["arch_vgpr", "A", "B", "DurationNs"]);
    assert_eq!(rows, ["4|1|2|200", "4|3|4|50"]);
}
