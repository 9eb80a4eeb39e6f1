//! Sums each kernel's dispatches, and computes its figures.

use std::cmp::Reverse;
use std::convert::Infallible;

use rocprof_analysis::durations::plain_name;
use rocprof_model::{IndexMap, Operation, Run, TotalKind};

use crate::doubts::{self, Evidence};
use crate::formula::Formula;
use crate::kernel::{Kernel, Load, Point, Value};
use crate::occupancy::{Capacity, Launch};
use crate::readings::{Formulas, Reading, Readings, Resolved, Sums};
use crate::table::{Roof, TABLE};

#[derive(Default)]
struct Totals {
    /// The calls that were timed, and their time.
    timed: Option<(u64, u64)>,
    dispatches: u64,
    sums: Sums,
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
    fn roofline(&self, sums: &Sums) -> [Vec<Point>; 2] {
        let Formulas { levels, pipes, flop, .. } = self.formulas;
        let ratio = |above: &Resolved, below: &Resolved| {
            let operands = above.clone().zip(below.clone())?;
            sums.compute(&Some(Formula::Operation('/', Box::new(operands.into()))))
        };
        let points = |roofs: &'static [Roof], amounts: &[Resolved], are_pipes: bool| {
            let all = roofs.iter().zip(amounts).zip(&self.ceilings[usize::from(are_pipes)]);
            let used =
                all.filter(|((_, amount), _)| sums.compute(amount).is_some_and(|it| it > 0.0));
            let point = |((roof, amount), &ceiling)| Point {
                roof,
                rate: ratio(amount, &Some(Formula::Leaf(0))),
                ceiling,
                intensity: if are_pipes { ratio(amount, &levels[0]) } else { ratio(flop, amount) },
            };
            used.map(point).collect()
        };
        [points(&TABLE.levels, levels, false), points(&TABLE.pipes, pipes, true)]
    }

    fn loads(&self, sums: &Sums) -> Vec<Load> {
        let load = |(unit, [whole, part]): (_, &[Resolved; 2])| {
            let whole = sums.compute(whole);
            let percent = whole.or_else(|| sums.compute(part))?;
            Some(Load { unit, percent, is_partial: whole.is_none() })
        };
        let mut loads: Vec<_> =
            TABLE.units.iter().zip(&self.formulas.units).filter_map(load).collect();
        loads.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        loads
    }

    fn kernel<'r>(&self, name: &'r str, totals: &Totals, shown: &[(&'r str, usize)]) -> Kernel<'r> {
        let Totals { timed, dispatches, sums, launches, .. } = totals;
        let all = TABLE.metrics.iter().zip(&self.formulas.metrics).zip(&self.peaks);
        let metrics = all.filter_map(|((metric, formula), &[peak, _])| {
            // A constant only says that the GPU lacks a unit.
            let has_counter = !matches!(formula, Some(Formula::Number(_)));
            Some(Value { metric, value: sums.compute(formula).filter(|_| has_counter)?, peak })
        });
        let mean = |&(name, place)| Some((name, sums.compute(&Some(Formula::Leaf(place)))?));
        let whole: f64 = launches.values().sum();
        let correct =
            |launch| self.capacity.map_or(launch, |it| it.corrected(launch, self.is_undercounted));
        let launches: Vec<_> =
            launches.iter().map(|(it, time)| (correct(*it), time / whole)).collect();
        let main = launches.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1));
        let launch = main.map(|main| main.0).unwrap_or_default();
        let [levels, pipes] = self.roofline(sums);
        Kernel {
            name,
            gpu: self.formulas.device.label(),
            calls: timed.map_or(*dispatches, |timed| timed.0),
            total_ns: timed.map(|timed| timed.1),
            share_percent: None,
            counters: shown.iter().filter_map(mean).collect(),
            metrics: metrics.collect(),
            loads: if totals.evidence.has_counters { self.loads(sums) } else { Vec::new() },
            levels,
            pipes,
            launch,
            occupancy: self.capacity.and_then(|it| it.occupancy(&launch)),
            doubts: Vec::new(),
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
        own.sums.add(reading.values, &mut buffer);
        *own.launches.entry(launch).or_default() += reading.duration_ns().unwrap_or(1.0);
        let waves = waves.and_then(|at| reading.compute(&gpu.formulas.metrics[at]));
        own.evidence.add(reading, waves, gpu.capacity.map(|it| it.wave_size));
        Ok::<_, Infallible>(())
    });

    let is_all_zero = !totals.all.values().any(|it| it.evidence.has_counted);
    let all_ns: f64 = totals.all.values().filter_map(|it| Some(it.timed?.1 as f64)).sum();
    let finish = |(&(name, device), totals): (&(&'a str, usize), &Totals)| {
        let gpu = &gpus[device];
        let mut kernel = gpu.kernel(name, totals, &readings.shown);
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
