//! Times `rocprof-rs tblextr` beside `tblextr.py` and beside a plain read and write of the same
//! bytes. `scripts/benchmark-report` runs it, and `docs/benchmarks.md` has the method.

mod analyze;
mod inputs;
mod parquet;
mod ranks;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use rocprof_report_tests::compare::file_names;
use rocprof_report_tests::synthetic::Recipe;
use rocprof_report_tests::{command, tblextr};
use rocprof_test_support::{Cost, measure, with_spread};

const REPEATS: usize = 5;
/// For ten times as many records.
const LONG_REPEATS: usize = 3;
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Case {
    Counters(u64),
    Statistics,
    HipTrace,
}

impl Case {
    fn recipe(self, records: u64) -> Recipe {
        let dispatches = Recipe { launches: records, counters: 8, ..Recipe::default() };
        match self {
            Self::Counters(counters) => Recipe { counters, ..dispatches },
            Self::Statistics => Recipe { timestamps: true, ..dispatches },
            // Sixteen launches make 86 lines, with their calls, copies, ranges and waits.
            Self::HipTrace => {
                Recipe { launches: records * 16 / 86, hip: true, roctx: true, ..Recipe::default() }
            }
        }
    }

    /// The case's title, and the two arguments that the `rocprof` script would pass.
    fn title_and_arguments(self) -> (String, [&'static str; 2]) {
        match self {
            Self::Counters(count) => {
                (format!("CSV, {count} counters"), ["r.csv", "../raw/results.txt"])
            }
            Self::Statistics => ("`--stats`, 8 counters".into(), ["r.db", "../raw/results.txt"]),
            Self::HipTrace => ("HIP trace with roctx".into(), ["r.db", "../raw/"]),
        }
    }
}

fn emptied(folder: PathBuf) -> PathBuf {
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder).unwrap();
    folder
}

/// Empties a folder and syncs, so that no run pays for writing back the previous run's files.
fn synced(folder: PathBuf) -> PathBuf {
    let folder = emptied(folder);
    assert!(command("sync").arg("-f").arg(&folder).status().unwrap().success());
    folder
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    file_names(folder).into_iter().map(|name| folder.join(name))
}

/// Reads the raw files and writes `bytes` bytes, on one core.
fn floor(raw: &[PathBuf], output: &Path, bytes: u64) -> f64 {
    let (start, mut buffer) = (Instant::now(), vec![0; BUFFER_BYTES]);
    for path in raw.iter().flat_map(|folder| files(folder)) {
        let mut file = File::open(path).unwrap();
        while file.read(&mut buffer).unwrap() > 0 {}
    }
    let mut file = File::create(output.join("floor")).unwrap();
    for done in (0..bytes as usize).step_by(BUFFER_BYTES) {
        file.write_all(&buffer[..BUFFER_BYTES.min(bytes as usize - done)]).unwrap();
    }
    start.elapsed().as_secs_f64()
}

fn same_bytes(ours: &Path, amd: &Path) -> bool {
    command("cmp").args([ours, amd]).status().unwrap().success()
}

fn median<T: Copy>(mut values: Vec<T>, seconds: impl Fn(&T) -> f64) -> T {
    values.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    values[values.len() / 2]
}

/// The peak memory of `report` for each output that is not one of rocprof's.
fn memory(program: &Path, records: u64) {
    let formats = ["summary", "html", "perfetto", "critical-path,perfetto"];
    println!("| Peak MB | Records | {} |\n|---|--:|--:|--:|--:|--:|", formats.join(" | "));
    for case in [Case::Statistics, Case::HipTrace] {
        let top = tempfile::tempdir().unwrap();
        case.recipe(records).write(&top.path().join("raw"));
        let peaks = formats.map(|format| {
            if format.contains("critical") && !matches!(case, Case::HipTrace) {
                return "-".into();
            }
            let mut report = command(program);
            report.args(["report", "raw", "-f", format]).current_dir(&top).stderr(Stdio::null());
            format!("{:.0}", measure(&mut report).peak_megabytes)
        });
        println!("| {} | {records} | {} |", case.title_and_arguments().0, peaks.join(" | "));
    }
}

fn run(program: &Path, script: Option<&Path>, case: Case, records: u64, repeats: usize) {
    let top = tempfile::tempdir().unwrap();
    let [raw, ours, amd] = ["raw", "ours", "amd"].map(|name| top.path().join(name));
    case.recipe(records).write(&raw);
    let (title, arguments) = case.title_and_arguments();
    let time = |program: &Path, first: &[&Path], folder: &Path| {
        let folder = synced(folder.into());
        measure(
            command(program)
                .args(first)
                .args(arguments)
                .env("ROCP_MERGE_PIDS", "1")
                .current_dir(folder),
        )
    };
    let hook = ["tblextr", "tblextr.py"].map(Path::new);
    let (cost, spread) = with_spread((0..repeats).map(|_| time(program, &hook, &ours)).collect());
    let bytes = files(&ours).map(|path| path.metadata().unwrap().len()).sum();

    let incumbent = script.map_or("- | - | -".into(), |script| {
        let Cost { seconds, peak_megabytes } = time(Path::new("python3"), &[script], &amd);
        for name in file_names(&amd).iter().filter(|name| name.ends_with(".csv")) {
            assert!(same_bytes(&ours.join(name), &amd.join(name)), "{title}: {name} differs");
        }
        format!("{seconds:.1} | {peak_megabytes:.0} | {:.0}x", seconds / cost.seconds)
    });
    emptied(amd);
    let floors =
        (0..repeats).map(|_| floor(std::slice::from_ref(&raw), &emptied(ours.clone()), bytes));
    let floor = median(floors.collect(), |&seconds| seconds);
    let Cost { seconds, peak_megabytes } = cost;
    println!(
        "| {title} | {records} | {spread} | {peak_megabytes:.0} | {floor:.2} | {:.1}x | {incumbent} |",
        seconds / floor
    );
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [program, part, peer, workloads @ ..] = &arguments[..]
        && part == "analyze"
    {
        if !peer.is_empty() {
            analyze::compare(program.as_ref(), peer.as_ref(), workloads);
        }
        return analyze::scale(program.as_ref(), workloads[0].as_ref());
    }
    if let [program, part, peers, trace, scale] = &arguments[..]
        && part == "inputs"
    {
        return inputs::run(program.as_ref(), peers, trace.as_ref(), scale.parse().unwrap());
    }
    let [program, part, records] = &arguments[..] else {
        panic!("usage: benchmark-report ROCPROF_RS PART RECORDS");
    };
    let (program, records) = (fs::canonicalize(program).unwrap(), records.parse::<u64>().unwrap());
    if part == "ranks" {
        return ranks::run(&program, records);
    }
    if part == "parquet" {
        return parquet::run(&program, records);
    }
    if part == "memory" {
        return memory(&program, records * 10);
    }
    let cases = [Case::Counters(8), Case::Statistics, Case::HipTrace];
    println!(
        "| Case | Records | Seconds | MB | Floor, seconds | To the floor | tblextr.py, seconds | MB | Speed-up |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    match part.as_str() {
        "compare" => {
            let script = tblextr().expect("ROCM_PATH names a ROCm that has tblextr.py");
            cases.into_iter().for_each(|case| run(&program, Some(&script), case, records, REPEATS));
        }
        "wide" => [100, 400, 1600].into_iter().for_each(|counters| {
            run(&program, None, Case::Counters(counters), records / 100, REPEATS);
        }),
        _ => {
            let at = ["csv", "stats", "trace"].iter().position(|name| name == part);
            let case = cases[at.expect("scripts/benchmark-report lists the parts")];
            run(&program, None, case, records / 10, REPEATS);
            run(&program, None, case, records * 10, LONG_REPEATS);
        }
    }
}
