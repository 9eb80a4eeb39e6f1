//! roctracer's line formats. Times are nanoseconds on HSA's system clock.
//!
//! ```text
//! hip_api_trace.txt     BEGIN:END PID:TID function(a=1, b={x=2}) kernel=NAME :CORRELATION
//! hsa_api_trace.txt     BEGIN:END PID:TID function(1, 2) = RESULT :CORRELATION
//! rccl_api_trace.txt    BEGIN:END PID:TID function(a=1, b=0x2) :CORRELATION
//! hcc_ops_trace.txt     BEGIN:END DEVICE:QUEUE NAME:CORRELATION:PID
//! async_copy_trace.txt  BEGIN:END async-copy:CORRELATION:PID
//! roctx_trace.txt       TIME PID:TID OPERATION:ID:"MESSAGE"
//! pcs_trace.txt         ENGINE CYCLE 0xADDRESS NAME
//! hsa_handles.txt       0xHANDLE agent cpu|gpu
//! begin_ts_file.txt     TIME
//! ```
//!
//! The writers escape text. The parsers restore a roctx message, and leave names and arguments,
//! which repeat, for [`Text::restore`].

mod escape;
mod parse;
mod write;

use std::borrow::Cow;

pub use escape::Text;
pub use parse::{parse_async_copy, parse_call, parse_marker, parse_operation, starts_marker};
pub use write::{
    push_address, push_dim3, write_agent, write_async_copy, write_begin_time, write_call,
    write_marker, write_operation, write_pc_sample,
};

/// A line of a HIP or HSA trace, which borrows its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    /// When the call was made.
    pub begin: u64,
    /// When the call returned.
    pub end: u64,
    /// The calling process.
    pub pid: u32,
    /// The calling thread.
    pub tid: u32,
    /// The function's name.
    pub function: &'a [u8],
    /// The arguments with their parentheses and, for HSA, the result.
    pub arguments: &'a [u8],
    /// The kernel that a launch names.
    pub kernel: Option<&'a [u8]>,
    /// Ties the call to its operations. Old tracers leave it out.
    pub correlation: Option<u64>,
}

/// The line of a kernel, copy or barrier that a HIP call put on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation<'a> {
    /// When the GPU began it.
    pub begin: u64,
    /// When the GPU ended it.
    pub end: u64,
    /// The GPU's id.
    pub device: u32,
    /// The queue's id.
    pub queue: u64,
    /// A kernel's base name, or the runtime's name for the operation.
    pub name: &'a [u8],
    /// The correlation id of the call that started it.
    pub correlation: u64,
    /// The calling process.
    pub pid: u32,
}

/// A copy that an HSA call started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AsyncCopy {
    /// When the copy began.
    pub begin: u64,
    /// When the copy ended.
    pub end: u64,
    /// The correlation id of the call that started it.
    pub correlation: u64,
    /// The calling process.
    pub pid: u32,
}

/// A roctx call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker<'a> {
    /// When the call was made.
    pub time: u64,
    /// The calling process.
    pub pid: u32,
    /// The calling thread.
    pub tid: u32,
    /// Which call it was.
    pub kind: MarkerKind,
    /// Pairs a start with its stop.
    pub id: u64,
    /// The message, with its escapes undone.
    pub message: Cow<'a, [u8]>,
}

/// The roctx calls, by their numbers in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    /// A point in time.
    Mark = 0,
    /// Opens a range on the thread's stack.
    Push = 1,
    /// Closes the thread's innermost range.
    Pop = 2,
    /// Opens a range that any thread may close.
    Start = 3,
    /// Closes the range with this id.
    Stop = 4,
}

impl MarkerKind {
    /// The call that has this number.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Mark, Self::Push, Self::Pop, Self::Start, Self::Stop].get(number as usize).copied()
    }
}

#[cfg(test)]
mod tests;
