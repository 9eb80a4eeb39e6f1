//! Messages to the user. A stream that cannot be written leaves no one to tell, so errors end here.

use std::borrow::Cow;
use std::fmt::Display;
use std::io;
use std::process;

use rocprof_guest::os::write_stderr;

use crate::thread;

/// Writes to one of the program's streams.
pub fn write(stream: fn(&[u8]) -> io::Result<()>, text: &[u8]) {
    let _ = thread::shielded(|| stream(text));
}

pub fn note(message: impl Display) {
    let line = format!("[rocprof-regions][{}] {message}\n", process::id());
    write(write_stderr, line.as_bytes());
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}

/// The user's text on one line, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// A region's name in a message.
pub fn quoted(name: &[u8]) -> String {
    format!("'{}'", printable(&String::from_utf8_lossy(name)))
}
