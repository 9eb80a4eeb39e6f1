//! The logic of `libfile_plugin.so`, to which roctracer delivers its records.
//!
//! `entry_points` receives roctracer's calls, and `trace` turns each record into a line for
//! `rocprof-collect`'s trace output. `drain` gets the last records when the program ends. What
//! needs ROCm's headers is in the C++ shim, behind `bridge`.

mod bridge;
mod call_text;
mod control;
mod drain;
mod entry_points;
mod flush_rate;
mod hip_format;
mod internal_calls;
mod periods;
mod state;
mod trace;
