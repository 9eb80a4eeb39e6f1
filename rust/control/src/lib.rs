//! When collection is on.
//!
//! A process has one [`Switch`]. Under `rocprof-rs run` it is in the preloaded library, which also
//! sees the program's calls, so all collectors share that one. Otherwise each has its own. A
//! [`Collector`] attaches to it, to keep its history and to be reached by `rocprof-rs control`,
//! which talks through [`socket`].

mod collector;
mod history;
mod kept_calls;
mod listener;
pub mod process;
pub mod socket;
mod switch;
pub mod variables;

pub use collector::{Collector, has_been_off, record_periods, was_on, was_on_during};
pub use kept_calls::KeptCalls;
pub use switch::{Cause, Request, Switch};
