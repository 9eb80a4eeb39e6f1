//! The Perfetto trace: each thread fills a buffer, and a thread of ours writes the full ones.

mod file;
mod outbox;
mod relay;
mod timeline;

pub use file::TraceFile;
pub use outbox::Outbox;
pub use relay::Relay;
pub use timeline::Timeline;
