//! Numbers the dispatches, applies the filters, and remembers what is known about each kernel.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;
use std::time::Instant;

use rocprof_input::FilterKind;
use rocprof_records::basename;
use rocprof_records::results::{DispatchFormat, DispatchIndex};

use crate::descriptor::ResourceWords;
use crate::host::{Agent, Dispatch};
use crate::plan::Plan;

/// What is worked out once for each loaded kernel.
pub struct Kernel {
    pub name: Arc<[u8]>,
    pub format: DispatchFormat,
    /// The GPU's place among those that the process sees.
    pub gpu: usize,
    resource_words: ResourceWords,
    /// Its place in `History::calls`.
    call_counter: usize,
    always_removed: Option<Removal>,
}

/// Why a dispatch is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    OutsideSchedule,
    Filter(FilterKind),
    GpuLacksCounters,
}

/// What carries over from one `hsa_init` to the next, so that later rounds add to earlier ones.
pub struct History {
    pub seen: u64,
    /// Each reason that has applied, and how often.
    pub removed: Vec<(Removal, u64)>,
    /// Dispatches outside the schedule get no index, as with rocprof.
    pub next_index: u64,
    /// Each kernel name in the order first seen, and its calls so far.
    pub calls: Vec<(Arc<[u8]>, u64)>,
    call_counters: HashMap<Arc<[u8]>, usize>,
    started: Instant,
}

impl Default for History {
    fn default() -> Self {
        let (removed, calls, call_counters) = Default::default();
        Self { seen: 0, removed, next_index: 0, calls, call_counters, started: Instant::now() }
    }
}

impl History {
    pub fn filtered(&self) -> u64 {
        self.removed.iter().map(|(_, count)| count).sum()
    }

    fn remove(&mut self, reason: Removal) {
        match self.removed.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += 1,
            None => self.removed.push((reason, 1)),
        }
    }

    /// The name's shared copy and its place in `calls`.
    fn intern(&mut self, name: &[u8]) -> (Arc<[u8]>, usize) {
        if let Some((name, &counter)) = self.call_counters.get_key_value(name) {
            return (name.clone(), counter);
        }
        let name = Arc::<[u8]>::from(name);
        self.call_counters.insert(name.clone(), self.calls.len());
        self.calls.push((name.clone(), 0));
        (name, self.calls.len() - 1)
    }
}

/// Hashes addresses with one multiplication each; SipHash would cost a tenth of a dispatch.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub struct Selector {
    pub history: History,
    /// Whether the program has called `roctracer_stop` since it last started the collection.
    pub is_stopped: bool,
    kernels: HashMap<(Agent, u64), Arc<Kernel>, BuildHasherDefault<AddressHasher>>,
}

pub enum Verdict {
    Wanted(DispatchIndex, Arc<Kernel>),
    Removed,
    /// The dispatch is on an agent that the runtime did not list.
    UnknownGpu,
}

impl Selector {
    pub fn new(history: History) -> Self {
        Self { history, is_stopped: false, kernels: HashMap::default() }
    }

    /// Counts a dispatch and judges it. One lock covers this, so `range` is exact with any threads.
    #[inline]
    pub fn select(&mut self, dispatch: &Dispatch<'_>, plan: &Plan) -> Verdict {
        let history = &mut self.history;
        history.seen += 1;

        // An address is used again after its code object is unloaded, so a match proves nothing.
        let key = (dispatch.agent, dispatch.kernel_object);
        let is_current = |kernel: &&Arc<Kernel>| {
            *kernel.name == *dispatch.kernel_name
                && kernel.resource_words == dispatch.kernel_code.resource_words()
        };
        let kernel = match self.kernels.get(&key).filter(is_current) {
            Some(kernel) => kernel,
            None => match describe(dispatch, plan, history) {
                Some(kernel) => &*self.kernels.entry(key).insert_entry(kernel).into_mut(),
                None => return Verdict::UnknownGpu,
            },
        };

        if self.is_stopped
            || plan.schedule.is_some_and(|schedule| !schedule.admits(history.started.elapsed()))
        {
            history.remove(Removal::OutsideSchedule);
            return Verdict::Removed;
        }
        let (index, call) = (history.next_index, history.calls[kernel.call_counter].1);
        history.next_index += 1;
        history.calls[kernel.call_counter].1 += 1;

        let outside = |kind, ranges: &Option<rocprof_input::Ranges>, number| {
            ranges.as_ref().filter(|ranges| !ranges.contains(number)).map(|_| Removal::Filter(kind))
        };
        let removal = outside(FilterKind::Range, &plan.filters.dispatches, index)
            .or(kernel.always_removed)
            .or_else(|| outside(FilterKind::Calls, &plan.filters.calls, call));
        match removal {
            None => Verdict::Wanted(DispatchIndex(index), kernel.clone()),
            Some(reason) => {
                history.remove(reason);
                Verdict::Removed
            }
        }
    }
}

#[cold]
fn describe(dispatch: &Dispatch<'_>, plan: &Plan, history: &mut History) -> Option<Arc<Kernel>> {
    let gpu = plan.gpus.iter().position(|gpu| gpu.agent == dispatch.agent)?;
    let (name, call_counter) = history.intern(dispatch.kernel_name);
    let registers = dispatch.kernel_code.registers(&plan.gpus[gpu].target, plan.layout);
    let shown = if plan.basenames { basename(&name) } else { &name };
    let always_removed = if !plan.filters.wants_gpu(gpu) {
        Some(Removal::Filter(FilterKind::Gpu))
    } else if plan.skipped_gpus.contains(&gpu) {
        Some(Removal::GpuLacksCounters)
    } else {
        plan.filters.rejects_name(&name).map(Removal::Filter)
    };
    Some(Arc::new(Kernel {
        format: DispatchFormat::new(std::process::id(), dispatch.kernel_object, shown, registers)
            .with_lds_granule(crate::descriptor::lds_granule(&plan.gpus[gpu].target)),
        name,
        gpu,
        resource_words: dispatch.kernel_code.resource_words(),
        call_counter,
        always_removed,
    }))
}
