//! The parts of `rocprof-traced-relay` that need no SDK, and so are in every build's tests.

mod categories;
mod daemon;

pub use categories::Categories;
pub use daemon::Daemon;
