//! Names, numbers and tables as text, for a terminal or a file, where users' text must stay text.

mod columns;
pub mod csv;
mod escape;
pub mod number;
mod short_name;

use std::error::Error;

pub use columns::{align, table};
pub use escape::{from_bytes, printable, truncate};
pub use short_name::shorten;

/// The words of what is behind an error whose own say little, as `libloading`'s do.
pub fn cause(error: impl Error) -> String {
    error.source().unwrap_or(&error).to_string()
}
