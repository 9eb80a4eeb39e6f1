//! Times the Parquet export, beside the summary, which does little more than read the run.

use std::path::Path;
use std::process::Stdio;

use rocprof_report_tests::command;
use rocprof_test_support::{files_ending, measure};

use crate::{Case, REPEATS, synced, with_spread};

pub fn run(program: &Path, records: u64) {
    println!(
        "| Case | Records | Seconds | MB | Summary, seconds | MB | Raw files, MB | Dataset, MB |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for case in [Case::Statistics, Case::HipTrace] {
        let top = tempfile::tempdir().unwrap();
        let [raw, ours] = ["raw", "ours"].map(|name| top.path().join(name));
        case.recipe(records).write(&raw);
        let [summary, parquet] = ["summary", "parquet"].map(|format| {
            let time = |_| {
                let mut report = command(program);
                report.args(["report", "../raw", "-f", format]).stderr(Stdio::null());
                measure(report.current_dir(synced(ours.clone())))
            };
            let (cost, spread) = with_spread((0..REPEATS).map(time).collect());
            format!("{spread} | {:.0}", cost.peak_megabytes)
        });
        let [raw, dataset] = [raw, ours].map(|folder| {
            let sizes =
                files_ending(&folder, "").into_iter().map(|it| it.metadata().unwrap().len());
            sizes.sum::<u64>() as f64 / 1e6
        });
        let title = case.title_and_arguments().0;
        println!("| {title} | {records} | {parquet} | {summary} | {raw:.0} | {dataset:.0} |");
    }
}
