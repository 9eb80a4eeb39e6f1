//! Checks the GPU's times against the CPU's.
//!
//! Work begins after its launch and ends before its completion is seen. Real files break that rule
//! in two ways. Omniperf copies `BeginNs` and `EndNs` from another pass, and some drivers convert
//! the GPU's clock with an offset: then the duration is still right. With counters, some GPUs give
//! the previous kernel's end as the beginning: then it is not.

use foldhash::HashMap;

use crate::{Operation, Run, Table, Timing};

/// Converting the GPU's clock is inexact. Sound files of real runs are off by up to 2.4 us.
const TOLERANCE_NS: u64 = 10_000;
/// Without a completion time, an early beginning may be a clock's offset. Real ones reach 0.1 s.
pub const MAX_OFFSET_NS: u64 = 1_000_000_000;

/// What a warning says of [`Timing::Impossible`] operations.
pub const LEFT_OUT: &str = "left out of all timing, except in the csv, stats, db and json outputs";

/// Where an operation's span lies between its launch and its completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Between them, or there is nothing to compare.
    Inside,
    /// Partly outside, but short enough for an offset of the clock to explain that.
    Overlapping,
    /// Wholly before the launch, or after the completion.
    Outside,
    /// Longer than the time between them.
    TooLong,
    /// The span was never filled in.
    Zero,
}

impl Fit {
    /// The fit of one operation.
    #[inline(always)]
    pub fn of(operation: &Operation) -> Self {
        let (span, completed) = (operation.span, operation.kernel().completed);
        // The reader has reported a span that ends before it begins, with its line.
        let Some(duration) = span.duration().filter(|_| operation.has_timestamps()) else {
            return Self::Inside;
        };
        let launched = operation.launched.unwrap_or(0);
        let early = launched.saturating_sub(span.begin);
        let late = completed.map_or(0, |completed| span.end.saturating_sub(completed));
        let is_too_long = || match completed.and_then(|completed| completed.checked_sub(launched)) {
            Some(window) => duration.saturating_sub(window) > TOLERANCE_NS,
            None => early > MAX_OFFSET_NS,
        };
        if span.end == 0 {
            Self::Zero
        } else if early.max(late) <= TOLERANCE_NS {
            Self::Inside
        } else if span.end < launched || completed.is_some_and(|completed| span.begin > completed) {
            Self::Outside
        } else if is_too_long() {
            Self::TooLong
        } else {
            Self::Overlapping
        }
    }
}

/// For each process, by how much its GPUs' clock is at least behind the CPU's.
pub fn offsets(run: &Run) -> Vec<u64> {
    let mut offsets = vec![0; run.processes.len()];
    for operation in run.gpu_work().filter(|operation| operation.timing == Timing::Shifted) {
        let offset = &mut offsets[operation.process as usize];
        *offset = operation.launched.unwrap_or(0).saturating_sub(operation.span.begin).max(*offset);
    }
    offsets
}

/// The ways in which the operations of one process and API break that rule.
#[derive(Clone, Copy, Default)]
struct Violations {
    overlapping: bool,
    outside: bool,
    too_long: bool,
}

/// Sets the timing of every operation that has timestamps. Returns whether any does not fit.
pub fn check(operations: &mut Table<Operation>) -> bool {
    let mut by_process = HashMap::<_, Violations>::default();
    for operation in operations.iter() {
        let fit = Fit::of(&operation);
        if fit != Fit::Inside {
            let violations = by_process.entry((operation.process, operation.api)).or_default();
            violations.overlapping |= fit == Fit::Overlapping;
            violations.outside |= fit == Fit::Outside;
            violations.too_long |= fit == Fit::TooLong;
        }
    }
    if by_process.is_empty() {
        return false;
    }
    operations.update(|operation| {
        let violations = by_process.get(&(operation.process, operation.api));
        let Some(violations) = violations.filter(|_| operation.has_timestamps()) else { return };
        // An offset also shifts the work that waited in a queue for long enough to hide it.
        let has_offset = violations.outside || violations.overlapping && !violations.too_long;
        operation.timing = match Fit::of(operation) {
            Fit::TooLong | Fit::Zero => Timing::Impossible,
            _ if has_offset => Timing::Shifted,
            Fit::Inside => Timing::Consistent,
            Fit::Overlapping | Fit::Outside => Timing::Impossible,
        };
    });
    true
}
