//! The passes of a counter run: how their dispatches are joined.

mod checks;
mod join;
mod matching;
mod traces;

pub use checks::check_repeats;
pub use join::join;
pub use traces::drop_later_traces;
