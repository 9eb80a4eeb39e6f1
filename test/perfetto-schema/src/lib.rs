//! The messages of a Perfetto trace, generated from an excerpt of Perfetto's published schema.

include!(concat!(env!("OUT_DIR"), "/schema/mod.rs"));

pub use trace::*;
