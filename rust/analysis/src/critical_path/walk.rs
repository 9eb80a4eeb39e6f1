//! The walk from the run's end to its beginning, always to what finished last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rocprof_model::{Packed, Role, Span, Table, packed_struct};

use super::dependencies::Dependencies;
use super::records::{CallId, Records};
use super::timeline::{Interval, Timeline};

/// What a step of the path was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// A thread was in this frame, or in none.
    Thread {
        thread: u32,
        frame: Option<u32>,
    },
    /// What the thread waited for was done, but it had not gone on yet.
    Waking {
        thread: u32,
        frame: Option<u32>,
    },
    Operation(u32),
    /// The operation had been launched, but had not begun.
    Starting(u32),
    /// What the operation waited for was done, but it had not begun.
    Queued(u32),
}

impl Packed for Activity {
    fn pack(self, put: &mut impl FnMut(u64)) {
        let (kind, thread, place) = match self {
            Self::Thread { thread, frame } => (0, thread, frame),
            Self::Waking { thread, frame } => (1, thread, frame),
            Self::Operation(operation) => (2, 0, Some(operation)),
            Self::Starting(operation) => (3, 0, Some(operation)),
            Self::Queued(operation) => (4, 0, Some(operation)),
        };
        put(kind);
        thread.pack(put);
        place.pack(put);
    }

    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        match (take(), u32::unpack(take), Packed::unpack(take)) {
            (2, _, Some(operation)) => Self::Operation(operation),
            (3, _, Some(operation)) => Self::Starting(operation),
            (4, _, Some(operation)) => Self::Queued(operation),
            (1, thread, frame) => Self::Waking { thread, frame },
            (_, thread, frame) => Self::Thread { thread, frame },
        }
    }
}

/// A step begins where the one before it ends.
#[derive(Clone, Copy)]
struct Step {
    end: u64,
    activity: Activity,
}
packed_struct!(Step: end, activity);

/// The steps in order of time. They leave no gaps, and their memory is freed as they are taken.
#[derive(Default)]
pub struct Steps {
    begin: u64,
    last_first: Table<Step>,
}

impl Iterator for Steps {
    type Item = (Span, Activity);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let Step { end, activity } = self.last_first.pop()?;
        Some((Span { begin: std::mem::replace(&mut self.begin, end), end }, activity))
    }
}

#[derive(Clone, Copy)]
enum Position {
    Thread(u32),
    Operation(u32),
}

/// A period of work on one thread, which another thread may have waited for.
#[derive(Clone, Copy)]
struct Burst {
    span: Span,
    thread: u32,
    /// Whether it runs from the thread's first record to its last, pauses included.
    is_lifetime: bool,
}
packed_struct!(Burst: span, thread, is_lifetime);

const MAIN_THREAD: u32 = 0;

struct Walk<'a> {
    records: &'a Records<'a>,
    timelines: &'a [Timeline<'a>],
    dependencies: &'a Dependencies,
    /// In order of their ends.
    bursts: Table<Burst>,
    /// How many of them ended by `time`, when that was last asked.
    ended_bursts: u32,
    /// For each thread, where the last search of its timeline ended.
    hints: Vec<u32>,
    /// For each thread that was waited for: since when, and by whom.
    waiters: Vec<Option<(u64, u32)>>,
    /// Two threads that end together must not pass the path back and forth.
    last_hand_over: Option<u64>,
    begin: u64,
    /// The steps so far cover everything after this time.
    time: u64,
    steps: Table<Step>,
}

pub fn back_from_the_end(
    records: &Records,
    timelines: &[Timeline],
    dependencies: &Dependencies,
) -> Steps {
    let threads = (0..).zip(timelines).filter_map(|(at, own)| Some((own.lifetime()?, at)));
    let operations = 0..records.operations.len() as u32;
    let all = (threads.map(|(span, thread)| (span, Position::Thread(thread))))
        .chain(operations.map(|at| (records.span_of(at), Position::Operation(at))));
    let begin = all.clone().map(|(span, _)| span.begin).min();
    let last = all.min_by_key(|(span, _)| u64::MAX - span.end);
    let (Some(begin), Some((last, mut position))) = (begin, last) else { return Steps::default() };

    let bursts = if timelines.len() > 1 { merge_bursts(timelines) } else { Table::default() };
    let mut walk = Walk {
        records,
        timelines,
        dependencies,
        ended_bursts: bursts.len(),
        bursts,
        hints: vec![0; timelines.len()],
        waiters: vec![None; timelines.len()],
        last_hand_over: None,
        begin,
        time: last.end,
        steps: Table::default(),
    };
    while walk.time > begin {
        position = match position {
            Position::Thread(thread) => walk.along_thread(thread),
            Position::Operation(operation) => walk.through_operation(operation),
        };
    }
    Steps { begin: walk.time, last_first: walk.steps }
}

/// The bursts and the lifetimes of all threads, in order of their ends.
fn merge_bursts(timelines: &[Timeline]) -> Table<Burst> {
    // The search goes backwards, so a lifetime comes before a burst with its end, to be tried last.
    let entry =
        |span: Span, thread: u32, is_burst| Reverse((span.end, thread, is_burst, span.begin));
    let mut threads: Vec<_> = timelines.iter().map(Timeline::bursts).collect();
    let (mut heads, mut bursts) = (BinaryHeap::new(), Table::default());
    for ((thread, timeline), spans) in (0..).zip(timelines).zip(&mut threads) {
        heads.extend(timeline.lifetime().map(|span| entry(span, thread, false)));
        heads.extend(spans.next().map(|span| entry(span, thread, true)));
    }
    while let Some(Reverse((end, thread, is_burst, begin))) = heads.pop() {
        bursts.push(Burst { span: Span { begin, end }, thread, is_lifetime: !is_burst });
        if is_burst {
            heads.extend(threads[thread as usize].next().map(|span| entry(span, thread, true)));
        }
    }
    bursts
}

impl Walk<'_> {
    fn back_to(&mut self, begin: u64, activity: Activity) {
        if begin < self.time {
            self.steps.push(Step { end: self.time, activity });
            self.time = begin;
        }
    }

    fn through_operation(&mut self, operation: u32) -> Position {
        let begin = self.records.span_of(operation).begin;
        self.back_to(begin, Activity::Operation(operation));
        let launch = self.records.launch_of(operation).map(|id| (id.thread, self.records.call(id)));
        // A copy that begins within its call was ready from the start, if anything held it up.
        let ready = launch.map_or(0, |(_, call)| match call.role {
            Role::BlockingCopy | Role::AsyncCopy if begin < call.span.end => call.span.begin,
            _ => call.span.end.min(begin),
        });
        match (self.dependencies.after.get(operation), launch) {
            (Some(earlier), _) if self.records.span_of(earlier).end >= ready => {
                self.back_to(self.records.span_of(earlier).end, Activity::Queued(operation));
                Position::Operation(earlier)
            }
            (_, Some((thread, call))) => {
                self.back_to(call.span.end, Activity::Starting(operation));
                Position::Thread(thread)
            }
            _ => Position::Thread(MAIN_THREAD),
        }
    }

    fn along_thread(&mut self, thread: u32) -> Position {
        let time = self.time;
        let waiter = self.waiters.get_mut(thread as usize);
        if let Some((_, waiter)) = waiter.and_then(|own| own.take_if(|(since, _)| time <= *since)) {
            return Position::Thread(waiter);
        }
        let timeline = self.timelines.get(thread as usize);
        let mut interval = match timeline
            .and_then(|timeline| timeline.before(time, &mut self.hints[thread as usize]))
        {
            Some(interval) => interval,
            None if thread == MAIN_THREAD => Interval { begin: self.begin, frame: None },
            None => return Position::Thread(MAIN_THREAD),
        };
        let frame = interval.frame;
        if let (None, Some(&Some((since, _)))) = (frame, self.waiters.get(thread as usize)) {
            interval.begin = interval.begin.max(since);
        }
        let call = frame.and_then(|at| self.timelines[thread as usize].frame(at).call);
        let cause = match call {
            Some(call) => self.awaited_operation(CallId { thread, call }, interval),
            None => self.awaited_thread(thread, interval),
        };
        let (begin, activity, next) = match cause {
            Some((released, cause)) => (released, Activity::Waking { thread, frame }, cause),
            None => (interval.begin, Activity::Thread { thread, frame }, Position::Thread(thread)),
        };
        self.back_to(begin, activity);
        next
    }

    fn awaited_operation(&self, id: CallId, interval: Interval) -> Option<(u64, Position)> {
        let operation = *self.dependencies.awaited.get(&id)?;
        let call = self.records.call(id).span;
        let released = self.records.span_of(operation).end.min(call.end);
        let is_here = released <= self.time && released.max(call.begin) >= interval.begin;
        is_here.then_some((released, Position::Operation(operation)))
    }

    /// Joins and barriers are not recorded. A thread is taken to have waited if it recorded nothing
    /// while another worked for at least half of the time, and stopped in the last tenth.
    fn awaited_thread(&mut self, thread: u32, interval: Interval) -> Option<(u64, Position)> {
        let length = self.time - interval.begin;
        let is_later = |row| self.bursts.get(row).span.end > self.time;
        while self.ended_bursts.checked_sub(1).is_some_and(is_later) {
            self.ended_bursts -= 1;
        }
        let Burst { span, thread: other, is_lifetime } = (self
            .bursts
            .range(0..self.ended_bursts)
            .rev())
        .take_while(|burst| self.time - burst.span.end <= length / 10)
        .filter(|burst| burst.thread != thread && Some(burst.span.end) != self.last_hand_over)
        .find(|Burst { span, .. }| {
            span.end - span.begin.max(interval.begin) >= length.div_ceil(2)
        })?;
        self.last_hand_over = Some(span.end);
        let since = if is_lifetime { span.begin.max(interval.begin) } else { span.begin };
        self.waiters[other as usize] = Some((since, thread));
        Some((span.end, Position::Thread(other)))
    }
}
