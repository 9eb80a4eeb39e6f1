//! Writers that present a run and its analyses, with a module for each output. They compute nothing.
//!
//! [`write`] makes the files of a [`Request`]. [`Summary`], [`analyze`], [`critical_path`] and [`diff`]
//! give text for a terminal. All that imitates rocprof's own files is in the private module `v1`.
//! `docs/reference/formats.md` describes the outputs.

pub mod analyze;
pub mod critical_path;
pub mod diff;
mod gpus;
mod html;
mod output_file;
mod parquet;
mod perfetto;
mod request;
mod summary;
mod terminal;
mod v1;

pub use html::diff::write_diff_page;
pub use output_file::{ENDINGS, WriteError, Written};
pub use parquet::{Share, Task};
pub use request::{Format, Request, write};
pub use summary::Summary;

/// The names of a launch's dimensions in the outputs: for each axis, the grid's and the workgroup's.
const DIMENSIONS: [[&str; 2]; 3] =
    [["grid_x", "workgroup_x"], ["grid_y", "workgroup_y"], ["grid_z", "workgroup_z"]];
