//! `--sample`, `--mpi` and `--regions`.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::Once;

use rocprof_test_support::{build_target, files_ending, repository, skip};
use serde_json::Value;

use crate::harness::{Job, job_with, prefix};

/// `$SIM idling.sim` waits for the rest of its script, which `feed [COMMAND]` gives it through a pipe.
/// That has two kernels, whose times on ROCm's clock are the beginning and the end of the wait.
const IDLING: &[u8] = b"kernel k k\ninit\nqueue\nsleep 200\ninclude pipe\n";
const FEED: &str = r#"mkfifo pipe
    kernel() {
        read -r seconds _ < /proc/uptime; now=${seconds/./}0000
        echo "dispatch k times=${now}001,${now}002,${now}500,${now}501"
    }
    feed() { { first=$(kernel); sleep 0.5; printf '%s\n' "$first" "$(kernel)" settle "$*"; } > pipe; }
"#;

/// Rank 1 is late for each collective.
const RANKS: &[u8] = b"import time
from array import array
from mpi4py import MPI
def load():
    time.sleep(0.04)
for step in range(10):
    if MPI.COMM_WORLD.rank == 1:
        load()
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array('d', [1]))
";

/// Both the parent and a forked worker mark a region.
const WORKER: &[u8] = b"import ctypes, os, time
def work(name):
    ctypes.CDLL(None).omnitrace_user_push_region(name)
    time.sleep(0.2)
    ctypes.CDLL(None).omnitrace_user_pop_region(name)
if os.fork() == 0:
    work(b'child')
    os._exit(0)
work(b'parent')
os.wait()
";

fn job(script: &str) -> Job {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let build = build_target("regions", None);
        for name in ["libomnitrace-user.so.1.11", "librocprof-regions.so.1"] {
            symlink(build.join(name), prefix().join("lib").join(name)).unwrap();
        }
    });
    let files = [("idling.sim", IDLING), ("ranks.py", RANKS), ("worker.py", WORKER)];
    job_with(&files, &format!("{FEED}{script}"))
}

fn summary(job: &Job, name: &str) -> Value {
    job.read(&format!("{name}.summary.json")).parse().unwrap()
}

#[track_caller]
fn row<'a>(summary: &'a Value, table: &str, field: &str, start: &str) -> &'a Value {
    let mut rows = summary[table].as_array().unwrap_or_else(|| panic!("{summary:#}")).iter();
    let found = rows.find(|row| row[field].as_str().is_some_and(|text| text.starts_with(start)));
    found.unwrap_or_else(|| panic!("no {start} in {:#}", summary[table]))
}

#[test]
fn samples_join_the_kernels_and_report_gives_the_same_later() {
    let job = job("feed & OMNITRACE_USE_ROCTRACER=on OMNITRACE_OUTPUT_PATH=elsewhere \
         run --stats --sample -d raw -f summary-json $SIM idling.sim &&
         rocprof-rs report raw -f summary-json -o later");
    assert_eq!(job.ends_with(0).times_printed("] wrote "), 0, "{}", job.text());
    assert_eq!([job.names("", "omnitrace"), job.names("", "elsewhere")].concat(), [""; 0]);
    let now = summary(&job, "results");
    assert_eq!(now, summary(&job, "later"));
    let text = row(&now, "findings", "kind", "host_work")["text"].as_str().unwrap();
    assert!(text.contains("function '") && !text.contains("read'"), "{text}");
}

#[test]
fn only_the_first_pass_is_sampled() {
    let job = job(
        "run --timestamp on --sample-rate 100 --pmc C0 C1 C2 -d raw -f summary-json app sleep 200",
    );
    assert_eq!(job.ends_with(0).starts(), 2);
    let [trace] = &files_ending(&job.path("raw"), ".proto")[..] else { panic!("{}", job.text()) };
    assert!(trace.to_str().unwrap().contains("/input0_results_"));
    assert_eq!(job.column("results.csv", "C2").len(), 4);
}

#[test]
fn a_killed_process_keeps_its_samples() {
    let job = job("feed raise 9 & run --stats --sample -f summary-json $SIM idling.sim");
    let summary = summary(job.ends_with(128 + 9), "results");
    let text = row(&summary, "findings", "kind", "host_work")["text"].as_str().unwrap();
    assert!(text.contains("function '"), "{text}");
    assert_eq!(files_ending(&job.path("tmp"), ".samples").len(), 0);
}

#[test]
fn a_forked_worker_that_skips_its_exit_handlers_gives_a_clean_run() {
    let job = job("run --stats --regions -f summary-json /usr/bin/python3 worker.py");
    assert_eq!(job.ends_with(0).times_printed("did not exit"), 0, "{}", job.text());
    let summary = summary(&job, "results");
    for name in ["parent", "child"] {
        assert_eq!(row(&summary, "ranges", "name", name)["calls"], 1);
    }
    assert_eq!(job.names("tmp", "rpl_data"), [""; 0]);
}

#[test]
fn a_program_without_mpi_gets_a_warning() {
    job("run --stats --mpi app").ends_with(0).prints("--mpi saw no call");
}

#[test]
fn a_rate_must_be_one_that_a_kernel_can_give() {
    job("run --sample-rate 0 app").ends_with(2).prints("--sample-rate");
}

/// `launch` starts two ranks.
fn check_mpi4py(launcher: &str, launch: &str) {
    let packages = repository().join("build/mpi4py");
    if !packages.is_dir() || Command::new(launcher).arg("--version").output().is_err() {
        return skip(&format!("needs {launcher} and mpi4py: run scripts/setup-tests"));
    }
    let job = job(&format!(
        "export PYTHONPATH='{}'; python=$(python3 -c 'import sys; print(sys.executable)')
         {launch} $python ranks.py",
        packages.display()
    ));
    assert_eq!(job.ends_with(0).times_printed("unrecorded"), 0, "{}", job.text());
    assert_eq!(job.times_printed("saw no call"), 0);
    let summary = summary(&job, "results");
    assert_eq!(row(&summary, "mpi_calls", "name", "MPI_Allreduce")["calls"], 20);
    let text = row(&summary, "findings", "kind", "late_rank")["text"].as_str().unwrap();
    assert!(text.contains("(rank 1,") && text.contains("in MPI calls"), "{text}");
}

#[test]
fn mpi4py_under_open_mpi() {
    let launch = "OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1 run --stats --mpi --sample -f summary-json \
                  mpirun.openmpi --allow-run-as-root --oversubscribe -n 2";
    check_mpi4py("mpirun.openmpi", launch);
}

#[test]
fn mpi4py_under_mpich() {
    // Debian gives MPICH's library another name than the one that mpi4py's wheel asks for.
    let launch = "ln -s /usr/lib/*/libmpich.so.12 libmpi.so.12
        LD_LIBRARY_PATH=$PWD MPI4PY_MPIABI=mpich run --stats --mpi -f summary-json \
        mpiexec.hydra -launcher fork -localhost 127.0.0.1 -n 2";
    check_mpi4py("mpiexec.hydra", launch);
}
