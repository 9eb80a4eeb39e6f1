//! Which call wrote each packet that waits in an HSA queue.
//!
//! The sdk reports a kernel on whichever thread next rings the queue's doorbell. That is not the
//! launching thread if two threads share the queue, or if the queue was full. But a thread reserves
//! its packet's slot itself, and packets are dispatched in the order of their slots.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU16, Ordering::Acquire};

use foldhash::HashMap;

const PACKET_BYTES: u64 = 64;
/// The low byte of a kernel's packet header. ROCr changes it once the kernel has been reported.
const KERNEL_DISPATCH: u16 = 2;

/// `hsa_queue_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HsaQueue {
    type_and_features: [u32; 2],
    packets: u64,
    doorbell: u64,
    size: u32,
    pub id: u64,
}

impl HsaQueue {
    /// # Safety
    /// The queue must not have been destroyed.
    unsafe fn has_kernel_at(&self, index: u64) -> bool {
        let packet = self.packets + index % u64::from(self.size) * PACKET_BYTES;
        // SAFETY: the packet is in the queue's ring, and HSA requires atomic access to its header.
        unsafe { AtomicU16::from_ptr(packet as *mut u16) }.load(Acquire) & 0xff == KERNEL_DISPATCH
    }
}

/// The reserved slots of each queue in the order of their indexes, each with a `T`.
pub struct Slots<T>(HashMap<u64, (HsaQueue, VecDeque<(u64, T)>)>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> Slots<T> {
    /// # Safety
    /// [`Self::forget`] must be called before the queue is destroyed.
    pub unsafe fn reserve(
        &mut self,
        queue: HsaQueue,
        indexes: Range<u64>,
        mut new: impl FnMut() -> T,
    ) {
        let slots = &mut self.0.entry(queue.id).or_insert_with(|| (queue, VecDeque::new())).1;
        // A slot may be reserved again before its packet is dispatched, but not a third time.
        let oldest = indexes.end.saturating_sub(2 * u64::from(queue.size));
        slots.drain(..slots.partition_point(|slot| slot.0 < oldest));
        for index in indexes.start.max(oldest)..indexes.end {
            slots.insert(slots.partition_point(|slot| slot.0 < index), (index, new()));
        }
    }

    pub fn forget(&mut self, queue: u64) {
        self.0.remove(&queue);
    }

    /// Takes the slot of the kernel that the sdk is reporting. The slots before it held barriers.
    pub fn take_kernel(&mut self, queue: u64) -> Option<T> {
        let (queue, slots) = self.0.get_mut(&queue)?;
        // SAFETY: the promise of `reserve`.
        let position = slots.iter().position(|slot| unsafe { queue.has_kernel_at(slot.0) })?;
        slots.drain(..=position).next_back().map(|slot| slot.1)
    }

    /// The first kernel of each queue that has been written and not reported yet.
    pub fn held_back(&self) -> impl Iterator<Item = &T> {
        self.0.values().filter_map(|(queue, slots)| {
            // SAFETY: the promise of `reserve`.
            slots.iter().find(|slot| unsafe { queue.has_kernel_at(slot.0) }).map(|slot| &slot.1)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Release;

    use super::*;

    const INVALID: u16 = 1;
    const BARRIER: u16 = 3;

    #[test]
    fn kernels_get_their_own_slots_whoever_came_first() {
        let ring = [(); 4].map(|()| [(); 32].map(|()| AtomicU16::new(INVALID)));
        let write = |index: usize, header| ring[index % 4][0].store(0x1400 | header, Release);
        let packets = ring.as_ptr() as u64;
        let queue = HsaQueue { type_and_features: [0; 2], packets, doorbell: 0, size: 4, id: 9 };
        let mut slots = Slots::default();
        for (index, name, header) in
            [(4, "second", KERNEL_DISPATCH), (2, "barrier", BARRIER), (3, "first", KERNEL_DISPATCH)]
        {
            // SAFETY: the ring outlives the slots.
            unsafe { slots.reserve(queue, index..index + 1, || name) };
            write(index as usize, header);
        }
        assert_eq!(Vec::from_iter(slots.held_back()), [&"first"]);
        assert_eq!([(); 3].map(|()| slots.take_kernel(9)), [Some("first"), Some("second"), None]);

        // SAFETY: as above.
        unsafe { slots.reserve(queue, 5..1000, || "later") };
        assert_eq!(slots.0[&9].1.len(), 8);
        slots.forget(9);
        assert_eq!(slots.held_back().count(), 0);
    }
}
