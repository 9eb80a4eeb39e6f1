//! Times the merge of many ranks' folders, beside the `merge_traces.sh` that
//! `rocprof --merge-traces` runs.

use std::path::Path;
use std::process::Stdio;

use rocprof_report_tests::synthetic::Recipe;
use rocprof_report_tests::{command, tblextr};
use rocprof_test_support::measure;

use crate::{Case, REPEATS, emptied, files, floor, median, same_bytes, synced, with_spread};

const RANKS: u64 = 1024;
/// What AMD's merge writes.
const AMD_FORMATS: &str = "csv,stats,db,json,sysinfo";

pub fn run(program: &Path, records: u64) {
    let script = tblextr().expect("ROCM_PATH names a ROCm that has tblextr.py");
    println!(
        "| {RANKS} ranks | Records | Outputs | Seconds | MB | Floor, seconds | To the floor \
         | AMD's merge, seconds | MB | Speed-up |\n|---|--:|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for case in [Case::Statistics, Case::HipTrace] {
        let top = tempfile::tempdir().unwrap();
        let [raw, ours, amd] = ["raw", "ours", "amd"].map(|name| top.path().join(name));
        let folders =
            Recipe { more_processes: RANKS - 1, ..case.recipe(records / RANKS) }.write_ranks(&raw);
        let mut merge = command(script.with_file_name("merge_traces.sh"));
        let incumbent = measure(merge.arg("-o").arg(synced(amd.clone())).args(&folders));

        for (outputs, formats) in [("AMD's", AMD_FORMATS), ("summary, page", "summary,html")] {
            let time = |_| {
                let mut report = command(program);
                report.stderr(Stdio::null());
                measure(
                    report
                        .arg("report")
                        .arg(&raw)
                        .args(["-f", formats])
                        .current_dir(synced(ours.clone())),
                )
            };
            let (cost, spread) = with_spread((0..REPEATS).map(time).collect());
            let beside = if formats == AMD_FORMATS {
                let name = "results.stats.csv";
                assert!(same_bytes(&ours.join(name), &amd.join(name)), "{name} differs");
                let speed_up = incumbent.seconds / cost.seconds;
                format!(
                    "{:.1} | {:.0} | {speed_up:.0}x",
                    incumbent.seconds, incumbent.peak_megabytes
                )
            } else {
                "- | - | -".into()
            };
            let bytes = files(&ours).map(|path| path.metadata().unwrap().len()).sum();
            let floors = (0..REPEATS).map(|_| floor(&folders, &emptied(ours.clone()), bytes));
            let floor = median(floors.collect(), |&seconds| seconds);
            println!(
                "| {} | {records} | {outputs} | {spread} | {:.0} | {floor:.2} | {:.1}x | {beside} |",
                case.title_and_arguments().0,
                cost.peak_megabytes,
                cost.seconds / floor
            );
        }
    }
}
