//! One process's run, from its first `hsa_init` to its end.

use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{env, process};

use log::warn;
use rocprof_collect::{Backend, Gpu, LoadError, Options, Recorder, config, listing, messages};
use rocprof_control::{Collector, Switch};
use rocprof_guest::{Ticker, guard, lock, os};
use rocprof_input::{Request, survey};
use rocprof_settings::tool::ToolSettings;

use crate::agents::Agents;
use crate::bridge::ffi::{self, CallData};
use crate::bridge::load_error;
use crate::calls::OpenCall;
use crate::client::Client;
use crate::counters::{self, Counters};
use crate::endings;
use crate::entry_points::with_run;
use crate::in_flight::InFlight;
use crate::kernels::Kernels;
use crate::pause::{self, Pause};
use crate::queues::{Launched, Queues};
use crate::trace::Trace;

pub struct Run {
    pub client: &'static Client,
    pub pid: u32,
    pub recorder: Recorder,
    pub agents: Agents,
    pub kernels: Kernels,
    pub counters: Counters,
    pub in_flight: Mutex<InFlight>,
    pub queues: Mutex<Queues>,
    pub pause: Pause,
    pub writes_times: bool,
    /// The buffer in which a dispatch record is put together.
    pub record_text: Mutex<Vec<u8>>,
    /// ROCr's thread for asynchronous handlers, once a kernel has ended.
    pub handler_thread: AtomicUsize,
    /// The copies that the sdk still counts as in flight, although ROCr has refused them.
    pub refused_copies: AtomicI64,
    /// The roctx calls of signal handlers that have interrupted this library.
    pub interrupting_markers: AtomicU64,
    pub tickers: Mutex<Vec<Ticker>>,
    heartbeat: Duration,
    trace: Option<Mutex<Trace>>,
}

impl Run {
    /// Prints the banner and opens the output. A process that only lists the counters ends here.
    pub fn open(client: &'static Client) -> Result<Self, LoadError> {
        ffi::bind_process().map_err(load_error)?;
        let (agents, settings) = (Agents::list().map_err(load_error)?, config::settings()?);
        let gpus = agents.gpus();
        list_if_requested(&gpus, &settings)?;

        let has_records = client.domains.dispatches;
        let request = if has_records { config::request(&settings)? } else { Request::default() };
        if request.trace.is_some() {
            return Err(LoadError::Other("thread traces need rocprofiler v1".into()));
        }
        let counters = Counters::plan(&gpus, &request, &settings)?;
        let gpus = gpus.into_iter().map(|(gpu, _)| gpu).collect();
        let options = Options {
            has_records,
            skipped_gpus: counters.skipped_gpus(),
            counter_sets: counters.rotating_sets(),
            // The sdk's exit handler would wait all the same.
            waits_at_exit: true,
            ..Options::new(&settings, request.filters, gpus)
        };
        let begin_trace =
            || Trace::begin(config::trace_settings(), &agents.of_hsa, &client.sdk_path);
        Ok(Self {
            client,
            pid: process::id(),
            recorder: Recorder::open(options, None)?,
            trace: client.domains.has_traces().then(begin_trace).map(Mutex::new),
            agents,
            kernels: Kernels::default(),
            counters,
            in_flight: Mutex::default(),
            queues: Mutex::default(),
            pause: Pause::new(client),
            writes_times: settings.timestamps.value == Some(true),
            record_text: Mutex::default(),
            handler_thread: AtomicUsize::new(0),
            refused_copies: AtomicI64::new(0),
            interrupting_markers: AtomicU64::new(0),
            tickers: Mutex::default(),
            heartbeat: settings.heartbeat.value,
        })
    }

    /// Connects the run to the switch for collection and to the endings, and starts its threads.
    pub fn start(&'static self) -> Result<(), LoadError> {
        endings::subscribe();
        self.attach_to_switch();
        ffi::take_early_markers();
        // Only now, because the sdk starts a thread for the counters, which a forked child would lack.
        self.client.counting.map(ffi::start_context).transpose().map_err(load_error)?;

        self.start_ticker("rocprof-pause", pause::REVIEW_PERIOD, |run| {
            if run.pause.review(run.backlog(&run.write_indexes(None)) > 0) {
                lock(&run.queues).resume();
            }
        });
        // Without a period, the trace's lines are written when a buffer is full.
        let flush_period = config::flush_period().filter(|period| !period.is_zero());
        if let Some(period) = flush_period.filter(|_| self.trace.is_some()) {
            self.start_ticker("rocprof-trace", period, |run| _ = run.with_trace(Trace::flush));
        }
        if !self.heartbeat.is_zero() {
            self.start_ticker("rocprof-beat", self.heartbeat, Self::print_progress);
        }
        Ok(())
    }

    fn attach_to_switch(&self) {
        let before_change = || {
            // A signal handler may have interrupted this library, which then holds its locks.
            let is_nested = guard::is_inside();
            with_run(|run| {
                let has_resumed = run.pause.before_change();
                if !is_nested {
                    has_resumed.then(|| lock(&run.queues).resume());
                    run.recorder.note_change(run);
                }
            });
        };
        let flush = || with_run(Self::write_all_so_far).unwrap_or(true);
        Collector { before_change, ..Collector::new(flush, |text| warn!("{text}")) }.attach();
        Switch::current().start_periods();
        match self.with_trace(|trace| trace.output.periods_path()) {
            None => self.recorder.record_periods(ffi::timestamp),
            Some(path) => {
                let offset = rocprof_control::record_periods(path, ffi::timestamp);
                self.with_trace(|trace| trace.markers.clock_offset = offset);
            }
        }
    }

    fn start_ticker(&self, name: &str, period: Duration, tick: fn(&'static Self)) {
        match Ticker::start(name, period, move || _ = with_run(tick)) {
            Ok(ticker) => lock(&self.tickers).push(ticker),
            Err(error) => warn!("the thread {name} cannot be started: {error}"),
        }
    }

    fn print_progress(&self) {
        let (count, outstanding) = (self.recorder.dispatch_count(), lock(&self.in_flight).count());
        os::print(messages::progress(count, outstanding, 0));
    }

    #[inline]
    pub fn on_call_end(&self, call: &CallData, begin: u64, open: Option<OpenCall>) {
        let end = ffi::timestamp();
        let launch = open.filter(|open| open.names_kernel());
        let kernel = match launch.and_then(|_| lock(&self.queues).kernel_of(call.correlation)) {
            Some(Launched::Id(id)) => Some(self.kernels.get(id)),
            Some(Launched::Object(address)) => self.kernels.at(address),
            None => None,
        };
        let number = kernel.map(|kernel| self.trace_number(&kernel));
        if let Some(signature) = self.client.calls.signature(call) {
            self.with_trace(|trace| trace.write_call(call, signature, begin..end, number));
        }
    }

    pub fn count_interrupting_marker(&self) {
        self.interrupting_markers.fetch_add(1, Relaxed);
    }

    /// Runs `work` under the trace's lock, if there is a trace.
    #[inline]
    pub fn with_trace<T>(&self, work: impl FnOnce(&mut Trace) -> T) -> Option<T> {
        self.trace.as_ref().map(|trace| work(&mut lock(trace)))
    }

    /// An error from the sdk stops the dispatch records.
    #[inline]
    pub fn ok_or_fail<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        result.inspect_err(|error| self.recorder.fail(format_args!("an sdk error: {error}"))).ok()
    }
}

fn list_if_requested(gpus: &[(Gpu, u64)], settings: &ToolSettings) -> Result<(), LoadError> {
    let requested = env::var_os(survey::VARIABLE);
    if requested.is_none() && settings.listing.value.is_none() {
        return Ok(());
    }
    let has_metrics = requested.is_none_or(|value| value != survey::GPUS_ONLY);
    let survey = counters::survey(gpus, settings, has_metrics)?;
    let Some(kind) = settings.listing.value else {
        os::print(survey.to_line());
        os::exit_without_handlers(0)
    };
    let metrics = gpus.iter().flat_map(|(gpu, _)| {
        survey.metrics[&gpu.target].iter().flatten().map(|metric| (gpu.node_id, metric))
    });
    listing::print(kind, metrics);
    listing::exit()
}
