//! Passes the end of each timed kernel on to the program's own completion signal.
//!
//! The GPU writes a kernel's times into its packet's completion signal, and the program may reuse
//! its signal at any moment. So a timed packet carries a signal of ours, and this thread then does
//! to the program's what the GPU would have done. The host's timestamps do the same on ROCr's
//! handler thread, where HIP may be waiting for that very signal, and they store a value where the
//! GPU subtracts one. This thread runs nothing else, so not even a slow disk delays the program.
//!
//! A program that has seen one packet end may rely on the earlier ones having ended. So while a
//! queue has a signal to forward, the signals of its later packets are forwarded too, in order.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use rocprof_collect::{Agent, Queue};
use rocprof_guest::{Thread, os};

use crate::host::{HostError, Packet, Signal, Signals};
use crate::monitor::{Monitor, StdMonitor};

/// The most signals that may hold one of the driver's events, of which a process has 4,096. Once
/// those are gone, the program's own waits spin. Further signals are polled.
const MAX_INTERRUPT_SIGNALS: usize = 512;
const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// A signal of ours, which a packet carries in place of the program's.
#[derive(Clone, Copy)]
struct Proxy {
    signal: Signal,
    has_interrupt: bool,
}

struct Replacement {
    packet: Packet,
    proxy: Proxy,
    /// For a timed kernel, the signal that its collector polls. It is forwarded to as well.
    collector_signal: Option<Signal>,
}

pub struct Forwarder {
    monitor: StdMonitor<State>,
    /// Any GPU, for creating the signals that are polled.
    gpu: Agent,
}

#[derive(Default)]
struct State {
    /// Each queue's replacements, in packet order.
    queues: Vec<(Queue, VecDeque<Replacement>)>,
    /// Unused proxies. Those with an interrupt are at the back, and are taken first.
    idle: VecDeque<Proxy>,
    interrupt_signals: usize,
    /// The thread, and the signal that ends its wait for the others.
    thread: Option<(Thread, Signal)>,
    waits_for: Option<Wait>,
    is_stopped: bool,
}

enum Wait {
    Work,
    Signals(Signal),
}

impl Forwarder {
    pub fn new(gpu: Agent) -> Self {
        Self { monitor: StdMonitor::new(State::default()), gpu }
    }

    /// The signal that the packet must carry instead of the program's. A kernel that is timed
    /// through `collector_signal` needs one. Any other packet needs one only if it could overtake
    /// an earlier packet. Once the forwarder is stopped, this returns `None`.
    pub fn replace(
        &'static self,
        signals: &'static impl Signals,
        packet: Packet,
        collector_signal: Option<Signal>,
    ) -> Result<Option<Signal>, HostError> {
        let state = &mut *self.monitor.lock();
        let index = state.queues.iter().position(|(queue, _)| *queue == packet.queue);
        let is_first = index.is_none_or(|index| state.queues[index].1.is_empty());
        if state.is_stopped || is_first && collector_signal.is_none() {
            return Ok(None);
        }
        if state.thread.is_none() {
            let wake = signals.create_with_interrupt()?;
            let thread = Thread::start("rocprof-signals", move || self.run(signals, wake));
            state.thread = Some((thread?, wake));
        }
        let proxy = match state.idle.pop_back() {
            Some(proxy) => proxy,
            None if state.interrupt_signals < MAX_INTERRUPT_SIGNALS => {
                state.interrupt_signals += 1;
                Proxy { signal: signals.create_with_interrupt()?, has_interrupt: true }
            }
            None => Proxy { signal: signals.create_polled(self.gpu)?, has_interrupt: false },
        };
        let replacement = Replacement { packet, proxy, collector_signal };
        match index {
            Some(index) => state.queues[index].1.push_back(replacement),
            None => state.queues.push((packet.queue, [replacement].into())),
        }
        if is_first || !packet.has_barrier_bit {
            self.wake(signals, state);
        }
        Ok(Some(proxy.signal))
    }

    /// Forwards what has ended and drops the rest, because the program may next destroy its
    /// signals.
    pub fn on_queue_destroy(&self, signals: &impl Signals, destroyed: Queue) {
        let state = &mut *self.monitor.lock();
        for (_, mut pending) in state.queues.extract_if(.., |(queue, _)| *queue == destroyed) {
            while forward_ended(signals, &mut pending, &mut state.idle) {}
        }
        self.wake(signals, state);
    }

    /// Returns once the thread has ended, so that the runtime can be unloaded.
    pub fn stop(&self, signals: &impl Signals) {
        let mut state = self.monitor.lock();
        state.is_stopped = true;
        self.wake(signals, &mut state);
        let thread = state.thread.take();
        drop(state);
        if let Some((thread, wake)) = thread {
            thread.join();
            signals.destroy(wake);
            self.monitor.lock().idle.drain(..).for_each(|idle| signals.destroy(idle.signal));
        }
    }

    fn wake(&self, signals: &impl Signals, state: &mut State) {
        match state.waits_for.take() {
            Some(Wait::Work) => self.monitor.notify_all(),
            Some(Wait::Signals(wake)) => signals.fire(wake),
            None => {}
        }
    }

    fn run(&self, signals: &impl Signals, wake: Signal) {
        os::allow_all_cpus();
        let mut watched = Vec::new();
        loop {
            // Forwarding happens under the lock, so that no new packet overtakes one being
            // forwarded.
            let mut state = self.monitor.lock();
            let State { queues, idle, .. } = &mut *state;
            let mut must_poll = false;
            watched.clear();
            for (_, replacements) in queues {
                while forward_ended(signals, replacements, idle) {}
                for Replacement { proxy, .. } in replacements.range(..runnable(replacements)) {
                    watched.push(proxy.signal);
                    must_poll |= !proxy.has_interrupt;
                }
            }
            if state.is_stopped {
                return;
            } else if must_poll {
                drop(state);
                thread::sleep(POLL_INTERVAL);
            } else if watched.is_empty() {
                // Wait on the condition variable, because ROCr's wait spins before it sleeps.
                state.waits_for = Some(Wait::Work);
                drop(self.monitor.wait(state, Duration::MAX));
            } else {
                signals.rearm(wake);
                state.waits_for = Some(Wait::Signals(wake));
                drop(state);
                watched.push(wake);
                signals.wait_for_any(&watched);
            }
        }
    }
}

/// How many of a queue's packets may be running. Those from the next barrier on cannot be, so a
/// long queue is cheap to scan.
fn runnable(replacements: &VecDeque<Replacement>) -> usize {
    let barrier = replacements.iter().skip(1).position(|next| next.packet.has_barrier_bit);
    barrier.map_or(replacements.len(), |index| index + 1)
}

/// Forwards those of a queue's runnable packets that have ended, in order. Returns false if none
/// has.
fn forward_ended(
    signals: &impl Signals,
    replacements: &mut VecDeque<Replacement>,
    idle: &mut VecDeque<Proxy>,
) -> bool {
    // Search from the back, so that whatever ended before the one found is seen to have ended too.
    let has_ended = |entry: &Replacement| signals.has_fired(entry.proxy.signal);
    let Some(last) = replacements.range(..runnable(replacements)).rposition(has_ended) else {
        return false;
    };
    let mut index = 0;
    for _ in 0..=last {
        if !has_ended(&replacements[index]) {
            index += 1;
        } else if let Some(Replacement { packet, proxy, collector_signal }) =
            replacements.remove(index)
        {
            signals.forward(proxy.signal, packet.signal);
            if let Some(signal) = collector_signal {
                signals.forward(proxy.signal, signal);
            }
            signals.rearm(proxy.signal);
            if proxy.has_interrupt { idle.push_back(proxy) } else { idle.push_front(proxy) }
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Mutex;

    use super::*;

    /// The program's signals are numbered from 1, those with an interrupt from 1,000, and those
    /// that are polled from a million. All kernels have the same collector's signal, 0.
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
        fn now_ns(&self) -> u64 {
            unreachable!()
        }
        fn kernel_times(&self, _: Agent, _: Signal) -> Result<Option<(u64, u64)>, HostError> {
            unreachable!()
        }
        fn watch_packets(&self, _: Queue) {
            unreachable!()
        }
        fn create_with_interrupt(&self) -> Result<Signal, HostError> {
            let mut created = self.created.lock().unwrap();
            *created += 1;
            Ok(Signal(1000 + *created))
        }
        fn create_polled(&self, _: Agent) -> Result<Signal, HostError> {
            Ok(Signal(1_000_000 + self.create_with_interrupt()?.0))
        }
        fn destroy(&self, _: Signal) {}
        fn value(&self, signal: Signal) -> i64 {
            i64::from(!self.fired.lock().unwrap().contains(&signal.0))
        }
        fn rearm(&self, signal: Signal) {
            self.fired.lock().unwrap().remove(&signal.0);
        }
        fn fire(&self, signal: Signal) {
            self.fired.lock().unwrap().insert(signal.0);
        }
        fn wait_for_any(&self, signals: &[Signal]) {
            assert!(signals.iter().all(|signal| signal.0 < 1_000_000), "ROCr would spin");
            while !signals.iter().any(|&signal| self.has_fired(signal)) {
                thread::yield_now();
            }
        }
        fn forward(&self, _: Signal, to: Signal) {
            self.forwarded.lock().unwrap().extend((to.0 != 0).then_some(to.0));
        }
    }

    struct Fixture(&'static Forwarder, &'static FakeSignals);

    fn packet(queue: usize, signal: u64, has_barrier_bit: bool) -> Packet {
        Packet { queue: Queue(queue), signal: Signal(signal), has_barrier_bit }
    }

    impl Fixture {
        fn new() -> Self {
            Self(Box::leak(Box::new(Forwarder::new(Agent(1)))), Box::leak(Box::default()))
        }

        fn timed(&self, packet: Packet) -> Signal {
            self.0.replace(self.1, packet, Some(Signal(0))).unwrap().unwrap()
        }

        fn other(&self, packet: Packet) -> Option<Signal> {
            self.0.replace(self.1, packet, None).unwrap()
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
        let fixture = Fixture::new();
        assert_eq!(fixture.other(packet(0, 1, true)), None);
        let kernel = fixture.timed(packet(0, 2, true));
        assert_eq!(fixture.other(packet(1, 3, true)), None);
        let barrier = fixture.other(packet(0, 4, true)).unwrap();
        // As if the forwarder had slept through both.
        [barrier, kernel].into_iter().for_each(|signal| fixture.1.fire(signal));
        fixture.expect(&[2, 4]);
        assert_eq!(fixture.other(packet(0, 5, true)), None);
        fixture.0.stop(fixture.1);
    }

    #[test]
    fn kernels_without_the_barrier_bit_are_forwarded_as_they_end() {
        let fixture = Fixture::new();
        let kernels = [1, 2, 3].map(|signal| fixture.timed(packet(0, signal, false)));
        for (index, forwarded) in [(1, &[2][..]), (2, &[2, 3]), (0, &[2, 3, 1])] {
            fixture.1.fire(kernels[index]);
            fixture.expect(forwarded);
        }
        fixture.0.stop(fixture.1);
    }

    #[test]
    fn nothing_is_forwarded_once_the_queue_is_destroyed() {
        let fixture = Fixture::new();
        let [ended, running] = [1, 2].map(|signal| fixture.timed(packet(0, signal, true)));
        fixture.1.fire(ended);
        fixture.0.on_queue_destroy(fixture.1, Queue(0));
        assert_eq!(*fixture.1.forwarded.lock().unwrap(), [1]);
        fixture.1.fire(running);
        // A new queue has the same address.
        fixture.1.fire(fixture.timed(packet(0, 3, true)));
        fixture.expect(&[1, 3]);
        fixture.0.stop(fixture.1);
        assert_eq!(*fixture.1.forwarded.lock().unwrap(), [1, 3]);
        assert_eq!(
            fixture.0.replace(fixture.1, packet(0, 4, true), Some(Signal(0))).unwrap(),
            None
        );
    }

    #[test]
    fn a_long_backlog_leaves_most_of_the_drivers_events_to_the_program() {
        let (fixture, signals) = (Fixture::new(), Vec::from_iter(1..=600));
        let proxies: Vec<_> =
            signals.iter().map(|&signal| fixture.timed(packet(0, signal, true))).collect();
        let with_interrupt = proxies.iter().filter(|proxy| proxy.0 < 1_000_000);
        assert_eq!(with_interrupt.count(), MAX_INTERRUPT_SIGNALS);
        for (count, proxy) in (1..).zip(proxies) {
            fixture.1.fire(proxy);
            fixture.expect(&signals[..count]);
        }
        assert!(fixture.timed(packet(0, 601, true)).0 < 1_000_000);
        fixture.0.stop(fixture.1);
    }
}
