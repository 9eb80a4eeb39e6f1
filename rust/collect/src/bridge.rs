//! The struct that `cpp/hsa_agents.h` fills, for the bridges of the tool library and the sdk client.
#![allow(unsafe_code)]

#[cxx::bridge(namespace = "rocprof")]
pub mod ffi {
    /// An agent as HSA describes it.
    struct AgentInfo {
        /// Its HSA handle.
        handle: u64,
        /// Whether it is a CPU.
        is_cpu: bool,
        /// Whether it is a GPU. An agent may be neither.
        is_gpu: bool,
        /// The driver's node id.
        node_id: u32,
        /// Its compute units, or 0 if the runtime does not say.
        cus: u32,
        /// Their highest clock, or 0.
        clock_mhz: u32,
        /// The instruction set, such as `gfx90a`.
        target: String,
        /// The product's name.
        name: String,
    }

    // Only the bridge that defines a struct can generate the code for a vector of it.
    impl Vec<AgentInfo> {}
}
