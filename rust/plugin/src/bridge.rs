//! The calls from Rust into the C++ shim in `cpp/plugin_*.cpp` and `cpp/call_text.cpp`, and the
//! types that the two share. `entry_points` has the calls in the other direction.
//!
//! Text from the program crosses as bytes, because invalid UTF-8 in a `&str` aborts.
#![allow(unsafe_code)]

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
        /// The correlation id, or the id of a roctx range.
        id: u64,
        has_text: bool,
        /// A roctx message, or the kernel of a launch.
        text: &'a [u8],
    }

    /// The names of a HIP function and its parameters. Both are empty unless the function is one of
    /// the frequent ones, whose arguments the shim copies.
    struct Signature {
        function: String,
        parameters: Vec<String>,
    }

    enum ArgumentKind {
        Unsigned,
        /// An `int`, or an enum such as a copy's direction.
        Signed,
        /// An address, or a handle such as a stream or an event.
        Pointer,
        Dim3,
        /// The argument is shown by what it points to, but it is null.
        NoPointee,
    }

    /// One argument of a HIP call.
    #[derive(Clone, Copy)]
    struct Argument {
        kind: ArgumentKind,
        /// x, y and z.
        dim3: [u32; 3],
        /// The value of any other kind.
        bits: u64,
    }

    enum ActivityKind {
        /// The batch has no more records.
        End,
        /// A kernel whose mangled name is `name`.
        Kernel,
        /// A kernel for which HIP gave no name, so `name` is the operation's.
        UnnamedKernel,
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
        /// For a PC sample, the shader engine.
        device: u32,
        queue: u64,
        /// For a PC sample, the cycle.
        begin: u64,
        /// For a PC sample, the address.
        end: u64,
        correlation: u64,
        name: &'a [u8],
        /// The size of HIP's copy or fill, or 0.
        bytes: u64,
    }

    unsafe extern "C++" {
        include!("plugin_shim.h");

        /// A call's arguments, whose layout belongs to the installed ROCm.
        type CallData;
        type HeaderFormatter;
        type Batch;

        /// Returns the path of roctracer's library.
        fn bind_host() -> Result<Vec<u8>>;
        fn agents() -> Result<Vec<Agent>>;
        fn timestamp() -> Result<u64>;
        fn next_activity(batch: Pin<&mut Batch>) -> Activity<'_>;
        fn call_name(domain: u32, operation: u32) -> &'static [u8];

        fn hip_signature(call: u32, data: &CallData) -> Signature;
        /// Fills in one argument for each parameter of the signature, which must fit.
        fn hip_arguments(call: u32, data: &CallData, arguments: &mut [Argument; 14]);

        fn new_header_formatter() -> UniquePtr<HeaderFormatter>;
        /// These return `function(arguments)`, or nothing for a call that the headers lack.
        fn hsa<'a>(
            self: Pin<&'a mut HeaderFormatter>,
            call: u32,
            data: &CallData,
        ) -> Result<&'a [u8]>;
        fn hip<'a>(
            self: Pin<&'a mut HeaderFormatter>,
            call: u32,
            data: &CallData,
        ) -> Result<&'a [u8]>;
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
}

// SAFETY: it is a buffer and a stream over it, which belong to no thread.
unsafe impl Send for ffi::HeaderFormatter {}
