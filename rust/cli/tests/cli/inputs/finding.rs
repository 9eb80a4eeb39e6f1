//! Which files of a folder are read, and what is said of those that cannot be.

use rocprof_import::Sources;
use rocprof_report_tests::command;

use super::{backdate, compute, gzipped, kineto, rocpd, rocprofv3, rows, tables};
use crate::harness::{Outcome, PROGRAM, dispatch, raw};

const TIMED: &str = "Index,KernelName,BeginNs,EndNs\n0,k,100,300\n";

fn kernels<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Vec<String> {
    let run = Outcome::among(files, "report t -o r -f summary-json").succeeded();
    rows(run.warns(&[]), "kernels", "name calls total_ns")
}

#[test]
fn a_file_of_no_known_kind_gets_its_cause() {
    let cut = &gzipped(kineto::TRACE)[..40];
    for (name, bytes, part) in [
        ("t", &b" \n"[..], "t: the file is empty"),
        ("t", b"{\"nodes\": []}", "t: it is JSON, but has neither"),
        ("t", b"{\"traceEvents\": [{\"ph\": \"B\"}]}", "t: it is a Chrome trace, but"),
        ("t", b"\x7fELF\0", "t: it is neither text nor an SQLite database"),
        ("t.pftrace", b"\n\0", "have rocprofv3 write csv, json or rocpd"),
        ("t.xlsx", b"PK\0", "save the sheet as CSV"),
        ("t", cut, "t: the gzipped file is cut off"),
        ("t", b"Kind,Operation,Start_Timestamp\n", "give no report by themselves"),
    ] {
        Outcome::among(&[(name, bytes)], &format!("report {name}")).failed(1, part);
    }
}

#[test]
fn a_folder_of_one_runs_outputs_gives_each_record_once() {
    let statistics = "Name,Calls,TotalDurationNs\nk,1,200\n";
    assert_eq!(kernels(&[("t/a.csv", TIMED), ("t/a.stats.csv", statistics)]), ["k|1|200"]);
    assert_eq!(kernels(&[("t/a.json", tables::OLD_JSON), ("t/a.csv", TIMED)]), ["k()|1|9000"]);
    let counters = "Index,KernelName,A\n0,k,5\n";
    assert_eq!(kernels(&[("t/times.csv", TIMED), ("t/counters.csv", counters)]), ["k|1|200"]);
    assert_eq!(kernels(&[("t/rank0/a.csv", TIMED), ("t/rank1/a.csv", TIMED)]), ["k|2|400"]);
    assert_eq!(kernels(&[("t/a.csv", TIMED), ("t/.ipynb_checkpoints/a.csv", TIMED)]), ["k|1|200"]);
}

#[test]
fn separate_runs_in_a_folder_are_not_added_up() {
    let other = compute::WORKLOAD[1].1;
    for (files, part) in [
        (
            [("t/old.csv", TIMED), ("t/new.csv", TIMED)],
            "t/new.csv and t/old.csv may be separate runs",
        ),
        (
            [("t/a/pmc_perf.csv", other), ("t/b/pmc_perf.csv", other)],
            "t/a (rocprofiler-compute) and t/b",
        ),
        ([rocprofv3::TRACE[5], ("t/p.json", kineto::TRACE)], "(rocprofv3) and t/p.json (PyTorch)"),
    ] {
        Outcome::among(&files, "report t").failed(1, part);
    }
    let folder = raw(&[("r.json", tables::OLD_JSON), ("r.csv", TIMED)]);
    backdate(&folder.path().join("r.json"));
    Outcome::of(command(PROGRAM).arg("report").arg(folder.path())).failed(1, "r.csv is much newer");
}

#[test]
fn what_report_wrote_into_a_folder_is_not_read_again() {
    for files in [&rocprofv3::TRACE[..], &compute::WORKLOAD, &[("t/p.json", kineto::TRACE)]] {
        let run = Outcome::among(files, "report t -o t/").succeeded();
        let again =
            Outcome::of(command(PROGRAM).arg("report").arg(run.path().join("t"))).succeeded();
        assert_eq!(again.warns(&[]).finished.stdout, run.finished.stdout);
    }
}

#[test]
fn a_ranks_unreadable_file_is_reported_and_the_others_are_read() {
    let files = [("t/rank0.json", kineto::TRACE), ("t/rank1.json", ""), ("t/notes.md", "hello")];
    let run = Outcome::among(&files, "report t").succeeded();
    run.warns(&["t/rank1.json: the file is empty; it is left out"]);
    assert!(run.finished.stdout.contains("ncclDevKernel"));
}

#[test]
fn raw_files_may_be_gzipped_too() {
    let results = dispatch(0, 7, "k", ", time(1,100,300,400)");
    assert_eq!(kernels(&[("t/7_results.txt.gz", gzipped(results))]), ["k|1|200"]);
}

#[test]
fn a_gzipped_raw_file_that_is_cut_gives_the_records_before_the_cut() {
    let packed = |index, pid| gzipped(dispatch(index, pid, "k", ", time(1,100,300,400)"));
    // The cut comes just after the 10 bytes of the second member's header.
    let cut = [&packed(0, 7), &packed(1, 7)[..10]].concat();
    let files = [("t/7_results.txt.gz", cut), ("t/8_results.txt.gz", packed(0, 8))];
    let run = Outcome::among(&files, "report t -o r -f summary-json").succeeded();
    run.warns(&["7_results.txt.gz:2: the gzipped file is cut off; only what comes before is read"]);
    assert_eq!(rows(&run, "kernels", "name calls"), ["k|2"]);
}

#[test]
fn renamed_statistics_do_not_hide_rocprofs_outputs() {
    let statistics = "Name,Calls,TotalDurationNs\nother,1,5\n";
    let run = Outcome::among(&[("t/a.csv", TIMED), ("t/copy.csv", statistics)], "report t");
    run.failed(1, "t/a.csv and t/copy.csv may be separate runs");
}

#[test]
fn sets_that_may_be_passes_go_to_one_task() {
    let files_by_task = |one: &[u8], other: &[u8]| {
        let folder = raw(&[("a/1_results", one), ("b/2_results", other)]);
        [0, 1].map(|task| {
            let mut sources = Sources::find(&[folder.path().into()]).unwrap();
            sources.keep_share(task, 2);
            sources.paths().count()
        })
    };
    let json = rocprofv3::as_json();
    let plain = json.replace(r#""counters":[{"#, r#""counters":[],"unused":[{"#);
    assert_eq!(files_by_task(plain.as_bytes(), plain.as_bytes()), [1, 1]);
    assert_eq!(files_by_task(plain.as_bytes(), json.as_bytes()), [2, 0]);
    let plain = rocpd::without_counters();
    assert_eq!(files_by_task(&plain, &plain), [1, 1]);
    assert_eq!(files_by_task(&plain, &rocpd::of_one_process()), [2, 0]);
}
