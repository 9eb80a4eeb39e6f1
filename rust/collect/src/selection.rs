//! Numbers the dispatches, applies the filters, and caches what is known about each kernel.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use rocprof_control::Cause;
use rocprof_input::{FilterKind, Ranges};
use rocprof_records::basename;
use rocprof_records::results::{DispatchFormat, DispatchIndex, Launch, Times};

use crate::descriptor::{self, ResourceWords};
use crate::dispatch::Dispatch;
use crate::gpu::Agent;
use crate::held_back::HeldBack;
use crate::options::Options;
use crate::output::details::Shapes;

/// What is worked out once for each loaded kernel.
pub struct Kernel {
    /// The whole name, even with `--basenames`.
    pub name: Arc<[u8]>,
    /// The index of its GPU in [`Options::gpus`].
    pub gpu: usize,
    format: DispatchFormat,
    resource_words: ResourceWords,
    /// The index of its name in `History::calls`.
    name_index: usize,
    /// Set if none of its dispatches is recorded.
    skip_reason: Option<SkipReason>,
    /// Its number in `History::shapes`.
    pub(crate) number: usize,
    /// Whether its names have been written beside the records.
    pub(crate) is_named: AtomicBool,
}

/// A dispatch that is to get a record.
pub struct Selected {
    /// The fields of the record, with the dispatch's index.
    pub launch: Launch,
    /// The kernel that it runs.
    pub kernel: Arc<Kernel>,
}

impl Selected {
    /// Appends the record's first line. The lines of its counters follow that.
    #[inline]
    pub fn write_line(&self, out: &mut Vec<u8>, times: Option<Times>) {
        self.kernel.format.write(out, &self.launch, times);
    }
}

/// Why a dispatch gets no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    NotCollecting(Cause),
    Filter(FilterKind),
    GpuLacksCounters,
}

/// The counts that carry over from one `hsa_init` to the next.
#[derive(Default)]
pub struct History {
    pub seen: u64,
    /// Each reason that has applied, and how often.
    pub skipped: Vec<(SkipReason, u64)>,
    /// As with rocprof, a dispatch gets no index while collection is stopped.
    pub next_index: u64,
    /// How often each kernel name has been dispatched, in the order first seen.
    pub calls: IndexMap<Arc<[u8]>, u64>,
    shapes: Shapes,
}

impl History {
    pub fn filtered(&self) -> u64 {
        self.skipped.iter().map(|(_, count)| count).sum()
    }

    fn skip(&mut self, reason: SkipReason) {
        match self.skipped.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += 1,
            None => self.skipped.push((reason, 1)),
        }
    }

    /// The shared copy of a name, and its index in `calls`.
    fn intern(&mut self, name: &[u8]) -> (Arc<[u8]>, usize) {
        let entry = self.calls.entry(name.into());
        let interned = (entry.key().clone(), entry.index());
        entry.or_default();
        interned
    }
}

#[derive(Default)]
pub struct Selector {
    pub history: History,
    pub held_back: HeldBack,
    /// The key is the GPU and the kernel object. SipHash would cost a tenth of a dispatch.
    kernels: HashMap<(Agent, u64), Arc<Kernel>, FixedState>,
}

pub enum Decision {
    /// The flag says whether its dimensions differ from those of its name's last record.
    Record(DispatchIndex, Arc<Kernel>, bool),
    Skip,
    /// The dispatch is on an agent that the runtime did not list.
    UnknownGpu,
}

impl Selector {
    pub fn new(history: History) -> Self {
        Self { history, ..Self::default() }
    }

    /// Counts a dispatch and filters it. One lock covers both, so `range` is exact with any number
    /// of threads.
    #[inline]
    pub fn select(&mut self, dispatch: &Dispatch<'_>, options: &Options) -> Decision {
        let history = &mut self.history;
        history.seen += 1;
        let cause = match self.held_back.take(dispatch.queue, dispatch.launch.queue_index) {
            Some(cause) => cause.or_else(|| options.switch.schedule_cause()),
            None => options.switch.cause_at_launch(),
        };
        if let Some(cause) = cause {
            history.skip(SkipReason::NotCollecting(cause));
            return Decision::Skip;
        }

        // Another kernel may take an address once its code object is unloaded.
        let key = (dispatch.agent, dispatch.kernel_object);
        let is_current = |kernel: &&Arc<Kernel>| {
            *kernel.name == *dispatch.kernel_name
                && kernel.resource_words == dispatch.kernel_code.resource_words()
        };
        let kernel = match self.kernels.get(&key).filter(is_current) {
            Some(kernel) => kernel,
            None => match describe(dispatch, options, history) {
                Some(kernel) => &*self.kernels.entry(key).insert_entry(kernel).into_mut(),
                None => return Decision::UnknownGpu,
            },
        };

        let calls = &mut history.calls[kernel.name_index];
        let (index, call) = (history.next_index, *calls);
        history.next_index += 1;
        *calls += 1;

        let outside = |kind, ranges: &Option<Ranges>, number| {
            let is_outside = ranges.as_ref().is_some_and(|ranges| !ranges.contains(number));
            is_outside.then_some(SkipReason::Filter(kind))
        };
        let skip_reason = outside(FilterKind::Range, &options.filters.dispatches, index)
            .or(kernel.skip_reason)
            .or_else(|| outside(FilterKind::Calls, &options.filters.calls, call));
        match skip_reason {
            None => {
                let is_reshaped = history.shapes.changes(kernel.number, &dispatch.launch);
                Decision::Record(DispatchIndex(index), kernel.clone(), is_reshaped)
            }
            Some(reason) => {
                history.skip(reason);
                Decision::Skip
            }
        }
    }
}

#[cold]
fn describe(
    dispatch: &Dispatch<'_>,
    options: &Options,
    history: &mut History,
) -> Option<Arc<Kernel>> {
    let gpu = options.gpus.iter().position(|gpu| gpu.agent == dispatch.agent)?;
    let target = &options.gpus[gpu].target;
    let (name, name_index) = history.intern(dispatch.kernel_name);
    let registers = dispatch.kernel_code.registers(target, options.layout);
    let shown = if options.basenames { basename(&name) } else { &name };
    let skip_reason = if !options.filters.wants_gpu(gpu) {
        Some(SkipReason::Filter(FilterKind::Gpu))
    } else if options.skipped_gpus.contains(&gpu) {
        Some(SkipReason::GpuLacksCounters)
    } else {
        options.filters.rejects_name(&name).map(SkipReason::Filter)
    };
    Some(Arc::new(Kernel {
        format: DispatchFormat::new(std::process::id(), dispatch.kernel_object, shown, registers)
            .with_lds_granule(descriptor::lds_granule(target)),
        number: history.shapes.number(shown),
        is_named: AtomicBool::new(false),
        name,
        gpu,
        resource_words: dispatch.kernel_code.resource_words(),
        name_index,
        skip_reason,
    }))
}
