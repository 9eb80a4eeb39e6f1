//! Loads roctracer, enables its callbacks and records, and shuts it down.
//!
//! Callbacks need no thread, so they are enabled as soon as ROCm is seen. The record buffer and its
//! threads wait until ROCr runs, because a program may fork before then and use the GPU in the
//! child.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, Once, OnceLock};
use std::{process, ptr};

use rocprof_guest::guard::catch_panic;
use rocprof_guest::os::{at_exit, loaded_library, now_ns, with_signals_blocked};
use rocprof_guest::{Ticker, fork, lock, warn};

use crate::callbacks::{Cache, on_call, on_marker, on_records};
use crate::libraries::{self, HIP, HSA, ROCTRACER, ROCTX};
use crate::roctracer::{COPY, DISPATCH, Domain, HsaLoad, Pool, Roctracer};
use crate::{Listener, Options, drain};

/// The process's connection to roctracer.
pub struct Tracer;

static ATTACHED: OnceLock<Attached> = OnceLock::new();
/// Attaching has failed, and is not tried again.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub(crate) struct Attached {
    pub listener: &'static dyn Listener,
    pub options: Options,
    pub roctracer: Roctracer,
    /// Where roctracer is.
    pub folder: PathBuf,
    pub cache: Cache,
    /// A bit for each HIP device that a thread has chosen.
    pub devices: AtomicU64,
    /// The number of operations without usable times.
    pub untimed: AtomicU64,
    /// The number of launches since the final wait for the devices began.
    pub late_launches: AtomicU64,
    pub is_finishing: AtomicBool,
    pub is_finished: AtomicBool,
    /// The path of HIP's library, once its callbacks are enabled.
    hip: OnceLock<PathBuf>,
    first_hip_call: Once,
    pool: OnceLock<Option<Pool>>,
    ticker: Mutex<Option<Ticker>>,
    /// We called roctracer's `OnLoad` in ROCr's place, so we must call its `OnUnload` too.
    must_unload: AtomicBool,
    /// The process that has the pool's threads; 0 in one that was forked from it.
    pool_owner: AtomicU32,
}

impl Tracer {
    /// Whether [`Self::start`] would do anything. This does not take the lock that the loader holds
    /// while constructors run.
    pub fn has_work() -> bool {
        match ATTACHED.get() {
            Some(attached) => attached.hip.get().is_none() && loaded_library(HIP).is_some(),
            None => !HAS_FAILED.load(SeqCst) && runtime().is_some(),
        }
    }

    /// Attaches if the program has loaded HIP or ROCr. It may be called again. Returns whether
    /// recording begins with this call.
    pub fn start(options: &Options, listener: &'static dyn Listener) -> bool {
        attach(options, listener, None)
    }

    /// For the `OnLoad` that ROCr calls in `hsa_init`, which is before HIP's first call is traced.
    pub fn on_hsa_load(options: &Options, listener: &'static dyn Listener, load: &HsaLoad) {
        attach(options, listener, Some(load));
        if let Some(attached) = ATTACHED.get() {
            attached.on_hsa_running();
        }
    }

    /// For the `OnUnload` that ROCr calls in `hsa_shut_down`. It may be loaded again.
    pub fn on_hsa_unload() {
        if let Some(attached) = ATTACHED.get().filter(|attached| attached.is_own_process()) {
            attached.stop_and_flush();
            if attached.must_unload.swap(false, SeqCst) {
                attached.roctracer.unload_as_tool();
            }
        }
    }

    /// Waits for the work in flight and delivers it, while the program goes on. Returns false if
    /// that took too long.
    pub fn flush() -> bool {
        ATTACHED.get().filter(|attached| attached.is_own_process()).is_none_or(Attached::flush)
    }

    /// Waits for the work in flight and delivers it. No operation is delivered after this.
    pub fn finish() {
        if let Some(attached) = ATTACHED.get() {
            attached.finish();
            attached.report_late_launches();
        }
    }
}

extern "C" fn finish_at_exit() {
    catch_panic(|| ATTACHED.get().map(Attached::finish));
}

extern "C" fn disown_pool() {
    ATTACHED.get().inspect(|attached| attached.pool_owner.store(0, Relaxed));
}

fn runtime() -> Option<PathBuf> {
    loaded_library(HIP).or_else(|| loaded_library(HSA))
}

/// Returns whether recording begins with this call.
///
/// Threads may race here, and the first to have loaded roctracer wins. None may wait for another,
/// since the one that waits could be in a constructor, and so have the lock that loading needs.
fn attach(options: &Options, listener: &'static dyn Listener, load: Option<&HsaLoad>) -> bool {
    if let Some(attached) = ATTACHED.get() {
        return attached.enable_hip_calls();
    }
    let Some(runtime) = runtime().filter(|_| !HAS_FAILED.load(SeqCst)) else { return false };
    connect(options, listener, &runtime, load).unwrap_or_else(|cause| {
        // A program may link to ROCm and never use it. One that does gets here from `hsa_init`.
        if load.is_some() && !HAS_FAILED.swap(true, SeqCst) {
            warn!("GPU activity is not recorded here: {cause}");
        }
        false
    })
}

fn connect(
    options: &Options,
    listener: &'static dyn Listener,
    runtime: &Path,
    load: Option<&HsaLoad>,
) -> Result<bool, String> {
    // roctracer serves one client, and a second one would take the records from the first.
    if libraries::is_traced_by_rocprof() {
        return Err("rocprof is tracing this process, so it goes to rocprof's files".into());
    }
    let was_loaded = loaded_library(ROCTRACER).is_some();
    let path = libraries::find(ROCTRACER, runtime).ok_or_else(|| {
        format!("there is no {ROCTRACER} beside {} or in LD_LIBRARY_PATH", runtime.display())
    })?;
    let roctracer = Roctracer::load(&path)?;
    if roctracer.is_in_use() {
        return Err("the program uses roctracer itself".into());
    }
    // roctracer looks for roctx once, so a program that loads it later must get this copy.
    let _ = libraries::find(ROCTX, runtime).map(|path| libraries::open(&path));

    let new = Attached::new(options, listener, roctracer, &path);
    let is_first = ATTACHED.set(new).is_ok();
    let attached = ATTACHED.get().expect("it is set");
    let wants_hsa = options.hsa_calls.is_some() || options.hsa_copies;
    match load {
        _ if was_loaded || !wants_hsa => {}
        Some(load) => {
            attached.roctracer.load_as_tool(load);
            attached.must_unload.store(true, SeqCst);
        }
        None if is_first && attached.roctracer.now_ns().is_some() => {
            warn!("HSA's calls and copies are not recorded: the library was loaded after hsa_init")
        }
        None => {}
    }
    if is_first {
        let argument = attached.as_argument();
        let ranges = attached.roctracer.enable_callback(Domain::Roctx, None, on_marker, argument);
        warn_if_failed("roctx's ranges", ranges);
        attached.enable_hsa_calls();
    }
    Ok(attached.enable_hip_calls() || is_first)
}

impl Attached {
    fn new(
        options: &Options,
        listener: &'static dyn Listener,
        roctracer: Roctracer,
        path: &Path,
    ) -> Self {
        Self {
            listener,
            options: options.clone(),
            roctracer,
            folder: path.parent().map(PathBuf::from).unwrap_or_default(),
            cache: Cache::default(),
            devices: 1.into(),
            untimed: 0.into(),
            late_launches: 0.into(),
            is_finishing: false.into(),
            is_finished: false.into(),
            hip: OnceLock::new(),
            first_hip_call: Once::new(),
            pool: OnceLock::new(),
            ticker: Mutex::default(),
            must_unload: false.into(),
            pool_owner: 0.into(),
        }
    }

    fn as_argument(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// False until ROCr runs, and in a child that was forked after that.
    pub fn is_own_process(&self) -> bool {
        self.pool_owner.load(Relaxed) != 0
    }

    fn enable_hsa_calls(&'static self) {
        let Some(names) = &self.options.hsa_calls else { return };
        let ask = |id| {
            let asked =
                self.roctracer.enable_callback(Domain::HsaCalls, id, on_call, self.as_argument());
            warn_if_failed("HSA's calls", asked);
        };
        if names.is_empty() {
            ask(None);
        }
        for name in names {
            match self.roctracer.hsa_function(name) {
                Some(id) => ask(Some(id)),
                None => {
                    warn!("ROCTRACER_HSA_API_TYPES: this roctracer knows no HSA function {name:?}")
                }
            }
        }
    }

    /// Returns whether this call enabled them. roctracer looks for HIP only once, so this waits
    /// until HIP is loaded.
    fn enable_hip_calls(&'static self) -> bool {
        let is_new = self.hip.get().is_none()
            && loaded_library(HIP).is_some_and(|path| self.hip.set(path).is_ok());
        if is_new {
            let asked =
                self.roctracer.enable_callback(Domain::HipCalls, None, on_call, self.as_argument());
            warn_if_failed("HIP's calls", asked);
        }
        is_new
    }

    fn on_hsa_running(&'static self) -> Option<Pool> {
        let pool = (*self.pool.get_or_init(|| {
            self.pool_owner.store(process::id(), SeqCst);
            fork::in_child(disown_pool);
            let pool =
                with_signals_blocked(|| self.roctracer.open_pool(on_records, self.as_argument()));
            let pool = warn_if_failed("kernels and copies", pool)?;
            if self.options.hsa_copies {
                warn_if_failed(
                    "HSA's copies",
                    self.roctracer.enable_activity(Domain::HsaOperations, COPY, pool),
                );
            }
            Some(pool)
        }))?;
        if !self.is_own_process() || self.is_finishing.load(SeqCst) {
            return None;
        }
        self.compare_clocks();
        // Exit handlers run in reverse, so this comes before the destructors of what exists now.
        at_exit(finish_at_exit);
        let mut ticker = lock(&self.ticker);
        if ticker.is_none() {
            let tick = move || self.tick(pool);
            match Ticker::start("gpu-flush", self.options.flush_period, tick) {
                Ok(started) => *ticker = Some(started),
                Err(error) => warn!(
                    "cannot start the thread that saves GPU activity, so a kill may lose it: {error}"
                ),
            }
        }
        Some(pool)
    }

    #[inline]
    pub fn on_hip_call(&'static self) {
        self.first_hip_call.call_once(|| {
            let Some(pool) = self.on_hsa_running().filter(|_| !self.roctracer.is_in_use()) else {
                return;
            };
            for (what, operation) in [("kernels", DISPATCH), ("copies", COPY)] {
                warn_if_failed(
                    what,
                    self.roctracer.enable_activity(Domain::HipOperations, operation, pool),
                );
            }
        });
    }

    pub fn compare_clocks(&self) {
        lock(&self.cache.clock).compare(now_ns, || self.roctracer.now_ns());
    }

    fn tick(&'static self, pool: Pool) {
        self.compare_clocks();
        self.roctracer.flush(pool);
        if self.enable_hip_calls() {
            warn!("{LATE_HIP}");
        }
    }

    fn stop_and_flush(&'static self) {
        let flush = || {
            lock(&self.ticker).take().into_iter().for_each(Ticker::stop);
            self.pool
                .get()
                .copied()
                .flatten()
                .into_iter()
                .for_each(|pool| self.roctracer.flush(pool));
        };
        if let Err(cause) = drain::run_with_timeout(flush) {
            warn!("roctracer did not hand over its last records: {cause}");
        }
    }

    fn flush(&'static self) -> bool {
        // The exit and `hsa_shut_down` take the ticker, and so wait for this.
        let ticker = lock(&self.ticker);
        let Some(pool) = self.pool.get().copied().flatten().filter(|_| ticker.is_some()) else {
            return true;
        };
        let hip = self.hip.get().filter(|_| self.first_hip_call.is_completed());
        let devices = self.devices.load(SeqCst);
        let deliver = move || {
            let waited = hip.map(|hip| drain::synchronise(hip, devices));
            self.roctracer.flush(pool);
            waited.is_none_or(|waited| waited.is_ok())
        };
        drain::run_with_timeout(deliver) == Ok(true)
    }

    fn finish(&'static self) {
        if self.is_own_process() && !self.is_finishing.swap(true, SeqCst) {
            match self.hip.get() {
                _ if self.roctracer.is_in_use() => warn!("{DISPLACED}"),
                Some(hip) if self.first_hip_call.is_completed() => self.wait_for_devices(hip),
                None if loaded_library(HIP).is_some() => warn!("{LATE_HIP}"),
                _ => {}
            }
            self.stop_and_flush();
            if let untimed @ 1.. = self.untimed.load(SeqCst) {
                warn!("{untimed} kernels or copies are left out, since their times make no sense");
            }
        }
        self.is_finished.store(true, SeqCst);
    }

    /// This warns only once, because launches after finalisation are not meant to be recorded.
    fn report_late_launches(&self) {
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

    fn wait_for_devices(&self, hip: &'static Path) {
        let devices = self.devices.load(SeqCst);
        let waited = drain::run_with_timeout(move || drain::synchronise(hip, devices)).flatten();
        match waited {
            Ok(true) => {}
            Ok(false) => warn!("{DISPLACED}"),
            Err(cause) => warn!("GPU work in flight is not recorded: {cause}"),
        }
    }
}

/// `what` names the records that a failure loses.
fn warn_if_failed<T>(what: &str, result: Result<T, String>) -> Option<T> {
    result.inspect_err(|cause| warn!("{what} are not recorded: {cause}")).ok()
}

const LATE_HIP: &str = "HIP was loaded after hsa_init, so its first calls are not recorded";
const DISPLACED: &str =
    "GPU activity is incomplete: something else in the program stopped roctracer or took it over";
