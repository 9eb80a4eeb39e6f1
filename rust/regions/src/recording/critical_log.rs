//! The regions, calls and operations that the path is found from. They stay in memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use foldhash::fast::FixedState;
use indexmap::IndexSet;
use rocprof_critical_path::{Call, Name, Operation, Region, Run, Span, Thread};
use rocprof_gpu_activity::{self as activity, Api};
use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{lock, warn};

/// With their analysis, these take a few gigabytes.
const MAX_RECORDS: usize = 10_000_000;
/// Names that are made up as the program runs count too: one record for so many bytes.
const NAME_BYTES_PER_RECORD: usize = 200;

#[derive(Default)]
struct Texts(IndexSet<Box<[u8]>, FixedState>);

impl Texts {
    fn id(&mut self, text: &[u8]) -> Name {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as Name
    }
}

/// Those of a process.
#[derive(Default)]
pub struct Records {
    names: Texts,
    threads: BTreeMap<u32, Thread>,
    operations: Vec<Operation>,
    pub count: usize,
    pub batches: usize,
    name_bytes: usize,
    is_full: bool,
}

impl Records {
    fn has_room(&mut self) -> bool {
        if !self.is_full && self.count + self.name_bytes / NAME_BYTES_PER_RECORD >= MAX_RECORDS {
            self.is_full = true;
            warn!(
                "the critical trace is full, at {} records, and covers the run only until now",
                self.count
            );
        }
        !self.is_full
    }

    fn name(&mut self, text: &[u8]) -> Name {
        let known = self.names.0.len();
        let name = self.names.id(text);
        self.name_bytes += (self.names.0.len() - known) * text.len();
        name
    }

    pub fn add_operation(&mut self, operation: &activity::Operation) {
        if self.has_room() {
            let name = self.name(operation.name.as_bytes());
            self.count += 1;
            self.operations.push(Operation {
                span: Span { begin: operation.begin_ns, end: operation.end_ns },
                name,
                correlation: operation.correlation,
                is_copy: operation.bytes.is_some(),
                gpu: operation.device,
                queue: operation.queue,
            });
        }
    }

    fn add_batch(&mut self, index: u32, batch: &Thread, names: &Texts) {
        if !self.has_room() {
            return;
        }
        let ids: Vec<_> = names.0.iter().map(|text| self.name(text)).collect();
        let id = |name: Name| ids[name as usize];
        let thread = self.threads.entry(index).or_default();
        thread
            .regions
            .extend(batch.regions.iter().map(|own| Region { name: id(own.name), ..*own }));
        thread.calls.extend(batch.calls.iter().map(|own| Call { name: id(own.name), ..*own }));
        self.count += batch.regions.len() + batch.calls.len();
        self.batches += 1;
    }

    /// The run, its names, and the index of each of its threads.
    pub fn into_run(mut self) -> (Run, Vec<Box<str>>, Vec<u32>) {
        self.threads.entry(0).or_default();
        let names = self.names.0.iter().map(|text| String::from_utf8_lossy(text).into()).collect();
        let (indices, threads) = self.threads.into_iter().unzip();
        (Run { threads, operations: self.operations }, names, indices)
    }
}

/// Those that one thread has not handed over yet.
pub struct Log {
    shared: &'static Mutex<Records>,
    index: u32,
    batch_size: usize,
    batch: Thread,
    names: Texts,
    /// What the next region to close really is.
    expected: Option<activity::Call>,
}

impl Log {
    pub fn new(shared: &'static Mutex<Records>, index: u32, batch_size: u64) -> Self {
        let (batch, names, expected) = Default::default();
        let batch_size = (batch_size as usize).min(MAX_RECORDS);
        Self { shared, index, batch_size, batch, names, expected }
    }

    pub fn expect_call(&mut self, call: &activity::Call) {
        self.expected = Some(*call);
    }

    #[inline(never)]
    pub fn add(&mut self, text: &[u8], begin: u64, end: u64) {
        let (name, span) = (self.names.id(text), Span { begin, end });
        match self.expected.take().filter(|call| call.name.as_bytes() == text) {
            None => self.batch.regions.push(Region { span, name }),
            // They would hide the HIP call around them.
            Some(activity::Call { api: Api::Hsa, .. }) => {}
            Some(activity::Call { correlation, role, stream, argument, .. }) => {
                self.batch.calls.push(Call { span, name, correlation, role, stream, argument });
            }
        }
        if self.batch.regions.len() + self.batch.calls.len() >= self.batch_size {
            self.submit();
        }
    }

    pub fn submit(&mut self) {
        if !self.batch.regions.is_empty() || !self.batch.calls.is_empty() {
            uninterrupted(|| lock(self.shared).add_batch(self.index, &self.batch, &self.names));
        }
        self.batch.regions.clear();
        self.batch.calls.clear();
        self.names.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_past_the_limit_are_dropped() {
        let records = Records { count: MAX_RECORDS - 2, ..Records::default() };
        let shared: &'static Mutex<Records> = Box::leak(Box::new(Mutex::new(records)));
        let mut log = Log::new(shared, 0, 1);
        (0..5).for_each(|at| log.add(b"step", at, at + 1));
        let (run, names, _) = std::mem::take(&mut *lock(shared)).into_run();
        assert_eq!((run.threads[0].regions.len(), names.len()), (2, 1));
    }
}
