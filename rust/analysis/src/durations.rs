//! The single durations of kernels, ranges or calls, by name and in order of time.

use std::cmp::Reverse;

use rocprof_model::{Api, IndexMap, NameId, ProcessId, Run, Span, TotalKind, sort_by_key};

use crate::ranges::is_programs_own;
use crate::statistics::sum;

/// All records of one name.
#[derive(Debug, Default)]
pub struct Group {
    /// How many there were.
    pub calls: u64,
    /// `None` if none was timed.
    pub total_ns: Option<u64>,
    /// Their durations. Records from statistics files have none.
    pub durations: Vec<u64>,
}

impl Group {
    fn add(&mut self, calls: u64, nanoseconds: u64) {
        self.calls = sum([self.calls, calls]);
        self.total_ns = Some(sum([self.total_ns.unwrap_or(0), nanoseconds]));
    }
}

/// How the durations of several processes are ordered. Each one's are in order of beginning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// One process after the other.
    ByProcess,
    /// Interleaved evenly, so that any part of the list has its share of every process.
    Interleaved,
}

/// The groups by name, the greatest total first.
#[derive(Debug)]
pub struct Durations<'a>(pub IndexMap<&'a str, Group>);

/// A kernel's name without the suffixes that depend on ROCm's version and on how it was recorded.
pub fn plain_name(name: &str) -> &str {
    let name = name.trim_end();
    let suffixes = ["[clone .kd]", "(.kd)", ".kd"];
    suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name).trim_end()
}

/// Collects groups by the number of their name, which is quicker than by its text.
pub(crate) struct Grouping<'a> {
    run: &'a Run,
    /// Gives the name of the group that a name belongs to.
    label: fn(&str) -> &str,
    groups: IndexMap<&'a str, Group>,
    places: Vec<Option<usize>>,
}

impl<'a> Grouping<'a> {
    /// Groups the `timed` records, and the run's totals of this kind.
    pub fn of(
        run: &'a Run,
        kind: TotalKind,
        label: fn(&str) -> &str,
        timed: impl Iterator<Item = (NameId, u64)>,
    ) -> Self {
        let places = run.names.table_of(None);
        let mut grouping = Self { run, label, groups: IndexMap::default(), places };
        for (name, nanoseconds) in timed {
            let group = grouping.group(name);
            group.add(1, nanoseconds);
            group.durations.push(nanoseconds);
        }
        for total in run.totals_of(kind) {
            grouping.group(total.name).add(total.calls, total.nanoseconds);
        }
        grouping
    }

    /// Counts the dispatches of the kernels that were never timed.
    pub fn count_untimed_dispatches(&mut self) {
        for dispatch in self.run.dispatches.iter() {
            let group = self.group(dispatch.name);
            group.calls += u64::from(group.total_ns.is_none());
        }
    }

    #[inline]
    fn group(&mut self, name: NameId) -> &mut Group {
        let place = *self.places[name.0 as usize].get_or_insert_with(|| {
            let entry = self.groups.entry((self.label)(&self.run.names[name]));
            let place = entry.index();
            entry.or_default();
            place
        });
        &mut self.groups[place]
    }

    pub fn finish(mut self) -> Durations<'a> {
        self.groups
            .sort_by_cached_key(|&name, group| (Reverse((group.total_ns, group.calls)), name));
        Durations(self.groups)
    }
}

/// The names and durations of the `rows`, which `record` reads.
fn in_order(
    run: &Run,
    order: Order,
    mut rows: Vec<u32>,
    record: impl Fn(u32) -> (ProcessId, NameId, Span),
) -> impl Iterator<Item = (NameId, u64)> {
    let mut process_order = vec![0; run.processes.len()];
    (0_u32..).zip(run.processes_in_order()).for_each(|(at, id)| process_order[id as usize] = at);
    sort_by_key(&mut rows, |row| {
        let (process, _, span) = record(row);
        (process_order[process as usize], span.begin)
    });
    if order == Order::Interleaved && run.processes.len() > 1 {
        let mut progress = Vec::with_capacity(rows.len());
        for rows in rows.chunk_by(|&a, &b| record(a).0 == record(b).0) {
            let count = rows.len() as u64;
            progress
                .extend((0_u64..).zip(rows).map(|(at, &row)| (((at << 32) / count) as u32, row)));
        }
        progress.sort_by_key(|&(progress, _)| progress);
        rows = progress.into_iter().map(|(_, row)| row).collect();
    }
    rows.into_iter().map(record).map(|(_, name, span)| (name, span.nanoseconds()))
}

impl<'a> Durations<'a> {
    /// The kernels, by their plain names. One that was never timed has only its calls.
    pub fn of_kernels(run: &'a Run, order: Order) -> Self {
        let table = run.kernel_table();
        let rows = table.select(|operation| operation.is_kernel() && operation.is_measured());
        let timed = in_order(run, order, rows, |row| {
            let kernel = table.get(row);
            (kernel.process, kernel.name, kernel.span)
        });
        let mut grouping = Grouping::of(run, TotalKind::Kernel, plain_name, timed);
        grouping.count_untimed_dispatches();
        grouping.finish()
    }

    /// The ranges that the program pushed or started.
    pub fn of_ranges(run: &'a Run, order: Order) -> Self {
        let rows = run.ranges.select(is_programs_own);
        let record = |row| {
            let range = run.ranges.get(row);
            (range.process, range.name, range.span)
        };
        Grouping::of(run, TotalKind::Range, |name| name, in_order(run, order, rows, record))
            .finish()
    }

    /// The calls of one API.
    pub fn of_calls(run: &'a Run, api: Api, order: Order) -> Self {
        let rows = run.calls.select(|call| call.api == api && call.span.duration().is_some());
        let record = |row| {
            let call = run.calls.get(row);
            (call.process, call.name, call.span)
        };
        Grouping::of(run, TotalKind::Call(api), |name| name, in_order(run, order, rows, record))
            .finish()
    }

    /// The calls of all groups.
    pub fn calls(&self) -> u64 {
        sum(self.0.values().map(|group| group.calls))
    }

    /// The time of the group with the greatest total.
    pub fn longest_ns(&self) -> u64 {
        self.0.first().and_then(|(_, group)| group.total_ns).unwrap_or(0)
    }

    /// The time of all groups. `None` if nothing was timed.
    pub fn total_ns(&self) -> Option<u64> {
        self.0.values().filter_map(|group| group.total_ns).reduce(u64::saturating_add)
    }
}
