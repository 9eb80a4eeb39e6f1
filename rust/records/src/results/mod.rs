//! The `results.txt` format: for each dispatch one line, then an indented line for each counter.
//!
//! ```text
//! dispatch[0], gpu-id(1), queue-id(0), queue-index(0), pid(7), tid(7), grd(64), wgr(64), lds(0), scr(0), arch_vgpr(4), accum_vgpr(4), sgpr(16), wave_size(64), sig(0x0), obj(0x7f80), kernel-name("k.kd"), time(1,2,3,4)
//!   SQ_WAVES (1)
//!   VALUInsts (58.0000000000)
//! ```

mod parse;
mod write;

pub use parse::{
    DispatchLine, DispatchParts, Line, ParseError, Properties, parse_line, split_dispatch,
};
pub use write::{DispatchFormat, write_counter, write_trace_engines, write_trace_total};

/// A dispatch's place among those of its process, from 0. Filtered dispatches have one too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DispatchIndex(pub u64);

/// The layouts that the dispatch line has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Layout {
    /// `arch_vgpr`, `accum_vgpr`, `sgpr` and `wave_size`: ROCm 5.3 and later.
    #[serde(rename = "5.3")]
    Rocm53,
    /// `vgpr`, `sgpr` and `fbar`.
    #[serde(rename = "5.2")]
    Rocm52,
    /// Only `queue_index` and `kernel_name`.
    #[serde(rename = "2018")]
    Of2018,
}

/// A kernel's register use, as each layout gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registers {
    /// For [`Layout::Rocm53`].
    Split {
        /// Ordinary vector registers.
        arch_vgpr: u32,
        /// Vector registers for matrix instructions.
        accum_vgpr: u32,
        /// Scalar registers.
        sgpr: u32,
        /// Work-items in a wavefront.
        wave_size: u32,
    },
    /// For [`Layout::Rocm52`].
    Combined {
        /// Vector registers.
        vgpr: u32,
        /// Scalar registers.
        sgpr: u32,
        /// Fine-grained barriers.
        fbar: u32,
    },
    /// For [`Layout::Of2018`], which has no kernel properties.
    Omitted,
}

/// What differs between two dispatches of one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The dispatch's place in its process.
    pub index: DispatchIndex,
    /// The host's number for the GPU: its ordinal up to ROCm 5.3, then the driver's node id.
    pub gpu_id: u32,
    /// The queue's ordinal in its process.
    pub queue_id: u32,
    /// The packet's place in its queue, where barriers count too.
    pub queue_index: u64,
    /// The thread that made the dispatch callback.
    pub thread_id: u32,
    /// Work-items in each dimension.
    pub grid: [u32; 3],
    /// Work-items of one workgroup in each dimension.
    pub workgroup: [u16; 3],
    /// Bytes of local data share that a workgroup asked for.
    pub lds_bytes: u32,
    /// Bytes of scratch memory for each work-item.
    pub scratch_bytes: u32,
    /// The program's completion signal, or 0.
    pub signal: u64,
}

/// A dispatch's four times, in nanoseconds on HSA's system clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// When the packet was submitted.
    pub dispatch: u64,
    /// When the kernel began.
    pub begin: u64,
    /// When the kernel ended.
    pub end: u64,
    /// When the CPU saw that the kernel had ended.
    pub complete: u64,
}

/// A counter's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A hardware counter.
    Count(u64),
    /// A derived metric.
    Real(f64),
}

#[cfg(test)]
mod tests;
