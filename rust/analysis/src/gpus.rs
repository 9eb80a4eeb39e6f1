//! Each GPU's work in order of time, and how busy it was from moment to moment.

use std::collections::BTreeMap;

use rocprof_model::{Operation, ProcessId, Run, Span, sort_by_key};

/// Further GPUs share lanes.
const MAX_LANES: usize = 16;
const MAX_BINS: usize = 8_192;
/// The bins of all lanes together.
const MAX_TOTAL_BINS: usize = 65_536;

/// A GPU that ran something.
pub(crate) struct Gpu {
    pub name: String,
    pub clock: u32,
    /// Its number on its machine.
    pub number: u32,
    /// The numbers of its kernels and copies in [`Run::numbered_gpu_work`].
    pub work: Vec<u32>,
    /// From its first operation to its last.
    pub span: Span,
}

impl Gpu {
    #[inline(always)]
    pub fn operations(&self, run: &Run) -> impl Iterator<Item = Operation> {
        self.work.iter().map(
            #[inline(always)]
            |&number| run.gpu_work_at(number),
        )
    }
}

/// The GPUs machine by machine, each with its work in order of `key`.
pub(crate) fn all<K: Ord>(run: &Run, key: impl Fn(Operation) -> K) -> Vec<Gpu> {
    let mut gpus = BTreeMap::<_, (ProcessId, Span, Vec<u32>)>::new();
    for (number, operation @ Operation { process, span, .. }) in run.numbered_gpu_work() {
        if let Some(gpu) = operation.gpu.filter(|_| operation.is_on_timeline()) {
            let entry = gpus.entry((run.process(process).clock, gpu));
            let (_, whole, work) = entry.or_insert_with(|| (process, span, Vec::new()));
            *whole = whole.union(span);
            work.push(number);
        }
    }
    let has_several_machines =
        gpus.keys().next().map(|key| key.0) != gpus.keys().last().map(|key| key.0);
    let named = |((clock, gpu), (process, span, mut work))| {
        sort_by_key(&mut work, |number| key(run.gpu_work_at(number)));
        let machine = run.machine(process).filter(|_| has_several_machines);
        let on = machine.map(|name| format!(" on {name}")).unwrap_or_default();
        Gpu { name: format!("GPU {gpu}{on}"), clock, number: gpu, work, span }
    };
    gpus.into_iter().map(named).collect()
}

/// What the GPUs did over time, in `N` categories.
pub struct Activity<const N: usize> {
    /// The length of the longest machine's work. Machines share no clock, so each one's time counts
    /// from its own first operation.
    pub span_ns: u64,
    /// The length of a bin.
    pub bin_ns: u64,
    /// The number of machines.
    pub machines: usize,
    /// One for each GPU or, if there are many, for each group of GPUs.
    pub lanes: Vec<Lane<N>>,
}

/// The activity of some GPUs together.
pub struct Lane<const N: usize> {
    /// The GPUs' names.
    pub gpus: Vec<String>,
    /// For each bin, the nanoseconds of each category. Time in which several operations ran on a
    /// GPU goes to the one that began first.
    pub bins: Vec<[f64; N]>,
}

/// `category` gives a number below `N`. `None` if nothing took any time.
pub fn activity<const N: usize>(
    run: &Run,
    category: impl Fn(&Operation) -> usize,
) -> Option<Activity<N>> {
    let gpus = all(run, |operation| (operation.span, category(&operation)));
    let mut machines = BTreeMap::new();
    for gpu in &gpus {
        let span = machines.entry(gpu.clock).or_insert(gpu.span);
        *span = span.union(gpu.span);
    }
    let span_ns = machines.values().map(|span| span.nanoseconds()).max().filter(|&ns| ns > 0)?;
    let per_lane = gpus.len().div_ceil(MAX_LANES);
    let max_bins = MAX_BINS.min(MAX_TOTAL_BINS / gpus.len().div_ceil(per_lane));
    let bin_ns = span_ns.div_ceil(max_bins as u64);

    let lane = |gpus: &[Gpu]| {
        let mut bins = vec![[0.0; N]; span_ns.div_ceil(bin_ns) as usize];
        for gpu in gpus {
            let (origin, mut now) = (machines[&gpu.clock].begin, 0);
            for operation in gpu.operations(run) {
                let end = operation.span.end - origin;
                now = now.max(operation.span.begin - origin);
                while now < end {
                    let step = (end - now).min(bin_ns - now % bin_ns);
                    bins[(now / bin_ns) as usize][category(&operation)] += step as f64;
                    now += step;
                }
            }
        }
        Lane { gpus: gpus.iter().map(|gpu| gpu.name.clone()).collect(), bins }
    };
    let lanes = gpus.chunks(per_lane).map(lane).collect();
    Some(Activity { span_ns, bin_ns, machines: machines.len(), lanes })
}
