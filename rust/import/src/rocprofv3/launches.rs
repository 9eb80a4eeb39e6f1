//! Finds the HIP call behind a kernel or a copy.
//!
//! An operation has the correlation id of the innermost traced call. Where HSA is traced, that is
//! the call with which HIP rang a doorbell or began a copy.

use rocprof_model::{Api, Builder, Call, Operation, Run, sort_by_key};

pub struct Launches {
    /// The rows of HIP's calls, by thread and time. It is empty unless HSA was traced.
    hip_calls: Vec<u32>,
    /// The other APIs whose calls may launch work.
    others: Vec<Api>,
}

fn key(call: Call) -> (u32, u32, u64) {
    (call.process, call.thread, call.span.begin)
}

impl Launches {
    pub fn new(run: &Run) -> Self {
        let mut others = vec![Api::Hsa, Api::Rccl];
        others.retain(|&api| run.calls_of(api).next().is_some());
        let mut hip_calls = run.calls.select(|call| run.traced.hsa_calls && call.api == Api::Hip);
        sort_by_key(&mut hip_calls, |row| key(run.calls.get(row)));
        Self { hip_calls, others }
    }

    /// Sets an operation's call, unless the builder will find it by its correlation id.
    pub fn link(&self, run: &mut Builder, operation: &mut Operation) {
        let mut find = |api| run.find_call(&Operation { api, ..*operation }, "");
        let Some(row) = self.others.iter().find_map(|&api| find(api)) else { return };
        let inner = run.calls.get(row);
        let before = self.hip_calls.partition_point(|&row| key(run.calls.get(row)) <= key(inner));
        let outer = before.checked_sub(1).map(|at| self.hip_calls[at]).filter(|&row| {
            let call = run.calls.get(row);
            (call.process, call.thread) == (inner.process, inner.thread)
                && inner.span.end <= call.span.end
        });
        let row = outer.unwrap_or(row);
        (operation.call, operation.correlation) = (Some(row), run.calls.get(row).correlation);
    }
}
