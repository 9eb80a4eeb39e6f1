//! Other people's real files, against the tables that their tools published for them.

use std::collections::BTreeMap;
use std::path::Path;

use rocprof_test_support::outside_data;
use serde_json::Value;

use super::{figures, rows};
use crate::harness::{Outcome, PROGRAM};

type Row = BTreeMap<String, String>;

fn table(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

fn total(rows: &Value, field: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).sum()
}

/// TraceLens has times as doubles, which lose up to half a nanosecond at each end of a kernel.
#[track_caller]
fn assert_close(ours: &Value, theirs_ns: f64, operations: &Value) {
    let error = (ours.as_f64().unwrap() - theirs_ns).abs();
    assert!(error <= operations.as_f64().unwrap(), "{ours} against {theirs_ns}");
}

fn in_step(trace: &Path) -> Value {
    let mut report = rocprof_report_tests::command(PROGRAM);
    report.args(["report", "-f", "summary-json", "--in-range", "ProfilerStep"]).arg(trace);
    Outcome::of(&mut report).succeeded().json("results.summary.json")
}

#[test]
fn pytorch_traces_agree_with_tracelens() {
    let Some(corpus) = outside_data("corpus/kineto") else { return };
    for name in ["bert-mi300", "qwen-mi300", "vllm-decode"] {
        let (ours, expected) =
            (figures(&corpus.join(name), &[]), corpus.join(name).join("expected"));
        let (gpu, timeline) = (&ours["gpus"][0], table(&expected.join("gpu_timeline.csv")));
        let step = &ours["ranges"][0];
        let in_step = if name == "qwen-mi300" { in_step(&corpus.join(name)) } else { Value::Null };
        for (field, kind) in [
            ("busy_ns", "busy_time"),
            ("idle_ns", "idle_time"),
            ("span_ns", "total_time"),
            ("compute_ns", "computation_time"),
            ("communication_ns", "total_comm_time"),
            ("exposed_communication_ns", "exposed_comm_time"),
            ("copy_ns", "total_memcpy_time"),
            ("exposed_copy_ns", "exposed_memcpy_time"),
        ] {
            let row = timeline.iter().find(|row| row["type"] == kind).unwrap();
            let published = number(row, "time ms") * 1e6;
            match (name, field) {
                // TraceLens leaves out the 463 kernels that were launched before the trace began.
                ("qwen-mi300", _) => {
                    assert_eq!(gpu["operations"], step["operations"].as_u64().unwrap() + 463);
                    assert_close(&in_step["gpus"][0][field], published, &step["operations"]);
                }
                _ => assert_close(&gpu[field], published, &gpu["operations"]),
            }
        }
        let mut published = table(&expected.join("ops_summary.csv"));
        // That table names the graph's operators from a second trace, of its capture.
        published
            .retain(|row| row.get("parent_module").is_none_or(|it| !it.contains("GraphModule")));
        let operators = ours["operators"].as_array().unwrap();
        assert_eq!(
            operators.iter().filter(|it| it["name"] != "hipGraphLaunch").count(),
            published.len()
        );
        for row in published {
            let own = operators.iter().find(|it| it["name"] == *row["name"]).unwrap();
            assert_eq!(own["calls"].to_string(), row["Count"], "{own}");
            assert_close(
                &own["gpu_ns"],
                number(&row, "total_direct_kernel_time_sum") * 1e3,
                &own["operations"],
            );
        }
    }
}

#[test]
fn rocprofv3s_json_has_the_published_totals() {
    let Some(corpus) = outside_data("corpus/rocprofv3") else { return };
    let kernels = &figures(&corpus.join("json-gfx950"), &[])["kernels"];
    assert_eq!((total(kernels, "calls"), total(kernels, "total_ns")), (43_915, 4_441_741_378));
}

#[test]
fn twelve_passes_give_one_row_with_every_counter() {
    let Some(corpus) = outside_data("corpus/rocprofv3") else { return };
    let run = Outcome::report(corpus.join("course-counters"), "csv");
    let [ours] = &table(&run.warns(&[]).path().join("r.csv"))[..] else { panic!("not one row") };
    let files =
        walkdir::WalkDir::new(corpus.join("course-counters")).into_iter().map(Result::unwrap);
    let files = files.filter(|file| file.path().to_string_lossy().ends_with("collection.csv"));
    let published: Vec<_> = files.flat_map(|file| table(file.path())).collect();
    assert!(published.len() > 12);
    for row in published {
        assert_eq!(number(ours, &row["Counter_Name"]), number(&row, "Counter_Value"));
    }
}

#[test]
fn workloads_have_the_published_times_and_every_counter_of_the_merged_file() {
    let Some(corpus) = outside_data("corpus/compute") else { return };
    for (name, top) in [
        ("mixbench-mi200", Some("1.csv")),
        ("vcopy-MI200", Some("0.1_Top_Kernels.csv")),
        ("vcopy-MI300X_A1", None),
        ("vcopy-MI350", None),
    ] {
        let run = Outcome::report(corpus.join(name), "csv,summary-json");
        let ours = table(&run.path().join("r.csv"));
        let merged = table(&corpus.join(name).join("pmc_perf.csv"));
        assert_eq!(ours.len(), merged.len(), "{name}");
        for (ours, merged) in ours.iter().zip(&merged) {
            let blocks = ["SQ", "TC", "TA_", "TD_", "SPI_", "CP", "GRBM_"];
            let is_counter = |key: &&String| {
                blocks.iter().any(|it| key.starts_with(it)) && !key.contains("ACCUM")
            };
            for key in merged.keys().filter(is_counter) {
                assert_eq!(number(ours, key), number(merged, key), "{name}: {key}");
            }
        }
        let totals = rows(&run, "kernels", "calls total_ns");
        let published =
            top.iter().flat_map(|top| table(&corpus.join(format!("{name}.expected/{top}"))));
        for (ours, row) in totals.iter().zip(published) {
            assert_eq!(*ours, format!("{}|{}", number(&row, "Count"), number(&row, "Sum(ns)")));
        }
    }
}

#[test]
fn rocprofs_databases_and_traces_agree_with_its_statistics() {
    let Some(corpus) = outside_data("corpus/csv") else { return };
    for name in [
        "kokkos-gfx906-hip-trace/results",
        "matmul-gfx1035-trace/result",
        "pytorch-mi210-hip-trace/results",
    ] {
        let with = |ending| corpus.join(format!("{name}.{ending}"));
        let ours = figures(&with("db"), &[]);
        assert_eq!(figures(&with("json"), &[]), ours, "{name}");
        for (key, ending) in
            [("kernels", "stats.csv"), ("calls", "hip_stats.csv"), ("copies", "copy_stats.csv")]
        {
            let published = &figures(&with(ending), &[])[key];
            let fields =
                |row: &Value| ["name", "calls", "total_ns"].map(|field| row[field].clone());
            let all = |rows: &Value| Vec::from_iter(rows.as_array().unwrap().iter().map(fields));
            assert_eq!(all(&ours[key]), all(published), "{name}");
        }
    }
}
