//! Gathers each stream's lines, and hands them to its file or to standard output whole.

use std::io;
use std::path::{Path, PathBuf};

use rocprof_guest::{identity, os};
use rocprof_records::process_info::{Counts, FORMAT_VERSION, ProcessInfo};
use rocprof_records::{InfoFile, RecordFile, file_name};

use crate::warn;

/// A stream is written out when it holds this much. More would leave the processor's cache.
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
pub enum Stream {
    Agents,
    BeginTime,
    Roctx,
    HsaCalls,
    HipCalls,
    Operations,
    Copies,
    PcSamples,
}

/// What follows `<number>_`, in the order of [`Stream`].
const FILE_KINDS: [&str; 8] = [
    file_name::AGENTS,
    file_name::BEGIN_TIME,
    file_name::ROCTX,
    file_name::HSA_CALLS,
    file_name::HIP_CALLS,
    file_name::OPERATIONS,
    file_name::COPIES,
    file_name::PC_SAMPLES,
];

#[derive(Default)]
struct Buffer {
    text: Vec<u8>,
    records: u64,
    /// Whether a line of this stream has been lost.
    has_failed: bool,
}

pub struct Output {
    /// `None` for standard output.
    folder: Option<Folder>,
    /// On standard output all streams share the first, which keeps their order.
    buffers: [Buffer; FILE_KINDS.len()],
    pub counts: Counts,
    failure_reported: bool,
}

impl Output {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder: folder.map(Folder::new),
            buffers: Default::default(),
            counts: Counts::default(),
            failure_reported: false,
        }
    }

    /// As the user wrote it.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(|folder| &*folder.named)
    }

    /// Takes the line that `format` appends. False if the stream has lost any.
    #[inline]
    pub fn write(&mut self, stream: Stream, format: impl FnOnce(&mut Vec<u8>)) -> bool {
        let place = if self.folder.is_some() { stream as usize } else { 0 };
        let buffer = &mut self.buffers[place];
        format(&mut buffer.text);
        buffer.records += u64::from(!matches!(stream, Stream::Agents | Stream::BeginTime));
        if buffer.text.len() >= BUFFER_BYTES {
            self.flush_buffer(place);
        }
        !self.buffers[place].has_failed
    }

    /// False if a line that was waiting is lost.
    pub fn flush(&mut self) -> bool {
        let lost = self.counts.lost;
        (0..self.buffers.len()).for_each(|place| self.flush_buffer(place));
        self.counts.lost == lost
    }

    fn flush_buffer(&mut self, place: usize) {
        let Buffer { text, records, has_failed } = &mut self.buffers[place];
        if text.is_empty() {
            return;
        }
        let mut written = 0;
        let result = match &mut self.folder {
            None => os::write_stdout(text),
            Some(folder) => os::without_write_signals(|| {
                let file = folder.file(place)?;
                // As many lines as still fit.
                file.append(text).or_else(|_| {
                    text.split_inclusive(|&byte| byte == b'\n')
                        .try_for_each(|line| file.append(line).map(|()| written += 1))
                })
            }),
        };
        written = if result.is_ok() { *records } else { written.min(*records) };
        self.counts.written += written;
        self.counts.lost += *records - written;
        *has_failed |= result.is_err();
        *records = 0;
        text.clear();
        self.report(result);
    }

    /// Writes out all lines, and then the counts and whether they are final.
    pub fn account(&mut self, finished: bool) {
        self.flush();
        if let Some(folder) = &mut self.folder {
            let stored = os::without_write_signals(|| folder.account(self.counts, finished));
            self.report(stored);
        }
    }

    fn report(&mut self, result: io::Result<()>) {
        if let Err(error) = result
            && !std::mem::replace(&mut self.failure_reported, true)
        {
            let place = match self.folder() {
                Some(folder) => format!("the output directory '{}'", folder.display()),
                None => "standard output".into(),
            };
            warn(format_args!(
                "cannot write to {place}: {error}. The program runs on, and the trace records \
                 that are lost are counted at its end"
            ));
        }
    }
}

/// One process's files. Each is created with its first line, or the first that can be written.
struct Folder {
    named: PathBuf,
    /// What that meant at the start, whatever the program's working folder becomes.
    path: PathBuf,
    /// What their names begin with, once that is settled.
    number: Option<u64>,
    files: [Option<RecordFile>; FILE_KINDS.len()],
    info: Option<InfoFile<ProcessInfo>>,
}

impl Folder {
    fn new(named: PathBuf) -> Self {
        let path = std::path::absolute(&named).unwrap_or_else(|_| named.clone());
        Self { named, path, number: None, files: Default::default(), info: None }
    }

    /// Whoever creates the first file of a set owns its number.
    fn number(&mut self) -> io::Result<u64> {
        if let Some(number) = self.number {
            return Ok(number);
        }
        let first = Stream::Agents as usize;
        let (file, number) =
            RecordFile::create_numbered(&self.path, std::process::id(), FILE_KINDS[first])?;
        self.files[first] = Some(file);
        Ok(*self.number.insert(number))
    }

    fn file(&mut self, place: usize) -> io::Result<&mut RecordFile> {
        let number = self.number()?;
        Ok(match &mut self.files[place] {
            Some(file) => file,
            absent => {
                absent.insert(RecordFile::create_numbered(&self.path, number, FILE_KINDS[place])?.0)
            }
        })
    }

    fn account(&mut self, records: Counts, finished: bool) -> io::Result<()> {
        let number = self.number()?;
        match &mut self.info {
            Some(file) => {
                file.change(|info| (info.records, info.finished) = (records, finished))?
            }
            None => {
                let info = ProcessInfo {
                    format_version: FORMAT_VERSION,
                    finished,
                    records,
                    host: identity::host_name(),
                    pid: std::process::id(),
                    rank: identity::rank(),
                    command: identity::command_line(),
                };
                self.info = Some(info.create(&self.path, number)?);
            }
        }
        self.files.iter().flatten().try_for_each(RecordFile::check_written)
    }
}
