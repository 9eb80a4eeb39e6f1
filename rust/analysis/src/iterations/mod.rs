//! The iterations of a process's main loop. `docs/reference/findings.md` states the method.

mod from_kernels;
mod from_ranges;

use rocprof_model::{Operation, ProcessId, Run, Span, Table, sort_by_key};

use crate::extent::Extents;
use crate::families::Purposes;
use crate::statistics::{Spread, sum, upper_median};

/// A warm-up iteration takes at least this many times the median, and an outlier this many.
const WARM_UP_RATIO: f64 = 1.25;
const OUTLIER_RATIO: f64 = 1.5;
/// Warm-up is limited to this many iterations, or to a tenth of all if that is more.
const MAX_WARM_UP: usize = 5;
/// A slow iteration is also this many median absolute deviations above the median, which is 5 sigma.
const MIN_DEVIATIONS: u64 = 7;

/// The iterations of one process.
#[derive(Debug)]
pub struct Iterations<'a> {
    /// The process.
    pub process: ProcessId,
    /// The range that marks them, without a number at its end. `None` if they were found from the
    /// repetition of kernels.
    pub range: Option<&'a str>,
    /// Each lasts until the next begins. In a narrowed run, each is shorter by what was left out.
    pub spans: Table<Span>,
    /// How many of the first are warm-up. At least one is not.
    pub warm_up: u32,
    /// The lengths of the others.
    pub steady: Spread,
    /// A steady iteration that is longer than this is an outlier.
    pub limit_ns: u64,
}

impl<'a> Iterations<'a> {
    fn new(run: &Run, process: ProcessId, range: Option<&'a str>, edges: &[u64]) -> Option<Self> {
        let selected = |pair: &[u64]| {
            let length = run.selected_ns(process, Span { begin: pair[0], end: pair[1] });
            Span { begin: pair[0], end: pair[0] + length }
        };
        let spans: Table<_> = edges.windows(2).map(selected).collect();
        let mut lengths: Vec<_> = spans.iter().map(Span::nanoseconds).collect();
        let median = upper_median(&mut lengths);
        lengths.iter_mut().for_each(|length| *length = length.abs_diff(median));
        let noise = upper_median(&mut lengths).saturating_mul(MIN_DEVIATIONS);
        let limit = |ratio: f64| sum([median, noise]).max((ratio * median as f64) as u64);
        let is_warm_up = |span: &Span| match &run.selection {
            Some(selection) => span.begin < selection.startup_ends[process as usize],
            None => span.nanoseconds() > limit(WARM_UP_RATIO),
        };
        // A longer stretch of slow iterations is a phase of the program.
        let count = spans.len() as usize;
        let slow = spans.iter().take(count - 1).take_while(is_warm_up).count();
        let is_few =
            slow <= (count / 2).min(MAX_WARM_UP.max(count / 10)) || run.selection.is_some();
        // What slows the first iteration is no warm-up if it comes back, as a checkpoint does.
        let first_ns = spans.iter().next()?.nanoseconds();
        let is_alike = |span: &Span| span.nanoseconds().abs_diff(first_ns) <= first_ns / 10;
        let alike = spans.iter().skip(slow).filter(is_alike).count();
        let recurs = alike >= 2 && first_ns > limit(OUTLIER_RATIO) && run.selection.is_none();
        let warm_up = if is_few && !recurs { slow } else { 0 };
        lengths.clear();
        // A range that comes after its iteration's launches leaves nothing for the last one.
        lengths.extend(spans.iter().skip(warm_up).map(Span::nanoseconds).filter(|&it| it > 0));
        let (steady, limit_ns) = (Spread::of(&mut lengths)?, limit(OUTLIER_RATIO));
        Some(Self { process, range, spans, warm_up: warm_up as u32, steady, limit_ns })
    }

    /// The iterations after the warm-up.
    pub fn steady_spans(&self) -> impl Iterator<Item = Span> {
        self.spans.range(self.warm_up..self.spans.len())
    }

    /// The outliers, each with its number among all iterations, from 0.
    pub fn outliers(&self) -> impl Iterator<Item = (u32, Span)> {
        let all = (self.warm_up..).zip(self.steady_spans());
        all.filter(|(_, span)| span.nanoseconds() > self.limit_ns)
    }
}

/// A process's own kernels, in the order of their launches.
#[derive(Clone, Copy)]
struct Kernels<'a> {
    table: &'a Table<Operation>,
    rows: &'a [u32],
}

impl Kernels<'_> {
    #[inline(always)]
    fn get(&self, at: usize) -> Operation {
        self.table.get(self.rows[at])
    }

    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = Operation> {
        (0..self.rows.len()).map(
            #[inline(always)]
            |at| self.get(at),
        )
    }
}

#[inline(always)]
fn launch_time(kernel: &Operation) -> u64 {
    kernel.launched.filter(|&time| time > 0).unwrap_or(kernel.span.begin)
}

/// The iterations of each process that has any, in order of rank.
pub fn of_run<'a>(run: &'a Run, purposes: &Purposes, extents: &Extents) -> Vec<Iterations<'a>> {
    let (table, mut rows) = (run.kernel_table(), vec![Vec::new(); run.processes.len()]);
    for (row, kernel) in table.numbered() {
        if kernel.is_kernel() && kernel.is_measured() && purposes.is_own_kernel(&kernel) {
            rows[kernel.process as usize].push(row);
        }
    }
    let mut candidates = from_ranges::candidates(run);
    let of_process = |process: ProcessId| {
        let mut rows = std::mem::take(&mut rows[process as usize]);
        sort_by_key(&mut rows, |row| (launch_time(&table.get(row)), table.get(row).span.begin));
        let (kernels, extent) =
            (Kernels { table, rows: &rows }, extents.processes[process as usize]?);
        match from_ranges::edges(
            run,
            std::mem::take(&mut candidates[process as usize]),
            kernels,
            extent,
        ) {
            Some((name, edges)) => Iterations::new(run, process, Some(name), &edges),
            None => Iterations::new(run, process, None, &from_kernels::edges(kernels)?),
        }
    };
    run.processes_in_order().into_iter().filter_map(of_process).collect()
}
