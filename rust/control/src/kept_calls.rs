//! Which calls began while collection was on, so that their GPU work counts whenever it runs.

use std::collections::BTreeMap;

/// Whether each call is kept, by its correlation id. Ids grow with time, so calls in the same state
/// are stored as one run, under the id of the first.
#[derive(Default)]
pub struct KeptCalls(BTreeMap<u64, Run>);

#[derive(Clone, Copy)]
struct Run {
    /// The highest id that has been noted in it.
    last: u64,
    is_kept: bool,
}

impl KeptCalls {
    /// Notes a call. They may come in any order, because a trace has a call only once it returns.
    pub fn add(&mut self, correlation: u64, is_kept: bool) {
        match self.0.range_mut(..=correlation).next_back() {
            Some((_, run)) if run.is_kept == is_kept => {
                run.last = run.last.max(correlation);
                return;
            }
            // The calls that began later and returned earlier keep their state.
            Some((_, run)) if run.last > correlation => {
                let later = *run;
                run.last = correlation.saturating_sub(1);
                self.0.insert(correlation + 1, later);
            }
            _ => {}
        }
        self.0.insert(correlation, Run { last: correlation, is_kept });
    }

    /// Whether the call with this id is kept. All are, up to the first that was noted otherwise.
    pub fn contains(&self, correlation: u64) -> bool {
        self.0.range(..=correlation).next_back().is_none_or(|(_, run)| run.is_kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_returns_late_leaves_the_state_of_the_others_alone() {
        // Each bit of `states` says whether one of five calls is kept.
        for (states, late) in (0..32).flat_map(|states| (0..5).map(move |late| (states, late))) {
            let is_kept = |id: u64| states >> id & 1_u32 == 1;
            let mut calls = KeptCalls::default();
            (0..5).filter(|&id| id != late).chain([late]).for_each(|id| calls.add(id, is_kept(id)));
            let found = [0, 1, 2, 3, 4].map(|id| calls.contains(id));
            assert_eq!(found, [0, 1, 2, 3, 4].map(is_kept), "call {late} came last");
        }
    }

    #[test]
    fn only_the_changes_take_memory() {
        let mut calls = KeptCalls::default();
        (0..300).for_each(|id| calls.add(id, !(100..200).contains(&id)));
        assert_eq!(calls.0.len(), 3);
    }
}
