//! Formats names, numbers and tables for a terminal or a file, and escapes users' text.

mod columns;
pub mod csv;
mod escape;
pub mod number;
pub mod readable;
mod short_name;

use std::error::Error;

pub use columns::{align, table};
pub use escape::{from_bytes, printable, truncate};
pub use short_name::shorten;

/// The message of an error's source, for errors such as `libloading`'s whose own message says
/// little.
pub fn cause(error: impl Error) -> String {
    error.source().unwrap_or(&error).to_string()
}
