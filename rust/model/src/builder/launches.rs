//! Finds the call that launched an operation.

use crate::{Api, Call, Names, Operation, ProcessId, Table, partition_point_near, sort_by_key};

/// One call that launches on several GPUs has a record for each, all with one correlation id.
const MAX_CALLS_WITH_ONE_ID: usize = 64;

#[derive(Default)]
pub struct Launches {
    /// The rows of the calls, in order of their keys.
    sorted: Vec<u32>,
    /// Where the last search ended.
    hint: usize,
}

#[inline(always)]
fn key(calls: &Table<Call>, row: u32) -> (Api, ProcessId, u64) {
    let call = calls.get(row);
    (call.api, call.process, call.correlation)
}

impl Launches {
    /// The call's row. `name` is the operation's, or a part of it.
    pub fn find(
        &mut self,
        (calls, names): (&Table<Call>, &Names),
        operation: &Operation,
        name: &str,
    ) -> Option<u32> {
        if self.sorted.len() < calls.len() as usize {
            self.sorted.extend(self.sorted.len() as u32..calls.len());
            sort_by_key(&mut self.sorted, |row| key(calls, row));
        }
        let wanted = (operation.api, operation.process, operation.correlation);
        let is_before = |&row: &u32| key(calls, row) < wanted;
        self.hint = partition_point_near(&self.sorted, self.hint, is_before);
        let likelihood = |row: u32| {
            let call = calls.get(row);
            let names_it = call.kernel.is_some_and(|kernel| names[kernel].contains(name));
            (names_it, call.span.begin <= operation.span.begin)
        };
        (self.sorted[self.hint..].iter().copied().take(MAX_CALLS_WITH_ONE_ID))
            .take_while(|&row| key(calls, row) == wanted)
            .reduce(|best, row| if likelihood(row) >= likelihood(best) { row } else { best })
    }
}
