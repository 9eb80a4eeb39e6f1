//! Sums each kernel's dispatches, and computes its figures.

use std::cmp::Reverse;
use std::convert::Infallible;

use rocprof_analysis::durations::plain_name;
use rocprof_model::{IndexMap, Operation, Run, TotalKind};

use crate::doubts::{self, Evidence};
use crate::formula::Formula;
use crate::kernel::{Kernel, Load, Point, Sampled, Value};
use crate::means::{Means, Sampling};
use crate::occupancy::{Capacity, Launch};
use crate::readings::{Formulas, Reading, Readings, Resolved, Sums};
use crate::table::{Metric, Roof, TABLE, Unit};

/// An estimate near zero is good enough if its margin is within this share of its peak.
const PEAK_MARGIN: f64 = 0.01;
/// The same for a load, which is a percentage.
const LOAD_MARGIN: f64 = 100.0 * PEAK_MARGIN;

#[derive(Default)]
struct Totals {
    /// The calls that were timed, and their time.
    timed: Option<(u64, u64)>,
    dispatches: u64,
    sums: Sums,
    /// The dispatches' rows, which replace the sums if the sets of counters took turns.
    rows: Vec<u32>,
    /// The time of each launch, or its calls if there are no times.
    launches: IndexMap<Launch, f64>,
    evidence: Evidence,
}

impl Totals {
    fn add_time(&mut self, calls: u64, nanoseconds: u64) {
        let (count, time) = self.timed.get_or_insert_default();
        (*count, *time) = (count.saturating_add(calls), time.saturating_add(nanoseconds));
    }
}

/// The totals by kernel and kind of GPU.
struct AllTotals<'a> {
    run: &'a Run,
    all: IndexMap<(&'a str, usize), Totals>,
    /// The place in `all` that each name had last, which saves hashing its text.
    latest: Vec<Option<usize>>,
}

impl AllTotals<'_> {
    fn of(&mut self, name: rocprof_model::NameId, device: usize) -> &mut Totals {
        let latest = &mut self.latest[name.0 as usize];
        let is_same = |&at: &usize| self.all.get_index(at).is_some_and(|(key, _)| key.1 == device);
        let at = latest.filter(is_same).unwrap_or_else(|| {
            let entry = self.all.entry((plain_name(&self.run.names[name]), device));
            let at = entry.index();
            entry.or_default();
            at
        });
        &mut self.all[*latest.insert(at)]
    }
}

/// What is the same for all kernels on one kind of GPU.
struct Gpu<'a> {
    formulas: &'a Formulas,
    capacity: Option<Capacity>,
    is_undercounted: bool,
    /// Each metric's peak, and the value that it cannot exceed.
    peaks: Vec<[Option<f64>; 2]>,
    /// The ceilings of the levels, and of the pipes.
    ceilings: [Vec<Option<(f64, bool)>>; 2],
}

impl<'a> Gpu<'a> {
    fn new(formulas: &'a Formulas) -> Self {
        let scope = formulas.device.scope();
        let peaks = TABLE.metrics.iter().map(|metric| {
            [&metric.peak, metric.limit.as_ref().unwrap_or(&metric.peak)].map(|it| scope.peak(it))
        });
        let ceilings = [&TABLE.levels, &TABLE.pipes]
            .map(|roofs| roofs.iter().map(|roof| scope.ceiling(roof)).collect());
        let capacity = Capacity::of(&scope);
        Self { formulas, capacity, is_undercounted: false, peaks: peaks.collect(), ceilings }
    }

    /// The roofline's levels and pipes.
    fn roofline(&self, means: &Means) -> [Vec<Point>; 2] {
        let Formulas { levels, pipes, flop, .. } = self.formulas;
        let ratio = |above: &Resolved, below: &Resolved| {
            let operands = above.clone().zip(below.clone())?;
            means.figure(&Some(Formula::Operation('/', Box::new(operands.into()))), 0.0)
        };
        let points = |roofs: &'static [Roof], amounts: &[Resolved], are_pipes: bool| {
            let all = roofs.iter().zip(amounts).zip(&self.ceilings[usize::from(are_pipes)]);
            let used = all
                .filter(|((_, amount), _)| means.figure(amount, 0.0).is_some_and(|it| it.0 > 0.0));
            let point = |((roof, amount), &ceiling)| {
                let figures = [
                    ratio(amount, &Some(Formula::Leaf(0))),
                    if are_pipes { ratio(amount, &levels[0]) } else { ratio(flop, amount) },
                ];
                let [rate, intensity] = figures.map(|figure| Some(figure?.0));
                Point { roof, rate, ceiling, intensity, estimates: figures.map(|figure| figure?.1) }
            };
            used.map(point).collect()
        };
        [points(&TABLE.levels, levels, false), points(&TABLE.pipes, pipes, true)]
    }

    fn loads(&self, means: &Means) -> Vec<Load> {
        let load = |(unit, [whole, part]): (_, &[Resolved; 2])| {
            let whole = means.figure(whole, LOAD_MARGIN);
            let (percent, estimate) = whole.or_else(|| means.figure(part, LOAD_MARGIN))?;
            Some(Load { unit, percent, is_partial: whole.is_none(), estimate })
        };
        let mut loads: Vec<_> =
            TABLE.units.iter().zip(&self.formulas.units).filter_map(load).collect();
        loads.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        loads
    }

    /// Each metric with its formula, its peak, and the margin that is accepted whatever its value.
    fn metrics(&self) -> impl Iterator<Item = (&'static Metric, &Resolved, Option<f64>, f64)> {
        let all = TABLE.metrics.iter().zip(&self.formulas.metrics).zip(&self.peaks);
        // A constant only says that the GPU lacks a unit.
        all.filter(|((_, formula), _)| !matches!(formula, Some(Formula::Number(_)))).map(
            |((metric, formula), &[peak, _])| {
                (metric, formula, peak, PEAK_MARGIN * peak.unwrap_or(0.0))
            },
        )
    }

    fn sampled<'r>(&self, means: &Means<'r, '_>) -> Option<Sampled<'r>> {
        let Means::Sampled(sample, _) = means else { return None };
        let metrics = self.metrics().filter_map(|(metric, formula, _, tolerance)| {
            Some((metric, means.outcome(formula, tolerance)?))
        });
        let may_bound = |(unit, formulas): (&Unit, &[Resolved; 2])| {
            let outcome = formulas.iter().find_map(|it| means.outcome(it, LOAD_MARGIN));
            outcome.and_then(Result::err).is_some_and(|load| load.at_most >= unit.above)
        };
        Some(Sampled {
            reason: sample.reason,
            counters: sample.counters().collect(),
            metrics: metrics.collect(),
            has_uncertain_bound: TABLE.units.iter().zip(&self.formulas.units).any(may_bound),
        })
    }

    fn kernel<'r>(
        &self,
        name: &'r str,
        totals: &Totals,
        means: &Means<'r, '_>,
        shown: &[(&'r str, usize)],
    ) -> Kernel<'r> {
        let Totals { timed, dispatches, launches, .. } = totals;
        let metrics = self.metrics().filter_map(|(metric, formula, peak, tolerance)| {
            let (value, estimate) = means.figure(formula, tolerance)?;
            Some(Value { metric, value, peak, estimate })
        });
        let mean = |&(name, place)| Some((name, means.figure(&Some(Formula::Leaf(place)), 0.0)?.0));
        let whole: f64 = launches.values().sum();
        let correct =
            |launch| self.capacity.map_or(launch, |it| it.corrected(launch, self.is_undercounted));
        let launches: Vec<_> =
            launches.iter().map(|(it, time)| (correct(*it), time / whole)).collect();
        let main = launches.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1));
        let launch = main.map(|main| main.0).unwrap_or_default();
        let [levels, pipes] = self.roofline(means);
        Kernel {
            name,
            gpu: self.formulas.device.label(),
            calls: timed.map_or(*dispatches, |timed| timed.0),
            total_ns: timed.map(|timed| timed.1),
            share_percent: None,
            counters: shown.iter().filter_map(mean).collect(),
            metrics: metrics.collect(),
            loads: if totals.evidence.has_counters { self.loads(means) } else { Vec::new() },
            levels,
            pipes,
            launch,
            occupancy: self.capacity.and_then(|it| it.occupancy(&launch)),
            doubts: Vec::new(),
            sampled: self.sampled(means),
            launches,
            wave_size: launch.wave_size.or(self.capacity.map(|it| it.wave_size)),
            processors: self.capacity.and_then(|it| it.processors),
        }
    }
}

/// The kernels, the greatest total first, each with its index into the readings' formulas.
pub fn kernels<'a>(run: &'a Run, readings: &Readings<'a>) -> Vec<(Kernel<'a>, usize)> {
    let mut totals = AllTotals { run, all: IndexMap::default(), latest: run.names.table_of(None) };
    for kernel in run.gpu_work().filter(Operation::is_kernel) {
        totals.of(kernel.name, readings.device_of(&kernel)).add_time(1, kernel.span.nanoseconds());
    }
    for total in run.totals_of(TotalKind::Kernel) {
        let device = readings.device_in(total.process, None);
        totals.of(total.name, device).add_time(total.calls, total.nanoseconds);
    }

    let mut gpus: Vec<_> = readings.formulas.iter().map(Gpu::new).collect();
    let waves = TABLE.metrics.iter().position(|metric| metric.name == "wavefronts");
    let mut buffer = Vec::new();
    let Ok(()) = readings.each(|reading: &Reading| {
        let (gpu, launch) = (&mut gpus[reading.device], reading.launch());
        gpu.is_undercounted |= gpu.capacity.is_some_and(|it| it.is_undercounted(&launch));
        let own = totals.of(reading.dispatch.name, reading.device);
        own.dispatches += 1;
        if run.has_rotating_counters {
            own.rows.push(reading.row);
        } else {
            own.sums.add(reading.values, &mut buffer);
        }
        *own.launches.entry(launch).or_default() += reading.duration_ns().unwrap_or(1.0);
        let waves = waves.and_then(|at| reading.compute(&gpu.formulas.metrics[at]));
        own.evidence.add(reading, waves, gpu.capacity.map(|it| it.wave_size));
        Ok::<_, Infallible>(())
    });

    let is_all_zero = !totals.all.values().any(|it| it.evidence.has_counted);
    let all_ns: f64 = totals.all.values().filter_map(|it| Some(it.timed?.1 as f64)).sum();
    let sampling = Sampling::of(run, readings);
    let finish = |(&(name, device), totals): (&(&'a str, usize), &Totals)| {
        let gpu = &gpus[device];
        let means = match &sampling {
            Some(sampling) if !totals.rows.is_empty() => sampling.means(&totals.rows),
            _ => Means::Measured(&totals.sums),
        };
        let mut kernel = gpu.kernel(name, totals, &means, &readings.shown);
        kernel.share_percent =
            kernel.total_ns.filter(|_| all_ns > 0.0).map(|it| 100.0 * it as f64 / all_ns);
        let limits = TABLE.metrics.iter().zip(&gpu.peaks).map(|(metric, peaks)| (metric, peaks[1]));
        kernel.doubts = doubts::of(&kernel, &totals.evidence, limits, is_all_zero);
        (kernel, device)
    };
    let mut kernels: Vec<_> = totals.all.iter().map(finish).collect();
    kernels.sort_by_key(|(kernel, _)| (Reverse((kernel.total_ns, kernel.calls)), kernel.name));
    kernels
}
