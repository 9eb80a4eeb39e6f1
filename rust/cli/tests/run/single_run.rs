//! All counters in one run: what is recorded and estimated, and when that is the default.

use std::collections::HashSet;
use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use rocprof_test_support::files_ending;
use serde_json::Value;

use crate::harness::{Job, job};

/// Three sets of counters.
const COUNTERS: &str = "--pmc C0 C1 C2 C3 C4 C5 --";
/// With these, `gemm` has 36 calls of one wave, one of two, and 6 of ten. The others ran once.
const MORE_CALLS: &str =
    "app $'dispatch gemm count=35\\ndispatch gemm count=6 grid=640,1,1\\nsettle'";
/// `gemm` then has 30 calls, of which one counts a hundred times as much as the others.
const OUTLIER: &str = "app $'dispatch gemm count=27\\ndispatch gemm @C0=100 @C1=200 @C2=300 @C3=400 \
                       @C4=500 @C5=600\\nsettle'";

fn json(job: &Job, file: &str) -> Value {
    serde_json::from_str(&job.read(file)).unwrap()
}

fn kernel<'a>(list: &'a Value, part: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|it| it["name"].as_str().unwrap().contains(part)).unwrap()
}

/// For each dispatch, whether it has this counter.
fn turns(job: &Job, file: &str, counter: &str) -> Vec<bool> {
    job.column(file, counter).iter().map(|cell| cell != "None").collect()
}

#[test]
fn each_dispatch_has_one_set_and_only_what_was_measured() {
    let job = job(&format!("run --single-run {COUNTERS} {MORE_CALLS}"));
    assert_eq!((job.ends_with(0).starts(), job.times_printed("warning")), (1, 0), "{}", job.text());
    assert_eq!(job.counters("results.csv"), "C0 C1 C2 C3 C4 C5");
    let grids = job.column("results.csv", "grd");
    let mut counts = vec![0; grids.len()];
    for counter in 0..6 {
        let cells = job.column("results.csv", &format!("C{counter}"));
        for (row, cell) in cells.iter().enumerate().filter(|(_, cell)| *cell != "None") {
            let waves = grids[row].parse::<u64>().unwrap() / 64;
            assert_eq!(cell.parse(), Ok(waves * (counter + 1)));
            counts[row] += 1;
        }
        let large = cells.iter().zip(&grids).filter(|it| it.0 != "None" && it.1 == "640");
        assert_eq!(large.count(), 2);
    }
    assert_eq!(counts, [2; 45]);
    job.prints("3 sets of counters take turns").prints("% n=1");
    job.prints("No estimates (too few calls): ");
}

#[test]
fn every_output_gives_the_same_estimates() {
    let job = job(&format!(
        "set -e; run --single-run --rotation-seed 1 --stats -d raw -f html,parquet,summary-json {COUNTERS} {MORE_CALLS}
         for input in raw results.csv results.db; do
           rocprof-rs analyze $input -f json > ${{input#*.}}.out
         done
         rocprof-rs analyze raw -f csv > table.csv; rocprof-rs analyze raw"
    ));
    assert_eq!(job.ends_with(0).times_printed("fewer counters"), 0, "{}", job.text());
    let [raw, csv, db] = ["raw.out", "csv.out", "db.out"].map(|file| json(&job, file));
    let of_gemm = |list: &Value| kernel(list, "gemm")["estimates"]["counters"]["C2"].clone();
    let estimate = of_gemm(&raw["kernels"]);
    let [low, high] = ["low", "high"].map(|end| estimate[end].as_f64().unwrap());
    let truth = 3.0 * (36.0 + 2.0 + 60.0) / 43.0;
    assert!(
        low <= truth && truth <= high && (14..=15).contains(&estimate["samples"].as_u64().unwrap())
    );
    let summary = json(&job, "results.summary.json");
    for list in [&csv["kernels"], &db["kernels"], &summary["kernel_counters"]] {
        assert_eq!(of_gemm(list), estimate);
    }
    let row = job.column("table.csv", "kernel").iter().position(|it| it.contains("gemm")).unwrap();
    assert_eq!(job.column("table.csv", "C2_high")[row].parse(), Ok(high));
    assert!(job.read("results.html").contains(&format!("\"samples\":{}", estimate["samples"])));
    let [counters] = &files_ending(&job.path("results.parquet/counters"), ".parquet")[..] else {
        panic!("not one file")
    };
    let counters = SerializedFileReader::new(File::open(counters).unwrap()).unwrap();
    assert_eq!(counters.metadata().file_metadata().num_rows(), 2 * 45);
    assert_eq!(kernel(&raw["kernels"], "scale")["doubts"][0], "too_few_calls");
    job.prints("It ran too seldom for estimates");
}

#[test]
fn a_kernel_whose_calls_differ_gets_no_value() {
    let job = job(&format!(
        "run --single-run {COUNTERS} {OUTLIER} && rocprof-rs analyze results.csv -f json > out"
    ));
    job.ends_with(0).prints("No estimates (the calls differ too much): void gemm");
    let analysis = json(&job, "out");
    let gemm = kernel(&analysis["kernels"], "gemm");
    assert_eq!([&gemm["doubts"][0], &gemm["bound"]], ["calls_differ", "unknown"]);
    let counters = gemm["estimates"]["counters"].as_object().unwrap();
    assert!(counters.len() == 6 && counters.values().all(|it| it["value"].is_null()), "{gemm}");
}

#[test]
fn diff_compares_estimates_and_leaves_out_what_has_none() {
    let job = job(&format!(
        "set -e; run -o passes.csv {COUNTERS} {MORE_CALLS}
         run --single-run --rotation-seed 1 -o same.csv {COUNTERS} {MORE_CALLS}
         sed -i 's/C2 block=C limit=2 per_wave=3/&0/' machine.sim
         run --single-run --rotation-seed 2 -o more.csv {COUNTERS} {MORE_CALLS}
         rocprof-rs diff passes.csv same.csv > same; rocprof-rs diff same.csv more.csv > more"
    ));
    job.ends_with(0).prints("the calls are too few or differ too much for an estimate");
    assert!(job.read("same").contains("per call: 0 of"), "{}", job.read("same"));
    let more = job.read("more");
    let changed =
        Vec::from_iter(more.lines().filter(|it| it.contains("higher") || it.contains("lower")));
    assert!(
        matches!(changed[..], [line] if line.contains("higher") && line.contains("C2")),
        "{more}"
    );
}

#[test]
fn a_set_that_never_had_a_turn_keeps_its_columns() {
    let counters = Vec::from_iter((0..12).map(|n| format!("C{n}"))).join(" ");
    let job = job(&format!("run --single-run --pmc {counters} -- app"));
    assert_eq!(
        (job.ends_with(0).counters("results.csv"), job.times_printed("warning")),
        (counters, 0)
    );
}

#[test]
fn it_is_the_default_only_where_a_second_run_would_differ() {
    const RANK: &str = "the program is a rank of a job";
    const PIPE: &str = "standard input is a pipe";
    for (start, option, reason) in [
        ("", "", None),
        ("PMI_RANK=0 PMI_SIZE=2", "", Some(RANK)),
        ("PMI_RANK=0 PMI_SIZE=2", "--no-single-run", None),
        ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1", "", Some(RANK)),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1", "", None),
        ("SLURM_PROCID=0 SLURM_NTASKS=4", "", None),
        ("echo data |", "", Some(PIPE)),
        ("echo data |", "--single-run --no-single-run", None),
        ("exec < <(:); cat;", "", None),
        ("exec < work.sim;", "", None),
    ] {
        let job = job(&format!("{start} run {option} {COUNTERS} app"));
        assert_eq!(
            job.ends_with(0).starts(),
            if reason.is_some() { 1 } else { 3 },
            "{}",
            job.text()
        );
        assert_eq!(
            job.times_printed(reason.unwrap_or("take turns")),
            usize::from(reason.is_some())
        );
    }
    let job = job(&format!("echo data | run {COUNTERS} sh -c 'cat > got; app'"));
    assert_eq!(job.ends_with(0).read("got"), "data\n");
}

#[test]
fn a_seed_repeats_the_order_and_ranks_have_their_own() {
    let job = job(&format!(
        "set -e; for name in 0 1 1again; do
           PMI_SIZE=2 PMI_RANK=${{name:0:1}} run --rotation-seed 7 -o $name-%rank%.csv {COUNTERS} {MORE_CALLS}
         done"
    ));
    let [first, second, again] =
        ["0-0.csv", "1-1.csv", "1again-1.csv"].map(|file| turns(job.ends_with(0), file, "C0"));
    assert!(first != second && second == again, "{}", job.text());
}

#[test]
fn the_samples_of_all_processes_count_together() {
    let job = job(&format!(
        "run --single-run --kernel scale {COUNTERS} sh -c 'for n in $(seq 12); do
           app \"dispatch scale count=2\"; done' && rocprof-rs analyze results.csv -f json > out"
    ));
    let orders = turns(job.ends_with(0), "results.csv", "C0");
    assert!(HashSet::<_>::from_iter(orders.chunks(3)).len() > 1, "{orders:?}");
    let estimate = &json(&job, "out")["kernels"][0]["estimates"]["counters"]["C5"];
    assert_eq!(
        [&estimate["value"], &estimate["samples"]].map(Value::as_f64),
        [6.0, 12.0].map(Some)
    );
}

#[test]
fn lines_that_one_pass_covers_are_measured_on_every_dispatch() {
    let job =
        job("printf 'pmc: C0\\npmc:\\npmc: c0 C1\\n' > in.txt; run --single-run -i in.txt app");
    assert_eq!((job.ends_with(0).starts(), turns(&job, "in.csv", "C1")), (1, vec![true; 4]));
}

#[test]
fn the_plan_shows_the_sets_and_too_many_are_refused() {
    job(&format!("run --single-run --dry-run {COUNTERS} app"))
        .prints("# Runs once")
        .prints("\npmc: C0 C1\npmc: C2 C3\npmc: C4 C5\n");
    let job = job("seq -f 'pmc: N%g' 65 > in.txt; run --no-check --single-run -i in.txt app");
    assert_eq!(job.ends_with(1).prints("65 passes are too many for one run").starts(), 0);
}

#[test]
fn a_killed_program_keeps_its_estimates() {
    let job = job(&format!(
        "run --single-run {COUNTERS} app $'dispatch scale count=29\\nsettle\\nraise 9'
         rocprof-rs analyze results.csv --kernel scale"
    ));
    job.ends_with(0).prints("C5 6 (±0% n=10)");
    assert_eq!(job.times_printed("fewer counters"), 0);
}
