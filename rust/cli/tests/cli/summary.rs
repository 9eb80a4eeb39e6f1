//! The summary of a trace that is small enough to work out by hand.

use serde_json::json;

use crate::harness::{Outcome, dispatch, raw};

pub const TRACE: [(&str, &str); 3] = [
    (
        "hip_api_trace.txt",
        "1000:1100 7:7 hipLaunchKernel(stream=0) kernel=a(int) :1
         2000:2100 7:7 hipLaunchKernel(stream=0) kernel=a(int) :2
         2500:2600 7:8 hipLaunchKernel(stream=0) kernel=b() :3
         8000:8100 7:7 hipMemcpyAsync(dst=0x1, src=0x2, sizeBytes=4000, kind=1, stream=0x5) :4
         8200:8300 7:7 hipEventRecord(event=0x9, stream=0x5) :5
         8400:12000 7:8 hipStreamSynchronize(stream=0x5) :6\n",
    ),
    (
        "hcc_ops_trace.txt",
        "1500:2500 2:0 a:1:7
         3000:6000 2:0 a:2:7
         5500:6500 2:0 b:3:7
         9000:11000 2:1 CopyHostToDevice:4:7
         11000:11500 2:1 Marker:5:7\n",
    ),
    (
        "roctx_trace.txt",
        r#"100 7:8 3:1:"run"
           900 7:7 1:0:"step"
           1900 7:7 1:0:"step"
           2200 7:7 2:0:""
           2700 7:7 2:0:""
           2800 7:7 0:0:"here"
           13001 7:7 4:1:"""#,
    ),
];

#[test]
fn every_figure() {
    let summary = Outcome::report(raw(&TRACE), "summary-json").warns(&[]).json("r.summary.json");
    assert_eq!(summary["format_version"], 1);
    let kernel = json!({
        "name": "a(int)", "calls": 2, "total_ns": 4000, "share_percent": 80, "min_ns": 1000,
        "median_ns": 2000, "max_ns": 3000, "mean_ns": 2000, "deviation_ns": 1000,
    });
    assert_eq!(summary["kernels"][0], kernel);
    let gpu = &summary["gpus"][0];
    assert_eq!(["span_ns", "busy_ns", "idle_ns"].map(|key| gpu[key].clone()), [9500, 6500, 3000]);
    let latency = &summary["launch_latency"][0];
    assert_eq!(
        ["min_ns", "median_ns", "max_ns"].map(|key| latency[key].clone()),
        [500, 1000, 3000]
    );
    let copy = json!({
        "name": "CopyHostToDevice", "calls": 1, "total_ns": 2000, "bytes": 4000,
        "bytes_per_second": 2_000_000_000,
    });
    assert_eq!(summary["copies"], json!([copy]));
    let ranges = json!([
        {"name": "run", "calls": 1, "total_ns": 12901, "operations": 4, "gpu_ns": 7000, "unfinished": 0},
        {"name": "step", "calls": 2, "total_ns": 2100, "operations": 2, "gpu_ns": 4000, "unfinished": 0},
    ]);
    assert_eq!(summary["ranges"], ranges);
}

#[test]
fn the_terminal_and_the_csv_say_the_same() {
    let run = Outcome::report(raw(&TRACE), "summary,summary-csv");
    let kernels = "Kernels
  calls    total  share      min   median      max  deviation  name
      2  4.00 us  80.0%  1.00 us  2.00 us  3.00 us    1.00 us  a(int)
      1  1.00 us  20.0%  1.00 us  1.00 us  1.00 us       0 ns  b()\n\n";
    let printed = &run.finished.stdout;
    assert!(printed.contains(kernels) && printed.contains("4.00 kB  2.00 GB/s"), "{printed}");
    let rows =
        run.columns("r.summary.csv", &["format_version", "section", "name", "total_ns", "bytes"]);
    assert_eq!(rows[0], "1|kernels|a(int)|4000|");
    assert!(rows.contains(&"1|copies|CopyHostToDevice|2000|4000".into()), "{rows:?}");
}

#[test]
fn dispatches_that_a_trace_displaces_are_counted() {
    let results = [(0, 7), (0, 9), (1, 9)]
        .map(|(at, pid)| dispatch(at, pid, "c", ", time(1,2,5,9)"))
        .concat();
    let run = Outcome::report(raw(&[TRACE[0], TRACE[1], ("results.txt", &results)]), "stats");
    run.warns(&["processes without traced kernels (2 in all)"]);
    assert_eq!(run.totals("r.stats.csv"), ["a(int)|4000", "b()|1000"]);
}

#[test]
fn a_split_copy_has_one_size_and_bandwidth() {
    let folder = raw(&[
        ("hip_api_trace.txt", "1:2 7:7 hipMemcpy(dst=0x1, src=0x2, sizeBytes=4000, kind=1) :1\n"),
        ("hcc_ops_trace.txt", "5:9 0:0 CopyHostToDevice:1:7\n10:16 0:0 copyBuffer:1:7\n"),
    ]);
    let summary = Outcome::report(folder, "summary-json").warns(&[]).json("r.summary.json");
    let copies = json!([
        {"name": "copyBuffer", "calls": 1, "total_ns": 6, "bytes": null, "bytes_per_second": null},
        {"name": "CopyHostToDevice", "calls": 1, "total_ns": 4, "bytes": 4000,
         "bytes_per_second": 400_000_000_000_u64},
    ]);
    assert_eq!(summary["copies"], copies);
}

#[test]
fn zero_times_are_left_out_and_a_negative_latency_is_zero() {
    let results =
        dispatch(0, 7, "k", ", time(50,10,20,30)") + &dispatch(1, 7, "k", ", time(0,0,0,0)");
    let run = Outcome::report(raw(&[("results.txt", results)]), "summary-json");
    let summary = run.warns(&["dispatch 1 (k): begins and ends at 0"]).json("r.summary.json");
    assert_eq!(["calls", "min_ns"].map(|key| summary["kernels"][0][key].clone()), [1, 10]);
    assert_eq!(summary["gpus"][0]["span_ns"], 10);
    assert_eq!(summary["launch_latency"][0]["max_ns"], 0);
}
