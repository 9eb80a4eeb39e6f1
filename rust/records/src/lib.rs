//! The raw records of a profiling run: their line formats and the files that hold them.
//!
//! ```
//! use rocprof_records::results::{self, Line, Value};
//!
//! let mut text = Vec::new();
//! results::write_counter(&mut text, b"GPUBusy", Value::Real(12.5));
//! assert_eq!(text, b"  GPUBusy (12.5000000000)\n");
//! assert_eq!(
//!     results::parse_line(&text),
//!     Ok(Line::Counter { name: b"GPUBusy", value: "12.5000000000" })
//! );
//! ```

mod basename;
pub mod cursor;
pub mod details;
pub mod escape;
pub mod file_name;
mod info_file;
pub mod periods;
pub mod process_info;
mod record_file;
pub mod results;
pub mod run_info;
pub mod trace;

pub use basename::basename;
pub use info_file::InfoFile;
pub use record_file::RecordFile;
