//! The names of the outputs, and when the raw files are kept.

use crate::harness::job;

#[test]
fn the_outputs_are_rocprofs_and_the_summary_follows() {
    let plain = job("run --timestamp off app");
    assert_eq!(plain.ends_with(0).names(".", "results"), ["results.csv"]);
    assert_eq!((plain.counters("results.csv"), plain.names("tmp", "rpl_")), ("".into(), vec![]));

    let stats = job("run --stats -f html,perfetto app");
    let extensions = ["csv", "db", "html", "json", "pftrace", "stats.csv", "sysinfo.txt"];
    assert_eq!(
        stats.ends_with(0).names(".", "results"),
        extensions.map(|e| format!("results.{e}"))
    );
    assert_eq!(stats.column("results.stats.csv", "Calls"), ["2", "1", "1"]);
    assert!(stats.finished.stdout.contains("Kernels\n"));
    assert_eq!(job("run --stats --top 0 -f all app").ends_with(0).times_printed("Kernels\n"), 0);
}

#[test]
fn only_the_extension_of_a_name_changes() {
    let job = job("run --stats -o a.csv.d/r.1.csv app");
    assert_eq!(job.ends_with(0).names("a.csv.d", "r.1.d"), ["r.1.db"]);
}

#[test]
fn a_failing_rocminfo_is_only_a_warning() {
    let job = job("ln -s /bin/false tmp/rocminfo; PATH=$PWD/tmp:$PATH run --stats app");
    assert_eq!(
        job.ends_with(0).prints("rocminfo failed").column("results.stats.csv", "Calls").len(),
        3
    );
}

#[test]
fn raw_files_stay_if_the_report_fails() {
    let job = job("mkdir results.csv; run app");
    job.ends_with(1)
        .prints(&format!("the raw files stay in {}/rpl_data_", job.path("tmp").display()));
    assert_eq!(job.raw_results("tmp"), 1);
}

#[test]
fn raw_files_stay_if_they_are_damaged_or_records_were_lost() {
    let damaged = job("run bash -c 'app; cd \"$ROCP_OUTPUT_DIR\"; echo junk >> *_results.txt'");
    assert_eq!(damaged.ends_with(0).prints("the raw files stay").raw_results("tmp"), 1);
    let lost = job("run --stats --ctx-wait off app dispatch gemm never");
    assert_eq!(lost.ends_with(0).prints("the raw files stay").raw_results("tmp"), 1);
}

#[test]
fn two_runs_into_one_folder_never_mix() {
    let job = job("echo '<metric name=A range=0:3 />' > in.xml; run --stats -d raw -i in.xml app
         echo '<metric name=B range=3 />' > in.xml; run -d raw -i in.xml app");
    assert_eq!(
        (job.counters("in.csv"), job.column("in.csv", "Index")),
        ("B".into(), vec!["3".into()])
    );
    assert_eq!((job.names("raw", "rpl_data_").len(), job.raw_results("raw")), (2, 2));
    job.prints("left from an earlier run: in.stats.csv, in.db, in.json");
}

#[test]
fn a_temporary_folder_is_cleared_and_a_data_folder_is_not() {
    let job = job("run -t t app; run -t u -d u app; run -t t -d d app");
    assert_eq!(["t", "u", "d"].map(|folder| job.ends_with(0).raw_results(folder)), [0, 0, 1]);
}

#[test]
fn the_report_can_be_left_for_later() {
    let job = job(
        "run --no-report --pmc C0 C1 C2 -- app; ls results.csv; rocprof-rs report rpl_data_* -o r -f csv",
    );
    assert_eq!(
        job.ends_with(0).prints("cannot access 'results.csv'").counters("r.csv"),
        "C0 C1 C2"
    );
}

#[test]
fn each_process_can_get_a_separate_output() {
    let job = job("run --pmc C0 C1 C2 -o %hostname%/r%pid%.csv -- sh -c 'app; app dispatch scale'");
    let host = rocprof_guest::identity::host_name();
    let mut rows = Vec::new();
    for name in job.ends_with(0).names(&host, "r") {
        let file = format!("{host}/{name}");
        assert_eq!(format!("r{}.csv", job.column(&file, "pid")[0]), name);
        rows.push(job.column(&file, "C2").join(" "));
    }
    rows.sort();
    assert_eq!(
        (rows, job.times_printed("Kernels\n")),
        (vec!["3 6 3 3".into(), "3 6 3 3 3".into()], 1)
    );
}

#[test]
fn a_program_without_gpu_work_gives_an_empty_table_and_the_reason() {
    let job = job("run true");
    assert_eq!(
        job.ends_with(0).prints("no process used a GPU").read("results.csv"),
        "Index,KernelName\n"
    );
}

#[test]
fn merging_traces_reports_on_the_folders_or_fails() {
    let job = job("run -d a --stats app; run -d b --stats app; run --merge-traces -o both a b");
    assert_eq!(job.ends_with(0).column("both/results.stats.csv", "Calls"), ["4", "2", "2"]);
    self::job("run --merge-traces -o out missing").ends_with(1).prints("missing");
    self::job("run -d a app; run --merge-traces -o work.sim a").ends_with(1).prints("work.sim");
}

#[test]
fn two_runs_at_once_take_different_names() {
    let job = job("run --stats sh -c 'app; touch ready; until_there go' & until_there ready
         run --stats -o $PWD/results.csv --range 3 app; touch go; wait");
    assert_eq!(job.prints("another run is using").column("results_2.csv", "Index"), ["3"]);
    assert_eq!((job.column("results.csv", "Index").len(), job.names(".", ".roc")), (4, vec![]));
}

#[test]
fn a_programs_file_with_an_outputs_name_is_backed_up() {
    let program = "sh -c 'cp results.csv results.json && app'";
    let job = job(&format!(
        "echo x,y > results.csv; run --timestamp on {program}; run --timestamp on app"
    ));
    assert_eq!(job.ends_with(0).times_printed("results.csv was not a profile"), 1);
    assert_eq!(job.times_printed("warning"), 1, "{}", job.text());
    let names = job.names(".", "results");
    assert_eq!((names.len(), job.column(&names[0], "Index").len()), (3, 4));
    assert_eq!([job.read(&names[1]), job.read("results.json")], ["x,y\n"; 2]);

    let job = self::job("run --stats sh -c 'app; echo {} > results.json'; run --stats app");
    let backups = job.prints("results.json was not a profile").names(".", "results.json.");
    assert_eq!((backups.len(), job.read(&backups[0])), (1, "{}\n".into()));
}

#[test]
fn a_pass_in_which_the_program_did_nothing_gets_a_warning() {
    for name in ["r", "r%pid%"] {
        let job = job(&format!("run -o {name} --pmc C0 C1 C2 -- sh -c '[ -e starts ] || app'"));
        job.ends_with(0).prints("pass 2 has dispatches of only 0 of 1 processes");
        assert_eq!(job.raw_results("tmp"), 1);
    }
}

#[test]
fn a_file_size_limit_fails_only_the_outputs_that_exceed_it() {
    let job = job("ulimit -f 4; run --stats app");
    job.ends_with(1).prints("results.db").prints("the raw files stay");
    assert_eq!((job.column("results.csv", "Index").len(), job.names(".", ".roc")), (4, vec![]));
}

#[test]
fn a_folder_as_the_output_gets_the_default_name() {
    let job = job("run -o . app; run -o d/ app");
    assert_eq!(
        [job.names(".", "res"), job.names("d", "")],
        [["results.csv", "results.gpus.csv", "results.html"]; 2]
    );
}
