//! Functions from the model of a run to typed results. None knows a file format.

pub mod call_tree;
pub mod copies;
pub mod counters;
pub mod critical_path;
pub mod diff;
pub mod dispatches;
pub mod durations;
pub mod families;
pub mod gpus;
pub mod operators;
pub mod processes;
pub mod ranges;
pub mod samples;
pub mod statistics;
pub mod times;
pub mod waits;
