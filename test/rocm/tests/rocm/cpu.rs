//! `--sample`, `--mpi` and `--regions`, with real HIP, MPI and Python.

use std::fs;
use std::process::Command;

use rocprof_rocm_tests::{installed, stack};
use rocprof_test_support::{repository, skip};
use serde_json::Value;

use crate::job::{Job, on_virtual_gpu};

const STEPS: u64 = 20;

/// In `script`, `$profile` starts a run, and `$training` and `$solver` are the two programs.
fn job(script: &str) -> Job {
    crate::run::job(&format!(
        "export VGPU_KERNEL_NS=2000000 VGPU_GPUS=2 PYTHONPATH={0}/build/mpi4py
         profile='rocprof-rs run --hip-trace --roctx-trace -d raw -f summary-json'
         sources={0}/test/rocm/tests/rocm; kernels={1}/gfx90a.hsaco; prefix={2}/..
         training=\"$(python3 -c 'import sys; print(sys.executable)') $sources/training.py $kernels\"
         solver=\"./solver $kernels\"
         {script}",
        repository().display(),
        stack().programs.display(),
        installed().display()
    ))
}

fn summary(job: &Job, name: &str) -> Value {
    let text = fs::read_to_string(job.path().join(format!("{name}.summary.json")));
    text.unwrap_or_else(|_| panic!("{}", job.text())).parse().unwrap()
}

#[track_caller]
fn row<'a>(summary: &'a Value, table: &str, field: &str, text: &str) -> &'a Value {
    let found = summary[table].as_array().unwrap().iter().find(|row| row[field] == text);
    found.unwrap_or_else(|| panic!("no {text} in {:#}", summary[table]))
}

#[track_caller]
fn assert_finding_says(summary: &Value, kind: &str, words: &str) {
    let text = &row(summary, "findings", "kind", kind)["text"];
    assert!(text.as_str().unwrap().contains(words), "{text}");
}

/// A kernel is inside its region only if the two are of one process, and their clocks agree to
/// within some microseconds.
#[track_caller]
fn assert_joined(summary: &Value, ranks: u64) {
    let launch = row(summary, "ranges", "name", "launch");
    assert_eq!([&launch["calls"], &launch["operations"]], [ranks * STEPS; 2]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn pythons_function_is_named_however_the_program_ends() {
    if !on_virtual_gpu() {
        return;
    }
    for (ending, status) in
        [("exit", 0), ("_exit", 0), ("exec", 0), ("worker", 0), ("SIGTERM", 143), ("SIGKILL", 137)]
    {
        let job = job(&format!(
            "$profile --sample $training {ending}; status=$?
             rocprof-rs report $PWD/raw -f summary-json -o later; exit $status"
        ));
        let now = summary(job.ends_with(status), "results");
        assert_eq!(job.text().contains("rocprof-rs: warning"), status != 0, "{}", job.text());
        assert_eq!(now, summary(&job, "later"));
        assert_joined(&now, 1);
        assert_eq!(row(&now, "ranges", "name", "step")["calls"], STEPS);
        assert_finding_says(&now, "host_work", "function 'load_batch (training.py)'");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_clocks_agree_on_a_machine_that_has_been_suspended() {
    let unshare = "unshare --map-root-user --time --boottime 100000 --fork";
    let tried = Command::new("sh").args(["-c", &format!("{unshare} true")]).output().unwrap();
    if !tried.status.success() {
        return skip("needs time namespaces");
    }
    if on_virtual_gpu() {
        let job = job(&format!("{unshare} $profile --regions $training exit"));
        assert_joined(&summary(job.ends_with(0), "results"), 1);
    }
}

fn check_ranks(script: &str, function: &str) {
    let job = job(script);
    let summary = summary(job.ends_with(0), "results");
    assert!(!job.text().contains("rocprof-rs: warning"), "{}", job.text());
    assert_joined(&summary, 2);
    assert_eq!(row(&summary, "mpi_calls", "name", "MPI_Barrier")["calls"], 2 * STEPS);
    for words in ["(rank 1,", "in MPI calls"] {
        assert_finding_says(&summary, "late_rank", words);
    }
    assert_finding_says(&summary, "host_work", function);
    let gpus = summary["gpus"].as_array().unwrap().iter();
    let in_mpi_ns = gpus.filter_map(|gpu| gpu["idle_by_cause"]["rank"].as_u64()).max();
    assert!(in_mpi_ns > Some(STEPS * 15_000_000), "{:#}", summary["gpus"]);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_late_rank_of_a_program_that_is_linked_with_the_region_library() {
    if on_virtual_gpu() {
        let script = "mpicc -g $sources/solver.c -o solver -I$prefix/include -L$prefix/lib \
                      -L$ROCM_PATH/lib -lomnitrace-user -lamdhip64 &&
                      mpirun -n 2 $profile --sample --mpi $solver";
        check_ranks(script, "function 'read_input'");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_late_rank_of_mpi4py_under_open_mpi_and_mpich() {
    let mpich = "ln -s /usr/lib/*/libmpich.so.12 libmpi.so.12
                 LD_LIBRARY_PATH+=:$PWD MPI4PY_MPIABI=mpich $profile --sample --mpi \
                 mpiexec.hydra -launcher fork -localhost 127.0.0.1";
    for launch in ["$profile --sample --mpi mpirun", mpich].iter().filter(|_| on_virtual_gpu()) {
        check_ranks(&format!("{launch} -n 2 $training mpi"), "function 'load_batch (training.py)'");
    }
}
