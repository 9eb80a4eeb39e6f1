//! Damaged lines, unusual text, and files as people save them.

use std::fs;

use rocprof_report_tests::command;
use rocprof_report_tests::compare::file_names;
use rocprof_report_tests::synthetic::Recipe;

use crate::harness::{Outcome, PROGRAM, dispatch, raw};

fn counters(text: String) -> Outcome {
    Outcome::report(raw(&[("results.txt", text)]), "csv")
}

#[test]
fn counters_of_a_lost_dispatch_go_to_no_other_kernel() {
    let [first, lost, last] = [(0, "a"), (1, "b"), (2, "c")]
        .map(|(at, name)| dispatch(at, 7, name, &format!("\n  A ({at})")));
    for damaged in
        [&lost[9..], &lost.replace("kernel-name", "kern"), &lost.replace("grd(64)", "grd(6")]
    {
        let run = counters(format!("{first}{damaged}{last}"));
        run.warns(&["results.txt:3: skipped a damaged line", "results.txt:4: skipped 1 counters"]);
        assert_eq!(run.columns("r.csv", &["KernelName", "A"]), ["a|0", "c|2"]);
    }
}

#[test]
fn a_file_joined_to_a_cut_one_loses_nothing() {
    let [whole, cut, next] = [(0, 7, "a"), (1, 7, "b"), (0, 8, "c")]
        .map(|(at, pid, name)| dispatch(at, pid, name, &format!("\n  A ({pid})")));
    for length in 1..cut.len() {
        let run = counters(format!("{whole}{}{next}", &cut[..length]));
        let mut rows = run.columns("r.csv", &["KernelName", "A"]);
        rows.retain(|row| row != "b|None");
        assert_eq!(rows, ["a|7", "c|8"], "{length}");
        assert!(!run.warnings().is_empty(), "{length}");
    }
}

#[test]
fn a_damaged_counter_costs_only_itself() {
    let text =
        dispatch(0, 7, "a", "\n  A (1)\n  B (2)") + &dispatch(1, 7, "b", "\n  A (1x\n  B (4)");
    let run = counters(text + &dispatch(2, 7, "c", "\n  A (5)\n  B ("));
    run.warns(&[
        "results.txt:5: skipped a damaged",
        "results.txt:9: skipped a cut",
        "fewer counters",
    ]);
    assert_eq!(run.columns("r.csv", &["A", "B"]), ["1|2", "None|4", "5|None"]);
}

#[test]
fn a_warning_has_its_line_far_into_a_file_and_a_flood_is_counted() {
    let good: String = (0..20_000).map(|at| dispatch(at, 7, "k", "\n  A (1)")).collect();
    let run = counters(good + &"???\n".repeat(150));
    let warnings = run.warnings();
    assert!(warnings[0].contains("results.txt:40001: "), "{}", warnings[0]);
    assert!(warnings[100].ends_with("results.txt: 50 more warnings like these"), "{warnings:?}");
    assert_eq!(run.text("r.csv").lines().count(), 20_001);
}

#[test]
fn a_launch_cut_inside_its_kernel_name_is_not_taken_for_whole() {
    let calls = "1:2 7:7 hipInit(flags=0) :1\n3:4 7:7 hipLaunchKernel(stream=0) kernel=alp";
    let run = Outcome::report(raw(&[("hip_api_trace.txt", calls)]), "stats");
    assert_eq!(run.warns(&[":2: skipped a cut line"]).totals("r.hip_stats.csv"), ["hipInit|1"]);
}

#[test]
fn a_line_past_the_limit_costs_only_that_line() {
    let run = counters(dispatch(0, 7, &"x".repeat(40 << 20), "") + &dispatch(1, 7, "k", ""));
    assert!(run.warnings().iter().all(|warning| warning.contains("results.txt:1: skipped")));
    assert_eq!(run.columns("r.csv", &["KernelName"]), ["k"]);
}

#[test]
fn too_many_counters_are_refused() {
    let record = |count| {
        dispatch(0, 7, "k", &(0..count).map(|n| format!("\n  C{n} (1)")).collect::<String>())
    };
    let report = |count| {
        let folder = raw(&[("results.txt", record(count))]);
        let run = Outcome::of(
            command(PROGRAM).arg("report").arg(folder.path()).args(["--format", "csv,db"]),
        );
        assert_eq!(run.finished.status, 1);
        (file_names(run.path()), run.finished.stderr)
    };
    let (files, said) = report(17_000);
    assert!(files.is_empty() && said.contains("more than 16384 different counters"), "{said}");
    let (files, said) = report(2_100);
    assert!(files == ["results.csv"] && said.contains("SQLite allows 2000"), "{said}");
}

#[test]
fn files_saved_on_windows_give_the_same_outputs() {
    let clean = tempfile::tempdir().unwrap();
    let base =
        Recipe { launches: 20, counters: 2, timestamps: true, roctx: true, ..Recipe::default() };
    Recipe { hsa: true, ..base }.write(clean.path());
    Recipe { hip: true, ..base }.write(clean.path());
    let formats = "csv,stats,json,summary-json";
    let expected = Outcome::report(&clean, formats);
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\n{}\n", text.replace('\n', " \n\n")).into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        let names = file_names(clean.path());
        let saved = names.iter().map(|name| {
            (name.as_str(), form(&fs::read_to_string(clean.path().join(name)).unwrap()))
        });
        let run = Outcome::report(raw(&saved.collect::<Vec<_>>()), formats);
        for name in file_names(expected.path()) {
            assert_eq!(run.warns(&[]).text(&name), expected.text(&name), "{name}");
        }
    }
}

#[test]
fn messages_may_have_any_text() {
    let messages =
        ["a\n\nb", "{\"k\": \"v\"\n}", "tab\t\\ \"", "ends \n", "\"\"", "'); DROP TABLE rocTX; --"];
    let text: String =
        messages.iter().map(|message| format!("1000 7:7 0:0:\"{message}\"\n")).collect();
    let escaped = b"1000 7:7 0:0:\"x\\x0a\\x22\xff\"\n";
    let run = Outcome::report(
        raw(&[("roctx_trace.txt", [text.as_bytes(), escaped].concat())]),
        "db,json",
    );
    let expected = [&messages[..], &["x\n\"\\xff"]].concat();
    assert_eq!(run.warns(&[]).query("SELECT Name FROM rocTX"), expected);
    assert_eq!(Vec::from_iter(run.events("X").iter().map(|event| event["name"].clone())), expected);
}

#[test]
fn names_stay_text_in_headers_sql_and_the_terminal() {
    let counters = ", time(1,2,3,4)\n  =A,\"B (1)\n  index (2)\n  Name (3)";
    let folder = raw(&[("results.txt", dispatch(0, 7, "\x1b[2Jk", counters) + "\x1b[2J\n")]);
    for formats in ["csv,summary", "csv,db,json,summary"] {
        let run = Outcome::report(&folder, formats);
        assert_eq!(run.columns("r.csv", &["'=A,\"B", "KernelName"]), ["1|\x1b[2Jk"]);
        let printed = format!("{}{}", run.finished.stdout, run.finished.stderr);
        assert!(printed.contains("\\u{1b}[2Jk") && !printed.contains('\x1b'), "{printed}");
    }
    let sql = "SELECT \"=A,\"\"B\", index_, typeof(Name) FROM KERN";
    assert_eq!(Outcome::report(&folder, "db").query(sql), ["1|2|integer"]);
}

#[test]
fn a_launch_cut_in_its_kernel_name_invents_no_kernel() {
    let launch = "1:2 7:7 hipLaunchKernel(stream=0) kernel=";
    let folder = raw(&[
        ("hip_api_trace.txt", format!("{launch}ke\n{launch}kern(int) :2\n{launch}ker\n")),
        ("hcc_ops_trace.txt", "5:9 0:0 kern:1:7\n10:19 0:0 kern:2:7\n20:21 0:0 kern:3:7\n".into()),
    ]);
    let run = Outcome::report(folder, "stats");
    run.warns(&[":1: skipped a cut line", ":3: skipped a cut line", "no launching call"]);
    assert_eq!(run.totals("r.stats.csv"), ["kern(int)|9", "kern|5"]);
}

#[test]
fn a_cut_pid_invents_no_process() {
    let call = "1:2 100:100 hipLaunchKernel(stream=0) kernel=k() :1\n";
    for (pid, warnings, total) in [
        ("10", &[":2: skipped a cut line: expected the pid 100"][..], "k()|4"),
        ("100", &[], "k()|13"),
    ] {
        let operations = format!("5:9 0:0 k:1:100\n10:19 0:0 k:1:{pid}");
        let files = [("100_hip_api_trace.txt", call), ("100_hcc_ops_trace.txt", &operations)];
        let run = Outcome::report(raw(&files), "stats");
        assert_eq!(run.warns(warnings).totals("r.stats.csv"), [total]);
    }
}
