//! The command's standard output and standard error.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;
use rocprof_text::printable;

/// The width of tables where there is no terminal to ask.
const PIPE_WIDTH: usize = 160;

/// Prints a message that may hold text from the user's files. A closed stderr stops nothing.
pub fn say(level: &str, message: impl Display) {
    let line = format!("rocprof-rs: {level}: {}\n", printable(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}

pub fn print(text: &str) -> anyhow::Result<()> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot write to standard output"),
    }
}

pub fn width() -> usize {
    console::Term::stdout().size_checked().map_or(PIPE_WIDTH, |(_, width)| width.into())
}
