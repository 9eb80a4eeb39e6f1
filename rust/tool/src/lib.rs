//! The logic of `librocprof-tool.so`, the library that rocprof's host loads into a program.
//!
//! The host reports each kernel dispatch, and a collector thread for each queue waits for its
//! results. [`run::Run`] is the path from a dispatch to a record on disk; `lifecycle` starts and ends
//! runs. Everything reaches ROCm through the `host::Host` trait, which `rocm` implements over the
//! C++ shim.

mod aqlprofile;
mod bridge;
mod collectors;
mod config;
mod console;
mod context_array;
mod counter_check;
mod descriptor;
mod error_marker;
mod exit_gate;
mod flusher;
mod forwarder;
mod host;
mod hsa_log;
mod lifecycle;
mod listing;
mod messages;
mod metrics_file;
mod monitor;
mod output;
mod plan;
mod post_processing;
mod queues;
mod rocm;
mod run;
mod selection;
mod setup;
mod survey;
mod thread_trace;
mod throttle;
mod wait_list;
