//! Where a run's time went: start-up, iterations, each GPU's busy and idle time, and the ranks.

use rocprof_model::{IndexSet, Operation, ProcessId, Run};

use crate::breakdown::Breakdown;
use crate::extent::Extents;
use crate::families::Purposes;
use crate::gpus;
use crate::idle::{Idle, Sweep};
use crate::iterations::{self, Iterations};
use crate::launches::Launches;
use crate::ranks::{Evidence, RankTime, Ranks};
use crate::startup::{self, Startup};
use crate::statistics::sum;

/// What costs less than this percentage of a run is no finding, and makes no rank late.
pub const MIN_PERCENT: u64 = 5;

/// The time of one GPU, from its first operation to its last.
#[derive(Debug)]
pub struct GpuTime<'a> {
    /// Such as `GPU 2 on node7`.
    pub name: String,
    /// The clock of its machine.
    pub clock: u32,
    /// The processes that used it.
    pub processes: Vec<ProcessId>,
    /// How many kernels and copies it ran.
    pub operations: usize,
    /// Its busy time.
    pub busy: Breakdown,
    /// Its idle time.
    pub idle: Idle<'a>,
}

impl GpuTime<'_> {
    /// Its busy and idle time together.
    pub fn span_ns(&self) -> u64 {
        self.busy.busy_ns + self.idle.by_cause.total()
    }
}

/// All that the findings and the comparison of whole runs are based on.
#[derive(Debug)]
pub struct Overview<'a> {
    /// When the processes began and ended.
    pub extents: Extents,
    /// By process.
    pub startups: Vec<Startup>,
    /// Of each process that has any, in order of rank.
    pub iterations: Vec<Iterations<'a>>,
    /// The GPUs that ran something, machine by machine.
    pub gpus: Vec<GpuTime<'a>>,
    /// The launches of kernels after start-up.
    pub launches: Launches,
    /// The ranks.
    pub ranks: Ranks,
    /// The GPU that the others wait for, as an index into `gpus`: the late rank's, or the one that
    /// computes longest.
    pub critical_gpu: Option<usize>,
    /// The late rank, or else that GPU's process, or else the longest process.
    pub critical_process: Option<ProcessId>,
    /// The length of that process. It is 0 if the run has no timeline.
    pub length_ns: u64,
    /// The part of that which is start-up.
    pub startup_ns: u64,
    /// Whether the times were taken while counters were collected, which runs one kernel at a time
    /// and adds gaps of its own.
    pub is_serialised: bool,
}

impl<'a> Overview<'a> {
    /// Runs the analyses.
    pub fn of(run: &'a Run) -> Self {
        let (purposes, extents) = (Purposes::of(run), Extents::of(run));
        let iterations = iterations::of_run(run, &purposes, &extents);
        let startups = startup::of_run(run, &purposes, &extents, &iterations);
        let ranks = Ranks::of(run, &purposes, &extents, &startups, &iterations);

        let all = gpus::all(run, |operation| operation.span.begin);
        let (mut gpus, mut launches) = (Vec::new(), Launches::default());
        let mut sweep = (!all.is_empty()).then(|| Sweep::new(run, &purposes, &extents, &startups));
        for gpu in all {
            let is_steady = |it: &Operation| it.span.begin > startups[it.process as usize].span.end;
            launches.add(run, &gpu, is_steady);
            let mut processes: Vec<_> = gpu
                .operations(run)
                .map(|work| work.process)
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect();
            processes.sort_by_key(|&process| u64::MAX - extents.length_ns(run, process));
            let busy = Breakdown::of(run, &gpu, &purposes);
            let idle = sweep.as_mut().map(|sweep| sweep.of(&gpu)).unwrap_or_default();
            let (clock, operations) = (gpu.clock, gpu.work.len());
            gpus.push(GpuTime { name: gpu.name, clock, processes, operations, busy, idle });
        }
        drop(sweep);

        let late = ranks.clearly_late().map(|time| time.process);
        let critical_gpu = (0..gpus.len()).rev().max_by_key(|&at| {
            let is_late = late.is_some_and(|process| gpus[at].processes.contains(&process));
            (is_late, gpus[at].busy.compute_ns)
        });
        let longest =
            || (0..run.processes.len() as ProcessId).max_by_key(|&id| extents.length_ns(run, id));
        let critical_process =
            late.or(critical_gpu.map(|at| gpus[at].processes[0])).or_else(longest);
        let length_ns = critical_process.map_or(0, |id| extents.length_ns(run, id));
        let startup_ns =
            critical_process.map_or(0, |id| run.selected_ns(id, startups[id as usize].span));
        let is_serialised =
            run.dispatches.iter().any(|it| it.is_on_timeline() && it.kernel().counter_count > 0);
        Self {
            extents,
            startups,
            iterations,
            gpus,
            launches,
            ranks,
            critical_gpu,
            critical_process,
            length_ns,
            startup_ns,
            is_serialised,
        }
    }

    /// How long the critical process waited for later ranks, if this is what shows it.
    pub fn critical_wait_ns(&self, evidence: &[Evidence]) -> u64 {
        let is_shown = self.ranks.late.is_some_and(|late| evidence.contains(&late.evidence));
        let own = self.ranks.times.iter().find(|it| Some(it.process) == self.critical_process);
        own.filter(|_| is_shown).map_or(0, |time| time.wait_ns)
    }

    /// The iterations of the critical process.
    pub fn main_loop(&self) -> Option<&Iterations<'a>> {
        self.iterations.iter().find(|own| Some(own.process) == self.critical_process)
    }
}

impl Ranks {
    /// The latest rank, if it is late by at least [`MIN_PERCENT`] of its time, and has two thirds
    /// of all lateness.
    pub fn clearly_late(&self) -> Option<&RankTime> {
        let time = &self.times[self.late?.index];
        let whole_ns = time.length_ns.unwrap_or(time.compute_ns);
        let is_alone = time.late_ns >= sum(self.times.iter().map(|it| it.late_ns)) / 3 * 2;
        (is_alone && time.late_ns >= whole_ns / 100 * MIN_PERCENT).then_some(time)
    }
}
