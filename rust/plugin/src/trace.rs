//! A process's trace: which line each record becomes, and in which stream.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;
use std::{mem, process};

use log::warn;
use rocprof_collect::{Names, Stream, TraceOutput, config};
use rocprof_guest::identity::inherited;
use rocprof_records::details::Detail;
use rocprof_records::trace::{self as line, AsyncCopy, Call, Marker, MarkerKind, Operation};

use crate::bridge::ffi::{self, Activity, ActivityKind, Batch, CallData, CallKind, Callback};
use crate::call_text::CallText;
use crate::internal_calls::InternalCalls;
use crate::periods::PeriodFilter;

pub struct Trace {
    pub output: TraceOutput,
    pub periods: PeriodFilter,
    names: Names,
    call_text: CallText,
    basenames: bool,
    pid: u32,
    has_reported_unknown_domain: bool,
    /// The difference between these two is the number of kernels that HIP has yet to report.
    launches: u64,
    kernels: u64,
    pub internal_calls: InternalCalls,
    /// Zero means no limit.
    pub kernel_timeout: Duration,
    /// How long the wait for the GPUs at the program's end lasted, if it timed out.
    pub gave_up_after: Option<Duration>,
    pub wants_flush_rate: bool,
    /// How often roctracer delivers calls, if it does so before the exit.
    pub flush_period: Option<Duration>,
    pub is_finished: bool,
}

impl Trace {
    /// Begins a trace, or continues the one that an earlier `hsa_init` began in the same folder.
    /// Nothing here fails, because roctracer crashes without a plugin.
    pub fn begin(previous: Option<Self>) -> Self {
        let settings = config::trace_settings();
        let folder = settings.output_dir.value;
        // On standard output, lines that come during the run would mix with the program's.
        let wants_flush_rate = settings.auto_flush.value && folder.is_some();
        let mut output = TraceOutput::open(folder, previous.map(|trace| trace.output));

        let roctracer = ffi::bind_host().inspect_err(|error| warn!("{error}")).unwrap_or_default();
        if let Err(error) = write_heading(&mut output) {
            warn!("the trace has no list of agents or no begin time: {error}");
        }
        output.resume();
        let names = match settings.mangled_names.value {
            true => Names::default(),
            false => Names::demangled_beside(Path::new(OsStr::from_bytes(&roctracer))),
        };
        Self {
            output,
            periods: PeriodFilter::default(),
            names,
            call_text: CallText::new(),
            basenames: settings.basenames.value,
            pid: process::id(),
            has_reported_unknown_domain: false,
            launches: 0,
            kernels: 0,
            internal_calls: InternalCalls::default(),
            kernel_timeout: settings.kernel_timeout.value,
            gave_up_after: None,
            wants_flush_rate,
            flush_period: None,
            is_finished: false,
        }
    }

    /// Returns false if this record's stream has lost a line.
    #[inline]
    pub fn write_callback(&mut self, record: &Callback, data: &CallData) -> bool {
        if self.internal_calls.take(record) {
            return true;
        }
        let Callback { begin, end, pid, tid, id, text, .. } = *record;
        let stream = match record.kind {
            CallKind::Hip => Stream::HipCalls,
            CallKind::Hsa => Stream::HsaCalls,
            CallKind::Roctx => {
                let Some(kind) = MarkerKind::from_number(record.operation) else {
                    return self.skip_unknown(record.domain);
                };
                let marker = Marker { time: begin, pid, tid, kind, id, message: text.into() };
                return self.periods.markers.write(&marker, &mut self.output);
            }
            _ => return self.skip_unknown(record.domain),
        };
        if !self.periods.keeps_call(stream, id, begin, &mut self.output) {
            return true;
        }
        let kernel = record.has_text.then(|| {
            let name = self.names.get(text);
            if self.basenames { &*name.base } else { &*name.whole }
        });
        self.launches += u64::from(kernel.is_some() && self.call_text.is_launch(record, data));
        // The headers' formatters give the function's name as part of their text.
        let (function, arguments) = (b"", self.call_text.format(record, data));
        let call =
            Call { begin, end, pid, tid, function, arguments, kernel, correlation: Some(id) };
        let is_complete = self.output.write(stream, |out| line::write_call(out, &call));
        self.write_new_names();
        is_complete
    }

    #[inline]
    fn write_new_names(&mut self) {
        self.names.take_new(self.basenames).for_each(|detail| self.output.write_detail(&detail));
    }

    /// Writes the records to their files. Returns false if one of their streams has lost a line.
    pub fn write_batch(&mut self, mut batch: Pin<&mut Batch>) -> bool {
        let mut is_complete = true;
        loop {
            let record = ffi::next_activity(batch.as_mut());
            if record.kind == ActivityKind::End {
                // No call names the kernels of a graph, so they are first seen here.
                self.write_new_names();
                return self.output.flush() && is_complete;
            }
            is_complete &= self.write_activity(&record);
        }
    }

    #[inline]
    fn write_activity(&mut self, record: &Activity) -> bool {
        let Activity { device, queue, begin, end, correlation, name, .. } = *record;
        let (pid, launch) = (self.pid, (correlation, begin));
        match record.kind {
            ActivityKind::Kernel | ActivityKind::UnnamedKernel | ActivityKind::Operation => {
                // tblextr.py stops at an operation whose call it cannot find.
                if correlation == 0 {
                    // HIP also reports some work whose call came while collection was off.
                    if !rocprof_control::has_been_off() {
                        self.output.count_uncorrelated();
                    }
                    return true;
                }
                self.kernels += u64::from(record.kind != ActivityKind::Operation);
                if let bytes @ 1.. = record.bytes {
                    self.output.write_detail(&Detail::Copy { correlation, begin, bytes });
                }
                let name = match record.kind {
                    ActivityKind::Kernel => &self.names.get(name).base,
                    _ => name,
                };
                let operation = Operation { begin, end, device, queue, name, correlation, pid };
                let format = |out: &mut _| line::write_operation(out, &operation);
                self.periods.write_work(Stream::Operations, launch, &mut self.output, format)
            }
            ActivityKind::Copy => {
                let copy = AsyncCopy { begin, end, correlation, pid };
                let format = |out: &mut _| line::write_async_copy(out, &copy);
                self.periods.write_work(Stream::Copies, launch, &mut self.output, format)
            }
            ActivityKind::PcSample => self.output.write(Stream::PcSamples, |out| {
                line::write_pc_sample(out, device, begin, end, name);
            }),
            _ => self.skip_unknown(record.domain),
        }
    }

    /// Returns true, as AMD's plugin does, because no file has failed.
    #[cold]
    fn skip_unknown(&mut self, domain: u32) -> bool {
        self.output.count_lost();
        if !mem::replace(&mut self.has_reported_unknown_domain, true) {
            warn!("a record of domain {domain} has no trace file, and is ignored");
        }
        true
    }

    /// Writes everything out, and warns of what is missing.
    pub fn finish(&mut self) {
        self.is_finished = true;
        self.periods.write_held_back(&mut self.output);
        if let Some(waited) = self.gave_up_after.take() {
            self.count_unreported_kernels(waited);
        }
        self.output.finish();
    }

    /// Undoes [`Self::finish`], because `exec` has failed and the program goes on.
    pub fn resume(&mut self) {
        (self.is_finished, self.gave_up_after) = (false, None);
        self.output.resume();
    }

    fn count_unreported_kernels(&mut self, waited: Duration) {
        let Self { launches, kernels, kernel_timeout, .. } = *self;
        // With HSA in its domains, roctracer traces HSA's copies instead of HIP's kernels.
        let domains = inherited("ROCTRACER_DOMAIN").unwrap_or_default();
        let traces_kernels = !domains.to_string_lossy().contains("hsa");
        let missing = if traces_kernels { launches.saturating_sub(kernels) } else { 0 };
        self.output.count_undelivered(missing);
        let what = match missing {
            0 => "its records are missing".into(),
            _ => format!("{missing} of {launches} launches have no kernel in the trace"),
        };
        let advice = match waited == kernel_timeout {
            true => {
                "Raise ROCP_KERNEL_TIMEOUT, or have the program wait for the work that does finish"
            }
            false => "Have the program wait for its work before _exit or exec",
        };
        warn!("GPU work had not finished {waited:?} after the program's end, so {what}. {advice}");
    }
}

fn write_heading(output: &mut TraceOutput) -> Result<(), cxx::Exception> {
    for agent in ffi::agents()? {
        output.write_agent(agent.handle, agent.is_cpu);
    }
    output.write_begin_time(ffi::timestamp()?);
    Ok(())
}
