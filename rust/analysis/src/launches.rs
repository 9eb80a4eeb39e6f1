//! The time from a launch to its work: what the launch cost, apart from the wait in the queue.

use foldhash::HashMap;
use rocprof_model::{Operation, Run};

use crate::gpus::Gpu;
use crate::statistics::{Spread, sum};

/// The times from launch to start, of the operations that satisfy `keep`.
pub fn latency(run: &Run, keep: impl Fn(&Operation) -> bool) -> Option<Spread> {
    let latencies = run.gpu_work().filter(keep).filter_map(|operation| operation.latency());
    Spread::of(&mut latencies.collect::<Vec<_>>())
}

/// Sums over the launches of kernels after start-up. The three times add up to their latencies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launches {
    /// How many kernels have a latency.
    pub count: u64,
    /// In the launching calls. It is 0 if no call was traced.
    pub call_ns: u64,
    /// Behind earlier work in the same queue.
    pub queued_ns: u64,
    /// From then until the kernels began.
    pub starting_ns: u64,
}

impl Launches {
    /// Adds the kernels of one GPU that satisfy `keep`.
    pub(crate) fn add(&mut self, run: &Run, gpu: &Gpu, keep: impl Fn(&Operation) -> bool) {
        let mut queues = HashMap::<_, u64>::default();
        for work in gpu.operations(run) {
            let queue = queues.entry((work.process, work.queue, work.stream_number)).or_default();
            let free = std::mem::replace(queue, work.span.end.max(*queue));
            let Some(latency) = work.latency().filter(|_| work.is_kernel() && keep(&work)) else {
                continue;
            };
            let (launched, begin) = (work.span.begin - latency, work.span.begin);
            let returned = work.call.map_or(0, |row| run.calls.get(row).span.end);
            let returned = returned.clamp(launched, begin);
            let free = free.clamp(returned, begin);
            self.count += 1;
            self.call_ns = sum([self.call_ns, returned - launched]);
            self.queued_ns = sum([self.queued_ns, free - returned]);
            self.starting_ns = sum([self.starting_ns, begin - free]);
        }
    }
}
