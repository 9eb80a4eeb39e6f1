//! The run's length, its iterations and its ranges, and what explains their change.

use std::fmt::Write;

use rocprof_test_support::outside_data;
use serde_json::{Value, json};

use super::parsed;
use crate::harness::Outcome;

const MS: u64 = 1_000_000;

/// A program whose steps prepare, copy, launch a kernel, overlap it with more work, and wait for it.
/// Times are in milliseconds.
#[derive(Clone, Copy)]
struct Program {
    origin: u64,
    startup: u64,
    steps: u64,
    prepare: u64,
    copy: u64,
    kernel: u64,
    overlapped: u64,
    /// Added to the preparation of the middle step.
    stall: u64,
}

const USUAL: Program = Program {
    origin: 1,
    startup: 300,
    steps: 50,
    prepare: 4,
    copy: 1,
    kernel: 15,
    overlapped: 5,
    stall: 0,
};

impl Program {
    /// The files of its HIP trace, each name after `prefix`, and then its dispatches as a CSV.
    fn files(&self, prefix: &str, pid: u32) -> Vec<(String, String)> {
        let [mut calls, mut work, mut ranges] = [const { String::new() }; 3];
        let mut rows = String::from("Index,KernelName,gpu-id,BeginNs,EndNs\n");
        let mut id = 0;
        let mut call = |begin: u64, end: u64, text: &str| {
            id += 1;
            writeln!(calls, "{begin}:{end} {pid}:{pid} {text} :{id}").unwrap();
            id
        };
        // A range without a name is the end of the last one.
        let mut range = |time: u64, name: &str| {
            let kind = if name.is_empty() { 2 } else { 1 };
            writeln!(ranges, "{time} {pid}:{pid} {kind}:0:\"{name}\"").unwrap();
        };
        let mut now = (self.origin + self.startup) * MS;
        call(self.origin * MS, now, "hipInit(flags=0)");
        for step in 0..self.steps {
            range(now, "step");
            range(now, "prepare");
            now += (self.prepare + if step == self.steps / 2 { self.stall } else { 0 }) * MS;
            now += step * step % 7 * 10_000;
            range(now, "");
            let copied = now + self.copy * MS;
            let copy = call(now, copied, "hipMemcpy(dst=0x1, src=0x2, sizeBytes=9000000, kind=1)");
            writeln!(work, "{now}:{copied} 0:0 CopyHostToDevice:{copy}:{pid}").unwrap();
            let launch = call(copied, copied + 5000, "hipLaunchKernel(stream=0) kernel=solve");
            let (begin, end) = (copied + 5000, copied + self.kernel * MS);
            writeln!(work, "{begin}:{end} 0:0 KernelExecution:{launch}:{pid}").unwrap();
            writeln!(rows, "{step},solve,0,{begin},{end}").unwrap();
            let waiting = begin + self.overlapped * MS;
            now = end.max(waiting) + 1000;
            call(waiting, now, "hipDeviceSynchronize()");
            for (time, name) in
                [(begin, "overlap"), (waiting, ""), (waiting, "wait"), (now, ""), (now, "")]
            {
                range(time, name);
            }
        }
        let files = [
            ("hip_api_trace.txt", calls),
            ("hcc_ops_trace.txt", work),
            ("roctx_trace.txt", ranges),
        ];
        let files = files.map(|(name, text)| (format!("{prefix}{name}"), text));
        files.into_iter().chain([(format!("{}.csv", prefix.trim_end_matches('/')), rows)]).collect()
    }
}

fn among(files: &[(String, String)], arguments: &str) -> Outcome {
    let files: Vec<_> = files.iter().map(|(name, text)| (&**name, text)).collect();
    Outcome::among(&files, &format!("diff {arguments}"))
}

/// Compares the usual program with `new`. They are the folders `old` and `new`, and CSVs named so.
fn diff(new: Program, arguments: &str) -> Outcome {
    among(&[USUAL.files("old/", 7), new.files("new/", 8)].concat(), arguments)
}

fn gate(new: Program) -> Value {
    parsed(&diff(new, "old new --fail-above 10 -f json"))
}

/// What fails: the fields of the JSON, and then the kernels and ranges by name.
fn failures(document: &Value) -> Vec<&str> {
    let wholes = ["run", "first_to_last_kernel", "iterations", "all"];
    let named = ["kernels", "ranges"].iter().filter_map(|key| document[key].as_array()).flatten();
    let mut named: Vec<_> =
        named.filter(|it| it["fails"] == true).map(|it| it["name"].as_str().unwrap()).collect();
    named.sort_unstable();
    let all: Vec<_> =
        wholes.into_iter().filter(|key| document[key]["fails"] == true).chain(named).collect();
    assert_eq!(document["fails"], !all.is_empty());
    all
}

/// The greatest change, and its milliseconds. All changes must add up to the difference.
fn main_change(document: &Value) -> (&str, i64) {
    let explanation = &document["explanation"];
    let (changes, added) =
        (explanation["changes"].as_array().unwrap(), |it: &Value| it["added_ns"].as_i64().unwrap());
    let total = &document[explanation["of"].as_str().unwrap()]["total_ns"];
    let difference = total["new"].as_f64().unwrap() - total["old"].as_f64().unwrap();
    assert_eq!([changes.iter().map(added).sum(), added(explanation)], [difference as i64; 2]);
    (changes[0]["text"].as_str().unwrap(), (added(&changes[0]) as f64 / MS as f64).round() as i64)
}

#[test]
fn host_work_fails_the_run_the_iterations_and_its_ranges() {
    let slow = Program { prepare: 44, ..USUAL };
    let document = gate(slow);
    assert_eq!(
        failures(&document),
        ["run", "first_to_last_kernel", "iterations", "prepare", "step"]
    );
    assert_eq!(main_change(&document), ("GPU idle: host work (in range prepare)", 1960));
    let text = diff(slow, "old new --fail-above 10").finished.stdout;
    for part in [
        "Run\n  length: 1.30 s > 3.30 s, +154%, FAILS: slower\n",
        "What explains the +2.00 s of the run\n   +1.96 s  GPU idle: host work (in range prepare)\n",
        "FAILED: the run, the iterations and 2 ranges slowed by more than 10%.\n",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
    let csv = diff(slow, "old new --fail-above 10 -f csv").finished.stdout;
    assert!(
        csv.contains(",true,\"run:total_ns\",") && csv.contains(",true,\"iterations:mean_ns\",")
    );
    let back = parsed(&diff(slow, "new old --fail-above 10 -f json").succeeded());
    assert_eq!((&back["run"]["verdict"], main_change(&back).1), (&json!("faster"), -1960));
}

#[test]
fn each_change_is_named_and_sized() {
    for (new, expected) in [
        (Program { kernel: 25, ..USUAL }, ("slower kernel solve", 500)),
        (Program { steps: 70, ..USUAL }, ("more calls of solve", 300)),
        (Program { copy: 11, ..USUAL }, ("exposed copies (CopyHostToDevice)", 500)),
        (Program { startup: 2300, ..USUAL }, ("start-up (in hipInit)", 2000)),
        (Program { stall: 400, ..USUAL }, ("GPU idle: host work (in range prepare)", 400)),
    ] {
        let document = gate(new);
        assert_eq!((failures(&document)[0], main_change(&document)), ("run", expected));
    }
}

#[test]
fn a_slower_start_and_a_hiccup_pass() {
    for new in [Program { startup: 790, ..USUAL }, Program { stall: 120, ..USUAL }] {
        assert_eq!(failures(&gate(new)), [""; 0]);
    }
}

#[test]
fn a_quicker_start_neither_hides_a_slowdown_nor_explains_it() {
    let document = gate(Program { startup: 100, prepare: 8, ..USUAL });
    assert_eq!(failures(&document)[..2], ["first_to_last_kernel", "iterations"]);
    assert_eq!(main_change(&document), ("GPU idle: host work (in range prepare)", 196));
}

#[test]
fn a_range_fails_for_its_own_work_and_not_for_a_longer_wait() {
    assert_eq!(failures(&gate(Program { overlapped: 10, ..USUAL })), ["overlap"]);
    let sooner = gate(Program { overlapped: 1, ..USUAL });
    let wait = sooner["ranges"].as_array().unwrap().iter().find(|it| it["name"] == "wait").unwrap();
    assert_eq!((failures(&sooner), &wait["verdict"]), (vec![], &json!("slower")));
    assert!(failures(&gate(Program { kernel: 25, ..USUAL })).contains(&"wait"));
}

#[test]
fn only_the_chosen_checks_fail() {
    let slow = Program { prepare: 44, ..USUAL };
    for (checks, expected) in [
        ("kernels,total", &[][..]),
        ("run", &["run", "first_to_last_kernel"]),
        ("iterations", &["iterations"]),
        ("ranges", &["prepare", "step"]),
    ] {
        let document =
            parsed(&diff(slow, &format!("old new --fail-above 10 --fail-on {checks} -f json")));
        assert_eq!(failures(&document), expected);
        assert_eq!(document["checked"], json!(checks.split(',').collect::<Vec<_>>()));
    }
    diff(slow, "old new --fail-above 10 --tolerance 2000").succeeded();
}

#[test]
fn runs_that_were_recorded_differently_compare_from_kernel_to_kernel() {
    let same = parsed(&diff(USUAL, "old.csv new --fail-above 1 -f json").succeeded());
    assert_eq!(same["run"], Value::Null);
    assert_eq!(same["first_to_last_kernel"]["total_ns"]["change_percent"], 0.0);
    assert!(same["notes"][0].as_str().unwrap().contains("the new run has HIP calls"), "{same}");
    for (inputs, change) in
        [("old.csv new", "between kernels"), ("old.csv new.csv", "GPU idle: unknown")]
    {
        let slow = Program { prepare: 44, ..USUAL };
        let document = parsed(&diff(slow, &format!("{inputs} --fail-above 10 -f json")));
        assert!(failures(&document).ends_with(&["first_to_last_kernel", "iterations"]), "{inputs}");
        assert_eq!(main_change(&document), (change, 1960));
    }
}

#[test]
fn the_overhead_of_counters_is_no_slowdown() {
    let mut files =
        [USUAL.files("old/", 7), Program { prepare: 44, ..USUAL }.files("new/", 8)].concat();
    let (_, rows) = files.last_mut().unwrap();
    *rows = rows.replace("gpu-id,", "gpu-id,SQ_WAVES,").replace("solve,0,", "solve,0,64,");
    let text = among(&files, "old.csv new.csv --fail-above 10").succeeded().finished.stdout;
    assert!(
        text.contains("are not checked") && text.contains("Checked: kernels, total.\n"),
        "{text}"
    );
    among(&files, "old.csv new.csv --fail-above 10 --fail-on run").failed(2, "with 0 counters");
}

#[test]
fn one_slow_rank_fails_and_the_clocks_of_machines_do_not() {
    let job = |folder: &str, second: Program| {
        let rank = |(rank, program): (u32, Program)| {
            let mut files = program.files(&format!("{folder}/{}_", 7 + rank), 7 + rank);
            let process = json!({"format_version": 1, "finished": true, "records": {"written": 1, "uncorrelated": 0, "lost": 0},
                "host": format!("node{rank}"), "pid": 7 + rank, "rank": rank, "command": ["app"]});
            files[3] = (format!("{folder}/{}_process.json", 7 + rank), process.to_string());
            files
        };
        [(0, USUAL), (1, second)].map(rank).concat()
    };
    let gate = |second| {
        parsed(&among(
            &[job("old", USUAL), job("new", second)].concat(),
            "old new --fail-above 10 -f json",
        ))
    };
    let later = gate(Program { origin: 9_000_000, ..USUAL });
    assert_eq!(
        (failures(&later), &later["run"]["total_ns"]["change_percent"]),
        (vec![], &json!(0.0))
    );
    let slow = gate(Program { origin: 9_000_000, prepare: 14, ..USUAL });
    assert!(failures(&slow).starts_with(&["run", "first_to_last_kernel", "iterations"]));
    assert_eq!(main_change(&slow), ("GPU idle: host work (in range prepare)", 490));
    assert_eq!(slow["explanation"]["gpu"], "GPU 0 on node1");
}

#[test]
fn without_a_gpu_the_ranges_explain_the_run() {
    let mut files =
        [USUAL.files("old/", 7), Program { prepare: 14, ..USUAL }.files("new/", 8)].concat();
    files.retain(|(name, _)| name.contains("roctx"));
    let document = parsed(&among(&files, "old new --fail-above 10 -f json"));
    assert_eq!(failures(&document), ["run", "iterations", "prepare", "step"]);
    assert_eq!(main_change(&document), ("host work in range prepare", 500));
}

#[test]
fn a_selection_leaves_the_rest_of_the_run_out() {
    let slow = Program { prepare: 44, ..USUAL };
    diff(slow, "old new --fail-above 10 --in-range overlap").succeeded();
    assert_eq!(diff(slow, "old new --fail-above 10 --in-range step").finished.status, 1);
}

#[test]
fn other_peoples_runs_equal_themselves() {
    let Some(corpus) = outside_data("corpus") else { return };
    for name in ["csv/llama-gfx1201/results.csv", "kineto/bert-mi300", "rocprofv3/course-trace"] {
        let mut command = rocprof_report_tests::command(crate::harness::PROGRAM);
        command
            .args(["diff", "--fail-above", "0", "-f", "json"])
            .args([corpus.join(name), corpus.join(name)]);
        let document = parsed(&Outcome::of(&mut command).succeeded());
        assert_eq!(document["run"]["total_ns"]["change_percent"], 0.0, "{name}");
        assert_eq!(document["explanation"]["changes"], json!([]), "{name}");
    }
}
