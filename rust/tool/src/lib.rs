//! The logic of `librocprof-tool.so`, the library that rocprof's host loads into a program.
//!
//! The host reports each kernel dispatch, and calls a handler once it has run. [`run::Run`] is
//! the path from the one to a record on disk; `lifecycle` starts and ends runs. Everything reaches
//! ROCm through the `host::Host` trait, which `rocm` implements over the C++ shim.

mod bridge;
mod config;
mod console;
mod context_array;
mod counter_check;
mod descriptor;
mod exit_gate;
mod host;
mod hsa_log;
mod lifecycle;
mod listing;
mod messages;
mod output;
mod pace;
mod plan;
mod queues;
mod rocm;
mod run;
mod selection;
mod setup;
mod survey;
mod thread_trace;
mod throttle;
mod wait_list;
