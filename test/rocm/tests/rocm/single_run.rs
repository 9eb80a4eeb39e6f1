//! `--single-run` against known values: a schedule says what each dispatch counts.

use std::fs;

use fastrand::Rng;
use rocprof_rocm_tests::{Tool, installed};
use serde_json::Value;

use crate::hook::hooked;
use crate::job::{Job, on_virtual_gpu, repeats};

/// Each line is a set, and each counter is the kernel's work times a weight.
const INPUT: &str = "pmc: SQ_INSTS_VALU\npmc: SQ_INSTS_SALU\npmc: TCC_HIT_sum\npmc: TCC_MISS_sum\n";
const KERNELS: usize = 100;
const CALLS: usize = 200;

/// A name, and the wavefronts and repeats of the call at each index.
type Program = (&'static str, fn(usize, &mut Rng) -> (u32, u32));

const PROGRAMS: [Program; 5] = [
    ("Skewed (exponential)", |_, random| (4, 10 + (-10.0 * (1.0 - random.f64()).ln()) as u32)),
    ("Every fourth call does 3 times the work", |at, _| (4, if at % 4 == 0 { 3 } else { 1 })),
    ("Drifting to 5 times the work", |at, _| (4, 50 + at as u32)),
    ("The first call does 10 times the work", |at, _| (4, if at == 0 { 10 } else { 1 })),
    ("Sizes of 1, 10 and 100, with noise", |at, it| ([1, 1, 10, 100][at % 4], it.u32(7..14))),
];

fn json(job: &Job, file: &str) -> Value {
    serde_json::from_slice(&fs::read(job.path().join(file)).unwrap()).unwrap()
}

fn with_schedule(schedule: &str, script: &str) -> Job {
    let script = format!("set -e; PATH=\"{}:$PATH\"; {script}", installed().display());
    let job = Job::run_with(Tool::Ours, &script, |folder| {
        fs::write(folder.join("schedule"), schedule).unwrap();
        fs::write(folder.join("in.txt"), INPUT).unwrap();
    });
    assert!(!job.ends_with(0).text().contains("warning"), "{}", job.text());
    job
}

/// Each kernel's estimates of one counter, and of a metric from two sets.
fn estimates(options: &str, schedule: &str) -> Vec<[Value; 2]> {
    let job = with_schedule(
        schedule,
        &format!(
            "VGPU_KERNEL_NS=0 rocprof-rs run {options} -i in.txt hsa_workload dispatches=0 schedule=schedule
             rocprof-rs analyze in.csv -f json > out"
        ),
    );
    let mut kernels = json(&job, "out")["kernels"].as_array().unwrap().clone();
    kernels.sort_by_key(|kernel| kernel["name"].to_string());
    let figures = |kernel: &Value| {
        let all = &kernel["estimates"];
        [all["counters"]["SQ_INSTS_VALU"].clone(), all["metrics"]["l2_hit_percent"].clone()]
    };
    kernels.iter().map(figures).collect()
}

/// With `--nocapture`, this prints figures for `docs/benchmarks.md`.
#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn intervals_hold_the_known_means() {
    if !on_virtual_gpu() {
        return;
    }
    let [unit, hit_percent] = estimates("--single-run", &"k00 1 1\n".repeat(20))[0]
        .each_ref()
        .map(|it| it["value"].as_f64().unwrap());
    for (name, make) in PROGRAMS {
        let (mut all, mut given, mut covered) = (0, [0; 2], [0; 2]);
        for seed in repeats() {
            let (mut random, mut work) = (Rng::with_seed(seed.into()), [0.0; KERNELS]);
            let line = |index: usize| {
                let (kernel, (waves, repeats)) =
                    (index % KERNELS, make(index / KERNELS, &mut random));
                work[kernel] += f64::from(waves * repeats);
                format!("k{kernel:02} {waves} {repeats}\n")
            };
            let schedule: String = (0..KERNELS * CALLS).map(line).collect();
            let found = estimates(&format!("--single-run --rotation-seed {seed}"), &schedule);
            assert_eq!(found.len(), KERNELS);
            for (figures, work) in found.iter().zip(work) {
                all += 1;
                for (at, truth) in [unit * work / CALLS as f64, hit_percent].into_iter().enumerate()
                {
                    assert!(
                        figures[at]["samples"].as_u64().unwrap().abs_diff(CALLS as u64 / 4) <= 1
                    );
                    let [low, high] = ["low", "high"].map(|end| figures[at][end].as_f64());
                    let Some((low, high)) = low.zip(high) else { continue };
                    given[at] += 1;
                    covered[at] += u32::from((low..=high).contains(&truth));
                }
            }
        }
        let percent = |part: u32, whole: u32| 100.0 * f64::from(part) / f64::from(whole);
        let [mean, ratio] = [0, 1].map(|at| percent(covered[at], given[at]));
        println!(
            "| {name} | {CALLS} | {:.0}% | {mean:.1}% | {ratio:.1}% |",
            percent(given[0], all)
        );
        // Of 100 intervals of 95%, fewer than 88 hold the truth once in 700 times.
        assert!(mean.min(ratio) >= 88.0 && percent(given[0], all) >= 60.0, "{name}");
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn a_preset_gives_in_one_run_what_its_passes_give() {
    if !on_virtual_gpu() {
        return;
    }
    let job = with_schedule(
        &"k00 1000 1\nk00 3000 2\n".repeat(48),
        "for mode in single-run no-single-run; do
           rocprof-rs run --$mode --preset all -o $mode.csv hsa_workload dispatches=0 schedule=schedule
           rocprof-rs analyze $mode.csv -f json > $mode.out
         done; rocprof-rs analyze single-run.csv",
    );
    let [single, passes] =
        ["single-run.out", "no-single-run.out"].map(|file| json(&job, file)["kernels"][0].take());
    let metrics = passes["metrics"].as_object().unwrap();
    assert!(metrics.contains_key("wave_occupancy") && metrics.contains_key("l1i_latency_cycles"));
    for (name, truth) in metrics {
        let (estimate, truth) = (&single["estimates"]["metrics"][name], truth.as_f64().unwrap());
        let is_equal =
            |end| estimate[end].as_f64().is_some_and(|it| (it - truth).abs() <= 1e-6 * truth.abs());
        assert!(
            ["value", "low", "high"].into_iter().all(is_equal),
            "{name}: {estimate}, not {truth}"
        );
    }
    let [single, passes] = ["single-run.csv", "no-single-run.csv"]
        .map(|file| fs::read_to_string(job.path().join(file)).unwrap());
    assert_eq!(single.lines().next(), passes.lines().next());
    let most_missing = single.lines().map(|line| line.matches("None").count()).max().unwrap();
    let untouched = single.lines().filter(|line| line.matches("None").count() == most_missing);
    assert_eq!(untouched.count(), 96 / 8, "{}", job.text());
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn every_ending_keeps_each_dispatch_with_its_own_values() {
    for end in ["return", "exit", "_exit", "fork"] {
        let job = hooked(
            Tool::Ours,
            &format!(
                "printf 'pmc: SQ_WAVES SQ_INSTS_VALU\\npmc: SQ_WAVES SQ_INSTS_SALU\\n' > in.txt
                 echo | rocprof-rs run -d raw --hip-trace -i in.txt \\
                   hip_workload dispatches=40 threads=2 streams=2 end={end}"
            ),
        );
        let records = job.says("standard input is a pipe").has_dispatches(0..80).records();
        let with_valu = records.iter().filter(|it| it.counters[1].0 == "SQ_INSTS_VALU").count();
        assert!((10..70).contains(&with_valu), "{with_valu}");
    }
}
