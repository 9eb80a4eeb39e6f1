//! Finds iterations from a range that the program opens in each.

use rocprof_model::{IndexMap, RangeKind, Run, Span, sort_by_key};

use super::{Kernels, launch_time};
use crate::ranges::{is_programs_own, unnumbered};
use crate::statistics::{sum, upper_median};

/// PyTorch's profiler marks each step with this range.
const PYTORCH_STEP: &str = "ProfilerStep";
const MIN_ITERATIONS: usize = 3;
/// An outer range with fewer instances, such as an epoch, yields to one inside it.
const ENOUGH_ITERATIONS: usize = 5;
/// Each try is a pass over the kernels.
const MAX_TRIES: usize = 8;

/// For one process, the rows of the ranges of each name and thread.
pub type Candidates<'a> = IndexMap<(&'a str, Option<u32>), Vec<u32>>;

/// The ranges of each process.
pub fn candidates(run: &Run) -> Vec<Candidates<'_>> {
    let mut all = vec![Candidates::default(); run.processes.len()];
    for (row, range) in run.ranges.numbered() {
        if is_programs_own(&range) {
            let thread = (range.kind == RangeKind::Pushed).then_some(range.thread);
            let key = (unnumbered(&run.names[range.name]), thread);
            all[range.process as usize].entry(key).or_default().push(row);
        }
    }
    all
}

/// The name of the outermost range that repeats through most of the process, and when each
/// iteration begins and the last one ends.
pub fn edges<'a>(
    run: &Run,
    candidates: Candidates<'a>,
    kernels: Kernels,
    extent: Span,
) -> Option<(&'a str, Vec<u64>)> {
    let span = |&row: &u32| run.ranges.get(row).span;
    let mut repeating = Vec::new();
    for ((name, _), mut rows) in candidates {
        if rows.len() >= MIN_ITERATIONS || name == PYTORCH_STEP {
            sort_by_key(&mut rows, |row| span(&row));
            let whole = span(&rows[0]).union(span(&rows[rows.len() - 1]));
            if rows.windows(2).all(|pair| span(&pair[0]).end <= span(&pair[1]).begin) {
                repeating.push((name, rows, whole));
            }
        }
    }
    // A loop that takes little of the CPU's time, or launches few of the kernels, is not the main one.
    let launches = |span: Span| {
        let before =
            |time| kernels.rows.partition_point(|&row| launch_time(&kernels.table.get(row)) < time);
        before(span.end) - before(span.begin)
    };
    // Neither is a range that does little itself, such as one for logging in every tenth step.
    repeating.retain(|(name, rows, whole)| match kernels.rows.len() {
        0 => {
            let own_ns = sum(rows.iter().map(|row| span(row).nanoseconds()));
            whole.nanoseconds() >= extent.nanoseconds() / 2 && own_ns >= whole.nanoseconds() / 5
        }
        count => {
            let own = || rows.iter().map(|row| launches(span(row))).sum::<usize>();
            launches(*whole) >= count.div_ceil(4)
                && (*name == PYTORCH_STEP || own() >= launches(*whole).div_ceil(5))
        }
    });
    repeating.sort_by_key(|(name, rows, whole)| {
        (*name != PYTORCH_STEP, rows.len() < ENOUGH_ITERATIONS, rows.len(), whole.begin)
    });
    repeating.into_iter().take(MAX_TRIES).find_map(|(name, rows, whole)| {
        let mut pauses: Vec<_> =
            rows.windows(2).map(|pair| span(&pair[1]).begin - span(&pair[0]).end).collect();
        // The last iteration too has what follows the range, such as a second range.
        let end = sum([whole.end, upper_median(&mut pauses)]).min(extent.end);
        let mut edges: Vec<_> = rows.iter().map(|row| span(row).begin).chain([end]).collect();
        follow_kernels(&mut edges, kernels).then_some((name, edges))
    })
}

/// Moves each edge to the end of the kernels that were launched before it, because the CPU may run
/// far ahead of the GPU. Returns whether the iterations have at least half of the kernels' time.
fn follow_kernels(edges: &mut [u64], kernels: Kernels) -> bool {
    let (mut remaining, mut done) = (kernels.iter().peekable(), 0);
    let (mut inside_ns, mut outside_ns) = (0, 0);
    for (at, edge) in edges.iter_mut().enumerate() {
        while let Some(kernel) = remaining.next_if(|kernel| launch_time(kernel) < *edge) {
            done = kernel.span.end.max(done);
            let total = if at == 0 { &mut outside_ns } else { &mut inside_ns };
            *total = sum([*total, kernel.span.nanoseconds()]);
        }
        *edge = done.max(*edge);
    }
    inside_ns >= sum(remaining.map(|kernel| kernel.span.nanoseconds()).chain([outside_ns]))
}
