//! Gets records to their files or to standard output, whole, and counts those that are lost.

mod batch;
pub mod details;
pub mod flusher;
pub mod results;
pub mod traces;
