//! A kernel dispatch, as a back end reports it.

use rocprof_records::results::Launch;

use crate::descriptor::KernelCode;
use crate::gpu::{Agent, Queue};

/// One dispatch callback's data, which need live only during the callback.
pub struct Dispatch<'a> {
    /// The GPU that runs the kernel.
    pub agent: Agent,
    /// The queue that has its packet.
    pub queue: Queue,
    /// The fields of its record. The recorder fills in the index.
    pub launch: Launch,
    /// The address of the kernel descriptor on the GPU.
    pub kernel_object: u64,
    /// The demangled name.
    pub kernel_name: &'a [u8],
    /// The kernel descriptor in host memory.
    pub kernel_code: KernelCode<'a>,
}
