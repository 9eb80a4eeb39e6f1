//! The real host, reached through the shim.
#![allow(unsafe_code)]

pub mod aqlprofile;
pub mod callback_data;
mod library;
pub mod roctracer;
mod signals;

use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::pin::Pin;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, Ordering::Relaxed};

use cxx::UniquePtr;
use rocprof_collect::{Agent, Gpu, LoadError, Queue};
use rocprof_guest::os;
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::Metric;
use rocprof_records::results::{Times, Value};
use signals::HsaSignals;

use crate::bridge::ffi;
use crate::host::{
    Features, Host, HostError, HostIdentity, HostOptions, ListedMetric, Machine, QueuePosition,
    Release, Signal, TraceChunk,
};
use crate::{error_marker, thread_trace};

/// The interface's version since ROCm 3.10. Before it, the structs were smaller.
const MIN_API_VERSION: u32 = 8;
const MIN_RELEASE: Release = (5, 2);

/// A value of this exists only once the shim is bound to a host that it can serve.
pub struct Rocm {
    signals: HsaSignals,
    keeps_contexts_open: AtomicBool,
}

pub struct Context {
    inner: ManuallyDrop<UniquePtr<ffi::Context>>,
    trace_is_copied: bool,
}

pub struct Record(NonNull<ffi::DispatchRecord>);

impl Record {
    /// The record that a dispatch callback hands over, if the host times the dispatch.
    #[inline]
    pub fn take(data: &ffi::DispatchData) -> Option<Self> {
        NonNull::new(data.record.cast_mut()).map(Self)
    }
}

// SAFETY: the host ties no context to a thread, and Rust's ownership keeps two from sharing one.
unsafe impl Send for Context {}
// SAFETY: the record is plain memory that the host has handed over.
unsafe impl Send for Record {}

impl From<cxx::Exception> for HostError {
    fn from(exception: cxx::Exception) -> Self {
        // The host may have created its error file, if another process has ended and unblocked it.
        error_marker::remove_host_file();
        Self(exception.what().split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl Rocm {
    pub fn bind() -> Result<(Self, HostIdentity), LoadError> {
        let library = ffi::find_host().map_err(HostError::from)?;
        let path = Path::new(OsStr::from_bytes(&library.path));
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let release = release_of(&path);
        let too_old = match release {
            Some(release @ (major, minor)) if release < MIN_RELEASE => {
                Some(format!("is from ROCm {major}.{minor}"))
            }
            _ => (library.has_version && library.api_major < MIN_API_VERSION).then(|| {
                format!("has interface version {}.{}", library.api_major, library.api_minor)
            }),
        };
        if let Some(problem) = too_old {
            let message =
                format!("'{}' {problem}; this library needs ROCm 5.2 or later", path.display());
            return Err(LoadError::Other(message));
        }
        let has_runtime_table = ffi::bind_host().map_err(HostError::from)?;
        let host = Self { signals: HsaSignals::new(), keeps_contexts_open: AtomicBool::new(false) };
        let is_preloaded = library.in_global_scope;
        Ok((host, HostIdentity { path, release, is_preloaded, has_runtime_table }))
    }

    /// Gives the host these options, and registers the callbacks.
    pub fn connect(
        &self,
        settings: Pin<&mut ffi::Settings>,
        options: HostOptions,
    ) -> Result<(), HostError> {
        let values = ffi::HostSettings {
            timestamps: options.timestamps,
            parallel_kernels: options.parallel_kernels,
            object_tracking: options.object_tracking,
            copy_tracking: options.copy_tracking,
            hsa_interception: options.hsa_interception,
            trace_local: options.trace_local,
            trace_size: options.trace_size,
            timeout_ns: options.timeout_ns,
        };
        ffi::write_settings(settings, &values);
        ffi::set_callbacks()?;
        if options.hsa_interception {
            ffi::intercept_hsa_calls()?;
        }
        Ok(())
    }

    /// At `hsa_shut_down`, roctracer may have been unloaded first. The host still calls HSA through
    /// it, and so closing a context would crash. The runtime frees their GPU memory anyway.
    pub fn prepare_for_unload(&self) {
        let is_traced = os::loaded_library("libroctracer64.so").is_some();
        self.keeps_contexts_open.store(is_traced, Relaxed);
    }

    /// Starts or stops the dispatch callbacks. It takes no lock.
    pub fn switch_callbacks(&self, is_on: bool) -> Result<(), HostError> {
        Ok(if is_on { ffi::resume_callbacks() } else { ffi::pause_callbacks() }?)
    }
}

/// The options that the host uses unless a tool changes them.
pub fn default_options(settings: &ffi::Settings) -> HostOptions {
    let defaults = ffi::read_settings(settings);
    HostOptions {
        timestamps: defaults.timestamps,
        trace_local: defaults.trace_local,
        trace_size: defaults.trace_size,
        timeout_ns: defaults.timeout_ns,
        ..HostOptions::default()
    }
}

/// The release in the name of AMD's packaged host, such as `librocprofiler64.so.1.0.50203`.
fn release_of(host: &Path) -> Option<Release> {
    let number: u32 = host.extension()?.to_str()?.parse().ok().filter(|&n| n >= 10_000)?;
    Some((number / 10_000, number / 100 % 100))
}

/// Gives the host the context, and the packet the completion signal.
#[inline]
pub fn attach(
    mut submission: Pin<&mut ffi::Submission>,
    context: Option<&Context>,
    signal: Option<Signal>,
) {
    if let Some(context) = context {
        ffi::attach(&context.inner, submission.as_mut());
    }
    if let Some(signal) = signal {
        ffi::replace_signal(submission, signal.0);
    }
}

/// The handler of a context that was opened with a `has_ended` flag.
pub fn mark_as_ended(token: usize) {
    // SAFETY: `open` made the token from a counted reference, and the handler fires only once.
    unsafe { Arc::from_raw(token as *const AtomicBool) }.store(true, Ordering::Release);
}

#[inline]
fn value(reading: &ffi::Reading) -> Option<Value> {
    match reading.kind {
        ffi::ReadingKind::Count => Some(Value::Count(reading.bits)),
        ffi::ReadingKind::Real => Some(Value::Real(f64::from_bits(reading.bits))),
        _ => None,
    }
}

impl Host for Rocm {
    type Context = Context;
    type Record = Record;
    type Signals = HsaSignals;

    #[inline]
    fn signals(&self) -> &HsaSignals {
        &self.signals
    }

    fn machine(&self) -> Result<Machine, HostError> {
        let agents = ffi::agents()?;
        let cpus = agents.iter().filter(|agent| agent.is_cpu).count() as u32;
        Ok(Machine { cpus, gpus: agents.iter().filter_map(Gpu::of).collect() })
    }

    fn list_metrics(
        &self,
        gpu: Option<Agent>,
        listed: &mut Vec<ListedMetric>,
    ) -> Result<(), HostError> {
        let mut infos = Vec::new();
        let result = ffi::list_metrics(gpu.map_or(0, |gpu| gpu.0), &mut infos);
        listed.extend(infos.into_iter().map(|info| ListedMetric {
            agent_index: info.agent_index,
            metric: Metric {
                name: info.name,
                description: info.description,
                definition: if info.formula.is_empty() {
                    let (instances, limit) = (info.instances, info.block_counters);
                    Definition::Basic(Block { name: info.block, instances, limit })
                } else {
                    Definition::Derived(info.formula)
                },
            },
        }));
        Ok(result?)
    }

    fn open(
        &self,
        gpu: Agent,
        features: &Features<'_>,
        has_ended: Option<&Arc<AtomicBool>>,
    ) -> Result<Context, HostError> {
        let mut inner = ffi::new_context();
        features.counters.iter().for_each(|name| ffi::add_counter(inner.pin_mut(), name));
        if let Some(trace) = features.trace {
            ffi::add_trace(inner.pin_mut(), &trace.name, features.trace_in_gpu_memory);
            for parameter in &trace.parameters {
                ffi::add_trace_parameter(inner.pin_mut(), parameter.id, parameter.value);
            }
        }
        let token = has_ended.map_or(0, |flag| Arc::into_raw(flag.clone()) as usize);
        ffi::open_context(inner.pin_mut(), gpu.0, token).inspect_err(|_| {
            // SAFETY: the context did not open, so no handler will take the token.
            drop((token != 0).then(|| unsafe { Arc::from_raw(token as *const AtomicBool) }));
        })?;
        Ok(Context {
            inner: ManuallyDrop::new(inner),
            trace_is_copied: features.trace_in_gpu_memory,
        })
    }

    fn close(&self, context: Context) {
        if !self.keeps_contexts_open.load(Relaxed) {
            drop(ManuallyDrop::into_inner(context.inner));
        }
    }

    #[inline]
    fn read(&self, context: &mut Context) -> Result<(), HostError> {
        Ok(ffi::read_context(context.inner.pin_mut())?)
    }

    #[inline]
    fn value(&self, context: &Context, counter: usize) -> Option<Value> {
        value(&ffi::counter_reading(&context.inner, counter))
    }

    fn hardware_values(&self, context: &Context, mut visit: impl FnMut(&[u8], Value)) {
        for counter in 0..ffi::hardware_counters(&context.inner) {
            if let Some(value) = value(&ffi::hardware_reading(&context.inner, counter)) {
                visit(ffi::hardware_name(&context.inner, counter), value);
            }
        }
    }

    fn trace<'a>(&self, context: &'a Context) -> Result<Vec<TraceChunk<'a>>, HostError> {
        // The host's copy lacks the engines' numbers, so the buffers are listed in either case.
        let buffers = ffi::trace_buffers(&context.inner)?;
        if context.trace_is_copied {
            let engines = buffers.iter().map(|buffer| buffer.engine);
            return thread_trace::split_copy(ffi::trace_copy(&context.inner), engines)
                .ok_or_else(|| HostError("its copy of a thread trace is cut short".into()));
        }
        let chunk = |buffer: ffi::TraceBuffer| TraceChunk {
            engine: buffer.engine,
            data: match buffer.size {
                0 => &[],
                // SAFETY: the buffer is host memory that lives as long as its context, and the
                // GPU has finished writing it.
                size => unsafe {
                    slice::from_raw_parts(buffer.address as *const u8, size as usize)
                },
            },
        };
        Ok(buffers.into_iter().map(chunk).collect())
    }

    #[inline]
    fn times(&self, record: &Record) -> Times {
        // SAFETY: only `free_record` frees the record, and it consumes this handle.
        let times = unsafe { ffi::record_times(record.0.as_ptr()) };
        let ffi::DispatchTimes { dispatch, begin, end, complete } = times;
        Times { dispatch, begin, end, complete }
    }

    #[inline]
    fn free_record(&self, record: Record) {
        // SAFETY: the handle is the record's only owner.
        unsafe { ffi::free_record(record.0.as_ptr()) }
    }

    fn queue_position(&self, queue: Queue) -> QueuePosition {
        let indexes = ffi::queue_indexes(queue.0);
        QueuePosition {
            read_index: indexes.read,
            write_index: indexes.write,
            capacity: indexes.size.into(),
        }
    }

    fn has_packet(&self, queue: Queue, index: u64) -> bool {
        ffi::packet_is_valid(queue.0, index)
    }

    fn kernel_symbol(&self, agent: Agent, kernel_object: u64) -> Option<Vec<u8>> {
        Some(ffi::kernel_symbol(agent.0, kernel_object)).filter(|name| !name.is_empty())
    }

    fn probe_handler_thread(&self) {
        ffi::probe_handler_thread();
    }

    fn remove_callbacks(&self) {
        ffi::remove_callbacks();
    }
}
