//! Times a push and a pop beside two clock reads and Perfetto's SDK. `scripts/benchmark-regions`
//! runs it. Each measurement is a process of its own, and the cases take turns.
#![allow(unsafe_code)]

mod timing;

use std::env;
use std::ffi::{c_char, c_int};
use std::hint::black_box;
use std::process::Command;

use rocprof_regions::{now_ns, region};
use timing::measure;

const ROUNDS: usize = 9;
const PAIRS: usize = 1_000_000;

/// The title, what runs, and its settings. The first is the floor.
const CASES: [(&str, &str, &[&str]); 8] = [
    ("Two clock reads", "clock", &[]),
    ("Trace, C", "c", &[]),
    ("Trace, Rust", "rust", &[]),
    ("Perfetto's SDK", "sdk", &[]),
    ("Profile, C", "c", &["TRACE=off", "PROFILE=on"]),
    ("Trace and profile, C", "c", &["TRACE=on", "PROFILE=on"]),
    ("Category off, C", "c", &["DISABLE_CATEGORIES=user"]),
    ("Category off, Rust", "rust", &["DISABLE_CATEGORIES=user"]),
];

fn measure_library(path: &str) {
    type Function = unsafe extern "C" fn(*const c_char) -> c_int;
    // SAFETY: the library is ours, and these are the functions' types.
    let [push, pop] = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
        ["omnitrace_user_push_region", "omnitrace_user_pop_region"]
            .map(|name| *library.get::<Function>(name).unwrap())
    };
    // SAFETY: each gets a C string.
    measure(|| unsafe {
        push(c"compute_forces".as_ptr());
        pop(c"compute_forces".as_ptr());
    });
}

struct Programs {
    library: String,
    sdk: String,
}

impl Programs {
    /// The nanoseconds for a pair, and the peak of memory in kilobytes.
    fn run(&self, kind: &str, settings: &[&str], threads: usize, pairs: usize) -> (f64, f64) {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(if kind == "sdk" {
            self.sdk.clone().into()
        } else {
            env::current_exe().unwrap()
        });
        command.args([kind, &self.library, &threads.to_string(), &pairs.to_string()]);
        command.env_clear().current_dir(folder.path());
        for (name, value) in settings.iter().filter_map(|setting| setting.split_once('=')) {
            command.env(format!("OMNITRACE_{name}"), value);
        }
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(output.status.success() && !stderr.contains("error:"), "{command:?}: {stderr}");
        let (nanoseconds, peak_kb) = stdout.trim().split_once(' ').unwrap();
        (nanoseconds.parse().unwrap(), peak_kb.parse().unwrap())
    }

    fn compare(&self) {
        let mut times = CASES.map(|_| [Vec::new(), Vec::new()]);
        for _ in 0..ROUNDS {
            for ((_, kind, settings), times) in CASES.iter().zip(&mut times) {
                for (threads, times) in (1..).zip(times) {
                    times.push(self.run(kind, settings, threads, PAIRS).0);
                }
            }
        }
        times.as_flattened_mut().iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        println!("The median of {ROUNDS} runs, with the quartiles.\n");
        println!("| A push and a pop | 1 thread, ns | × clock | 2 threads, ns | × clock |");
        println!("|---|--:|--:|--:|--:|");
        for ((title, ..), own) in CASES.iter().zip(&times) {
            print!("| {title} |");
            for (own, floor) in own.iter().zip(&times[0]) {
                let [low, median, high] = [1, 2, 3].map(|quarter| own[ROUNDS * quarter / 4]);
                print!(
                    " {median:.1} ({low:.1} to {high:.1}) | {:.2} |",
                    median / floor[ROUNDS / 2]
                );
            }
            println!();
        }
        println!("\n| Regions traced and profiled | Peak memory, MB |\n|--:|--:|");
        for pairs in [100_000, 1_000_000, 10_000_000] {
            let (_, peak_kb) = self.run("c", &["TRACE=on", "PROFILE=on"], 1, pairs);
            println!("| {pairs} | {:.1} |", peak_kb * 1024.0 / 1e6);
        }
    }
}

fn main() {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [kind, ..] if kind == "clock" => measure(|| _ = black_box([now_ns(), now_ns()])),
        [kind, ..] if kind == "rust" => measure(|| drop(region(black_box("compute_forces")))),
        [kind, library, ..] if kind == "c" => measure_library(library),
        [library, sdk] => Programs { library: library.clone(), sdk: sdk.clone() }.compare(),
        _ => panic!("usage: benchmark-regions LIBRARY SDK_PROGRAM"),
    }
}
