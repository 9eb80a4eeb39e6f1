//! The raw files' names. Each process writes `<number>_<kind>`, and rocprof's script concatenates
//! those into one file named `<kind>`.

use std::path::{Path, PathBuf};

/// Dispatches, with their counters.
pub const RESULTS: &str = "results.txt";
/// See [`crate::run_info`].
pub const RUN_INFO: &str = "run.json";
/// See [`crate::process_info`].
pub const PROCESS_INFO: &str = "process.json";
/// See [`crate::details`]. The tool library writes this one.
pub const KERNEL_DETAILS: &str = "kernel_details.jsonl";
/// See [`crate::details`]. The file plugin writes this one.
pub const TRACE_DETAILS: &str = "trace_details.jsonl";
/// The agents' handles.
pub const AGENTS: &str = "hsa_handles.txt";
/// When the trace began.
pub const BEGIN_TIME: &str = "begin_ts_file.txt";
/// roctx calls.
pub const ROCTX: &str = "roctx_trace.txt";
/// HSA calls.
pub const HSA_CALLS: &str = "hsa_api_trace.txt";
/// HIP calls.
pub const HIP_CALLS: &str = "hip_api_trace.txt";
/// RCCL calls, which only rocprofiler-sdk reports.
pub const RCCL_CALLS: &str = "rccl_api_trace.txt";
/// What HIP calls put on a GPU.
pub const OPERATIONS: &str = "hcc_ops_trace.txt";
/// The copies that HSA calls started.
pub const COPIES: &str = "async_copy_trace.txt";
/// Samples of the program counter.
pub const PC_SAMPLES: &str = "pcs_trace.txt";

/// The kinds that hold records, rather than describe them.
pub const WITH_RECORDS: [&str; 8] =
    [RESULTS, ROCTX, HSA_CALLS, HIP_CALLS, RCCL_CALLS, OPERATIONS, COPIES, PC_SAMPLES];

/// A file's number is its pid, plus this for each other machine or earlier process that had taken
/// the name. It is above every pid that Linux hands out (2^22), and keeps the name one of digits,
/// which are all that rocprof's scripts merge.
pub const PID_SPAN: u64 = 10_000_000;

/// The name of one process's file.
pub fn numbered(number: u64, kind: &str) -> String {
    format!("{number}_{kind}")
}

/// The file of another kind that has the same number as this one, if this one has any.
pub fn beside(path: &Path, kind: &str) -> Option<PathBuf> {
    Some(path.with_file_name(numbered(split(path.file_name()?.to_str()?).0?, kind)))
}

/// Undoes [`numbered`]. A name without a number is returned whole, as the kind.
pub fn split(name: &str) -> (Option<u64>, &str) {
    match name.split_once('_').map(|(number, kind)| (number.parse(), kind)) {
        Some((Ok(number), kind)) => (Some(number), kind),
        _ => (None, name),
    }
}
