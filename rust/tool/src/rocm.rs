//! The real host, reached through the shim.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::pin::Pin;
use std::ptr::NonNull;
use std::{env, fs, slice};

use cxx::UniquePtr;
use rocprof_guest::os;
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::Metric;
use rocprof_records::results::{DispatchIndex, Launch, Times, Value};

use crate::bridge::ffi;
use crate::descriptor::KernelCode;
use crate::host::{
    Agent, Dispatch, Features, Gpu, Host, HostError, HostIdentity, ListedMetric, Machine, Queue,
    QueuePosition, TraceChunk,
};
use crate::hsa_log::HsaCall;
use crate::plan::{self, HostOptions};
use crate::setup::LoadError;
use crate::{lifecycle, thread_trace};

/// The interface's version since ROCm 3.10. Before it, the structs were smaller.
const OLDEST_API: u32 = 8;
const OLDEST_RELEASE: plan::Release = (5, 2);
/// No page is smaller, so bytes up to the next multiple of this are mapped too.
const PAGE: usize = 4096;

/// Proof that the shim is bound to a host that it can serve.
pub struct Rocm(());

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
    /// Also takes back the host's note of the error. The empty file `error` makes the rocprof
    /// script write no CSV and delete the raw data, though we report each failure and go on.
    fn from(exception: cxx::Exception) -> Self {
        if let Some(session) = env::var_os("ROCPROFILER_SESS") {
            let marker = Path::new(&session).join("error");
            if marker.metadata().is_ok_and(|file| file.len() == 0) {
                let _ = fs::remove_file(marker);
            }
        }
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
            _ => (library.api_major < OLDEST_API).then(|| {
                format!("has interface version {}.{}", library.api_major, library.api_minor)
            }),
        };
        if let Some(finding) = too_old {
            let message =
                format!("'{}' {finding}; this library needs ROCm 5.2 or later", path.display());
            return Err(LoadError::Other(message));
        }
        ffi::bind_host().map_err(HostError::from)?;
        Ok((Self(()), HostIdentity { path, finalised_early: library.in_global_scope }))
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
        paused: bool,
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
        if paused {
            ffi::pause_callbacks()?;
        }
        if options.hsa_interception {
            ffi::intercept_hsa_calls()?;
        }
        Ok(())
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

impl Context {
    #[inline]
    pub fn attach(&self, group: Pin<&mut ffi::Group>) {
        ffi::attach(&self.inner, group);
    }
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

    fn open(&self, gpu: Agent, features: &Features<'_>, slot: usize) -> Result<Context, HostError> {
        let mut inner = ffi::new_context();
        features.counters.iter().for_each(|name| ffi::add_counter(inner.pin_mut(), name));
        if let Some(trace) = features.trace {
            ffi::add_trace(inner.pin_mut(), &trace.name, features.trace_in_gpu_memory);
            for parameter in &trace.parameters {
                ffi::add_trace_parameter(inner.pin_mut(), parameter.id, parameter.value);
            }
        }
        ffi::open_context(inner.pin_mut(), gpu.0, slot)?;
        Ok(Context {
            inner: ManuallyDrop::new(inner),
            trace_is_copied: features.trace_in_gpu_memory,
        })
    }

    fn close(&self, context: Context) {
        drop(ManuallyDrop::into_inner(context.inner));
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
    fn times(&self, record: &Record) -> Option<Times> {
        // SAFETY: only `free_record` frees the record, and it consumes this handle.
        let times = unsafe { ffi::record_times(record.0.as_ptr()) };
        let ffi::DispatchTimes { dispatch, begin, end, complete } = times;
        (complete != 0).then_some(Times { dispatch, begin, end, complete })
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

    fn signal_value(&self, signal: u64) -> i64 {
        ffi::signal_value(signal)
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
