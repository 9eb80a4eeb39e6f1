//! Arguments, and what happens to files.

use std::fs;

use rocprof_report_tests::command;
use rocprof_report_tests::compare::file_names;
use rocprof_report_tests::synthetic::Recipe;

use crate::harness::{Outcome, PROGRAM, dispatch, fault_folder, raw};

fn report(arguments: &[&str]) -> Outcome {
    Outcome::of(command(PROGRAM).arg("report").arg(fault_folder("sub-microsecond")).args(arguments))
}

#[test]
fn the_default_is_a_summary_and_with_a_name_it_is_everything() {
    let plain = report(&[]).succeeded();
    assert!(plain.finished.stdout.starts_with("Findings") && plain.finished.stderr.is_empty());
    assert_eq!(file_names(plain.path()), [""; 0]);
    let endings = [
        "csv",
        "db",
        "html",
        "json",
        "pftrace",
        "stats.csv",
        "summary.csv",
        "summary.json",
        "sysinfo.txt",
    ];
    assert_eq!(
        file_names(report(&["-o", "a.1.csv"]).path()),
        endings.map(|ending| format!("a.1.{ending}"))
    );
}

#[test]
fn this_machine_is_not_described_beside_a_profile_that_may_be_anothers() {
    let csv = "Index,KernelName,gpu-id,pid,tid,BeginNs,EndNs\n0,k,1,7,7,100,200\n";
    let files = |host: &str| {
        let table = format!("workload_name,hostname,gpu_arch\nw,{host},gfx90a\n");
        [("old.csv", csv.to_owned()), ("w/pmc_perf.csv", csv.into()), ("w/sysinfo.csv", table)]
    };
    let own = rocprof_guest::identity::host_name();
    for (host, arguments, is_described) in [
        ("elsewhere", "old.csv", false),
        ("elsewhere", "w", false),
        ("elsewhere", "w -f all,sysinfo", true),
        (&own, "w", true),
    ] {
        let outcome = Outcome::among(&files(host), &format!("report {arguments} -o r")).succeeded();
        assert_eq!(outcome.path().join("r.sysinfo.txt").exists(), is_described, "{arguments}");
    }
}

#[test]
fn mistakes_are_named() {
    for (arguments, status, said) in [
        (&["--format", "xls"][..], 2, "invalid value 'xls'"),
        (&["/no/such"], 1, "cannot read /no/such"),
        (&["."], 1, ".: found no raw file"),
        (&["-o", "missing/r"], 1, "no such folder"),
        (&["--roctx-rename"], 0, "has no effect"),
    ] {
        let run = report(arguments).finished;
        assert!(run.status == status && run.stderr.contains(said), "{arguments:?}: {run:?}");
    }
}

#[test]
fn the_hook_takes_further_formats_and_announces_files() {
    let mut hook = command(PROGRAM);
    hook.args(["tblextr", "--also", "perfetto,summary", "tblextr.py", "r.csv"]);
    let run =
        Outcome::of(hook.arg(fault_folder("sub-microsecond").join("results.txt"))).succeeded();
    assert_eq!(file_names(run.path()), ["r.csv", "r.pftrace"]);
    assert!(run.finished.stdout.starts_with("File 'r.csv' is generating\n"));
    assert!(run.finished.stdout.contains("Kernels\n"));
}

#[test]
fn a_failing_rocminfo_costs_only_a_warning() {
    let run = Outcome::hook("r.db", &[fault_folder("flow-sync")], &[("PATH", "/no/such")]);
    assert_eq!(run.warns(&["rocminfo failed"]).totals("r.stats.csv"), ["a()|17000"]);
    assert_eq!(run.json("r.json")["otherData"]["CMD"], "rocminfo");
}

#[test]
fn an_output_that_cannot_be_finished_leaves_the_earlier_file() {
    let folder = tempfile::tempdir().unwrap();
    Recipe { launches: 3000, counters: 8, timestamps: true, ..Recipe::default() }
        .write(folder.path());
    let script =
        r#"echo old | tee r.csv r.db r.json >r.pftrace; trap "" XFSZ; ulimit -f 100; "$@""#;
    let mut limited = command("bash");
    limited.args([
        "-c",
        script,
        "bash",
        PROGRAM,
        "report",
        "-o",
        "r",
        "--format",
        "csv,db,json,perfetto,stats",
    ]);
    let run = Outcome::of(limited.arg(folder.path()));
    assert_eq!(run.finished.status, 1);
    assert_eq!(file_names(run.path()), ["r.csv", "r.db", "r.json", "r.pftrace", "r.stats.csv"]);
    for name in ["r.csv", "r.db", "r.json", "r.pftrace"] {
        assert_eq!(run.text(name), "old\n");
        assert!(
            run.finished.stderr.contains(&format!("cannot write {name}")),
            "{}",
            run.finished.stderr
        );
    }
}

#[test]
fn raw_files_are_never_changed() {
    let files = [("7_results.txt", dispatch(0, 7, "k", "")), ("7_run.json", "{}".into())];
    let folder = raw(&files);
    std::os::unix::fs::symlink("7_results.txt", folder.path().join("7_run.csv")).unwrap();
    let mut report = command(PROGRAM);
    report.arg("report").arg(folder.path()).args(["--format", "csv,json", "-o"]);
    let run = Outcome::of(report.arg(folder.path().join("7_run"))).finished;
    assert_eq!((run.status, run.stderr.matches("one of the run's raw files").count()), (1, 2));
    for (name, text) in files {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
}

fn pids(folder: &tempfile::TempDir, names: &[&str], warnings: &[&str]) -> Vec<String> {
    let mut report = command(PROGRAM);
    report.args(["report", "-o", "r", "-f", "csv"]);
    let run = Outcome::of(report.args(names.iter().map(|name| folder.path().join(name))));
    run.succeeded().warns(warnings).columns("r.csv", &["pid"])
}

#[test]
fn naming_joined_and_own_files_doubles_nothing() {
    let names = ["results.txt", "7_results.txt"];
    let folder = raw(&names.map(|name| (name, dispatch(0, 7, "k", ""))));
    assert_eq!(pids(&folder, &names, &[]), ["7"]);
    assert_eq!(pids(&folder, &[".", "results.txt"], &[]), ["7"]);
}

#[test]
fn a_raw_folder_below_another_is_reported_unless_it_is_named() {
    let files = [("results.txt", 7), ("a/b/results.txt", 8)];
    let folder = raw(&files.map(|(name, pid)| (name, dispatch(0, pid, "k", ""))));
    assert_eq!(pids(&folder, &["."], &["a/b: not read"]), ["7"]);
    assert_eq!(pids(&folder, &[".", "a/b"], &[]), ["7", "8"]);
}

#[test]
fn an_output_that_is_no_regular_file_is_refused() {
    use std::os::unix::fs::FileTypeExt;
    let folder = tempfile::tempdir().unwrap();
    let [stem, pipe, link] = ["r", "r.csv", "r.json"].map(|name| folder.path().join(name));
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::os::unix::fs::symlink(&pipe, &link).unwrap();
    let run = report(&["-f", "csv,json", "-o", stem.to_str().unwrap()]).finished;
    assert_eq!((run.status, run.stderr.matches("not a regular file").count()), (1, 2));
    assert!(pipe.metadata().unwrap().file_type().is_fifo() && link.is_symlink());
}

#[test]
fn statistics_add_a_profiles_totals_to_the_traced_calls() {
    let row = |name, laps, accum| {
        let entry = format!(r#"{{"laps":{laps},"accum":{accum}}}"#);
        format!(r#"{{"hash":1,"prefix":"|0>>> {name}","depth":0,"entry":{entry}}},"#)
    };
    // A row without any lap has no mean, and is left out.
    let profile = [r#"{"timemory":"#.into(), row("hipMalloc", 2, 300), row("hipFree", 0, 0)];
    let files = [
        ("t/7_hip_api_trace.txt", "100:150 7:7 hipMalloc(size=1) :1\n".to_owned()),
        ("t/cpu/node-8/wall_clock.json", profile.join("\n")),
    ];
    let run = Outcome::among(&files, "report t -o r -f stats").succeeded();
    let columns = ["Name", "Calls", "TotalDurationNs"];
    assert_eq!(run.columns("r.hip_stats.csv", &columns), ["hipMalloc|3|350"]);
}
