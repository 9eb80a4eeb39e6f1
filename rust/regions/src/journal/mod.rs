//! What the process keeps on disk, so that its results can be made if it never gets to write them.
//!
//! A process that leaves by `_exit`, `exec` or a signal runs none of our code, and we install no
//! handlers. So the writing thread saves what has changed once a flush period. A forked process,
//! which mostly leaves that way and may live for less than a period, saves at every call.

pub mod descendants;
mod file;
mod header;
pub mod samples;

pub use file::{Journal, report_command};
pub use header::header;
