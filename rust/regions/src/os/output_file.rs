//! An output file that is locked against other processes. Each append succeeds or fails as a whole.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, process};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{error, file};
use rocprof_perfetto::live::{PADDING_BYTES, padding};

use super::mapped::{self, Window};

/// A mapped file grows by its own length, within these bounds.
const GROWTH_BYTES: RangeInclusive<u64> = 16 << 10..=1 << 20;

/// What a mapped file has between its contents and its end.
#[derive(Clone, Copy)]
pub enum Padding {
    Zeros,
    /// A packet that Perfetto skips, so that the file is a valid trace at every moment.
    Packet,
}

pub struct OutputFile {
    file: File,
    path: PathBuf,
    identity: (u64, u64),
    length: u64,
    /// Set while appends go through a mapping.
    padding: Option<Padding>,
    window: Option<Window>,
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn open(path: &Path) -> io::Result<File> {
    // Opening a named pipe would otherwise wait for a reader.
    let file = OpenOptions::new()
        // Mapping a file needs read access.
        .read(!path.metadata().is_ok_and(|file| !file.is_file()))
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

static WRITE_ERRORS: AtomicU64 = AtomicU64::new(0);

/// How many errors [`report_write_error`] has reported.
pub fn write_errors() -> u64 {
    WRITE_ERRORS.load(Relaxed)
}

pub fn report_write_error(path: &Path, error: &io::Error) {
    WRITE_ERRORS.fetch_add(1, Relaxed);
    error!("cannot write {}: {error}", path.display());
}

impl OutputFile {
    /// Replaces the file at `path`. If another process has locked it, our pid is added to the name.
    pub fn create(path: &Path) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            // A file system without locks gives a different error, and is written anyway.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Self::create(&with_suffix(path, process::id()));
            }
            file.set_len(0)?;
        }
        let (path, identity) = (path.into(), identity(&metadata));
        Ok(Self { file, path, identity, length: 0, padding: None, window: None })
    }

    /// Makes later appends use a mapping in place of system calls, where the file system makes that
    /// safe.
    pub fn append_through_memory(&mut self, padding: Padding) {
        self.padding = mapped::is_safe_to_map(&self.file).then_some(padding);
    }

    /// Writes a whole file and returns its path. On failure it prints an error.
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
        written.inspect_err(|error| report_write_error(path, error)).ok()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    fn is_same(&self, file: &File) -> bool {
        file.metadata().is_ok_and(|now| identity(&now) == self.identity)
    }

    /// Closes the descriptor, unless the program has closed it and reused its number.
    pub fn close(self) {
        if !self.is_same(&self.file) {
            mem::forget(self.file);
        }
    }

    pub fn rename(&mut self, path: &Path) -> io::Result<()> {
        fs::rename(&self.path, path).map(|()| self.path = path.into())
    }

    /// Reopens the file if need be. A daemon may close all descriptors and reuse this number.
    fn file(&mut self) -> io::Result<&File> {
        if !self.is_same(&self.file) {
            let reopened = open(&self.path)?;
            if !self.is_same(&reopened) {
                return Err(io::Error::other("the file was closed and replaced"));
            }
            let _ = reopened.try_lock();
            mem::forget(mem::replace(&mut self.file, reopened));
        }
        Ok(&self.file)
    }

    /// On failure the file is left as it was.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.append_to_window(bytes) {
            return Ok(());
        }
        uninterrupted(|| {
            if self.padding.is_some() && self.move_window(bytes.len() as u64).is_ok() {
                self.append_to_window(bytes);
                return Ok(());
            }
            self.stop_mapping()?;
            let length = self.length;
            self.length = file::write_whole(self.file()?, bytes, length, length, file::max_size())?;
            Ok(())
        })
    }

    /// Returns whether there is a window, and it had room.
    fn append_to_window(&mut self, bytes: &[u8]) -> bool {
        let end = self.length + bytes.len() as u64;
        let has_room = |window: &&mut Window| end + PADDING_BYTES as u64 <= window.end();
        let Some(window) = self.window.as_mut().filter(has_room) else { return false };
        let packet = padding((window.end() - end) as usize);
        let trailer = if let Some(Padding::Packet) = self.padding { &packet[..] } else { &[] };
        window.store(mem::replace(&mut self.length, end), bytes, trailer);
        true
    }

    /// The new range is filled with zeros first, so that a full disk gives an error here and not
    /// `SIGBUS` later.
    fn move_window(&mut self, needed: u64) -> io::Result<()> {
        let length = self.length;
        let size = self.window.take().map_or(length, |window| window.end());
        let end = length + needed + length.clamp(*GROWTH_BYTES.start(), *GROWTH_BYTES.end());
        let (file, zeros) = (self.file()?, vec![0; (end - size) as usize]);
        file::write_whole(file, &zeros, size, size, file::max_size())?;
        self.window = Some(Window::new(file, length..end)?);
        Ok(())
    }

    fn stop_mapping(&mut self) -> io::Result<()> {
        let length = self.length;
        self.window = None;
        self.padding.take().map_or(Ok(()), |_| self.file()?.set_len(length))
    }

    /// Replaces the contents. The new ones must be at least as long.
    pub fn replace(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length = 0;
        self.append(bytes)?;
        self.check_written()
    }

    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, offset)
    }

    /// Cuts off any padding, and reports the errors that a network file system holds back until a
    /// file is closed.
    pub fn check_written(&mut self) -> io::Result<()> {
        self.stop_mapping()?;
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
