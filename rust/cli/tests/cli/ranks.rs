//! Many ranks as one run, in the folders that `rocprof-rs run` leaves.

use rocprof_report_tests::command;
use serde_json::json;

use crate::harness::{Outcome, PROGRAM, dispatch, raw};

fn process_json(host: &str, pid: u32, rank: u32, finished: bool, lost: u32) -> String {
    let records = json!({"written": 2, "uncorrelated": 0, "lost": lost});
    json!({"format_version": 1, "finished": finished, "records": records, "host": host,
           "pid": pid, "rank": rank, "command": ["app"]})
    .to_string()
}

fn run_json(host: &str, pid: u32, rank: u32) -> String {
    let counts = json!({"seen": 1, "filtered": 0, "written": 1, "lost": 0});
    json!({"format_version": 1, "finished": true, "dispatches": counts, "results": "", "layout": "5.3",
           "host": host, "pid": pid, "rank": rank, "command": ["app"], "gpus": []})
    .to_string()
}

/// The files of a process that launches one kernel, each name after `prefix`.
fn trace(prefix: &str, pid: u32, kernel: &str, time: u32) -> [(String, String); 2] {
    let call = format!("10:20 {pid}:{pid} hipLaunchKernel(stream=0) kernel={kernel} :1\n");
    let operation = format!("100:{} 2:0 k:1:{pid}\n", 100 + time);
    [
        (format!("{prefix}_hip_api_trace.txt"), call),
        (format!("{prefix}_hcc_ops_trace.txt"), operation),
    ]
}

fn borrowed(files: &[(String, String)]) -> Vec<(&str, &String)> {
    files.iter().map(|(name, text)| (&**name, text)).collect()
}

fn merged(files: &[(String, String)]) -> Outcome {
    Outcome::among(&borrowed(files), "report . -o r -f csv,summary-csv").succeeded()
}

fn section(outcome: &Outcome, key: &str) -> Vec<String> {
    let rows = outcome.columns("r.summary.csv", &["section", "name", "total_ns"]);
    rows.iter().filter_map(|row| Some(row.strip_prefix(key)?[1..].into())).collect()
}

#[test]
fn traces_have_ranks_and_losses_are_reported() {
    let mut files = [trace("7", 7, "k", 50), trace("10000007", 7, "k", 30)].concat();
    files.extend([
        ("7_process.json".into(), process_json("a", 7, 0, true, 0)),
        ("10000007_process.json".into(), process_json("b", 7, 1, true, 3)),
        ("9_process.json".into(), process_json("b", 9, 2, false, 0)),
        ("11_process.json".into(), r#"{"format_version": 2}"#.into()),
    ]);
    let outcome = merged(&files);
    outcome.warns(&[
        "11_process.json: ignored: format version 2",
        "9_process.json: the process did not finish",
        "lost 3 trace records",
    ]);
    assert_eq!(
        section(&outcome, "processes"),
        ["rank 0, pid 7 on a|50", "rank 1, pid 7 on b|30", "rank 2, pid 9 on b|0"]
    );
}

#[test]
fn killed_ranks_that_left_no_records_are_explained_briefly() {
    let killed =
        |rank| (format!("{}_process.json", rank + 7), process_json("a", rank + 7, rank, false, 0));
    let mut parts = vec!["HIP still held are missing"; 10];
    parts.extend(["trace records are missing in 30 more processes", "nothing was recorded"]);
    merged(&(0..40).map(killed).collect::<Vec<_>>()).warns(&parts);
}

#[test]
fn the_two_libraries_may_number_one_process_differently() {
    // Each machine won one of the two races for the name, and a third wrote only a trace.
    let mut files =
        [trace("7", 7, "k", 30), trace("10000007", 7, "k", 50), trace("8", 8, "k", 10)].concat();
    files.extend([
        ("7_results.txt".into(), dispatch(0, 7, "k", "\n  A (1)")),
        ("7_run.json".into(), run_json("a", 7, 0)),
        ("10000007_results.txt".into(), dispatch(0, 7, "k", "\n  A (2)")),
        ("10000007_run.json".into(), run_json("b", 7, 1)),
        ("8_results.txt".into(), dispatch(0, 8, "k", "\n  A (3)")),
        ("8_run.json".into(), run_json("a", 8, 3)),
        ("7_process.json".into(), process_json("b", 7, 1, true, 0)),
        ("10000007_process.json".into(), process_json("a", 7, 0, true, 0)),
        ("8_process.json".into(), process_json("c", 8, 2, true, 0)),
    ]);
    let expected = [
        "rank 0, pid 7 on a|50",
        "rank 1, pid 7 on b|30",
        "rank 2, pid 8 on c|10",
        "rank 3, pid 8 on a|0",
    ];
    assert_eq!(section(&merged(&files), "processes"), expected);
}

#[test]
fn the_plugins_escapes_are_undone() {
    let outcome = merged(&trace("7", 7, r"a\u000ab\udcff", 50));
    assert_eq!(section(&outcome, "kernels"), ["a\nb\\xff|50"]);
}

#[test]
fn rank_folders_give_ranks_and_their_inputs_are_passes() {
    let file = |rank: u32, pass: u32, pid: u32, rest: &str| {
        let name = format!("rpl_data_1/rank{rank}/input{pass}_results_{pid}/{pid}_results.txt");
        (name, dispatch(0, pid, "k", rest))
    };
    // Both passes have one counter in common, and rank 10 was killed before its others.
    let outcome = merged(&[
        file(2, 0, 7, ", time(1,10,30,40)\n  A (1)\n  B (2)"),
        file(2, 1, 9, "\n  A (1)\n  C (3)"),
        file(10, 0, 7, ", time(1,10,50,60)\n  A (4)\n  B (5)"),
        file(10, 1, 8, "\n  A (4)"),
    ]);
    outcome.warns(&["input1_results_8: taken as further processes"]);
    assert_eq!(outcome.columns("r.csv", &["A", "B", "C"]), ["1|2|3", "4|5|None"]);
    let processes = section(&outcome, "processes");
    assert!(processes.len() == 2 && processes[0].starts_with("rank 10, pid 7"), "{processes:?}");
}

#[test]
fn separate_runs_are_not_added_up_in_silence() {
    let file =
        |folder: &str| (format!("{folder}/input0_results/7_results.txt"), dispatch(0, 7, "k", ""));
    merged(&[file("rpl_data_1"), file("rpl_data_2")]).warns(&["rpl_data_2 are added up"]);
    merged(&[file("rpl_data_1/rank0"), file("rpl_data_2/rank0")]).warns(&["are added up"]);
    merged(&[file("rpl_data_1/rank0"), file("rpl_data_2/rank1")]).warns(&[]);
}

#[test]
fn a_thousand_ranks_need_few_open_files() {
    let of_rank = |rank: u32| {
        let prefix = format!("rank{rank}/input0_results/7");
        let description =
            (format!("{prefix}_process.json"), process_json(&format!("n{rank}"), 7, rank, true, 0));
        trace(&prefix, 7, "k", rank + 1).into_iter().chain([description])
    };
    let folder = raw(&borrowed(&(0..1024).flat_map(of_rank).collect::<Vec<_>>()));
    let script = r#"ulimit -n 24 && exec "$0" report "$1" -o r"#;
    let outcome =
        Outcome::of(command("sh").args(["-c", script, PROGRAM]).arg(folder.path())).succeeded();
    outcome.warns(&[]);
    assert_eq!(section(&outcome, "kernels"), [format!("k|{}", 1024 * 1025 / 2)]);
    assert_eq!(section(&outcome, "processes")[0], "rank 1023, pid 7 on n1023|1024");
}
