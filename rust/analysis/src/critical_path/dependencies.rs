//! What each operation and each waiting call had to wait for.
//!
//! Only the last thing to finish can hold anything up. So all that a stream, an event or a device
//! stands for at some moment is one operation: its *tail*. Where the times show that something did
//! not wait for the tail, the last operation that was done by then takes its place.
//!
//! - A kernel or copy waits for its launch, for earlier work in its stream and queue, and for the
//!   events of `hipStreamWaitEvent`.
//! - Work in the null stream also waits for its device's other streams, which in turn wait for it.
//!   Streams made with `hipStreamNonBlocking` are exempt.
//! - `hipStreamSynchronize` and `hipStreamDestroy` wait for the stream. `hipDeviceSynchronize`,
//!   `hipFree` and `hipHostFree` wait for the thread's device.
//! - `hipEventSynchronize` waits for the work before the event's `hipEventRecord`. Without such a
//!   call, it waits for the device's last work to finish during the wait.
//! - A blocking copy or fill waits for the last work of its stream to finish during the call. An
//!   asynchronous copy waits for its own work, if that finished during the call.
//!
//! A wait does not depend on another thread's work that ended after the wait returned. This handles
//! a launch that races with the wait, and per-thread default streams, which HIP reports as the null
//! stream.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rocprof_model::{Role, Stream, Table, sort_by_key};

use super::records::{CallId, Records};

/// `hipStreamNonBlocking`.
const NON_BLOCKING: u64 = 1;
/// Queries that are further apart have work between them, rather than a wait.
const MAX_POLL_PERIOD_NS: u64 = 1_000_000;
/// How far the GPU's clock may put an operation's end after the return of a call that waited for it.
const MAX_SKEW_NS: u64 = 100_000;

type Tail = Option<u32>;
/// What a query asks about: a stream's or event's tail, and for the null stream that of the
/// blocking streams.
type Polled = [Tail; 2];

pub struct Dependencies {
    /// For each operation, the last to finish of the operations that had to run first.
    pub after: Table<Tail>,
    /// The operation that a call was kept waiting for.
    pub awaited: HashMap<CallId, u32>,
    /// For each thread, whether each call launched something.
    pub launches: Vec<Vec<bool>>,
}

impl Dependencies {
    pub fn of(records: &Records) -> Self {
        let mut operations: Vec<_> = (0..records.operations.len() as u32).collect();
        let call_row = |operation| records.operation(operation).call.unwrap_or(u32::MAX);
        sort_by_key(&mut operations, |at| (call_row(at), records.span_of(at).begin));
        let call_rows: Vec<_> = operations.iter().map(|&operation| call_row(operation)).collect();

        let threads = (0..).zip(&records.threads);
        let calls = threads.flat_map(|(thread, own)| {
            (0..own.calls.len() as u32).map(move |call| CallId { thread, call })
        });
        let mut calls: Vec<_> = calls.collect();
        sort_by_key(&mut calls, |id| records.call(id).span.begin);

        let mut sweep = Sweep::new(records);
        for id in calls {
            let row = records.row_of(id);
            let first = call_rows.partition_point(|&other| other < row);
            let count = call_rows[first..].iter().take_while(|&&other| other == row).count();
            sweep.call(id, &operations[first..first + count]);
        }
        sort_by_key(&mut operations, |operation| records.span_of(operation).begin);
        sweep.follow_queues(&operations);
        let Sweep { after, awaited, launches, .. } = sweep;
        Self { after: after.into_iter().collect(), awaited, launches }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StreamKey {
    Null { device: u64 },
    PerThread { device: u64, thread: u32 },
    Created(u64),
}

/// Something that has a tail.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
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
    records: &'a Records<'a>,
    /// These three become the [`Dependencies`].
    after: Vec<Tail>,
    awaited: HashMap<CallId, u32>,
    launches: Vec<Vec<bool>>,
    /// Each owner's operations that are not done yet, and the last one that is, by their ends.
    pending: HashMap<Owner, BTreeSet<(u64, u32)>>,
    /// The beginning of the present call.
    now: u64,
    threads: Vec<ThreadState>,
    non_blocking: HashSet<u64>,
    stream_devices: HashMap<u64, u64>,
    queue_streams: HashMap<(Option<u32>, u64), StreamKey>,
}

impl<'a> Sweep<'a> {
    fn new(records: &'a Records) -> Self {
        Self {
            records,
            after: vec![None; records.operations.len()],
            awaited: HashMap::default(),
            launches: records.threads.iter().map(|own| vec![false; own.calls.len()]).collect(),
            pending: HashMap::default(),
            now: 0,
            threads: vec![ThreadState::default(); records.threads.len()],
            non_blocking: HashSet::default(),
            stream_devices: HashMap::default(),
            queue_streams: HashMap::default(),
        }
    }

    fn last_of<const N: usize>(&self, tails: [Tail; N]) -> Tail {
        tails.into_iter().flatten().max_by_key(|&operation| self.records.span_of(operation).end)
    }

    fn tail(&self, owner: Owner) -> Tail {
        self.done_by(owner, u64::MAX)
    }

    fn extend(&mut self, owner: Owner, operation: u32) {
        let pending = self.pending.entry(owner).or_default();
        pending.insert((self.records.span_of(operation).end, operation));
        while pending.iter().nth(1).is_some_and(|&(end, _)| end <= self.now) {
            pending.pop_first();
        }
    }

    /// The last of its operations to finish by `time`.
    fn done_by(&self, owner: Owner, time: u64) -> Tail {
        Some(self.pending.get(&owner)?.range(..=(time, u32::MAX)).next_back()?.1)
    }

    /// Whether an operation ended by `time`, give or take what the clocks may differ by.
    fn seems_done(&self, operation: u32, time: u64) -> bool {
        let span = self.records.span_of(operation);
        span.end.saturating_sub(time) <= MAX_SKEW_NS.min(span.nanoseconds() / 10)
    }

    /// What a call that is sure to wait has waited for. Its thread's own work counts whatever the
    /// GPU's clock says, but another thread's launch may have been overtaken.
    fn awaited_for_certain(&self, owner: Owner, id: CallId) -> Tail {
        let returned = self.records.call(id).span.end;
        let is_credible = |&operation: &u32| {
            let launch = self.records.launch_of(operation);
            let is_own = launch.is_some_and(|launch| launch.thread == id.thread);
            self.seems_done(operation, returned)
                || is_own && self.records.span_of(operation).begin < returned
        };
        self.tail(owner).filter(is_credible).or_else(|| self.done_by(owner, returned))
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
        let owner = match stream {
            StreamKey::Null { .. } => Owner::BlockingStreams(device),
            _ if self.is_blocking(stream) => Owner::Stream(StreamKey::Null { device }),
            _ => return None,
        };
        self.done_by(owner, time)
    }

    fn call(&mut self, id: CallId, operations: &[u32]) {
        let call = self.records.call(id);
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
                self.pending.remove(&Owner::Stream(key));
                self.stream_devices.insert(handle, current);
                if call.argument & NON_BLOCKING == 0 {
                    self.non_blocking.remove(&handle);
                } else {
                    self.non_blocking.insert(handle);
                }
            }
            (Role::RecordEvent, _) => {
                let event = Owner::Event(call.argument);
                let device = self.device_of(stream, current);
                let implied = stream.and_then(|key| self.implied_tail(key, device, u64::MAX));
                let tail = self.last_of([self.stream_tail(stream, current, u64::MAX), implied]);
                self.pending.entry(event).or_default().clear();
                tail.into_iter().for_each(|tail| self.extend(event, tail));
            }
            (Role::StreamWaitsForEvent, Some(stream)) => {
                if let Some(tail) = self.tail(Owner::Event(call.argument)) {
                    self.extend(Owner::Stream(stream), tail);
                }
            }
            (Role::PollStream, _) => {
                let null = stream.filter(|key| matches!(key, StreamKey::Null { .. }));
                let implied = null.and_then(|key| self.implied_tail(key, current, u64::MAX));
                self.poll(id, [self.stream_tail(stream, current, 0), implied], polled);
            }
            (Role::PollEvent, _) => {
                self.poll(id, [self.tail(Owner::Event(call.argument)), None], polled);
            }
            _ => {
                let awaited = self.awaited(id, stream, current, own).filter(|&operation| {
                    let span = self.records.span_of(operation);
                    span.end > call.span.begin && span.begin < call.span.end
                });
                self.awaited.extend(awaited.map(|operation| (id, operation)));
            }
        }
    }

    /// A stream's tail, with what else it may have waited for if that was done by `time`.
    fn stream_tail(&self, stream: Option<StreamKey>, current: u64, time: u64) -> Tail {
        let own = stream.and_then(|key| self.tail(Owner::Stream(key)));
        self.last_of([own, self.outside_stream(stream, current, time)])
    }

    /// What a wait for a stream may have included, besides the stream's own work.
    fn outside_stream(&self, stream: Option<StreamKey>, current: u64, time: u64) -> Tail {
        let implied = match stream {
            None => return self.done_by(Owner::Device(current), time),
            Some(key @ StreamKey::Null { device }) => self.implied_tail(key, device, time),
            Some(_) => None,
        };
        self.last_of([implied, self.done_by(Owner::UnknownStream, time)])
    }

    fn awaited(&self, id: CallId, stream: Option<StreamKey>, device: u64, own: Tail) -> Tail {
        let call = self.records.call(id);
        let (returned, event) = (call.span.end, Owner::Event(call.argument));
        let own = own.filter(|&operation| self.seems_done(operation, returned));
        let outside = || self.outside_stream(stream, device, returned);
        match call.role {
            Role::AwaitStream => {
                let work = stream.and_then(|key| self.awaited_for_certain(Owner::Stream(key), id));
                self.last_of([work, outside()])
            }
            Role::AwaitEvent if self.pending.contains_key(&event) => self.tail(event),
            Role::AwaitDevice => self.awaited_for_certain(Owner::Device(device), id),
            // Some launches record events themselves.
            Role::AwaitEvent | Role::Free => self.done_by(Owner::Device(device), returned),
            Role::AsyncCopy => own,
            // Between two buffers on a GPU, even these return early.
            Role::BlockingCopy => {
                let work = stream.and_then(|key| self.done_by(Owner::Stream(key), returned));
                self.last_of([own, work, outside()])
            }
            _ => None,
        }
    }

    /// The query that ends a quick series has waited since the one before.
    fn poll(&mut self, id: CallId, tails: Polled, before: Option<(Polled, u64)>) {
        let (records, call) = (self.records, self.records.call(id).span);
        self.threads[id.thread as usize].polled = Some((tails, call.begin));
        let Some((polled, since)) = before else { return };
        if call.begin - since <= MAX_POLL_PERIOD_NS {
            let ended_meanwhile = |&operation: &u32| {
                let end = records.span_of(operation).end;
                polled.contains(&Some(operation)) && since < end && end <= call.end
            };
            let awaited = self.last_of(tails.map(|tail| tail.filter(ended_meanwhile)));
            self.awaited.extend(awaited.map(|operation| (id, operation)));
        }
    }

    fn launch(&mut self, id: CallId, operation: u32, named: Option<StreamKey>, current: u64) {
        let record = self.records.operation(operation);
        let queue = (record.gpu, record.queue);
        self.queue_streams.extend(named.map(|stream| (queue, stream)));
        let stream = named.or_else(|| self.queue_streams.get(&queue).copied());
        let device = self.device_of(stream, current);
        self.launches[id.thread as usize][id.call as usize] = true;
        if let Some(stream) = stream {
            let implied = self.implied_tail(stream, device, record.span.begin);
            self.runs_after(operation, implied);
            self.runs_after(operation, self.tail(Owner::Stream(stream)));
            if self.is_blocking(stream) {
                self.extend(Owner::BlockingStreams(device), operation);
            }
        }
        self.extend(stream.map_or(Owner::UnknownStream, Owner::Stream), operation);
        self.extend(Owner::Device(device), operation);
    }

    /// The timestamps of neighbours in a stream can overlap a little. Work that overlaps by more than
    /// half, as the branches of a graph do, did not wait.
    fn runs_after(&mut self, operation: u32, earlier: Tail) {
        let span = self.records.span_of(operation);
        let earlier = earlier.filter(|&earlier| {
            let earlier = self.records.span_of(earlier);
            let overlap = earlier.end.saturating_sub(span.begin);
            overlap <= span.nanoseconds().min(earlier.nanoseconds()) / 2
        });
        let after = self.last_of([self.after[operation as usize], earlier]);
        self.after[operation as usize] = after;
    }

    /// A queue runs its work in order, whether or not the calls were recorded.
    fn follow_queues(&mut self, by_begin: &[u32]) {
        let mut latest = HashMap::default();
        for &operation in by_begin {
            let record = self.records.operation(operation);
            self.runs_after(operation, latest.insert((record.gpu, record.queue), operation));
        }
    }
}
