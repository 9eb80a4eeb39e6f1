//! The process's agents. HSA and the sdk each have ids for them, and share the driver's node id.

use rocprof_collect::{Agent, AgentInfo, Gpu};

use crate::bridge::ffi::{self, SdkAgent};

pub struct Agents {
    /// Those that this process sees, in HSA's order.
    pub of_hsa: Vec<AgentInfo>,
    of_sdk: Vec<SdkAgent>,
}

impl Agents {
    pub fn list() -> Result<Self, cxx::Exception> {
        Ok(Self { of_hsa: ffi::hsa_agents()?, of_sdk: ffi::sdk_agents()? })
    }

    #[inline]
    pub fn node_id(&self, sdk_id: u64) -> u32 {
        self.of_sdk.iter().find(|agent| agent.id == sdk_id).map_or(u32::MAX, |agent| agent.node_id)
    }

    /// HSA's handle of a GPU.
    #[inline]
    pub fn handle(&self, node_id: u32) -> Agent {
        let gpu = self.of_hsa.iter().find(|agent| agent.is_gpu && agent.node_id == node_id);
        Agent(gpu.map_or(0, |gpu| gpu.handle))
    }

    /// The GPUs that this process sees, each with the sdk's id for it.
    pub fn gpus(&self) -> Vec<(Gpu, u64)> {
        let with_id = |gpu: Gpu| {
            let same = self.of_sdk.iter().find(|it| it.is_gpu && it.node_id == gpu.node_id);
            (gpu, same.map_or(0, |agent| agent.id))
        };
        self.of_hsa.iter().filter_map(Gpu::of).map(with_id).collect()
    }
}
