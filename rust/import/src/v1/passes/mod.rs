//! The passes of a counter run: which folders belong to each, and how their dispatches are joined.

mod checks;
mod join;
mod matching;
mod number;

pub use checks::check_repeats;
pub use join::join;
pub use number::number;
