//! The part of recording that is the same for roctracer and for rocprofiler-sdk.

use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use rocprof_comgr::Comgr;
use rocprof_guest::os::now_ns;
use rocprof_guest::{Ticker, fork, lock, warn};
use rocprof_model::{Api, Span};

use crate::clock::Clock;
use crate::{ActivityRecord, ApiCallback, Listener, Options};

/// The longest wait for work in flight. A kernel that never ends must not keep the process alive.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// The name of each of HSA's copies, as in omnitrace.
pub const HSA_COPY: &str = "async-copy";

/// The process in which ROCr runs. It is 0 until then, and in a child that was forked after that.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// A library of ROCm that reports calls and work.
pub trait Source: Sync {
    fn session(&self) -> &Session;
    /// Waits for the work in flight and delivers it. Returns false if that took too long.
    fn flush(&'static self) -> bool;
    /// Delivers the last records, and warns of any that are missing. It is called at most once.
    fn drain(&'static self);

    fn finish(&'static self) {
        let session = self.session();
        if session.is_own_process() && !session.is_finishing.swap(true, SeqCst) {
            self.drain();
            if let untimed @ 1.. = session.untimed.load(SeqCst) {
                warn!("{untimed} kernels or copies are left out, since their times make no sense");
            }
        }
        session.is_finished.store(true, SeqCst);
    }
}

/// What an operation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label<Name> {
    /// A kernel, with its mangled name.
    Kernel(Name),
    /// A copy or fill, with its kind and its size. The size is 0 if it is unknown.
    Copy(&'static str, u64),
}

/// An [`ActivityRecord`] before its name is demangled and its times are converted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation<Name> {
    pub api: Api,
    pub label: Label<Name>,
    pub correlation: u64,
    /// On the source's clock.
    pub begin_ns: u64,
    pub end_ns: u64,
    pub gpu: u32,
    pub queue: u64,
}

impl<Name> Operation<Name> {
    /// An operation whose times, GPU and queue are 0.
    pub fn untimed(api: Api, label: Label<Name>, correlation: u64) -> Self {
        Self { api, label, correlation, begin_ns: 0, end_ns: 0, gpu: 0, queue: 0 }
    }
}

pub struct Session {
    pub listener: &'static dyn Listener,
    pub options: Options,
    pub ticker: Mutex<Option<Ticker>>,
    /// Where the source's library is.
    folder: PathBuf,
    clock: Mutex<Clock>,
    demangler: OnceLock<Option<Comgr>>,
    demangled: Mutex<HashMap<Box<[u8]>, Box<str>>>,
    /// The number of operations without usable times.
    untimed: AtomicU64,
    /// The number of launches since the final wait for the devices began.
    late_launches: AtomicU64,
    is_finishing: AtomicBool,
    is_finished: AtomicBool,
}

impl Session {
    pub fn new(options: &Options, listener: &'static dyn Listener, library: &Path) -> Self {
        Self {
            listener,
            options: options.clone(),
            ticker: Mutex::default(),
            folder: library.parent().map(PathBuf::from).unwrap_or_default(),
            clock: Mutex::default(),
            demangler: OnceLock::new(),
            demangled: Mutex::default(),
            untimed: 0.into(),
            late_launches: 0.into(),
            is_finishing: false.into(),
            is_finished: false.into(),
        }
    }

    /// Notes that ROCr runs in this process. Call it once.
    pub fn take_ownership(&self) {
        extern "C" fn disown() {
            OWNER.store(0, Relaxed);
        }
        OWNER.store(process::id(), SeqCst);
        fork::in_child(disown);
    }

    /// False until ROCr runs, and in a child that was forked after that.
    pub fn is_own_process(&self) -> bool {
        OWNER.load(Relaxed) != 0
    }

    pub fn is_finishing(&self) -> bool {
        self.is_finishing.load(SeqCst)
    }

    /// Has `tick` called in every flush period, unless a thread does so already.
    pub fn start_ticker(&self, tick: impl Fn() + Send + 'static) {
        let mut ticker = lock(&self.ticker);
        if ticker.is_none() {
            match Ticker::start("gpu-flush", self.options.flush_period, tick) {
                Ok(started) => *ticker = Some(started),
                Err(error) => warn!(
                    "cannot start the thread that saves GPU activity, so a kill may lose it: {error}"
                ),
            }
        }
    }

    pub fn stop_ticker(&self) {
        lock(&self.ticker).take().into_iter().for_each(Ticker::stop);
    }

    /// This runs on the program's thread, with no lock held. The thread that delivers records must
    /// not load anything: a library's constructor may hold the loader's lock while it waits for the
    /// GPU.
    #[inline]
    pub fn load_demangler(&self) {
        if self.demangler.get().is_none() {
            let _ = self.demangler.set(Comgr::load(&self.folder).ok());
        }
    }

    #[inline]
    pub fn call_begins(&self, call: &ApiCallback) {
        if call.api == Api::Hip && call.may_launch && self.is_finishing.load(Relaxed) {
            self.late_launches.fetch_add(1, Relaxed);
        }
        self.listener.call_begins(call);
    }

    /// `source_ns` reads the source's clock.
    pub fn compare_clocks(&self, source_ns: impl Fn() -> Option<u64>) {
        lock(&self.clock).compare(now_ns, source_ns);
    }

    /// Passes finished operations to the listener.
    pub fn deliver<Name: AsRef<[u8]>>(
        &self,
        source_ns: impl Fn() -> Option<u64>,
        operations: impl IntoIterator<Item = Operation<Name>>,
    ) {
        // By now, the exit may have destroyed ROCr and comgr.
        if self.is_finished.load(Relaxed) {
            return;
        }
        self.compare_clocks(source_ns);
        let (clock, mut demangled) = (lock(&self.clock), lock(&self.demangled));
        for Operation { api, label, correlation, begin_ns, end_ns, gpu, queue } in operations {
            let times = clock.to_host(begin_ns).zip(clock.to_host(end_ns));
            let Some((begin, end)) = times.filter(|(begin, end)| begin_ns > 0 && begin <= end)
            else {
                self.untimed.fetch_add(1, Relaxed);
                continue;
            };
            let (name, bytes) = match label {
                Label::Kernel(mangled) => (self.demangle(mangled.as_ref(), &mut demangled), None),
                Label::Copy(kind, bytes) => (kind, Some(bytes)),
            };
            let span = Span { begin, end };
            let record = ActivityRecord { api, name, correlation, span, gpu, queue, bytes };
            self.listener.operation(&record);
        }
    }

    /// Without comgr, names stay as they came.
    fn demangle<'a>(&self, mangled: &[u8], known: &'a mut HashMap<Box<[u8]>, Box<str>>) -> &'a str {
        if !known.contains_key(mangled) {
            let demangler = self.demangler.get().and_then(Option::as_ref);
            let demangled = demangler.and_then(|comgr| comgr.demangle(mangled));
            let name = String::from_utf8_lossy(demangled.as_deref().unwrap_or(mangled)).into();
            known.insert(mangled.into(), name);
        }
        &known[mangled]
    }

    /// This warns only once, because launches after finalisation are not meant to be recorded.
    pub fn report_late_launches(&self) {
        static REPORT: Once = Once::new();
        if self.is_own_process() {
            REPORT.call_once(|| {
                if let count @ 1.. = self.late_launches.load(SeqCst) {
                    warn!(
                        "{count} launches came while the process was ending, so their kernels and \
                         copies may be missing"
                    );
                }
            });
        }
    }
}

/// `what` names the records that a failure loses.
pub fn warn_if_failed<T>(what: &str, result: Result<T, String>) -> Option<T> {
    result.inspect_err(|cause| warn!("{what} are not recorded: {cause}")).ok()
}

/// For a name in [`Options::hsa_calls`] that `source` does not have.
pub fn warn_of_unknown_function(source: &str, name: &str) {
    warn!("ROCTRACER_HSA_API_TYPES: this {source} knows no HSA function {name:?}");
}

/// Why a wait of [`TIMEOUT`] has failed.
pub fn still_running() -> String {
    format!("it was still running after {} s", TIMEOUT.as_secs())
}
