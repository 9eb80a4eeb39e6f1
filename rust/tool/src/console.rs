//! Messages to the user. A stream that cannot be written leaves no one to tell, so errors end here.

use std::fmt::Display;

use rocprof_guest::os;

/// Writes `text` to standard output as it is.
pub fn print(text: impl AsRef<[u8]>) {
    let _ = os::write_stdout(text.as_ref());
}

pub fn warn(message: impl Display) {
    let _ = os::write_stderr(format!("ROCProfiler: warning: {message}\n").as_bytes());
}

pub fn error(message: impl Display) {
    let _ = os::write_stderr(format!("ROCProfiler: error: {message}\n").as_bytes());
}
