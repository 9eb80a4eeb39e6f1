//! Thread traces to statistics and viewer files.
//!
//! [`Inputs::find`] groups a folder's traces by dispatch, [`Decoder::search`] finds AMD's decoder,
//! and [`decode`] writes the files and returns a [`Report`]. `docs/reference/thread-trace-files.md`
//! describes them.
//!
//! The decoder and the disassemblers are third-party libraries, and their input may be corrupt.
//! They run only in [`Helper`] processes, so that a crash or a hang loses only one file.

mod code;
mod dispatch;
mod error;
mod helper;
mod hotspots;
mod input;
mod job;
mod libraries;
mod listing;
mod records;
mod sources;
mod statistics;
mod viewer;
mod waits;

pub use dispatch::{DataLoss, DispatchResult};
pub use error::Error;
pub use helper::{Helper, serve};
pub use hotspots::{HotInstruction, HotKernel, HotSource};
pub use input::{Gfx9Header, Inputs};
pub use job::{Formats, Options, Report, decode};
pub use libraries::{Capability, Decoder, Disassembler, SearchResult};
pub use listing::Cost;
