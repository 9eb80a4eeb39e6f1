//! An output file, which no other process is writing and which gains only whole pieces.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{mem, process};

use rocprof_guest::file;

use crate::console;

pub struct OutputFile {
    file: File,
    path: PathBuf,
    identity: (u64, u64),
    length: u64,
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn open(path: &Path) -> io::Result<File> {
    // Opening a named pipe would otherwise wait for a reader.
    let file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    file::above_standard_streams(file)
}

/// `path` with `-suffix` before its extension.
pub fn with_suffix(path: &Path, suffix: impl ToString) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{}", suffix.to_string()));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

pub fn complain(path: &Path, error: &io::Error) {
    console::error(format_args!("cannot write {}: {error}", path.display()));
}

impl OutputFile {
    /// Replaces the file at `path`. While another process has that one, the name gains our pid.
    pub fn create(path: &Path) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            // A file system that has no locks gives another error, and is written all the same.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Self::create(&with_suffix(path, process::id()));
            }
            file.set_len(0)?;
        }
        Ok(Self { file, path: path.into(), identity: identity(&metadata), length: 0 })
    }

    /// Writes a whole file. Returns its path, or says why it failed.
    pub fn write_with(
        path: &Path,
        write: impl FnOnce(&mut BufWriter<Self>) -> io::Result<()>,
    ) -> Option<PathBuf> {
        let written = Self::create(path).and_then(|file| {
            let mut out = BufWriter::with_capacity(64 << 10, file);
            write(&mut out)?;
            let mut file = out.into_inner()?;
            file.check_written().map(|()| file.path)
        });
        written.inspect_err(|error| complain(path, error)).ok()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// A program may close all descriptors, as a daemon does, and get this number for its own file.
    fn file(&mut self) -> io::Result<&File> {
        let is_ours =
            |file: &File| file.metadata().is_ok_and(|now| identity(&now) == self.identity);
        if !is_ours(&self.file) {
            let reopened = open(&self.path)?;
            if !is_ours(&reopened) {
                return Err(io::Error::other("the file was closed and replaced"));
            }
            mem::forget(mem::replace(&mut self.file, reopened));
        }
        Ok(&self.file)
    }

    /// On failure the file is left as it was.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = self.length;
        self.length = file::write_whole(self.file()?, bytes, length, length, file::largest())?;
        Ok(())
    }

    /// Replaces the contents with something longer.
    pub fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length = 0;
        self.append(bytes)?;
        self.check_written()
    }

    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, offset)
    }

    /// Reports the errors that a network file system holds back until a file is closed.
    pub fn check_written(&mut self) -> io::Result<()> {
        file::check_written(self.file()?)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
