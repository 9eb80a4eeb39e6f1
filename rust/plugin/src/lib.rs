//! The logic of `libfile_plugin.so`, to which roctracer delivers its records.
//!
//! `lifecycle` has the entry points, `trace` turns each record into its line, and `output` gets
//! the lines to their files. `drain` gets the last records when the program ends. What needs ROCm's
//! headers is in the C++ shim, behind `bridge`.

mod bridge;
mod call_text;
mod drain;
mod flush_rate;
mod lifecycle;
mod names;
mod output;
mod own_calls;
mod trace;

/// A stream that cannot be written leaves no one to tell, so errors end here.
fn warn(message: impl std::fmt::Display) {
    let line = format!("ROCtracer: warning: {message}\n");
    let _ = rocprof_guest::os::write_stderr(line.as_bytes());
}
