//! Runs whose critical path is known, and what holds for every run.

mod known;
mod properties;
mod script;
mod waits;
