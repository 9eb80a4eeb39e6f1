//! The callbacks that roctracer calls. Each gets the [`Attached`] that it was registered with.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use rocprof_guest::guard::catch_panic;
use rocprof_guest::lock;
use rocprof_model::{Api, Role};

use super::api::{DISPATCH, Domain, Record};
use super::arguments::{Layout, Streams, Words};
use super::{Attached, drain};
use crate::functions::{Function, Functions};
use crate::libraries::text;
use crate::session::{HSA_COPY, Label, Operation};
use crate::{ApiCallback, Marker};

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

/// What the callbacks have looked up so far.
#[derive(Default)]
pub struct Cache {
    /// Indexed by API.
    functions: [Functions<Layout>; 2],
    streams: Streams,
    /// The name of each kind of copy.
    copies: Mutex<HashMap<u32, &'static str>>,
}

/// # Safety
/// `argument` must be that of [`Attached::as_argument`].
unsafe fn with_attached(argument: *mut c_void, work: impl FnOnce(&'static Attached)) {
    // SAFETY: the caller meets this function's safety conditions.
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
            if let Some(marker) = Marker::of(id, range, text(message)) {
                attached.session.listener.marker(marker);
            }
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
    fn function(&self, api: Api, id: u32) -> Option<&Function<Layout>> {
        self.cache.functions[api as usize].get(id, || {
            let domain = if api == Api::Hip { Domain::HipCalls } else { Domain::HsaCalls };
            let name: &str = self.roctracer.name(domain, id, 0).leak();
            Function::new(api, name, Layout::of(name))
        })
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
                self.session.load_demangler();
                self.on_hip_call();
            }
            return self.session.call_begins(&call);
        }
        call.argument = function.layout.argument(call.role, word);
        if let Some(device) = call.argument.filter(|_| call.role == Role::SetDevice) {
            self.devices.fetch_or(1_u64.checked_shl(device as u32).unwrap_or(0), Relaxed);
        }
        if self.session.is_own_process() {
            let mut handle = function.layout.stream.map(|offset| word(offset / 8));
            if call.role == Role::CreateStream {
                // SAFETY: the first argument is the caller's place for the stream, or null.
                handle =
                    handle.and_then(|place| unsafe { (place as *const u64).as_ref().copied() });
                handle.inspect(|&handle| self.cache.streams.add(handle));
            }
            call.stream = handle.filter(|&handle| self.cache.streams.is_valid(call.name, handle));
        }
        self.session.listener.call_ends(&call);
    }

    /// # Safety
    /// The name of each kernel must be null or a string.
    unsafe fn records(&self, records: &[Record]) {
        let operations = records.iter().map(|record| {
            let is_hip = record.domain == Domain::HipOperations as u32;
            let label = if !is_hip {
                Label::Copy(HSA_COPY, record.detail as u64)
            } else if record.operation != DISPATCH {
                Label::Copy(self.kind_name(record), record.detail as u64)
            } else if record.detail.is_null() {
                Label::Kernel(self.kind_name(record).as_bytes())
            } else {
                // SAFETY: the caller meets this function's safety conditions.
                Label::Kernel(unsafe { text(record.detail) })
            };
            Operation {
                api: if is_hip { Api::Hip } else { Api::Hsa },
                label,
                correlation: record.correlation,
                begin_ns: record.begin_ns,
                end_ns: record.end_ns,
                gpu: record.device,
                queue: record.queue,
            }
        });
        self.session.deliver(|| self.roctracer.now_ns(), operations);
    }

    fn kind_name(&self, record: &Record) -> &'static str {
        let name = || self.roctracer.name(Domain::HipOperations, record.operation, record.kind);
        lock(&self.cache.copies).entry(record.kind).or_insert_with(|| name().leak())
    }
}
