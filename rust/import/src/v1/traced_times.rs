//! Gives untimed dispatches the times of the same kernels in the HIP trace.
//!
//! The two have no id in common, and a dispatch's thread is whichever rang the doorbell. So the nth
//! dispatch of a kernel, grid and GPU gets the times of the nth such launch. If threads race, or one
//! list lacks a record, times can move between such dispatches, but never to another kernel or grid.

use foldhash::{HashMap, HashSet};
use rocprof_model::{Builder, Names, Operation, ProcessId, Run, Work};

/// A process, a kernel's base name, and the GPU and the grid if both lists have them.
type Key = (ProcessId, u32, Option<u32>, Option<u64>);

pub fn adopt(run: &mut Builder) {
    if !run.has_traced_kernels() || run.dispatches.iter().all(|it| it.is_timed()) {
        return;
    }
    let mut kernel_of = pairs(run).into_iter();
    let Run { dispatches, operations, calls, .. } = &mut **run;
    dispatches.update(|dispatch| {
        let Some(traced) = kernel_of.next().flatten().map(|row| operations.get(row)) else {
            return;
        };
        (dispatch.span, dispatch.timing) = (traced.span, traced.timing);
        let call = traced.call.map(|row| calls.get(row));
        dispatch.launched = call.map(|call| call.span.begin);
        dispatch.thread = call.map(|call| call.thread).or(dispatch.thread);
        // The trace does not say when the CPU saw the end, and rocprof's CSV needs a number.
        if let Work::Kernel(kernel) = &mut dispatch.work {
            kernel.completed = Some(traced.span.end);
        }
    });
}

/// For each dispatch, the row of its traced kernel.
fn pairs(run: &Run) -> Vec<Option<u32>> {
    let base_names = base_names(run);
    let kernel_of = |it: &Operation| (it.process, base_names[it.name.0 as usize]);
    let launched_grid = |it: &Operation| it.call.map_or(0, |row| run.calls.get(row).grid);
    let kernels = || run.operations.numbered().filter(|(_, it)| it.is_kernel());

    // A graph's call has no grid, and not every ROCm numbers the GPUs alike in both lists.
    let gpus: HashSet<_> = run.dispatches.iter().map(|it| (it.process, it.gpu)).collect();
    let (mut without_grid, mut without_gpu) = (HashSet::default(), HashSet::default());
    for (_, kernel) in kernels() {
        without_grid.extend((launched_grid(&kernel) == 0).then(|| kernel_of(&kernel)));
        without_gpu
            .extend((!gpus.contains(&(kernel.process, kernel.gpu))).then_some(kernel.process));
    }
    let key = |it: &Operation, grid: u64| {
        let (process, name) = kernel_of(it);
        let gpu = it.gpu.filter(|_| !without_gpu.contains(&process));
        (process, name, gpu, (!without_grid.contains(&(process, name))).then_some(grid))
    };
    let mut lists = HashMap::<Key, [Vec<u32>; 2]>::default();
    for (row, kernel) in kernels() {
        lists.entry(key(&kernel, launched_grid(&kernel))).or_default()[0].push(row);
    }
    for (row, dispatch) in run.dispatches.numbered().filter(|(_, it)| !it.is_timed()) {
        lists.entry(key(&dispatch, dispatch.kernel().grid)).or_default()[1].push(row);
    }

    let mut pairs = vec![None; run.dispatches.len() as usize];
    for ((.., grid), [mut kernels, mut dispatches]) in lists {
        // The kernels of one call are those of a graph.
        kernels.sort_by_cached_key(|&row| {
            let kernel = run.operations.get(row);
            (kernel.correlation, kernel.span.begin)
        });
        dispatches.sort_by_cached_key(|&row| run.dispatches.get(row).kernel().index);
        if grid.is_some() || is_order_enough(run, &kernels, &dispatches) {
            for (kernel, dispatch) in kernels.into_iter().zip(dispatches) {
                pairs[dispatch as usize] = Some(kernel);
            }
        }
    }
    pairs
}

/// Without the launches' grids, the dispatches must have one grid, or be all those of one queue.
fn is_order_enough(run: &Run, kernels: &[u32], dispatches: &[u32]) -> bool {
    let have_same = |part: fn(Operation) -> (u64, Option<u32>)| {
        dispatches.is_sorted_by(|&a, &b| part(run.dispatches.get(a)) == part(run.dispatches.get(b)))
    };
    have_same(|it| (it.kernel().grid, None))
        || kernels.len() == dispatches.len() && have_same(|it| (it.queue, it.thread))
}

/// For each name, a number for its bare function name. The two sources demangle differently, and a
/// graph's kernels have only that name.
fn base_names(run: &Run) -> Vec<u32> {
    let mut bases = Names::default();
    let base = |name: &str| {
        let base = String::from_utf8_lossy(rocprof_records::basename(name.as_bytes()));
        bases.id(base.trim_end_matches(".kd")).0
    };
    run.names.iter().map(base).collect()
}
