//! The time of kernels and of API calls, by name.

use rocprof_model::{Api, IndexMap, Operation, Run, TotalKind};

use crate::durations::{Group, Grouping};
use crate::startup::Startup;
use crate::statistics::Spread;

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
    let mut grouping = Grouping::of(run, TotalKind::Kernel, |name| name, timed);
    if !run.has_traced_kernels() && run.totals_of(TotalKind::Kernel).next().is_none() {
        grouping.count_untimed_dispatches();
    }
    times_of(grouping)
}

/// The calls of one API, the greatest total first.
pub fn calls(run: &Run, api: Api) -> Vec<Time<'_>> {
    let timed = run.calls_of(api).filter_map(|call| Some((call.name, call.span.duration()?)));
    times_of(Grouping::of(run, TotalKind::Call(api), |name| name, timed))
}

/// The time of each function of one API that lies in its process's start-up.
pub fn calls_in_startup<'a>(
    run: &'a Run,
    api: Api,
    startups: &[Startup],
) -> IndexMap<&'a str, u64> {
    let mut times = IndexMap::<_, u64>::default();
    for call in run.calls_of(api) {
        if let Some(part) = call.span.intersection(startups[call.process as usize].span) {
            let time = times.entry(&run.names[call.name]).or_default();
            *time = time.saturating_add(part.nanoseconds());
        }
    }
    times
}

/// HIP if it was traced, and otherwise HSA. HIP's calls contain HSA's, so the two cannot be added.
pub fn runtime_api(run: &Run) -> Api {
    let has_totals = run.totals_of(TotalKind::Call(Api::Hip)).next().is_some();
    if run.traced.hip_calls || has_totals { Api::Hip } else { Api::Hsa }
}

fn times_of(grouping: Grouping<'_>) -> Vec<Time<'_>> {
    let time = |(name, Group { calls, total_ns, mut durations })| Time {
        name,
        calls,
        total_ns,
        spread: Spread::of(&mut durations),
    };
    grouping.finish().0.into_iter().map(time).filter(|time| time.calls > 0).collect()
}
