//! The cost of a record in AMD's file plugin and in ours, and of only writing its bytes.
//!
//! `docs/benchmarks.md` gives the method. Prints a Markdown table.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_hosts::roctracer;
use rocprof_test_support::{files_ending, run, spread};

const ROUNDS: usize = 9;
const RECORDS: usize = 500_000;
const MIXES: [(&str, &str); 5] = [
    ("GPU operations", "operations"),
    ("roctx", "roctx"),
    ("HIP calls of llama.cpp", "hip"),
    ("HIP calls of a launch loop", "launches"),
    ("HSA calls", "hsa"),
];

/// Nanoseconds per record, and the trace.
fn write_records(host: &Path, tool: Tool, mix: &str) -> (f64, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "ROCP_OUTPUT_DIR=. \"$host\" load \"$ROCM_PATH/lib/roctracer/libfile_plugin.so\" \
         initialize time {mix} {RECORDS}"
    );
    let finished = run(stack().shell(tool, folder.path(), &script).env("host", host));
    assert_eq!((finished.status, &*finished.stderr), (0, ""));
    let trace = fs::read(&files_ending(folder.path(), "_trace.txt")[0]).unwrap();
    assert_eq!(trace.iter().filter(|&&byte| byte == b'\n').count(), RECORDS);
    (finished.stdout.trim().parse().unwrap(), trace)
}

/// Nanoseconds per record to write as many bytes from one buffer.
fn write_bytes(trace: &[u8]) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let mut file = File::create(folder.path().join("floor")).unwrap();
    let start = Instant::now();
    trace.chunks(128 << 10).for_each(|chunk| file.write_all(&trace[..chunk.len()]).unwrap());
    start.elapsed().as_nanos() as f64 / RECORDS as f64
}

fn main() {
    let host = roctracer::with_real_headers(stack().prefix(Tool::Amd));
    println!("Nanoseconds per record: the median of {ROUNDS} rounds, and the quartiles.\n");
    println!(
        "| Records | AMD | Ours | Floor | AMD / ours | Ours / floor |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, mix) in MIXES {
        let round = |_| {
            let (amd, _) = write_records(&host, Tool::Amd, mix);
            let (ours, trace) = write_records(&host, Tool::Ours, mix);
            [amd, ours, write_bytes(&trace)]
        };
        let rounds: Vec<[f64; 3]> = (0..ROUNDS).map(round).collect();
        let times = [0, 1, 2].map(|place| spread(rounds.iter().map(|round| round[place]), 0));
        let gain = spread(rounds.iter().map(|[amd, ours, _]| amd / ours), 1);
        let excess = spread(rounds.iter().map(|[_, ours, floor]| ours / floor), 1);
        println!("| {name} | {} | {gain} | {excess} |", times.join(" | "));
    }
}
