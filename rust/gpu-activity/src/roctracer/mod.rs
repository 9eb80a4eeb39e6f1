//! Loads roctracer, enables its callbacks and records, and shuts it down.
//!
//! Callbacks need no thread, so they are enabled as soon as ROCm is seen. The record buffer and its
//! threads wait until ROCr runs, because a program may fork before then and use the GPU in the
//! child.

mod api;
mod arguments;
mod callbacks;
mod drain;

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Once, OnceLock};

pub use api::HsaLoad;
use api::{COPY, DISPATCH, Domain, Pool, Roctracer};
pub use arguments::{LAYOUTS, Layout};
use callbacks::{Cache, on_call, on_marker, on_records};
use rocprof_guest::guard::catch_panic;
use rocprof_guest::os::{at_exit, loaded_library, with_signals_blocked};
use rocprof_guest::{lock, warn};

use crate::libraries::{self, HIP, ROCTRACER, ROCTX};
use crate::session::{Session, Source, warn_if_failed, warn_of_unknown_function};
use crate::{Listener, Options};

pub const NAME: &str = "roctracer";

static ATTACHED: OnceLock<Attached> = OnceLock::new();

pub struct Attached {
    session: Session,
    roctracer: Roctracer,
    cache: Cache,
    /// A bit for each HIP device that a thread has chosen.
    devices: AtomicU64,
    /// The path of HIP's library, once its callbacks are enabled.
    hip: OnceLock<PathBuf>,
    first_hip_call: Once,
    pool: OnceLock<Option<Pool>>,
    /// We called roctracer's `OnLoad` in ROCr's place, so we must call its `OnUnload` too.
    must_unload: AtomicBool,
}

pub fn attached() -> Option<&'static Attached> {
    ATTACHED.get()
}

extern "C" fn finish_at_exit() {
    catch_panic(|| ATTACHED.get().map(Attached::finish));
}

/// Attaches to the roctracer at `path`. Returns whether recording begins with this call.
pub fn connect(
    options: &Options,
    listener: &'static dyn Listener,
    path: &Path,
    runtime: &Path,
    load: Option<&HsaLoad>,
) -> Result<bool, String> {
    let was_loaded = loaded_library(ROCTRACER.name).is_some();
    let roctracer = Roctracer::load(path)?;
    if roctracer.is_in_use() {
        return Err("the program uses roctracer itself".into());
    }
    // roctracer looks for roctx once, so a program that loads it later must get this copy.
    let _ = libraries::find(ROCTX, runtime).map(|path| libraries::open(&path));

    let new = Attached::new(Session::new(options, listener, path), roctracer);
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
    fn new(session: Session, roctracer: Roctracer) -> Self {
        Self {
            session,
            roctracer,
            cache: Cache::default(),
            devices: 1.into(),
            hip: OnceLock::new(),
            first_hip_call: Once::new(),
            pool: OnceLock::new(),
            must_unload: false.into(),
        }
    }

    fn as_argument(&'static self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Whether HIP has been loaded since [`Self::enable_hip_calls`] last looked for it.
    pub fn has_new_hip(&self) -> bool {
        self.hip.get().is_none() && loaded_library(HIP).is_some()
    }

    fn enable_hsa_calls(&'static self) {
        let Some(names) = &self.session.options.hsa_calls else { return };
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
                None => warn_of_unknown_function(NAME, name),
            }
        }
    }

    /// Returns whether this call enabled them. roctracer looks for HIP only once, so this waits
    /// until HIP is loaded.
    pub fn enable_hip_calls(&'static self) -> bool {
        let is_new = self.hip.get().is_none()
            && loaded_library(HIP).is_some_and(|path| self.hip.set(path).is_ok());
        if is_new {
            let asked =
                self.roctracer.enable_callback(Domain::HipCalls, None, on_call, self.as_argument());
            warn_if_failed("HIP's calls", asked);
        }
        is_new
    }

    pub fn on_hsa_running(&'static self) -> Option<Pool> {
        let pool = (*self.pool.get_or_init(|| {
            self.session.take_ownership();
            let pool =
                with_signals_blocked(|| self.roctracer.open_pool(on_records, self.as_argument()));
            let pool = warn_if_failed("kernels and copies", pool)?;
            if self.session.options.hsa_copies {
                warn_if_failed(
                    "HSA's copies",
                    self.roctracer.enable_activity(Domain::HsaOperations, COPY, pool),
                );
            }
            Some(pool)
        }))?;
        if !self.session.is_own_process() || self.session.is_finishing() {
            return None;
        }
        self.compare_clocks();
        // Exit handlers run in reverse, so this comes before the destructors of what exists now.
        at_exit(finish_at_exit);
        self.session.start_ticker(move || self.tick(pool));
        Some(pool)
    }

    pub fn on_hsa_unload(&'static self) {
        if self.session.is_own_process() {
            self.stop_and_flush();
            if self.must_unload.swap(false, SeqCst) {
                self.roctracer.unload_as_tool();
            }
        }
    }

    #[inline]
    fn on_hip_call(&'static self) {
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

    fn compare_clocks(&self) {
        self.session.compare_clocks(|| self.roctracer.now_ns());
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
            self.session.stop_ticker();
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

impl Source for Attached {
    fn session(&self) -> &Session {
        &self.session
    }

    fn flush(&'static self) -> bool {
        // The exit and `hsa_shut_down` take the ticker, and so wait for this.
        let ticker = lock(&self.session.ticker);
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

    fn drain(&'static self) {
        match self.hip.get() {
            _ if self.roctracer.is_in_use() => warn!("{DISPLACED}"),
            Some(hip) if self.first_hip_call.is_completed() => self.wait_for_devices(hip),
            None if loaded_library(HIP).is_some() => warn!("{LATE_HIP}"),
            _ => {}
        }
        self.stop_and_flush();
    }
}

const LATE_HIP: &str = "HIP was loaded after hsa_init, so its first calls are not recorded";
const DISPLACED: &str =
    "GPU activity is incomplete: something else in the program stopped roctracer or took it over";
