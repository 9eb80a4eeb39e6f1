//! What a run of `rocprof` left behind, without what changes from one run to the next.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use regex::Regex;
use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_support::{files_ending, parse_records};

use crate::job::Job;

/// Fields whose value varies between runs. Only whether it is zero is kept, as in `sig(0x0)`.
const VARYING: [&str; 12] = [
    "pid",
    "tid",
    "sig",
    "obj",
    "DispatchNs",
    "BeginNs",
    "EndNs",
    "CompleteNs",
    "DurationNs",
    "TotalDurationNs",
    "AverageNs",
    "Percentage",
];

pub fn of_job(job: &Job) -> String {
    let mut stdout = job.finished.stdout.replace(job.path().to_str().unwrap(), "<CWD>");
    for tool in [Tool::Ours, Tool::Amd] {
        stdout = stdout.replace(stack().prefix(tool).to_str().unwrap(), "<ROCM>");
    }
    describe(job.finished.status, &stdout, job.path())
}

/// The outcome in a folder with `status.txt`, `stdout.txt`, the CSV files and the raw files.
pub fn of_recording(folder: &Path) -> String {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    describe(read("status.txt").trim().parse().unwrap(), &read("stdout.txt"), folder)
}

fn describe(status: i32, stdout: &str, folder: &Path) -> String {
    let (printed, raw): (Vec<&str>, Vec<&str>) = {
        let is_record = Regex::new(r"^dispatch\[|^  \S+ \([\d.]+\)\n").unwrap();
        stdout.split_inclusive('\n').partition(|line| !is_record.is_match(line))
    };
    let mut text = format!("status {status}\n{}", normalized_text(&printed.concat()));
    text += &records(raw.concat().as_bytes());
    for path in files_ending(folder, "_results.txt") {
        text += "raw file\n";
        text += &records(&fs::read(path).unwrap());
    }
    // The counts of HSA calls include the tool's own, and the waits of the runtime.
    for path in
        files_ending(folder, ".csv").iter().filter(|path| !path.ends_with("results.hsa_stats.csv"))
    {
        writeln!(text, "{}\n{}", path.file_name().unwrap().display(), table(path)).unwrap();
    }
    text
}

fn normalized_text(text: &str) -> String {
    let mut text = text.to_owned();
    for (pattern, replacement) in [
        (r"rpl_data_\d{6}_\d{6}_\d+", "rpl_data_<STAMP>_<PID>"),
        (r"\d{6}_\d{6}", "<STAMP>"),
        (r"(pid|ROCtracer )\(\d+\)", "$1(N)"),
        // Our plugin restarts roctracer's tool with a flush rate.
        (r"(ROCtracer \(N\):.*\n(.*\n)*?)ROCtracer \(N\):.*\n(.*\n)*?.*flush rate.*\n", "$1"),
        (r"0x[0-9a-f]{6,}", "ADDRESS"),
        (r"async-copy time\(\d+,\d+\)", "async-copy time(N,N)"),
        (r"(?m)^\d+: async", "N: async"),
        (r"(ROCProfiler: count\(\d+\), outstanding\(\d+/0\)\n)+", "HEARTBEATS\n"),
        // tblextr.py's progress lines.
        (r"(\s*(scan |dump json)[^\r\n]*)+\s*", "\n"),
    ] {
        text = Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned();
    }
    text
}

fn normalized_value<'a>(name: &str, value: &'a str, is_counter: bool) -> &'a str {
    let varies = VARYING.contains(&name) || is_counter && !stack().emulated;
    if varies && value != "0x0" { "*" } else { value }
}

fn records(raw: &[u8]) -> String {
    let mut text = String::new();
    for record in parse_records(raw) {
        let (name, timed) = (record.name.escape_ascii(), record.times.is_some());
        write!(text, "{} {name} timed={timed}", record.index).unwrap();
        for (fields, is_counter) in [(&record.properties, false), (&record.counters, true)] {
            for (name, value) in fields {
                write!(text, " {name}={}", normalized_value(name, value, is_counter)).unwrap();
            }
        }
        text.push('\n');
    }
    text
}

pub fn table(path: &Path) -> String {
    let mut reader = csv::Reader::from_path(path).unwrap();
    let header = reader.headers().unwrap().clone();
    let first_counter = header.iter().position(|name| name == "obj").unwrap_or(usize::MAX);
    let mut rows: Vec<String> = (reader.records())
        .map(|row| {
            let row = row.unwrap();
            let cells = header.iter().zip(&row).enumerate();
            let cells = cells.map(|(at, (name, value))| {
                (name, normalized_value(name, value, at > first_counter))
            });
            // With `set=`, tblextr.py orders the columns by which record came first.
            let mut cells: Vec<_> = cells.map(|(name, value)| format!("{name}={value}")).collect();
            cells[first_counter.min(header.len())..].sort();
            cells.join(" ")
        })
        .collect();
    // Statistics are ordered by time.
    rows.sort();
    format!("{} columns\n{}", header.len(), rows.join("\n"))
}
