//! The boundary between Rust and the C++ shim in `cpp/plugin_*.cpp` and `cpp/call_text.cpp`.
//!
//! Text crosses as bytes, because invalid UTF-8 in a `&str` aborts. No panic crosses: every Rust
//! function here catches its own.
#![allow(unsafe_code)]

use crate::lifecycle::{
    on_activity, on_callback, on_exec, on_exec_failed, on_finalize, on_immediate_exit,
    on_initialize, on_runtime_in_use,
};

#[cxx::bridge(namespace = "rocprof::plugin")]
pub mod ffi {
    struct Version {
        major: u32,
        minor: u32,
    }

    struct Agent {
        handle: u64,
        is_cpu: bool,
    }

    enum CallKind {
        Roctx,
        Hsa,
        Hip,
        Other,
    }

    /// A call that the program made.
    struct Callback<'a> {
        kind: CallKind,
        domain: u32,
        operation: u32,
        pid: u32,
        tid: u32,
        begin: u64,
        end: u64,
        /// The correlation id, or a roctx range's.
        id: u64,
        has_text: bool,
        /// A roctx message, or the kernel of a launch.
        text: &'a [u8],
    }

    enum ActivityKind {
        /// The batch has no more.
        End,
        /// A HIP operation that `name` is the kernel of.
        Kernel,
        /// Any other HIP operation.
        Operation,
        Copy,
        PcSample,
        Other,
    }

    /// Something that a GPU did.
    struct Activity<'a> {
        kind: ActivityKind,
        domain: u32,
        /// A sample's shader engine.
        device: u32,
        queue: u64,
        /// A sample's cycle.
        begin: u64,
        /// A sample's address.
        end: u64,
        correlation: u64,
        name: &'a [u8],
    }

    unsafe extern "C++" {
        include!("plugin_shim.h");

        /// A call's arguments, whose layout belongs to the installed ROCm.
        type CallData;
        type CallText;
        type Batch;

        /// Returns the path of roctracer's library.
        fn bind_host() -> Result<Vec<u8>>;
        fn agents() -> Result<Vec<Agent>>;
        fn timestamp() -> Result<u64>;
        fn next_activity(batch: Pin<&mut Batch>) -> Activity<'_>;
        fn call_name(domain: u32, operation: u32) -> &'static [u8];

        fn new_call_text() -> UniquePtr<CallText>;
        /// These give `function(arguments)`, or nothing for a call that they do not know.
        fn hsa<'a>(self: Pin<&'a mut CallText>, call: u32, data: &CallData) -> Result<&'a [u8]>;
        fn hip<'a>(self: Pin<&'a mut CallText>, call: u32, data: &CallData) -> Result<&'a [u8]>;
        fn quick_hip<'a>(self: Pin<&'a mut CallText>, call: u32, data: &CallData) -> &'a [u8];
    }

    unsafe extern "C++" {
        include!("plugin_process.h");

        fn bind_process();
        fn release_process();
        fn is_called_by_hip() -> bool;
        fn has_tracer_tool() -> bool;
        fn unload_tracer_tool();
        fn disable_tracer_tool();
        fn traces_gpu_work() -> bool;
        fn flush_gpu_work();
        fn hip_device_count() -> i32;
        fn synchronize(device: i32);
        fn make_traced_calls(with_hip: bool);
    }

    extern "Rust" {
        fn on_runtime_in_use(by_hip: bool);
        fn on_immediate_exit();
        fn on_exec();
        fn on_exec_failed();
        fn on_initialize(host: Version, built_for: Version) -> bool;
        fn on_finalize();
        fn on_callback(record: &Callback, data: &CallData) -> bool;
        fn on_activity(batch: Pin<&mut Batch>) -> bool;
    }
}

// SAFETY: it is a buffer and a stream over it, which belong to no thread.
unsafe impl Send for ffi::CallText {}
