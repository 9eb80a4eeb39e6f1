//! The cost of a dispatch under AMD's tool library, ours, and one that writes nothing.
//!
//! `docs/benchmarks.md` gives the method. Prints a Markdown table.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rocprof_rocm_tests::{Tool, installed, stack};
use rocprof_test_support::{
    files_ending, number_after, preload_library, read_records, read_run_infos, run, spread,
};

const COUNTERS: &str = "SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS,\
                        SQ_INSTS_VMEM_RD,GRBM_COUNT,GRBM_GUI_ACTIVE";
const HEADING: &str = "| Collecting | Threads | AMD | Ours | Floor | AMD / ours | Ours / floor |\n\
                       |---|--:|--:|--:|--:|--:|--:|";
/// As many counters as [`COUNTERS`] in each, and from the same blocks.
const OTHER_SETS: [&str; 3] = [
    "SQ_INSTS_VMEM_WR,SQ_INSTS_FLAT,SQ_INSTS_GDS,SQ_WAIT_INST_LDS,SQ_ACTIVE_INST_VALU,\
     SQ_INST_CYCLES_SALU,GRBM_CP_BUSY,GRBM_SPI_BUSY",
    "SQ_THREAD_CYCLES_VALU,SQ_LDS_BANK_CONFLICT,SQ_BUSY_CYCLES,SQ_CYCLES,SQ_INSTS_MFMA,\
     SQ_INSTS_BRANCH,GRBM_TA_BUSY,GRBM_TC_BUSY",
    "SQ_WAVE_CYCLES,SQ_WAIT_ANY,SQ_WAIT_INST_ANY,SQ_ACTIVE_INST_ANY,SQ_INSTS_SENDMSG,\
     SQ_INSTS_VSKIPPED,GRBM_CPC_BUSY,GRBM_CPF_BUSY",
];
const ROTATION_HEADING: &str = "| Launch sizes | Threads | One set | Four sets | Floor | Four sets / one |\n\
                                |---|--:|--:|--:|--:|--:|";
const OFF_HEADING: &str = "| Would collect | Threads | Outside a range | In a delay | Floor | \
                           Range / floor | Delay / floor |\n|---|--:|--:|--:|--:|--:|--:|";
const RUN_HEADING: &str = "| Not profiled | `rocprof --hip-trace` | `rocprof-rs run` | AMD / ours | \
                           Ours / not profiled |\n|--:|--:|--:|--:|--:|";
/// Each table with its name on the command line.
const TABLES: [(&str, fn()); 4] = [
    ("libraries", compare_libraries),
    ("rotation", compare_rotation),
    ("off", compare_while_off),
    ("run", compare_plain_run),
];
const DISPATCHES: u64 = 32_000;

static ROUNDS: LazyLock<usize> = LazyLock::new(|| {
    std::env::var("ROCPROF_TEST_REPEAT").map_or(31, |count| count.parse().unwrap())
});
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
    counters: &'static str,
    threads: u64,
    /// How many launch sizes there are; 0 if none repeats.
    sizes: u64,
    /// Whether the other sets take turns with `counters`.
    rotates: bool,
}

/// Microseconds per dispatch, from a run in which every dispatch was collected.
fn profile(contender: Contender, load: Load) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let Load { counters, threads, sizes, rotates } = load;
    let input = match rotates {
        true => format!("name=\"{counters},{}\" set=8,8,8 rotate=on", OTHER_SETS.join(",")),
        false => format!("name=\"{counters}\""),
    };
    fs::write(folder.path().join("input.xml"), format!("<metric {input} ></metric>")).unwrap();
    let tool = match contender {
        Contender::Floor => {
            format!("ROCP_TOOL_LIB=$programs/libnull_tool.so NULL_TOOL_COUNTERS={counters}")
        }
        _ => format!(
            "ROCP_INPUT=input.xml ROCP_OUTPUT_DIR=. ROCP_TIMESTAMP_ON={}",
            u8::from(counters.is_empty())
        ),
    };
    let script = format!(
        "VGPU_KERNEL_NS=0 $profiled {tool} \
         hsa_workload batch=64 report=1 threads={threads} sizes={sizes} dispatches={}",
        DISPATCHES / threads
    );
    let prefix = if contender == Contender::Ours { Tool::Ours } else { Tool::Amd };
    let finished =
        run(stack().shell(prefix, folder.path(), &script).env("programs", &stack().programs));
    if finished.status > 128 && contender != Contender::Ours {
        // A rare crash of a peer need not cost the whole benchmark; one of ours does.
        eprintln!("{contender:?} crashed, and runs again: {}", finished.stderr.trim());
        assert!(PEER_CRASHES.fetch_add(1, Relaxed) < 5, "too many crashes");
        return profile(contender, load);
    }
    assert_eq!(finished.status, 0, "{contender:?}: {finished:?}");
    if contender != Contender::Floor {
        let records = read_records(folder.path());
        assert_eq!(records.len() as u64, DISPATCHES);
        let first_names = records.iter().map(|it| it.counters.first().map(|(name, _)| name));
        assert_eq!(first_names.collect::<HashSet<_>>().len(), if rotates { 4 } else { 1 });
    } else if !counters.is_empty() {
        assert!(finished.stdout.contains(&format!("completed={DISPATCHES} wrong=0")));
    }
    number_after(&finished.stdout, "wall_ns=") / 1000.0
}

fn compare_rotation() {
    println!("{ROTATION_HEADING}");
    for (name, sizes) in [("10", 10), ("All different", 0)] {
        for threads in [1, 4] {
            let cases =
                [(Contender::Ours, false), (Contender::Ours, true), (Contender::Floor, false)];
            let load = |rotates| Load { counters: COUNTERS, threads, sizes, rotates };
            let round = |_| cases.map(|(contender, rotates)| profile(contender, load(rotates)));
            let rounds: Vec<[f64; 3]> = (0..*ROUNDS).map(round).collect();
            let times = [0, 1, 2].map(|place| spread(rounds.iter().map(|round| round[place]), 1));
            let ratio = spread(rounds.iter().map(|[one, four, _]| four / one), 2);
            println!("| {name} | {threads} | {} | {ratio} |", times.join(" | "));
        }
    }
}

/// Microseconds per dispatch while collection is off for the reason that `off` sets, or under the
/// floor if there is none. The HIP program is also traced, except under the floor.
fn while_off(is_hip: bool, threads: u64, off: Option<&str>) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input.xml"), format!("<metric name={COUNTERS} ></metric>"))
        .unwrap();
    let lib = "$ROCM_PATH/lib";
    let tracer = format!(
        "ROCTRACER_DOMAIN=hip ROCP_FLUSH_RATE=100000 LD_PRELOAD=$preload:{lib}/libroctracer64.so \
         HSA_TOOLS_LIB=\"{lib}/roctracer/libroctracer_tool.so {lib}/librocprofiler64.so.1\""
    );
    let tool = match off {
        None => "ROCP_TOOL_LIB=$programs/libnull_tool.so NULL_TOOL_OFF=1".into(),
        Some(off) if is_hip => format!("{off} {tracer}"),
        Some(off) => format!("{off} LD_PRELOAD=$preload"),
    };
    let program = match is_hip {
        true => format!("hip_script launch 1 sync time {DISPATCHES}"),
        false => format!(
            "hsa_workload batch=64 report=1 threads={threads} dispatches={}",
            DISPATCHES / threads
        ),
    };
    let script = format!(
        "VGPU_KERNEL_NS=0 $profiled ROCP_INPUT=input.xml ROCP_OUTPUT_DIR=. {tool} {program}"
    );
    static PRELOAD: LazyLock<PathBuf> = LazyLock::new(preload_library);
    let mut shell = stack().shell(Tool::Ours, folder.path(), &script);
    let finished = run(shell.env("programs", &stack().programs).env("preload", &*PRELOAD));
    assert_eq!(finished.status, 0, "{finished:?}");
    if off.is_some() {
        let counts = read_run_infos(folder.path())[0].dispatches;
        assert!(counts.filtered >= DISPATCHES && counts.written == 0, "{counts:?}");
        assert_eq!(files_ending(folder.path(), "_trace_periods.txt").len(), usize::from(is_hip));
        assert!(files_ending(folder.path(), "_hip_api_trace.txt").is_empty());
    }
    number_after(&finished.stdout, "wall_ns=") / 1000.0
}

fn compare_while_off() {
    println!("{OFF_HEADING}");
    let delay = format!("ROCP_WINDOW={0}:{0}", u64::MAX);
    for (name, is_hip, threads) in [
        ("8 counters", false, 1),
        ("8 counters", false, 4),
        ("8 counters and a HIP trace", true, 1),
    ] {
        let cases = [Some("ROCP_IN_RANGE=absent"), Some(&delay), None];
        let round = |_| cases.map(|off| while_off(is_hip, threads, off));
        let rounds: Vec<[f64; 3]> = (0..*ROUNDS).map(round).collect();
        let times = [0, 1, 2].map(|place| spread(rounds.iter().map(|round| round[place]), 2));
        let ratios = [0, 1].map(|place| spread(rounds.iter().map(|it| it[place] / it[2]), 2));
        println!("| {name} | {threads} | {} | {} |", times.join(" | "), ratios.join(" | "));
    }
}

/// Microseconds per launch of a HIP program behind `profiler`, which must trace every kernel.
fn launch_behind(profiler: &str) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "PATH=$bin:$PATH VGPU_KERNEL_NS=0 {profiler} hip_script launch 1 sync time {DISPATCHES}"
    );
    let mut shell = stack().shell(Tool::Amd, folder.path(), &script);
    // `true` takes the place of rocprof's Python step, which comes after the measured time.
    let finished = run(shell.env("bin", installed()).env("ROCP_PYTHON_VERSION", "true"));
    assert_eq!(finished.status, 0, "{finished:?}");
    let traces = files_ending(folder.path(), "_hcc_ops_trace.txt");
    let count = |path| fs::read_to_string(path).unwrap().matches("step").count() as u64;
    let expected = if profiler.is_empty() { 0 } else { DISPATCHES + 1 };
    assert_eq!(traces.iter().map(count).sum::<u64>(), expected, "{finished:?}");
    number_after(&finished.stdout, "wall_ns=") / 1000.0
}

fn compare_plain_run() {
    println!("{RUN_HEADING}");
    let cases = ["", "rocprof --hip-trace -d raw", "rocprof-rs run --no-report -d raw"];
    let rounds: Vec<[f64; 3]> = (0..*ROUNDS).map(|_| cases.map(launch_behind)).collect();
    let times = [0, 1, 2].map(|place| spread(rounds.iter().map(|round| round[place]), 1));
    let gain = spread(rounds.iter().map(|[_, amd, ours]| amd / ours), 2);
    let excess = spread(rounds.iter().map(|[alone, _, ours]| ours / alone), 2);
    println!("| {} | {gain} | {excess} |", times.join(" | "));
}

fn main() {
    let table = |name: String| match TABLES.into_iter().find(|table| table.0 == name) {
        Some(table) => table,
        None => panic!("there is no table {name:?}, only {:?}", TABLES.map(|table| table.0)),
    };
    let named: Vec<_> = std::env::args().skip(1).map(table).collect();
    println!("Microseconds per dispatch: the median of {} rounds, and the quartiles.", *ROUNDS);
    for (_, print) in if named.is_empty() { TABLES.into() } else { named } {
        println!();
        print();
    }
}

fn compare_libraries() {
    println!("{HEADING}");
    for (name, counters) in [("8 counters", COUNTERS), ("Timestamps", "")] {
        for threads in [1, 4] {
            // The contenders take turns, and a ratio is of one round, so that drift cancels.
            let load = Load { counters, threads, sizes: 0, rotates: false };
            let round = |_| CONTENDERS.map(|it| profile(it, load));
            let rounds: Vec<[f64; 3]> = (0..*ROUNDS).map(round).collect();
            let times = [0, 1, 2].map(|place| spread(rounds.iter().map(|round| round[place]), 1));
            let gain = spread(rounds.iter().map(|[amd, ours, _]| amd / ours), 1);
            let excess = spread(rounds.iter().map(|[_, ours, floor]| ours / floor), 2);
            println!("| {name} | {threads} | {} | {gain} | {excess} |", times.join(" | "));
        }
    }
}
