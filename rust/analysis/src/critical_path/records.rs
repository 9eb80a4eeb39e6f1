//! The rows of a run that one process's path is found from.

use foldhash::HashMap;
use rocprof_model::{Api, Call, Operation, RangeKind, Run, Span, Work};

pub struct Records<'a> {
    pub run: &'a Run,
    /// The main thread comes first, and then the others in order of id.
    pub threads: Vec<Thread>,
    /// The index in `threads` of each thread's id.
    places: HashMap<u32, u32>,
    /// The rows of HIP's kernels and copies. Barriers only wait, and the calls say what for.
    pub operations: Vec<u32>,
}

/// Rows of the run's tables, in ascending order.
#[derive(Default)]
pub struct Thread {
    pub id: u32,
    pub ranges: Vec<u32>,
    /// MPI's and RCCL's calls count as ranges, because nothing says what they waited for.
    pub mpi_calls: Vec<u32>,
    /// HIP's calls. HSA's are left out, because they would hide the HIP calls around them.
    pub calls: Vec<u32>,
}

/// A thread's index in [`Records::threads`], and a call's index in that thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId {
    pub thread: u32,
    pub call: u32,
}

impl<'a> Records<'a> {
    /// Records that end before they begin are left out.
    pub fn of_each_process(run: &'a Run) -> Vec<Self> {
        let new = |_| Self { run, threads: vec![], places: HashMap::default(), operations: vec![] };
        let mut all: Vec<_> = run.processes.iter().map(new).collect();
        for (row, call) in run.calls.numbered() {
            if call.api != Api::Hsa && call.span.duration().is_some() {
                let thread = all[call.process as usize].thread(call.thread);
                if call.api == Api::Hip { &mut thread.calls } else { &mut thread.mpi_calls }
                    .push(row);
            }
        }
        for (row, range) in run.ranges.numbered() {
            let is_frame = matches!(range.kind, RangeKind::Pushed | RangeKind::Operator);
            if is_frame && range.span.duration().is_some() {
                all[range.process as usize].thread(range.thread).ranges.push(row);
            }
        }
        for (row, operation) in run.operations.numbered() {
            let is_work = operation.api == Api::Hip && operation.work != Work::Barrier;
            if is_work && operation.is_measured() && operation.span.nanoseconds() > 0 {
                all[operation.process as usize].operations.push(row);
            }
        }
        for (records, process) in all.iter_mut().zip(&run.processes) {
            if process.thread_names.contains_key(&process.pid) {
                records.thread(process.pid);
            }
            records.threads.sort_by_key(|thread| (thread.id != process.pid, thread.id));
            records.places = records.threads.iter().map(|thread| thread.id).zip(0..).collect();
        }
        all
    }

    fn thread(&mut self, id: u32) -> &mut Thread {
        let place = *self.places.entry(id).or_insert_with(|| {
            self.threads.push(Thread { id, ..Thread::default() });
            self.threads.len() as u32 - 1
        });
        &mut self.threads[place as usize]
    }

    /// A call's row in the run.
    #[inline]
    pub fn row_of(&self, id: CallId) -> u32 {
        self.threads[id.thread as usize].calls[id.call as usize]
    }

    #[inline(always)]
    pub fn call(&self, id: CallId) -> Call {
        self.run.calls.get(self.row_of(id))
    }

    /// The operation at an index into [`Self::operations`].
    #[inline(always)]
    pub fn operation(&self, at: u32) -> Operation {
        self.run.operations.get(self.operations[at as usize])
    }

    #[inline]
    pub fn span_of(&self, operation: u32) -> Span {
        self.operation(operation).span
    }

    /// The call that launched an operation.
    pub fn launch_of(&self, operation: u32) -> Option<CallId> {
        let Operation { thread, call, .. } = self.operation(operation);
        let thread = *self.places.get(&thread?)?;
        let call = self.threads[thread as usize].calls.binary_search(&call?).ok()?;
        Some(CallId { thread, call: call as u32 })
    }
}
