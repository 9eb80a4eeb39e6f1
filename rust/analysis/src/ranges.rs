//! The time of ranges, and of the GPU work that was launched inside them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use rocprof_model::{
    NameId, Operation, ProcessId, Range, RangeKind, Run, Span, TotalKind, sort_by_key,
};

use crate::statistics::sum;

/// All ranges of one name.
#[derive(Clone, Debug, Default)]
pub struct RangeTime<'a> {
    /// The name.
    pub name: &'a str,
    /// How many there were.
    pub calls: u64,
    /// Their time, with that of the ranges inside them.
    pub total_ns: u64,
    /// How many kernels and copies were launched inside them, and the time of those. `None` if the
    /// run has GPU work, but does not say when any of it was launched.
    pub launched: Option<(u64, u64)>,
    /// How many never ended.
    pub unfinished: u64,
}

/// A pushed range holds the launches of its thread and of that thread's workers, and a started one
/// those of its process.
pub(crate) type Scope = (ProcessId, Option<u32>);

pub(crate) fn scope(kind: RangeKind, process: ProcessId, thread: u32) -> Scope {
    (process, (kind != RangeKind::Started).then_some(thread))
}

/// For each scope, the times of its launches in order, each with the GPU time up to and with it.
struct Launches(HashMap<Scope, Vec<(u64, u64)>>);

impl Launches {
    fn new(run: &Run, kind: RangeKind) -> Self {
        let mut scopes = HashMap::<_, Vec<_>>::default();
        for operation in run.gpu_work().filter(Operation::is_on_timeline) {
            if let (Some(thread), Some(launched)) = (operation.thread, operation.launched) {
                let workers = &run.process(operation.process).workers;
                let owner = workers.get(&thread).filter(|_| kind == RangeKind::Pushed);
                for &thread in [&thread].into_iter().chain(owner) {
                    let launches =
                        scopes.entry(scope(kind, operation.process, thread)).or_default();
                    launches.push((launched, operation.span.nanoseconds()));
                }
            }
        }
        for launches in scopes.values_mut() {
            launches.sort_unstable();
            let mut total = 0;
            for (_, time) in launches {
                total = sum([total, *time]);
                *time = total;
            }
        }
        Self(scopes)
    }

    /// The count and the GPU time of the launches in a span.
    fn within(&self, scope: Scope, span: Span) -> (u64, u64) {
        let launches = self.0.get(&scope).map_or(&[][..], Vec::as_slice);
        let before = |time| {
            let count = launches.partition_point(|&(launched, _)| launched < time);
            (count as u64, count.checked_sub(1).map_or(0, |last| launches[last].1))
        };
        let (first, last) = (before(span.begin), before(span.end));
        (last.0 - first.0, last.1 - first.1)
    }
}

impl RangeTime<'_> {
    fn add_launches(&mut self, (count, nanoseconds): (u64, u64)) {
        let (operations, gpu_ns) = self.launched.unwrap_or_default();
        self.launched = Some((sum([operations, count]), sum([gpu_ns, nanoseconds])));
    }
}

/// Totals do not say when work was launched, and neither does a trace without calls.
fn knows_launches(run: &Run) -> bool {
    let has = |kind| run.totals_of(kind).next().is_some();
    let has_work =
        has(TotalKind::Kernel) || has(TotalKind::Copy) || run.gpu_work().next().is_some();
    !has_work
        || has(TotalKind::GpuWorkInRange)
        || run.gpu_work().any(|work| work.launched.is_some())
}

/// Whether the program itself pushed or started a range, and its times are valid.
#[inline]
pub(crate) fn is_programs_own(range: &Range) -> bool {
    matches!(range.kind, RangeKind::Pushed | RangeKind::Started) && range.span.duration().is_some()
}

/// A range's name without a number at its end, as in `ProfilerStep#12` or `step 3`.
pub fn unnumbered(name: &str) -> &str {
    let unclosed = name.trim_end_matches([')', ']']);
    let stem = unclosed.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = stem.len() < unclosed.len();
    let stem = stem.trim_end_matches([' ', '#', '_', '-', ':', '=', '(', '[']);
    if is_numbered && !stem.is_empty() { stem } else { name }
}

/// The ranges, those with the most GPU time first, and then the longest.
pub fn by_name(run: &Run) -> Vec<RangeTime<'_>> {
    let mut totals = BTreeMap::<NameId, RangeTime>::new();
    for kind in [RangeKind::Pushed, RangeKind::Started] {
        let mut rows =
            run.ranges.select(|range| range.kind == kind && range.span.duration().is_some());
        if rows.is_empty() {
            continue;
        }
        sort_by_key(&mut rows, |row| run.ranges.get(row).span);
        let (launches, mut counted_until) = (Launches::new(run, kind), HashMap::default());
        for range in rows.into_iter().map(|row| run.ranges.get(row)) {
            // A launch inside two ranges of one name, as in a recursion, counts once.
            let scope = scope(kind, range.process, range.thread);
            let until = counted_until.entry((range.name, scope)).or_insert(0);
            let new = Span { begin: range.span.begin.max(*until), end: range.span.end.max(*until) };
            *until = new.end;
            let total = totals.entry(range.name).or_default();
            total.calls += 1;
            total.total_ns = sum([total.total_ns, range.span.nanoseconds()]);
            total.add_launches(launches.within(scope, new));
            total.unfinished += u64::from(!range.is_finished);
        }
    }
    for known in run.totals_of(TotalKind::Range) {
        let total = totals.entry(known.name).or_default();
        total.calls = sum([total.calls, known.calls]);
        total.total_ns = sum([total.total_ns, known.nanoseconds]);
    }
    for known in run.totals_of(TotalKind::GpuWorkInRange) {
        totals.entry(known.name).or_default().add_launches((known.calls, known.nanoseconds));
    }
    let is_known = !totals.is_empty() && knows_launches(run);
    let named = |(name, total): (_, RangeTime)| {
        let launched = is_known.then(|| total.launched.unwrap_or_default());
        RangeTime { name: &run.names[name], launched, ..total }
    };
    let mut all: Vec<_> = totals.into_iter().map(named).collect();
    all.sort_by_key(|it| (Reverse((it.launched.map(|(_, gpu_ns)| gpu_ns), it.total_ns)), it.name));
    all
}
