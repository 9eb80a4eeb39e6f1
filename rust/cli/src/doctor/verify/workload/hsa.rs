//! Describes the GPUs, and writes dispatch packets to their queues.
//!
//! The numbers, layouts and function types are those of `hsa.h` and `hsa_ext_amd.h`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::library::{Library, call, check};
use super::{Dispatch, Gpu, Queue};

const SYSTEM_TIMESTAMP: u32 = 2;
const SYSTEM_TIMESTAMP_FREQUENCY: u32 = 3;
const AGENT_PROFILE: u32 = 4;
const AGENT_WAVEFRONT_SIZE: u32 = 6;
const AGENT_DEVICE: u32 = 17;
const AGENT_ISA: u32 = 19;
const AGENT_COMPUTE_UNITS: u32 = 0xA002;
const AGENT_PCI_LOCATION: u32 = 0xA006;
const AGENT_PRODUCT_NAME: u32 = 0xA009;
const AGENT_PCI_DOMAIN: u32 = 0xA00F;
const ISA_NAME_LENGTH: u32 = 0;
const ISA_NAME: u32 = 1;
const REGION_SEGMENT: u32 = 0;
const REGION_GLOBAL_FLAGS: u32 = 1;
const SYMBOL_KERNARG_SIZE: u32 = 11;
const SYMBOL_GROUP_SIZE: u32 = 13;
const SYMBOL_PRIVATE_SIZE: u32 = 14;
const SYMBOL_KERNEL_OBJECT: u32 = 22;

const DEVICE_TYPE_GPU: u32 = 1;
const SEGMENT_GLOBAL: u32 = 0;
const FLAG_KERNARG: u32 = 1;
const QUEUE_TYPE_MULTI: u32 = 0;
const DEFAULT_ROUNDING: u32 = 0;

/// A kernel dispatch in three dimensions, with the barrier bit and both fences at system scope.
const HEADER_AND_SETUP: u32 = 2 | 1 << 8 | 2 << 9 | 2 << 11 | 3 << 16;

/// This is more than all dispatches need, so a slot is never used twice.
const QUEUE_PACKETS: u32 = 1024;
const BATCH_TIMEOUT: Duration = Duration::from_secs(30);

/// An agent, a signal, a region and so on are each a struct of one 64-bit number.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Handle(u64);

type Visit = unsafe extern "C" fn(Handle, *mut Vec<Handle>) -> u32;

/// The start of `hsa_queue_t`.
#[repr(C)]
struct RawQueue {
    type_and_features: [u32; 2],
    packets: *mut Packet,
    doorbell: Handle,
    size: u32,
}

/// `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
struct Packet {
    header_and_setup: u32,
    workgroup: [u16; 3],
    reserved: u16,
    grid: [u32; 3],
    private_size: u32,
    group_size: u32,
    kernel_object: u64,
    kernarg: *mut c_void,
    reserved_too: u64,
    completion: Handle,
}
const _: () = assert!(size_of::<Packet>() == 64);

struct Kernel {
    object: u64,
    private_size: u32,
    group_size: u32,
    kernarg: *mut c_void,
}

pub struct Runtime(Library);

pub struct AqlQueue<'a> {
    library: &'a Library,
    raw: *mut RawQueue,
    kernels: Vec<Kernel>,
    completion: Handle,
}

unsafe extern "C" fn collect(handle: Handle, list: *mut Vec<Handle>) -> u32 {
    // SAFETY: every caller passes a live vector as the iteration's data.
    unsafe { (*list).push(handle) };
    0
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().trim().into()
}

impl Runtime {
    pub fn start(path: &Path) -> anyhow::Result<Self> {
        let library = Library::load(path)?;
        // SAFETY: the type is the header's.
        unsafe { check!(library, "hsa_init") };
        Ok(Self(library))
    }

    /// # Safety
    /// `function` must take a handle, an attribute and a pointer, and `T` must be the attribute's type.
    unsafe fn info<T: Default>(
        &self,
        function: &str,
        of: Handle,
        attribute: u32,
    ) -> anyhow::Result<T> {
        type GetInfo<T> = unsafe extern "C" fn(Handle, u32, *mut T) -> u32;
        let mut value = T::default();
        // SAFETY: the caller guarantees the types.
        let status =
            unsafe { self.0.function::<GetInfo<T>>(function)?(of, attribute, &raw mut value) };
        ensure!(status == 0, "{function} failed for attribute {attribute} with status {status:#x}");
        Ok(value)
    }

    pub fn gpus(&self) -> anyhow::Result<Vec<Handle>> {
        let (mut agents, mut gpus) = (Vec::new(), Vec::new());
        // SAFETY: the types are the header's.
        unsafe {
            check!(self.0, "hsa_iterate_agents", collect => Visit, &raw mut agents => *mut Vec<Handle>);
            for agent in agents {
                if self.info::<u32>("hsa_agent_get_info", agent, AGENT_DEVICE)? == DEVICE_TYPE_GPU {
                    gpus.push(agent);
                }
            }
        }
        Ok(gpus)
    }

    pub fn describe(&self, agent: Handle) -> anyhow::Result<Gpu> {
        // SAFETY: the types are the header's, and each buffer has the size that it asks for.
        unsafe {
            let number = |attribute| self.info::<u32>("hsa_agent_get_info", agent, attribute);
            let isa: Handle = self.info("hsa_agent_get_info", agent, AGENT_ISA)?;
            let length: u32 = self.info("hsa_isa_get_info_alt", isa, ISA_NAME_LENGTH)?;
            let (mut name, mut product) = (vec![0; length as usize + 1], [0; 64]);
            check!(self.0, "hsa_isa_get_info_alt",
                isa => Handle, ISA_NAME => u32, name.as_mut_ptr() => *mut u8);
            check!(self.0, "hsa_agent_get_info",
                agent => Handle, AGENT_PRODUCT_NAME => u32, product.as_mut_ptr() => *mut u8);
            let (domain, location) = (number(AGENT_PCI_DOMAIN)?, number(AGENT_PCI_LOCATION)?);
            let (bus, device, function) = (location >> 8, location >> 3 & 0x1f, location & 7);
            Ok(Gpu {
                isa: text(&name),
                product: text(&product),
                compute_units: number(AGENT_COMPUTE_UNITS)?,
                wavefront_size: number(AGENT_WAVEFRONT_SIZE)?,
                pci_address: format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"),
                compile_error: None,
            })
        }
    }

    /// The time on the clock to which the runtime converts the GPUs' timestamps.
    pub fn now_ns(&self) -> anyhow::Result<u64> {
        let (mut ticks, mut hertz) = (0, 0);
        // SAFETY: the types are the header's.
        unsafe {
            check!(self.0, "hsa_system_get_info", SYSTEM_TIMESTAMP => u32, &raw mut ticks => *mut u64);
            check!(self.0, "hsa_system_get_info",
                SYSTEM_TIMESTAMP_FREQUENCY => u32, &raw mut hertz => *mut u64);
        }
        let nanoseconds = (u128::from(ticks) * 1_000_000_000).checked_div(hertz.into());
        Ok(nanoseconds.context("the runtime's clock has no frequency")?.try_into()?)
    }

    /// Loads `code`, and creates a queue for the kernels of these names.
    pub fn queue(
        &self,
        agent: Handle,
        code: &'static [u8],
        names: &[String],
    ) -> anyhow::Result<AqlQueue<'_>> {
        let executable = self.load(agent, code)?;
        let kernels = names.iter().map(|name| self.kernel(agent, executable, name));
        let kernels = kernels.collect::<Result<_, _>>()?;
        let (mut raw, mut completion) = (null_mut(), Handle::default());
        // SAFETY: the types are the header's.
        unsafe {
            check!(self.0, "hsa_queue_create", agent => Handle, QUEUE_PACKETS => u32,
                QUEUE_TYPE_MULTI => u32, null() => *const c_void, null() => *const c_void,
                u32::MAX => u32, u32::MAX => u32, &raw mut raw => *mut *mut RawQueue);
            check!(self.0, "hsa_signal_create",
                0 => i64, 0 => u32, null() => *const Handle, &raw mut completion => *mut Handle);
        }
        Ok(AqlQueue { library: &self.0, raw, kernels, completion })
    }

    fn load(&self, agent: Handle, code: &'static [u8]) -> anyhow::Result<Handle> {
        let (mut reader, mut executable) = (Handle::default(), Handle::default());
        // SAFETY: the types are the header's, and `code` outlives the reader.
        unsafe {
            let profile: u32 = self.info("hsa_agent_get_info", agent, AGENT_PROFILE)?;
            check!(self.0, "hsa_code_object_reader_create_from_memory",
                code.as_ptr() => *const u8, code.len() => usize, &raw mut reader => *mut Handle);
            check!(self.0, "hsa_executable_create_alt", profile => u32, DEFAULT_ROUNDING => u32,
                null() => *const c_char, &raw mut executable => *mut Handle);
            check!(self.0, "hsa_executable_load_agent_code_object", executable => Handle,
                agent => Handle, reader => Handle, null() => *const c_char, null_mut() => *mut Handle);
            check!(self.0, "hsa_executable_freeze", executable => Handle, null() => *const c_char);
        }
        Ok(executable)
    }

    fn kernel(&self, agent: Handle, executable: Handle, name: &str) -> anyhow::Result<Kernel> {
        const INFO: &str = "hsa_executable_symbol_get_info";
        let (name, mut symbol) = (CString::new(format!("{name}.kd"))?, Handle::default());
        // SAFETY: the types are the header's.
        unsafe {
            check!(self.0, "hsa_executable_get_symbol_by_name", executable => Handle,
                name.as_ptr() => *const c_char, &raw const agent => *const Handle,
                &raw mut symbol => *mut Handle);
            Ok(Kernel {
                object: self.info(INFO, symbol, SYMBOL_KERNEL_OBJECT)?,
                private_size: self.info(INFO, symbol, SYMBOL_PRIVATE_SIZE)?,
                group_size: self.info(INFO, symbol, SYMBOL_GROUP_SIZE)?,
                kernarg: self.kernarg(agent, self.info(INFO, symbol, SYMBOL_KERNARG_SIZE)?)?,
            })
        }
    }

    /// The kernels have no parameters, but the compiler may reserve hidden ones.
    fn kernarg(&self, agent: Handle, size: u32) -> anyhow::Result<*mut c_void> {
        let (mut regions, mut memory) = (Vec::new(), null_mut());
        // SAFETY: the types are the header's.
        unsafe {
            check!(self.0, "hsa_agent_iterate_regions",
                agent => Handle, collect => Visit, &raw mut regions => *mut Vec<Handle>);
            let info =
                |region, attribute| self.info::<u32>("hsa_region_get_info", region, attribute);
            let region = regions.into_iter().find(|&region| {
                info(region, REGION_SEGMENT).is_ok_and(|segment| segment == SEGMENT_GLOBAL)
                    && info(region, REGION_GLOBAL_FLAGS)
                        .is_ok_and(|flags| flags & FLAG_KERNARG != 0)
            });
            let region = region.context("the GPU has no memory for kernels' arguments")?;
            check!(self.0, "hsa_memory_allocate",
                region => Handle, size.max(1) as usize => usize, &raw mut memory => *mut *mut c_void);
        }
        Ok(memory)
    }
}

impl Queue for AqlQueue<'_> {
    fn launch(&self, dispatch: &Dispatch, is_last: bool) -> anyhow::Result<()> {
        let kernel = &self.kernels[dispatch.kernel];
        let grid = [0, 1, 2].map(|it| dispatch.workgroups[it] * u32::from(dispatch.workgroup[it]));
        // SAFETY: the types are the header's, and the queue is live. The slot is ours until its header
        // is stored, and is aligned.
        unsafe {
            if is_last {
                call!(self.library, (), "hsa_signal_store_screlease", self.completion => Handle, 1 => i64);
            }
            let index = call!(self.library, u64, "hsa_queue_add_write_index_relaxed",
                self.raw => *mut RawQueue, 1 => u64);
            let slot = (*self.raw).packets.add((index % u64::from((*self.raw).size)) as usize);
            slot.write(Packet {
                header_and_setup: (*slot).header_and_setup,
                workgroup: dispatch.workgroup,
                reserved: 0,
                grid,
                private_size: kernel.private_size,
                group_size: kernel.group_size,
                kernel_object: kernel.object,
                kernarg: kernel.kernarg,
                reserved_too: 0,
                completion: if is_last { self.completion } else { Handle::default() },
            });
            AtomicU32::from_ptr(slot.cast()).store(HEADER_AND_SETUP, Ordering::Release);
            call!(self.library, (), "hsa_signal_store_screlease",
                (*self.raw).doorbell => Handle, index as i64 => i64);
        }
        Ok(())
    }

    fn wait(&self) -> anyhow::Result<()> {
        let start = Instant::now();
        // SAFETY: the type is the header's, and the signal is live.
        while unsafe {
            call!(self.library, i64, "hsa_signal_load_scacquire", self.completion => Handle)
        } > 0
        {
            ensure!(
                start.elapsed() < BATCH_TIMEOUT,
                "the kernels did not finish in {BATCH_TIMEOUT:?}"
            );
            thread::sleep(Duration::from_micros(100));
        }
        Ok(())
    }
}
