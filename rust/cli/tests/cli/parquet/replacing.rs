//! The dataset's name, and what happens to whatever has that name already.

use std::fs;

use rocprof_test_support::files_ending;
use tempfile::TempDir;

use super::{TABLES, hidden, script, select, try_script};
use crate::harness::{Outcome, dispatch, raw};

/// `old` has four ranks that ran the kernel `old`, and `new` has two that ran `new`.
fn two_runs() -> TempDir {
    let ranks = [("old", 0), ("old", 1), ("old", 2), ("old", 3), ("new", 0), ("new", 1)];
    let paths = ranks.map(|(run, rank)| format!("{run}/rank{rank}/7_results.txt"));
    let files = paths.iter().zip(ranks).map(|(path, (run, _))| (&**path, dispatch(0, 7, run, "")));
    raw(&Vec::from_iter(files))
}

fn kernels(folder: &TempDir) -> String {
    select(&folder.path().join("r.parquet"), "kernels", "name").join(" ")
}

#[test]
fn no_part_of_an_earlier_export_stays() {
    let folder = two_runs();
    for (again, parts) in [("tasks 2", 2), ("report", 1)] {
        script(folder.path(), &format!("tasks 4 old -f parquet -o r; {again} new -f parquet -o r"));
        assert_eq!((kernels(&folder), hidden(folder.path())), ("new new".into(), vec![]));
        assert_eq!(files_ending(&folder.path().join("r.parquet"), "").len(), parts * TABLES.len());
    }
}

#[test]
fn a_task_that_fails_leaves_the_earlier_dataset_and_nothing_that_a_glob_finds() {
    let folder = two_runs();
    script(folder.path(), "report old -f parquet -o r; task 0 2 new -f parquet -o r");
    // The limit on the size of files kills this task while it writes.
    let killed = try_script(folder.path(), "ulimit -f 1; task 1 2 new -f parquet -o r");
    assert_ne!(killed.status, 0);
    assert_eq!(kernels(&folder), "old old old old");
    assert_eq!(files_ending(folder.path(), ".parquet").len(), TABLES.len());

    let messages = script(folder.path(), "SLURM_STEP_ID=1; tasks 2 new -f parquet -o r");
    assert_eq!(kernels(&folder), "new new");
    let warning = format!("{} is from an export that has not finished", hidden(folder.path())[0]);
    assert!(messages.contains(&warning), "{messages}");
}

#[test]
fn a_full_disk_is_an_error_that_leaves_no_trace() {
    let folder = two_runs();
    let limited = "trap '' XFSZ; ulimit -f 1; report new -f parquet -o r";
    let failed = try_script(folder.path(), &format!("report old -f parquet -o r; {limited}"));
    assert!(failed.status == 1 && failed.stderr.contains("cannot write r.parquet: File too large"));
    assert_eq!((kernels(&folder), hidden(folder.path())), ("old old old old".into(), vec![]));
}

#[test]
fn without_a_launch_id_a_killed_export_of_other_inputs_is_not_joined() {
    let folder = two_runs();
    let task = |number| format!("PMI_SIZE=2 PMI_RANK={number} report new -f parquet -o r");
    script(folder.path(), &task(0));
    fs::write(folder.path().join("new/rank0/7_results.txt"), dispatch(0, 7, "newer", "")).unwrap();
    script(folder.path(), &task(1));
    assert!(!folder.path().join("r.parquet").exists());
    script(folder.path(), &task(0));
    assert_eq!(kernels(&folder), "newer new");
}

#[test]
fn tasks_with_different_inputs_fail() {
    let folder = two_runs();
    let failed = try_script(folder.path(), "task 0 2 old -f parquet; task 1 2 new -f parquet");
    assert!(failed.status == 1 && failed.stderr.contains("found different input files"));
    assert!(!folder.path().join("results.parquet").exists());
}

#[test]
fn of_exports_that_race_one_stays_whole() {
    let folder = two_runs();
    let race =
        "for run in old new old new old new; do report $run -f parquet -o r & pids+=($!); done
                for pid in ${pids[@]}; do wait $pid; done";
    for _ in 0..3 {
        script(folder.path(), race);
        assert!(["old old old old", "new new"].contains(&&*kernels(&folder)));
        assert_eq!(hidden(folder.path()), [""; 0]);
    }
}

#[test]
fn other_peoples_files_are_never_replaced() {
    for (path, reason) in [
        ("r.parquet", "is not a folder"),
        ("r.parquet/notes.txt", "it holds notes.txt"),
        ("r.parquet/kernels/part-00000.parquet", "it holds kernels/part-00000.parquet"),
        ("r.parquet/kernels", "it holds kernels"),
    ] {
        let files = [("raw/results.txt", dispatch(0, 7, "k", "")), (path, "theirs".into())];
        let outcome = Outcome::among(&files, "report raw -f parquet,csv -o r");
        outcome.failed(1, reason);
        assert_eq!((outcome.text(path), hidden(outcome.path())), ("theirs".into(), vec![]));
        assert_eq!(outcome.columns("r.csv", &["KernelName"]), ["k"]);
    }
}

#[test]
fn a_link_stays_a_link() {
    let folder = two_runs();
    let linked = "mkdir -p far/data; ln -s far/data r.parquet";
    script(
        folder.path(),
        &format!("{linked}; tasks 2 old -f parquet -o r; report new -f parquet -o r"),
    );
    assert!(folder.path().join("r.parquet").is_symlink());
    assert_eq!(select(&folder.path().join("far/data"), "kernels", "name"), ["new", "new"]);
}

#[test]
fn the_name_may_have_the_ending_and_all_leaves_the_format_out() {
    let files = [("raw/results.txt", dispatch(0, 7, "k", ""))];
    for arguments in [
        "report raw -f parquet,csv -o r.parquet",
        "report raw -f all,parquet -o r.parquet/",
        "tblextr --also parquet tblextr.py r.csv raw/results.txt",
    ] {
        let outcome = Outcome::among(&files, arguments).succeeded();
        assert_eq!(select(&outcome.path().join("r.parquet"), "kernels", "name"), ["k"]);
        assert!(outcome.path().join("r.csv").is_file());
    }
    let outcome = Outcome::among(&files, "report raw -o r.parquet").succeeded();
    assert!(outcome.warnings()[0].contains("without -f parquet"));
    assert!(outcome.path().join("r.parquet.csv").is_file());
    assert!(files_ending(outcome.path(), ".parquet").is_empty());
}
