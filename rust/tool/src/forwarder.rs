//! Passes the end of each timed kernel on to the program's own completion signal.
//!
//! The GPU writes a kernel's times into its packet's completion signal, and the program may reuse
//! its signal at any moment. So a timed packet carries a signal of ours, and this thread then does
//! to the program's what the GPU would have done. The host's timestamps do the same on ROCr's
//! handler thread, where HIP may be waiting for that very signal, and they store a value where the
//! GPU subtracts one. This thread runs nothing else, so not even a slow disk delays the program.
//!
//! A program that has seen one packet end may rely on the earlier ones having ended. So while a
//! queue has a signal to forward, those of its later packets take the same way, behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rocprof_guest::{Latch, Thread};

use crate::host::{HostError, Packet, Queue, Signal, Signals};
use crate::monitor::{Monitor, StdMonitor};

/// A packet whose completion signal was replaced by `ours`.
struct Replacement {
    packet: Packet,
    ours: Signal,
    /// For a timed kernel, whose collector owns our signal and waits until this is set.
    is_forwarded: Option<Arc<Latch>>,
}

pub struct Forwarder(StdMonitor<State>);

#[derive(Default)]
struct State {
    /// Each queue's replacements, in packet order. A destroyed queue has no address.
    queues: Vec<(Option<Queue>, VecDeque<Replacement>)>,
    /// Idle signals, for the packets that are not timed.
    spare: Vec<Signal>,
    /// The thread, and the signal that ends its wait for the others.
    running: Option<(Thread, Signal)>,
    waits_for: Option<Wait>,
    is_stopped: bool,
}

enum Wait {
    Work,
    Signals(Signal),
}

impl Forwarder {
    pub fn new() -> Self {
        Self(StdMonitor::new(State::default()))
    }

    /// For a kernel that is timed through `ours`. False once the forwarder is stopped; the packet
    /// must then keep the program's signal.
    pub fn add_timed(
        &'static self,
        host: &'static impl Signals,
        packet: Packet,
        ours: Signal,
        is_forwarded: Arc<Latch>,
    ) -> Result<bool, HostError> {
        let mut state = self.0.lock();
        if state.is_stopped {
            return Ok(false);
        }
        if state.running.is_none() {
            let wake = host.create_signal()?;
            let thread = Thread::start("rocprof-signals", move || self.run(host, wake));
            state.running = Some((thread?, wake));
        }
        self.add(host, &mut state, Replacement { packet, ours, is_forwarded: Some(is_forwarded) });
        Ok(true)
    }

    /// For any other packet: the signal that it must carry, if its own could otherwise fire
    /// before an earlier one.
    pub fn keep_order(
        &self,
        host: &impl Signals,
        packet: Packet,
    ) -> Result<Option<Signal>, HostError> {
        let mut state = self.0.lock();
        if state.is_stopped || state.of(packet.queue).is_none_or(|earlier| earlier.is_empty()) {
            return Ok(None);
        }
        let ours = state.spare.pop().map_or_else(|| host.create_signal(), Ok)?;
        self.add(host, &mut state, Replacement { packet, ours, is_forwarded: None });
        Ok(Some(ours))
    }

    fn add(&self, host: &impl Signals, state: &mut State, replacement: Replacement) {
        let Packet { queue, has_barrier_bit, .. } = replacement.packet;
        let is_first = state.of(queue).is_none_or(|earlier| earlier.is_empty());
        match state.of(queue) {
            Some(earlier) => earlier.push_back(replacement),
            None => state.queues.push((Some(queue), [replacement].into())),
        }
        if is_first || !has_barrier_bit {
            self.wake(host, state);
        }
    }

    /// A new queue may get the destroyed one's address, and must not wait for its packets.
    pub fn on_queue_destroy(&self, destroyed: Queue) {
        self.0.lock().queues.retain_mut(|(queue, replacements)| {
            queue.take_if(|queue| *queue == destroyed);
            queue.is_some() || !replacements.is_empty()
        });
    }

    /// Returns once the thread has ended, so that the runtime can go.
    pub fn stop(&self, host: &impl Signals) {
        let mut state = self.0.lock();
        state.is_stopped = true;
        self.wake(host, &mut state);
        let running = state.running.take();
        drop(state);
        if let Some((thread, wake)) = running {
            thread.join();
            self.0.lock().spare.drain(..).chain([wake]).for_each(|idle| host.destroy_signal(idle));
        }
    }

    fn wake(&self, host: &impl Signals, state: &mut State) {
        match state.waits_for.take() {
            Some(Wait::Work) => self.0.notify_all(),
            Some(Wait::Signals(wake)) => host.fire(wake),
            None => {}
        }
    }

    fn run(&self, host: &impl Signals, wake: Signal) {
        let mut watched = Vec::new();
        loop {
            // Forwarding happens under the lock, so that no new packet overtakes one on its way.
            let mut state = self.0.lock();
            let State { queues, spare, .. } = &mut *state;
            watched.clear();
            for (_, replacements) in queues {
                while forward_ended(host, replacements, spare) {}
                watched.extend(replacements.range(..running(replacements)).map(|it| it.ours));
            }
            if state.is_stopped {
                return;
            } else if watched.is_empty() {
                // ROCr's wait would spin before it sleeps.
                state.waits_for = Some(Wait::Work);
                drop(self.0.wait(state, Duration::MAX));
            } else {
                host.rearm(wake);
                state.waits_for = Some(Wait::Signals(wake));
                drop(state);
                watched.push(wake);
                host.wait_for_any(&watched);
            }
        }
    }
}

impl State {
    fn of(&mut self, queue: Queue) -> Option<&mut VecDeque<Replacement>> {
        self.queues.iter_mut().find(|(known, _)| *known == Some(queue)).map(|(_, list)| list)
    }
}

/// How many of a queue's packets may be running. None can from the next barrier on, which keeps a
/// long queue cheap.
fn running(replacements: &VecDeque<Replacement>) -> usize {
    let barrier = replacements.iter().skip(1).position(|it| it.packet.has_barrier_bit);
    barrier.map_or(replacements.len(), |place| place + 1)
}

/// Forwards those of a queue's running packets that have ended, in order. False if none has.
fn forward_ended(
    host: &impl Signals,
    replacements: &mut VecDeque<Replacement>,
    spare: &mut Vec<Signal>,
) -> bool {
    // From the back, so that whatever ended before the one found is seen to have ended too.
    let has_ended = |it: &Replacement| host.has_fired(it.ours);
    let Some(last) = replacements.range(..running(replacements)).rposition(has_ended) else {
        return false;
    };
    let mut place = 0;
    for _ in 0..=last {
        if !has_ended(&replacements[place]) {
            place += 1;
        } else if let Some(Replacement { packet, ours, is_forwarded }) = replacements.remove(place)
        {
            host.forward(ours, packet.signal);
            match is_forwarded {
                Some(latch) => latch.set(),
                None => {
                    host.rearm(ours);
                    spare.push(ours);
                }
            }
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Mutex;
    use std::thread;

    use super::*;
    use crate::host::Agent;

    /// Our signals are numbered from 100, and the program's from 1.
    #[derive(Default)]
    struct FakeSignals {
        created: Mutex<u64>,
        fired: Mutex<HashSet<u64>>,
        forwarded: Mutex<Vec<u64>>,
    }

    impl Signals for FakeSignals {
        fn enable_times(&self, _: Queue) -> Result<(), HostError> {
            unreachable!()
        }
        fn now(&self) -> u64 {
            unreachable!()
        }
        fn kernel_times(&self, _: Agent, _: Signal) -> Result<(u64, u64), HostError> {
            unreachable!()
        }
        fn wait(&self, _: Signal, _: Duration) -> bool {
            unreachable!()
        }
        fn create_signal(&self) -> Result<Signal, HostError> {
            let mut created = self.created.lock().unwrap();
            *created += 1;
            Ok(Signal(99 + *created))
        }
        fn destroy_signal(&self, _: Signal) {}
        fn value_of(&self, signal: Signal) -> i64 {
            i64::from(!self.fired.lock().unwrap().contains(&signal.0))
        }
        fn rearm(&self, signal: Signal) {
            self.fired.lock().unwrap().remove(&signal.0);
        }
        fn fire(&self, signal: Signal) {
            self.fired.lock().unwrap().insert(signal.0);
        }
        fn wait_for_any(&self, signals: &[Signal]) {
            while !signals.iter().any(|&signal| self.has_fired(signal)) {
                thread::yield_now();
            }
        }
        fn forward(&self, _: Signal, programs: Signal) {
            self.forwarded.lock().unwrap().push(programs.0);
        }
    }

    struct Rig(&'static Forwarder, &'static FakeSignals);

    fn packet(queue: usize, signal: u64, has_barrier_bit: bool) -> Packet {
        Packet { queue: Queue(queue), signal: Signal(signal), has_barrier_bit }
    }

    impl Rig {
        fn new() -> Self {
            Self(Box::leak(Box::new(Forwarder::new())), Box::leak(Box::default()))
        }

        fn timed(&self, packet: Packet) -> Signal {
            let ours = self.1.create_signal().unwrap();
            assert!(self.0.add_timed(self.1, packet, ours, Arc::default()).unwrap());
            ours
        }

        fn other(&self, packet: Packet) -> Option<Signal> {
            self.0.keep_order(self.1, packet).unwrap()
        }

        fn expect(&self, forwarded: &[u64]) {
            while self.1.forwarded.lock().unwrap().len() < forwarded.len() {
                thread::yield_now();
            }
            assert_eq!(*self.1.forwarded.lock().unwrap(), forwarded);
        }
    }

    #[test]
    fn a_later_barrier_is_forwarded_behind_the_kernel_and_otherwise_left_alone() {
        let rig = Rig::new();
        assert_eq!(rig.other(packet(0, 1, true)), None);
        let kernel = rig.timed(packet(0, 2, true));
        assert_eq!(rig.other(packet(1, 3, true)), None);
        let barrier = rig.other(packet(0, 4, true)).unwrap();
        // As if the forwarder had slept through both.
        [barrier, kernel].into_iter().for_each(|signal| rig.1.fire(signal));
        rig.expect(&[2, 4]);
        assert_eq!(rig.other(packet(0, 5, true)), None);
        rig.0.stop(rig.1);
    }

    #[test]
    fn kernels_without_the_barrier_bit_are_forwarded_as_they_end() {
        let rig = Rig::new();
        let kernels = [1, 2, 3].map(|signal| rig.timed(packet(0, signal, false)));
        for (place, forwarded) in [(1, &[2][..]), (2, &[2, 3]), (0, &[2, 3, 1])] {
            rig.1.fire(kernels[place]);
            rig.expect(forwarded);
        }
        rig.0.stop(rig.1);
    }

    #[test]
    fn a_destroyed_queues_kernel_does_not_hold_back_the_queue_that_gets_its_address() {
        let rig = Rig::new();
        let old = rig.timed(packet(0, 1, true));
        rig.0.on_queue_destroy(Queue(0));
        rig.1.fire(rig.timed(packet(0, 2, true)));
        rig.expect(&[2]);
        rig.1.fire(old);
        rig.expect(&[2, 1]);
        rig.0.stop(rig.1);
        assert!(!rig.0.add_timed(rig.1, packet(0, 3, true), old, Arc::default()).unwrap());
    }
}
