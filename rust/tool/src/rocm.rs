//! The real host, reached through the shim.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::pin::Pin;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

use cxx::UniquePtr;
use rocprof_guest::os;
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::Metric;
use rocprof_records::results::{DispatchIndex, Launch, Times, Value};

use crate::bridge::ffi;
use crate::descriptor::KernelCode;
use crate::host::{
    Agent, Dispatch, Features, Gpu, Host, HostError, HostIdentity, ListedMetric, Machine, Packet,
    Queue, QueuePosition, Signal, Signals, TraceChunk,
};
use crate::hsa_log::HsaCall;
use crate::plan::{self, HostOptions};
use crate::setup::LoadError;
use crate::{error_marker, lifecycle, thread_trace};

/// The interface's version since ROCm 3.10. Before it, the structs were smaller.
const OLDEST_API: u32 = 8;
const OLDEST_RELEASE: plan::Release = (5, 2);
/// No page is smaller, so bytes up to the next multiple of this are mapped too.
const PAGE: usize = 4096;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// Proof that the shim is bound to a host that it can serve.
pub struct Rocm {
    /// Of HSA's system clock.
    ticks_per_second: u64,
    keeps_contexts_open: AtomicBool,
}

pub struct Context {
    inner: ManuallyDrop<UniquePtr<ffi::Context>>,
    trace_is_copied: bool,
}

pub struct Record(NonNull<ffi::DispatchRecord>);

// SAFETY: the host ties no context to a thread, and Rust's ownership keeps two from sharing one.
unsafe impl Send for Context {}
// SAFETY: the record is plain memory that the host has handed over.
unsafe impl Send for Record {}

impl From<cxx::Exception> for HostError {
    fn from(exception: cxx::Exception) -> Self {
        // Another process may have ended, and unblocked the host's marker, before this failure.
        error_marker::remove_host_file();
        Self(exception.what().split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl Rocm {
    pub fn bind() -> Result<(Self, HostIdentity), LoadError> {
        let library = ffi::find_host().map_err(HostError::from)?;
        let path = Path::new(OsStr::from_bytes(&library.path));
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let too_old = match plan::release_of(&path) {
            Some(release @ (major, minor)) if release < OLDEST_RELEASE => {
                Some(format!("is from ROCm {major}.{minor}"))
            }
            _ => (library.has_version && library.api_major < OLDEST_API).then(|| {
                format!("has interface version {}.{}", library.api_major, library.api_minor)
            }),
        };
        if let Some(finding) = too_old {
            let message =
                format!("'{}' {finding}; this library needs ROCm 5.2 or later", path.display());
            return Err(LoadError::Other(message));
        }
        let has_runtime_table = ffi::bind_host().map_err(HostError::from)?;
        let host = Self {
            ticks_per_second: ffi::ticks_per_second(),
            keeps_contexts_open: AtomicBool::new(false),
        };
        Ok((
            host,
            HostIdentity { path, finalised_early: library.in_global_scope, has_runtime_table },
        ))
    }

    pub fn offered_options(&self, settings: &ffi::Settings) -> HostOptions {
        let offered = ffi::read_settings(settings);
        HostOptions {
            timestamps: offered.timestamps,
            trace_local: offered.trace_local,
            trace_size: offered.trace_size,
            timeout_ns: offered.timeout_ns,
            ..HostOptions::default()
        }
    }

    /// Has the host start its callbacks, with these options.
    pub fn connect(
        &self,
        settings: Pin<&mut ffi::Settings>,
        options: HostOptions,
    ) -> Result<(), HostError> {
        let values = ffi::HostSettings {
            // They would change the program: see `forwarder`.
            timestamps: false,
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
        ffi::listen_to_preloaded_library();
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

    /// Collects nothing until the program calls `roctracer_start`, or the host's own function.
    pub fn start_off(&self, identity: &HostIdentity) -> Result<(), HostError> {
        // A script may load roctracer only when it wants to start, and must then find our hooks.
        let roctracer = identity.path.with_file_name("libroctracer64.so.4");
        ffi::follow_roctracer(roctracer.as_os_str().as_bytes())?;
        self.switch_callbacks(false)
    }

    #[inline]
    fn nanoseconds(&self, ticks: u64) -> u64 {
        match self.ticks_per_second {
            // A 128-bit division would be most of the cost, and ROCr's clock counts nanoseconds.
            NS_PER_SECOND => ticks,
            rate => (u128::from(ticks) * u128::from(NS_PER_SECOND) / u128::from(rate)) as u64,
        }
    }
}

/// The callback's data, and the record that it hands over.
#[inline]
pub fn dispatch<'a>(data: &'a ffi::DispatchData, name: &'a [u8]) -> (Dispatch<'a>, Option<Record>) {
    let on_this_page = PAGE - data.kernel_code.addr() % PAGE;
    let length = on_this_page.clamp(KernelCode::MIN_BYTES, KernelCode::MAX_BYTES);
    let code = if data.kernel_code.is_null() {
        &[0; KernelCode::MIN_BYTES]
    } else {
        // SAFETY: the host passes a whole descriptor, and the bytes after it are on its page.
        unsafe { slice::from_raw_parts(data.kernel_code, length) }
    };
    let launch = Launch {
        index: DispatchIndex::default(),
        gpu_id: data.agent_index,
        queue_id: data.queue_id,
        queue_index: data.queue_index,
        thread_id: data.thread_id,
        grid: data.grid,
        workgroup: data.workgroup,
        lds_bytes: data.lds_bytes,
        scratch_bytes: data.scratch_bytes,
        signal: data.signal,
    };
    let dispatch = Dispatch {
        agent: Agent(data.agent),
        queue: Queue(data.queue),
        launch,
        packet: (data.packet_signal != 0).then_some(Packet {
            queue: Queue(data.queue),
            signal: Signal(data.packet_signal),
            has_barrier_bit: data.has_barrier_bit,
        }),
        kernel_object: data.kernel_object,
        kernel_name: name,
        kernel_code: KernelCode(code),
    };
    (dispatch, NonNull::new(data.record.cast_mut()).map(Record))
}

pub fn hsa_call<'a>(call: &ffi::HsaCallData, kernel: &'a [u8]) -> Option<HsaCall<'a>> {
    let [first, second, third, fourth, fifth] = call.fields;
    Some(match call.id {
        0 => HsaCall::Allocate {
            address: first,
            size: second,
            segment: third as u32,
            global_flag: fourth as u32,
            is_code: fifth as u32,
        },
        1 => {
            HsaCall::Device { kind: first as u32, id: second as u32, agent: third, address: fourth }
        }
        2 => HsaCall::Copy { destination: first, source: second, size: third },
        3 => HsaCall::Submit {
            packet: first,
            kernel: Some(kernel).filter(|name| !name.is_empty()),
            device_kind: second as u32,
            device_id: third as u32,
        },
        _ => return None,
    })
}

/// Gives the host the context, and the packet the completion signal.
#[inline]
pub fn attach(
    mut submission: Pin<&mut ffi::Submission>,
    context: Option<&Context>,
    signal: Option<Signal>,
) {
    context.into_iter().for_each(|context| ffi::attach(&context.inner, submission.as_mut()));
    signal.into_iter().for_each(|signal| ffi::replace_signal(submission.as_mut(), signal.0));
}

/// The handler of a context that was opened with a flag.
pub fn set_flag(token: usize) {
    // SAFETY: `open` made the token from a reference of its own, and the handler fires only once.
    unsafe { Arc::from_raw(token as *const AtomicBool) }.store(true, Release);
}

#[inline]
fn value(reading: &ffi::Reading) -> Option<Value> {
    match reading.kind {
        ffi::ReadingKind::Count => Some(Value::Count(reading.bits)),
        ffi::ReadingKind::Real => Some(Value::Real(f64::from_bits(reading.bits))),
        _ => None,
    }
}

impl Signals for Rocm {
    fn enable_times(&self, queue: Queue) -> Result<(), HostError> {
        Ok(ffi::enable_times(queue.0)?)
    }

    #[inline]
    fn now(&self) -> u64 {
        self.nanoseconds(ffi::ticks_now())
    }

    fn watch_packets(&self, queue: Queue) {
        ffi::watch_packets(queue.0);
    }

    #[inline]
    fn kernel_times(&self, gpu: Agent, signal: Signal) -> Result<Option<(u64, u64)>, HostError> {
        let ffi::KernelTicks { begin, end } = ffi::kernel_ticks(gpu.0, signal.0)?;
        Ok((end != 0).then(|| (self.nanoseconds(begin), self.nanoseconds(end))))
    }

    fn create_interrupt_signal(&self) -> Result<Signal, HostError> {
        Ok(Signal(ffi::create_signal(0)?))
    }

    fn create_polled_signal(&self, gpu: Agent) -> Result<Signal, HostError> {
        Ok(Signal(ffi::create_signal(gpu.0)?))
    }

    fn destroy_signal(&self, signal: Signal) {
        ffi::destroy_signal(signal.0);
    }

    #[inline]
    fn value_of(&self, signal: Signal) -> i64 {
        ffi::signal_value(signal.0)
    }

    #[inline]
    fn rearm(&self, signal: Signal) {
        ffi::rearm_signal(signal.0);
    }

    fn fire(&self, signal: Signal) {
        ffi::fire_signal(signal.0);
    }

    fn wait_for_any(&self, signals: &[Signal]) {
        // SAFETY: `Signal` is a transparent wrapper of `u64`.
        let handles = unsafe { slice::from_raw_parts(signals.as_ptr().cast(), signals.len()) };
        ffi::wait_for_any_signal(handles);
    }

    fn forward(&self, from: Signal, to: Signal) {
        ffi::forward_signal(from.0, to.0);
    }
}

impl Host for Rocm {
    type Context = Context;
    type Record = Record;

    fn machine(&self) -> Result<Machine, HostError> {
        let agents = ffi::agents()?;
        let cpus = agents.iter().filter(|agent| agent.is_cpu).count() as u32;
        let gpus = agents.into_iter().filter(|agent| agent.is_gpu).map(|gpu| Gpu {
            agent: Agent(gpu.handle),
            node_id: gpu.node_id,
            target: gpu.target,
            name: gpu.name,
        });
        Ok(Machine { cpus, gpus: gpus.collect() })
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
            // SAFETY: the handler of a context that did not open never comes to take the token.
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
        QueuePosition { seen: indexes.read, written: indexes.write, capacity: indexes.size.into() }
    }

    fn has_packet(&self, queue: Queue, index: u64) -> bool {
        ffi::packet_is_valid(queue.0, index)
    }

    fn probe_handler_thread(&self) {
        ffi::probe_handler_thread();
    }

    fn call_at_exit(&self) {
        os::at_exit(lifecycle::on_exit);
    }

    fn remove_callbacks(&self) {
        ffi::remove_callbacks();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_become_nanoseconds_without_overflow() {
        let year = 365 * 86_400;
        for ticks_per_second in [25_000_000, 100_000_000, NS_PER_SECOND] {
            let host = Rocm { ticks_per_second, keeps_contexts_open: AtomicBool::new(false) };
            let ns = host.nanoseconds(year * ticks_per_second);
            assert_eq!(ns, year * NS_PER_SECOND);
        }
    }
}
