//! The time of kernels and of API calls, by name.

use std::cmp::Reverse;

use rocprof_model::{Api, NameId, Operation, Run, TotalKind};

use crate::statistics::{Spread, sum};

/// All kernels, or all calls, of one name.
#[derive(Clone, Debug)]
pub struct Time<'a> {
    /// The name.
    pub name: &'a str,
    /// How many there were.
    pub calls: u64,
    /// `None` if none of them has a valid duration.
    pub total_ns: Option<u64>,
    /// `None` also if they come from a statistics file.
    pub spread: Option<Spread>,
}

/// The kernels, the greatest total first. One without any good time is still listed.
pub fn kernels(run: &Run) -> Vec<Time<'_>> {
    let timed = run.gpu_work().filter(Operation::is_kernel);
    let timed = timed.map(|kernel| (kernel.name, kernel.span.nanoseconds()));
    let mut untimed = run.names.table_of(0);
    if !run.has_traced_kernels() && run.totals_of(TotalKind::Kernel).next().is_none() {
        for dispatch in run.dispatches.iter().filter(|dispatch| !dispatch.is_measured()) {
            untimed[dispatch.name.0 as usize] += 1;
        }
    }
    by_name(run, timed, TotalKind::Kernel, untimed)
}

/// The calls of one API, the greatest total first.
pub fn calls(run: &Run, api: Api) -> Vec<Time<'_>> {
    let timed = run.calls_of(api).filter_map(|call| Some((call.name, call.span.duration()?)));
    by_name(run, timed, TotalKind::Call(api), run.names.table_of(0))
}

/// HIP if it was traced, and otherwise HSA. HIP's calls contain HSA's, so the two cannot be added.
pub fn runtime_api(run: &Run) -> Api {
    let has_totals = run.totals_of(TotalKind::Call(Api::Hip)).next().is_some();
    if run.traced.hip_calls || has_totals { Api::Hip } else { Api::Hsa }
}

/// `untimed` counts the calls without a duration, which are shown only for a name that has no other.
fn by_name(
    run: &Run,
    timed: impl Iterator<Item = (NameId, u64)>,
    kind: TotalKind,
    untimed: Vec<u64>,
) -> Vec<Time<'_>> {
    let mut durations = run.names.table_of(Vec::new());
    timed.for_each(|(name, duration)| durations[name.0 as usize].push(duration));
    let time = |((name, mut durations), untimed): ((_, Vec<u64>), _)| Time {
        name,
        calls: if durations.is_empty() { untimed } else { durations.len() as u64 },
        total_ns: durations.iter().copied().reduce(u64::saturating_add),
        spread: Spread::of(&mut durations),
    };
    let mut times: Vec<_> = run.names.iter().zip(durations).zip(untimed).map(time).collect();
    for total in run.totals_of(kind) {
        let time = &mut times[total.name.0 as usize];
        time.calls = sum([time.calls, total.calls]);
        time.total_ns = Some(sum([time.total_ns.unwrap_or(0), total.nanoseconds]));
    }
    times.retain(|time| time.calls > 0);
    times.sort_by_key(|time| (Reverse((time.total_ns, time.calls)), time.name));
    times
}
