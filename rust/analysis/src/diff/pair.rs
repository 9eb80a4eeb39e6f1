//! A kernel, range or function in the old run and in the new.

use super::noise::{Change, Verdict};
use crate::durations::{Durations, Group};

/// Everything of one name in both runs. Each array has the old run first.
#[derive(Debug)]
pub struct Pair<'a> {
    /// The name.
    pub name: &'a str,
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

impl<'a> Pair<'a> {
    /// A pair for each name in either run.
    pub(super) fn all([old, new]: &[Durations<'a>; 2]) -> Vec<Self> {
        let names = old.0.keys().chain(new.0.keys().filter(|name| !old.0.contains_key(*name)));
        let pair = |&name: &&'a str| {
            let groups = [old.0.get(name), new.0.get(name)];
            Self {
                name,
                calls: groups.map(|group| group.map_or(0, |group| group.calls)),
                total_ns: groups.map(|group| group?.total_ns),
                time: groups[0].zip(groups[1]).and_then(|(old, new)| time_per_call(old, new)),
                counters: Vec::new(),
                fails: false,
            }
        };
        names.map(pair).collect()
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

    pub(super) fn has_changed(&self) -> bool {
        self.calls[0] != self.calls[1]
            || matches!(self.verdict(), Some(Verdict::Higher | Verdict::Lower))
    }
}
