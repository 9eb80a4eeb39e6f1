//! Exports by several tasks, which must give the rows of an export by one.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use parquet::file::reader::FileReader;
use rocprof_report_tests::synthetic::Recipe;
use rocprof_test_support::{fixture, repository, skip};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use super::{contents, hidden, parts, script, select};
use crate::harness::{dispatch, raw};
use crate::inputs::{kineto, rocprofv3};

const RECORDED_RUN_JSON: &str =
    "stored/ranks/rpl_data_4711_bfcf55cf664b/rank1/input_results_261231_091020/11231_run.json";

fn counted(ranks: u64, pass: u64) -> Recipe {
    let recipe = Recipe { launches: 3, counters: 2, timestamps: true, ..Recipe::default() };
    Recipe { more_processes: ranks - 1, pass, ..recipe }
}

/// Five ranks in `raw`, with two passes.
fn five_ranks() -> TempDir {
    let folder = tempdir().unwrap();
    for pass in 0..2 {
        counted(5, pass).write_ranks(&folder.path().join("raw"));
    }
    folder
}

/// Exports `inputs` alone and with `launch`, and requires the same rows. Returns how many kernels
/// each task wrote.
#[track_caller]
fn kernels_by_task(folder: &Path, launch: &str, inputs: &str) -> Vec<i64> {
    let alone = script(folder, &format!("report {inputs} -f parquet -o alone"));
    let messages = script(folder, &format!("{launch} {inputs} -f parquet -o shared"));
    let [expected, shared] = ["alone.parquet", "shared.parquet"].map(|name| folder.join(name));
    assert!(!contents(&expected).is_empty());
    assert_eq!(contents(&shared), contents(&expected));
    for part in ["wrote: ", "rocprof-rs: warning: "] {
        assert_eq!(messages.matches(part).count(), alone.matches(part).count(), "{messages}");
    }
    assert_eq!(hidden(folder), [""; 0]);
    parts(&shared, "kernels")
        .iter()
        .map(|part| part.metadata().file_metadata().num_rows())
        .collect()
}

#[test]
fn each_task_converts_its_ranks_with_all_their_passes() {
    let folder = five_ranks();
    assert_eq!(kernels_by_task(folder.path(), "tasks 7", "raw"), [3, 3, 3, 3, 3, 0, 0]);
    assert_eq!(kernels_by_task(folder.path(), "tasks 2", "raw"), [9, 6]);

    let dataset = folder.path().join("shared.parquet");
    let distinct = |table, columns| HashSet::<_>::from_iter(select(&dataset, table, columns));
    assert_eq!((distinct("kernels", "id").len(), distinct("kernels", "process_id").len()), (15, 5));
    assert_eq!(
        distinct("counters", "kernel_id process_id rank dispatch_index"),
        distinct("kernels", "id process_id rank dispatch_index")
    );
    assert_eq!(distinct("counters", "kernel_id name").len(), 15 * 4);
}

#[test]
fn a_task_reads_only_its_own_records() {
    let good = dispatch(0, 7, "k", "");
    let folder = raw(&[("rank0/7_results.txt", &*good), ("rank1/7_results.txt", "dispatch[x\n")]);
    let messages = script(folder.path(), "task 0 2 . -f parquet");
    assert!(messages.contains("when all 2 tasks") && !messages.contains("warning"), "{messages}");
    assert!(script(folder.path(), "task 1 2 . -f parquet").contains("rank1/7_results.txt:1"));
    assert_eq!(select(&folder.path().join("results.parquet"), "kernels", "rank"), ["0"]);
}

#[test]
fn flat_folders_are_divided_by_rank_or_by_process_if_that_is_safe() {
    let folder = five_ranks();
    let traced = Recipe { hip: true, roctx: true, ..counted(3, 0) };
    traced.write_ranks(&folder.path().join("traced"));
    script(
        folder.path(),
        "for pass in 0 1; do mkdir -p flat/input$pass; cp raw/*/input${pass}_*/* flat/input$pass; done
         rm flat/*/*.json traced/*/*/*.json
         for rank in 0 1 2; do mkdir -p hosts/$rank; cp traced/rank$rank/*/* hosts/$rank; done",
    );
    assert_eq!(kernels_by_task(folder.path(), "tasks 2", "flat/input0"), [9, 6]);
    assert_eq!(kernels_by_task(folder.path(), "tasks 2", "hosts"), [6, 3]);
    // Nothing tells which process of the second pass repeats which of the first.
    assert_eq!(kernels_by_task(folder.path(), "tasks 2", "flat"), [15, 0]);

    // The processes' descriptions do tell.
    for (pass, rank) in (0..2).flat_map(|pass| (0..5).map(move |rank| (pass, rank))) {
        let pid = 41_000 + pass * 1000 + rank * 10;
        let recorded = fs::read(fixture(RECORDED_RUN_JSON)).unwrap();
        let mut description: Value = serde_json::from_slice(&recorded).unwrap();
        (description["pid"], description["rank"]) = (pid.into(), rank.into());
        description["dispatches"]["written"] = 3.into();
        let path = folder.path().join(format!("flat/input{pass}/{pid}_run.json"));
        fs::write(path, description.to_string()).unwrap();
    }
    assert_eq!(kernels_by_task(folder.path(), "tasks 2", "flat"), [9, 6]);
}

#[test]
fn the_region_librarys_ranks_are_divided_and_each_is_read_once() {
    let folder = tempdir().unwrap();
    for rank in 0..3 {
        let copy = format!("cp -r '{}' out{rank}", fixture("stored/regions").display());
        script(folder.path(), &copy);
        let path = folder.path().join(format!("out{rank}/metadata.json"));
        let mut metadata: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
        metadata["omnitrace"]["metadata"]["info"]["rank"] = rank.into();
        fs::write(path, metadata.to_string()).unwrap();
    }
    let inputs = "out0 out1 out2 out1/perfetto-trace.proto";
    let kernels = kernels_by_task(folder.path(), "tasks 2", inputs);
    assert!(kernels[1] > 0 && kernels[0] == 2 * kernels[1], "{kernels:?}");
}

#[test]
fn other_tools_ranks_are_divided_even_if_the_dataset_is_among_them() {
    let mut files = Vec::new();
    for rank in 0..3 {
        let trace = kineto::TRACE.replace(r#""rank": 3"#, &format!(r#""rank": {rank}"#));
        files.push((format!("torch/{rank}.json"), trace));
        let set =
            rocprofv3::TRACE.map(|(name, text)| (format!("v3/rank{rank}/{name}"), text.into()));
        files.extend(set);
    }
    let folder = raw(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, text))));
    assert_eq!(kernels_by_task(&folder.path().join("torch"), "tasks 4", "."), [4, 4, 4, 0]);
    assert_eq!(kernels_by_task(&folder.path().join("v3"), "tasks 2", "."), [4, 2]);
}

#[test]
fn only_task_0_recovers_a_killed_process() {
    let (folder, killed) =
        (tempdir().unwrap(), repository().join("rust/cli/tests/recover/version-1"));
    let export = format!("cp -r '{}' out; tasks 3 out -f parquet", killed.display());
    let messages = script(folder.path(), &export);
    assert_eq!(messages.matches("without writing its results").count(), 1, "{messages}");
    assert_eq!(select(&folder.path().join("results.parquet"), "kernels", "rank"), ["1", "1"]);
}

#[test]
fn a_joined_file_goes_to_one_task() {
    let folder = tempdir().unwrap();
    counted(3, 0).write(&folder.path().join("raw"));
    assert_eq!(kernels_by_task(folder.path(), "tasks 2", "raw"), [9, 0]);
}

#[test]
fn task_0_converts_everything_if_the_launcher_gives_no_size() {
    let launch = "unsized() { for rank in 0 1; do PMIX_RANK=$rank report \"$@\"; done; }; unsized";
    assert_eq!(kernels_by_task(five_ranks().path(), launch, "raw"), [15]);
}

#[test]
fn a_shell_with_a_rank_and_a_terminal_converts_everything() {
    let launch = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 python3 -c '
import os, sys
terminal, device = os.openpty()
os.set_inheritable(terminal, True)
os.dup2(device, 0)
os.execv(sys.argv[1], sys.argv[1:])' \"$ROCPROF_RS\" report";
    assert_eq!(kernels_by_task(five_ranks().path(), launch, "raw"), [15]);
}

#[test]
fn other_outputs_are_of_the_whole_run() {
    let folder = five_ranks();
    script(
        folder.path(),
        "report raw -f csv,summary -o alone > alone.txt
         tasks 3 raw -f csv,summary,parquet -o shared > shared.txt
         cmp alone.csv shared.csv; cmp alone.txt shared.txt
         task 1 3 raw -o as-before; report raw -o all; cmp all.csv as-before.csv",
    );
    assert_eq!(select(&folder.path().join("shared.parquet"), "kernels", "id").len(), 15);
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

#[test]
fn under_open_mpi() {
    if !is_installed("mpirun.openmpi") {
        return skip("needs mpirun.openmpi, from the package openmpi-bin");
    }
    let launch = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca plm_rsh_agent false \
                  --mca oob_tcp_if_include lo -n 3 \"$ROCPROF_RS\" report";
    assert_eq!(kernels_by_task(five_ranks().path(), launch, "raw"), [6, 6, 3]);
}

#[test]
fn under_mpich() {
    if !is_installed("mpiexec.hydra") {
        return skip("needs mpiexec.hydra, from the package mpich");
    }
    let launch = "mpiexec.hydra -launcher fork -localhost 127.0.0.1 -n 3 \"$ROCPROF_RS\" report";
    assert_eq!(kernels_by_task(five_ranks().path(), launch, "raw"), [6, 6, 3]);
}
