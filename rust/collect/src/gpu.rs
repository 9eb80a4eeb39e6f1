//! GPUs and their queues, as the HSA runtime identifies them.

use crate::AgentInfo;

/// The HSA handle of a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Agent(pub u64);

/// Identifies a live HSA queue, for example by its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue(pub usize);

impl Queue {
    /// Whether `filter` is this queue or is `None`, which stands for all queues.
    pub fn matches(self, filter: Option<Self>) -> bool {
        filter.is_none_or(|queue| queue == self)
    }
}

/// A GPU that the process sees.
#[derive(Clone, Debug, Default)]
pub struct Gpu {
    /// Its HSA handle.
    pub agent: Agent,
    /// The driver's node id, which `ROCR_VISIBLE_DEVICES` does not renumber.
    pub node_id: u32,
    /// The instruction set, such as `gfx90a`.
    pub target: String,
    /// The product's name.
    pub name: String,
    /// Its compute units, or 0 if the runtime does not say.
    pub cus: u32,
    /// Their highest clock, or 0.
    pub clock_mhz: u32,
}

impl Gpu {
    /// Returns `None` if the agent is not a GPU.
    pub fn of(info: &AgentInfo) -> Option<Self> {
        info.is_gpu.then(|| Self {
            agent: Agent(info.handle),
            node_id: info.node_id,
            target: info.target.clone(),
            name: info.name.clone(),
            cus: info.cus,
            clock_mhz: info.clock_mhz,
        })
    }
}

/// The model and the family in a GPU's target: `gfx90a` and `gfx9` in `gfx90a:xnack-`.
pub fn model_and_family(target: &str) -> (&str, &str) {
    let model = target.split(':').next().unwrap_or_default();
    // The last two digits are the minor version and the stepping.
    (model, model.get(..model.len().saturating_sub(2)).unwrap_or_default())
}
