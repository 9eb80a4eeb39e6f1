//! `report` and `diff` on the region library's output folders, as release 79350d2 wrote them.

use std::fs;
use std::path::{Path, PathBuf};

use rocprof_test_support::repository;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{copy_of, killed_run, rocprof_rs};

const TRACE: &str = "perfetto-trace.proto";
/// The summary's tables of regions, calls and GPU work.
const TABLES: [&str; 5] = ["ranges", "calls", "mpi_calls", "kernels", "copies"];

/// One sampled process, with HIP and MPI calls, a trace and all profiles.
fn finished_run() -> TempDir {
    copy_of(&repository().join("test/fixtures/79350d2/stored/regions"))
}

/// The summary of some inputs, and the messages.
fn summary(inputs: &[&Path]) -> (Value, String) {
    let output = tempfile::tempdir().unwrap();
    let done =
        rocprof_rs("report -f summary-json -o", &[&[&*output.path().join("r")], inputs].concat());
    assert_eq!(done.status, 0, "{done:?}");
    let text = fs::read(output.path().join("r.summary.json")).unwrap();
    (serde_json::from_slice(&text).unwrap(), done.stderr)
}

/// Each row of a table as its name and the values of these fields.
fn rows(summary: &Value, table: &str, fields: &[&str]) -> Vec<String> {
    let row = |row: &Value| {
        let values = fields.iter().map(|&field| format!(" {}", row[field]));
        row["name"].as_str().unwrap().to_owned() + &values.collect::<String>()
    };
    summary[table]
        .as_array()
        .unwrap_or_else(|| panic!("{table}: {summary}"))
        .iter()
        .map(row)
        .collect()
}

fn totals(summary: &Value) -> [Vec<String>; 5] {
    TABLES.map(|table| rows(summary, table, &["calls", "total_ns"]))
}

fn edit(path: PathBuf, change: impl FnOnce(String) -> String) {
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

#[test]
fn the_trace_gives_regions_calls_gpu_work_and_samples() {
    let (summary, messages) = summary(&[finished_run().path()]);
    assert!(!messages.contains("warning"), "{messages}");
    let ranges =
        ["solve 1 234255721 6196900", "step 3 232807163 5997000", "offload 3 9914818 5997000"];
    assert_eq!(rows(&summary, "ranges", &["calls", "total_ns", "gpu_ns"]), ranges);
    assert_eq!(rows(&summary, "kernels", &["calls", "total_ns"]), ["empty(float*) 3 5997000"]);
    assert_eq!(rows(&summary, "copies", &["bytes"]), ["CopyHostToDevice 4096"]);
    assert_eq!(rows(&summary, "calls", &["calls"])[0], "hipStreamSynchronize 3");
    assert_eq!(rows(&summary, "mpi_calls", &["calls"]), ["MPI_Barrier 3"]);
    assert_eq!(rows(&summary, "functions", &[])[0], "compute");
}

#[test]
fn the_critical_path_is_the_one_that_the_library_found() {
    let folder = finished_run();
    let done = rocprof_rs("report -f critical-path --top 99", &[folder.path()]);
    assert_eq!(done.stdout, fs::read_to_string(folder.path().join("critical-trace.txt")).unwrap());
}

#[test]
fn the_profiles_alone_give_the_same_totals_from_either_view() {
    let folder = finished_run();
    let (traced, _) = summary(&[folder.path()]);
    fs::remove_file(folder.path().join(TRACE)).unwrap();
    let assert_same = || {
        let (profiled, messages) = summary(&[folder.path()]);
        assert!(!messages.contains("warning"), "{messages}");
        assert_eq!(totals(&profiled), totals(&traced));
        let gpu_work = |summary| rows(summary, "ranges", &["operations", "gpu_ns"]);
        assert_eq!(gpu_work(&profiled), gpu_work(&traced));
        assert_eq!(profiled["functions"], traced["functions"]);
    };
    assert_same();
    // This leaves the flat list, as `TREE_OUTPUT=off` does.
    for name in ["wall_clock.json", "roctracer.json", "sampling_cpu_clock.json"] {
        edit(folder.path().join(name), |text| {
            format!("{}}}}}}}", text.split_once(",\n\"graph\":[[").unwrap().0)
        });
    }
    assert_same();
    fs::remove_file(folder.path().join("metadata.json")).unwrap();
    assert_same();
}

#[test]
fn a_trace_can_be_named_alone_or_joined_to_another() {
    let (folder, other) = (finished_run(), killed_run());
    let (whole, _) = summary(&[folder.path()]);
    let trace = folder.path().join(TRACE);
    assert_eq!(totals(&summary(&[&trace]).0), totals(&whole));
    assert_eq!(totals(&summary(&[folder.path(), &trace]).0), totals(&whole));

    let traces = [&trace, &other.path().join("perfetto-trace-1.proto")];
    fs::write(&trace, traces.map(|path| fs::read(path).unwrap()).concat()).unwrap();
    let (joined, messages) = summary(&[&trace]);
    assert_eq!(rows(&joined, "kernels", &["calls"]), ["empty(float*) 5"]);
    assert!(messages.contains("is unfinished, so 1 slices end at its last event"), "{messages}");
}

#[test]
fn a_killed_process_is_recovered_and_then_read_once() {
    let (summary, _) = summary(&[killed_run().path()]);
    let ranges = ["main 1 1", "solve 1 0", "epoch 1 1", "done 1 0", "work 1 0"];
    assert_eq!(rows(&summary, "ranges", &["calls", "unfinished"]), ranges);
    assert_eq!(rows(&summary, "kernels", &["calls"]), ["empty(float*) 2"]);
}

#[test]
fn ranks_are_added_up_and_separate_runs_get_a_warning() {
    let (first, second) = (finished_run(), finished_run());
    let inputs = [first.path(), second.path()];
    assert!(summary(&inputs).1.contains("if they are separate runs, name only one"));
    for (rank, folder) in inputs.iter().enumerate() {
        edit(folder.join("metadata.json"), |text| {
            text.replace("\"rank\": null", &format!("\"rank\": {rank}"))
        });
        // The merged profile repeats the ranks' rows.
        fs::copy(folder.join("wall_clock.json"), folder.join("wall_clock-all.json")).unwrap();
    }
    let (both, messages) = summary(&inputs);
    assert!(!messages.contains("warning"), "{messages}");
    assert_eq!(rows(&both, "ranges", &["calls"]), ["solve 2", "step 6", "offload 6"]);
    // The ranks' times are equal, so their order follows the temporary folders' names.
    let processes = rows(&both, "processes", &[]);
    assert!(processes.iter().any(|name| name.starts_with("rank 1, pid ")), "{both}");
}

#[test]
fn damaged_files_are_named_and_the_rest_is_read() {
    let folder = finished_run();
    let trace = folder.path().join(TRACE);
    let whole = fs::read(&trace).unwrap();
    fs::write(&trace, [&*whole, &[0xff]].concat()).unwrap();
    edit(folder.path().join("sampling_cpu_clock.json"), |text| text.replace("\"laps\"", "\"?\""));
    let (damaged, messages) = summary(&[folder.path()]);
    assert!(
        messages.contains(&format!("{TRACE} is damaged at byte {}", whole.len())),
        "{messages}"
    );
    assert!(messages.contains("sampling_cpu_clock.json: missing field `laps`"), "{messages}");
    assert_eq!(rows(&damaged, "kernels", &["calls"]), ["empty(float*) 3"]);
}

#[test]
fn diff_recovers_and_compares_two_folders() {
    let (old, new) = (finished_run(), killed_run());
    let done = rocprof_rs("diff", &[old.path(), new.path()]);
    assert_eq!(done.status, 0, "{done:?}");
    let row = |name| done.stdout.lines().find(|line| line.ends_with(name)).unwrap_or_default();
    assert!(row("empty(float*)").contains("-50.0%"), "{done:?}");
    assert!(row(" solve").contains("234 ms") && row(" epoch").contains("483 ms"), "{done:?}");
}

#[test]
fn a_trace_that_is_cut_anywhere_gets_a_warning() {
    let folder = finished_run();
    let trace = folder.path().join(TRACE);
    let whole = fs::read(&trace).unwrap();
    // Some of these lengths end between two packets.
    for length in 600..660 {
        fs::write(&trace, &whole[..length]).unwrap();
        let messages = summary(&[folder.path()]).1;
        assert!(messages.contains("is cut off") || messages.contains("has only"), "{messages}");
    }
}

#[test]
fn a_killed_run_is_still_known_as_one_after_its_recovery() {
    let folder = killed_run();
    for _ in 0..2 {
        assert!(summary(&[folder.path()]).1.contains("did not exit (1 in all)"));
    }
}

#[test]
fn no_output_replaces_a_file_of_the_library() {
    let folder = finished_run();
    for name in ["wall_clock", "call-graph", "metadata", "trip_count"] {
        let path = folder.path().join(name).with_extension("json");
        let before = fs::read(&path).unwrap();
        let done = rocprof_rs("report -f json -o", &[&path, folder.path()]);
        assert!(done.status == 1 && fs::read(&path).unwrap() == before, "{done:?}");
    }
}

#[test]
fn beside_raw_files_the_regions_are_left_out_with_a_warning() {
    let (folder, raw) = (finished_run(), tempfile::tempdir().unwrap());
    let line = "dispatch[0], gpu-id(0), pid(7), kernel-name(\"k\"), time(1,2,5,6)\n";
    fs::write(raw.path().join("results.txt"), line).unwrap();
    let apart = summary(&[folder.path(), raw.path()]);
    fs::write(folder.path().join("results.txt"), line).unwrap();
    for (summary, messages) in [apart, summary(&[folder.path()])] {
        assert_eq!(rows(&summary, "kernels", &["total_ns"]), ["k 3"]);
        assert!(messages.contains("are not read together with rocprof's"), "{messages}");
    }
}

#[test]
fn a_file_that_is_named_beside_its_folder_is_read_once() {
    let folder = finished_run();
    let both = summary(&[&folder.path().join("wall_clock.json"), folder.path()]).0;
    assert_eq!(totals(&both), totals(&summary(&[folder.path()]).0));
}

#[test]
fn diff_compares_functions_by_the_timer_that_both_runs_have() {
    let (old, new) = (finished_run(), finished_run());
    fs::remove_file(new.path().join("sampling_cpu_clock.json")).unwrap();
    let done = rocprof_rs("diff -f csv", &[old.path(), new.path()]);
    let row = done.stdout.lines().find(|line| line.contains("function:self_ns:compute"));
    let fields: Vec<_> = row.unwrap().split(',').collect();
    assert!(fields[5] == fields[6] && fields[5] != "0", "{fields:?}");
}
