//! Everything that we know about MPI launchers and schedulers: how to recognise one in a command
//! line, which rank a process is, and which rank of a launch finishes last. None of it uses MPI.

pub mod command;
mod group;
mod rank;
pub mod variables;

pub use group::RankGroup;
pub use rank::Rank;
