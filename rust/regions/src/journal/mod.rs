//! Saves the process's state as it runs, so that its results can be recovered after a kill.
//!
//! A process that leaves by `_exit`, `exec` or a signal runs none of our code, and we install no
//! signal handlers. So the writer thread saves the changes once a flush period. A forked process
//! usually leaves that way, and may live for less than a period, so it saves at every call.

pub mod descendants;
mod file;
mod header;
pub mod samples;

pub use file::{Journal, report_command};
pub use header::header;
