//! The Perfetto trace. Each thread fills a buffer, and the writer thread writes the full ones.

mod file;
mod outbox;
mod relay;
mod timeline;

pub use file::TraceFile;
pub use outbox::Outbox;
pub use relay::Relay;
pub use timeline::Timeline;
