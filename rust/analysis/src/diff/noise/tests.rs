//! The method's false alarms and power, on seeded durations of awkward shapes.

use super::*;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    /// Above 0, and up to 1.
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) as f64 + 1.0) / 2_f64.powi(64)
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    /// Log-normal, with a spread of 1%.
    Tight,
    /// Log-normal, with a spread of 5%.
    Steady,
    /// Log-normal, with a spread of 50%.
    Skewed,
    /// One call in fifty takes ten times as long.
    Outliers,
    /// A spread of 5%, and a correlation of 0.8 between neighbours.
    Drifting,
    /// Calls grow a hundredfold during the run, and the first is slow.
    Phases,
}

const SHAPES: [Shape; 6] =
    [Shape::Tight, Shape::Steady, Shape::Skewed, Shape::Outliers, Shape::Drifting, Shape::Phases];

fn durations(random: &mut Random, shape: Shape, calls: usize, factor: f64) -> Vec<f64> {
    let mut drift = random.normal();
    let call = |at: usize| {
        let noise = random.normal();
        let size = match shape {
            Shape::Tight => (0.01 * noise).exp(),
            Shape::Steady => (0.05 * noise).exp(),
            Shape::Skewed => (0.5 * noise).exp(),
            Shape::Outliers => {
                (0.05 * noise).exp() * if random.uniform() < 0.02 { 10.0 } else { 1.0 }
            }
            Shape::Drifting => {
                drift = 0.8 * drift + 0.6 * noise;
                (0.05 * drift).exp()
            }
            Shape::Phases => {
                (0.05 * noise).exp()
                    * 100_f64.powf(if at == 0 { 1.0 } else { at as f64 / calls as f64 })
            }
        };
        5000.0 * factor * size
    };
    (0..calls).map(call).collect()
}

/// The verdicts on `kernels` kernels, of which the first `changed` take `factor` times as long.
fn compare(
    random: &mut Random,
    (shape, [old, new]): (Shape, [usize; 2]),
    (kernels, changed, factor): (usize, usize, f64),
    tolerance: f64,
) -> Vec<Verdict> {
    let change = |at| {
        let old = durations(random, shape, old, 1.0);
        Change::of_values(
            &old,
            &durations(random, shape, new, if at < changed { factor } else { 1.0 }),
        )
    };
    let mut changes: Vec<_> = (0..kernels).map(change).collect();
    judge(changes.iter_mut(), FALSE_ALARM_RATE / 2.0, tolerance);
    changes.iter().map(Change::verdict).collect()
}

/// The percentage of comparisons of equal runs in which any kernel is said to have changed.
fn false_alarms(case: (Shape, [usize; 2]), kernels: usize, trials: usize, tolerance: f64) -> f64 {
    let mut random = Random(1);
    let is_alarm = |_: &usize| {
        let verdicts = compare(&mut random, case, (kernels, 0, 1.0), tolerance);
        verdicts.iter().any(|&verdict| verdict != Verdict::WithinNoise)
    };
    100.0 * (0..trials).filter(is_alarm).count() as f64 / trials as f64
}

/// The percentage of slowed kernels that are found, where half of all are slowed.
fn power(case: (Shape, [usize; 2]), kernels: usize, trials: usize, factor: f64) -> f64 {
    let mut random = Random(2);
    let found = |_| {
        let verdicts = compare(&mut random, case, (kernels, kernels / 2, factor), 2.0);
        verdicts[..kernels / 2].iter().filter(|&&verdict| verdict == Verdict::Higher).count()
    };
    100.0 * (0..trials).map(found).sum::<usize>() as f64 / (trials * kernels / 2) as f64
}

#[test]
fn critical_values_are_those_of_the_tables() {
    for (degrees, tail, expected) in [(4, 0.005, 4.604), (9, 0.0005, 4.781), (19, 0.025, 2.093)] {
        assert!((critical_t(degrees, tail) - expected).abs() < 1e-3, "{degrees} {tail}");
    }
    // Far out, the tail with four degrees of freedom is 3 / t^4.
    assert!((critical_t(4, 3e-12) / 1000.0 - 1.0).abs() < 1e-3);
}

#[test]
fn the_interval_holds_the_truth_as_often_as_it_says() {
    let rate = false_alarms((Shape::Steady, [100, 100]), 1, 10_000, 0.0);
    // Half the rate, as for kernels' times, shared by two estimates that tend to agree.
    assert!((0.2..0.7).contains(&rate), "{rate}");
}

#[test]
fn equal_runs_rarely_raise_an_alarm_however_many_kernels_they_have() {
    for shape in SHAPES {
        for (calls, kernels) in [([10, 10], 100), ([100, 100], 10), ([40, 120], 10)] {
            let rate = false_alarms((shape, calls), kernels, 200, 2.0);
            // Ten calls say little about how alike they are.
            let most = if matches!((shape, calls), (Shape::Drifting, [10, _])) { 5.0 } else { 2.0 };
            assert!(rate <= most, "{shape:?} {calls:?}: {rate}");
        }
    }
}

#[test]
fn slowdowns_are_found_among_many_kernels() {
    for (shape, calls, kernels, factor) in [
        (Shape::Steady, 10, 10, 1.25),
        (Shape::Steady, 100, 10, 1.1),
        (Shape::Tight, 10, 100, 1.1),
        (Shape::Skewed, 1000, 100, 1.25),
        (Shape::Outliers, 100, 100, 1.25),
        (Shape::Outliers, 1000, 100, 1.1),
        (Shape::Drifting, 1000, 100, 1.1),
        (Shape::Phases, 1000, 100, 1.1),
    ] {
        let found = power((shape, [calls; 2]), kernels, 200 / kernels, factor);
        assert!(found >= 90.0, "{shape:?} {calls}: {found}");
    }
}

fn verdict(old: &[f64], new: &[f64]) -> Verdict {
    let mut change = Change::of_values(old, new);
    judge([&mut change].into_iter(), FALSE_ALARM_RATE, 2.0);
    change.verdict()
}

#[test]
fn one_slow_call_is_no_slowdown() {
    let mut new = [100.0; 50];
    new[0] = 1e6;
    assert_eq!(verdict(&[100.0; 50], &new), Verdict::WithinNoise);
}

#[test]
fn one_slow_call_hides_no_slowdown() {
    let mut old = [100.0; 10];
    old[0] = 1e4;
    assert_eq!(verdict(&old, &[125.0; 10]), Verdict::Higher);
    assert_eq!(verdict(&[125.0; 10], &old), Verdict::Lower);
}

#[test]
fn slower_short_calls_do_not_outvote_the_long_ones() {
    let calls = |short| [short, short, 1e6].repeat(300);
    assert_eq!(verdict(&calls(100.0), &calls(200.0)), Verdict::WithinNoise);
}

#[test]
fn constant_zero_and_negative_values_are_judged() {
    for (old, new, expected) in [
        (100.0, 101.0, Verdict::WithinNoise),
        (100.0, 103.0, Verdict::Higher),
        (0.0, 0.0, Verdict::WithinNoise),
        (0.0, 1.0, Verdict::Higher),
        (1.0, 0.0, Verdict::Lower),
        (-4.0, -8.0, Verdict::Lower),
    ] {
        assert_eq!(verdict(&[old; 5], &[new; 5]), expected, "{old} {new}");
    }
    assert_eq!(verdict(&[1.0; 4], &[9.0; 99]), Verdict::Untested);
}

#[test]
#[ignore = "it prints figures for docs/benchmarks.md, and needs --release"]
fn table() {
    println!("| Durations | Calls | False alarms | 10% slower | 25% slower | 100% slower |");
    for shape in SHAPES {
        for calls in [10, 100, 1000] {
            let case = (shape, [calls; 2]);
            let alarms = [1, 10, 100].map(|kernels| false_alarms(case, kernels, 500, 2.0));
            let found = [1.1, 1.25, 2.0].map(|factor| {
                let [few, many] = [10, 100].map(|count| power(case, count, 2000 / count, factor));
                format!("{few:.0}, {many:.0}")
            });
            let alarms = alarms.map(|rate| format!("{rate:.1}")).join(", ");
            println!("| {shape:?} | {calls} | {alarms} | {} |", found.join(" | "));
        }
    }
}
