//! Turns the fields that the shim has copied from a callback into the crate's types.
#![allow(unsafe_code)]

use std::slice;

use rocprof_collect::{Agent, Dispatch, KernelCode, Queue};
use rocprof_records::results::{DispatchIndex, Launch};

use crate::bridge::ffi;
use crate::host::{Packet, Signal};
use crate::hsa_log::HsaCall;

/// No page is smaller, so the bytes up to the next multiple of this are mapped too.
const MIN_PAGE_BYTES: usize = 4096;

#[inline]
pub fn dispatch<'a>(data: &'a ffi::DispatchData, name: &'a [u8]) -> Dispatch<'a> {
    let on_this_page = MIN_PAGE_BYTES - data.kernel_code.addr() % MIN_PAGE_BYTES;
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
    Dispatch {
        agent: Agent(data.agent),
        queue: Queue(data.queue),
        launch,
        kernel_object: data.kernel_object,
        kernel_name: name,
        kernel_code: KernelCode(code),
    }
}

/// `None` without a completion signal, as with most of HIP's launches.
#[inline]
pub fn packet(data: &ffi::DispatchData) -> Option<Packet> {
    (data.packet_signal != 0).then_some(Packet {
        queue: Queue(data.queue),
        signal: Signal(data.packet_signal),
        has_barrier_bit: data.has_barrier_bit,
    })
}

/// The ids are those of `rocprofiler_hsa_cb_id_t`.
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
