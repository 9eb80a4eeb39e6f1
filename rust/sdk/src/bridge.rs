//! The calls from Rust into the C++ shim in `cpp/sdk_*.cpp`, and the types that the two share.
//! `entry_points` has the calls in the other direction.
//!
//! Text from the program crosses as bytes, because invalid UTF-8 in a `&str` aborts. A failed call
//! of the sdk arrives as `Err`, with the sdk's message.
#![allow(unsafe_code)]

use rocprof_collect::LoadError;

/// The error of a client that cannot start because a call into ROCm has failed.
pub fn load_error(error: cxx::Exception) -> LoadError {
    LoadError::Other(error.to_string())
}

#[cxx::bridge(namespace = "rocprof::sdk")]
pub mod ffi {
    /// A table of functions that the sdk traces.
    enum Api {
        HsaCore,
        HsaAmd,
        HsaImage,
        Hip,
        /// The functions that the compiler calls, as for `<<<...>>>`.
        HipCompiler,
        Rccl,
    }

    struct Function {
        id: i32,
        name: String,
    }

    struct Parameter {
        name: String,
        /// As `typeid` gives it, such as `Pv` for `void*`.
        mangled_type: String,
        /// The argument as the sdk formats it.
        text: Vec<u8>,
        /// It points into a copy that is gone, so only its distance from the first parameter's
        /// address is of use.
        address: usize,
    }

    /// An agent of the machine, whether or not this process sees it.
    struct SdkAgent {
        id: u64,
        node_id: u32,
        is_gpu: bool,
    }

    struct CallData<'a> {
        api: Api,
        function: i32,
        thread: u32,
        correlation: u64,
        /// The payload's own size, then the arguments, then the result.
        payload: &'a [u8],
    }

    struct MarkerData<'a> {
        /// The number of a `MarkerKind`.
        kind: u32,
        thread: u32,
        time: u64,
        id: u64,
        message: &'a [u8],
    }

    struct DispatchData {
        id: u64,
        agent: u64,
        queue: u64,
        kernel: u64,
        thread: u32,
        lds_bytes: u32,
        scratch_bytes: u32,
        grid: [u32; 3],
        workgroup: [u16; 3],
    }

    struct CopyData {
        source: u64,
        destination: u64,
        bytes: u64,
        correlation: u64,
        is_from_host: bool,
        is_to_host: bool,
    }

    struct CounterInfo {
        id: u64,
        name: String,
        description: String,
        block: String,
        /// Empty for a hardware counter.
        formula: String,
        /// Whether it is a property of the GPU, such as its number of SIMDs.
        is_constant: bool,
    }

    /// The dimension in which a counter's records name the instances of its block.
    #[derive(Clone, Copy, Default)]
    struct Dimension {
        id: u64,
        /// 0 if the counter has no such dimension.
        size: u32,
    }

    /// It has the layout of the sdk's record.
    struct CounterRecord {
        /// Names the counter, and the part of the GPU that has counted.
        id: u64,
        value: f64,
        unused: [u64; 3],
    }

    unsafe extern "C++" {
        include!("sdk_shim.h");

        #[namespace = "rocprof"]
        type AgentInfo = rocprof_collect::AgentInfo;

        /// Returns the path of the sdk's library.
        fn bind_sdk() -> Result<Vec<u8>>;
        /// The clock of all records, in nanoseconds.
        fn timestamp() -> u64;
        fn create_context() -> Result<u64>;
        fn start_context(context: u64) -> Result<()>;
        fn stop_context(context: u64) -> Result<()>;
        /// Subscribes to the starts of HSA and HIP, and to the loading of kernels.
        fn follow_runtimes(context: u64) -> Result<()>;
        fn follow_markers(context: u64) -> Result<()>;
        fn follow_dispatches(context: u64) -> Result<()>;
        fn follow_copies(context: u64) -> Result<()>;
        /// Has these functions reported to `on_hsa_call`.
        fn follow_hsa_calls(context: u64, api: Api, functions: &[i32]) -> Result<()>;
        /// Has these functions reported to `on_call_begin` and `on_call_end`. For this and for
        /// `follow_hsa_calls`, an empty list would select all functions.
        fn follow_calls(context: u64, api: Api, functions: &[i32]) -> Result<()>;
        fn functions(api: Api) -> Result<Vec<Function>>;
        fn parameters(api: Api, function: i32, payload: &[u8]) -> Result<Vec<Parameter>>;
        fn sdk_agents() -> Result<Vec<SdkAgent>>;
        /// Whether the sdk's exit handler is running.
        fn is_finalizing() -> bool;

        fn follow_counters(context: u64) -> Result<()>;
        fn counters(agent: u64) -> Result<Vec<CounterInfo>>;
        fn instance_dimension(counter: u64) -> Result<Dimension>;
        /// This must come before any other use of the counters.
        fn add_definitions(yaml: &str) -> Result<()>;
        /// Returns 0 if the GPU cannot collect all of these counters at once.
        fn create_config(agent: u64, counters: &[u64]) -> Result<u64>;
        fn destroy_config(config: u64);
        fn counter_of(record: u64) -> Result<u64>;
        fn position_of(record: u64, dimension: u64) -> Result<usize>;

        /// Looks up what the functions below need, once ROCr is loaded.
        fn bind_process() -> Result<()>;
        fn hsa_agents() -> Result<Vec<AgentInfo>>;
        /// Empty if ROCr's loader does not know the kernel.
        fn kernel_descriptor(kernel_object: u64) -> Vec<u8>;
        /// Demangles as librocprofiler64 does.
        fn demangle(symbol: &[u8]) -> Vec<u8>;
        /// Has `exit` call `on_exit_status`, before the exit handlers that are registered so far.
        fn report_exit_status();
        /// The address of one of ROCr's functions, or 0.
        fn runtime_function(name: &str) -> usize;
        /// Makes each of the sdk's functions return at once.
        fn disable_sdk();
        /// Keeps the sdk from waiting for its copies in flight, if it has exactly this many. Returns
        /// false if its data is not laid out as expected.
        fn forget_copies(count: i64) -> bool;
        /// Has the preloaded library report `_exit` and `exec`.
        fn start_flush_thread();
        /// Leaves a roctx call with the preloaded library. Returns false if that is not there.
        fn keep_early_marker(kind: u32, id: u64, message: &[u8]) -> bool;
        /// Passes those calls to `on_early_marker`.
        fn take_early_markers();
    }
}
