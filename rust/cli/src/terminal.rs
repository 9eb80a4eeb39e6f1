//! The command's standard output.

use std::io::{self, Write};

use anyhow::Context;

/// The width of tables when standard output is not a terminal.
const PIPE_WIDTH: usize = 160;

pub fn print(text: &str) -> anyhow::Result<()> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Ignores a closed pipe, so that `| head` is not an error.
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
