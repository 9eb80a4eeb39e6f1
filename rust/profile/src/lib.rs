//! The region library's profiles and journals, which the library and `rocprof-rs` both write.
//!
//! Each thread has a [`Profiler`], which ends as a [`Tree`]. A [`Table`] merges the trees for one
//! [`Metric`], and is written in timemory's text and JSON layouts.
//!
//! A process that exits writes its own files with this crate. One that is killed leaves a
//! [`journal`], from which [`recover`] writes the same files. Nothing here starts a recording.

mod files;
mod flame_graph;
pub mod journal;
mod json;
pub mod merge;
mod metric;
mod profiler;
pub mod recover;
pub mod samples;
mod statistics;
mod table;
mod text;

pub use files::{Contents, Origin, TableSink, gpu_table, region_tables, write_files};
pub use metric::Metric;
pub use profiler::{Layout, Measure, ProfileOptions, Profiler, Tree, TreeChanges};
pub use statistics::Statistics;
pub use table::Table;
pub use text::write as write_text;
