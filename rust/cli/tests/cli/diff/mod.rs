//! `rocprof-rs diff`. The statistical method has its own tests, beside its code.

mod elapsed;

use rocprof_test_support::outside_data;
use serde_json::{Value, json};

use crate::harness::{Outcome, dispatch};

/// A results CSV with these kernels: the name, the calls, and about how long each takes.
fn results(kernels: &[(&str, u64, u64)], seed: u64) -> String {
    let mut text = String::from("Index,KernelName,arch_vgpr,Waves,BeginNs,EndNs\n");
    let calls =
        kernels.iter().flat_map(|&(name, calls, time)| (0..calls).map(move |_| (name, time)));
    for (index, (name, time)) in (0_u64..).zip(calls) {
        let begin = (index + 1) * 10_000_000;
        let end = begin + time + (index * index * 31 + seed * index) % 41 * time / 1000;
        text += &format!("{index},\"{}\",{},{time},{begin},{end}\n", name.replace('"', "\"\""), 32);
    }
    text
}

fn diff(old: &[(&str, u64, u64)], new: &[(&str, u64, u64)], options: &str) -> Outcome {
    let files = [("old.csv", results(old, 3)), ("new.csv", results(new, 11))];
    Outcome::among(&files, format!("diff old.csv new.csv {options}").trim_end())
}

fn parsed(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.finished.stdout).unwrap()
}

fn verdicts(outcome: &Outcome) -> Vec<String> {
    let show = |kernel: &Value| {
        let [name, verdict] = ["name", "verdict"].map(|key| kernel[key].as_str().unwrap());
        format!("{name} {verdict}{}", if kernel["fails"] == true { " fails" } else { "" })
    };
    parsed(outcome)["kernels"].as_array().unwrap().iter().map(show).collect()
}

const OLD: &[(&str, u64, u64)] = &[
    ("same.kd", 50, 9000),
    ("slow", 50, 1000),
    ("fast", 50, 2000),
    ("gone", 9, 100),
    ("rare", 2, 500),
];
const NEW: &[(&str, u64, u64)] = &[
    ("same [clone .kd]", 50, 9000),
    ("slow", 50, 1200),
    ("fast", 60, 1000),
    ("new", 1, 700),
    ("rare", 2, 900),
];

#[test]
fn every_kind_of_change_is_told_from_noise() {
    let outcome = diff(OLD, NEW, "-f json").succeeded();
    outcome.warns(&[]);
    let expected = ["fast faster", "slow slower", "gone removed", "new added"];
    assert_eq!(verdicts(&outcome)[..4], expected);
    assert!(
        ["rare untested", "same within-noise"]
            .iter()
            .all(|row| verdicts(&outcome).contains(&row.to_string()))
    );
    let slow = &parsed(&outcome)["kernels"][1];
    let [low, high] =
        ["low_percent", "high_percent"].map(|key| slow["mean_ns"][key].as_f64().unwrap());
    assert!(15.0 < low && low < 20.0 && 20.0 < high && high < 25.0, "{slow}");
    assert_eq!(slow["counters"][0]["verdict"], "within-noise");
    assert_eq!(
        [&slow["counters"][1]["name"], &slow["counters"][1]["verdict"]],
        ["Waves", "higher"]
    );

    let text = diff(OLD, NEW, "").succeeded().finished.stdout;
    let lines: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [
        "calls: 161 > 163",
        "kernels: 1 slower, 1 faster, 1 within-noise, 1 untested, 1 added, 1 removed",
        "higher 1000 1200 +20.0% +20.0% to +20.0% Waves slow",
    ] {
        assert!(lines.iter().any(|own| own == line), "{line}\n{text}");
    }
    assert!(diff(OLD, NEW, "--top 1").finished.stdout.contains("  and 5 more\n"));
}

#[test]
fn only_a_slowdown_above_the_limit_exits_with_1() {
    for (options, status) in [
        ("--fail-above 10", 1),
        ("--fail-above 10% -f csv", 1),
        ("--fail-above 25", 0),
        ("--fail-above 10 --min-share 20", 0),
        ("--fail-above 10 --tolerance 30", 0),
    ] {
        assert_eq!(diff(OLD, NEW, options).finished.status, status, "{options}");
    }
    let text = diff(OLD, NEW, "--fail-above 10").finished.stdout;
    assert!(text.contains("FAILED: 1 kernel slowed by more than 10%.\n"), "{text}");
    assert!(text.contains("Above 10% but too noisy or too small to fail: 1 kernel.\n"), "{text}");
    assert!(diff(OLD, OLD, "--fail-above 2").succeeded().finished.stdout.contains("PASSED"));
    // A limit below the usual tolerance works.
    assert_eq!(
        diff(&[("k", 400, 100_000)], &[("k", 400, 101_500)], "--fail-above 0.5").finished.status,
        1
    );
}

#[test]
fn more_calls_and_added_kernels_fail_the_total() {
    for new in [
        &[("k", 150, 1000)][..],
        &[("k", 100, 1000), ("added", 1, 50_000)],
        &[("renamed", 100, 1500)],
    ] {
        let outcome = diff(&[("k", 100, 1000)], new, "--fail-above 20 -f json");
        let all = &parsed(&outcome)["all"];
        assert_eq!((outcome.finished.status, &all["verdict"]), (1, &json!("slower")), "{all}");
        assert!(verdicts(&outcome).iter().all(|row| !row.ends_with("fails")));
    }
}

#[test]
fn a_renamed_instance_is_compared_with_its_old_self() {
    let (before, after) = ("void gemm<float, 128>(float*)", "void gemm<float, 256>(float*)");
    let old = [("big", 50, 90_000), (before, 50, 1000), ("gone<1>", 50, 10)];
    let new = [("big", 50, 90_000), (after, 50, 2000), ("new<1>", 50, 10)];
    let outcome = diff(&old, &new, "--fail-above 10 -f json");
    let rows = verdicts(&outcome);
    assert_eq!((outcome.finished.status, &rows[0]), (1, &format!("{after} slower fails")));
    assert!(["gone<1> removed", "new<1> added"].iter().all(|row| rows.contains(&row.to_string())));
    let gemm = &parsed(&outcome)["kernels"][0];
    assert_eq!([&gemm["old_name"], &gemm["counters"][1]["verdict"]], [before, "higher"]);

    let text = diff(&old, &new, "").finished.stdout;
    assert!(
        text.contains(&format!("  128 > 256  {after}\n")) && text.contains("; 1 renamed"),
        "{text}"
    );
    let csv = diff(&old, &new, "-f csv").finished.stdout;
    let mut rows = csv.lines().filter(|row| row.contains(after)).peekable();
    assert!(
        rows.peek().is_some() && rows.all(|row| row.ends_with(&format!(",\"{before}\""))),
        "{csv}"
    );
}

#[test]
fn metrics_follow_a_renamed_kernel() {
    let results = |tile: u64| {
        let header = "Index,KernelName,gpu-id,grd,wgr,TCC_HIT_sum,TCC_MISS_sum,BeginNs,EndNs";
        format!(
            "{header}\n0,k<{tile}>(),0,64,64,{},{tile},1000,{}\n",
            100 - tile,
            1000 + 1000 * tile
        )
    };
    let outcome = Outcome::among(
        &[("a.csv", results(16)), ("b.csv", results(64))],
        "diff a.csv b.csv -f json",
    );
    let moved = &parsed(&outcome)["moved_metrics"][0];
    assert_eq!(
        [&moved["kernel"], &moved["old"], &moved["new"]],
        [&json!("k<64>()"), &json!(84.0), &json!(36.0)]
    );
}

#[test]
fn without_a_measure_of_noise_the_figures_decide() {
    let once = diff(
        &[("k", 1, 1000), ("l", 1, 9000)],
        &[("k", 1, 1500), ("l", 1, 9000)],
        "--fail-above 20 -f json",
    );
    assert_eq!(verdicts(&once), ["k untested fails", "l untested"]);
    assert_eq!(parsed(&once)["all"]["verdict"], "untested");
    let files = [
        ("old.stats.csv", "Name,Calls,TotalDurationNs\nk,10,1000\n".into()),
        ("raw/results.txt", dispatch(0, 7, "k.kd", ", time(1,100,250,300)")),
    ];
    let mixed = Outcome::among(&files, "diff old.stats.csv raw --fail-above 20 -f json");
    assert_eq!((mixed.finished.status, verdicts(&mixed)), (1, vec!["k untested fails".into()]));
    assert_eq!(parsed(&mixed)["kernels"][0]["mean_ns"]["change_percent"], 50.0);
}

/// Compares one kernel's durations, which are given for each process.
fn gate(old: &[&[u64]], new: &[&[u64]]) -> Outcome {
    let results = |processes: &[&[u64]]| {
        let mut text = String::from("Index,KernelName,pid,BeginNs,EndNs\n");
        for (pid, times) in (1..).zip(processes) {
            for (index, time) in (1_u64..).zip(*times) {
                let begin = index * 10_000_000;
                text += &format!("{index},k,{pid},{begin},{}\n", begin + time);
            }
        }
        text
    };
    let files = [("old.csv", results(old)), ("new.csv", results(new))];
    Outcome::among(&files, "diff old.csv new.csv --fail-above 10")
}

#[test]
fn a_quarter_more_fails_at_any_number_of_noisy_calls() {
    let old = [1000, 1060, 950, 1020, 930, 1040, 990, 1070, 960, 1010];
    let same = [1040, 970, 1030, 940, 1010, 1050, 930, 1000, 1060, 980];
    for calls in 1..=10 {
        let slower = same.map(|time| time * 5 / 4);
        let status = |new: &[u64]| gate(&[&old[..calls]], &[&new[..calls]]).finished.status;
        assert_eq!([status(&same), status(&slower)], [0, 1], "{calls} calls");
    }
}

#[test]
fn a_slow_first_call_neither_fails_nor_hides_a_slowdown() {
    let cold = [&[90_000][..], &[1000; 19]].concat();
    assert_eq!(gate(&[&[1000; 20]], &[&cold]).finished.status, 0);
    let text = gate(&[&cold], &[&[1500; 20]]).finished.stdout;
    assert!(text.contains("FAILS: slower") && text.contains("median +50.0%"), "{text}");
}

#[test]
fn one_slow_rank_is_a_slowdown() {
    let (usual, slow) = (&[1000; 200][..], &[2000; 200][..]);
    assert_eq!(gate(&[usual; 4], &[usual, slow, usual, usual]).finished.status, 1);
}

#[test]
fn a_pass_admits_that_rows_were_skipped() {
    let files = [("old.csv", results(OLD, 3)), ("new.csv", results(OLD, 3) + "9,\"slow")];
    let text = Outcome::among(&files, "diff old.csv new.csv --fail-above 0").finished.stdout;
    assert!(text.contains("PASSED with 1 warning: "), "{text}");
}

#[test]
fn runs_without_times_show_calls_alone() {
    let files = [("a.csv", "Index,KernelName\n0,k\n"), ("b.csv", "Index,KernelName\n0,k\n1,k\n")];
    let text = Outcome::among(&files, "diff a.csv b.csv").succeeded().finished.stdout;
    assert!(text.contains("Calls\n  verdict  calls  name\n  untimed  1 > 2  k\n"), "{text}");
}

#[test]
fn errors_exit_with_2() {
    let files = [
        ("a.csv", &*results(OLD, 0)),
        ("none.csv", "Index,KernelName\n"),
        ("c.csv", "Index,KernelName,A\n0,slow,1\n"),
    ];
    for (arguments, part) in [
        ("a.csv missing", "cannot read missing"),
        ("a.csv none.csv --fail-above 5", "none.csv: no kernel was recorded"),
        ("a.csv c.csv --fail-above 5", "needs kernel times in both runs"),
        ("a.csv a.csv --fail-above nan", "expected a percentage"),
        ("a.csv a.csv --fail-above=-5", "expected a percentage"),
        ("a.csv a.csv --min-share 5", "required"),
        ("a.csv a.csv --fail-on run", "required"),
        ("a.csv a.csv --fail-above 5 --fail-on all", "invalid value"),
        ("a.csv a.csv --fail-above 5 --fail-on run,ranges", "--fail-on ranges: these runs have no"),
    ] {
        Outcome::among(&files, &format!("diff {arguments}")).failed(2, part);
    }
    Outcome::among(&files, "diff a.csv c.csv").succeeded().warns(&[
        "only the old run has Waves",
        "only the new run has A",
        "the new run has no kernel times",
    ]);
}

/// Scripts read these fields, so they stay as long as the version does.
#[test]
fn version_1_has_its_fields_and_names_stay_text() {
    let name = "=a\"\u{1b}[2J,b";
    let kernels = [(name, 1, 1000)];
    let figure = |name, value: f64, verdict: Option<&str>| {
        json!({"name": name, "old": value, "new": value, "change_percent": 0.0,
               "low_percent": null, "high_percent": null, "verdict": verdict, "median_percent": null})
    };
    let document = parsed(&diff(&kernels, &kernels, "-f json --fail-above 5"));
    let untested = Some("untested");
    let kernel = json!({
        "name": name, "verdict": "untested", "fails": false, "calls": figure("calls", 1.0, None),
        "total_ns": figure("total_ns", 1000.0, None), "mean_ns": figure("mean_ns", 1000.0, untested),
        "counters": [figure("arch_vgpr", 32.0, untested), figure("Waves", 1000.0, untested)],
    });
    let expected = json!({
        "format_version": 1, "confidence_percent": 99.0, "tolerance_percent": 2.0, "fail_above_percent": 5.0,
        "fails": false, "all": document["all"], "kernels": [kernel], "warnings": [],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&document[key], value));
    assert_eq!(document["all"]["total_ns"], figure("total_ns", 1000.0, untested));
    let csv = diff(&kernels, &kernels, "-f csv").finished.stdout;
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!(
        lines[0],
        "format_version,kernel,kernel_verdict,fails,figure,old,new,change_percent,low_percent,high_percent,verdict,median_percent,old_kernel"
    );
    assert_eq!(
        lines[6],
        "1,\"'=a\"\"\u{1b}[2J,b\",untested,false,\"mean_ns\",1000,1000,0,,,untested,,"
    );
    assert!(!diff(&kernels, &kernels, "").finished.stdout.contains('\u{1b}'));
}

/// The halves of a real run have real noise, and the same code.
#[test]
fn halves_of_other_peoples_runs_do_not_differ() {
    let Some(corpus) = outside_data("corpus/csv") else { return };
    for name in [
        "llama-gfx1201/results.csv",
        "stencil-counters/results.csv",
        "wave2d-radeon-vii/wave2d_async_events.csv",
    ] {
        let text = std::fs::read_to_string(corpus.join(name)).unwrap();
        let (header, rows) = text.split_once('\n').unwrap();
        let mut kernels = std::collections::BTreeMap::<_, Vec<_>>::new();
        rows.lines().for_each(|row| kernels.entry(row.split('"').nth(1)).or_default().push(row));
        let half = |which: usize| {
            let kernels = kernels.values().filter(|rows| rows.len() >= 10);
            let rows =
                kernels.flat_map(|rows| rows.chunks_exact(rows.len() / 2).nth(which).unwrap());
            rows.fold(header.to_string(), |text, row| text + "\n" + row)
        };
        let outcome =
            Outcome::among(&[("a.csv", half(0)), ("b.csv", half(1))], "diff a.csv b.csv -f json");
        let verdicts = verdicts(&outcome);
        println!("{name}: {} kernels", verdicts.len());
        assert!(
            !verdicts.is_empty() && verdicts.iter().all(|row| row.ends_with("within-noise")),
            "{verdicts:#?}"
        );
    }
}

#[test]
fn without_kernels_a_slower_range_fails() {
    let top = tempfile::tempdir().unwrap();
    for (name, length) in [("old", 1000), ("new", 2000)] {
        let pair = |n: u64| {
            let begin = n * 10_000;
            format!("{begin} 7:7 1:0:\"step\"\n{} 7:7 2:0:\"\"\n", begin + length + n % 3)
        };
        std::fs::create_dir(top.path().join(name)).unwrap();
        let text: String = (1..50).map(pair).collect();
        std::fs::write(top.path().join(name).join("roctx_trace.txt"), text).unwrap();
    }
    let diff = |old, new| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
        rocprof_test_support::run(
            command.args(["diff", old, new, "--fail-above", "10"]).current_dir(&top),
        )
    };
    let (slower, faster) = (diff("old", "new"), diff("new", "old"));
    assert!(slower.status == 1 && slower.stdout.contains("FAILED: 1 range slowed"), "{slower:?}");
    assert!(faster.status == 0 && faster.stdout.contains("faster"), "{faster:?}");
}
