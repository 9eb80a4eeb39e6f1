//! Makes this library a client of rocprofiler-sdk.
//!
//! The sdk takes clients only as it starts, and sees only the queues that are created after that.
//! [`register`] has the hook that starts it at the program's first use of ROCm.
#![allow(unsafe_code)]

mod api;
mod arguments;
mod callbacks;
mod exit;
pub mod register;
mod work;

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, Once, OnceLock};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, process};

use api::{Client, ClientId, Context, Sdk, kind, operation};
use arguments::Layout;
use callbacks::{as_own_calls, on_record};
use foldhash::HashMap;
use rocprof_guest::guard::{Inside, catch_panic, is_inside, uninterrupted};
use rocprof_guest::os::{at_exit, loaded_library};
use rocprof_guest::{Latch, lock, warn};
use rocprof_sdk_calls::{HsaRole, References, Runtime, guard_hips_teardown};
use work::{Token, Work};

use crate::functions::Functions;
use crate::libraries::{HIP, rocr};
use crate::session::{
    Session, Source, TIMEOUT, still_running, warn_if_failed, warn_of_unknown_function,
};
use crate::{Listener, Options};

pub const NAME: &str = "rocprofiler-sdk";

/// Version 1.0.0, as the sdk writes it.
const OLDEST_VERSION: u32 = 10_000;
/// How long a thread waits for another that is starting the sdk.
const START_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_PERIOD: Duration = Duration::from_micros(500);

static ATTACHED: OnceLock<Attached> = OnceLock::new();

pub struct Attached {
    session: Session,
    sdk: Sdk,
    /// The process that started the sdk, and so has its threads.
    pid: u32,
    has_other_client: bool,
    /// Another tool has started the sdk, so its exit is not ours to change.
    is_too_late: AtomicBool,
    /// What the sdk gave us as it started, or why it does not call us.
    services: OnceLock<Result<Services, String>>,
    has_started: Latch,
    /// The sdk has set [`register::FORCE_LOAD`] for us, and we have not removed it yet.
    must_unset_variable: AtomicBool,
    /// Indexed by the kind of callback.
    functions: [Functions<Layout>; kind::HIP as usize + 1],
    work: Mutex<Work>,
    /// Held while operations are delivered, so that they keep their order.
    delivery: Mutex<()>,
    /// HIP has given the sdk its functions.
    has_hip: AtomicBool,
    /// The number of kernels that were dispatched outside any HIP call.
    unlinked: AtomicU64,
    hsa_start: Once,
    first_work: Once,
    references: References,
}

struct Services {
    /// The context of dispatches and copies.
    work: Context,
    /// The driver's node id of each agent.
    nodes: HashMap<u64, u32>,
}

pub fn attached() -> Option<&'static Attached> {
    ATTACHED.get().filter(|attached| attached.services().is_some())
}

/// Starts the sdk at `path`, with this library as a client. It must not be too late for that.
pub fn connect(
    options: &Options,
    listener: &'static dyn Listener,
    path: &Path,
) -> Result<(), String> {
    if ATTACHED.get().is_none() {
        // The sdk's threads must not take the program's signals.
        let sdk = uninterrupted(|| Sdk::load(path))?;
        let new = Attached::new(Session::new(options, listener, path), sdk);
        if ATTACHED.set(new).is_ok() {
            uninterrupted(|| ATTACHED.get().expect("it is set").start());
        }
    }
    let attached = ATTACHED.get().expect("it is set");
    attached.has_started.wait(START_TIMEOUT);
    match attached.services.get() {
        Some(services) => services.as_ref().map(drop).map_err(String::clone),
        None => Err(format!("another thread is still starting {NAME}")),
    }
}

/// Connects in a process where [`register::Registration`] has not done so. It is called before
/// `hsa_init`, or inside it. Returns whether recording begins with this call.
pub fn connect_late(
    options: &Options,
    listener: &'static dyn Listener,
    path: &Path,
    is_in_hsa_init: bool,
) -> Result<bool, String> {
    if register::path().is_none() {
        return Err(format!(
            "there is no roctracer, and this ROCm was built without rocprofiler-register, which \
             {NAME} needs"
        ));
    }
    if !is_in_hsa_init && register::is_interposed() {
        return Ok(false);
    }
    connect(options, listener, path)?;
    if is_in_hsa_init {
        warn_if_failed("HIP's calls, kernels and copies", register::pass_on_earlier_tables());
        if loaded_library(HIP).is_some() {
            warn!("the HIP call that started ROCm is not recorded; preload the region library");
        }
    } else {
        // roctx may have been called already. If not, nothing depends on this.
        let _ = register::pass_on_earlier_tables();
    }
    Ok(true)
}

extern "C" fn configure(
    version: u32,
    _: *const c_char,
    _: u32,
    id: &mut ClientId,
) -> Option<&'static Client> {
    static CLIENT: Client = Client { size: size_of::<Client>(), initialize, finalize, data: 0 };
    if version < OLDEST_VERSION {
        let cause = format!("{NAME} has version 0.{}, and 1.0 or later is needed", version / 100);
        let _ = ATTACHED.get()?.services.set(Err(cause));
        return None;
    }
    id.name = c"rocprof-regions".as_ptr();
    Some(&CLIENT)
}

extern "C" fn initialize(_: *const c_void, _: *mut c_void) -> c_int {
    let set_up = |attached: &'static Attached| attached.services.set(attached.set_up_services());
    catch_panic(|| ATTACHED.get().map(set_up));
    if attached().is_some() { 0 } else { -1 }
}

extern "C" fn finalize(_: *mut c_void) {
    finish_at_exit();
}

/// If a signal handler has interrupted the library, its locks may be taken.
extern "C" fn finish_at_exit() {
    catch_panic(|| {
        let Some(attached) = attached().filter(|_| !is_inside()) else { return };
        attached.finish();
        if attached.session.is_own_process() {
            guard_hips_teardown(|| as_own_calls(|| rocr().wait_for_handler_thread()));
        }
    });
}

impl Attached {
    fn new(session: Session, sdk: Sdk) -> Self {
        Self {
            session,
            sdk,
            has_other_client: register::has_other_client(),
            pid: process::id(),
            services: OnceLock::new(),
            has_started: Latch::default(),
            must_unset_variable: env::var_os(register::FORCE_LOAD).is_none().into(),
            functions: Default::default(),
            work: Mutex::default(),
            delivery: Mutex::default(),
            is_too_late: false.into(),
            has_hip: false.into(),
            unlinked: 0.into(),
            hsa_start: Once::new(),
            first_work: Once::new(),
            references: References::after_start(),
        }
    }

    fn services(&self) -> Option<&Services> {
        self.services.get()?.as_ref().ok()
    }

    fn start(&self) {
        exit::guard_handlers(self.sdk.code());
        let started = self.sdk.force_configure(configure);
        self.is_too_late.store(started.is_err(), SeqCst);
        let cause = started.err().unwrap_or_else(|| format!("{NAME} did not call its client"));
        if self.services.set(Err(cause)).is_ok() || self.services().is_none() {
            self.unset_variable();
        }
        self.has_started.set();
    }

    /// Keeps the program's children from loading the sdk whatever their settings are.
    /// rocprofiler-register needs the variable only until it has passed on its first table.
    fn unset_variable(&self) {
        if self.must_unset_variable.swap(false, SeqCst) {
            // SAFETY: the C library frees nothing here, so a thread that reads the environment
            // meanwhile follows no dangling pointer.
            unsafe { env::remove_var(register::FORCE_LOAD) };
        }
    }

    fn set_up_services(&self) -> Result<Services, String> {
        let (sdk, nodes) = (&self.sdk, self.sdk.nodes()?);
        let (calls, work) = (sdk.create_context()?, sdk.create_context()?);
        sdk.follow(calls, kind::RUNTIME, &[], on_record)?;
        sdk.follow(calls, kind::CODE_OBJECT, &[operation::KERNEL_SYMBOL], on_record)?;
        sdk.follow(calls, kind::HIP, &[], on_record)?;
        warn_if_failed("roctx's ranges", sdk.follow(calls, kind::ROCTX, &[], on_record));
        warn_if_failed("HSA's calls", self.follow_hsa_calls(calls));
        warn_if_failed("kernels", sdk.follow(work, kind::DISPATCH, &[], on_record));
        warn_if_failed("copies", sdk.follow(work, kind::COPY, &[], on_record));
        sdk.start(calls)?;
        warn_if_failed("kernels and copies", sdk.start(work));
        Ok(Services { work, nodes })
    }

    fn follow_hsa_calls(&self, context: Context) -> Result<(), String> {
        let options = &self.session.options;
        let mut unknown = options.hsa_calls.clone().unwrap_or_default();
        for kind in kind::HSA {
            let mut functions = self.sdk.operations(kind);
            functions.retain(|&id| {
                let name = self.sdk.name(kind, id);
                unknown.retain(|it| *it != name);
                HsaRole::of(&name).is_some() || options.asks_for_hsa_call(&name)
            });
            if !functions.is_empty() {
                self.sdk.follow(context, kind, &functions, on_record)?;
            }
        }
        unknown.iter().for_each(|name| warn_of_unknown_function(NAME, name));
        Ok(())
    }

    /// Our thread waits until now, because a program may fork earlier and use the GPU in the child.
    fn on_hsa_start(&'static self) {
        self.hsa_start.call_once(|| {
            self.session.take_ownership();
            self.session.compare_clocks(|| self.sdk.now_ns());
            self.session.start_ticker(move || self.deliver());
            at_exit(finish_at_exit);
        });
    }

    fn on_work(&self) {
        // Exit handlers run in reverse, so this one comes before the destructors of HIP and comgr.
        self.first_work.call_once(|| at_exit(finish_at_exit));
    }

    /// A forked child may have inherited the lock from a thread that it lacks.
    fn with_work<T: Default>(&self, change: impl FnOnce(&mut Work) -> T) -> T {
        let _inside = Inside::enter();
        if self.session.is_own_process() { change(&mut lock(&self.work)) } else { T::default() }
    }

    fn deliver(&self) {
        let _one_at_a_time = lock(&self.delivery);
        self.session.deliver(|| self.sdk.now_ns(), self.with_work(Work::take_finished));
    }

    /// Returns whether the operations that have begun so far have ended in time.
    fn wait_for_work(&self) -> bool {
        let (start, last) = (Instant::now(), self.with_work(|work| work.last_token()));
        while self.with_work(|work| !work.has_ended_until(last)) {
            if start.elapsed() > TIMEOUT {
                return false;
            }
            sleep(POLL_PERIOD);
        }
        true
    }

    /// Whether the sdk's exit handlers may run. Only another client needs them, and gets them
    /// unless they would never return.
    fn must_finalize_sdk(&self) -> bool {
        let is_blocked = || is_inside() || self.with_work(|it| !it.has_ended_until(Token::MAX));
        let has_threads = self.pid == process::id() || self.session.is_own_process();
        self.is_too_late.load(SeqCst) || self.has_other_client && has_threads && !is_blocked()
    }
}

impl Source for Attached {
    fn session(&self) -> &Session {
        &self.session
    }

    fn flush(&'static self) -> bool {
        // The exit takes the ticker, and so waits for this.
        let _ticker = lock(&self.session.ticker);
        if self.session.is_finishing() {
            return true;
        }
        let has_ended = self.wait_for_work();
        self.deliver();
        has_ended
    }

    fn drain(&'static self) {
        let has_ended = self.wait_for_work();
        // The sdk then lets later work pass. Other threads may have begun some during the wait.
        self.services().inspect(|services| self.sdk.stop(services.work));
        self.with_work(|work| work.slots = Default::default());
        if !(has_ended && self.wait_for_work()) {
            warn!("GPU work in flight is not recorded: {}", still_running());
        }
        self.session.stop_ticker();
        self.deliver();
        let lacks_hip = !self.has_hip.load(SeqCst) && self.first_work.is_completed();
        if lacks_hip && loaded_library(HIP).is_some() {
            warn!(
                "no kernels or copies are recorded, because HIP has not given {NAME} its functions"
            );
        }
        if let count @ 1.. = self.unlinked.load(SeqCst) {
            warn!("{count} kernels have no launch, since they were dispatched outside a HIP call");
        }
    }
}
