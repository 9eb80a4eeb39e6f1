//! Writes JSON as the viewer's files have it: compact, and with `null` for an empty list.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub type Output = BufWriter<File>;

pub fn write_file(
    path: &Path,
    content: impl FnOnce(&mut Output) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
    content(&mut file)?;
    file.flush()
}

pub fn write_value(path: &Path, value: &serde_json::Value) -> io::Result<()> {
    write_file(path, |file| Ok(serde_json::to_writer(file, value)?))
}

/// The number, then one more byte.
#[inline(always)]
pub fn number(to: &mut impl Write, value: impl itoa::Integer, then: u8) -> io::Result<()> {
    to.write_all(itoa::Buffer::new().format(value).as_bytes())?;
    to.write_all(&[then])
}

pub fn list<W: Write, T>(
    to: &mut W,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    let mut before = b'[';
    for item in items {
        to.write_all(&[std::mem::replace(&mut before, b',')])?;
        write(to, item)?;
    }
    to.write_all(if before == b'[' { b"null" } else { b"]" })
}
