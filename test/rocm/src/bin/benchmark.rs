//! The cost of a dispatch under AMD's tool library, ours, and one that writes nothing.
//!
//! `docs/benchmarks.md` gives the method. Prints Markdown tables.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::{Finished, read_records, run};

const COUNTERS: &str = "SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS,\
                        SQ_INSTS_VMEM_RD,GRBM_COUNT,GRBM_GUI_ACTIVE";
const HEADING: &str = "| Collecting | Threads | AMD | Ours | Floor | AMD / ours | Ours / floor |\n\
                       |---|--:|--:|--:|--:|--:|--:|";
const ROUNDS: usize = 15;
const TIMED_DISPATCHES: u64 = 32_000;
/// Two counted runs, whose difference leaves out starting and warming up.
const COUNTED_DISPATCHES: [u64; 2] = [2_560, 12_800];

static PEER_CRASHES: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Contender {
    Amd,
    Ours,
    Floor,
}

const CONTENDERS: [Contender; 3] = [Contender::Amd, Contender::Ours, Contender::Floor];

#[derive(Clone, Copy)]
struct Load {
    name: &'static str,
    counters: &'static str,
    threads: u64,
}

/// Runs the workload under `wrapper`, and checks that every dispatch was collected.
fn profile(contender: Contender, load: Load, dispatches: u64, wrapper: &str) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let Load { counters, threads, .. } = load;
    fs::write(folder.path().join("input.xml"), format!("<metric name=\"{counters}\"></metric>"))
        .unwrap();
    let tool = match contender {
        // Reuse needs timestamps, so the floor always has them.
        Contender::Floor => format!(
            "ROCP_TOOL_LIB=$programs/libnull_tool.so NULL_TOOL_MODE=reuse \
             NULL_TOOL_COUNTERS={counters} ROCP_TIMESTAMP_ON=1"
        ),
        _ => format!(
            "ROCP_INPUT=input.xml ROCP_OUTPUT_DIR=. ROCP_TIMESTAMP_ON={}",
            u8::from(counters.is_empty())
        ),
    };
    let script = format!(
        "VGPU_KERNEL_NS=0 $profiled {tool} {wrapper} \
         hsa_workload batch=64 report=1 threads={threads} dispatches={}",
        dispatches / threads
    );
    let prefix = if contender == Contender::Ours { Tool::Ours } else { Tool::Amd };
    let finished =
        run(stack().shell(prefix, folder.path(), &script).env("programs", &stack().programs));
    if finished.status > 128 && contender != Contender::Ours {
        // A rare crash of a peer need not cost the whole benchmark; one of ours does.
        eprintln!("{contender:?} crashed, and runs again: {}", finished.stderr.trim());
        assert!(PEER_CRASHES.fetch_add(1, Relaxed) < 5, "too many crashes");
        return profile(contender, load, dispatches, wrapper);
    }
    assert_eq!(finished.status, 0, "{contender:?}: {finished:?}");
    if contender != Contender::Floor {
        assert_eq!(read_records(folder.path()).len() as u64, dispatches);
    }
    finished
}

fn number_after(text: &str, label: &str) -> f64 {
    let rest = text.split(label).nth(1).unwrap_or_else(|| panic!("no {label} in {text}"));
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

/// Each contender's microseconds per dispatch, sorted. They take turns, so that drift is shared.
fn wall_times(load: Load) -> [Vec<f64>; 3] {
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for (contender, times) in CONTENDERS.into_iter().zip(&mut times) {
            let finished = profile(contender, load, TIMED_DISPATCHES, "");
            times.push(number_after(&finished.stdout, "wall_ns=") / 1000.0);
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    times
}

/// Counts inside the host's two callbacks only. ROCr and the virtual GPU spin outside them, for a
/// time that depends on the scheduler.
fn instructions(contender: Contender, load: Load) -> f64 {
    let untimed = contender == Contender::Amd && !load.counters.is_empty();
    let handler = if untimed { "Context" } else { "Tracker" };
    let callgrind = format!(
        "valgrind --tool=callgrind --fair-sched=yes --callgrind-out-file=/dev/null \
         '--toggle-collect=rocprofiler::InterceptQueue::OnSubmitCB(*' \
         '--toggle-collect=rocprofiler::{handler}::Handler(*'"
    );
    let [few, many] = COUNTED_DISPATCHES.map(|dispatches| {
        number_after(&profile(contender, load, dispatches, &callgrind).stderr, "Collected :")
    });
    assert!(few > 0.0, "instructions cannot be counted, because the host has no symbols");
    (many - few) / (COUNTED_DISPATCHES[1] - COUNTED_DISPATCHES[0]) as f64
}

fn main() {
    let loads = [("8 counters", COUNTERS), ("Timestamps", "")]
        .map(|(name, counters)| [1, 4].map(|threads| Load { name, counters, threads }));

    println!(
        "Microseconds per dispatch: the median of {ROUNDS} runs, and in brackets the fastest.\n"
    );
    println!("{HEADING}");
    for &load in loads.as_flattened() {
        let times = wall_times(load);
        let [median, fastest] = [ROUNDS / 2, 0].map(|rank| {
            let [amd, ours, floor] = times.each_ref().map(|times| times[rank]);
            [amd, ours, floor, amd / ours, ours / floor]
        });
        let cells: Vec<_> =
            median.iter().zip(fastest).map(|(a, b)| format!("{a:.1} ({b:.1})")).collect();
        println!("| {} | {} | {} |", load.name, load.threads, cells.join(" | "));
    }

    println!("\nInstructions per dispatch, inside the host's callbacks.\n");
    println!("{HEADING}");
    for &load in loads.as_flattened() {
        let [amd, ours, floor] = CONTENDERS.map(|contender| instructions(contender, load));
        let (Load { name, threads, .. }, gain, excess) = (load, amd / ours, ours / floor);
        println!(
            "| {name} | {threads} | {amd:.0} | {ours:.0} | {floor:.0} | {gain:.1} | {excess:.1} |"
        );
    }
}
