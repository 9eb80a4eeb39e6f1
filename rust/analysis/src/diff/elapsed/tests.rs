//! The rule's false alarms and power, on seeded traces of a program with a main loop.

use rocprof_model::{
    Api, Builder, Call, Kernel, Operation, Range, RangeKind, Role, Run, Span, Work,
};

use crate::diff::noise::tests::Random;
use crate::diff::{Check, Comparison, Criteria};

const MS: f64 = 1e6;

/// How runs of one program differ. Start-up always varies by 30%, and the CPU's speed by 2%.
#[derive(Clone, Copy, Debug)]
enum Noise {
    /// The CPU's work varies by 5% from call to call.
    Quiet,
    /// It varies by 30%.
    Jitter,
    /// It varies by 5%, and the machine stops once for up to 40 ms.
    Hiccup,
    /// It varies by 10%, and neighbours are correlated by 0.8.
    Drift,
}

const NOISES: [Noise; 4] = [Noise::Quiet, Noise::Jitter, Noise::Hiccup, Noise::Drift];

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    /// The CPU's work takes this many times as long.
    Host(f64),
    /// One step is longer by this part of all steps together, and by at least 200 ms.
    Stall(f64),
}

/// Each step works on the CPU for 5 ms, launches a kernel of 5 ms, and waits for it.
fn run(random: &mut Random, noise: Noise, steps: usize, fault: Fault) -> Run {
    let mut builder = Builder::default();
    let source = builder.source("test".into(), None);
    let process = builder.process(source, 1, 0);
    let mut now = 1000;
    let mut pass = |nanoseconds: f64| {
        let begin = now;
        now += nanoseconds as u64;
        Span { begin, end: now }
    };
    let call = |builder: &mut Builder, name, span, correlation| {
        let call = Call::new(Api::Hip, builder.name(name), process, 1, span);
        builder.call(Call { role: Role::of(name), correlation, ..call });
    };
    let range = |builder: &mut Builder, name, span| {
        let name = builder.name(name);
        builder.range(Range::new(RangeKind::Pushed, name, process, 1, span));
    };
    let startup = pass(300.0 * MS * (0.3 * random.normal()).exp());
    call(&mut builder, "hipInit", startup, 0);
    range(&mut builder, "init", startup);

    let (speed, mut drift) = ((0.02 * random.normal()).exp(), random.normal());
    let hiccup_at = (random.uniform() * steps as f64) as usize;
    for step in 0..steps {
        drift = 0.8 * drift + 0.6 * random.normal();
        let (spread, hiccup) = match noise {
            Noise::Quiet => (0.05 * random.normal(), 0.0),
            Noise::Jitter => (0.3 * random.normal(), 0.0),
            Noise::Hiccup => (0.05 * random.normal(), 40.0 * MS * random.uniform()),
            Noise::Drift => (0.1 * drift, 0.0),
        };
        let work = 5.0 * MS * speed * spread.exp();
        let work = match fault {
            Fault::Host(factor) => factor * work,
            Fault::Stall(part) if step == steps / 2 => {
                work + (part * 10.0 * steps as f64).max(200.0) * MS
            }
            _ => work,
        };
        let prepare = pass(work + if step == hiccup_at { hiccup } else { 0.0 });
        let launch = pass(10e3 * (0.5 * random.normal()).exp());
        let wait = pass(5.0 * MS * (0.01 * random.normal()).exp());
        let correlation = step as u64 + 1;
        call(&mut builder, "hipLaunchKernel", launch, correlation);
        call(&mut builder, "hipDeviceSynchronize", wait, 0);
        let kernel =
            Operation::new(Work::Kernel(Kernel::default()), builder.name("k"), process, wait);
        builder.operation(Operation { gpu: Some(0), correlation, ..kernel });
        let whole = prepare.union(wait);
        for (name, span) in
            [("prepare", prepare), ("launch", launch), ("wait", wait), ("step", whole)]
        {
            range(&mut builder, name, span);
        }
    }
    builder.finish()
}

/// The percentage of comparisons in which `--fail-above 10` fails one of these checks.
fn failures(noise: Noise, steps: usize, fault: Fault, checks: &[Check], trials: usize) -> f64 {
    let mut random = Random(3);
    let criteria = Criteria {
        tolerance: 2.0,
        elapsed_tolerance: 5.0,
        fail_above: Some(10.0),
        fail_on: checks.into(),
        min_share: 0.0,
    };
    let fails = |_: &usize| {
        let [old, new] = [Fault::None, fault].map(|fault| run(&mut random, noise, steps, fault));
        Comparison::of(&old, &new, criteria.clone()).fails()
    };
    100.0 * (0..trials).filter(fails).count() as f64 / trials as f64
}

#[test]
fn equal_programs_rarely_fail() {
    for noise in NOISES {
        // A hiccup can double a run of three steps, and a doubled run fails.
        let fewest = if matches!(noise, Noise::Hiccup) { 7 } else { 3 };
        for steps in [fewest, 10, 60] {
            let rate = failures(noise, steps, Fault::None, &Check::ALL, 60);
            let most = if matches!(noise, Noise::Drift) { 7.0 } else { 2.0 };
            assert!(rate <= most, "{noise:?}, {steps} steps: {rate}");
        }
    }
}

#[test]
fn each_check_finds_more_host_work_and_a_stall() {
    for noise in NOISES {
        for check in [Check::Run, Check::Iterations, Check::Ranges] {
            for (steps, fault) in
                [(60, Fault::Host(2.0)), (20, Fault::Host(3.0)), (20, Fault::Stall(0.5))]
            {
                let rate = failures(noise, steps, fault, &[check], 10);
                assert!(rate >= 90.0, "{noise:?}, {check:?}, {steps} steps, {fault:?}: {rate}");
            }
        }
    }
}

#[test]
#[ignore = "it prints figures for docs/benchmarks.md"]
fn table() {
    for noise in NOISES {
        for steps in [3, 10, 100] {
            let alarms = failures(noise, steps, Fault::None, &Check::ALL, 500);
            let checks = [Check::Run, Check::Iterations, Check::Ranges];
            let found = [Fault::Host(1.4), Fault::Host(2.0), Fault::Host(3.0), Fault::Stall(0.3)]
                .map(|fault| format!("{:.0}", failures(noise, steps, fault, &checks, 100)));
            println!("| {noise:?} | {steps} | {alarms:.1} | {} |", found.join(" | "));
        }
    }
}
