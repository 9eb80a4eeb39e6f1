//! Streams the records for the critical trace to a temporary file, which is read back at exit.
//!
//! The file is a Perfetto trace, so the shared reader can turn it into the model. The process's own
//! trace cannot serve, because the settings may switch it or its annotations off. In this one, the
//! pid is 0 and each thread's id is its index.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_gpu_activity::ActivityRecord;
use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{error, lock};
use rocprof_model::Span;
use rocprof_perfetto::Value;
use rocprof_perfetto::live::{Annotations, Event, Lane, Owner, Process, Sequence};

use super::event::Annotate;
use super::names::Names;
use crate::category::Category;
use crate::os::output_file::{OutputFile, report_write_error};

const PROCESS: Process = Process { pid: 0, salt: 0 };
/// A batch is written at this size, however high `CRITICAL_TRACE_BUFFER_COUNT` is.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// The temporary file of a process.
pub struct CriticalFile {
    output: Mutex<Output>,
    batch_size: u64,
    next_sequence: AtomicU32,
    /// The key is the GPU and the queue.
    queues: Mutex<BTreeMap<(u32, u64), CriticalLog>>,
}

struct Output {
    path: PathBuf,
    /// `None` after a failed write, because each packet builds on those before it.
    file: Option<OutputFile>,
    batches: usize,
}

impl CriticalFile {
    /// Returns `None` after printing an error.
    pub fn create(path: &Path, batch_size: u64) -> Option<Self> {
        let created = OutputFile::create(path)
            .and_then(|mut file| file.append(PROCESS.describe("").bytes()).map(|()| file));
        let file = created.inspect_err(|error| report_write_error(path, error)).ok()?;
        Some(Self {
            output: Mutex::new(Output { path: file.path().into(), file: Some(file), batches: 0 }),
            batch_size,
            next_sequence: 0.into(),
            queues: Mutex::default(),
        })
    }

    fn new_log(&'static self, owner: Owner, name: &str) -> CriticalLog {
        let sequence =
            Sequence::new(PROCESS, self.next_sequence.fetch_add(1, Relaxed), owner, name);
        CriticalLog { file: self, sequence, names: Names::default(), count: 0, correlation: None }
    }

    pub fn thread_log(&'static self, index: u32) -> CriticalLog {
        self.new_log(Owner::Thread { tid: index as i32 }, "")
    }

    pub fn add_operation(&'static self, category: Category, record: &ActivityRecord) {
        let mut queues = lock(&self.queues);
        let new = || self.new_log(Owner::Process, &record.track_name());
        let annotate = |to: &mut Annotations| {
            to.add("corr_id", Value::Count(record.correlation));
            // The reader knows a copy by this annotation, even if its size is 0.
            record.bytes.inspect(|&bytes| to.add("bytes", Value::Count(bytes)));
        };
        let log = queues.entry((record.gpu, record.queue)).or_insert_with(new);
        log.add_slice(category, record.name.as_bytes(), record.span, [Some(&annotate), None]);
    }

    fn append(&self, batch: &[u8]) {
        let mut output = lock(&self.output);
        output.batches += 1;
        if let Some(Err(error)) = output.file.as_mut().map(|file| file.append(batch)) {
            let path = output.path.display();
            error!(
                "cannot write {path}: {error}; the critical trace covers the run only until now"
            );
            output.file.take().into_iter().for_each(OutputFile::close);
        }
    }

    /// Writes the GPU's last records and closes the file. Returns its path and how many batches it
    /// has. The threads' logs must have been flushed.
    pub fn finish(&self) -> (PathBuf, usize) {
        lock(&self.queues).values_mut().for_each(CriticalLog::flush);
        let mut output = lock(&self.output);
        output.file.take().into_iter().for_each(OutputFile::close);
        (output.path.clone(), output.batches)
    }
}

/// The records of one thread or GPU queue that have not been written yet.
pub struct CriticalLog {
    file: &'static CriticalFile,
    sequence: Sequence,
    names: Names,
    count: u64,
    /// Set while the next region to close is a call of HIP or HSA.
    pub correlation: Option<u64>,
}

impl CriticalLog {
    /// Adds a region that has closed. `annotate` is its pop's, which has a call's arguments.
    #[inline(never)]
    pub fn add_region(&mut self, category: Category, name: &[u8], span: Span, annotate: Annotate) {
        let Some(id) = self.correlation.take() else {
            return self.add_slice(category, name, span, [None, None]);
        };
        let correlate = |to: &mut Annotations| to.add("corr_id", Value::Count(id));
        self.add_slice(category, name, span, [Some(&correlate), annotate]);
    }

    fn add_slice(&mut self, category: Category, name: &[u8], span: Span, annotate: [Annotate; 2]) {
        if self.names.is_large() {
            self.names = Names::default();
        }
        let name = self.names.id(name);
        let label = self.names.label(name, category, &mut self.sequence);
        let event = |time_ns, annotate| Event { time_ns, is_stamped: false, annotate };
        self.sequence.begin(label, event(span.begin, annotate[0]));
        self.sequence.end(Lane::MAIN, event(span.end, annotate[1]));
        self.count += 1;
        if self.count >= self.file.batch_size || self.sequence.buffered() >= MAX_BATCH_BYTES {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if std::mem::take(&mut self.count) > 0 {
            uninterrupted(|| self.file.append(self.sequence.buffer().bytes()));
            self.sequence.buffer().clear();
        }
    }
}
