//! The callbacks that roctracer calls. Each gets the [`Attached`] that it was registered with.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use foldhash::HashMap;
use rocprof_comgr::Comgr;
use rocprof_guest::guard::catch_panic;
use rocprof_guest::lock;
use rocprof_model::{Api, Role, Span};

use crate::arguments::{Layout, Streams, Words};
use crate::clock::Clock;
use crate::roctracer::{DISPATCH, Domain, Record, text};
use crate::tracer::Attached;
use crate::{ActivityRecord, ApiCallback, Marker, drain};

/// HIP has some 450 functions, and HSA 200.
const MAX_FUNCTIONS: usize = 4096;
const LAUNCH_WORDS: [&str; 5] = ["Launch", "Memcpy", "Memset", "Prefetch", "memory_async_copy"];
/// These are not recorded: the compiler puts them around every `<<<>>>`.
const HIDDEN_FUNCTIONS: [&str; 2] = ["__hipPushCallConfiguration", "__hipPopCallConfiguration"];

/// The start of `hip_api_data_t` and of `hsa_api_data_t`.
#[repr(C)]
struct CallData {
    correlation: u64,
    /// 0 on entry, and 1 on return.
    phase: u32,
    arguments: Words,
}

#[repr(C)]
struct MarkerData {
    message: *const c_char,
    id: u64,
}

struct Function {
    call: ApiCallback,
    layout: Layout,
    is_shown: bool,
}

type Functions = Box<[OnceLock<Box<Function>>]>;

/// What the callbacks have looked up so far.
pub struct Cache {
    /// Indexed by API and function id. Ids differ between releases, so roctracer is asked for each
    /// name.
    functions: [Functions; 2],
    streams: Streams,
    pub clock: Mutex<Clock>,
    names: Mutex<Names>,
    /// Set by [`Attached::load_demangler`].
    demangler: OnceLock<Option<Comgr>>,
}

#[derive(Default)]
struct Names {
    kernels: HashMap<Box<[u8]>, Box<str>>,
    copies: HashMap<u32, Box<str>>,
}

impl Default for Cache {
    fn default() -> Self {
        let functions = [(); 2].map(|()| (0..MAX_FUNCTIONS).map(|_| OnceLock::new()).collect());
        let (streams, clock, names, demangler) = Default::default();
        Self { functions, streams, clock, names, demangler }
    }
}

/// # Safety
/// `argument` must be that of [`Attached::as_argument`].
unsafe fn with_attached(argument: *mut c_void, work: impl FnOnce(&'static Attached)) {
    // SAFETY: the caller's promise.
    let attached = unsafe { &*argument.cast::<Attached>() };
    // A panic has printed its message, and must not unwind into ROCm.
    catch_panic(|| work(attached));
}

pub unsafe extern "C" fn on_call(domain: u32, id: u32, data: *const c_void, argument: *mut c_void) {
    let api = if domain == Domain::HipCalls as u32 { Api::Hip } else { Api::Hsa };
    // SAFETY: roctracer passes the domain's data, and the argument that it was given.
    unsafe { with_attached(argument, |attached| attached.call(api, id, data.cast())) }
}

pub unsafe extern "C" fn on_marker(_: u32, id: u32, data: *const c_void, argument: *mut c_void) {
    // SAFETY: as for `on_call`. roctx zeroes what a function does not set.
    unsafe {
        with_attached(argument, |attached| {
            let MarkerData { message, id: range } = *data.cast();
            // roctracer has no names for these five operations.
            attached.listener.marker(match id {
                0 => Marker::Mark(text(message)),
                1 => Marker::Push(text(message)),
                2 => Marker::Pop,
                3 => Marker::Start(range, text(message)),
                4 => Marker::Stop(range),
                _ => return,
            });
        });
    }
}

pub unsafe extern "C" fn on_records(
    begin: *const Record,
    end: *const Record,
    argument: *mut c_void,
) {
    // SAFETY: the buffer holds whole records, whose size was checked, and their names.
    unsafe {
        let records = std::slice::from_raw_parts(begin, end.offset_from_unsigned(begin));
        with_attached(argument, |attached| attached.records(records));
    }
}

impl Attached {
    /// This runs on the program's thread, with no lock held. The thread that delivers records must
    /// not load anything: a library's constructor may hold the loader's lock while it waits for the
    /// GPU.
    fn load_demangler(&self) {
        if self.cache.demangler.get().is_none() {
            let _ = self.cache.demangler.set(Comgr::load(&self.folder).ok());
        }
    }

    fn function(&self, api: Api, id: u32) -> Option<&Function> {
        let function = self.cache.functions[api as usize].get(id as usize)?.get_or_init(|| {
            let domain = if api == Api::Hip { Domain::HipCalls } else { Domain::HsaCalls };
            let name: &str = self.roctracer.name(domain, id, 0).leak();
            let may_launch = LAUNCH_WORDS.iter().any(|word| name.contains(word))
                && !(name.contains("Graph") && name.contains("Node"));
            let (role, stream, argument) = (Role::of(name), None, None);
            let call =
                ApiCallback { api, name, correlation: 0, may_launch, role, stream, argument };
            Box::new(Function {
                call,
                layout: Layout::of(name),
                is_shown: !HIDDEN_FUNCTIONS.contains(&name),
            })
        });
        Some(function)
    }

    /// # Safety
    /// `data` must be that of a call of this function.
    unsafe fn call(&'static self, api: Api, id: u32, data: *const CallData) {
        if drain::is_draining_call() {
            return;
        }
        let Some(function) = self.function(api, id).filter(|it| it.is_shown) else { return };
        // SAFETY: the caller's promise. Of the arguments, only those that HIP has set are read.
        let (correlation, phase, word) =
            unsafe { ((*data).correlation, (*data).phase, |at: usize| (*data).arguments[at]) };
        let mut call = ApiCallback { correlation, ..function.call };
        if phase == 0 {
            if api == Api::Hip {
                self.load_demangler();
                self.on_hip_call();
                if call.may_launch && self.is_finishing.load(Relaxed) {
                    self.late_launches.fetch_add(1, Relaxed);
                }
            }
            return self.listener.call_begins(&call);
        }
        call.argument = function.layout.argument(call.role, word);
        if let Some(device) = call.argument.filter(|_| call.role == Role::SetDevice) {
            self.devices.fetch_or(1_u64.checked_shl(device as u32).unwrap_or(0), Relaxed);
        }
        if self.is_own_process() {
            let mut handle = function.layout.stream.map(|offset| word(offset / 8));
            if call.role == Role::CreateStream {
                // SAFETY: the first argument is the caller's place for the stream, or null.
                handle =
                    handle.and_then(|place| unsafe { (place as *const u64).as_ref().copied() });
                handle.inspect(|&handle| self.cache.streams.add(handle));
            }
            call.stream = handle.filter(|&handle| self.cache.streams.is_valid(call.name, handle));
        }
        self.listener.call_ends(&call);
    }

    /// # Safety
    /// The name of each kernel must be null or a string.
    unsafe fn records(&self, records: &[Record]) {
        // By now, the exit may have destroyed ROCr and comgr.
        if self.is_finished.load(Relaxed) {
            return;
        }
        self.compare_clocks();
        let (clock, mut names) = (lock(&self.cache.clock), lock(&self.cache.names));
        for record in records {
            let is_hip = record.domain == Domain::HipOperations as u32;
            let is_kernel = is_hip && record.operation == DISPATCH;
            let times = clock.to_host(record.begin_ns).zip(clock.to_host(record.end_ns));
            let Some((begin, end)) =
                times.filter(|(begin, end)| record.begin_ns > 0 && begin <= end)
            else {
                self.untimed.fetch_add(1, Relaxed);
                continue;
            };
            let name = if is_kernel && !record.detail.is_null() {
                // SAFETY: the caller's promise.
                names.kernel(unsafe { text(record.detail) }, &self.cache)
            } else if is_hip {
                let name =
                    || self.roctracer.name(Domain::HipOperations, record.operation, record.kind);
                names.copies.entry(record.kind).or_insert_with(|| name().into())
            } else {
                "async-copy"
            };
            self.listener.operation(&ActivityRecord {
                api: if is_hip { Api::Hip } else { Api::Hsa },
                name,
                correlation: record.correlation,
                span: Span { begin, end },
                gpu: record.device,
                queue: record.queue,
                bytes: (!is_kernel).then_some(record.detail as u64),
            });
        }
    }
}

impl Names {
    /// Without comgr, names stay as they came.
    fn kernel(&mut self, mangled: &[u8], cache: &Cache) -> &str {
        if !self.kernels.contains_key(mangled) {
            let demangler = cache.demangler.get().and_then(Option::as_ref);
            let demangled = demangler.and_then(|comgr| comgr.demangle(mangled));
            let name = String::from_utf8_lossy(demangled.as_deref().unwrap_or(mangled)).into();
            self.kernels.insert(mangled.into(), name);
        }
        &self.kernels[mangled]
    }
}
