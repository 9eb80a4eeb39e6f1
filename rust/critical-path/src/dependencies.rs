//! What each operation and each waiting call had to wait for.
//!
//! Only the last thing to finish can hold anything up. So all that a stream, an event or a device
//! stands for at some moment is one operation: its *tail*.

use foldhash::{HashMap, HashSet};

use crate::run::CallId;
use crate::{Call, Role, Run, Stream};

/// `hipStreamNonBlocking`.
const NON_BLOCKING: u64 = 1;
/// Queries that are further apart have work between them, rather than a wait.
const LONGEST_POLL_PERIOD_NS: u64 = 1_000_000;

type Tail = Option<u32>;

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
    polled: Option<(u32, u64)>,
}

struct Sweep<'a> {
    run: &'a Run,
    found: Dependencies,
    tails: HashMap<Holder, u32>,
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
            tails: HashMap::default(),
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
        self.tails.get(&holder).copied()
    }

    fn extend(&mut self, holder: Holder, operation: u32) {
        let tail = self.tails.entry(holder).or_insert(operation);
        if self.run.span_of(*tail).end < self.run.span_of(operation).end {
            *tail = operation;
        }
    }

    /// The tail, if the times allow that something waited for it until `time`.
    fn done_by(&self, tail: Tail, time: u64) -> Tail {
        tail.filter(|&operation| self.run.span_of(operation).end <= time)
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

    /// What a stream waits for because of the null stream's rules.
    fn implied_tail(&self, stream: StreamKey, device: u64) -> Tail {
        match stream {
            StreamKey::Null { .. } => self.tail(Holder::BlockingStreams(device)),
            _ if self.is_blocking(stream) => self.tail(Holder::Stream(StreamKey::Null { device })),
            _ => None,
        }
    }

    fn call(&mut self, id: CallId, operations: &[u32]) {
        let call = self.run.call(id);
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
                self.tails.remove(&Holder::Stream(key));
                self.stream_devices.insert(handle, current);
                if call.argument & NON_BLOCKING == 0 {
                    self.non_blocking.remove(&handle);
                } else {
                    self.non_blocking.insert(handle);
                }
            }
            (Role::RecordEvent, _) => {
                let event = Holder::Event(call.argument);
                match self.stream_tail(stream, current, u64::MAX) {
                    Some(tail) => self.tails.insert(event, tail),
                    None => self.tails.remove(&event),
                };
            }
            (Role::StreamWaitsForEvent, Some(stream)) => {
                if let Some(tail) = self.tail(Holder::Event(call.argument)) {
                    self.extend(Holder::Stream(stream), tail);
                }
            }
            (Role::PollStream, _) => self.poll(id, self.stream_tail(stream, current, 0), polled),
            (Role::PollEvent, _) => self.poll(id, self.tail(Holder::Event(call.argument)), polled),
            _ => {
                let awaited = self.awaited(call, stream, current, own).filter(|&operation| {
                    let span = self.run.span_of(operation);
                    span.end > call.span.begin && span.begin < call.span.end
                });
                self.found.awaited.extend(awaited.map(|operation| (id, operation)));
            }
        }
    }

    /// A stream's tail, with what else it may have waited for if that was done by `time`.
    fn stream_tail(&self, stream: Option<StreamKey>, current: u64, time: u64) -> Tail {
        let Some(key) = stream else {
            return self.done_by(self.tail(Holder::Device(current)), time);
        };
        let is_null = matches!(key, StreamKey::Null { .. });
        let implied = self.implied_tail(key, self.device_of(stream, current)).filter(|_| is_null);
        let unknown = self.tail(Holder::UnknownStream);
        let own = self.tail(Holder::Stream(key));
        self.last_of([own, self.done_by(implied, time), self.done_by(unknown, time)])
    }

    /// A call that is sure to wait does so even if the GPU's clock puts the end after its return.
    fn awaited(&self, call: &Call, stream: Option<StreamKey>, device: u64, own: Tail) -> Tail {
        let returned = call.span.end;
        match call.role {
            Role::AwaitStream => self.stream_tail(stream, device, returned),
            Role::AwaitEvent => self.tail(Holder::Event(call.argument)),
            Role::AwaitDevice => self.tail(Holder::Device(device)),
            Role::Free => self.done_by(self.tail(Holder::Device(device)), returned),
            Role::AsyncCopy => self.done_by(own, returned),
            // Between two buffers on a GPU, even these return early.
            Role::BlockingCopy => {
                self.done_by(self.stream_tail(stream, device, returned), returned)
            }
            _ => None,
        }
    }

    /// The query that ends a quick series has waited since the one before.
    fn poll(&mut self, id: CallId, tail: Tail, before: Option<(u32, u64)>) {
        let Some(operation) = tail else { return };
        let (call, done) = (self.run.call(id).span, self.run.span_of(operation).end);
        let has_waited = before.is_some_and(|(polled, since)| {
            polled == operation && since < done && call.begin - since <= LONGEST_POLL_PERIOD_NS
        });
        if has_waited && done <= call.end {
            self.found.awaited.insert(id, operation);
        }
        self.threads[id.thread as usize].polled = Some((operation, call.begin));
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
            let implied = self.done_by(self.implied_tail(stream, device), record.span.begin);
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
