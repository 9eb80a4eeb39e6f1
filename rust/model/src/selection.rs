//! A run that was narrowed to some ranges, or to a period of time.

use std::collections::BTreeMap;

use crate::{Operation, Packed, Run, Span, Table};

/// What the analyses must know of the whole run, of which only a part is left.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// For each clock, when the whole run began.
    pub origins: Vec<u64>,
    /// For each process, when its start-up ended in the whole run.
    pub startup_ends: Vec<u64>,
    /// For each process, the period that was asked for, as far as the process lasted. It is empty if
    /// no record was dropped, and has `None` if only ranges were asked for.
    pub windows: Vec<Option<Span>>,
    /// For each process, the time that was selected.
    pub periods: Vec<Periods>,
    /// For each clock and GPU, the time that was selected, less that in which it ran other work.
    pub gpu_periods: BTreeMap<(u32, u32), Periods>,
}

/// Spans that do not touch, in order of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Periods(Vec<Span>);

impl Periods {
    /// The time that any of these spans covers.
    pub fn covering(mut spans: Vec<Span>) -> Self {
        spans.retain(|span| span.begin < span.end);
        spans.sort_unstable();
        spans.dedup_by(|next, last| {
            let touches = next.begin <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        Self(spans)
    }

    /// The spans.
    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The parts that lie inside `span`.
    pub fn within(&self, span: Span) -> impl Iterator<Item = Span> {
        let first = self.0.partition_point(|own| own.end <= span.begin);
        self.0[first..].iter().map_while(move |own| own.intersection(span))
    }

    /// Whether one of the spans holds this moment.
    pub fn contains(&self, time: u64) -> bool {
        self.within(Span { begin: time, end: time.saturating_add(1) }).next().is_some()
    }

    /// The beginning of the last span that has begun by this moment.
    pub fn last_begin(&self, time: u64) -> Option<u64> {
        self.0[..self.0.partition_point(|own| own.begin <= time)].last().map(|own| own.begin)
    }

    /// The time that `other` does not cover.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Vec::new();
        for &span in &self.0 {
            let mut begin = span.begin;
            for hole in other.within(span) {
                rest.push(Span { begin, end: hole.begin });
                begin = hole.end;
            }
            rest.push(Span { begin, end: span.end });
        }
        Self::covering(rest)
    }
}

/// For each row of a run's tables, whether it stays.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "they are the run's tables")]
pub struct Kept {
    pub calls: Vec<bool>,
    pub ranges: Vec<bool>,
    pub samples: Vec<bool>,
    pub operations: Vec<bool>,
    pub dispatches: Vec<bool>,
}

fn retain<T: Packed>(table: &mut Table<T>, kept: &[bool]) {
    *table = table.iter().zip(kept).filter(|(_, is_kept)| **is_kept).map(|(row, _)| row).collect();
}

/// The number that each row has once the others are gone.
fn new_rows(kept: &[bool]) -> Vec<u32> {
    let next = |count: &mut u32, &is_kept: &bool| {
        Some(std::mem::replace(count, *count + u32::from(is_kept)))
    };
    kept.iter().scan(0, next).collect()
}

impl Run {
    /// Drops the other records, and all totals. An operation keeps its call and its operator.
    pub fn narrow(&mut self, mut kept: Kept, selection: Selection) {
        retain(&mut self.samples, &kept.samples);
        retain(&mut self.operations, &kept.operations);
        retain(&mut self.dispatches, &kept.dispatches);
        self.first_pass.iter_mut().for_each(|table| retain(table, &kept.dispatches));
        for Operation { call, operator, .. } in self.operations.iter().chain(self.dispatches.iter())
        {
            call.into_iter().for_each(|row| kept.calls[row as usize] = true);
            operator.into_iter().for_each(|row| kept.ranges[row as usize] = true);
        }
        retain(&mut self.calls, &kept.calls);
        retain(&mut self.ranges, &kept.ranges);
        let (calls, ranges) = (new_rows(&kept.calls), new_rows(&kept.ranges));
        for table in
            [&mut self.operations, &mut self.dispatches].into_iter().chain(&mut self.first_pass)
        {
            table.update(|operation| {
                operation.call = operation.call.map(|row| calls[row as usize]);
                operation.operator = operation.operator.map(|row| ranges[row as usize]);
            });
        }
        self.totals.clear();
        self.pairs.take();
        self.selection = Some(selection);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn periods_are_sets_of_moments(lists in [vec((0..40_u64, 0..40_u64), 0..6), vec((0..40_u64, 0..40_u64), 0..6)]) {
            let [one, other] = lists.each_ref().map(|list| {
                Periods::covering(list.iter().map(|&(begin, end)| Span { begin, end }).collect())
            });
            let rest = one.without(&other);
            for time in 0..40 {
                let [is_in_one, is_in_other] =
                    lists.each_ref().map(|list| list.iter().any(|&(begin, end)| (begin..end).contains(&time)));
                prop_assert_eq!(rest.contains(time), is_in_one && !is_in_other);
            }
        }
    }
}
