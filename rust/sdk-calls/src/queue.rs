//! An HSA queue as the program sees it. The sdk says nothing about packets, so they are read here.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU16, AtomicU64};

const PACKET_BYTES: u64 = 64;
/// The low byte of a packet's header. ROCr marks a packet as invalid once it has been reported.
const INVALID: u16 = 1;
const KERNEL_DISPATCH: u16 = 2;
/// Where a kernel's packet has these fields.
const KERNEL_OBJECT_OFFSET: u64 = 32;
const SIGNAL_OFFSET: u64 = 56;

/// `hsa_queue_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HsaQueue {
    pub(crate) type_and_features: [u32; 2],
    pub(crate) packets: u64,
    pub(crate) doorbell: u64,
    /// How many packets its ring holds.
    pub size: u32,
    /// The sdk's id for it too.
    pub id: u64,
}

/// The fields of a kernel's packet that the sdk does not report.
#[derive(Clone, Copy, Default)]
pub struct KernelPacket {
    /// The address of its descriptor.
    pub kernel_object: u64,
    /// The program's completion signal, or 0.
    pub signal: u64,
}

impl HsaQueue {
    fn address_of(&self, index: u64) -> u64 {
        self.packets + index % u64::from(self.size) * PACKET_BYTES
    }

    unsafe fn type_at(&self, index: u64) -> u16 {
        // SAFETY: the packet is in the queue's ring, and HSA requires atomic access to its header.
        unsafe { AtomicU16::from_ptr(self.address_of(index) as *mut u16) }.load(Acquire) & 0xff
    }

    /// Whether a packet has been written there, and not reported yet.
    ///
    /// # Safety
    /// The queue must not have been destroyed.
    pub unsafe fn has_packet_at(&self, index: u64) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.type_at(index) != INVALID }
    }

    /// That packet, if it is a kernel's.
    ///
    /// # Safety
    /// The queue must not have been destroyed.
    #[inline]
    pub unsafe fn kernel_at(&self, index: u64) -> Option<KernelPacket> {
        // SAFETY: the caller's promise, and the fields are aligned parts of the packet.
        unsafe {
            let field = |offset| {
                AtomicU64::from_ptr((self.address_of(index) + offset) as *mut u64).load(Relaxed)
            };
            (self.type_at(index) == KERNEL_DISPATCH).then(|| KernelPacket {
                kernel_object: field(KERNEL_OBJECT_OFFSET),
                signal: field(SIGNAL_OFFSET),
            })
        }
    }
}

/// The beginning of `amd_queue_t`, which every `hsa_queue_t` of ROCr's is. The GPU's firmware shares
/// this layout, so it does not change.
#[repr(C)]
pub struct AmdQueue {
    /// The part that HSA defines.
    pub queue: HsaQueue,
    features: [u32; 4],
    /// How many slots the program has reserved.
    pub write_index: AtomicU64,
    others: [AtomicU64; 8],
    /// How many packets ROCr has passed on.
    pub read_index: AtomicU64,
}

// `cpp/sdk_abi_check.cpp` checks the same offsets in ROCm's header.
const _: () =
    assert!(offset_of!(AmdQueue, write_index) == 56 && offset_of!(AmdQueue, read_index) == 128);
