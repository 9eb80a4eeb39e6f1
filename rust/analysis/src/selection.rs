//! Narrows a run to the ranges of one name, to a period of time, and to the time in which collection
//! was on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use foldhash::HashMap;
use rocprof_model::{Kept, Operation, Periods, Process, ProcessId, Range, RangeKind, Run};
use rocprof_model::{Selection, Span};
use rocprof_text::readable::readable_time;
use rocprof_text::{printable, shorten};

use crate::extent::Extents;
use crate::families::Purposes;
use crate::ranges::{self, Scope, scope, unnumbered};
use crate::startup::Startup;
use crate::{iterations, startup};

/// The most ranges that an error names.
const MAX_NAMED: usize = 8;
/// If the first work after a start waits this long, the GPU was busy with work that has no record.
const MIN_BUSY_WAIT_NS: u64 = 1_000_000;

/// What to keep of a run. If both are set, a record must satisfy both.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The name of a range, operator or Python function, with or without a number at its end.
    pub range: Option<String>,
    /// A period, in nanoseconds from the first record of each machine.
    pub time: Option<Span>,
}

/// Why a run cannot be narrowed.
#[derive(Debug)]
pub enum Error {
    /// It has only totals, or no times.
    NoTimeline,
    /// No range has the name. These are the names that some have.
    NoSuchRange(String, Vec<String>),
    /// No record is left. This is the run's length.
    Empty(u64),
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoTimeline => {
                write!(out, "it cannot be narrowed, because it does not say when anything ran")
            }
            Self::NoSuchRange(name, known) if known.is_empty() => {
                write!(out, "there is no range '{name}', nor any other; --roctx-trace records them")
            }
            Self::NoSuchRange(name, known) => {
                write!(out, "there is no range '{name}'; there are {}", known.join(", "))
            }
            Self::Empty(length) => {
                write!(
                    out,
                    "nothing was recorded there; the whole run takes {}",
                    readable_time(*length as f64)
                )
            }
        }
    }
}

impl std::error::Error for Error {}

/// The selected time of each process and thread.
struct Filter<'a> {
    run: &'a Run,
    /// By process.
    windows: Vec<Span>,
    /// `None` if no range was asked for.
    ranges: Option<HashMap<Scope, Periods>>,
    /// By process, the time in which any of its threads was in such a range.
    any_thread: Vec<Periods>,
    /// If so, work without a launch was launched before the trace began, and so before any range.
    knows_launches: bool,
}

impl Filter<'_> {
    /// A thread of `None` is any thread.
    fn is_in_range(&self, process: ProcessId, thread: Option<u32>, time: u64) -> bool {
        let Some(ranges) = &self.ranges else { return true };
        let holds = |thread| ranges.get(&(process, thread)).is_some_and(|it| it.contains(time));
        match thread {
            Some(id) => {
                holds(None)
                    || holds(thread)
                    || self
                        .run
                        .process(process)
                        .workers
                        .get(&id)
                        .is_some_and(|&owner| holds(Some(owner)))
            }
            None => self.any_thread[process as usize].contains(time),
        }
    }

    /// A record of the CPU stays if it begins in a range, and overlaps the period.
    fn keeps(&self, process: ProcessId, thread: u32, span: Span) -> bool {
        let window = self.windows[process as usize];
        let overlaps =
            span.begin < window.end && (span.begin >= window.begin || span.end > window.begin);
        overlaps && self.is_in_range(process, Some(thread), span.begin)
    }

    /// GPU work stays if it was launched in a range, and begins in the period.
    fn keeps_work(&self, work: &Operation) -> bool {
        let window = self.windows[work.process as usize];
        let launched =
            work.launched.unwrap_or(if self.knows_launches { 0 } else { work.span.begin });
        work.is_on_timeline()
            && (window.begin..window.end).contains(&work.span.begin)
            && self.is_in_range(work.process, work.thread, launched)
    }
}

fn named_ranges(run: &Run, name: &str) -> Result<HashMap<Scope, Periods>, Error> {
    let find = |matches: &dyn Fn(&str) -> bool| {
        let is_wanted: Vec<_> = run.names.iter().map(matches).collect();
        let mut scopes = HashMap::<_, Vec<_>>::default();
        for Range { kind, name, process, thread, span, .. } in run.ranges.iter() {
            if kind != RangeKind::Mark && is_wanted[name.0 as usize] {
                scopes.entry(scope(kind, process, thread)).or_default().push(span);
            }
        }
        Some(scopes).filter(|scopes| !scopes.is_empty())
    };
    let scopes = find(&|own| own == name).or_else(|| find(&|own| unnumbered(own) == name));
    let scopes = scopes.ok_or_else(|| {
        let all = ranges::by_name(run);
        let quoted =
            all.iter().take(MAX_NAMED).map(|it| format!("'{}'", shorten(&printable(it.name), 60)));
        let more = (all.len() > MAX_NAMED).then(|| format!("and {} more", all.len() - MAX_NAMED));
        Error::NoSuchRange(name.into(), quoted.chain(more).collect())
    })?;
    Ok(scopes.into_iter().map(|(scope, spans)| (scope, Periods::covering(spans))).collect())
}

fn kept_rows(run: &Run, filter: &Filter) -> Kept {
    let operations: Vec<_> = run.operations.iter().map(|work| filter.keeps_work(&work)).collect();
    // Only the traced kernel may know when its dispatch was launched.
    let pairs = run.has_traced_kernels().then(|| run.pairs());
    let keeps_dispatch = |(row, dispatch)| match pairs.and_then(|it| it.kernel_of(row)) {
        Some(kernel) => operations[kernel as usize],
        None => filter.keeps_work(&dispatch),
    };
    let keeps_range = |it: Range| {
        let last = it.span.end.saturating_sub(1).max(it.span.begin);
        filter.keeps(it.process, it.thread, it.span)
            && filter.is_in_range(it.process, Some(it.thread), last)
    };
    Kept {
        calls: run.calls.iter().map(|it| filter.keeps(it.process, it.thread, it.span)).collect(),
        ranges: run.ranges.iter().map(keeps_range).collect(),
        samples: run
            .samples
            .iter()
            .map(|it| it.is_on_timeline && filter.keeps(it.process, it.thread, it.span))
            .collect(),
        dispatches: run.dispatches.numbered().map(keeps_dispatch).collect(),
        operations,
    }
}

/// The selected time of each process, and of each GPU. A range's time lasts until its work is done,
/// but not while that is queued behind work that is left out.
fn periods(
    run: &Run,
    filter: &Filter,
    kept: &Kept,
) -> (Vec<Periods>, BTreeMap<(u32, u32), Periods>) {
    let is_kept = |number: u32| match number.checked_sub(run.dispatches.len()) {
        Some(row) => kept.operations[row as usize],
        None => kept.dispatches[number as usize],
    };
    let extend = |spans: &mut Vec<Span>, span: Span| match spans.last_mut() {
        Some(last) if last.intersection(span).is_some() => *last = last.union(span),
        _ => spans.push(span),
    };
    // For each process: the kept work, its waits since the launch, and the other work.
    let mut processes = vec![<[Vec<Span>; 3]>::default(); run.processes.len()];
    // For each GPU: the processes that have kept work on it, and the other work.
    let mut gpus = BTreeMap::<_, (BTreeSet<ProcessId>, Vec<Span>)>::new();
    // For each GPU, process and period of collection: the wait of the work that began first.
    let mut first_waits = BTreeMap::<_, Span>::new();
    for (number, work) in run.numbered_gpu_work().filter(|(_, work)| work.is_on_timeline()) {
        let (window, Span { begin, .. }) = (filter.windows[work.process as usize], work.span);
        let [running, waiting, left_out] = &mut processes[work.process as usize];
        let gpu =
            work.gpu.map(|gpu| gpus.entry((run.process(work.process).clock, gpu)).or_default());
        if is_kept(number) {
            extend(running, work.span);
            let launched = work.launched.filter(|&time| time > 0).unwrap_or(begin);
            extend(waiting, Span { begin: launched.max(window.begin).min(begin), end: begin });
            gpu.into_iter().for_each(|(users, _)| _ = users.insert(work.process));
            let collected = run.process(work.process).collected.as_ref();
            if let Some((gpu, start)) =
                work.gpu.zip(collected.and_then(|it| it.last_begin(launched)))
            {
                let wait = Span { begin: launched, end: begin };
                let first = first_waits.entry((gpu, work.process, start)).or_insert(wait);
                *first = if wait.end < first.end { wait } else { *first };
            }
        } else if let Some(span) = work.span.intersection(window) {
            left_out.push(span);
            gpu.into_iter().for_each(|(_, others)| others.push(span));
        }
    }
    for ((gpu, process, start), wait) in first_waits {
        if start > 0 && wait.nanoseconds() >= MIN_BUSY_WAIT_NS {
            let (_, others) = gpus.entry((run.process(process).clock, gpu)).or_default();
            others.push(Span { begin: start, end: wait.end });
        }
    }
    let of_process = |(at, [mut spans, waiting, left_out]): (usize, [Vec<Span>; 3])| {
        spans.extend(Periods::covering(waiting).without(&Periods::covering(left_out)).spans());
        let asked = match filter.ranges {
            Some(_) => filter.any_thread[at].within(filter.windows[at]).collect(),
            None => vec![filter.windows[at]],
        };
        match &run.processes[at].collected {
            Some(collected) => spans.extend(asked.iter().flat_map(|&span| collected.within(span))),
            None => spans.extend(asked),
        }
        Periods::covering(spans)
    };
    let periods: Vec<_> = processes.into_iter().enumerate().map(of_process).collect();
    let of_gpu = |(users, others): (BTreeSet<ProcessId>, _)| {
        let spans = users.iter().flat_map(|&process| periods[process as usize].spans());
        Periods::covering(spans.copied().collect()).without(&Periods::covering(others))
    };
    let gpus = gpus.into_iter().map(|(key, gpu)| (key, of_gpu(gpu))).collect();
    (periods, gpus)
}

fn warnings(run: &Run, request: &Request) -> Vec<String> {
    let unplaced =
        run.kernel_table().iter().filter(|it| it.is_kernel() && !it.is_on_timeline()).count();
    let samples = run.samples.iter().filter(|sample| !sample.is_on_timeline).count();
    let counts = [(unplaced, "kernels"), (samples, "samples"), (run.totals.len(), "totals")];
    let left_out = counts.into_iter().filter(|&(count, _)| count > 0);
    let mut warnings: Vec<_> = left_out
        .map(|(count, what)| {
            format!("{count} {what} are left out, because nothing says when they ran")
        })
        .collect();
    if request.range.is_some()
        && run.gpu_work().next().is_some()
        && run.gpu_work().all(|work| work.launched.is_none())
    {
        warnings.push(
            "nothing says when GPU work was launched, so that which began while the \
            range was open is kept"
                .into(),
        );
    }
    warnings
}

/// Start-up ends with the first period of collection at the latest, since the rest is not known.
fn startup_ends(run: &Run, extents: &Extents) -> Vec<u64> {
    let purposes = Purposes::of(run);
    let iterations = iterations::of_run(run, &purposes, extents);
    let startups = startup::of_run(run, &purposes, extents, &iterations);
    let end = |(startup, process): (&Startup, &Process)| {
        let first = process.collected.as_ref().and_then(|it| it.spans().first());
        startup.span.end.min(first.map_or(u64::MAX, |first| first.end))
    };
    startups.iter().zip(&run.processes).map(end).collect()
}

/// A range that reaches into a period of collection is recorded whole. It must not stretch the run
/// to before the first period or after the last.
fn cut_ranges_to_collection(run: &mut Run) {
    let hull = |process: &Process| {
        let spans = process.collected.as_ref()?.spans();
        Some(spans.first()?.union(*spans.last()?))
    };
    let hulls: Vec<_> = run.processes.iter().map(hull).collect();
    if hulls.iter().any(Option::is_some) {
        run.ranges.update(|range| {
            let cut = hulls[range.process as usize].and_then(|hull| range.span.intersection(hull));
            range.span = cut.unwrap_or(range.span);
        });
    }
}

/// Selects the time in which collection was on, if it was ever off. Every record stays.
fn select_collected_time(run: &mut Run) {
    if run.processes.iter().all(|process| process.collected.is_none()) {
        return;
    }
    let all = |count: u32| vec![true; count as usize];
    let (operations, dispatches) = (all(run.operations.len()), all(run.dispatches.len()));
    let kept = Kept { operations, dispatches, ..Kept::default() };
    let windows = vec![Span { begin: 0, end: u64::MAX }; run.processes.len()];
    let filter = Filter { run, windows, ranges: None, any_thread: vec![], knows_launches: false };
    let (periods, gpu_periods) = periods(run, &filter, &kept);
    let extents = Extents::of(run);
    let startup_ends = startup_ends(run, &extents);
    run.selection = Some(Selection {
        origins: extents.origins,
        startup_ends,
        windows: vec![],
        periods,
        gpu_periods,
    });
}

impl Request {
    /// Whether it keeps everything.
    pub fn is_empty(&self) -> bool {
        self.range.is_none() && self.time.is_none()
    }

    /// Drops the other records. Those of the CPU are cut to the period. Even an empty request leaves
    /// out the time in which collection was off.
    pub fn apply(&self, run: &mut Run) -> Result<(), Error> {
        cut_ranges_to_collection(run);
        if self.is_empty() {
            select_collected_time(run);
            return Ok(());
        }
        let extents = Extents::of(run);
        let length_ns = extents
            .clocks
            .iter()
            .flatten()
            .map(|span| span.nanoseconds())
            .max()
            .ok_or(Error::NoTimeline)?;
        let ranges = self.range.as_ref().map(|name| named_ranges(run, name)).transpose()?;
        let window = |clock: u32| match (self.time, extents.origins[clock as usize]) {
            (Some(time), origin) => Span {
                begin: origin.saturating_add(time.begin),
                end: origin.saturating_add(time.end),
            },
            (None, _) => Span { begin: 0, end: u64::MAX },
        };
        let windows = run.processes.iter().map(|process| window(process.clock)).collect();
        let mut any_thread = vec![Vec::new(); run.processes.len()];
        for (&(process, _), periods) in ranges.iter().flatten() {
            any_thread[process as usize].extend(periods.spans());
        }
        let any_thread = any_thread.into_iter().map(Periods::covering).collect();
        let knows_launches = run.gpu_work().any(|work| work.launched.is_some());
        let filter = Filter { run, windows, ranges, any_thread, knows_launches };
        let kept = kept_rows(run, &filter);
        if ![&kept.calls, &kept.ranges, &kept.samples, &kept.operations, &kept.dispatches]
            .iter()
            .any(|rows| rows.contains(&true))
        {
            return Err(Error::Empty(length_ns));
        }
        let (periods, gpu_periods) = periods(run, &filter, &kept);
        let windows = filter.windows;

        let startup_ends = startup_ends(run, &extents);
        let warnings = warnings(run, self);
        run.warnings.extend(warnings);
        let asked =
            |(extent, &window): (&Option<Span>, _)| self.time.and(*extent)?.intersection(window);
        let asked = extents.processes.iter().zip(&windows).map(asked).collect();
        let origins = extents.origins;
        run.narrow(kept, Selection { origins, startup_ends, windows: asked, periods, gpu_periods });
        if self.time.is_some() {
            let cut = |process: ProcessId, span: &mut Span| {
                *span = span.intersection(windows[process as usize]).unwrap_or(*span)
            };
            run.calls.update(|call| cut(call.process, &mut call.span));
            run.ranges.update(|range| cut(range.process, &mut range.span));
            run.samples.update(|sample| cut(sample.process, &mut sample.span));
        }
        Ok(())
    }
}
