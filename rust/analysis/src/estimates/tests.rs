//! Simulated rotations, whose estimates are compared with the means of all calls.

use fastrand::Rng;
use rocprof_model::{Builder, Cell, Kernel, Operation, RowBatch, Span, Work};

use super::*;

/// Set `n` has the counters `2n` and `2n + 1`.
const SETS: usize = 4;
const COUNTERS: usize = 2 * SETS;

/// A call's grid, and what each counter would have counted.
type Call = (u64, [u64; COUNTERS]);

/// One kernel's run. With `has_timed_set`, a further set has no counters, and takes half the time.
fn rotated(calls: &[Call], has_timed_set: bool, random: &mut Rng) -> Run {
    let mut builder = Builder::default();
    let source = builder.source("test".into(), None);
    let (process, name) = (builder.process(source, 1, 0), builder.name("k"));
    let columns = (0..COUNTERS).map(|at| builder.counters.column(&format!("C{at}"), false));
    let columns: Vec<_> = columns.collect();
    let (mut unused, mut batch) = (IndexMap::<u64, Vec<usize>>::default(), RowBatch::default());
    let mut rows = Vec::new();
    for &(grid, values) in calls {
        let block = unused.entry(grid).or_default();
        if block.is_empty() {
            block.extend(0..SETS + usize::from(has_timed_set));
        }
        let set = block.swap_remove(random.usize(..block.len()));
        rows.push((grid, batch.offset(), if set == SETS { 1000 } else { 2000 }));
        for at in (0..COUNTERS).filter(|at| at / 2 == set) {
            batch.push(at, Cell::Integer(values[at]));
        }
        batch.end_row();
    }
    let first = builder.counters.append(&batch, &columns);
    for (grid, offset, time) in rows {
        let kernel = Kernel { grid, counters: Some(first.plus(offset)), ..Kernel::default() };
        let span = Span { begin: 1, end: 1 + time };
        builder.dispatches.push(Operation::new(Work::Kernel(kernel), name, process, span));
    }
    builder.finish()
}

fn sample(run: &Run) -> Sample<'_> {
    Sampler::new(run, 0..COUNTERS).sample(&Vec::from_iter(0..run.dispatches.len()))
}

fn lognormal(random: &mut Rng, sigma: f64) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    (sigma * radius * (std::f64::consts::TAU * random.f64()).cos()).exp()
}

/// A call whose counters follow its work, each with noise of its own.
fn call(grid: u64, work: f64, noise: f64, random: &mut Rng) -> Call {
    let value = |at| (1e3 * (at + 1) as f64 * grid as f64 * work * lognormal(random, noise)) as u64;
    (grid, std::array::from_fn(value))
}

fn steady(grids: &[(u64, usize)]) -> Vec<Call> {
    let calls = grids.iter().flat_map(|&(grid, count)| std::iter::repeat_n(grid, count));
    calls.map(|grid| call(grid, 1.0, 0.0, &mut Rng::with_seed(0))).collect()
}

/// Each kind of program: its name, its number of calls, and the call at each index.
type Program = (&'static str, usize, fn(usize, &mut Rng) -> Call);

const PROGRAMS: [Program; 11] = [
    ("Steady, with 5% noise", 20, |_, random| call(1, 1.0, 0.05, random)),
    ("Steady, with 5% noise", 200, |_, random| call(1, 1.0, 0.05, random)),
    ("Skewed (lognormal, σ = 0.5)", 200, |_, it| call(1, lognormal(it, 0.5), 0.05, it)),
    ("Skewed (lognormal, σ = 1)", 800, |_, it| call(1, lognormal(it, 1.0), 0.05, it)),
    ("Each counter skewed by itself (σ = 0.5)", 200, |_, random| call(1, 1.0, 0.5, random)),
    ("The first call does 10 times the work", 200, |at, it| {
        call(1, if at == 0 { 10.0 } else { 1.0 }, 0.02, it)
    }),
    ("Every fourth call does 3 times the work", 200, |at, it| {
        call(1, if at % 4 == 0 { 3.0 } else { 1.0 }, 0.05, it)
    }),
    ("Drifting to 5 times the work", 200, |at, it| call(1, 1.0 + at as f64 / 50.0, 0.05, it)),
    ("Sizes of 1, 10 and 100, with 20% noise", 200, |at, random| {
        call([1, 1, 1, 1, 1, 10, 10, 100][at % 8], 1.0, 0.2, random)
    }),
    ("Every size different", 200, |at, random| call(100 + at as u64, 1.0, 0.05, random)),
    ("One call in 50 does 30 times the work", 200, |_, it| {
        call(1, if it.u32(..50) == 0 { 30.0 } else { 1.0 }, 0.05, it)
    }),
];

/// The counters of a mean, of a ratio within one set, and of a ratio between two.
const FIGURES: [&[usize]; 3] = [&[0], &[2, 3], &[4, 6]];

fn figure(counters: &[usize], mean: &dyn Fn(usize) -> f64) -> f64 {
    mean(counters[0]) / counters.get(1).map_or(1.0, |&below| mean(below))
}

/// For each figure, in how many trials it was given, and in how many of those it was wrong.
fn given_and_wrong((_, count, make): Program, trials: u64) -> [[u64; 2]; 3] {
    let (mut random, mut counts) = (Rng::with_seed(20), [[0; 2]; 3]);
    for _ in 0..trials {
        let calls: Vec<_> = (0..count).map(|at| make(at, &mut random)).collect();
        let truth = |at: usize| calls.iter().map(|it| it.1[at] as f64).sum::<f64>() / count as f64;
        let run = rotated(&calls, false, &mut random);
        let sample = sample(&run);
        for (counters, [given, wrong]) in FIGURES.into_iter().zip(&mut counts) {
            if let Ok(it) = sample.estimate(counters, &|mean| figure(counters, mean), 0.0).unwrap()
            {
                *given += 1;
                *wrong += u64::from((it.value - figure(counters, &truth)).abs() > it.margin);
            }
        }
    }
    counts
}

/// With `--nocapture`, this prints figures for `docs/benchmarks.md`.
#[test]
fn intervals_hold_the_truth_as_often_as_they_claim() {
    let trials = std::env::var("ROCPROF_TEST_TRIALS").map_or(150, |count| count.parse().unwrap());
    let mut failures = Vec::new();
    for program @ (name, calls, _) in PROGRAMS {
        let counts = given_and_wrong(program, trials);
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole as f64;
        let cells = counts.map(|[given, wrong]| match percent(given, trials) {
            0.0 => "none given".into(),
            99.5.. => format!("{:.1}%", percent(given - wrong, given)),
            share => format!("{:.1}% ({share:.0}% given)", percent(given - wrong, given)),
        });
        let given = percent(counts[0][0], trials);
        println!("| {name} | {calls} | {} |", cells.join(" | "));
        // The misses may exceed their expected number by three standard deviations.
        let is_honest = |&[given, wrong]: &[u64; 2]| {
            let expected = given as f64 * (1.0 - CONFIDENCE_PERCENT / 100.0);
            wrong as f64 <= expected + 3.0 * expected.sqrt() + 1.0
        };
        let is_useful = given >= 70.0 || name.starts_with("One call in 50");
        failures.extend((!counts.iter().all(is_honest) || !is_useful).then_some(name));
    }
    assert_eq!(failures, [""; 0]);
}

#[test]
fn an_interval_is_not_much_wider_than_it_must_be() {
    let mut random = Rng::with_seed(1);
    let calls: Vec<_> = (0..4000).map(|_| call(1, 1.0, 0.1, &mut random)).collect();
    let run = rotated(&calls, false, &mut random);
    let estimate = sample(&run).counters().next().unwrap().1.unwrap();
    let exact = 1.96 * 0.1 * (0.75_f64 / 1000.0).sqrt();
    assert!((0.9..1.15).contains(&(estimate.margin / estimate.value / exact)), "{estimate:?}");
}

#[test]
fn sizes_are_weighted_by_their_calls() {
    let run = rotated(&steady(&[(1, 31), (1000, 9)]), false, &mut Rng::with_seed(2));
    for (at, (_, outcome)) in (1..).zip(sample(&run).counters()) {
        let expected = 1e3 * f64::from(at) * (31.0 + 9000.0) / 40.0;
        assert_eq!(outcome.map(|it| (it.value, it.margin)), Ok((expected, 0.0)));
    }
}

#[test]
fn one_huge_launch_among_small_ones_gives_no_value() {
    for seed in 0..20 {
        let run = rotated(&steady(&[(1, 100), (1000, 1)]), false, &mut Rng::with_seed(seed));
        let sample = sample(&run);
        assert_eq!(sample.reason, Some(Reason::CallsDiffer));
        assert!(sample.counters().all(|(_, outcome)| outcome.is_err()));
    }
}

#[test]
fn every_counter_needs_five_calls_unless_it_has_them_all() {
    let known = |calls| {
        let run = rotated(&steady(&[(1, calls)]), false, &mut Rng::with_seed(3));
        let sample = sample(&run);
        (sample.reason, sample.counters().filter(|(_, outcome)| outcome.is_ok()).count())
    };
    let too_few = Some(Reason::TooFewCalls);
    assert_eq!([1, 19, 20].map(known), [(too_few, 2), (too_few, 0), (None, COUNTERS)]);
}

#[test]
fn the_duration_is_that_of_the_calls_without_counters() {
    for (has_timed_set, expected) in [(true, (1000.0, 10)), (false, (2000.0, 50))] {
        let run = rotated(&steady(&[(1, 50)]), has_timed_set, &mut Rng::with_seed(4));
        let time =
            sample(&run).estimate(&[COUNTERS], &|mean| mean(COUNTERS), 0.0).unwrap().unwrap();
        assert_eq!((time.value, time.samples), expected);
    }
}
