//! From a kernel's dispatch or the start of a copy to their records.
//!
//! The sdk reports a start on the thread that rings the queue's doorbell, an end on ROCr's handler
//! thread, and counters on a thread of its own. None of them is ever made to wait for the GPU here.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_collect::{Dispatch, KernelCode, Selected};
use rocprof_control::Switch;
use rocprof_guest::{lock, os};
use rocprof_records::results::{Launch, Times};
use rocprof_sdk_calls::copy_name;

use crate::bridge::ffi::{self, CopyData, CounterRecord, DispatchData};
use crate::calls::{self, OpenCall};
use crate::in_flight::{PendingRecord, Work};
use crate::kernels::Kernel;
use crate::queues::Place;
use crate::run::Run;
use crate::trace::{PendingOperation, Task};

/// With a dispatch's id added, this is a correlation id that no call has.
const NO_CALL: u64 = 1 << 40;

thread_local! {
    /// The thread's latest dispatch with counters, and their config.
    static CHOSEN_COUNTERS: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
    /// The key of the copy that the thread is starting.
    static STARTING_COPY: Cell<Option<u64>> = const { Cell::new(None) };
    /// The sdk's id of the kernel that the thread is dispatching.
    pub static CURRENT_KERNEL: Cell<u64> = const { Cell::new(0) };
}

/// The config of the counters that [`Run::on_dispatch`] has just chosen, or 0.
#[inline]
pub fn counters_for(dispatch: u64) -> u64 {
    let (chosen_for, config) = CHOSEN_COUNTERS.get();
    if chosen_for == dispatch { config } else { 0 }
}

impl Run {
    #[inline]
    pub fn on_dispatch(&'static self, data: &DispatchData) {
        if self.recorder.is_closed() {
            return self.recorder.count_late_dispatch();
        }
        let (kernel, node_id) = (self.kernels.get(data.kernel), self.agents.node_id(data.agent));
        let Place { queue, index, signal, call, is_from_pause } =
            lock(&self.queues).take_kernel(data.queue, data.kernel);
        let description = kernel.description();
        let dispatch = Dispatch {
            agent: self.agents.handle(node_id),
            queue,
            launch: Launch {
                gpu_id: node_id,
                queue_id: queue.0 as u32,
                queue_index: index,
                signal,
                thread_id: data.thread,
                grid: data.grid,
                workgroup: data.workgroup,
                lds_bytes: data.lds_bytes,
                scratch_bytes: data.scratch_bytes,
                ..Launch::default()
            },
            kernel_object: kernel.object,
            kernel_name: &description.name,
            kernel_code: KernelCode(&description.descriptor),
        };
        CURRENT_KERNEL.set(data.kernel);
        let Ok(selected) = self.recorder.select_or_refuse(self, &dispatch) else { return };
        let record = selected.and_then(|selected| self.measure(selected, data.id));
        let operation = (!is_from_pause).then(|| self.kernel_operation(&kernel, data.id, call));
        let operation = operation.flatten().map(|(task, correlation)| PendingOperation {
            task,
            node_id,
            queue: queue.0 as u64,
            correlation,
        });
        // Even a kernel without a record is followed, because the sdk's exit handler waits for it.
        lock(&self.in_flight).add_kernel(data.id, Work { kernel: Some(kernel), record, operation });
    }

    /// Chooses the dispatch's counters. With nothing to wait for, its record is written at once.
    #[inline]
    fn measure(&self, selected: Selected, dispatch: u64) -> Option<PendingRecord> {
        let counters = self.ok_or_fail(self.counters.choose(&selected))?;
        if let Some((_, config)) = counters {
            CHOSEN_COUNTERS.set((dispatch, config));
        } else if !self.writes_times {
            self.recorder.write_unmeasured(&selected);
            return None;
        }
        Some(PendingRecord { selected, dispatch_ns: ffi::timestamp(), counters })
    }

    /// What the trace calls a kernel, and the id of its call. `None` if it is not traced.
    #[inline]
    fn kernel_operation(
        &self,
        kernel: &Kernel,
        dispatch: u64,
        call: Option<OpenCall>,
    ) -> Option<(Task, u64)> {
        if !self.client.domains.operations {
            return None;
        }
        let Some(call) = call else {
            let operation = || (Task::UnnamedKernel(self.trace_number(kernel)), NO_CALL + dispatch);
            return self.is_traced_without_call().then(operation);
        };
        call.is_traced.then(|| match call.transfer.filter(|_| kernel.is_hips_own()) {
            Some(name) => (Task::Transfer(name, None), call.correlation),
            None => (Task::Kernel(self.trace_number(kernel)), call.correlation),
        })
    }

    /// A kernel's number among the trace's names.
    #[inline]
    pub fn trace_number(&self, kernel: &Kernel) -> usize {
        let add = || self.with_trace(|trace| trace.add_kernel(kernel.function())).unwrap_or(0);
        *kernel.trace_number.get_or_init(add)
    }

    /// Whether GPU work that belongs to no HIP call goes into the trace of HIP, as OpenMP's may.
    fn is_traced_without_call(&self) -> bool {
        let is_wanted = self.client.has_hip.load(Relaxed) && Switch::current().is_on();
        if is_wanted && self.client.lists_hip_functions {
            self.with_trace(|trace| trace.output.count_uncorrelated());
            return false;
        }
        is_wanted
    }

    #[inline]
    pub fn on_kernel_end(&'static self, dispatch: u64, times: Range<u64>) {
        self.handler_thread.store(os::current_thread(), Relaxed);
        let taken = lock(&self.in_flight).work(dispatch).map(|work| {
            (work.record.take_if(|record| record.counters.is_none()), work.operation.take())
        });
        let Some((record, operation)) = taken else { return };
        if let Some(operation) = operation {
            self.with_trace(|trace| trace.write_operation(operation, times.clone()));
        }
        if let Some(record) = record {
            self.write_record(&record, times, &[]);
        }
        lock(&self.in_flight).finish_report(dispatch);
    }

    #[inline]
    pub fn on_counters(&'static self, dispatch: u64, times: Range<u64>, values: &[CounterRecord]) {
        let record = lock(&self.in_flight).work(dispatch).and_then(|work| work.record.take());
        if let Some(record) = record {
            self.write_record(&record, times, values);
        }
        lock(&self.in_flight).finish_report(dispatch);
    }

    #[inline]
    fn write_record(
        &'static self,
        record: &PendingRecord,
        times: Range<u64>,
        values: &[CounterRecord],
    ) {
        let PendingRecord { selected, dispatch_ns: dispatch, counters } = record;
        let Range { start: begin, end } = times;
        // The sdk gives no times if it could not read them.
        let times = (self.writes_times && end != 0).then(|| Times {
            dispatch: *dispatch,
            begin,
            end,
            complete: ffi::timestamp(),
        });
        let text = &mut *lock(&self.record_text);
        text.clear();
        selected.write_line(text, times);
        let write = |chosen| self.counters.write(selected, chosen, values, text);
        if self.ok_or_fail(counters.map_or(Ok(()), write)).is_some() {
            self.recorder.write_batched(text);
        }
    }

    /// Returns the key of the copy. Even one without a line is followed, for the sdk's exit handler.
    pub fn on_copy(&self, copy: &CopyData) -> u64 {
        let operation = self.copy_operation(copy);
        let key = lock(&self.in_flight).add_copy(operation);
        STARTING_COPY.set(Some(key));
        key
    }

    /// The sdk announces a copy before ROCr has accepted it, and never takes that back. On MI200, HIP
    /// asks for copy engines that ROCr refuses, and then copies with a kernel.
    pub fn on_copy_result(&self, is_started: bool) {
        if let Some(key) = STARTING_COPY.take().filter(|_| !is_started) {
            lock(&self.in_flight).finish_report(key);
            self.refused_copies.fetch_add(1, Relaxed);
        }
    }

    fn copy_operation(&self, copy: &CopyData) -> Option<PendingOperation> {
        let (task, call) = match self.client.domains.copies {
            true => (Task::HsaCopy, calls::hsa_call()),
            false => {
                let name = copy_name(copy.is_from_host, copy.is_to_host);
                (Task::Transfer(name, Some(copy.bytes)), calls::hip_call())
            }
        };
        let is_traced = match (call, task) {
            (Some(call), _) => call.is_traced,
            (None, Task::HsaCopy) => Switch::current().is_on(),
            (None, _) => self.is_traced_without_call(),
        };
        let correlation =
            is_traced.then(|| call.map_or(copy.correlation, |call| call.correlation))?;
        let node_id =
            self.agents.node_id(if copy.is_from_host { copy.destination } else { copy.source });
        // A copy engine has none of HSA's queues.
        Some(PendingOperation { task, node_id, queue: 0, correlation })
    }

    pub fn on_copy_end(&self, key: u64, times: Range<u64>) {
        let operation = lock(&self.in_flight).work(key).and_then(|work| work.operation.take());
        if let Some(operation) = operation {
            self.with_trace(|trace| trace.write_operation(operation, times));
        }
        lock(&self.in_flight).finish_report(key);
    }
}
