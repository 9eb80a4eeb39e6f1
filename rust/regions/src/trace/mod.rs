//! The Perfetto trace: each thread fills a buffer, and a thread of ours writes the full ones.

mod file;
mod relay;
mod timeline;
pub mod writer;

pub use file::{Outbox, TraceFile};
pub use relay::Relay;
pub use timeline::Timeline;
