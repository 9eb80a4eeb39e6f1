//! Which calls began while collection was on, so that their GPU work counts whenever it runs.

use std::collections::BTreeMap;

/// The correlation ids from which on calls are kept or not. Ids grow with time, so only the changes
/// are stored.
#[derive(Default)]
pub struct KeptCalls(BTreeMap<u64, bool>);

impl KeptCalls {
    /// Notes a call. They may come in any order.
    pub fn add(&mut self, correlation: u64, is_kept: bool) {
        if self.contains(correlation) != is_kept {
            self.0.insert(correlation, is_kept);
        }
    }

    /// Whether the call with this id is kept. All are, up to the first that was noted otherwise.
    pub fn contains(&self, correlation: u64) -> bool {
        self.0.range(..=correlation).next_back().is_none_or(|(_, &is_kept)| is_kept)
    }
}
