//! Functions from the model of a run to typed results. None knows a file format.

pub mod breakdown;
pub mod call_tree;
pub mod copies;
pub mod counters;
pub mod critical_path;
pub mod diff;
pub mod dispatches;
pub mod durations;
pub mod extent;
pub mod families;
pub mod findings;
pub mod gpus;
pub mod idle;
pub mod iterations;
pub mod launches;
pub mod operators;
pub mod overview;
pub mod processes;
pub mod ranges;
pub mod ranks;
pub mod samples;
pub mod selection;
pub mod startup;
pub mod statistics;
pub mod times;
pub mod waits;
