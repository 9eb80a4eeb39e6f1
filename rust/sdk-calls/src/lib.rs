//! The calls and queues that rocprofiler-sdk reports, for both of our clients of it:
//! `libsdk-tool.so` and the region library.

mod payload;
mod queue;
mod role;
mod runtime;
mod slots;
mod teardown;
mod transfer;

pub use payload::{
    ARGUMENTS_OFFSET, HIP_RESULT_BYTES, RESULT_BYTES, field, offset, result, unsigned,
};
pub use queue::{AmdQueue, HsaQueue, KernelPacket};
pub use role::HsaRole;
pub use runtime::{References, Rocr, Runtime};
pub use slots::Slots;
pub use teardown::guard_hips_teardown;
pub use transfer::{Transfer, copy_name, is_hips_own};

/// The symbol of a kernel whose loading the sdk has not seen.
pub const UNKNOWN_KERNEL: &[u8] = b"unknown_kernel";

/// A kernel's mangled name. The sdk gives the symbol of its descriptor instead.
pub fn kernel_function(symbol: &[u8]) -> &[u8] {
    symbol.strip_suffix(b".kd").unwrap_or(symbol)
}
