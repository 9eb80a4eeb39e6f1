//! rocprof's `.db` and `.json`, which must give what the raw files give.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rocprof_report_tests::synthetic::Recipe;
use rocprof_test_support::repository;

use super::{figures, gzipped, rows, saved_forms};
use crate::harness::{Outcome, dispatch, raw};

const FORMATS: &str = "csv,stats,db,json,summary-json";

#[test]
fn every_output_comes_out_again() {
    let all = Recipe {
        launches: 60,
        timestamps: true,
        hip: true,
        hsa: true,
        roctx: true,
        ..Recipe::default()
    };
    for recipe in [
        all,
        Recipe { hsa: false, more_processes: 2, ..all },
        Recipe { counters: 9, hip: false, ..all },
    ] {
        let folder = tempfile::tempdir().unwrap();
        recipe.write(folder.path());
        let first = Outcome::report(folder.path(), FORMATS);
        for input in ["r.db", "r.json"] {
            let again = Outcome::report(first.path().join(input), FORMATS);
            assert!(again.warns(&[]).events("X") == first.events("X"), "{input}");
            let arrows = |run: &Outcome| BTreeSet::from_iter(run.arrows());
            assert_eq!(arrows(&again), arrows(&first));
            let outputs = ["r.summary.json", "r.stats.csv"].into_iter();
            for output in outputs.chain(recipe.hsa.then_some("r.csv")) {
                assert!(again.text(output) == first.text(output), "{output} from {input}");
            }
        }
    }
}

#[test]
fn every_awkward_run_comes_out_again() {
    for fault in fs::read_dir(repository().join("test/report/faults")).unwrap() {
        let fault = fault.unwrap().path();
        if fault.ends_with("api-statistics") {
            continue;
        }
        let (first, expected) = (Outcome::report(&fault, "db,json"), figures(&fault, &[]));
        assert_eq!(figures(&first.path().join("r.db"), &[]), expected, "{fault:?}");
        let path = |input: &Path| Outcome::report(input, "critical-path").finished.stdout;
        assert_eq!(path(&first.path().join("r.db")), path(&fault), "{fault:?}");
        // A timeline cannot hold what has no times.
        if expected["kernels"].as_array().unwrap().iter().all(|it| it["total_ns"].is_number()) {
            assert_eq!(figures(&first.path().join("r.json"), &[]), expected, "{fault:?}");
        }
    }
}

#[test]
fn machines_that_share_a_pid_stay_apart() {
    let timed =
        |begin: u64| dispatch(0, 7, "k", &format!(", time({begin},{begin},{},0)", begin + 50));
    let folder = raw(&[("rank0/7_results.txt", timed(100)), ("rank1/7_results.txt", timed(9000))]);
    let first = Outcome::report(folder.path(), FORMATS);
    assert_eq!(rows(&first, "gpus", "span_ns"), ["50", "50"]);
    for input in ["r.db", "r.json"] {
        let again = Outcome::report(first.path().join(input), FORMATS);
        assert_eq!(again.text("r.summary.json"), first.text("r.summary.json"));
    }
}

/// A file of 2021: `pid` is a section, the times begin at 0, and only the last of a copy's two
/// operations has an arrow.
pub const OLD_JSON: &str = r#"{ "traceEvents":[{}
,{"args":{"name":"CPU HIP API"},"ph":"M","pid":2,"name":"process_name","sort_index":0}
,{"ph":"X","name":"r","pid":"0","tid":"44","ts":"0","dur":"90","args":{"BeginNs":"5000000","EndNs":"5090000","pid":"0","tid":"44","Name":"r"}}
,{"ph":"X","name":"FillBuffer","pid":"1","tid":"0","ts":"12","dur":"2","args":{"BeginNs":"5012000","EndNs":"5014000","dev-id":"0","queue-id":"0","Name":"FillBuffer","pid":"1","tid":"0","proc-id":"44"}}
,{"ph":"X","name":"FillBuffer","pid":"1","tid":"0","ts":"15","dur":"2","args":{"BeginNs":"5015000","EndNs":"5017000","dev-id":"0","queue-id":"0","Name":"FillBuffer","pid":"1","tid":"0","proc-id":"44"}}
,{"ph":"X","name":"hipMemset","pid":"2","tid":"44","ts":"10","dur":"4","args":{"BeginNs":"5010000","EndNs":"5014500","pid":"2","tid":"44","Name":"hipMemset","args":"( dst(0x1) sizeBytes(800))"}}
,{"ph":"X","name":"hipLaunchKernel","pid":"2","tid":"44","ts":"20","dur":"1","args":{"BeginNs":"5020200","EndNs":"5020800","pid":"2","tid":"44","Name":"hipLaunchKernel","args":"( kernel(k()) stream(1))"}}
,{"ph":"X","name":"hipGetLastError","pid":"2","tid":"44","ts":"20","dur":"1","args":{"BeginNs":"5020900","EndNs":"5020950","pid":"2","tid":"44","Name":"hipGetLastError","args":"( ))"}}
,{"ph":"X","name":"k()","pid":"6","tid":"1","ts":"30","dur":"9","args":{"BeginNs":"5030000","EndNs":"5039000","dev-id":"0","queue-id":"0","Name":"k()","pid":"6","tid":"1","proc-id":"44"}}
,{"ts":12,"ph":"s","cat":"DataFlow","id":0,"pid":2,"tid":44,"name":"dep"}
,{"ts":15,"ph":"t","cat":"DataFlow","id":0,"pid":1,"tid":0,"name":"dep"}
,{"ts":20,"ph":"s","cat":"DataFlow","id":1,"pid":2,"tid":44,"name":"dep"}
,{"ts":30,"ph":"t","cat":"DataFlow","id":1,"pid":6,"tid":1,"name":"dep"}
]}
"#;

#[test]
fn an_old_trace_is_read_as_it_was_saved() {
    for form in saved_forms(OLD_JSON) {
        let run = Outcome::among(&[("t", form)], "report t -o r -f summary-json").succeeded();
        assert_eq!(rows(run.warns(&[]), "processes", "name total_ns"), ["pid 44|9000"]);
        assert_eq!(rows(&run, "launch_latency", "calls max_ns"), ["1|9800", "2|5000"]);
        assert_eq!(rows(&run, "copies", "calls bytes"), ["2|800"]);
        assert_eq!(rows(&run, "ranges", "name operations gpu_ns"), ["r|3|13000"]);
    }
}

/// Our database of a small trace with counters.
pub fn database() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    Recipe {
        launches: 4,
        counters: 2,
        timestamps: true,
        hip: true,
        hsa: true,
        roctx: true,
        ..Recipe::default()
    }
    .write(folder.path());
    let path = Outcome::report(folder.path(), "db");
    let database = rusqlite::Connection::open(path.path().join("r.db")).unwrap();
    database.execute_batch("PRAGMA page_size = 512; VACUUM").unwrap();
    fs::read(path.path().join("r.db")).unwrap()
}

#[test]
fn a_database_is_read_gzipped_and_never_replaced() {
    let folder = raw(&[("a.db", database()), ("b.db.gz", gzipped(database()))]);
    let of = |name: &str| figures(&folder.path().join(Path::new(name)), &[]);
    assert_eq!(of("b.db.gz"), of("a.db"));
    let run =
        Outcome::among(&[("r.db", database()), ("r.json", vec![])], "report r.db -o r -f db,json");
    run.failed(1, "cannot write r.db");
    run.failed(1, "cannot write r.json");
}
