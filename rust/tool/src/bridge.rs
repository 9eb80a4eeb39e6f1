//! The boundary between Rust and the C++ shim in `cpp/tool_shim.cpp`.
//!
//! Names cross as bytes, because invalid UTF-8 in a `&str` aborts. No panic crosses: every Rust
//! function here catches its own. A failed ROCm call arrives as `Err`, with the host's message.
#![allow(unsafe_code, clippy::missing_safety_doc)]

use crate::lifecycle::{
    on_dispatch, on_finalise, on_handler, on_hsa_call, on_load, on_probe, on_queue_create,
    on_queue_destroy, on_unload,
};

#[cxx::bridge(namespace = "rocprof")]
pub mod ffi {
    struct HostLibrary {
        path: Vec<u8>,
        api_major: u32,
        api_minor: u32,
        in_global_scope: bool,
    }

    /// The fields of `rocprofiler_settings_t` that a tool may change.
    struct HostSettings {
        timestamps: bool,
        parallel_kernels: bool,
        object_tracking: bool,
        copy_tracking: bool,
        hsa_interception: bool,
        trace_local: bool,
        trace_size: u32,
        timeout_ns: u64,
    }

    struct AgentInfo {
        handle: u64,
        is_cpu: bool,
        is_gpu: bool,
        node_id: u32,
        target: String,
        name: String,
    }

    struct MetricInfo {
        agent_index: u32,
        name: String,
        description: String,
        /// Empty for a hardware counter, which has the block's fields instead.
        formula: String,
        block: String,
        instances: u32,
        block_counters: u32,
    }

    struct DispatchData {
        agent: u64,
        queue: usize,
        queue_index: u64,
        signal: u64,
        kernel_object: u64,
        kernel_code: *const u8,
        record: *const DispatchRecord,
        agent_index: u32,
        queue_id: u32,
        thread_id: u32,
        lds_bytes: u32,
        scratch_bytes: u32,
        grid: [u32; 3],
        workgroup: [u16; 3],
    }

    struct DispatchTimes {
        dispatch: u64,
        begin: u64,
        end: u64,
        /// 0 until the others are there.
        complete: u64,
    }

    enum ReadingKind {
        Missing,
        Count,
        Real,
    }

    struct Reading {
        kind: ReadingKind,
        /// The count, or the bits of the double.
        bits: u64,
    }

    struct TraceBuffer {
        engine: u32,
        address: usize,
        size: u32,
    }

    struct QueueIndexes {
        read: u64,
        write: u64,
        size: u32,
    }

    /// One call that `ROCP_HSA_INTERC` intercepted; `id` and the host's union decide the fields.
    struct HsaCallData {
        id: u32,
        address: u64,
        fields: [u64; 5],
    }

    unsafe extern "C++" {
        include!("tool_shim.h");

        /// `rocprofiler_settings_t`, whose size depends on the host's version.
        type Settings;
        /// The `rocprofiler_group_t` that a dispatch callback returns.
        type Group;
        type DispatchRecord;
        type Context;

        fn find_host() -> Result<HostLibrary>;
        fn bind_host() -> Result<()>;
        fn read_settings(settings: &Settings) -> HostSettings;
        fn write_settings(settings: Pin<&mut Settings>, values: &HostSettings);

        fn agents() -> Result<Vec<AgentInfo>>;
        /// Of all GPUs if `agent` is 0.
        fn list_metrics(agent: u64, listed: &mut Vec<MetricInfo>) -> Result<()>;
        fn set_callbacks() -> Result<()>;
        fn pause_callbacks() -> Result<()>;
        fn remove_callbacks();
        fn intercept_hsa_calls() -> Result<()>;
        fn queue_indexes(queue: usize) -> QueueIndexes;
        fn packet_is_valid(queue: usize, index: u64) -> bool;
        fn signal_value(signal: u64) -> i64;
        fn probe_handler_thread();

        fn new_context() -> UniquePtr<Context>;
        fn add_counter(context: Pin<&mut Context>, name: &str);
        fn add_trace(context: Pin<&mut Context>, name: &str, host_copies: bool);
        fn add_trace_parameter(context: Pin<&mut Context>, id: u32, value: u32);
        fn open_context(context: Pin<&mut Context>, agent: u64, slot: usize) -> Result<()>;
        fn attach(context: &Context, group: Pin<&mut Group>);
        fn read_context(context: Pin<&mut Context>) -> Result<()>;
        fn counter_reading(context: &Context, counter: usize) -> Reading;
        fn hardware_counters(context: &Context) -> usize;
        fn hardware_name(context: &Context, counter: usize) -> &[u8];
        fn hardware_reading(context: &Context, counter: usize) -> Reading;
        fn trace_buffers(context: &Context) -> Result<Vec<TraceBuffer>>;
        fn trace_copy(context: &Context) -> &[u8];

        unsafe fn record_times(record: *const DispatchRecord) -> DispatchTimes;
        unsafe fn free_record(record: *const DispatchRecord);
    }

    extern "Rust" {
        fn on_load(settings: Pin<&mut Settings>);
        fn on_unload();
        fn on_finalise();
        fn on_dispatch(data: &DispatchData, kernel_name: &[u8], group: Pin<&mut Group>);
        fn on_handler(slot: usize);
        fn on_probe();
        fn on_queue_create(queue: usize);
        fn on_queue_destroy(queue: usize);
        fn on_hsa_call(call: &HsaCallData, kernel_name: &[u8]);
    }
}
