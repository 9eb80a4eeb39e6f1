//! The logic of `librocprof-tool.so`, the library that rocprof's host loads into a program.
//!
//! `rocprof-collect` selects the dispatches, writes the records and ends the run. This crate has
//! what is particular to librocprofiler64: its contexts, the signals that time a kernel, and a
//! collector thread for each queue. `entry_points` receives the host's calls and passes them to
//! `run`. That reaches ROCm only through the `host::Host` trait, which `rocm` implements over the
//! C++ shim.

mod bridge;
mod collectors;
mod context_array;
mod counter_check;
mod entry_points;
mod error_marker;
mod forwarder;
mod host;
mod hsa_log;
mod listing;
mod metrics_file;
mod monitor;
mod plan;
mod post_processing;
mod queues;
mod rocm;
mod run;
mod setup;
mod survey;
mod thread_trace;
mod throttle;
mod wait_list;
mod when;
