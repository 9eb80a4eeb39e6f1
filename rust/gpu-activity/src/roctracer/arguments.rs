//! The streams and events that HIP's calls name.
//!
//! roctracer passes a union whose layout HIP defines. The offsets here are the same in HIP 5.6 and
//! 6.1, and a test compares them with the installed header. At run time, a stream handle is
//! accepted only if HIP was seen to create it.

use std::sync::RwLock;

use foldhash::HashSet;
use rocprof_model::{Role, Stream};

/// Where a function's arguments are in its member of `hip_api_data_t::args`.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The function.
    pub function: &'static str,
    /// The offset of its stream, or of the pointer to the one that it creates.
    pub stream: Option<usize>,
    /// The offset of the parameter that [`Role::argument`] names.
    pub argument: Option<usize>,
}

const fn stream_at(function: &'static str, stream: usize) -> Layout {
    Layout { function, stream: Some(stream), argument: None }
}

const fn both_at(function: &'static str, stream: usize, argument: usize) -> Layout {
    Layout { function, stream: Some(stream), argument: Some(argument) }
}

const fn argument_first(function: &'static str) -> Layout {
    Layout { function, stream: None, argument: Some(0) }
}

/// The functions whose arguments are read.
pub const LAYOUTS: [Layout; 30] = [
    argument_first("hipEventQuery"),
    argument_first("hipEventSynchronize"),
    argument_first("hipSetDevice"),
    both_at("hipEventRecord", 8, 0),
    both_at("hipEventRecordWithFlags", 8, 0),
    both_at("hipStreamCreateWithFlags", 0, 16),
    both_at("hipStreamCreateWithPriority", 0, 16),
    both_at("hipStreamWaitEvent", 0, 8),
    stream_at("hipExtLaunchKernel", 56),
    stream_at("hipExtModuleLaunchKernel", 40),
    stream_at("hipGraphLaunch", 8),
    stream_at("hipHccModuleLaunchKernel", 40),
    stream_at("hipLaunchCooperativeKernel", 56),
    stream_at("hipLaunchKernel", 56),
    stream_at("hipMemcpy2DAsync", 56),
    stream_at("hipMemcpyAsync", 32),
    stream_at("hipMemcpyDtoDAsync", 24),
    stream_at("hipMemcpyDtoHAsync", 24),
    stream_at("hipMemcpyHtoDAsync", 24),
    stream_at("hipMemcpyPeerAsync", 40),
    stream_at("hipMemcpyWithStream", 32),
    stream_at("hipMemsetAsync", 24),
    stream_at("hipMemsetD16Async", 24),
    stream_at("hipMemsetD32Async", 24),
    stream_at("hipMemsetD8Async", 24),
    stream_at("hipModuleLaunchKernel", 40),
    stream_at("hipStreamCreate", 0),
    stream_at("hipStreamDestroy", 0),
    stream_at("hipStreamQuery", 0),
    stream_at("hipStreamSynchronize", 0),
];

/// The start of the union, which is all that we read.
pub(crate) type Words = [u64; 8];

impl Layout {
    pub(crate) fn of(function: &'static str) -> Self {
        let known = LAYOUTS.iter().find(|layout| layout.function == function);
        *known.unwrap_or(&Self { function, stream: None, argument: None })
    }

    pub(crate) fn argument(&self, role: Role, word: impl Fn(usize) -> u64) -> Option<u64> {
        let value = word(self.argument? / 8);
        // The upper half of an `int` is whatever was on the stack.
        let is_int = matches!(role, Role::SetDevice | Role::CreateStream);
        Some(if is_int { value & 0xffff_ffff } else { value })
    }
}

/// The stream handles that HIP has returned. HIP reuses those of destroyed streams, so the set
/// stays small.
#[derive(Default)]
pub(crate) struct Streams(RwLock<HashSet<u64>>);

impl Streams {
    pub fn add(&self, handle: u64) {
        if let Ok(mut known) = self.0.write() {
            known.insert(handle);
        }
    }

    /// Whether HIP has created this stream, or the handle is one of its constants.
    pub fn is_valid(&self, function: &str, handle: u64) -> bool {
        !matches!(Stream::of(function, Some(handle)), Stream::Created(_))
            || self.0.read().is_ok_and(|all| all.contains(&handle))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_created_streams_are_valid() {
        let streams = Streams::default();
        streams.add(0x70);
        let is_valid = |handle| streams.is_valid("hipLaunchKernel", handle);
        assert_eq!([0x70, 0x80, 0].map(is_valid), [true, false, true]);
    }

    #[test]
    fn every_offset_is_a_word_that_is_read() {
        for offset in LAYOUTS.iter().flat_map(|layout| [layout.stream, layout.argument]).flatten() {
            assert!(offset % 8 == 0 && offset < size_of::<Words>());
        }
    }
}
