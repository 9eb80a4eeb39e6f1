//! The HSA functions that a client follows even if their calls are not recorded.

/// What such a function does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HsaRole {
    /// It begins a copy, unless ROCr refuses.
    Copy,
    /// It takes a queue and a number of slots, and returns the index of the first.
    ReserveSlots,
    /// It stores a new queue's address through its last argument.
    CreateQueue,
    /// It takes the queue.
    DestroyQueue,
    /// `hsa_init`
    Init,
    /// `hsa_shut_down`
    ShutDown,
}

impl HsaRole {
    /// The role of the function of this name, if it has one.
    pub fn of(function: &str) -> Option<Self> {
        match function {
            "hsa_queue_create" => Some(Self::CreateQueue),
            "hsa_queue_destroy" => Some(Self::DestroyQueue),
            "hsa_init" => Some(Self::Init),
            "hsa_shut_down" => Some(Self::ShutDown),
            _ if function.starts_with("hsa_queue_add_write_index") => Some(Self::ReserveSlots),
            _ => function.starts_with("hsa_amd_memory_async_copy").then_some(Self::Copy),
        }
    }
}
