//! What HIP's functions wait for, and what they make wait.

use crate::Packed;

/// How a function waits for GPU work, or orders it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It waits for nothing, and may launch work.
    Plain,
    /// It returns when its stream, and so its own copy, is done.
    BlockingCopy,
    /// It waits for its own copy only if the host's memory is pageable.
    AsyncCopy,
    /// It returns when its stream is done.
    AwaitStream,
    /// It returns when its event has happened.
    AwaitEvent,
    /// It returns when the thread's device is idle.
    AwaitDevice,
    /// It waits for the device if there is something to free.
    Free,
    /// It asks whether its stream is done.
    PollStream,
    /// It asks whether its event has happened.
    PollEvent,
    /// Its event happens when the work now in its stream is done.
    RecordEvent,
    /// Later work in its stream waits for its event.
    StreamWaitsForEvent,
    /// It chooses the thread's device.
    SetDevice,
    /// It creates a stream. Its flags say whether that synchronises with the null stream.
    CreateStream,
}

crate::packed_enum!(Role: Plain, BlockingCopy, AsyncCopy, AwaitStream, AwaitEvent, AwaitDevice, Free,
    PollStream, PollEvent, RecordEvent, StreamWaitsForEvent, SetDevice, CreateStream);

/// The suffix of the functions for which the null stream is the thread's own.
const PER_THREAD_SUFFIX: &str = "_spt";

impl Role {
    /// The role of the function of this name.
    pub fn of(function: &str) -> Self {
        match function.strip_suffix(PER_THREAD_SUFFIX).unwrap_or(function) {
            "hipStreamSynchronize" | "hipStreamDestroy" => Self::AwaitStream,
            "hipEventSynchronize" => Self::AwaitEvent,
            "hipDeviceSynchronize" | "hipCtxSynchronize" | "hipDeviceReset" => Self::AwaitDevice,
            "hipFree" | "hipFreeArray" | "hipFreeHost" | "hipHostFree" | "hipHostUnregister" => {
                Self::Free
            }
            "hipStreamQuery" => Self::PollStream,
            "hipEventQuery" => Self::PollEvent,
            "hipEventRecord" | "hipEventRecordWithFlags" => Self::RecordEvent,
            "hipStreamWaitEvent" => Self::StreamWaitsForEvent,
            "hipSetDevice" => Self::SetDevice,
            "hipStreamCreate" | "hipStreamCreateWithFlags" | "hipStreamCreateWithPriority" => {
                Self::CreateStream
            }
            name if !is_transfer(name) => Self::Plain,
            name if name.contains("Async") => Self::AsyncCopy,
            _ => Self::BlockingCopy,
        }
    }

    /// The name of the parameter whose value is [`Call::argument`](crate::Call::argument).
    pub fn argument(self) -> Option<&'static str> {
        match self {
            Self::AwaitEvent | Self::PollEvent | Self::RecordEvent | Self::StreamWaitsForEvent => {
                Some("event")
            }
            Self::SetDevice => Some("deviceId"),
            Self::CreateStream => Some("flags"),
            _ => None,
        }
    }
}

fn is_transfer(function: &str) -> bool {
    ["hipMemcpy", "hipDrvMemcpy", "hipMemset"].iter().any(|start| function.starts_with(start))
}

/// Where a call puts its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// The call names none, or it could not be read. The queue of its work then stands for it.
    Unknown,
    /// The null stream of the thread's device.
    Null,
    /// The thread's own stream on its device.
    PerThread,
    /// A stream that the program created: its handle, or any number that tells it from the others.
    Created(u64),
}

impl Stream {
    /// The stream of a call, from its stream parameter if that is known.
    pub fn of(function: &str, handle: Option<u64>) -> Self {
        let is_implied = || is_transfer(function) && !function.contains("Async");
        match handle.or_else(|| is_implied().then_some(0)) {
            None => Self::Unknown,
            Some(0) if function.ends_with(PER_THREAD_SUFFIX) => Self::PerThread,
            // `hipStreamLegacy` and `hipStreamPerThread`.
            Some(0 | 1) => Self::Null,
            Some(2) => Self::PerThread,
            Some(handle) => Self::Created(handle),
        }
    }
}

impl Packed for Stream {
    #[inline(always)]
    fn pack(self, put: &mut impl FnMut(u64)) {
        let (kind, handle) = match self {
            Self::Unknown => (0, 0),
            Self::Null => (1, 0),
            Self::PerThread => (2, 0),
            Self::Created(handle) => (3, handle),
        };
        put(kind);
        put(handle);
    }

    #[inline(always)]
    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        match (take(), take()) {
            (0, _) => Self::Unknown,
            (1, _) => Self::Null,
            (2, _) => Self::PerThread,
            (_, handle) => Self::Created(handle),
        }
    }
}
