//! Our outputs against those of AMD's own `tblextr.py`, run here or recorded.

use std::fs;
use std::path::{Path, PathBuf};

use rocprof_report_tests::compare::{assert_same_outputs, assert_same_text, file_names};
use rocprof_report_tests::synthetic::Recipe;
use rocprof_report_tests::{command, tblextr};
use rocprof_test_support::{outside_data, skip};
use tempfile::{TempDir, tempdir};

use crate::harness::{Outcome, PROGRAM, dispatch, raw};
use crate::inputs::figures;

const MERGE: (&str, &str) = ("ROCP_MERGE_PIDS", "1");

fn script() -> Option<PathBuf> {
    tblextr().or_else(|| {
        skip("ROCM_PATH names no ROCm that has tblextr.py");
        None
    })
}

/// Compares the outputs, which must include `sign`, so that two empty folders do not match.
#[track_caller]
fn same(script: &Path, output: &str, inputs: &[PathBuf], variables: &[(&str, &str)], sign: &str) {
    let [mut ours, mut amd] = [PROGRAM, "python3"].map(command);
    let [ours, amd] = [ours.arg("tblextr"), &mut amd].map(|command| {
        Outcome::of(command.arg(script).arg(output).args(inputs).envs(variables.iter().copied()))
            .succeeded()
    });
    println!("{output} from {inputs:?} with {variables:?}");
    assert!(assert_same_outputs(ours.path(), amd.path()).contains(&sign.into()));
    if output == "r.db" {
        // tblextr.py ends a start/stop range a nanosecond late, which can lengthen a run or a rank.
        let figures = |run: &Outcome, name| {
            figures(&run.path().join(name), &["ranges", "length_ns", "imbalance", "ranks"])
        };
        let expected = figures(&ours, "r.db");
        assert_eq!(figures(&amd, "r.db"), expected);
        let json = figures(&amd, "r.json");
        ["kernels", "calls"].iter().for_each(|key| assert_eq!(json[key], expected[key]));
        // The causes of idle time are left out, because from the JSON they may be unknown.
        let times = |figures: &serde_json::Value| {
            let of_gpu = |gpu: &serde_json::Value| {
                ["name", "operations", "span_ns", "busy_ns", "idle_ns", "compute_ns", "copy_ns"]
                    .map(|key| gpu.get(key).unwrap().clone())
            };
            Vec::from_iter(figures["gpus"].as_array().unwrap().iter().map(of_gpu))
        };
        assert_eq!(times(&json), times(&expected));
    }
}

fn results(folder: &Path) -> Vec<PathBuf> {
    vec![folder.join("results.txt")]
}

#[test]
fn synthetic_runs() {
    let Some(script) = script() else { return };
    let base = Recipe { launches: 1500, ..Recipe::default() };
    let timed = Recipe { timestamps: true, ..base };
    for (recipe, output, sign) in [
        (Recipe { counters: 8, ..base }, "r.csv", "r.csv"),
        (Recipe { counters: 1600, launches: 20, ..timed }, "r.db", "r.csv"),
        (Recipe { counters: 24, ..timed }, "r.db", "r.stats.csv"),
        (Recipe { hip: true, roctx: true, ..base }, "r.db", "r.copy_stats.csv"),
        (Recipe { hsa: true, counters: 2, ..timed }, "r.db", "r.hsa_stats.csv"),
        (Recipe { hsa: true, hip: true, roctx: true, ..timed }, "r.db", "r.hip_stats.csv"),
    ] {
        let [one, three] = [(); 2].map(|()| tempdir().unwrap());
        recipe.write(one.path());
        same(&script, output, &results(one.path()), &[MERGE], sign);
        // Without ROCP_MERGE_PIDS, tblextr.py keeps processes apart as we always do.
        Recipe { more_processes: 2, launches: recipe.launches / 5, ..recipe }.write(three.path());
        same(&script, output, &results(three.path()), &[("ROCP_RENAME_KERNEL", "0")], sign);
    }
}

#[test]
fn three_passes() {
    let Some(script) = script() else { return };
    let top = tempdir().unwrap();
    let inputs = [0, 1, 2].map(|pass| {
        let folder = top.path().join(pass.to_string());
        Recipe { launches: 300, counters: 5, timestamps: true, pass, ..Recipe::default() }
            .write(&folder);
        folder.join("results.txt")
    });
    ["r.csv", "r.db"].iter().for_each(|output| same(&script, output, &inputs, &[MERGE], "r.csv"));
}

#[test]
fn numbers_of_every_size_and_tied_totals() {
    let Some(script) = script() else { return };
    let mut text = String::new();
    for index in 0..3000 {
        let digits = u64::from(index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (whole, decimals) = (digits >> (index % 64), digits % 10_u64.pow(index % 11));
        let counters = format!(
            ", time(1,2,5,9)\n  A ({whole})\n  B ({whole}.{decimals:010})\n  C (0.{decimals:010})"
        );
        text += &dispatch(index, 7, ["a", "a b", "a!", "B", "é"][index as usize % 5], &counters);
    }
    let folder = raw(&[("results.txt", text)]);
    same(&script, "r.db", &results(folder.path()), &[MERGE], "r.csv");
}

/// A copy of a recorded folder, whose files have `PID_` before their names.
fn joined(recorded: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for name in file_names(recorded) {
        if let Some(kind) = name.strip_prefix("PID_") {
            fs::copy(recorded.join(&name), copy.path().join(kind.replace(".sample", ""))).unwrap();
        }
    }
    copy
}

/// Each recording's folder of outputs, with its raw folders.
fn recordings(reference: &Path) -> Vec<(PathBuf, Vec<TempDir>)> {
    let folders = |path: &Path| {
        let entries = fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
        folders.sort();
        folders
    };
    let outputs = folders(reference)
        .into_iter()
        .flat_map(|case| folders(&case))
        .filter(|out| out.join("data").is_dir());
    let with_raw = outputs.map(|out| {
        let raw = [out.join("data")]
            .into_iter()
            .chain(folders(&out.join("data")))
            .map(|raw| joined(&raw));
        let raw: Vec<_> = raw.filter(|copy| !file_names(copy.path()).is_empty()).collect();
        (out, raw)
    });
    with_raw.filter(|(_, raw)| !raw.is_empty()).collect()
}

#[test]
fn recorded_csv_files() {
    let Some(reference) = outside_data("reference") else { return };
    let mut compared = 0;
    for (out, raw) in recordings(&reference) {
        let inputs: Vec<_> = raw.iter().flat_map(|folder| results(folder.path())).collect();
        // The HSA traces were recorded only in part.
        let is_whole = |name: &String| name.ends_with(".csv") && !name.contains("hsa_stats");
        let names: Vec<_> = file_names(&out).into_iter().filter(is_whole).collect();
        let output = if names.iter().any(|name| name.contains("stats")) { "r.db" } else { "r.csv" };
        let ours = Outcome::hook(output, &inputs, &[]);
        // tblextr.py drops the columns of raw events, and those that its first row lacks.
        let differs =
            ["xml-raw-event", "xml-set"].iter().any(|case| out.iter().any(|part| part == *case));
        for name in names.iter().filter(|_| !differs) {
            let ending = name.split_once('.').unwrap().1;
            println!("{}", out.join(name).display());
            assert_same_text(&ours.path().join(format!("r.{ending}")), &out.join(name));
            compared += 1;
        }
    }
    assert!(compared >= 40, "only {compared} files");
}

#[test]
fn recorded_traces() {
    let (Some(script), Some(reference)) = (script(), outside_data("reference")) else { return };
    for case in ["hip-trace", "hip-trace-basenames", "hsa-trace", "stats"] {
        let folder = joined(&reference.join(case).join("out/data/input"));
        same(&script, "r.db", &results(folder.path()), &[MERGE], "r.stats.csv");
    }
}

/// Sorts the lines that roctracer printed to one stream into the files that it would have written.
fn sorted_into_files(printed: &Path) -> TempDir {
    let mut files = std::collections::BTreeMap::<_, String>::new();
    for line in fs::read_to_string(printed).unwrap().lines() {
        let words: Vec<_> = line.splitn(3, ' ').collect();
        let is_ids = |word: &str| word.bytes().all(|byte| byte == b':' || byte.is_ascii_digit());
        let kind = match words[..] {
            [times, copy] if is_ids(times) && copy.starts_with("async-copy") => {
                "async_copy_trace.txt"
            }
            [times, ids, _] if times.is_empty() || !is_ids(times) || !is_ids(ids) => continue,
            [time, _, _] if !time.contains(':') => "roctx_trace.txt",
            [_, _, call] if call.starts_with("hsa_") => "hsa_api_trace.txt",
            [_, _, call] if call.trim_start_matches('_').starts_with("hip") => "hip_api_trace.txt",
            [_, _, _] => "hcc_ops_trace.txt",
            _ => continue,
        };
        *files.entry(kind).or_default() += &format!("{line}\n");
    }
    raw(&Vec::from_iter(files))
}

#[test]
fn other_peoples_runs() {
    let (Some(script), Some(corpus)) = (script(), outside_data("corpus/raw")) else { return };
    same(&script, "r.db", &[corpus.join("hip-trace-gemm/")], &[MERGE], "r.hip_stats.csv");
    for output in ["r.csv", "r.db"] {
        same(&script, output, &results(&corpus.join("counters-rocblas-gfx90a")), &[MERGE], "r.csv");
    }
    for name in ["MatrixTranspose_sys", "MatrixTranspose_hip_flush", "copy_hsa", "roctx_test"] {
        let folder = sorted_into_files(&corpus.join(format!("roctracer-stdout/{name}_trace.txt")));
        same(&script, "r.db", &results(folder.path()), &[MERGE], "r.json");
    }
}

#[test]
fn runs_of_an_independent_generator() {
    let (Some(script), Some(tools)) = (script(), outside_data("tools")) else { return };
    for (options, variables) in [
        ("--counters 14 --timestamps", &[MERGE][..]),
        ("--hip-trace --roctx-trace", &[MERGE, ("ROCP_RENAME_KERNEL", "1")]),
        ("--hip-trace --roctx-trace --processes 4", &[MERGE]),
        ("--sys-trace --roctx-trace", &[MERGE]),
        ("--hsa-trace --counters 3 --processes 4", &[]),
    ] {
        let folder = tempdir().unwrap();
        let mut make = command(tools.join("make-raw-run"));
        Outcome::of(make.arg(folder.path()).arg("--merge").args(options.split(' '))).succeeded();
        same(&script, "r.db", &results(folder.path()), variables, "r.stats.csv");
    }
}
