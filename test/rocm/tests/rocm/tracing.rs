//! Our file plugin under real roctracer, beside AMD's.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;
use rocprof_report_tests::compare::{assert_same_outputs, file_names};
use rocprof_rocm_tests::{Tool, stack};
use rocprof_test_hosts::roctracer;
use rocprof_test_support::{files_ending, outside_data, skip};

use crate::drop_in::assert_same;
use crate::hook::hooked;
use crate::job::{Job, on_virtual_gpu, repeats};
use crate::outcome;

/// False, and the test is reported as skipped, if our plugin cannot be built for this ROCm.
pub fn has_roctracer() -> bool {
    let found = stack().prefix(Tool::Amd).join("include/roctracer/roctracer_plugin.h").exists();
    if !found {
        skip("needs roctracer and its headers");
    }
    found
}

pub fn lines_of(job: &Job, kind: &str) -> Vec<String> {
    let files = files_ending(job.path(), &format!("_{kind}"));
    let [file] = &files[..] else { panic!("not one {kind}: {files:?}\n{}", job.text()) };
    let text = fs::read_to_string(file).unwrap();
    assert!(text.ends_with('\n'), "{kind} ends in a cut line");
    text.lines().map(Into::into).collect()
}

pub fn is_finished(job: &Job) -> bool {
    process_info(job).contains("\"finished\": true")
}

pub fn process_info(job: &Job) -> String {
    fs::read_to_string(&files_ending(job.path(), "_process.json")[0]).unwrap()
}

/// Each process's trace files, without times, process ids and addresses.
fn normalized_traces(folder: &Path) -> String {
    let mask = |text: &str, masks: &[(&str, &str)]| {
        masks.iter().fold(text.to_owned(), |text, (pattern, replacement)| {
            Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned()
        })
    };
    let name = Regex::new(r"/(\d+|PID)_(\w+(_trace|_handles|_ts_file))(\.sample)?\.txt$").unwrap();
    let paths = files_ending(folder, ".txt");
    let has_hsa_calls = paths.iter().any(|path| path.to_str().unwrap().contains("_hsa_api_trace"));
    let mut described = String::new();
    for path in paths {
        let Some(kind) = name.captures(path.to_str().unwrap()).map(|name| name[2].to_owned())
        else {
            continue;
        };
        let text = mask(
            &fs::read_to_string(&path).unwrap(),
            &[
                (r"(?m)^\d+(:\d+)? \d{2,}:\d+ ", "TIME PID:TID "),
                (r"(?m)^\d+(:\d+)?", "TIME"),
                (r"(?m)(:\d+):\d+$", "$1:PID"),
                (r"0x[0-9a-f]{6,}|TIMEx[0-9a-f]+", "ADDRESS"),
                // The runtime's polling takes correlation ids too.
                (r"(?m):\d+(:PID)?$", if has_hsa_calls { ":ID$1" } else { "$0" }),
            ],
        );
        described += &format!("{kind}\n");
        if kind == "hsa_api_trace" {
            // The runtime polls, so only the shape of each function's line repeats.
            let shapes = mask(&text, &[(r"\b(ADDRESS|0x0|-?\d+)\b", "N")]);
            let polled = |line: &&str| line.contains("hsa_signal_") || line.contains("hsa_queue_");
            let shapes: BTreeSet<_> = shapes.lines().filter(|line| !polled(line)).collect();
            described.extend(shapes.into_iter().flat_map(|line| [line, "\n"]));
        } else {
            described += &text;
        }
    }
    described
}

const CASES: [(&str, &str); 5] = [
    ("--hip-trace", "hcc_ops_trace"),
    ("--hip-trace --basenames on", "kernel=scale :"),
    ("--hsa-trace", "async-copy:ID"),
    ("--sys-trace --roctx-trace", "hsa_queue_create"),
    ("--roctx-trace", "odd \"step\", quoted"),
];

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn the_same_files_as_amds_plugin() {
    for (options, sign) in CASES.into_iter().filter(|_| has_roctracer()) {
        let script = format!("rocprof -d data {options} hip_workload copies=1 roctx=1 streams=1");
        let [ours, amd] = [Tool::Ours, Tool::Amd].map(|tool| Job::run_with(tool, &script, |_| {}));
        assert!(is_finished(&ours) && !ours.text().contains("warning"), "{}", ours.text());
        let raw = files_ending(amd.path(), ".txt").into_iter().map(fs::read_to_string);
        let raw = raw.map(Result::unwrap).collect::<String>() + &normalized_traces(amd.path());
        assert!(raw.contains(sign), "{options}: no {sign}");
        let [ours, amd] =
            [ours, amd].map(|job| outcome::of_job(&job) + &normalized_traces(job.path()));
        assert_same(&ours, &amd, options);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn recordings_of_amds_plugin_through_both_reports() {
    let usable = on_virtual_gpu() && has_roctracer();
    let Some(cases) = outside_data("reference").filter(|_| usable) else { return };
    for name in ["hip-trace", "hip-trace-basenames", "hsa-trace", "sys-trace", "roctx-trace"] {
        let (recording, script) = (cases.join(name).join("out"), cases.join(name).join("cmd"));
        let script = fs::read_to_string(script).unwrap();
        let job = Job::run(&script);
        let ours = outcome::of_job(&job) + &normalized_traces(job.path());
        assert_same(
            &ours,
            &(outcome::of_recording(&recording) + &normalized_traces(&recording)),
            name,
        );

        // The recording's roctx messages have quotes, which tblextr.py's JSON does not survive.
        let json = if script.contains("roctx") { "" } else { ",json,sysinfo" };
        let both = format!(
            "{}; mv results.* amd; rocprof-rs report -f csv,stats,db{json} -o ours/results data",
            script.trim()
        );
        let job = hooked(Tool::Ours, &both);
        assert!(!job.text().contains("rocprof-rs: warning"), "{}", job.text());
        let [ours, amd] = ["ours", "amd"].map(|folder| job.path().join(folder));
        for (folder, other) in [(&amd, &ours), (&ours, &amd)] {
            for file in file_names(folder).iter().filter(|file| !other.join(file).exists()) {
                let is_empty =
                    || fs::read_to_string(folder.join(file)).unwrap().lines().count() < 2;
                assert!(!file.ends_with(".csv") || is_empty(), "{name}: only one has {file}");
                fs::remove_file(folder.join(file)).unwrap();
            }
        }
        assert!(assert_same_outputs(&ours, &amd).contains(&"results.db".into()));
    }
}

/// Runs the stand-in for roctracer, built against the real headers, in which `$amd` and `$ours`
/// load a plugin and send its files to a folder of that name.
fn same_records(script: &str) -> Job {
    let host = roctracer::with_real_headers(stack().prefix(Tool::Amd));
    let plugins = [("amd", Tool::Amd), ("ours", Tool::Ours)].map(|(name, tool)| {
        let plugin = stack().prefix(tool).join("lib/roctracer/libfile_plugin.so");
        format!("mkdir {name}; {name}='setenv ROCP_OUTPUT_DIR {name} load {}'", plugin.display())
    });
    let job = Job::run(&format!("{}; host={}; {script}", plugins.join("; "), host.display()));
    job.ends_with(0);
    assert_eq!(job.finished.stderr, "");
    job
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn every_call_of_the_real_headers_equals_amds_byte_for_byte() {
    let records = "initialize mix every 0 mix extreme 0 mix hip 0 mix hsa 0 mix roctx 0 \
                   mix operations 0 sample 0 sample 4096 activity 1 1 0 5 activity 2 2 -1 7 \
                   kernel null call 0 1 roctx 3 9 'C:\\x64\t\"q\"' finalize";
    for names in ["0", "1"].into_iter().filter(|_| has_roctracer()) {
        let job = same_records(&format!(
            "ROCP_TRUNCATE_NAMES={names} $host $amd {records} $ours {records} \
             && diff -r -x '*.json*' amd ours && ls amd | wc -l && cat amd/*hip_api* | wc -l"
        ));
        let counts: Vec<u32> = job.finished.stdout.lines().map(|n| n.parse().unwrap()).collect();
        assert!(counts[0] == 8 && counts[1] > 3500, "{counts:?}");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn real_kernel_names_equal_amds() {
    let Some(corpus) = outside_data("corpus").filter(|_| has_roctracer()) else { return };
    let job = same_records(&format!(
        "words=(); while read -r name; do words+=(launch \"$name\" kernel \"$name\"); done < {}
         $host $amd initialize \"${{words[@]}}\" finalize $ours initialize \"${{words[@]}}\" finalize
         wc -l < ours/*ops*; diff -r -x '*.json*' amd ours | grep '^<' | sort -u | cut -d: -f1-3",
        corpus.join("kernel-names.txt").display()
    ));
    // Where AMD's leaves a kernel with no name at all, ours keeps the whole one.
    let (count, differences) = job.finished.stdout.split_once('\n').unwrap();
    assert!(count.parse::<u32>().unwrap() > 300);
    assert!(differences.lines().all(|line| line == "< 1000:1500 2:3 "), "{differences}");
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_line_feed_in_a_message_survives_both_reports() {
    if !has_roctracer() {
        return;
    }
    let job = hooked(
        Tool::Ours,
        r#"printf '%s\n' '#!/usr/bin/env python3' 'from ctypes import CDLL' \
             'CDLL("libhsa-runtime64.so.1").hsa_init(); roctx = CDLL("libroctx64.so.4")' \
             'roctx.roctxRangePushA(b"two\nlines"); roctx.roctxMarkA(b"\xff"); roctx.roctxRangePop()' > marks
           chmod +x marks; rocprof -d data -o amd/r.csv --roctx-trace ./marks
           rocprof-rs report -f json -o ours/r data
           for json in amd ours; do python3 -c 'import json, sys
print(sorted(ascii(e["name"]) for e in json.load(open(sys.argv[1]))["traceEvents"] if e.get("ph") == "X"))' $json/r.json; done"#,
    );
    job.says(r#"["'\\udcff'", "'two\\nlines'"]"#).says(r#"["'\\\\xff'", "'two\\nlines'"]"#);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_killed_job_with_a_flush_rate_keeps_its_trace() {
    for _ in repeats().filter(|_| has_roctracer()) {
        let job = Job::run(
            "rocprof -d data --hip-trace --roctx-trace --flush-rate 10ms \
             hip_workload roctx=1 dispatches=20 batch=1 pause_us=100000 end=sigkill",
        );
        let calls = lines_of(&job, "hip_api_trace.txt");
        // The last 100 ms are a race with the kill.
        assert!(calls.iter().filter(|line| line.contains(" kernel=")).count() >= 18, "{calls:?}");
        assert!(lines_of(&job, "hcc_ops_trace.txt").len() >= 18);
        assert!(lines_of(&job, "roctx_trace.txt").len() >= 36 && !is_finished(&job));
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn calls_and_operations_that_come_at_once_are_all_there() {
    for _ in repeats().filter(|_| has_roctracer()) {
        let job = hooked(
            Tool::Ours,
            "hooked -d data --hip-trace --flush-rate 100us hip_workload threads=4 streams=1 \
             dispatches=2000 batch=50",
        );
        let launches = lines_of(&job, "hip_api_trace.txt");
        assert_eq!(launches.iter().filter(|line| line.contains(" kernel=")).count(), 8000);
        let operations = lines_of(&job, "hcc_ops_trace.txt");
        assert_eq!(operations.iter().filter(|line| !line.contains(" Marker:")).count(), 8000);
        assert!(!job.text().contains("warning"), "{}", job.text());
    }
}

/// roctracer without the script, which loads and unloads with the runtime.
const TRACED: &str = "HSA_TOOLS_LIB=\"$ROCM_PATH/lib/libroctracer64.so.4 \
                      $ROCM_PATH/lib/roctracer/libroctracer_tool.so\" ROCTRACER_DOMAIN=hsa";

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_second_hsa_init_adds_to_the_files() {
    let scripts = [
        "rocprof -d data --sys-trace hsa_workload rounds=3".into(),
        format!("{TRACED} ROCP_OUTPUT_DIR=. hsa_workload rounds=3"),
    ];
    for script in scripts.iter().filter(|_| has_roctracer()) {
        let job = Job::run(script);
        let calls = lines_of(job.ends_with(0), "hsa_api_trace.txt");
        assert_eq!(calls.iter().filter(|line| line.contains(" hsa_queue_create(")).count(), 3);
        assert_eq!(lines_of(&job, "begin_ts_file.txt").len(), 3);
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_missing_folder_does_not_crash_the_program_and_no_folder_means_standard_output() {
    if has_roctracer() {
        let job = Job::run(&format!("{TRACED} ROCP_OUTPUT_DIR=missing hsa_workload"));
        job.ends_with(0)
            .says("cannot write to the output directory")
            .says("trace records are lost");
        let job = Job::run(&format!("{TRACED} hsa_workload"));
        job.ends_with(0).says(" agent gpu\n").says(" hsa_queue_create(");
    }
}
