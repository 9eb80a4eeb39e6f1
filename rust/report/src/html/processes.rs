//! The page's chart of each process's kernel time, by colour.

use rocprof_analysis::processes::{KernelTime, kernel_times};
use rocprof_model::{ProcessId, Run};
use serde_json::{Value, json};

use super::bounds::clipped;
use super::colours::OTHER_KERNELS;

/// Of more than these, the busiest and the idlest are listed.
pub const MAX_PROCESSES: usize = 2_048;
const NAME_CHARS: usize = 60;

pub fn name(run: &Run, process: ProcessId) -> String {
    clipped(&run.process_label(process), NAME_CHARS)
}

pub fn list(run: &Run, colours: &[usize]) -> Value {
    let times = kernel_times::<{ OTHER_KERNELS + 1 }>(run, |name| colours[name.0 as usize]);
    let count = times.len();
    let mean_ns: f64 = times.iter().map(|time| time.total_ns() as f64 / count as f64).sum();
    let mut shown: Vec<_> = (0..count).collect();
    if count > MAX_PROCESSES {
        shown.sort_by_key(|&at| times[at].total_ns());
        shown.drain(MAX_PROCESSES / 2..count - MAX_PROCESSES / 2);
        shown.sort_unstable();
    }
    let rows = shown.into_iter().map(|at| {
        let KernelTime { process, calls, times_ns } = times[at];
        json!({ "name": name(run, process), "calls": calls, "times_ns": times_ns })
    });
    json!({ "count": count, "mean_ns": mean_ns, "rows": rows.collect::<Vec<_>>() })
}
