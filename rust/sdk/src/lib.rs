//! The logic of `libsdk-tool.so`, the client that rocprofiler-sdk loads under `rocprof-rs run`.
//!
//! It writes the same raw files as the tool library and the file plugin together, through
//! `rocprof-collect`. `client` subscribes to the sdk, which allows that only as it starts. `run`
//! begins when a process starts ROCm's runtime, and `entry_points` passes the sdk's callbacks to it.
//! The sdk itself is reached through the C++ shim, behind `bridge`.

mod agents;
mod bridge;
mod calls;
mod client;
mod counters;
mod dispatches;
mod endings;
mod entry_points;
mod hsa_calls;
mod in_flight;
mod kernels;
mod pause;
mod queues;
mod rccl;
mod run;
mod signature;
mod trace;
