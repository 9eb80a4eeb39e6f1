//! Which records make one row: processes, passes, and the files that hold them.

use rocprof_report_tests::synthetic::Recipe;

use crate::harness::{Outcome, dispatch, raw};

fn info(number: u32, host: &str, rank: u32, written: u32, lost: u32) -> String {
    let (pid, seen) = (number % 10_000_000, written + lost);
    format!(
        r#"{{"format_version": 1, "finished": true, "results": "{number}_results.txt", "layout": "5.3",
        "dispatches": {{"seen": {seen}, "filtered": 0, "written": {written}, "lost": {lost}}},
        "host": "{host}", "pid": {pid}, "rank": {rank}, "command": ["app"], "gpus": []}}"#
    )
}

/// A process's records, each from its index, kernel and value of `counter`.
fn records(pid: u32, counter: &str, rows: &[(u32, &str, u32)]) -> String {
    let record = |&(index, name, value): &(u32, &str, u32)| {
        dispatch(index, pid, name, &format!("\n  {counter} ({value})"))
    };
    rows.iter().map(record).collect()
}

fn rows(run: &Outcome) -> Vec<String> {
    run.columns("r.csv", &["pid", "Index", "KernelName", "A", "B"])
}

#[test]
fn four_processes_keep_all_their_rows_over_three_passes() {
    let top = tempfile::tempdir().unwrap();
    for (pass, folder) in [(0, "input1"), (1, "input2"), (2, "input10")] {
        let recipe =
            Recipe { launches: 250, more_processes: 3, counters: 2, pass, ..Recipe::default() };
        recipe.write(&top.path().join(folder));
    }
    let all = Outcome::report(top.path(), "csv");
    let text = all.warns(&[]).text("r.csv");
    assert_eq!(text.lines().count(), 1001);
    assert!(
        text.lines().next().unwrap().ends_with("Metric1,TCC_REQ[2],Metric3,TCC_REQ[4],Metric5")
    );
    let last = Outcome::report(top.path().join("input10"), "csv");
    let columns = ["KernelName", "Index", "Metric5"];
    assert_eq!(all.columns("r.csv", &columns), last.columns("r.csv", &columns));
}

#[test]
fn ranks_are_matched_whatever_their_pids() {
    let mut files = Vec::new();
    for (pass, counter, pid, rank) in
        [(0, "A", 10, 0), (0, "A", 11, 1), (1, "B", 21, 0), (1, "B", 20, 1)]
    {
        files.push((format!("{pass}/{pid}_results.txt"), records(pid, counter, &[(0, "k", rank)])));
        files.push((format!("{pass}/{pid}_run.json"), info(pid, "node", rank, 1, 0)));
    }
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text)).collect();
    assert_eq!(rows(Outcome::report(raw(&files), "csv").warns(&[])), ["10|0|k|0|0", "11|0|k|1|1"]);

    let unranked: Vec<_> = files.into_iter().filter(|(name, _)| name.ends_with("txt")).collect();
    Outcome::report(raw(&unranked), "csv")
        .warns(&["matched to the earlier passes' in order of pid"]);
}

#[test]
fn processes_without_ranks_are_known_by_their_kernels() {
    let first = records(10, "A", &[(0, "x", 1)]) + &records(11, "A", &[(0, "y", 2)]);
    let second = records(20, "B", &[(0, "y", 20)]) + &records(21, "B", &[(0, "x", 10)]);
    let run = Outcome::report(raw(&[("0/results.txt", first), ("1/results.txt", second)]), "csv");
    assert_eq!(rows(run.warns(&[])), ["10|0|x|1|10", "11|0|y|2|20"]);
}

#[test]
fn a_dispatch_in_only_one_pass_keeps_its_row_and_is_reported() {
    let first = records(10, "A", &[(0, "k", 1), (1, "old", 2), (2, "k", 3)]);
    let second = records(20, "B", &[(0, "new", 9), (1, "k", 10), (2, "k", 30)]);
    let run = Outcome::report(raw(&[("0/results.txt", first), ("1/results.txt", second)]), "csv");
    assert_eq!(rows(&run), ["10|0|k|1|10", "20|0|new|None|9", "10|1|old|2|None", "10|2|k|3|30"]);
    run.warns(&[
        "in another order",
        "(new): pass mismatch: not in the earlier",
        "(old): pass mismatch: not in",
    ]);
}

#[test]
fn a_lost_record_does_not_shift_the_later_ones() {
    let first = records(10, "A", &[(0, "k", 1), (1, "k", 2), (2, "k", 3)]);
    let second = records(20, "B", &[(0, "k", 10), (2, "k", 30)]);
    let run = Outcome::report(raw(&[("0/results.txt", first), ("1/results.txt", second)]), "csv");
    assert_eq!(
        rows(run.warns(&["dispatch 1 (k)"])),
        ["10|0|k|1|10", "10|1|k|2|None", "10|2|k|3|30"]
    );
}

#[test]
fn folders_with_the_same_counters_are_further_processes() {
    let files = [("a/results.txt", 1), ("b/results.txt", 2)]
        .map(|(name, value)| (name, records(7, "A", &[(0, "k", value)])));
    assert_eq!(Outcome::report(raw(&files), "csv").warns(&[]).columns("r.csv", &["A"]), ["1", "2"]);
}

#[test]
fn two_machines_with_one_pid_are_two_processes() {
    let [first, second] =
        [100, 400].map(|end| dispatch(0, 7, "k", &format!(", time(0,0,{end},999)")));
    let folder = raw(&[
        ("results.txt", format!("{first}{second}")),
        ("7_results.txt", first),
        ("7_run.json", info(7, "east", 0, 1, 0)),
        ("10000007_results.txt", second),
        ("10000007_run.json", info(10_000_007, "west", 1, 1, 2)),
    ]);
    let run = Outcome::report(&folder, "csv,summary-csv");
    assert_eq!(
        run.warns(&["lost 2 of its 3"]).columns("r.csv", &["pid", "EndNs"]),
        ["7|100", "7|400"]
    );
    let summary =
        run.columns("r.summary.csv", &["name", "total_ns", "busy_ns", "max_to_mean_ratio"]);
    for row in ["rank 1, pid 7 on west|400||", "GPU 2 on east||100|", "kernel time|||1.6"] {
        assert!(summary.contains(&row.into()), "no {row} in {summary:#?}");
    }
    let joined = Outcome::report(folder.path().join("results.txt"), "csv");
    assert_eq!(joined.warns(&["index is used again"]).columns("r.csv", &["EndNs"]), ["100", "400"]);
}

#[test]
fn older_layouts_keep_their_own_columns() {
    let old = "dispatch[0], queue_index(5), kernel_name(\"k\"), time(1,2,4,8)\n  A (1)\n";
    let run =
        Outcome::report(raw(&[("8_results.txt", old), ("9_results.txt", old)]), "csv,perfetto");
    let header = "Index,KernelName,queue_index,A,DispatchNs,BeginNs,EndNs,CompleteNs\n";
    assert_eq!(
        run.warns(&[]).text("r.csv"),
        header.to_owned() + &"0,\"k\",5,1,1,2,4,8\n".repeat(2)
    );

    let rocm52 =
        "dispatch[0], pid(1), vgpr(4), sgpr(16), fbar(64), obj(0x7f), kernel-name(\"k\")\n";
    let run = Outcome::report(raw(&[("results.txt", rocm52)]), "csv");
    assert_eq!(
        run.text("r.csv"),
        "Index,KernelName,pid,vgpr,sgpr,fbar,obj\n0,\"k\",1,4,16,64,0x7f\n"
    );
}

#[test]
fn times_and_traces_may_come_from_runs_of_their_own() {
    let folder = raw(&[
        ("0/results.txt", records(10, "A", &[(0, "k", 1)])),
        ("1/results.txt", dispatch(0, 20, "k", ", time(1,2,5,9)")),
        ("2/roctx_trace.txt", "1000 30:30 0:0:\"m\"\n".into()),
    ]);
    let run = Outcome::report(folder, "csv,db");
    assert_eq!(run.warns(&[]).columns("r.csv", &["A", "DurationNs"]), ["1|3"]);
    assert_eq!(run.query("SELECT Name FROM rocTX"), ["m"]);
}

#[test]
fn a_pass_that_left_no_results_is_reported() {
    let folder =
        raw(&[("0/results.txt", records(10, "A", &[(0, "k", 1)])), ("1/log.txt", "".into())]);
    let inputs = ["0/results.txt", "1/results.txt"].map(|name| folder.path().join(name));
    let run = Outcome::hook("r.csv", &inputs, &[]);
    assert_eq!(run.warns(&["1/results.txt: missing or empty"]).columns("r.csv", &["A"]), ["1"]);
}

#[test]
fn a_folder_that_lacks_some_counters_holds_further_processes() {
    let whole = dispatch(0, 10, "k", "\n  A (1)\n  B (5)");
    for (rest, row) in [("\n  A (2)", "20|0|k|2|None"), ("", "20|0|k|None|None")] {
        let files = [("a/results.txt", &whole), ("b/results.txt", &dispatch(0, 20, "k", rest))];
        let run = Outcome::report(raw(&files), "csv");
        assert_eq!(rows(run.warns(&["b: taken as further processes"])), ["10|0|k|1|5", row]);
    }
}

#[test]
fn folders_of_other_ranks_hold_further_processes() {
    let folder = raw(&[
        ("a/10_results.txt", records(10, "A", &[(0, "k", 1)])),
        ("a/10_run.json", info(10, "node", 0, 1, 0)),
        ("b/20_results.txt", records(20, "B", &[(0, "k", 2)])),
        ("b/20_run.json", info(20, "node", 1, 1, 0)),
    ]);
    let run = Outcome::report(folder, "csv");
    assert_eq!(rows(run.warns(&["further processes"])), ["10|0|k|1|None", "20|0|k|None|2"]);
}

#[test]
fn sibling_inputs_are_passes_and_a_replaced_value_is_reported() {
    let folder = raw(&[
        ("r0/input0_x/results.txt", dispatch(0, 10, "k", "\n  A (1)\n  B (5)")),
        ("r0/input1_x/results.txt", records(20, "A", &[(0, "k", 2)])),
        ("r1/input0_x/results.txt", dispatch(0, 11, "j", "\n  A (3)\n  B (6)")),
        ("r1/input1_x/results.txt", records(21, "A", &[(0, "j", 3)])),
    ]);
    let run = Outcome::report(folder, "csv");
    run.warns(&["dispatch 0 (k): the passes give different values of A; the last pass's are kept"]);
    assert_eq!(rows(&run), ["10|0|k|2|5", "11|0|j|3|6"]);
}

#[test]
fn traces_of_sibling_inputs_are_not_summed() {
    let call = "1:3 7:7 hipFree(ptr=0) :1\n";
    let files = ["input0_results/hip_api_trace.txt", "input1_results/hip_api_trace.txt"];
    let run = Outcome::report(raw(&files.map(|name| (name, call))), "stats");
    assert_eq!(run.warns(&["a later pass"]).totals("r.hip_stats.csv"), ["hipFree|2"]);
}

#[test]
fn a_change_of_gpu_is_reported() {
    let moved = records(20, "B", &[(0, "k", 2)]).replace("gpu-id(2)", "gpu-id(3)");
    let files = [("0/results.txt", records(10, "A", &[(0, "k", 1)])), ("1/results.txt", moved)];
    let run = Outcome::report(raw(&files), "csv");
    assert_eq!(run.warns(&["on another GPU"]).columns("r.csv", &["gpu-id", "A", "B"]), ["2|1|2"]);
}

#[test]
fn a_missing_pass_folder_is_reported() {
    let folder = raw(&[("0/results.txt", records(10, "A", &[(0, "k", 1)]))]);
    let inputs = ["0/results.txt", "1/results.txt"].map(|name| folder.path().join(name));
    let run = Outcome::hook("r.csv", &inputs, &[]);
    assert_eq!(run.warns(&["1/results.txt: missing or empty"]).columns("r.csv", &["A"]), ["1"]);
}
