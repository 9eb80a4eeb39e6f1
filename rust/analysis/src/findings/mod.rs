//! The few things that cost a run the most time. `docs/reference/findings.md` lists the rules.

mod busy;
mod idle;
mod phases;
mod ranks;
mod words;

use std::cmp::Reverse;

use rocprof_model::Run;

use crate::idle::Cause;
use crate::overview::{GpuTime, MIN_PERCENT, Overview};
use crate::statistics::sum;
use words::time;

/// No more are worth reading at once.
pub const MAX_FINDINGS: usize = 5;
/// Less than this is lost in the noise of any run.
const MIN_SAVING_NS: u64 = 100_000;
/// Small losses add up, so a healthy GPU must also compute for this percentage of the steady state.
const MIN_HEALTHY_PERCENT: u64 = 80;

/// What shows a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence<'a> {
    /// The figures of the kernel with this plain name.
    Kernel(&'a str),
    /// The gaps that have this cause, on the GPU at this index of [`Overview::gpus`].
    Idle(usize, Cause),
    /// The busy time of the GPU at this index.
    Breakdown(usize),
    /// The copies.
    Copies,
    /// The calls.
    Calls,
    /// The iterations of [`Overview::main_loop`].
    Iterations,
    /// The ranks.
    Ranks,
}

/// Something that costs time.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    /// Which rule gave it.
    pub kind: &'static str,
    /// What it is, where, and what to try.
    pub text: String,
    /// The most by which the run could be shorter without it. Savings may overlap.
    pub saving_ns: u64,
    /// What shows it.
    pub evidence: Evidence<'a>,
}

/// Something to change in one kernel.
#[derive(Clone, Copy, Debug)]
pub struct KernelAdvice<'a, 'b> {
    /// Which rule gave it.
    pub kind: &'static str,
    /// The kernel's plain name.
    pub kernel: &'a str,
    /// The evidence, and what to try.
    pub text: &'b str,
    /// The time of all the kernel's calls.
    pub total_ns: u64,
    /// The most of that which could be saved.
    pub saving_ns: u64,
}

/// A run's findings.
#[derive(Debug)]
pub struct Findings<'a> {
    /// At most [`MAX_FINDINGS`], the greatest saving first.
    pub list: Vec<Finding<'a>>,
    /// Whether there is none but start-up and shutdown, and the GPU mostly computes.
    /// `None` if the input cannot show that.
    pub is_healthy: Option<bool>,
    /// A sentence or two on the run as a whole.
    pub verdict: String,
    /// The time that the savings are a part of: the run's or, if that tells nothing, its kernels'.
    pub whole_ns: u64,
}

/// What each rule is given.
#[derive(Clone, Copy)]
struct Context<'a, 'b> {
    run: &'a Run,
    overview: &'b Overview<'a>,
}

impl<'a, 'b> Context<'a, 'b> {
    /// The critical GPU and its index, unless the profiler made its gaps.
    fn gpu(self) -> Option<(usize, &'b GpuTime<'a>)> {
        let at = self.overview.critical_gpu.filter(|_| !self.overview.is_serialised)?;
        Some((at, &self.overview.gpus[at]))
    }
}

type Rule = for<'a, 'b> fn(Context<'a, 'b>) -> Option<Finding<'a>>;

const STEADY_RULES: [Rule; 16] = [
    idle::launches,
    idle::synchronisation,
    idle::allocation,
    idle::other_stream,
    idle::host_work,
    idle::unknown,
    busy::small_copies,
    busy::pageable_copies,
    busy::device_copies,
    busy::other_copies,
    busy::collectives,
    idle::other_ranks,
    ranks::late,
    ranks::uneven,
    phases::outliers,
    phases::ends_of_selection,
];

impl<'a> Findings<'a> {
    /// `kernels_ns` is the time of all kernels. `advice` has the greatest saving first.
    pub fn of(
        run: &'a Run,
        overview: &Overview<'a>,
        kernels_ns: u64,
        advice: &[KernelAdvice<'a, '_>],
    ) -> Self {
        let context = Context { run, overview };
        let has_timeline = overview.length_ns > 0 && !overview.is_serialised;
        let late_ns = overview.ranks.clearly_late().map(|rank| rank.compute_ns);
        let compute_ns = overview.critical_gpu.map(|at| overview.gpus[at].busy.compute_ns);
        let whole_ns = if has_timeline {
            overview.length_ns
        } else {
            compute_ns.or(late_ns).unwrap_or(kernels_ns)
        };
        let least = |of_ns: u64| MIN_SAVING_NS.max(of_ns / 100 * MIN_PERCENT);
        let mut ends: Vec<_> =
            [phases::startup(context), phases::shutdown(context)].into_iter().flatten().collect();
        let steady_ns = whole_ns.saturating_sub(sum(ends.iter().map(|finding| finding.saving_ns)));
        ends.retain(|finding| finding.saving_ns >= least(whole_ns));
        // A long start-up must not hide what is wrong with a loop, which can run for longer.
        let base_ns =
            if overview.main_loop().is_some() { steady_ns } else { steady_ns.max(whole_ns / 5) };
        let mut list: Vec<_> = STEADY_RULES.iter().filter_map(|rule| rule(context)).collect();
        list.extend(busy::kernels(context, advice));
        list.retain(|finding| finding.saving_ns >= least(base_ns));

        let is_busy =
            |(_, gpu): (_, &GpuTime)| gpu.busy.compute_ns >= base_ns / 100 * MIN_HEALTHY_PERCENT;
        let is_healthy = if list.is_empty() { context.gpu().map(is_busy) } else { Some(false) };
        let verdict = verdict(context, is_healthy, !ends.is_empty());
        list.append(&mut ends);
        list.iter_mut().for_each(|finding| finding.saving_ns = finding.saving_ns.min(whole_ns));
        list.sort_by_key(|finding| Reverse(finding.saving_ns));
        list.truncate(MAX_FINDINGS);
        Self { list, is_healthy, verdict, whole_ns }
    }
}

fn verdict(
    context @ Context { run, overview }: Context,
    is_healthy: Option<bool>,
    has_slow_ends: bool,
) -> String {
    let subject = if run.selection.is_some() { "The selection" } else { "The run" };
    let Some((_, gpu)) = context.gpu() else {
        return match overview.length_ns {
            _ if overview.is_serialised => "Counters were collected, which adds gaps between \
                kernels, so only the kernels themselves are judged."
                .into(),
            0 => "The input does not say when anything ran, so idle time is not judged.".into(),
            length_ns => format!("{subject} takes {}, and has no timed GPU work.", time(length_ns)),
        };
    };
    let busy = words::percent(gpu.busy.busy_ns, overview.length_ns.max(gpu.span_ns()));
    let facts = format!(
        "{subject} takes {}, and {} is busy for {busy} of that.",
        time(overview.length_ns),
        gpu.name
    );
    let healthy = match is_healthy {
        Some(true) if has_slow_ends => "Its steady state is healthy",
        Some(true) => "It is healthy",
        _ => return facts,
    };
    let has_counters = run.counters.columns.values().any(|column| !column.is_property);
    let more = if has_counters {
        ""
    } else {
        " To look inside the kernels, collect counters with 'rocprof-rs run --preset all'."
    };
    format!("{facts} {healthy}: nothing that was measured costs {MIN_PERCENT}% of the time.{more}")
}
