//! Records the events of each thread and track.
//!
//! A push goes from [`thread`] to the calling thread's [`Slot`](slot::Slot), which locks its
//! [`Recorder`](recorder::Recorder). The [`Runtime`] owns all slots, and a background thread writes
//! their buffers.

mod critical_log;
mod event;
pub mod gpu;
mod names;
mod recorder;
mod runtime;
mod slot;
pub mod thread;
mod usage_errors;
mod writer;

pub use event::RegionEvent;
pub use names::quoted;
pub use runtime::{Results, Runtime, Start};
