//! Gives untimed dispatches the times of the same kernels in the HIP trace.
//!
//! The two have no id in common. But a kernel's nth dispatch belongs to its nth launch, if both
//! lists are equally long. Threads race, so the lists are each thread's, unless only one launches
//! that kernel: ROCr's own thread dispatches once a queue is full.

use foldhash::HashMap;
use rocprof_model::{Builder, Names, Operation, ProcessId, Run, Work};

/// A process, a kernel's base name, and a thread if the lists are split by thread.
type Key = (ProcessId, u32, Option<u32>);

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
    let key = |it: &Operation, thread| (it.process, base_names[it.name.0 as usize], thread);
    let launcher = |it: &Operation| it.call.map(|row| run.calls.get(row).thread);
    let kernels = || run.operations.numbered().filter(|(_, it)| it.is_kernel());

    let mut launchers = HashMap::<Key, (Option<u32>, bool)>::default();
    for (_, kernel) in kernels() {
        let thread = launcher(&kernel);
        let (first, has_several) = launchers.entry(key(&kernel, None)).or_insert((thread, false));
        *has_several |= *first != thread;
    }
    let list_of = |it: &Operation, thread: Option<u32>| {
        let has_several = launchers.get(&key(it, None)).is_some_and(|found| found.1);
        key(it, thread.filter(|_| has_several))
    };
    let mut lists = HashMap::<Key, [Vec<u32>; 2]>::default();
    for (row, kernel) in kernels() {
        lists.entry(list_of(&kernel, launcher(&kernel))).or_default()[0].push(row);
    }
    for (row, dispatch) in run.dispatches.numbered().filter(|(_, it)| !it.is_timed()) {
        lists.entry(list_of(&dispatch, dispatch.thread)).or_default()[1].push(row);
    }

    let mut pairs = vec![None; run.dispatches.len() as usize];
    for [mut kernels, mut dispatches] in lists.into_values().filter(|it| it[0].len() == it[1].len())
    {
        // The kernels of one call are those of a graph.
        kernels.sort_by_cached_key(|&row| {
            let kernel = run.operations.get(row);
            (kernel.correlation, kernel.span.begin)
        });
        dispatches.sort_by_cached_key(|&row| run.dispatches.get(row).kernel().index);
        if !is_order_known(run, &kernels, &dispatches) {
            continue;
        }
        for (kernel, dispatch) in kernels.into_iter().zip(dispatches) {
            pairs[dispatch as usize] = Some(kernel);
        }
    }
    pairs
}

/// Between queues, the order is lost within a graph, and once ROCr's thread has dispatched.
fn is_order_known(run: &Run, kernels: &[u32], dispatches: &[u32]) -> bool {
    let place = |it: Operation| (it.gpu, it.queue);
    let kernels = kernels.iter().map(|&row| run.operations.get(row));
    let dispatches = dispatches.iter().map(|&row| run.dispatches.get(row));
    let mut neighbours = kernels.clone().zip(kernels.skip(1));
    let changes = |differ: &dyn Fn(Operation, Operation) -> bool| {
        dispatches.clone().zip(dispatches.clone().skip(1)).any(|(a, b)| differ(a, b))
    };
    let has_branches =
        neighbours.any(|(a, b)| a.correlation == b.correlation && place(a) != place(b));
    let was_deferred =
        changes(&|a, b| a.thread != b.thread) && changes(&|a, b| place(a) != place(b));
    !(has_branches || was_deferred)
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
