//! A process's trace: which line each record becomes, and in which stream.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;
use std::{env, mem, process};

use rocprof_comgr::Comgr;
use rocprof_guest::identity::inherited;
use rocprof_records::process_info::Counts;
use rocprof_records::trace::{self as line, AsyncCopy, Call, Marker, MarkerKind, Operation};
use rocprof_settings::Table;
use rocprof_settings::plugin::PluginSettings;

use crate::bridge::ffi::{self, Activity, ActivityKind, Batch, CallData, CallKind, Callback};
use crate::call_text::CallText;
use crate::names::Names;
use crate::output::{Output, Stream};
use crate::own_calls::OwnCalls;
use crate::warn;

pub struct Trace {
    output: Output,
    names: Names,
    call_text: CallText,
    basenames: bool,
    pid: u32,
    foreign_reported: bool,
    /// What the user has been told of.
    reported: Counts,
    launches: u64,
    kernels: u64,
    /// The launches that are counted as lost because HIP has not reported their kernels.
    unreported_kernels: u64,
    pub own_calls: OwnCalls,
    /// Zero is no limit.
    pub kernel_timeout: Duration,
    /// How long the wait for the GPUs at the program's end lasted, if it ran out.
    pub gave_up_after: Option<Duration>,
    pub wants_flush_rate: bool,
    /// How often roctracer delivers calls, if it does so before the exit.
    pub flush_period: Option<Duration>,
    pub is_finished: bool,
}

impl Trace {
    /// Begins a trace, or continues the one that an earlier `hsa_init` began in the same folder.
    /// Nothing here fails, because roctracer crashes without a plugin.
    pub fn begin(earlier: Option<Self>) -> Self {
        let settings = settings();
        let folder = settings.output_dir.value;
        // On standard output, lines that come during the run would mix with the program's.
        let wants_flush_rate = settings.auto_flush.value && folder.is_some();
        let earlier = earlier.filter(|earlier| earlier.output.folder() == folder.as_deref());
        let mut output = earlier.map_or_else(|| Output::new(folder), |earlier| earlier.output);

        let roctracer = ffi::bind_host().inspect_err(|error| warn(error)).unwrap_or_default();
        if let Err(error) = write_heading(&mut output) {
            warn(format_args!("the trace has no list of agents or no begin time: {error}"));
        }
        output.account(false);
        let demangler = if settings.mangled_names.value { None } else { demangler(&roctracer) };
        Self {
            reported: output.counts,
            output,
            names: Names::new(demangler),
            call_text: CallText::new(),
            basenames: settings.basenames.value,
            pid: process::id(),
            foreign_reported: false,
            launches: 0,
            kernels: 0,
            unreported_kernels: 0,
            own_calls: OwnCalls::default(),
            kernel_timeout: settings.kernel_timeout.value,
            gave_up_after: None,
            wants_flush_rate,
            flush_period: None,
            is_finished: false,
        }
    }

    /// False if this record's stream has lost any.
    #[inline]
    pub fn write_callback(&mut self, record: &Callback, data: &CallData) -> bool {
        if self.own_calls.take(record) {
            return true;
        }
        let Callback { begin, end, pid, tid, id, text, .. } = *record;
        let stream = match record.kind {
            CallKind::Hip => Stream::HipCalls,
            CallKind::Hsa => Stream::HsaCalls,
            CallKind::Roctx => {
                let Some(kind) = MarkerKind::from_number(record.operation) else {
                    return self.leave_out(record.domain);
                };
                let marker = Marker { time: begin, pid, tid, kind, id, message: text.into() };
                return self.output.write(Stream::Roctx, |out| line::write_marker(out, &marker));
            }
            _ => return self.leave_out(record.domain),
        };
        let kernel = record.has_text.then(|| {
            let name = self.names.get(text);
            if self.basenames { &*name.base } else { &*name.whole }
        });
        let (function, arguments) = self.call_text.of(record, data);
        // The calls that put a kernel into a graph name it too.
        self.launches += u64::from(kernel.is_some() && !function.starts_with(b"hipGraph"));
        let call =
            Call { begin, end, pid, tid, function, arguments, kernel, correlation: Some(id) };
        self.output.write(stream, |out| line::write_call(out, &call))
    }

    /// False if a stream of these records has lost any. They are in their files on return.
    pub fn write_batch(&mut self, mut batch: Pin<&mut Batch>) -> bool {
        let mut is_sound = true;
        loop {
            let record = ffi::next_activity(batch.as_mut());
            if record.kind == ActivityKind::End {
                return is_sound & self.flush();
            }
            is_sound &= self.write_activity(&record);
        }
    }

    #[inline]
    fn write_activity(&mut self, record: &Activity) -> bool {
        let Activity { device, queue, begin, end, correlation, name, .. } = *record;
        let pid = self.pid;
        match record.kind {
            // tblextr.py stops at an operation whose call it cannot find.
            ActivityKind::Kernel | ActivityKind::Operation if correlation == 0 => {
                self.output.counts.uncorrelated += 1;
                true
            }
            ActivityKind::Kernel | ActivityKind::Operation => {
                let is_kernel = record.kind == ActivityKind::Kernel || name == b"KernelExecution";
                self.kernels += u64::from(is_kernel);
                let name = match record.kind {
                    ActivityKind::Kernel => &self.names.get(name).base,
                    _ => name,
                };
                let operation = Operation { begin, end, device, queue, name, correlation, pid };
                self.output.write(Stream::Operations, |out| line::write_operation(out, &operation))
            }
            ActivityKind::Copy => {
                let copy = AsyncCopy { begin, end, correlation, pid };
                self.output.write(Stream::Copies, |out| line::write_async_copy(out, &copy))
            }
            ActivityKind::PcSample => self.output.write(Stream::PcSamples, |out| {
                line::write_pc_sample(out, device, begin, end, name);
            }),
            _ => self.leave_out(record.domain),
        }
    }

    /// Returns true, as AMD's plugin does: no file has failed.
    #[cold]
    fn leave_out(&mut self, domain: u32) -> bool {
        self.output.counts.lost += 1;
        if !mem::replace(&mut self.foreign_reported, true) {
            warn(format_args!("a record of domain {domain} has no trace file, and is ignored"));
        }
        true
    }

    /// False if a line that was waiting is lost.
    pub fn flush(&mut self) -> bool {
        self.output.flush()
    }

    /// Writes everything out, and says what is missing that it has not said before.
    pub fn finish(&mut self) {
        self.is_finished = true;
        if let Some(waited) = self.gave_up_after.take() {
            self.count_unreported_kernels(waited);
        }
        self.output.account(true);
        let counts = self.output.counts;
        let reported = mem::replace(&mut self.reported, counts);
        if counts.lost > reported.lost {
            let delivered = counts.written + counts.uncorrelated + counts.lost;
            warn(format_args!("{} of {delivered} trace records are lost", counts.lost));
        }
        if counts.uncorrelated > reported.uncorrelated {
            warn(format_args!(
                "{} GPU operations belong to no traced HIP call, and are left out",
                counts.uncorrelated
            ));
        }
    }

    /// Takes back `finish`, because `exec` has failed and the program goes on.
    pub fn resume(&mut self) {
        let unreported = mem::take(&mut self.unreported_kernels);
        self.output.counts.lost -= unreported;
        self.reported.lost -= unreported;
        (self.is_finished, self.gave_up_after) = (false, None);
        self.output.account(false);
    }

    fn count_unreported_kernels(&mut self, waited: Duration) {
        let Self { launches, kernels, kernel_timeout, .. } = *self;
        // roctracer does not trace HIP's kernels beside HSA's copies.
        let domains = inherited("ROCTRACER_DOMAIN").unwrap_or_default();
        let traces_kernels = !domains.to_string_lossy().contains("hsa");
        let missing = if traces_kernels { launches.saturating_sub(kernels) } else { 0 };
        self.unreported_kernels += missing;
        self.output.counts.lost += missing;
        self.reported.lost += missing;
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
        warn(format_args!(
            "GPU work had not finished {waited:?} after the program's end, so {what}. {advice}"
        ));
    }
}

fn settings() -> PluginSettings {
    let mut settings = PluginSettings::default();
    for error in settings.apply_each_variable(|name| env::var_os(name)) {
        warn(format_args!("{error}; it is ignored"));
    }
    settings
}

fn write_heading(output: &mut Output) -> Result<(), cxx::Exception> {
    for agent in ffi::agents()? {
        output.write(Stream::Agents, |out| line::write_agent(out, agent.handle, agent.is_cpu));
    }
    let now = ffi::timestamp()?;
    output.write(Stream::BeginTime, |out| line::write_begin_time(out, now));
    Ok(())
}

/// Loaded now, since most records come at exit, after the destructors of what was loaded later.
fn demangler(roctracer: &[u8]) -> Option<Comgr> {
    let folder = Path::new(OsStr::from_bytes(roctracer)).parent().unwrap_or("".as_ref());
    let explain = |error| {
        let cause = rocprof_text::cause(error);
        warn(format_args!("kernel names stay mangled, because comgr cannot be loaded: {cause}"));
    };
    Comgr::load(folder).map_err(explain).ok()
}
