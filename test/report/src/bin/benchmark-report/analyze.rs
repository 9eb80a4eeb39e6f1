//! Times `analyze` on a real workload beside rocprofiler-compute, and then on ever more of its
//! dispatches beside a bare parse. `docs/benchmarks.md` has the method.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use rocprof_report_tests::command;
use rocprof_test_support::{Cost, measure};

use crate::inputs::{bare_parse, cost_of};
use crate::{LONG_REPEATS, REPEATS, median, with_spread};

const COUNTERS: usize = 1000;

/// `peer` is rocprofiler-compute's command. It writes into a workload, so it gets a copy.
pub fn compare(program: &Path, peer: &Path, workloads: &[String]) {
    println!(
        "| Workload | Milliseconds | rocprof-compute, seconds | Times faster |\n|---|--:|--:|--:|"
    );
    for workload in workloads {
        let top = tempfile::tempdir().unwrap();
        assert!(
            command("cp")
                .arg("-rL")
                .arg(workload)
                .arg(top.path().join("w"))
                .status()
                .unwrap()
                .success()
        );
        let ours = || measure(command(program).args(["analyze", "w"]).current_dir(&top));
        let theirs = || measure(command(peer).args(["analyze", "-p", "w"]).current_dir(&top));
        let in_milliseconds = |cost: Cost| Cost { seconds: cost.seconds * 1e3, ..cost };
        let (ours, theirs) = (0..LONG_REPEATS).map(|_| (in_milliseconds(ours()), theirs())).unzip();
        let [(ours, own_text), (theirs, their_text)] = [ours, theirs].map(with_spread);
        let name = Path::new(workload).file_name().unwrap().display();
        println!(
            "| {name} | {own_text} | {their_text} | {:.0} |",
            theirs.seconds * 1e3 / ours.seconds
        );
    }
}

/// Writes `count` dispatches that repeat those of `source`, with times and with 1,000 counters.
/// The counters of single channels are the ones that are cut off, or copied to make up the number.
fn repeat(source: &Path, path: &Path, count: usize) {
    let mut reader = csv::Reader::from_path(source).unwrap();
    let header = reader.headers().unwrap().clone();
    let is_counter = |at: &usize| {
        header[*at].starts_with(['S', 'T', 'G', 'C'])
            && header[*at].contains('_')
            && !header[*at].split('_').next().unwrap().contains(char::is_lowercase)
            && &header[*at] != "GPU_ID"
    };
    let mut counters: Vec<_> = (0..header.len()).filter(is_counter).collect();
    counters.sort_by_key(|&at| header[at].contains('['));
    let more = counters.iter().rev().cycle();
    let columns: Vec<_> = counters.iter().chain(more).copied().take(COUNTERS).collect();
    let name = |(place, &at): (usize, &usize)| match place < counters.len() {
        true => header[at].to_string(),
        false => format!("COPY_{place}"),
    };
    let names = Vec::from_iter(columns.iter().enumerate().map(name)).join(",");
    let cells =
        |row: csv::StringRecord| Vec::from_iter(columns.iter().map(|&at| &row[at])).join(",");
    let rows: Vec<_> = reader.records().map(|row| cells(row.unwrap())).collect();
    let mut out = BufWriter::new(File::create(path).unwrap());
    writeln!(out, "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,{names}").unwrap();
    for (at, row) in rows.iter().cycle().take(count).enumerate() {
        let begin = 100_000 * (at + 1);
        writeln!(out, "{at},kernel_{},{begin},{},{row}", at % 100, begin + 20_000).unwrap();
    }
}

pub fn scale(program: &Path, workload: &Path) {
    println!("| Dispatches | MB | Seconds | Peak MB | Bare parse, seconds | To the parse |");
    println!("|--:|--:|--:|--:|--:|--:|");
    for count in [1_000, 10_000, 100_000] {
        let top = tempfile::tempdir().unwrap();
        let folder = crate::emptied(top.path().join("w"));
        let input = folder.join("pmc_perf.csv");
        fs::copy(workload.join("sysinfo.csv"), folder.join("sysinfo.csv")).unwrap();
        repeat(&workload.join("pmc_perf.csv"), &input, count);
        let arguments = [OsStr::new("analyze"), folder.as_ref()];
        let (costs, floors): (Vec<_>, Vec<_>) = (0..REPEATS)
            .map(|_| (cost_of(program, &arguments, top.path()), bare_parse(&input)))
            .unzip();
        let ((cost, seconds), floor) = (with_spread(costs), median(floors, |&seconds| seconds));
        let (megabytes, peak) = (input.metadata().unwrap().len() / 1_000_000, cost.peak_megabytes);
        println!(
            "| {count} | {megabytes} | {seconds} | {peak:.0} | {floor:.3} | {:.1}x |",
            cost.seconds / floor
        );
    }
}
