//! Functions from the model of a run to typed results. None knows a file format.

pub mod call_tree;
pub mod critical_path;
