//! When collection went on and off, for records that are seen only after their time.

use std::ops::Range;

use rocprof_records::periods::Schedule;

/// Beyond this the older half is forgotten, and records of that time are all kept.
const MAX_CHANGES: usize = 1 << 20;

/// The times of the changes, in order. The first is to off, the second to on, and so on.
#[derive(Default)]
pub struct History(Vec<u64>);

impl History {
    /// Notes the state from `time` on. Returns whether that is a change.
    pub fn set(&mut self, time: u64, is_on: bool) -> bool {
        if self.0.len().is_multiple_of(2) == is_on {
            return false;
        }
        if self.0.len() == MAX_CHANGES {
            self.0.drain(..MAX_CHANGES / 2);
        }
        self.0.push(self.0.last().map_or(time, |&last| time.max(last)));
        true
    }

    /// The times of the latest `count` changes, each with whether it turned collection on.
    pub fn latest(&self, count: usize) -> impl ExactSizeIterator<Item = (u64, bool)> {
        (self.0.len().saturating_sub(count)..self.0.len()).map(|at| (self.0[at], at % 2 == 1))
    }

    /// Whether collection was on at any of these times.
    pub fn was_on(&self, schedule: Schedule, times: Range<u64>) -> bool {
        let changes = &self.0;
        let next = changes.partition_point(|&change| change <= times.start);
        let period = |end: usize| {
            let begin = end.checked_sub(1).map_or(0, |start| changes[start]);
            begin.max(times.start)..changes.get(end).map_or(times.end, |&it| it.min(times.end))
        };
        (next.next_multiple_of(2)..=changes.len())
            .step_by(2)
            .map(period)
            .take_while(|period| period.start < times.end)
            .any(|period| schedule.within(period).next().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_was_on_if_one_of_its_moments_was() {
        let mut history = History::default();
        let changes = [(0, false), (2, false), (3, true), (6, false), (12, true), (13, false)];
        let changed = changes.map(|(time, is_on)| history.set(time, is_on));
        assert_eq!(changed, [true, false, true, true, true, true]);
        history.set(17, true);
        let schedule = Schedule { begin: 4, end: 20, ..Schedule::ALWAYS };
        let on = [4, 5, 12, 17, 18, 19];
        for times in (0..25).flat_map(|begin| (begin..25).map(move |end| begin..end)) {
            let expected = on.iter().any(|time| times.contains(time));
            assert_eq!(history.was_on(schedule, times.clone()), expected, "{times:?}");
        }
    }
}
