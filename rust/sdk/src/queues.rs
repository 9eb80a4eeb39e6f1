//! The program's queues: where each kernel's packet is, and which call has written it.
//!
//! ROCr holds packets back while a hardware queue is full, and submits another thread's packets with
//! the caller's. So the thread and the moment of a dispatch say little about its launch.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Acquire;

use foldhash::HashMap;
use rocprof_collect::{Queue, WriteIndexes};
use rocprof_sdk_calls::{AmdQueue, Slots};

use crate::calls::{self, OpenCall};

/// How many of a queue's latest packets a launch searches for its own as it returns. If other
/// threads have written more than that meanwhile, the call's line lacks its kernel's name.
const MAX_OVERTAKING: usize = 256;
const MAX_OPEN_LAUNCHES: usize = 65_536;

struct State {
    /// Its place among the process's queues.
    number: usize,
    /// `None` if its creation was not seen. Its kernels are then only counted.
    shared: Option<&'static AmdQueue>,
    /// The index after that of its latest kernel.
    next: u64,
    /// Its write index when the latest pause of the tracing ended.
    resumed_at: u64,
}

struct Reservation {
    call: Option<OpenCall>,
    has_returned: bool,
}

/// Where a kernel's packet is.
pub struct Place {
    pub queue: Queue,
    pub index: u64,
    /// The program's completion signal, or 0.
    pub signal: u64,
    /// The HIP call that has written it.
    pub call: Option<OpenCall>,
    /// Whether it was written while the tracing was paused, and so while collection was off.
    pub is_from_pause: bool,
}

/// How a launch's kernel is known.
pub enum Launched {
    Id(u64),
    Object(u64),
}

/// The live queues, by the sdk's ids.
#[derive(Default)]
pub struct Queues {
    states: HashMap<u64, State>,
    created: usize,
    slots: Slots<Reservation>,
    /// The kernel of each open launch that has been dispatched, by its correlation id.
    launched: HashMap<u64, u64>,
}

impl Queues {
    fn state(&mut self, id: u64) -> &mut State {
        self.states.entry(id).or_insert_with(|| {
            self.created += 1;
            State { number: self.created - 1, shared: None, next: 0, resumed_at: 0 }
        })
    }

    /// # Safety
    /// [`Self::remove`] must be called before the queue is destroyed.
    pub unsafe fn add(&mut self, queue: &'static AmdQueue) {
        self.state(queue.queue.id).shared = Some(queue);
    }

    pub fn remove(&mut self, id: u64) {
        self.slots.forget(id);
        // The sdk may report the last kernels while it destroys the queue, so the number is kept.
        self.states.entry(id).and_modify(|state| state.shared = None);
    }

    /// Stops reading the queues. Once the sdk has ended, it no longer says when one is destroyed.
    pub fn remove_all(&mut self) {
        self.slots = Slots::default();
        self.states.values_mut().for_each(|state| state.shared = None);
    }

    /// Notes that the calling thread is about to write these packets.
    #[inline]
    pub fn reserve(&mut self, id: u64, indexes: Range<u64>) {
        if let Some(shared) = self.states.get(&id).and_then(|state| state.shared) {
            let new = || Reservation { call: calls::hip_call(), has_returned: false };
            // SAFETY: `remove` forgets the queue.
            unsafe { self.slots.reserve(shared.queue, indexes, new) };
        }
    }

    /// The place of the kernel with this id, which the sdk is reporting.
    #[inline]
    pub fn take_kernel(&mut self, id: u64, kernel: u64) -> Place {
        let state = self.state(id);
        let found = state.shared.and_then(|shared| {
            let first = state.next.max(shared.read_index.load(Acquire));
            let end = shared.write_index.load(Acquire).min(first + u64::from(shared.queue.size));
            // SAFETY: the promise of `add`.
            (first..end).find_map(|index| Some((index, unsafe { shared.queue.kernel_at(index) }?)))
        });
        let (index, packet) = found.unwrap_or((state.next, Default::default()));
        state.next = index + 1;
        let (queue, resumed_at) = (Queue(state.number), state.resumed_at);
        let unseen = || Reservation { call: calls::hip_call(), has_returned: false };
        let reservation = if found.is_some() { self.slots.take(id, index) } else { Some(unseen()) };
        let is_from_pause = reservation.is_none() && index < resumed_at;
        let Reservation { call, has_returned } =
            reservation.unwrap_or(Reservation { call: None, has_returned: true });
        if let Some(call) = call.filter(|call| call.names_kernel() && !has_returned) {
            // An entry stays behind only if over `MAX_OVERTAKING` packets overtook its launch.
            if self.launched.len() == MAX_OPEN_LAUNCHES {
                self.launched.clear();
            }
            self.launched.insert(call.correlation, kernel);
        }
        Place { queue, index, signal: packet.signal, call, is_from_pause }
    }

    /// The kernel of a launch that returns, whether or not it has been dispatched yet.
    #[inline]
    pub fn kernel_of(&mut self, correlation: u64) -> Option<Launched> {
        let mut launched = self.launched.remove(&correlation).map(Launched::Id);
        let is_own =
            move |it: &Reservation| it.call.is_some_and(|call| call.correlation == correlation);
        for (packet, reservation) in self.slots.latest(MAX_OVERTAKING, is_own) {
            reservation.has_returned = true;
            launched = packet.map(|packet| Launched::Object(packet.kernel_object)).or(launched);
        }
        launched
    }

    /// Notes that the tracing runs again. It has not seen the calls that wrote the packets so far.
    pub fn resume(&mut self) {
        for state in self.states.values_mut() {
            state.resumed_at = state.shared.map_or(0, |it| it.write_index.load(Acquire));
        }
    }

    pub fn write_indexes(&self) -> WriteIndexes {
        let written =
            |state: &State| Some((Queue(state.number), state.shared?.write_index.load(Acquire)));
        WriteIndexes(self.states.values().filter_map(written).collect())
    }

    /// How many of those packets ROCr still holds back.
    ///
    /// Neither end of a queue need have a packet. ROCr moves the read index only after it has passed
    /// on a whole run of packets, and a slot that a thread has only reserved may stay empty.
    pub fn backlog(&self, written: &WriteIndexes) -> u64 {
        let of_queue = |state: &State| {
            let shared = state.shared?;
            let (_, end) = written.0.iter().find(|(queue, _)| queue.0 == state.number)?;
            let first = shared.read_index.load(Acquire);
            let mut in_ring = first..(first + u64::from(shared.queue.size)).min(*end);
            // SAFETY: the promise of `add`.
            in_ring.rfind(|&index| unsafe { shared.queue.has_packet_at(index) })?;
            Some(end - first)
        };
        self.states.values().filter_map(of_queue).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INVALID: u64 = 1;
    const KERNEL_DISPATCH: u64 = 2;

    /// One queue, whose read index is 0 and whose reserved slots have these headers.
    fn with_packets(headers: [u64; 4]) -> Queues {
        let ring = Box::leak(Box::new(headers.map(|header| [header, 0, 0, 0, 0, 0, 0, 0])));
        let words = Box::leak(Box::new([0; size_of::<AmdQueue>() / 8]));
        // These are the ring's address, its size and the write index.
        [words[1], words[3], words[7]] = [ring.as_mut_ptr() as u64, 4, 4];
        let mut queues = Queues::default();
        // SAFETY: a queue has only integers, and this one is never freed.
        unsafe { queues.add(&*words.as_mut_ptr().cast::<AmdQueue>()) };
        queues
    }

    #[test]
    fn packets_are_held_back_even_while_rocr_passes_on_those_before_them() {
        let backlog = |headers| {
            let queues = with_packets(headers);
            queues.backlog(&queues.write_indexes())
        };
        assert_eq!(backlog([KERNEL_DISPATCH; 4]), 4);
        assert_eq!(backlog([INVALID, INVALID, KERNEL_DISPATCH, INVALID]), 4);
        assert_eq!(backlog([INVALID; 4]), 0);
    }

    #[test]
    fn a_removed_queue_is_not_read() {
        for remove in [Queues::remove_all, |queues: &mut Queues| queues.remove(0)] {
            let mut queues = with_packets([KERNEL_DISPATCH; 4]);
            let written = queues.write_indexes();
            remove(&mut queues);
            assert_eq!((queues.backlog(&written), queues.write_indexes().0.len()), (0, 0));
        }
    }

    #[test]
    fn without_their_packets_queues_and_kernels_are_numbered_in_order() {
        let mut queues = Queues::default();
        let places =
            [70, 50, 70].map(|id| queues.take_kernel(id, 1)).map(|it| (it.queue.0, it.index));
        assert_eq!(places, [(0, 0), (1, 0), (0, 1)]);
    }
}
