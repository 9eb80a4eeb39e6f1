//! Which rank is late, and what the others lose by waiting. `docs/reference/findings.md` states the
//! method.

mod estimates;
mod waits;

use rocprof_model::{Api, ProcessId, Run, Span, TotalKind};

use crate::extent::Extents;
use crate::families::{COLLECTIVES, Purpose, Purposes, family};
use crate::iterations::Iterations;
use crate::processes::kernel_times;
use crate::startup::Startup;
use crate::statistics::sum;
use estimates::{excess, excess_at, lags, range_times};
pub(crate) use waits::is_waiting_range;

/// What shows that a rank is late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The others' collective kernels are longer, because they wait for it.
    Collectives,
    /// The others' MPI calls are longer.
    MpiCalls,
    /// The others' ranges that are named after a barrier or a collective are longer.
    Ranges,
    /// It spends longer in some range.
    RangeTime,
    /// It ends later.
    Length,
    /// Its kernels take longer.
    KernelTime,
    /// In each iteration, its kernels begin later than the others'.
    Lag,
}

/// Where one rank's time went, after start-up.
#[derive(Clone, Copy, Debug, Default)]
pub struct RankTime {
    /// Its process.
    pub process: ProcessId,
    /// From the end of start-up to its last record. `None` if there are only totals.
    pub length_ns: Option<u64>,
    /// The time of its kernels, without the collectives.
    pub compute_ns: u64,
    /// The time of its collectives or of its MPI calls, whichever is greater.
    pub communication_ns: u64,
    /// How long it waited for later ranks.
    pub wait_ns: u64,
    /// The part of that which lies within its own length.
    wait_inside_ns: u64,
    /// How much later than the median of the others it was, where it was the last.
    pub late_ns: u64,
}

impl RankTime {
    /// Its length without its waiting.
    pub fn working_ns(&self) -> Option<u64> {
        Some(self.length_ns?.saturating_sub(self.wait_inside_ns))
    }

    /// The time in which it neither computed on a GPU nor communicated.
    pub fn host_ns(&self) -> Option<u64> {
        Some(self.length_ns?.saturating_sub(sum([self.compute_ns, self.communication_ns])))
    }
}

/// The rank that is latest.
#[derive(Clone, Copy, Debug)]
pub struct Late {
    /// An index into [`Ranks::times`].
    pub index: usize,
    /// By how much its kernels take longer than the median of the others'.
    pub extra_compute_ns: u64,
    /// Whether that explains most of its lateness. Otherwise it is slow on the CPU.
    pub is_on_gpu: bool,
    /// What shows it.
    pub evidence: Evidence,
}

/// The ranks of a run. It is empty unless there are several.
#[derive(Debug, Default)]
pub struct Ranks {
    /// In order of rank.
    pub times: Vec<RankTime>,
    /// `None` if no rank is late at all.
    pub late: Option<Late>,
}

/// The processes that are ranks of one job. Those without a rank count if all ran equally many kernels.
fn members(run: &Run) -> Vec<ProcessId> {
    let mut kernels = vec![0; run.processes.len()];
    kernel_times::<1>(run, |_| 0).iter().for_each(|it| kernels[it.process as usize] = it.calls);
    let mut calls_mpi = vec![false; run.processes.len()];
    run.calls_of(Api::Mpi).for_each(|call| calls_mpi[call.process as usize] = true);
    let mut members = run.processes_in_order();
    members.retain(|&id| kernels[id as usize] > 0 || calls_mpi[id as usize]);
    let has_ranks = members.iter().all(|&id| run.process(id).rank.is_some());
    let are_alike =
        members.windows(2).all(|pair| kernels[pair[0] as usize] == kernels[pair[1] as usize]);
    if members.len() > 1 && (has_ranks || are_alike) { members } else { Vec::new() }
}

/// Adds each rank's kernels from its time in `steady` on. `places` has each process's index.
fn add_kernels(
    run: &Run,
    purposes: &Purposes,
    places: &[Option<usize>],
    steady: &[u64],
    times: &mut [RankTime],
) {
    let mut add = |at: usize, is_collective: bool, nanoseconds| {
        let time = &mut times[at];
        let total = if is_collective { &mut time.communication_ns } else { &mut time.compute_ns };
        *total = sum([*total, nanoseconds]);
    };
    for kernel in run.gpu_work().filter(|work| work.is_kernel()) {
        let is_steady = |&at: &usize| kernel.span.begin >= steady[at] || !kernel.is_on_timeline();
        if let Some(at) = places[kernel.process as usize].filter(is_steady) {
            add(at, purposes.of_work(&kernel) == Purpose::Communication, kernel.span.nanoseconds());
        }
    }
    for total in run.totals_of(TotalKind::Kernel) {
        if let Some(at) = places[total.process as usize] {
            add(at, family(&run.names[total.name]) == COLLECTIVES, total.nanoseconds);
        }
    }
}

impl Ranks {
    pub(crate) fn of(
        run: &Run,
        purposes: &Purposes,
        extents: &Extents,
        startups: &[Startup],
        iterations: &[Iterations],
    ) -> Self {
        let members = if run.processes.len() > 1 { members(run) } else { Vec::new() };
        let mut times: Vec<_> = members
            .into_iter()
            .map(|process| RankTime { process, ..RankTime::default() })
            .collect();
        if times.is_empty() {
            return Self::default();
        }
        let mut places = vec![None; run.processes.len()];
        times.iter().enumerate().for_each(|(at, time)| places[time.process as usize] = Some(at));
        let mut loops: Vec<_> =
            iterations.iter().filter(|own| places[own.process as usize].is_some()).collect();
        if loops.len() < times.len()
            || loops.iter().any(|own| own.spans.len() != loops[0].spans.len())
        {
            loops.clear();
        }
        // The ranks' lengths compare only from the same point in the program.
        let warm_up = loops.iter().map(|own| own.warm_up).max().unwrap_or(0);
        let steady: Vec<_> = (times.iter().enumerate())
            .map(|(at, time)| {
                let Startup { span, first_kernel } = startups[time.process as usize];
                loops
                    .get(at)
                    .map(|own| own.spans.get(warm_up).begin)
                    .or(first_kernel)
                    .unwrap_or(span.end)
            })
            .collect();
        for (time, &begin) in times.iter_mut().zip(&steady) {
            let length =
                |extent: Span| run.selected_ns(time.process, Span { begin, end: extent.end });
            time.length_ns = extents.processes[time.process as usize].map(length);
        }

        add_kernels(run, purposes, &places, &steady, &mut times);
        let waits = waits::recorded(run, purposes, &places, times.len());
        for (at, time) in times.iter_mut().enumerate() {
            time.communication_ns = time.communication_ns.max(waits[1].total_ns(at, steady[at]));
        }
        let kinds = [Evidence::Collectives, Evidence::MpiCalls, Evidence::Ranges];
        let mut estimates: Vec<_> =
            kinds.into_iter().zip(waits.map(|it| it.lateness(&steady))).collect();
        estimates.retain(|(_, ranks)| ranks.iter().any(|&(wait_ns, _)| wait_ns > 0));
        let compute: Vec<_> = times.iter().map(|time| time.compute_ns).collect();
        if estimates.is_empty() {
            let lengths = times.iter().map(|time| time.length_ns).collect::<Option<Vec<_>>>();
            let measures = [
                (Evidence::Lag, lags(run, &places, &loops)),
                (Evidence::RangeTime, range_times(run, &places, &steady)),
                (Evidence::KernelTime, Some(compute.clone())),
                (Evidence::Length, lengths),
            ];
            for (evidence, values) in measures {
                let Some(values) = values else { continue };
                let (last, late_ns) = excess(&values);
                let of_rank = |(at, value): (usize, &u64)| {
                    (values[last] - value, if at == last { late_ns } else { 0 })
                };
                estimates.push((evidence, values.iter().enumerate().map(of_rank).collect()));
            }
        }
        let latest =
            |ranks: &[(u64, u64)]| ranks.iter().map(|it| it.1).zip(0..).max().unwrap_or_default();
        let best = estimates.into_iter().max_by_key(|(_, ranks)| latest(ranks).0);
        let late = best.and_then(|(evidence, ranks)| {
            let longest_ns = times.iter().filter_map(|time| time.length_ns).max().unwrap_or(0);
            for (time, &(wait_ns, late_ns)) in times.iter_mut().zip(&ranks) {
                // A rank that ends early does that much of its waiting afterwards.
                let after_ns = longest_ns - time.length_ns.unwrap_or(longest_ns);
                (time.wait_ns, time.late_ns) = (wait_ns, late_ns);
                time.wait_inside_ns = wait_ns.saturating_sub(after_ns);
            }
            let (late_ns, index) = latest(&ranks);
            let extra_compute_ns = excess_at(&compute, index);
            let is_on_gpu = extra_compute_ns >= late_ns.div_ceil(2);
            (late_ns > 0).then_some(Late { index, extra_compute_ns, is_on_gpu, evidence })
        });
        Self { times, late }
    }
}
