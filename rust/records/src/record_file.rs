//! A file that only ever gains whole records, and belongs to one process.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rocprof_guest::file;

use crate::file_name::{self, PID_SPAN};

/// A new file, written one record at a time with no buffer, so that a killed process loses nothing.
#[derive(Debug)]
pub struct RecordFile {
    file: File,
    path: PathBuf,
    length: u64,
    max_size: u64,
}

impl RecordFile {
    /// Creates the file, which must not exist: another process may be writing it.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file = file::above_standard_streams(File::create_new(&path)?)?;
        Ok(Self { file, path, length: 0, max_size: file::max_size() })
    }

    /// Creates `<number>_<kind>` in `folder`, with the first free number for `pid`, and returns
    /// that too.
    pub fn create_numbered(
        folder: &Path,
        pid: impl Into<u64>,
        kind: &str,
    ) -> io::Result<(Self, u64)> {
        let mut number = pid.into();
        loop {
            match Self::create(folder.join(file_name::numbered(number, kind))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += PID_SPAN,
                result => return Ok((result?, number)),
            }
        }
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a record in one write. On failure the file is left as it was.
    #[inline]
    pub fn append(&mut self, record: &[u8]) -> io::Result<()> {
        self.write_at(record, self.length)
    }

    /// Replaces the contents with `text`, padded with spaces to the present length. Text that
    /// fits needs no new space, so this works on a full disk.
    pub fn overwrite(&mut self, mut text: Vec<u8>) -> io::Result<()> {
        text.resize(text.len().max(self.length as usize), b' ');
        self.write_at(&text, 0)
    }

    /// Reports the errors that a network file system holds back until a file is closed.
    pub fn check_written(&self) -> io::Result<()> {
        file::check_written(&self.file)
    }

    #[inline]
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.length = file::write_whole(&self.file, bytes, offset, self.length, self.max_size)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pid_on_two_machines_gets_two_files() {
        let folder = tempfile::tempdir().unwrap();
        for (text, expected) in [("a", 77), ("b", 10_000_077), ("c", 20_000_077)] {
            let (mut file, number) =
                RecordFile::create_numbered(folder.path(), 77_u32, "x.txt").unwrap();
            file.append(text.as_bytes()).unwrap();
            assert_eq!(number, expected);
        }
        assert_eq!(std::fs::read(folder.path().join("77_x.txt")).unwrap(), b"a");
    }

    #[test]
    fn a_record_that_does_not_fit_leaves_no_trace() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = RecordFile::create(folder.path().join("x")).unwrap();
        file.max_size = 8;
        file.append(b"one\n").unwrap();
        assert_eq!(file.append(b"three\n").unwrap_err().kind(), ErrorKind::FileTooLarge);
        file.append(b"two\n").unwrap();
        assert_eq!(std::fs::read(file.path()).unwrap(), b"one\ntwo\n");
    }
}
