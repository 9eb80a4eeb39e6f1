//! The calls from Rust into the C++ shim in `cpp/tool_shim.cpp` and `cpp/tool_signals.cpp`, and the
//! types that the two share. `entry_points` has the calls in the other direction.
//!
//! Names cross as bytes, because invalid UTF-8 in a `&str` aborts. A failed ROCm call arrives as
//! `Err`, with the host's message.
#![allow(unsafe_code, clippy::missing_safety_doc)]

#[cxx::bridge(namespace = "rocprof")]
pub mod ffi {
    struct HostLibrary {
        path: Vec<u8>,
        /// ROCm 5.6.0's host does not export its version.
        has_version: bool,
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
        /// The packet's completion signal, which is `signal` unless the host has replaced that.
        packet_signal: u64,
        has_barrier_bit: bool,
    }

    struct DispatchTimes {
        dispatch: u64,
        begin: u64,
        end: u64,
        complete: u64,
    }

    /// Both are 0 if the GPU wrote none.
    struct KernelTicks {
        begin: u64,
        end: u64,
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

        type AgentInfo = rocprof_collect::AgentInfo;
        /// `rocprofiler_settings_t`, whose size depends on the host's version.
        type Settings;
        /// What a dispatch callback may change: the packet, and the group that it returns.
        type Submission;
        type DispatchRecord;
        type Context;

        fn find_host() -> Result<HostLibrary>;
        /// Returns whether ROCr's table of functions was found.
        fn bind_host() -> Result<bool>;
        fn read_settings(settings: &Settings) -> HostSettings;
        fn write_settings(settings: Pin<&mut Settings>, values: &HostSettings);

        fn agents() -> Result<Vec<AgentInfo>>;
        /// Lists those of all GPUs if `agent` is 0.
        fn list_metrics(agent: u64, listed: &mut Vec<MetricInfo>) -> Result<()>;
        fn set_callbacks() -> Result<()>;
        fn pause_callbacks() -> Result<()>;
        fn resume_callbacks() -> Result<()>;
        fn remove_callbacks();
        fn intercept_hsa_calls() -> Result<()>;
        /// Empty if the loader does not tell.
        fn kernel_symbol(agent: u64, kernel_object: u64) -> Vec<u8>;
        fn queue_indexes(queue: usize) -> QueueIndexes;
        fn packet_is_valid(queue: usize, index: u64) -> bool;
        fn probe_handler_thread();

        fn enable_times(queue: usize) -> Result<()>;
        fn watch_packets(queue: usize);
        fn ticks_per_second() -> u64;
        fn ticks_now() -> u64;
        fn kernel_ticks(agent: u64, signal: u64) -> Result<KernelTicks>;
        /// Unless `consumer` is 0, only that GPU can wait for the signal, which then needs no
        /// event.
        fn create_signal(consumer: u64) -> Result<u64>;
        fn destroy_signal(signal: u64);
        fn signal_value(signal: u64) -> i64;
        fn rearm_signal(signal: u64);
        fn fire_signal(signal: u64);
        fn wait_for_any_signal(signals: &[u64]);
        fn forward_signal(from: u64, to: u64);
        fn replace_signal(submission: Pin<&mut Submission>, signal: u64);

        fn new_context() -> UniquePtr<Context>;
        fn add_counter(context: Pin<&mut Context>, name: &str);
        fn add_trace(context: Pin<&mut Context>, name: &str, host_copies: bool);
        fn add_trace_parameter(context: Pin<&mut Context>, id: u32, value: u32);
        /// Unless `token` is 0, the context has a handler that passes it to `on_context_handler`.
        fn open_context(context: Pin<&mut Context>, agent: u64, token: usize) -> Result<()>;
        fn attach(context: &Context, submission: Pin<&mut Submission>);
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
}
