//! Other people's real files, against rocprofiler-compute's tables and against what is known of them.

use std::collections::BTreeMap;
use std::path::Path;

use rocprof_report_tests::command;
use rocprof_test_support::outside_data;
use serde_json::Value;

use super::{assert_near, each};
use crate::harness::{Outcome, PROGRAM};

fn printed(input: &Path, options: &str) -> String {
    let mut analyze = command(PROGRAM);
    Outcome::of(analyze.arg("analyze").arg(input).args(options.split(' ')))
        .succeeded()
        .finished
        .stdout
}

fn analysis(input: &Path, options: &str) -> Value {
    serde_json::from_str(&printed(input, format!("-f json {options}").trim_end())).unwrap()
}

/// Each column's mean over the dispatches where it is defined.
fn means(input: &Path) -> BTreeMap<String, f64> {
    let text = printed(input, "--per-dispatch");
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let mean = |(at, name): (usize, &str)| {
        let values: Vec<f64> = rows.iter().filter_map(|row| row[at].parse().ok()).collect();
        (!values.is_empty())
            .then(|| (name.into(), values.iter().sum::<f64>() / values.len() as f64))
    };
    header.iter().enumerate().filter_map(mean).collect()
}

/// Today's title of a row of 2022. `None` for the two rows that no later version has.
fn title(old: &str) -> Option<String> {
    let renamed = [
        (" Util", " Utilization"),
        ("Threads/Wave", "Threads"),
        ("LDS BW", "Theoretical LDS Bandwidth"),
        ("LDS Bank Conflict", "LDS Bank Conflicts/Access"),
        ("Instr Cache Hit Rate", "L1I Hit Rate"),
        ("Instr Cache BW", "L1I BW"),
        ("Wave Occupancy", "Wavefront Occupancy"),
        ("Instr Fetch Latency", "L1I Fetch Latency"),
    ];
    let ending =
        renamed.iter().find_map(|(from, to)| Some(format!("{}{to}", old.strip_suffix(from)?)));
    let title = ending.unwrap_or(old.replace("Scalar L1D", "sL1D").replace("Vector L1D", "vL1D"));
    (!["IPC - Issue", "Instr Fetch BW"].contains(&old)).then_some(title)
}

#[test]
fn every_speed_of_light_row_equals_rocprofiler_compute() {
    let Some(folder) = outside_data("corpus/compute") else { return };
    let mut checked = 0;
    for (name, table) in [
        ("vcopy-MI200", "2.1_System_Speed-of-Light.csv"),
        ("vcopy-MI300X_A1", "2.1_System_Speed-of-Light.csv"),
        ("vcopy-MI350", "2.1_System_Speed-of-Light.csv"),
        ("mixbench-mi200", "201.csv"),
    ] {
        let (means, found) = (means(&folder.join(name)), analysis(&folder.join(name), ""));
        let rows = found["kernels"][0]["speed_of_light"].as_array().unwrap();
        let table =
            csv::Reader::from_path(folder.join(format!("{name}.expected/{table}"))).unwrap();
        for row in table.into_records().map(Result::unwrap) {
            let Some(title) = title(&row[0]) else { continue };
            let metric =
                rocprof_metrics::metrics().iter().find(|it| it.title == title).expect(&title);
            let [theirs, peak] =
                [1, 3].map(|at| row[at].parse().ok().filter(|it: &f64| it.is_finite()));
            let mut ours = means.get(&metric.name).copied();
            if title == "Active CUs" {
                // It counts busy SIMDs, and takes each of the last few for a whole CU.
                let simds = (4.0 * ours.unwrap()).round();
                ours = Some((simds / 4.0 + (simds % 32.0).min(8.0)).min(peak.unwrap()).floor());
            }
            let is_near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-3 * b;
            assert!(
                ours == theirs || ours.zip(theirs).is_some_and(is_near),
                "{name}: {title}: {ours:?}, not {theirs:?}"
            );
            checked += usize::from(theirs.is_some());

            // The MI200 has been measured above their peak of L2, and 2022's for BF16 was corrected.
            let is_wrong =
                name.ends_with("200") && ["L2 Cache BW", "MFMA FLOPs (BF16)"].contains(&&*title);
            let shown = rows.iter().find(|row| row["title"] == *title).filter(|_| !is_wrong);
            if let Some((shown, peak)) = shown.zip(peak.filter(|&peak| peak > 0.0)) {
                assert_near(&shown["peak"], peak);
            }
        }
    }
    assert_eq!(checked, 102);
}

#[test]
fn mixbench_goes_from_memory_to_arithmetic() {
    let Some(folder) = outside_data("corpus/compute") else { return };
    for (kernel, bound) in [("<float,.256,.8u,.1u>", "hbm"), ("<float,.256,.8u,.512u>", "valu")] {
        let found = analysis(&folder.join("mixbench-mi200"), &format!("--kernel {kernel}"));
        assert_eq!(each(&found["kernels"], "bound"), [bound]);
        assert_eq!(each(&found["findings"], "kind"), [""; 0]);
    }
}

#[test]
fn a_copy_reads_its_array_once_on_each_gpu() {
    let Some(folder) = outside_data("corpus/compute") else { return };
    for name in ["vcopy-MI200", "vcopy-MI300X_A1_rocpd", "vcopy-MI350"] {
        let metrics = &analysis(&folder.join(name), "")["kernels"][0]["metrics"];
        let arrays =
            ["hbm_read_bytes", "l2_bytes"].map(|it| metrics[it].as_f64().unwrap() / 8_388_608.0);
        assert_eq!(arrays.map(|it| (it * 20.0).round() / 20.0), [1.0, 2.0], "{name}");
    }
    let doubts = &analysis(&folder.join("vcopy-MI300X_A1"), "")["findings"];
    assert_eq!(each(doubts, "kind"), ["passes_disagree"]);
}

#[test]
fn the_stencil_that_fetches_its_input_again() {
    let Some(folder) = outside_data("corpus/csv") else { return };
    let found = analysis(&folder.join("stencil-counters"), "--gpu MI250X");
    assert_eq!(each(&found["findings"], "kernel"), ["compute_fd_z_kernel"]);
    assert!(each(&found["findings"], "text")[0].starts_with("It fetches 7.6 times what it writes"));
    assert_near(&found["kernels"][0]["metrics"]["hbm_traffic_gb_per_s"], 871.0);
    assert_near(&found["kernels"][1]["metrics"]["fetch_to_write_ratio"], 1.055);
}

#[test]
fn the_llama_kernel_that_spills() {
    let Some(folder) = outside_data("corpus/csv") else { return };
    let found = analysis(&folder.join("llama-gfx1201/results.csv"), "--gpu gfx1201");
    let first = &found["findings"][0];
    assert!(first["kernel"].as_str().unwrap().contains("mul_mat_q"));
    assert!(
        first["text"]
            .as_str()
            .unwrap()
            .contains("696 bytes of scratch, which is in memory. It has 256 VGPRs")
    );
    assert_eq!(found["kernels"][0]["occupancy"]["waves_per_simd"], 4.0);
}
