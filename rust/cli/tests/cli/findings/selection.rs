//! `--in-range` and `--time`.

use serde_json::{Value, json};

use super::program::{CALL, LATENCY, MS, Program, WAKING, run_among, summary_of};
use super::{causes, kinds};
use crate::harness::Outcome;
use crate::inputs::kineto;

/// The host runs ahead, so each kernel runs long after its range has closed.
fn training(backward_ns: u64) -> Program {
    Program::looping(10, |it, at| {
        it.range(&format!("step#{at}"), |it| {
            it.range("forward", |it| it.launch("f", MS))
                .range("backward", |it| it.launch("b", backward_ns))
        });
    })
}

fn totals(summary: &Value, table: &str) -> Vec<String> {
    let row = |row: &Value| format!("{} {}", row["name"].as_str().unwrap(), row["calls"]);
    summary[table].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_range_keeps_what_it_launched() {
    let files = training(2 * MS).files("t");
    let forward = summary_of(&files, " --in-range forward");
    assert_eq!(
        [totals(&forward, "kernels"), totals(&forward, "ranges")],
        [["f 10"], ["forward 10"]]
    );
    assert_eq!(totals(&forward, "calls"), ["hipLaunchKernel 10"]);
    // The other kernels are not seen, but the GPU was not idle while they ran.
    assert_eq!((causes(&forward), &forward["gpus"][0]["span_ns"]), (vec![], &json!(10 * MS)));
    assert_eq!(totals(&summary_of(&files, " --in-range step"), "kernels"), ["b 10", "f 10"]);
    let one = run_among(&files, "report t -f stats --in-range step#3");
    assert_eq!(one.succeeded().totals("results.stats.csv"), ["b|2000000", "f|1000000"]);
}

#[test]
fn idle_time_counts_inside_the_ranges_only() {
    let program = Program::looping(11, |it, _| {
        it.range("step", |it| it.host(3 * MS).launch("k", MS).sync()).host(50 * MS);
    });
    let summary = summary_of(&program.files("t"), " --in-range step");
    let idle_ns = 10 * (3 * MS + CALL + LATENCY + WAKING + 1);
    assert_eq!(
        (&summary["gpus"][0]["idle_ns"], kinds(&summary)[0]),
        (&json!(idle_ns), "host_work")
    );
    assert_eq!(summary["iterations"][0]["median_ns"], idle_ns / 10 + MS);
}

#[test]
fn a_period_keeps_the_work_that_begins_in_it() {
    let program = training(2 * MS);
    for files in [program.files("t"), vec![("t/results.csv".into(), program.csv())]] {
        let summary = summary_of(&files, " --time 6ms:13ms");
        assert_eq!(totals(&summary, "kernels"), ["b 2", "f 3"]);
        assert_eq!(
            (&summary["length_ns"], &summary["startup_ns"]),
            (&json!(7 * MS + CALL + LATENCY), &json!(0))
        );
    }
    let both = summary_of(&program.files("t"), " --time 0.006: --in-range backward");
    assert_eq!(totals(&both, "kernels"), ["b 8"]);
}

#[test]
fn the_period_that_a_finding_names_leaves_out_start_up() {
    let mut program = Program::new();
    program.launch("k", 300 * MS);
    (0..20).for_each(|_| _ = program.launch("k", MS));
    let whole = program.summary();
    let text = whole["findings"][0]["text"].as_str().unwrap();
    let steady = summary_of(&program.files("t"), &format!(" {}", text.split('\'').nth(1).unwrap()));
    assert_eq!((totals(&steady, "kernels"), kinds(&steady)), (vec!["k 20".into()], vec![]));
}

#[test]
fn analyze_and_diff_are_narrowed_too() {
    let files = [training(2 * MS).files("old"), training(4 * MS).files("new")].concat();
    let analysis: Value = run_among(&files, "analyze new --in-range forward -f json")
        .finished
        .stdout
        .parse()
        .unwrap();
    assert_eq!(totals(&analysis, "kernels"), ["f 10"]);
    let status = |range| {
        run_among(&files, &format!("diff old new --fail-above 5 --in-range {range}"))
            .finished
            .status
    };
    assert_eq!([status("forward"), status("backward")], [0, 1]);
}

#[test]
fn an_operator_keeps_its_kernels_in_every_output() {
    let files = [("t.json", kineto::TRACE)];
    let whole = Outcome::among(&files, "report t.json -o r").json("r.summary.json");
    let operator = &whole["operators"][0];
    let arguments = format!(
        "report t.json -o r -f all,parquet --in-range {}",
        operator["name"].as_str().unwrap()
    );
    let narrowed = Outcome::among(&files, &arguments).succeeded().json("r.summary.json");
    assert_eq!(narrowed["operators"], json!([operator]));
    assert_eq!(narrowed["gpus"][0]["operations"], operator["operations"]);
}

#[test]
fn what_cannot_be_selected_is_an_error_that_says_why() {
    let files = training(MS).files("t");
    run_among(&files, "report t --in-range Forward")
        .failed(1, "no range 'Forward'; there are 'backward', 'forward'");
    run_among(&files, "report t --time 5:6")
        .failed(1, "t: nothing was recorded there; the whole run takes 20.0 ms");
    run_among(&files, "report t --time 2:1").failed(2, "must end after it begins");
    let statistics =
        [("s.stats.csv", "Name,Calls,TotalDurationNs,AverageNs,Percentage\nk,1,5,5,100\n")];
    Outcome::among(&statistics, "report s.stats.csv --time 0:1")
        .failed(1, "does not say when anything ran");
}

#[test]
fn a_period_that_ends_in_a_gap_is_not_healthy() {
    let program = Program::looping(3, |it, _| _ = it.launch("k", MS).host(200 * MS));
    let summary = summary_of(&[("t/results.csv".into(), program.csv())], " --time 0.19:0.3");
    assert_eq!((&summary["length_ns"], kinds(&summary)), (&json!(110 * MS), vec!["no_gpu_work"]));
    assert_eq!(summary["findings"][0]["saving_ns"], 109 * MS);
}
