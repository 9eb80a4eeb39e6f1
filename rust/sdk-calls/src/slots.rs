//! Which call wrote each packet that waits in an HSA queue.
//!
//! The sdk reports a kernel on whichever thread next rings the queue's doorbell. That is not the
//! launching thread if two threads share the queue, or if the queue was full. But a thread reserves
//! its packet's slot itself, and packets are dispatched in the order of their slots.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;

use crate::queue::{HsaQueue, KernelPacket};

/// The reserved slots of each queue in the order of their indexes, each with a `T`.
pub struct Slots<T>(HashMap<u64, (HsaQueue, VecDeque<(u64, T)>)>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> Slots<T> {
    /// Notes that these slots have been reserved.
    ///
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

    /// Drops the slots of the queue with this id.
    pub fn forget(&mut self, queue: u64) {
        self.0.remove(&queue);
    }

    /// Takes the slot of the kernel that the sdk is reporting. The slots before it held barriers.
    pub fn take_kernel(&mut self, queue: u64) -> Option<T> {
        let (queue, slots) = self.0.get_mut(&queue)?;
        // SAFETY: the promise of `reserve`.
        let position =
            slots.iter().position(|slot| unsafe { queue.kernel_at(slot.0) }.is_some())?;
        slots.drain(..=position).next_back().map(|slot| slot.1)
    }

    /// Takes the slot with this index, if it was noted, and drops those before it.
    #[inline]
    pub fn take(&mut self, queue: u64, index: u64) -> Option<T> {
        let (_, slots) = self.0.get_mut(&queue)?;
        while slots.front()?.0 < index {
            slots.pop_front();
        }
        slots.front().filter(|slot| slot.0 == index)?;
        slots.pop_front().map(|slot| slot.1)
    }

    /// The wanted slots among each queue's last `count`, each with its packet if that is a kernel's.
    #[inline]
    pub fn latest(
        &mut self,
        count: usize,
        is_wanted: impl Fn(&T) -> bool + Copy,
    ) -> impl Iterator<Item = (Option<KernelPacket>, &mut T)> {
        self.0.values_mut().flat_map(move |(queue, slots)| {
            let (queue, first) = (*queue, slots.len().saturating_sub(count));
            let wanted = slots.range_mut(first..).filter(move |slot| is_wanted(&slot.1));
            // SAFETY: the promise of `reserve`.
            wanted.map(move |(index, slot)| (unsafe { queue.kernel_at(*index) }, slot))
        })
    }

    /// The first kernel of each queue that has been written and not reported yet.
    pub fn held_back(&self) -> impl Iterator<Item = &T> {
        self.0.values().filter_map(|(queue, slots)| {
            // SAFETY: the promise of `reserve`.
            slots
                .iter()
                .find(|slot| unsafe { queue.kernel_at(slot.0) }.is_some())
                .map(|slot| &slot.1)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU16, Ordering::Release};

    use super::*;

    const INVALID: u16 = 1;
    const KERNEL_DISPATCH: u16 = 2;
    const BARRIER: u16 = 3;

    #[test]
    fn kernels_get_their_own_slots_whoever_came_first() {
        #[repr(align(64))]
        struct Packet([AtomicU16; 32]);
        let ring = [(); 4].map(|()| Packet([(); 32].map(|()| AtomicU16::new(INVALID))));
        let write = |index: usize, header| ring[index % 4].0[0].store(0x1400 | header, Release);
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
