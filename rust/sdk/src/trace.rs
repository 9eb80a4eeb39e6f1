//! A process's trace: which line each call, marker, kernel and copy becomes.

use std::ops::Range;
use std::path::Path;
use std::process;

use rocprof_collect::{AgentInfo, MarkerFilter, Names, Stream, TraceOutput};
use rocprof_records::details::Detail;
use rocprof_records::trace::{self as line, AsyncCopy, Call, Marker, MarkerKind, Operation};
use rocprof_settings::plugin::PluginSettings;

use crate::bridge::ffi::{self, CallData, MarkerData};
use crate::calls;
use crate::signature::Signature;

/// What a GPU does for a traced call.
#[derive(Clone, Copy)]
pub enum Task {
    /// The kernel with this number among the trace's names.
    Kernel(usize),
    /// The same, where no call has its whole name and the line must have it.
    UnnamedKernel(usize),
    /// One of HIP's copies or fills, with its name and, if that is known, its bytes.
    Transfer(&'static str, Option<u64>),
    /// A copy in a trace of HSA.
    HsaCopy,
}

/// The line of a kernel or a copy, but for its times.
#[derive(Clone, Copy)]
pub struct PendingOperation {
    pub task: Task,
    pub node_id: u32,
    pub queue: u64,
    pub correlation: u64,
}

pub struct Trace {
    pub output: TraceOutput,
    pub markers: MarkerFilter,
    names: Names,
    basenames: bool,
    pid: u32,
    arguments: Vec<u8>,
}

impl Trace {
    /// `sdk` is the path of the sdk's library.
    pub fn begin(settings: PluginSettings, agents: &[AgentInfo], sdk: &Path) -> Self {
        let mut output = TraceOutput::open(settings.output_dir.value, None);
        agents.iter().for_each(|agent| output.write_agent(agent.handle, agent.is_cpu));
        output.write_begin_time(ffi::timestamp());
        output.resume();
        let is_mangled = settings.mangled_names.value;
        Self {
            output,
            markers: MarkerFilter::default(),
            names: if is_mangled { Names::default() } else { Names::demangled_beside(sdk) },
            basenames: settings.basenames.value,
            pid: process::id(),
            arguments: Vec::new(),
        }
    }

    /// The number of a kernel among the names.
    pub fn add_kernel(&mut self, mangled: &[u8]) -> usize {
        let number = self.names.number(mangled);
        self.names.take_new(self.basenames).for_each(|detail| self.output.write_detail(&detail));
        number
    }

    #[inline]
    pub fn write_call(
        &mut self,
        call: &CallData,
        signature: &Signature,
        times: Range<u64>,
        kernel: Option<usize>,
    ) {
        self.arguments.clear();
        let formatted =
            || ffi::parameters(call.api, call.function, call.payload).unwrap_or_default();
        signature.write(&mut self.arguments, call.payload, formatted);
        let name = kernel.map(|number| &self.names[number]);
        let line = Call {
            begin: times.start,
            end: times.end,
            pid: self.pid,
            tid: call.thread,
            function: &signature.function,
            arguments: &self.arguments,
            kernel: name.map(|name| if self.basenames { &*name.base } else { &*name.whole }),
            correlation: Some(call.correlation),
        };
        self.output.write(calls::stream(call.api), |out| line::write_call(out, &line));
    }

    pub fn write_marker(&mut self, data: &MarkerData) {
        let MarkerData { thread: tid, time, id, message, .. } = *data;
        let Some(kind) = MarkerKind::from_number(data.kind) else {
            return self.output.count_lost();
        };
        let marker = Marker { time, pid: self.pid, tid, kind, id, message: message.into() };
        self.markers.write(&marker, &mut self.output);
    }

    #[inline]
    pub fn write_operation(&mut self, pending: PendingOperation, times: Range<u64>) {
        let PendingOperation { task, node_id: device, queue, correlation } = pending;
        let (Range { start: begin, end }, pid) = (times, self.pid);
        let name = match task {
            Task::Kernel(number) => &*self.names[number].base,
            Task::UnnamedKernel(number) if self.basenames => &self.names[number].base,
            Task::UnnamedKernel(number) => &self.names[number].whole,
            Task::Transfer(name, bytes) => {
                if let Some(bytes) = bytes {
                    self.output.write_detail(&Detail::Copy { correlation, begin, bytes });
                }
                name.as_bytes()
            }
            Task::HsaCopy => {
                let copy = AsyncCopy { begin, end, correlation, pid };
                self.output.write(Stream::Copies, |out| line::write_async_copy(out, &copy));
                return;
            }
        };
        let operation = Operation { begin, end, device, queue, name, correlation, pid };
        self.output.write(Stream::Operations, |out| line::write_operation(out, &operation));
    }

    /// Writes all lines so far. Returns false if one of them is lost.
    pub fn flush(&mut self) -> bool {
        self.markers.write_held_back(&mut self.output);
        self.output.flush()
    }

    /// Marks the trace as complete, and warns of what is missing.
    pub fn finish(&mut self) {
        self.flush();
        self.output.finish();
    }
}
