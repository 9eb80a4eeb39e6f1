//! Metrics files that the host would abort on, accumulators, and pasted kernel names.

use std::fs;

use rocprof_rocm_tests::Tool;

use crate::hook::hooked;
use crate::job::{Job, on_virtual_gpu};

const METRICS: &str = r#"cat > m.xml <<'END'
<gfx90a>
  <metric name=SQ_WAVES block=SQ event=4 descr="Waves"></metric>
  <metric name=TCC_HIT block=TCC event=17 descr="Hits"></metric>
</gfx90a>
<global>
  <metric name="Good" expr=SQ_WAVES*2 descr="Twice the waves"></metric>
  <metric name="Bad" expr=NO_SUCH_COUNTER*2 descr="Needs a counter that this GPU lacks"></metric>
  <metric name="Worse" expr=Bad+Good descr="Needs that metric"></metric>
  <metric name="TooWide" expr=sum(TCC_HIT,999) descr="Needs more instances"></metric>
</global>
END
"#;
const BAD: &str = "m.xml:7: 'Bad' is left out: it needs 'NO_SUCH_COUNTER'";

/// Some columns of the CSV that a job wrote, as numbers.
fn columns<const N: usize>(job: &Job, file: &str, names: [&str; N]) -> Vec<[f64; N]> {
    let text = fs::read_to_string(job.path().join(file)).unwrap();
    // Counted from the right, because kernel names have commas.
    let header: Vec<_> = text.lines().next().unwrap().rsplit(',').collect();
    let places = names.map(|name| header.iter().position(|own| *own == name).expect(name));
    let row = |line: &str| places.map(|at| line.rsplit(',').nth(at).unwrap().parse().unwrap());
    text.lines().skip(1).map(row).collect()
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_bad_formula_costs_only_the_metrics_that_need_it() {
    if !on_virtual_gpu() {
        return;
    }
    let job = hooked(Tool::Ours, &format!("{METRICS} rocprof-rs counters -m m.xml --names"));
    job.says(BAD).says("'Worse' is left out: it needs 'Bad'").says("'TooWide' is left out");
    assert!(job.finished.stdout.starts_with("Good\nSQ_WAVES\nTCC_HIT[0]\n"), "{}", job.text());

    for command in ["rocprof", "rocprof-rs run"] {
        let run = |name| format!("echo pmc: {name} > in.txt; {command} -m m.xml -i in.txt");
        let job = hooked(Tool::Ours, &format!("{METRICS} {} hip_workload", run("Good")));
        let rows = columns(job.says(BAD), "in.csv", ["Good", "grd"]);
        assert!(
            rows.len() == 5 && rows.iter().all(|[good, grid]| good * 32.0 == *grid),
            "{rows:?}"
        );
        let script = format!("{METRICS} {} hip_workload || echo refused", run("Bad"));
        hooked(Tool::Ours, &script).says("has no counter 'Bad'").says(BAD).says("refused");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_bad_formula_in_rocms_own_file_stops_no_run() {
    let job = Job::run(
        r#"set -e; cp -a "$ROCM_PATH" rocm; file=rocm/lib/rocprofiler/metrics.xml; rm $file
           sed 's|^<global>|&<metric name=Bad expr=NONE ></metric>|' "$ROCM_PATH/${file#*/}" > $file
           rocm/bin/rocprof -i waves.txt hip_workload; rocm/bin/rocprof --stats hip_workload"#,
    );
    job.ends_with(0).says("'Bad' is left out: it needs 'NONE'");
    assert_eq!(columns(&job, "waves.csv", ["SQ_WAVES"]).len(), 5);
    assert_eq!(columns(&job, "results.csv", ["\"DurationNs\""]).len(), 5);
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn two_accumulators_are_kept_apart_or_refused() {
    let pairs =
        ["SQ_LEVEL_WAVES", "SQ_INST_LEVEL_VMEM"].map(|c| format!("{c} SQ_ACCUM_PREV_HIRES"));
    let (one_line, two_lines) = (pairs.join(" "), pairs.join("\\npmc: "));
    for script in [
        format!("rocprof-rs run -o r.csv --pmc {one_line} -- hip_workload"),
        format!("printf 'pmc: {two_lines}\\n' > in.txt; hooked -i in.txt -o r.csv hip_workload"),
    ] {
        let job = hooked(Tool::Ours, &script);
        let names =
            ["SQ_ACCUM_PREV_HIRES_of_SQ_LEVEL_WAVES", "SQ_ACCUM_PREV_HIRES_of_SQ_INST_LEVEL_VMEM"];
        assert_eq!(columns(&job, "r.csv", names).len(), 5);
        assert!(!job.text().contains("warning"), "{}", job.text());
    }
    Job::run(&format!("echo pmc: {one_line} > in.txt; rocprof -i in.txt hip_workload"))
        .ends_with(1)
        .says(&format!("pmc: {}\n    pmc: {}", pairs[0], pairs[1]));
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_pasted_signature_selects_only_its_kernel() {
    for command in ["rocprof", "rocprof-rs run"] {
        let job = hooked(
            Tool::Ours,
            &format!(
                "printf 'pmc: SQ_WAVES\\nkernel: %s\\n' \
                   'void linalg::detail::reverse_tile<float, 200>(float*)' > in.txt
                 {command} -i in.txt hip_workload dispatches=10"
            ),
        );
        let csv = fs::read_to_string(job.path().join("in.csv")).unwrap();
        assert_eq!([csv.lines().count() - 1, csv.matches("reverse_tile").count()], [2, 2], "{csv}");
    }
}
