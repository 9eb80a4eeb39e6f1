//! rocprof v1's own files, as its script `tblextr.py` writes them. Every oddity that we copy from it
//! is in this module, and reaches no other output.

pub mod chrome;
pub mod counters;
mod field;
mod processes;
pub mod sqlite;
pub mod statistics;
pub mod sysinfo;
pub mod tables;
