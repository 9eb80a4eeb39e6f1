//! Builds and runs programs that mark regions, and reads the files that they leave.

mod profile;
mod program;
mod trace;

pub use profile::{Profile, Row};
pub use program::{Outcome, Program, compile, prefix, recover};
pub use trace::{Slice, Trace};
