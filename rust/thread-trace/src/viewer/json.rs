//! Writes JSON as the viewer's files have it: compact, and with `null` for an empty list.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::output::Output;

pub fn write_file(
    path: &Path,
    content: impl FnOnce(&mut Output) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = Output::new(File::create(path)?);
    content(&mut file)?;
    file.flush()
}

pub fn write_value(path: &Path, value: &serde_json::Value) -> io::Result<()> {
    write_file(path, |file| Ok(serde_json::to_writer(file, value)?))
}

pub fn list<T>(
    to: &mut Output,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Output, T) -> io::Result<()>,
) -> io::Result<()> {
    let mut before = b'[';
    for item in items {
        to.byte(std::mem::replace(&mut before, b','))?;
        write(to, item)?;
    }
    if before == b'[' { to.write_all(b"null") } else { to.byte(b']') }
}
