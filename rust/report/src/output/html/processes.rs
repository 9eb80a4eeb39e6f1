//! The kernel time of each process, by colour.

use serde_json::{Value, json};

use super::{OTHER_KERNELS, clipped};
use crate::Run;
use crate::summary::Work;

/// Of more than these, the busiest and the idlest are listed.
const MOST_PROCESSES: usize = 2_048;
const NAME_CHARS: usize = 60;

pub fn list(run: &Run, colours: &[usize]) -> Value {
    let work = Work::of(run);
    let mut times = vec![[0_u64; OTHER_KERNELS + 1]; run.processes.len()];
    for total in work.kernel_totals() {
        let time = &mut times[total.process as usize][colours[total.name.0 as usize]];
        *time = time.saturating_add(total.nanoseconds);
    }
    let totals = work.by_process();
    let in_order = run.processes_in_order().into_iter();
    let mut rows: Vec<_> =
        in_order.filter_map(|id| Some((id, *totals.get(&id)?))).enumerate().collect();
    let count = rows.len();
    let mean_ns = rows.iter().map(|(_, (_, (_, time)))| *time as f64 / count as f64).sum::<f64>();
    if count > MOST_PROCESSES {
        rows.sort_by_key(|&(_, (_, (_, time)))| time);
        rows.drain(MOST_PROCESSES / 2..count - MOST_PROCESSES / 2);
        rows.sort_unstable();
    }
    let rows = rows.into_iter().map(|(_, (id, (calls, _)))| {
        let name = clipped(&run.process_label(id), NAME_CHARS);
        json!({ "name": name, "calls": calls, "times_ns": times[id as usize] })
    });
    json!({ "count": count, "mean_ns": mean_ns, "rows": rows.collect::<Vec<_>>() })
}
