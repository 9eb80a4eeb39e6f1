//! A process's trace files, and the `process.json` that counts their records.

use std::path::{Path, PathBuf};
use std::{io, mem, process};

use log::warn;
use rocprof_guest::{identity, os};
use rocprof_records::details::{self, Detail};
use rocprof_records::process_info::{Counts, FORMAT_VERSION, ProcessInfo};
use rocprof_records::trace::{write_agent, write_begin_time};
use rocprof_records::{InfoFile, RecordFile, file_name, periods};

use super::batch::{Batch, PartialWrite};

/// A stream is written out when it holds this much. More would not fit the CPU's cache.
const MAX_BATCH_BYTES: usize = 128 << 10;

/// A kind of trace record. Each has a file.
#[derive(Clone, Copy)]
pub enum Stream {
    /// roctx calls.
    Roctx = DETAILS as isize + 1,
    /// HSA calls.
    HsaCalls,
    /// HIP calls.
    HipCalls,
    /// RCCL calls.
    RcclCalls,
    /// Kernels, copies and barriers that HIP put on a GPU.
    Operations,
    /// Copies that HSA calls started.
    Copies,
    /// Samples of the program counter.
    PcSamples,
}

const AGENTS: usize = 0;
const BEGIN_TIME: usize = 1;
const DETAILS: usize = 2;
/// The file names, indexed by these three and by [`Stream`].
const FILE_KINDS: [&str; 10] = [
    file_name::AGENTS,
    file_name::BEGIN_TIME,
    file_name::TRACE_DETAILS,
    file_name::ROCTX,
    file_name::HSA_CALLS,
    file_name::HIP_CALLS,
    file_name::RCCL_CALLS,
    file_name::OPERATIONS,
    file_name::COPIES,
    file_name::PC_SAMPLES,
];

#[derive(Default)]
struct Buffer {
    batch: Batch,
    has_lost_lines: bool,
}

/// Buffers each stream's lines, and writes them whole to its file or to standard output.
///
/// No method fails. The first write error gets a warning, and the records that are lost are
/// counted.
pub struct TraceOutput {
    /// `None` for standard output.
    folder: Option<Folder>,
    /// On standard output all streams share the first buffer, which keeps their order.
    buffers: [Buffer; FILE_KINDS.len()],
    counts: Counts,
    /// The counts that warnings have already given.
    reported: Counts,
    /// The part of `counts.lost` that [`Self::resume`] takes back.
    undelivered: u64,
    has_reported_error: bool,
    has_details: bool,
}

impl TraceOutput {
    /// An output to `folder`, or to standard output. After a second `hsa_init`, pass the finished
    /// output as `previous`. If the folder is the same, its files are continued.
    pub fn open(folder: Option<PathBuf>, previous: Option<Self>) -> Self {
        match previous.filter(|output| output.folder() == folder.as_deref()) {
            Some(output) => Self { undelivered: 0, ..output },
            None => Self {
                folder: folder.map(Folder::new),
                buffers: Default::default(),
                counts: Counts::default(),
                reported: Counts::default(),
                undelivered: 0,
                has_reported_error: false,
                has_details: false,
            },
        }
    }

    fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(|folder| &*folder.as_given)
    }

    /// Where the periods of collection belong; `None` if there is no folder that can be written.
    pub fn periods_path(&mut self) -> Option<PathBuf> {
        let folder = self.folder.as_mut()?;
        let name = file_name::numbered(folder.number().ok()?, periods::OF_TRACES);
        Some(folder.path.join(name))
    }

    #[inline]
    fn buffer_index(&self, kind: usize) -> usize {
        if self.folder.is_some() { kind } else { 0 }
    }

    /// Adds a CPU or a GPU to the list of agents.
    pub fn write_agent(&mut self, handle: u64, is_cpu: bool) {
        let buffer = &mut self.buffers[self.buffer_index(AGENTS)];
        buffer.batch.push_heading(|out| write_agent(out, handle, is_cpu));
    }

    /// Writes the time at which the trace begins.
    pub fn write_begin_time(&mut self, time_ns: u64) {
        let buffer = &mut self.buffers[self.buffer_index(BEGIN_TIME)];
        buffer.batch.push_heading(|out| write_begin_time(out, time_ns));
    }

    /// Adds a line beside the records. On standard output there is no place for it.
    pub fn write_detail(&mut self, detail: &Detail) {
        if self.folder.is_none() {
            return;
        }
        let batch = &mut self.buffers[DETAILS].batch;
        if !mem::replace(&mut self.has_details, true) {
            batch.push_heading(|out| Detail::FormatVersion(details::FORMAT_VERSION).write(out));
        }
        batch.push_heading(|out| detail.write(out));
        if batch.bytes() >= MAX_BATCH_BYTES {
            self.flush_buffer(DETAILS);
        }
    }

    /// Adds the line that `format` appends. Returns false if the stream has ever lost a line.
    #[inline]
    pub fn write(&mut self, stream: Stream, format: impl FnOnce(&mut Vec<u8>)) -> bool {
        let index = self.buffer_index(stream as usize);
        let batch = &mut self.buffers[index].batch;
        batch.push(format);
        if batch.bytes() >= MAX_BATCH_BYTES {
            self.flush_buffer(index);
        }
        !self.buffers[index].has_lost_lines
    }

    /// Counts a GPU operation that is left out because it belongs to no traced call.
    pub fn count_uncorrelated(&mut self) {
        self.counts.uncorrelated += 1;
    }

    /// Counts a record that cannot be written.
    pub fn count_lost(&mut self) {
        self.counts.lost += 1;
    }

    /// Counts records as lost because they had not been delivered when the program ended. The
    /// caller warns about them.
    pub fn count_undelivered(&mut self, records: u64) {
        self.undelivered += records;
        self.counts.lost += records;
        self.reported.lost += records;
    }

    /// Writes all buffered lines. Returns false if any of them is lost.
    pub fn flush(&mut self) -> bool {
        let lost_before = self.counts.lost;
        (0..self.buffers.len()).for_each(|index| self.flush_buffer(index));
        self.counts.lost == lost_before
    }

    /// Marks the trace as running: at its start, and when the program goes on after a failed
    /// `exec`. The undelivered records may still come, so they no longer count as lost.
    pub fn resume(&mut self) {
        let undelivered = mem::take(&mut self.undelivered);
        self.counts.lost -= undelivered;
        self.reported.lost -= undelivered;
        self.save_counts(false);
    }

    /// Marks the trace as complete, and warns of the losses since the last call.
    pub fn finish(&mut self) {
        self.save_counts(true);
        let Counts { written, uncorrelated, lost } = self.counts;
        let reported = mem::replace(&mut self.reported, self.counts);
        if lost > reported.lost {
            warn!("{lost} of {} trace records are lost", written + uncorrelated + lost);
        }
        if uncorrelated > reported.uncorrelated {
            warn!("{uncorrelated} GPU operations belong to no traced HIP call, and are left out");
        }
    }

    fn flush_buffer(&mut self, index: usize) {
        let Buffer { batch, has_lost_lines } = &mut self.buffers[index];
        if batch.bytes() == 0 {
            return;
        }
        let result = match &mut self.folder {
            None => batch.print(),
            Some(folder) => os::without_write_signals(|| batch.append_to(folder.file(index)?)),
        };
        let records = batch.records();
        batch.clear();
        match result {
            Ok(()) => self.counts.written += records,
            Err(PartialWrite { written, error }) => {
                *has_lost_lines = true;
                self.counts.written += written;
                self.counts.lost += records - written;
                self.report_error(&error);
            }
        }
    }

    fn save_counts(&mut self, finished: bool) {
        self.flush();
        if let Some(folder) = &mut self.folder
            && let Err(error) =
                os::without_write_signals(|| folder.save_counts(self.counts, finished))
        {
            self.report_error(&error);
        }
    }

    fn report_error(&mut self, error: &io::Error) {
        if !mem::replace(&mut self.has_reported_error, true) {
            let name = match self.folder() {
                Some(folder) => format!("the output directory '{}'", folder.display()),
                None => "standard output".into(),
            };
            warn!(
                "cannot write to {name}: {error}. The program runs on, and the trace records that \
                 are lost are counted at its end"
            );
        }
    }
}

/// One process's files. Each is created when it gets its first line.
struct Folder {
    as_given: PathBuf,
    /// This is absolute, because the program may change its working folder.
    path: PathBuf,
    /// The number that the file names begin with, once it is chosen.
    number: Option<u64>,
    files: [Option<RecordFile>; FILE_KINDS.len()],
    info: Option<InfoFile<ProcessInfo>>,
}

impl Folder {
    fn new(as_given: PathBuf) -> Self {
        let path = std::path::absolute(&as_given).unwrap_or_else(|_| as_given.clone());
        Self { as_given, path, number: None, files: Default::default(), info: None }
    }

    /// A process claims a number by creating the list of agents under it.
    fn number(&mut self) -> io::Result<u64> {
        if let Some(number) = self.number {
            return Ok(number);
        }
        let (file, number) =
            RecordFile::create_numbered(&self.path, process::id(), FILE_KINDS[AGENTS])?;
        self.files[AGENTS] = Some(file);
        Ok(*self.number.insert(number))
    }

    fn file(&mut self, kind: usize) -> io::Result<&mut RecordFile> {
        let number = self.number()?;
        Ok(match &mut self.files[kind] {
            Some(file) => file,
            absent => {
                absent.insert(RecordFile::create_numbered(&self.path, number, FILE_KINDS[kind])?.0)
            }
        })
    }

    fn save_counts(&mut self, records: Counts, finished: bool) -> io::Result<()> {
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
                    pid: process::id(),
                    rank: identity::rank(),
                    command: identity::command_line(),
                };
                self.info = Some(info.create(&self.path, number)?);
            }
        }
        self.files.iter().flatten().try_for_each(RecordFile::check_written)
    }
}
