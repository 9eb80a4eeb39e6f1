//! What each operation and each waiting call had to wait for.
//!
//! Only the last thing to finish can hold anything up. So all that a stream, an event or a device
//! stands for at some moment is one operation: its *tail*. Where the times show that something did
//! not wait for the tail, the last operation that was done by then takes its place.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::run::CallId;
use crate::{Role, Run, Stream};

/// `hipStreamNonBlocking`.
const NON_BLOCKING: u64 = 1;
/// Queries that are further apart have work between them, rather than a wait.
const LONGEST_POLL_PERIOD_NS: u64 = 1_000_000;
/// How far the GPU's clock may put an operation's end after the return of a call that waited for it.
const MOST_SKEW_NS: u64 = 100_000;

type Tail = Option<u32>;
/// What a query asks about: a stream's or event's tail, and for the null stream that of the
/// blocking streams.
type Polled = [Tail; 2];

#[derive(Clone, Copy, Default)]
pub struct Causes {
    pub launch: Option<CallId>,
    /// The last to finish of the operations that had to run first.
    pub after: Tail,
}

pub struct Dependencies {
    /// For each operation.
    pub causes: Vec<Causes>,
    /// The operation that a call was kept waiting for.
    pub awaited: HashMap<CallId, u32>,
    /// For each thread, whether each call launched something.
    pub launches: Vec<Vec<bool>>,
}

impl Dependencies {
    pub fn of(run: &Run) -> Self {
        let mut calls = Vec::new();
        for (thread, records) in (0..).zip(&run.threads) {
            let in_order = (0..).zip(&records.calls).filter(|(_, c)| c.span.begin <= c.span.end);
            calls.extend(in_order.map(|(call, c)| (c.span.begin, CallId { thread, call })));
        }
        calls.sort();

        let mut operations: Vec<u32> = (0..run.operations.len() as u32).collect();
        operations.retain(|&operation| run.span_of(operation).nanoseconds() > 0);
        let correlation = |operation: u32| run.operations[operation as usize].correlation;
        operations.sort_by_key(|&operation| (correlation(operation), run.span_of(operation).begin));
        let mut launched: HashMap<u64, &[u32]> = operations
            .chunk_by(|&a, &b| correlation(a) == correlation(b))
            .map(|same_call| (correlation(same_call[0]), same_call))
            .collect();

        let mut sweep = Sweep::new(run);
        for (_, id) in calls {
            sweep.call(id, launched.remove(&run.call(id).correlation).unwrap_or_default());
        }
        operations.sort_by_key(|&operation| run.span_of(operation).begin);
        sweep.follow_queues(&operations);
        sweep.found
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StreamKey {
    Null { device: u64 },
    PerThread { device: u64, thread: u32 },
    Created(u64),
}

/// Whatever has a tail.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Stream(StreamKey),
    Event(u64),
    Device(u64),
    /// The streams of a device that its null stream waits for.
    BlockingStreams(u64),
    /// The operations that could be in any stream.
    UnknownStream,
}

#[derive(Clone, Copy, Default)]
struct ThreadState {
    device: u64,
    /// If its last call was a query: what for, and when it began.
    polled: Option<(Polled, u64)>,
}

struct Sweep<'a> {
    run: &'a Run,
    found: Dependencies,
    /// By their ends: the operations that are not done yet, and the last that is.
    held: HashMap<Holder, BTreeSet<(u64, u32)>>,
    /// The beginning of the present call.
    now: u64,
    threads: Vec<ThreadState>,
    non_blocking: HashSet<u64>,
    stream_devices: HashMap<u64, u64>,
    queue_streams: HashMap<(u32, u64), StreamKey>,
}

impl<'a> Sweep<'a> {
    fn new(run: &'a Run) -> Self {
        Self {
            run,
            found: Dependencies {
                causes: vec![Causes::default(); run.operations.len()],
                awaited: HashMap::default(),
                launches: run.threads.iter().map(|own| vec![false; own.calls.len()]).collect(),
            },
            held: HashMap::default(),
            now: 0,
            threads: vec![ThreadState::default(); run.threads.len()],
            non_blocking: HashSet::default(),
            stream_devices: HashMap::default(),
            queue_streams: HashMap::default(),
        }
    }

    fn last_of<const N: usize>(&self, tails: [Tail; N]) -> Tail {
        tails.into_iter().flatten().max_by_key(|&operation| self.run.span_of(operation).end)
    }

    fn tail(&self, holder: Holder) -> Tail {
        self.done_by(holder, u64::MAX)
    }

    fn extend(&mut self, holder: Holder, operation: u32) {
        let held = self.held.entry(holder).or_default();
        held.insert((self.run.span_of(operation).end, operation));
        while held.iter().nth(1).is_some_and(|&(end, _)| end <= self.now) {
            held.pop_first();
        }
    }

    /// The last of its operations to finish by `time`.
    fn done_by(&self, holder: Holder, time: u64) -> Tail {
        Some(self.held.get(&holder)?.range(..=(time, u32::MAX)).next_back()?.1)
    }

    /// Whether an operation ended by `time`, give or take what the clocks may differ by.
    fn seems_done(&self, operation: u32, time: u64) -> bool {
        let span = self.run.span_of(operation);
        span.end.saturating_sub(time) <= MOST_SKEW_NS.min(span.nanoseconds() / 10)
    }

    /// What a call that is sure to wait has waited for. Its thread's own work counts whatever the
    /// GPU's clock says, but another thread's launch may have been overtaken.
    fn waited_out(&self, holder: Holder, id: CallId) -> Tail {
        let returned = self.run.call(id).span.end;
        let is_credible = |&operation: &u32| {
            let launch = self.found.causes[operation as usize].launch;
            let is_own = launch.is_some_and(|launch| launch.thread == id.thread);
            self.seems_done(operation, returned)
                || is_own && self.run.span_of(operation).begin < returned
        };
        self.tail(holder).filter(is_credible).or_else(|| self.done_by(holder, returned))
    }

    fn device_of(&self, stream: Option<StreamKey>, current: u64) -> u64 {
        match stream {
            Some(StreamKey::Created(handle)) => {
                *self.stream_devices.get(&handle).unwrap_or(&current)
            }
            Some(StreamKey::Null { device } | StreamKey::PerThread { device, .. }) => device,
            None => current,
        }
    }

    fn is_blocking(&self, stream: StreamKey) -> bool {
        !matches!(stream, StreamKey::Created(handle) if self.non_blocking.contains(&handle))
    }

    /// What a stream waits for because of the null stream's rules, if that was done by `time`.
    fn implied_tail(&self, stream: StreamKey, device: u64, time: u64) -> Tail {
        let holder = match stream {
            StreamKey::Null { .. } => Holder::BlockingStreams(device),
            _ if self.is_blocking(stream) => Holder::Stream(StreamKey::Null { device }),
            _ => return None,
        };
        self.done_by(holder, time)
    }

    fn call(&mut self, id: CallId, operations: &[u32]) {
        let call = self.run.call(id);
        self.now = call.span.begin;
        let current = self.threads[id.thread as usize].device;
        let stream = match call.stream {
            Stream::Unknown => None,
            Stream::Null => Some(StreamKey::Null { device: current }),
            Stream::PerThread => Some(StreamKey::PerThread { device: current, thread: id.thread }),
            Stream::Created(handle) => Some(StreamKey::Created(handle)),
        };
        let mut own = None;
        for &operation in operations {
            self.launch(id, operation, stream, current);
            own = self.last_of([own, Some(operation)]);
        }
        let polled = self.threads[id.thread as usize].polled.take();
        match (call.role, stream) {
            (Role::Plain, _) => {}
            (Role::SetDevice, _) => self.threads[id.thread as usize].device = call.argument,
            (Role::CreateStream, Some(key @ StreamKey::Created(handle))) => {
                self.held.remove(&Holder::Stream(key));
                self.stream_devices.insert(handle, current);
                if call.argument & NON_BLOCKING == 0 {
                    self.non_blocking.remove(&handle);
                } else {
                    self.non_blocking.insert(handle);
                }
            }
            (Role::RecordEvent, _) => {
                let event = Holder::Event(call.argument);
                let device = self.device_of(stream, current);
                let implied = stream.and_then(|key| self.implied_tail(key, device, u64::MAX));
                let tail = self.last_of([self.stream_tail(stream, current, u64::MAX), implied]);
                self.held.entry(event).or_default().clear();
                tail.into_iter().for_each(|tail| self.extend(event, tail));
            }
            (Role::StreamWaitsForEvent, Some(stream)) => {
                if let Some(tail) = self.tail(Holder::Event(call.argument)) {
                    self.extend(Holder::Stream(stream), tail);
                }
            }
            (Role::PollStream, _) => {
                let null = stream.filter(|key| matches!(key, StreamKey::Null { .. }));
                let implied = null.and_then(|key| self.implied_tail(key, current, u64::MAX));
                self.poll(id, [self.stream_tail(stream, current, 0), implied], polled);
            }
            (Role::PollEvent, _) => {
                self.poll(id, [self.tail(Holder::Event(call.argument)), None], polled);
            }
            _ => {
                let awaited = self.awaited(id, stream, current, own).filter(|&operation| {
                    let span = self.run.span_of(operation);
                    span.end > call.span.begin && span.begin < call.span.end
                });
                self.found.awaited.extend(awaited.map(|operation| (id, operation)));
            }
        }
    }

    /// A stream's tail, with what else it may have waited for if that was done by `time`.
    fn stream_tail(&self, stream: Option<StreamKey>, current: u64, time: u64) -> Tail {
        let own = stream.and_then(|key| self.tail(Holder::Stream(key)));
        self.last_of([own, self.beside_stream(stream, current, time)])
    }

    /// What a wait for a stream may have included, besides the stream's own work.
    fn beside_stream(&self, stream: Option<StreamKey>, current: u64, time: u64) -> Tail {
        let implied = match stream {
            None => return self.done_by(Holder::Device(current), time),
            Some(key @ StreamKey::Null { device }) => self.implied_tail(key, device, time),
            Some(_) => None,
        };
        self.last_of([implied, self.done_by(Holder::UnknownStream, time)])
    }

    fn awaited(&self, id: CallId, stream: Option<StreamKey>, device: u64, own: Tail) -> Tail {
        let call = self.run.call(id);
        let (returned, event) = (call.span.end, Holder::Event(call.argument));
        let own = own.filter(|&operation| self.seems_done(operation, returned));
        let beside = || self.beside_stream(stream, device, returned);
        match call.role {
            Role::AwaitStream => {
                let work = stream.and_then(|key| self.waited_out(Holder::Stream(key), id));
                self.last_of([work, beside()])
            }
            Role::AwaitEvent if self.held.contains_key(&event) => self.tail(event),
            Role::AwaitDevice => self.waited_out(Holder::Device(device), id),
            // Some launches record events themselves.
            Role::AwaitEvent | Role::Free => self.done_by(Holder::Device(device), returned),
            Role::AsyncCopy => own,
            // Between two buffers on a GPU, even these return early.
            Role::BlockingCopy => {
                let work = stream.and_then(|key| self.done_by(Holder::Stream(key), returned));
                self.last_of([own, work, beside()])
            }
            _ => None,
        }
    }

    /// The query that ends a quick series has waited since the one before.
    fn poll(&mut self, id: CallId, tails: Polled, before: Option<(Polled, u64)>) {
        let (run, call) = (self.run, self.run.call(id).span);
        self.threads[id.thread as usize].polled = Some((tails, call.begin));
        let Some((polled, since)) = before else { return };
        if call.begin - since <= LONGEST_POLL_PERIOD_NS {
            let ended_meanwhile = |&operation: &u32| {
                let end = run.span_of(operation).end;
                polled.contains(&Some(operation)) && since < end && end <= call.end
            };
            let awaited = self.last_of(tails.map(|tail| tail.filter(ended_meanwhile)));
            self.found.awaited.extend(awaited.map(|operation| (id, operation)));
        }
    }

    fn launch(&mut self, id: CallId, operation: u32, named: Option<StreamKey>, current: u64) {
        let record = &self.run.operations[operation as usize];
        let queue = (record.gpu, record.queue);
        self.queue_streams.extend(named.map(|stream| (queue, stream)));
        let stream = named.or_else(|| self.queue_streams.get(&queue).copied());
        let device = self.device_of(stream, current);
        self.found.causes[operation as usize].launch = Some(id);
        self.found.launches[id.thread as usize][id.call as usize] = true;
        if let Some(stream) = stream {
            let implied = self.implied_tail(stream, device, record.span.begin);
            self.runs_after(operation, implied);
            self.runs_after(operation, self.tail(Holder::Stream(stream)));
            if self.is_blocking(stream) {
                self.extend(Holder::BlockingStreams(device), operation);
            }
        }
        self.extend(stream.map_or(Holder::UnknownStream, Holder::Stream), operation);
        self.extend(Holder::Device(device), operation);
    }

    /// The stamps of neighbours in a stream can overlap a little. Work that overlaps by more than
    /// half, as the branches of a graph do, did not wait.
    fn runs_after(&mut self, operation: u32, earlier: Tail) {
        let span = self.run.span_of(operation);
        let earlier = earlier.filter(|&earlier| {
            let earlier = self.run.span_of(earlier);
            let overlap = earlier.end.saturating_sub(span.begin);
            overlap <= span.nanoseconds().min(earlier.nanoseconds()) / 2
        });
        let after = self.last_of([self.found.causes[operation as usize].after, earlier]);
        self.found.causes[operation as usize].after = after;
    }

    /// A queue runs its work in order, whether or not the calls were recorded.
    fn follow_queues(&mut self, by_begin: &[u32]) {
        let mut latest = HashMap::default();
        for &operation in by_begin {
            let record = &self.run.operations[operation as usize];
            self.runs_after(operation, latest.insert((record.gpu, record.queue), operation));
        }
    }
}
