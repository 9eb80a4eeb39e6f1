//! A kernel, range or function in the old run and in the new.

use super::noise::{Change, Verdict};
use super::renames;
use crate::durations::{Durations, Group};

/// Everything of one name in both runs. Each array has the old run first.
#[derive(Debug)]
pub struct Pair<'a> {
    /// The name. That of a renamed kernel is the new one.
    pub name: &'a str,
    /// A renamed kernel's name in the old run.
    pub old_name: Option<&'a str>,
    /// The number of calls.
    pub calls: [u64; 2],
    /// Their time, if any was timed.
    pub total_ns: [Option<u64>; 2],
    /// The change of the time per call.
    pub time: Option<Change>,
    /// The change of each counter and launch property, per call.
    pub counters: Vec<(&'a str, Change)>,
    /// Whether it fails the comparison.
    pub fails: bool,
}

pub(super) fn as_reals(group: &Group) -> Vec<f64> {
    group.durations.iter().map(|&duration| duration as f64).collect()
}

fn time_per_call(old: &Group, new: &Group) -> Option<Change> {
    if !old.durations.is_empty() && !new.durations.is_empty() {
        return Some(Change::of_values(&as_reals(old), &as_reals(new)));
    }
    let mean = |group: &Group| Some(group.total_ns? as f64 / group.calls as f64);
    Some(Change::untested(mean(old)?, mean(new)?))
}

/// Puts failures first, then other changes, and otherwise the greatest difference of the totals.
pub(super) fn sort(pairs: &mut [Pair]) {
    pairs.sort_by_cached_key(|pair| (!pair.fails, !pair.has_changed(), -pair.added_ns().abs()));
}

impl<'a> Pair<'a> {
    pub(super) fn new(
        name: &'a str,
        calls: [u64; 2],
        total_ns: [Option<u64>; 2],
        time: Option<Change>,
    ) -> Self {
        Self { name, old_name: None, calls, total_ns, time, counters: Vec::new(), fails: false }
    }

    /// A pair for each name in either run.
    pub(super) fn all([old, new]: &[Durations<'a>; 2]) -> Vec<Self> {
        let names = old.0.keys().chain(new.0.keys().filter(|name| !old.0.contains_key(*name)));
        let pair = |&name: &&'a str| {
            let groups = [old.0.get(name), new.0.get(name)];
            Self::new(
                name,
                groups.map(|group| group.map_or(0, |group| group.calls)),
                groups.map(|group| group?.total_ns),
                groups[0].zip(groups[1]).and_then(|(old, new)| time_per_call(old, new)),
            )
        };
        names.map(pair).collect()
    }

    /// Its name in the old run and in the new.
    pub fn names(&self) -> [&'a str; 2] {
        [self.old_name.unwrap_or(self.name), self.name]
    }

    /// The parts of a renamed kernel's old name that changed, each with what took its place. One of
    /// the two may be empty.
    pub fn name_changes(&self) -> Vec<[String; 2]> {
        self.old_name.map_or(Vec::new(), |old| renames::changes(old, self.name))
    }

    /// The new total less the old.
    pub fn added_ns(&self) -> i128 {
        let [old, new] = self.total_ns.map(|total| i128::from(total.unwrap_or(0)));
        new - old
    }

    /// Whether its time rose by more than `limit` percent.
    pub fn is_above(&self, limit: f64) -> bool {
        self.time.as_ref().is_some_and(|time| time.is_above(limit))
    }

    /// The verdict on its time, if both runs have one.
    pub fn verdict(&self) -> Option<Verdict> {
        self.time.as_ref().map(Change::verdict)
    }

    fn has_changed(&self) -> bool {
        self.calls[0] != self.calls[1]
            || matches!(self.verdict(), Some(Verdict::Higher | Verdict::Lower))
    }
}
