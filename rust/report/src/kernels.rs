//! A run kernel by kernel, as the page and the comparison show it.

use std::cmp::Reverse;

use crate::Run;
use crate::model::{ProcessId, TotalKind};
use crate::names::{IndexMap, NameId};
use crate::summary::Work;
use crate::tables::Field;

/// The properties that describe a kernel's launch, rather than where it ran.
const LAUNCH_PROPERTIES: [&str; 9] =
    ["grd", "wgr", "lds", "scr", "vgpr", "arch_vgpr", "accum_vgpr", "sgpr", "wave_size"];

#[derive(Debug, Default)]
pub struct Kernel {
    pub calls: u64,
    /// `None` if no call was timed.
    pub total_ns: Option<u64>,
    /// Each process's as they began. Statistics files have none.
    pub durations: Vec<u64>,
    /// Its rows among the dispatches, process after process.
    rows: Vec<u32>,
}

impl Kernel {
    fn add(&mut self, calls: u64, nanoseconds: u64) {
        self.calls = self.calls.saturating_add(calls);
        self.total_ns = Some(self.total_ns.unwrap_or(0).saturating_add(nanoseconds));
    }
}

/// A counter or launch property, with its finite values in the order of a kernel's calls.
#[derive(Debug)]
pub struct Series {
    pub is_property: bool,
    pub values: Vec<f64>,
}

pub struct Kernels<'a> {
    pub run: &'a Run,
    /// The greatest total first.
    pub by_name: IndexMap<&'a str, Kernel>,
    /// Whether each of the dispatches' columns is a counter or a launch property.
    is_measure: Vec<bool>,
}

/// A kernel's name without the endings that depend on ROCm's version and on how it was recorded.
pub fn plain_name(name: &str) -> &str {
    let name = name.trim_end();
    let endings = ["[clone .kd]", "(.kd)", ".kd"];
    endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name).trim_end()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().map(|value| value / values.len() as f64).sum()
}

/// Cuts `values` into `count` stretches of nearly equal length.
pub fn stretches<T>(values: &[T], count: usize) -> impl Iterator<Item = &[T]> {
    let edge = move |at: usize| at * values.len() / count;
    (0..count).map(move |at| &values[edge(at)..edge(at + 1)])
}

impl<'a> Kernels<'a> {
    /// With the durations process after process.
    pub fn of(run: &'a Run) -> Self {
        Self::ordered(run, false)
    }

    /// With the processes' durations shuffled evenly, so that each stretch has its part of all.
    pub fn interleaved(run: &'a Run) -> Self {
        Self::ordered(run, true)
    }

    fn ordered(run: &'a Run, is_interleaved: bool) -> Self {
        let mut places = vec![0; run.processes.len()];
        (0_u32..).zip(run.processes_in_order()).for_each(|(at, id)| places[id as usize] = at);
        let place = |process: ProcessId| places[process as usize];

        let mut by_name = IndexMap::<_, Kernel>::default();
        let mut known = vec![None; run.names.len()];
        let mut find = |by_name: &mut IndexMap<_, _>, name: NameId| {
            *known[name.0 as usize].get_or_insert_with(|| {
                let entry = by_name.entry(plain_name(&run.names[name]));
                let at = entry.index();
                entry.or_default();
                at
            })
        };

        let work = Work::of(run);
        let calls =
            work.kernels().map(|job| (place(job.process), job.span.begin, job.name, job.span.end));
        let mut calls: Vec<_> = calls.collect();
        calls.sort_by_key(|&(place, begin, ..)| (place, begin));
        if is_interleaved {
            for own in calls.chunk_by_mut(|a, b| a.0 == b.0) {
                let count = own.len() as u64;
                (0_u64..).zip(own).for_each(|(at, call)| call.0 = ((at << 32) / count) as u32);
            }
            calls.sort_by_key(|&(progress, ..)| progress);
        }
        for (_, begin, name, end) in calls {
            let at = find(&mut by_name, name);
            by_name[at].add(1, end - begin);
            by_name[at].durations.push(end - begin);
        }
        for total in run.totals_of(TotalKind::Kernel) {
            let at = find(&mut by_name, total.name);
            by_name[at].add(total.calls, total.nanoseconds);
        }
        let table = &run.dispatches;
        let mut rows: Vec<_> = (0..table.rows.len() as u32).collect();
        rows.sort_by_key(|&row| place(table.rows[row as usize].process));
        for row in rows {
            let at = find(&mut by_name, table.rows[row as usize].name);
            let kernel = &mut by_name[at];
            kernel.rows.push(row);
            kernel.calls += u64::from(kernel.total_ns.is_none());
        }
        by_name
            .sort_by_cached_key(|&name, kernel| (Reverse((kernel.total_ns, kernel.calls)), name));

        let is_measure = (table.columns.iter().zip(&table.is_property))
            .map(|(name, is_property)| !is_property || LAUNCH_PROPERTIES.contains(&name.as_str()));
        Self { run, by_name, is_measure: is_measure.collect() }
    }

    pub fn calls(&self) -> u64 {
        self.by_name.values().map(|kernel| kernel.calls).fold(0, u64::saturating_add)
    }

    /// `None` if no call was timed.
    pub fn total_ns(&self) -> Option<u64> {
        self.by_name.values().filter_map(|kernel| kernel.total_ns).reduce(u64::saturating_add)
    }

    /// A kernel's launch properties and counters, by name.
    pub fn series(&self, kernel: &Kernel) -> IndexMap<&'a str, Series> {
        let table = &self.run.dispatches;
        let mut columns = IndexMap::<_, Vec<f64>>::default();
        for &row in &kernel.rows {
            table.read_row(row as usize, |column, cell| {
                let value = match Some(cell).filter(|_| self.is_measure[column]).map(Field::from) {
                    Some(Field::Integer(value)) => value as f64,
                    Some(Field::Real(value)) => value,
                    _ => return,
                };
                columns.entry(column).or_default().push(value);
            });
        }
        let named = |(column, values): (usize, _)| {
            (table.full_name(column), Series { is_property: table.is_property[column], values })
        };
        columns.into_iter().map(named).collect()
    }
}
