//! When each process's start-up ended, and its steady state began.

use rocprof_model::{Api, Run, Span};

use crate::extent::Extents;
use crate::families::Purposes;
use crate::iterations::Iterations;
use crate::statistics::sum;

/// Kernels before the main loop are set-up if they have at most this percentage of the kernels' time.
const MAX_SETUP_PERCENT: u64 = 10;
const MIN_LOOP_KERNELS: u64 = 5;

/// The start-up of one process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Startup {
    /// From its first record to its steady state. It is empty if nothing shows where that begins.
    pub span: Span,
    /// When its first own kernel began.
    pub first_kernel: Option<u64>,
}

/// By process. Start-up lasts through the warm-up iterations or, without any iterations, until the
/// first kernel. Without kernels too, it ends with `MPI_Init`.
pub fn of_run(
    run: &Run,
    purposes: &Purposes,
    extents: &Extents,
    iterations: &[Iterations],
) -> Vec<Startup> {
    let mut loops = vec![None; run.processes.len()];
    // These are the loops that no range marks, and the number of kernels before each loop.
    let (mut unmarked, mut setup_kernels) =
        (vec![None; run.processes.len()], vec![0; run.processes.len()]);
    for own in iterations {
        let whole = own.spans.get(0).union(own.spans.get(own.spans.len() - 1));
        unmarked[own.process as usize] = own.range.is_none().then_some(whole);
        loops[own.process as usize] =
            Some((own.spans.get(0).begin, own.spans.get(own.warm_up).begin));
    }
    let mut all = vec![Startup::default(); run.processes.len()];
    // These are the kernels' time before the loop, and all of it.
    let mut times = vec![(0, 0); run.processes.len()];
    let mut first_work = vec![None::<u64>; run.processes.len()];
    let earliest =
        |time: &mut Option<u64>, new: u64| *time = Some(time.map_or(new, |it| it.min(new)));
    for work in run.gpu_work().filter(|work| work.is_on_timeline()) {
        let (process, span) = (work.process as usize, work.span);
        earliest(&mut first_work[process], span.begin);
        if purposes.is_own_kernel(&work) {
            earliest(&mut all[process].first_kernel, span.begin);
            let is_setup = loops[process].is_some_and(|(begin, _)| span.begin < begin);
            setup_kernels[process] += u64::from(is_setup);
            let (setup_ns, all_ns) = &mut times[process];
            *setup_ns = sum([*setup_ns, if is_setup { span.nanoseconds() } else { 0 }]);
            *all_ns = sum([*all_ns, span.nanoseconds()]);
        }
    }
    let mut initialised = vec![0; run.processes.len()];
    for call in run.calls_of(Api::Mpi).filter(|call| run.names[call.name].starts_with("MPI_Init")) {
        initialised[call.process as usize] = call.span.end;
    }
    for (at, startup) in all.iter_mut().enumerate() {
        let Some(extent) = extents.processes[at] else { continue };
        let (setup_ns, all_ns) = times[at];
        // Many kernels over a long time are an earlier loop, unless ranges say otherwise.
        let is_earlier_loop = setup_kernels[at] >= MIN_LOOP_KERNELS
            && unmarked[at].zip(startup.first_kernel).is_some_and(|(own, first): (Span, _)| {
                own.begin.saturating_sub(first) > own.nanoseconds() / 4
            });
        let is_setup = setup_ns <= all_ns / 100 * MAX_SETUP_PERCENT && !is_earlier_loop;
        let steady = loops[at].filter(|_| is_setup);
        let end = match &run.selection {
            Some(selection) => selection.startup_ends[at],
            // The first iteration may load the runtime before it launches anything.
            None => (steady.map(|(_, begin)| begin).max(startup.first_kernel).or(first_work[at]))
                .unwrap_or(initialised[at]),
        };
        startup.span = Span { begin: extent.begin, end: end.clamp(extent.begin, extent.end) };
    }
    all
}
