//! The cost of a dispatch under rocprofv3, `rocprof-rs run`, and an sdk client that writes nothing.
//!
//! `docs/benchmarks.md` gives the method, and `scripts/benchmark-sdk` the arguments. Prints Markdown
//! tables. `ROCPROF_TEST_INSTALLATION` names an install prefix to measure instead of `build/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Instant;
use std::{env, fs, thread};

use rocprof_rocm_tests::{build_programs, installed};
use rocprof_test_support::{files_ending, number_after, read_run_infos, repository, run, spread};

const COUNTERS: &str = "SQ_WAVES SQ_INSTS_VALU SQ_INSTS_SALU SQ_INSTS_SMEM SQ_INSTS_LDS \
                        SQ_INSTS_VMEM_RD GRBM_COUNT GRBM_GUI_ACTIVE";
const HEADING: &str = "| Collecting | rocprofv3 | Ours | Floor | rocprofv3 / ours | Ours / floor | \
                       Ours - floor | Whole run of rocprofv3, s | Of ours, s |\n\
                       |---|--:|--:|--:|--:|--:|--:|--:|--:|";
const MEMORY_DISPATCHES: usize = 1_000_000;
const ROUNDS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Contender {
    Rocprofv3,
    Ours,
    Floor,
}

const CONTENDERS: [Contender; 3] = [Contender::Rocprofv3, Contender::Ours, Contender::Floor];

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Times,
    Counters,
    HipTrace,
}

#[derive(Clone, Copy)]
struct Load {
    subject: Subject,
    is_off: bool,
    dispatches: u64,
}

/// What goes before the program.
fn launcher(contender: Contender, Load { subject, is_off, .. }: Load) -> String {
    let off = |words| if is_off { words } else { "" };
    let by_subject = |times: &str, counters: String, hip: &str| match subject {
        Subject::Times => times.into(),
        Subject::Counters => counters,
        Subject::HipTrace => hip.into(),
    };
    let pmc = format!("--pmc {COUNTERS}");
    match contender {
        Contender::Rocprofv3 => {
            // Like ours, this includes the two calls that the compiler adds to each launch.
            let hip = "--hip-trace --kernel-trace --memory-copy-trace";
            let options = by_subject("--kernel-trace", pmc, hip);
            // rocprofv3 1.0 goes on counting outside the selected regions, but a filter stops it.
            let stop = if subject == Subject::Counters {
                "--kernel-include-regex absent"
            } else {
                "--selected-regions"
            };
            format!("rocprofv3 --output-format csv -d . {options} {} --", off(stop))
        }
        Contender::Ours => {
            let options = by_subject("--timestamp on", pmc, "--hip-trace");
            format!("rocprof-rs run --no-report -d . {options} {} --", off("--trace-start off"))
        }
        Contender::Floor => {
            let counters = format!("NULL_CLIENT_COUNTERS={}", COUNTERS.replace(' ', ","));
            let variables = by_subject("", counters, "NULL_CLIENT_HIP=1");
            let client = "ROCP_TOOL_LIBRARIES=$VGPU_BUILD/libnull_client.so";
            format!("env {client} {variables} {}", off("NULL_CLIENT_OFF=1"))
        }
    }
}

/// Runs a program that makes the load's dispatches, and checks that each was collected. Returns what
/// it has printed, and the seconds of the whole command.
fn profile(contender: Contender, load: Load, program: &str) -> (String, f64) {
    static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
        let prefix = env::var_os("ROCM_PATH").expect("ROCM_PATH names a ROCm prefix");
        build_programs(&Path::new(&prefix).canonicalize().unwrap(), None)
    });
    static OURS: LazyLock<PathBuf> = LazyLock::new(|| {
        let prefix = env::var_os("ROCPROF_TEST_INSTALLATION");
        prefix.map_or_else(|| installed().clone(), |prefix| Path::new(&prefix).join("bin"))
    });
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(repository().join("test/virtual-gpu/run"));
    command.args(["sh", "-c", &format!("exec {} {program}", launcher(contender, load))]);
    command.env("PATH", format!("{}:{}", OURS.display(), env::var("PATH").unwrap()));
    command.env("VGPU_BUILD", &*PROGRAMS).env("VGPU_KERNEL_NS", "0").current_dir(folder.path());
    let start = Instant::now();
    let finished = run(&mut command);
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(finished.status, 0, "{contender:?}: {finished:?}");

    let lines = |ending| -> u64 {
        let count = |path| fs::read(path).unwrap().iter().filter(|&&it| it == b'\n').count() as u64;
        files_ending(folder.path(), ending).into_iter().map(count).sum()
    };
    let collected = match (contender, load.subject) {
        (Contender::Floor, _) => number_after(&finished.stdout, "completed=") as u64,
        (Contender::Ours, Subject::HipTrace) => lines("hcc_ops_trace.txt"),
        (Contender::Ours, _) => read_run_infos(folder.path())[0].dispatches.written,
        (_, Subject::Counters) => lines("counter_collection.csv").saturating_sub(1) / 8,
        (_, _) => lines("kernel_trace.csv").saturating_sub(1),
    };
    let expected = if load.is_off { 0 } else { load.dispatches };
    assert_eq!(collected, expected, "{contender:?}: {finished:?}");
    (finished.stdout, seconds)
}

/// Microseconds for each dispatch in the program's loop, and the seconds of the whole command.
fn cost(contender: Contender, load: Load) -> [f64; 2] {
    let count = load.dispatches;
    let program = if load.subject == Subject::HipTrace {
        // Our client stops the sdk's tracing once it has been off for a second.
        let pause_ms = if load.is_off && contender == Contender::Ours { 1200 } else { 0 };
        format!("hip_script launch 1 sync sleep {pause_ms} time {}", count - 1)
    } else {
        format!("hsa_workload batch=64 sizes=1000 report=1 dispatches={count}")
    };
    let (printed, seconds) = profile(contender, load, &program);
    [number_after(&printed, "wall_ns=") / 1000.0, seconds]
}

fn compare_costs(rounds: usize) {
    println!("Microseconds per dispatch: the median of {rounds} rounds, and the quartiles.\n");
    println!("{HEADING}");
    for (name, subject, is_off, dispatches) in [
        ("Times", Subject::Times, false, 40_000),
        ("8 counters", Subject::Counters, false, 4_000),
        ("A HIP trace", Subject::HipTrace, false, 30_000),
        ("Off, with 8 counters", Subject::Counters, true, 4_000),
        ("Off for over a second, with a HIP trace", Subject::HipTrace, true, 60_000),
    ] {
        // The contenders take turns, and a ratio is of one round, so that drift cancels.
        let round = |_| CONTENDERS.map(|it| cost(it, Load { subject, is_off, dispatches }));
        let rounds: Vec<_> = (0..rounds).map(round).collect();
        let costs = || rounds.iter().map(|round| round.map(|[microseconds, _]| microseconds));
        let times = [0, 1, 2].map(|at| spread(costs().map(|round| round[at]), 1)).join(" | ");
        let gain = spread(costs().map(|[amd, ours, _]| amd / ours), 2);
        let excess = spread(costs().map(|[_, ours, floor]| ours / floor), 2);
        let added = spread(costs().map(|[_, ours, floor]| ours - floor), 1);
        let whole = [0, 1].map(|at| spread(rounds.iter().map(|round| round[at][1]), 2)).join(" | ");
        println!("| {name} | {times} | {gain} | {excess} | {added} | {whole} |");
    }
}

/// The sdk needs far more memory while it starts than afterwards, so the peak would hide any growth.
fn compare_memory(dispatches: usize) {
    let (first, rest) = (dispatches / 10, dispatches - dispatches / 10);
    println!("Resident memory while a HIP program's kernels are timed.\n");
    println!(
        "| Client | MB after {first} | MB after {dispatches} | Bytes for each dispatch between |"
    );
    println!("|---|--:|--:|--:|");
    let load = Load { subject: Subject::Times, is_off: false, dispatches: dispatches as u64 };
    let program = &format!("hip_script time {first} sync memory time {rest} sync memory");
    // Their speed does not matter here, so they run at the same time.
    let printed = thread::scope(|scope| {
        CONTENDERS
            .map(|it| scope.spawn(move || profile(it, load, program).0))
            .map(|it| it.join().unwrap())
    });
    for (contender, printed) in CONTENDERS.iter().zip(printed) {
        let readings = printed.lines().filter(|line| line.starts_with("resident_kb="));
        let bytes = Vec::from_iter(readings.map(|line| number_after(line, "=") * 1024.0));
        let (early, late) = (bytes[0] / 1e6, bytes[1] / 1e6);
        let growth = (bytes[1] - bytes[0]) / rest as f64;
        println!("| {contender:?} | {early:.1} | {late:.1} | {growth:.1} |");
    }
}

fn main() {
    let argument = |at, default| env::args().nth(at).map_or(default, |it| it.parse().unwrap());
    if let rounds @ 1.. = argument(1, ROUNDS) {
        compare_costs(rounds);
        println!();
    }
    if let dispatches @ 1.. = argument(2, MEMORY_DISPATCHES) {
        compare_memory(dispatches);
    }
}
