//! Messages to the user. A stream that cannot be written leaves no one to tell, so errors end here.

use std::fmt::Display;
use std::io;
use std::process;

use rocprof_guest::os::write_stderr;
use rocprof_text::printable;

use crate::thread;

/// Writes to one of the program's streams.
pub fn write(stream: fn(&[u8]) -> io::Result<()>, text: &[u8]) {
    let _ = thread::shielded(|| stream(text));
}

/// One line, whatever names and paths it holds.
pub fn note(message: impl Display) {
    let message = message.to_string();
    let line = format!("[rocprof-regions][{}] {}\n", process::id(), printable(&message));
    write(write_stderr, line.as_bytes());
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

/// A region's name in a message.
pub fn quoted(name: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(name))
}
