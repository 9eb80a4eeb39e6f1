//! Chooses between roctracer and rocprofiler-sdk, and passes the process's events to that source.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::os::loaded_library;
use rocprof_guest::warn;

use crate::libraries::{self, HIP, HSA, ROCTRACER, SDK};
use crate::session::Source;
use crate::{HsaLoad, Listener, Options, Registration, roctracer, sdk};

/// The process's connection to roctracer or, where there is none, to rocprofiler-sdk.
pub struct Tracer;

/// Attaching has failed, and is not tried again.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

impl Tracer {
    /// Whether [`Self::start`] would do anything. This does not take the lock that the loader holds
    /// while constructors run.
    pub fn has_work() -> bool {
        match roctracer::attached() {
            Some(attached) => attached.has_new_hip(),
            None => is_undecided() && runtime().is_some(),
        }
    }

    /// Attaches if the program has loaded HIP or ROCr. It may be called again. Returns the name of
    /// the source if recording begins with this call.
    pub fn start(options: &Options, listener: &'static dyn Listener) -> Option<&'static str> {
        attach(options, listener, None)
    }

    /// For the `OnLoad` that ROCr calls in `hsa_init`, which is before roctracer reports HIP's
    /// first call.
    pub fn on_hsa_load(options: &Options, listener: &'static dyn Listener, load: &HsaLoad) {
        attach(options, listener, Some(load));
        if let Some(attached) = roctracer::attached() {
            attached.on_hsa_running();
        }
    }

    /// For the `OnUnload` that ROCr calls in `hsa_shut_down`. It may be loaded again.
    pub fn on_hsa_unload() {
        roctracer::attached().inspect(|attached| attached.on_hsa_unload());
    }

    /// Call this before a library of ROCm gives rocprofiler-register its functions. That is the
    /// last moment at which the sdk accepts a client. `options` is called only if they are needed,
    /// and returns `None` if GPU activity is switched off.
    pub fn before_registration(
        registration: &Registration,
        options: impl FnOnce() -> Option<Options>,
        listener: &'static dyn Listener,
    ) {
        if !is_undecided() || !registration.starts_sdk() {
            return;
        }
        let Some(runtime) = runtime().or_else(sdk::register::path) else { return };
        let is_traced = libraries::is_traced_by_rocprof();
        if !is_traced && libraries::find(ROCTRACER, &runtime).is_some() {
            return;
        }
        let Some(options) = options() else { return };
        let connected = match is_traced {
            true => Err(TRACED_BY_ROCPROF.into()),
            false => find_sdk(&runtime).and_then(|path| sdk::connect(&options, listener, &path)),
        };
        if let Some(cause) = connected.err().filter(|_| registration.is_for_gpu_work()) {
            give_up(&cause);
        }
    }

    /// Waits for the work in flight and delivers it, while the program goes on. Returns false if
    /// that took too long.
    pub fn flush() -> bool {
        source().filter(|source| source.session().is_own_process()).is_none_or(Source::flush)
    }

    /// Waits for the work in flight and delivers it. No operation is delivered after this.
    pub fn finish() {
        if let Some(source) = source() {
            source.finish();
            source.session().report_late_launches();
        }
    }
}

fn source() -> Option<&'static dyn Source> {
    roctracer::attached().map(|it| it as &dyn Source).or_else(|| Some(sdk::attached()?))
}

fn is_undecided() -> bool {
    source().is_none() && !HAS_FAILED.load(SeqCst)
}

fn runtime() -> Option<PathBuf> {
    loaded_library(HIP).or_else(|| loaded_library(HSA))
}

/// Another thread may have attached meanwhile.
fn give_up(cause: &str) {
    if source().is_none() && !HAS_FAILED.swap(true, SeqCst) {
        warn!("GPU activity is not recorded here: {cause}");
    }
}

/// Returns the name of the source if recording begins with this call.
///
/// Threads may race here, and the first to have loaded the source wins. None may wait long for
/// another, since the one that waits could be in a constructor, and so have the lock that loading
/// needs.
fn attach(
    options: &Options,
    listener: &'static dyn Listener,
    load: Option<&HsaLoad>,
) -> Option<&'static str> {
    if let Some(attached) = roctracer::attached() {
        return attached.enable_hip_calls().then_some(roctracer::NAME);
    }
    let runtime = runtime().filter(|_| is_undecided())?;
    // A program may link to ROCm and never use it. One that does gets here from `hsa_init`.
    let mut uses_rocm = load.is_some();
    let (name, connected) = if libraries::is_traced_by_rocprof() {
        (roctracer::NAME, Err(TRACED_BY_ROCPROF.into()))
    } else if let Some(path) = libraries::find(ROCTRACER, &runtime) {
        (roctracer::NAME, roctracer::connect(options, listener, &path, &runtime, load))
    } else {
        let is_too_late = load.is_none() && libraries::is_hsa_running();
        uses_rocm |= is_too_late;
        let connect = |path: PathBuf| match is_too_late {
            true => Err(TOO_LATE_FOR_SDK.into()),
            false => sdk::connect_late(options, listener, &path, load.is_some()),
        };
        (sdk::NAME, find_sdk(&runtime).and_then(connect))
    };
    if let Some(cause) = connected.as_ref().err().filter(|_| uses_rocm) {
        give_up(cause);
    }
    (connected == Ok(true)).then_some(name)
}

/// Call this when there is no roctracer.
fn find_sdk(runtime: &Path) -> Result<PathBuf, String> {
    libraries::find(SDK, runtime).ok_or_else(|| {
        let (roctracer, runtime, sdk) = (ROCTRACER.name, runtime.display(), SDK.name);
        format!("there is no {roctracer} beside {runtime} or in LD_LIBRARY_PATH, and no {sdk}")
    })
}

/// roctracer serves one client, so a second one would take the records from the first. The sdk
/// serves several, but a report of the run would then have each record twice.
const TRACED_BY_ROCPROF: &str = "rocprof is tracing this process, so it goes to rocprof's files";
const TOO_LATE_FOR_SDK: &str = "rocprofiler-sdk cannot be started once ROCm runs; preload the \
                                region library, or mark a region before the first HIP call";
