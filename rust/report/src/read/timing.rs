//! Checks the GPU's times against the CPU's, and chooses the pass whose times are shown.
//!
//! Work begins after its launch and ends before its completion is seen. Real files break that rule
//! in two ways. Omniperf copies `BeginNs` and `EndNs` from another pass, and some drivers convert
//! the GPU's clock with an offset: then the duration is still right. With counters, some GPUs give
//! the previous kernel's end as the beginning: then it is not.

use foldhash::{HashMap, HashSet};
use rocprof_text::shorten;

use super::passes::warn;
use crate::Run;
use crate::model::{Call, Dispatch, Operation, Span, Timing};

/// Converting the GPU's clock is inexact. Sound files of real runs are off by up to 2.4 us.
const TOLERANCE_NS: u64 = 10_000;
/// Without a completion time, an early beginning may be a clock's offset. Real ones reach 0.1 s.
const MAX_OFFSET_NS: u64 = 1_000_000_000;

const LEFT_OUT: &str = "left out of all times but those in rocprof's own files";

/// How a span lies against the CPU's times, of which an unknown one is 0.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Inside,
    /// Partly outside, but short enough for an offset to explain that.
    Overlapping,
    Outside,
    TooLong,
    NeverTimed,
}

impl Fit {
    fn of(span: Span, launch: u64, complete: u64) -> Self {
        let early = launch.saturating_sub(span.begin);
        let late = if complete > 0 { span.end.saturating_sub(complete) } else { 0 };
        // A span that ends before it begins has been reported with its line.
        let Some(duration) = span.duration() else { return Self::Inside };
        let is_too_long = match complete.checked_sub(launch).filter(|_| complete > 0) {
            Some(window) => duration.saturating_sub(window) > TOLERANCE_NS,
            None => early > MAX_OFFSET_NS,
        };
        if span.end == 0 {
            Self::NeverTimed
        } else if early.max(late) <= TOLERANCE_NS {
            Self::Inside
        } else if span.end < launch || complete > 0 && span.begin > complete {
            Self::Outside
        } else if is_too_long {
            Self::TooLong
        } else {
            Self::Overlapping
        }
    }
}

/// What all the work of one process shows about each part of it.
#[derive(Clone, Copy, Default)]
struct Evidence {
    any_overlapping: bool,
    any_outside: bool,
    any_too_long: bool,
}

impl Evidence {
    fn add(&mut self, fit: Fit) {
        self.any_overlapping |= fit == Fit::Overlapping;
        self.any_outside |= fit == Fit::Outside;
        self.any_too_long |= fit == Fit::TooLong;
    }

    fn timing(self, fit: Fit) -> Timing {
        // An offset also shifts the work that waited in a queue for long enough to hide it.
        let has_offset = self.any_outside || self.any_overlapping && !self.any_too_long;
        match fit {
            Fit::TooLong | Fit::NeverTimed => Timing::Impossible,
            _ if has_offset => Timing::Shifted,
            Fit::Inside => Timing::Consistent,
            Fit::Overlapping | Fit::Outside => Timing::Impossible,
        }
    }
}

fn fit(row: &Dispatch) -> Fit {
    if !row.has_timestamps() {
        return Fit::Inside;
    }
    Fit::of(row.span(), row.times.dispatch, row.times.complete)
}

/// Sets the timing of one process's dispatches.
pub fn check_dispatches(rows: &mut [Dispatch]) {
    let mut evidence = Evidence::default();
    rows.iter().for_each(|row| evidence.add(fit(row)));
    for row in rows.iter_mut().filter(|row| row.has_timestamps()) {
        row.timing = evidence.timing(fit(row));
    }
}

/// Sets the timing of traced operations, and reports those that disagree with their calls.
pub fn check_operations(run: &mut Run, operations: &mut [Operation], calls: &[Call]) {
    let fit = |row: &Operation| {
        Fit::of(row.span, row.call.map_or(0, |call| calls[call as usize].span.begin), 0)
    };
    let mut evidence = vec![Evidence::default(); run.processes.len()];
    operations.iter().for_each(|row| evidence[row.process as usize].add(fit(row)));
    for row in operations.iter_mut() {
        row.timing = evidence[row.process as usize].timing(fit(row));
    }
    for (timing, effect) in [
        (Timing::Impossible, LEFT_OUT),
        (
            Timing::Shifted,
            "the GPU's clock is off, so this process has no launch latency, and no critical path \
             unless the offset is under 1% of its run",
        ),
    ] {
        let mut rows =
            operations.iter().filter(|row| row.timing == timing && fit(row) != Fit::Inside);
        if let Some(first) = rows.next() {
            run.warnings.push(format!(
                "{}: operation {} ({}) begins before its call ({} in all); {effect}",
                run.process_label(first.process),
                first.correlation,
                shorten(&run.names[first.name], 60),
                rows.count() + 1
            ));
        }
    }
}

/// The pass whose times are best. Counters slow kernels down, so one without any is preferred.
pub fn best_pass(passes: &[&[Dispatch]]) -> usize {
    let merit = |rows: &[Dispatch]| {
        let holds_for_most =
            |holds: fn(&&Dispatch) -> bool| 2 * rows.iter().filter(holds).count() > rows.len();
        [
            holds_for_most(|row| row.is_measured()),
            rows.iter().any(|row| row.is_timed),
            rows.iter().all(|row| row.counters == 0),
            holds_for_most(|row| row.comparable_dispatch_time().is_some()),
        ]
    };
    (0..passes.len()).rev().max_by_key(|&pass| merit(passes[pass])).unwrap_or(0)
}

/// Has the joined rows measured by pass `number`, whose own rows are `pass`.
pub fn measure_by(run: &mut Run, number: usize, pass: &[Dispatch]) {
    let table = &mut run.dispatches;
    let blocks: HashSet<_> = pass.iter().map(|row| row.place.block).collect();
    let places = number.checked_sub(1).map_or(&[][..], |later| &table.later_passes[later]);
    let by_place: HashMap<_, _> =
        pass.iter().filter(|_| number > 0).map(|row| (row.place, row)).collect();
    let source = |at: usize| Some(*by_place.get(places.get(at)?.as_ref()?)?);

    let mut others = Vec::new();
    for (at, row) in table.rows.iter_mut().enumerate() {
        if source(at).is_none() && !blocks.contains(&row.place.block) {
            // It ran in another run of the program, at a time that means nothing in this one.
            row.is_placed = false;
            others.extend((row.timing == Timing::Impossible).then_some(*row));
        }
    }
    let retimed = |(at, row): (usize, &Dispatch)| source(at).map_or(*row, |own| row.timed_as(own));
    let differs =
        |(at, row): (usize, &Dispatch)| source(at).is_some_and(|own| own.times != row.times);
    let rows = table.rows.iter().enumerate();
    if rows.clone().any(differs) {
        table.retimed = rows.map(retimed).collect();
    } else {
        for (at, row) in table.rows.iter_mut().enumerate() {
            *row = retimed((at, row));
        }
    }
    report(run, pass.iter().chain(&others));
}

/// Warns about the rows whose times are not taken as they stand.
pub fn report<'a>(run: &mut Run, rows: impl Iterator<Item = &'a Dispatch> + Clone) {
    let with = |timing| rows.clone().filter(move |row| row.timing == timing);
    let impossible = |is_zero| {
        with(Timing::Impossible).filter(move |row| (fit(row) == Fit::NeverTimed) == is_zero)
    };
    warn(run, impossible(true), &format!("begins and ends at 0; {LEFT_OUT}"));
    let problem = "begins before it was dispatched, or ends after it was complete";
    warn(run, impossible(false), &format!("{problem}; {LEFT_OUT}"));
    warn(
        run,
        with(Timing::Shifted).filter(|row| fit(row) != Fit::Inside),
        "BeginNs and EndNs are from another pass or clock than DispatchNs and CompleteNs, so this \
         process has no launch latency",
    );
}
