//! The walk from the run's end to its beginning, always to what finished last.

use crate::dependencies::Dependencies;
use crate::run::CallId;
use crate::timeline::{Stretch, Timeline};
use crate::{Role, Run, Span};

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

#[derive(Clone, Copy)]
enum Position {
    Thread(u32),
    Operation(u32),
}

/// A time of work on one thread, which another may have waited for.
#[derive(Clone, Copy)]
struct Burst {
    span: Span,
    thread: u32,
    /// From the thread's first record to its last, with any pauses.
    is_life: bool,
}

const MAIN_THREAD: u32 = 0;

struct Walk<'a> {
    run: &'a Run,
    timelines: &'a [Timeline],
    dependencies: &'a Dependencies,
    /// In order of their ends.
    bursts: Vec<Burst>,
    /// For each thread that was waited for: since when, and by whom.
    waiters: Vec<Option<(u64, u32)>>,
    /// Two threads that end together must not pass the path back and forth.
    last_hand_over: Option<u64>,
    begin: u64,
    /// All after this has been explained.
    time: u64,
    steps: Vec<(Span, Activity)>,
}

/// The steps in order of time. They leave no gaps.
pub fn back_from_the_end(
    run: &Run,
    timelines: &[Timeline],
    dependencies: &Dependencies,
) -> Vec<(Span, Activity)> {
    let threads = (0..).zip(timelines).filter_map(|(at, own)| Some((own.life()?, at)));
    let operations = (0..).zip(&run.operations).filter(|(_, own)| own.span.nanoseconds() > 0);
    let all = (threads.clone().map(|(life, thread)| (life, Position::Thread(thread))))
        .chain(operations.map(|(at, own)| (own.span, Position::Operation(at))));
    let begin = all.clone().map(|(span, _)| span.begin).min();
    let last = all.min_by_key(|(span, _)| u64::MAX - span.end);
    let (Some(begin), Some((last, mut position))) = (begin, last) else { return Vec::new() };

    let mut bursts = Vec::new();
    if timelines.len() > 1 {
        for (life, thread) in threads {
            // The search goes backwards, so it tries the whole life last.
            bursts.push(Burst { span: life, thread, is_life: true });
            let own = timelines[thread as usize].bursts();
            bursts.extend(own.into_iter().map(|span| Burst { span, thread, is_life: false }));
        }
        bursts.sort_by_key(|burst| burst.span.end);
    }
    let mut walk = Walk {
        run,
        timelines,
        dependencies,
        bursts,
        waiters: vec![None; timelines.len()],
        last_hand_over: None,
        begin,
        time: last.end,
        steps: Vec::new(),
    };
    while walk.time > begin {
        position = match position {
            Position::Thread(thread) => walk.along_thread(thread),
            Position::Operation(operation) => walk.through_operation(operation),
        };
    }
    walk.steps.reverse();
    walk.steps
}

impl Walk<'_> {
    fn back_to(&mut self, begin: u64, activity: Activity) {
        if begin < self.time {
            self.steps.push((Span { begin, end: self.time }, activity));
            self.time = begin;
        }
    }

    fn through_operation(&mut self, operation: u32) -> Position {
        let begin = self.run.span_of(operation).begin;
        self.back_to(begin, Activity::Operation(operation));
        let causes = self.dependencies.causes[operation as usize];
        let launch = causes.launch.map(|id| (id.thread, self.run.call(id)));
        // A copy that begins within its call was ready from the start, if anything held it up.
        let ready = launch.map_or(0, |(_, call)| match call.role {
            Role::BlockingCopy | Role::AsyncCopy if begin < call.span.end => call.span.begin,
            _ => call.span.end.min(begin),
        });
        match (causes.after, launch) {
            (Some(earlier), _) if self.run.span_of(earlier).end >= ready => {
                self.back_to(self.run.span_of(earlier).end, Activity::Queued(operation));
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
        let mut stretch = match timeline.and_then(|timeline| timeline.before(time)) {
            Some(stretch) => stretch,
            None if thread == MAIN_THREAD => Stretch { begin: self.begin, frame: None },
            None => return Position::Thread(MAIN_THREAD),
        };
        let frame = stretch.frame;
        if let (None, Some(&Some((since, _)))) = (frame, self.waiters.get(thread as usize)) {
            stretch.begin = stretch.begin.max(since);
        }
        let call = frame.and_then(|at| self.timelines[thread as usize].frames[at as usize].call);
        let cause = match call {
            Some(call) => self.awaited_operation(CallId { thread, call }, stretch),
            None => self.awaited_thread(thread, stretch),
        };
        let (begin, activity, next) = match cause {
            Some((released, cause)) => (released, Activity::Waking { thread, frame }, cause),
            None => (stretch.begin, Activity::Thread { thread, frame }, Position::Thread(thread)),
        };
        self.back_to(begin, activity);
        next
    }

    fn awaited_operation(&self, id: CallId, stretch: Stretch) -> Option<(u64, Position)> {
        let operation = *self.dependencies.awaited.get(&id)?;
        let call = self.run.call(id).span;
        let released = self.run.span_of(operation).end.min(call.end);
        let is_here = released <= self.time && released.max(call.begin) >= stretch.begin;
        is_here.then_some((released, Position::Operation(operation)))
    }

    /// Joins and barriers are not recorded. A thread is taken to have waited if it recorded nothing
    /// while another worked for at least half of the time, and stopped in the last tenth.
    fn awaited_thread(&mut self, thread: u32, stretch: Stretch) -> Option<(u64, Position)> {
        let length = self.time - stretch.begin;
        let ended = &self.bursts[..self.bursts.partition_point(|own| own.span.end <= self.time)];
        let Burst { span, thread: other, is_life } = *(ended.iter().rev())
            .take_while(|burst| self.time - burst.span.end <= length / 10)
            .filter(|burst| burst.thread != thread && Some(burst.span.end) != self.last_hand_over)
            .find(|Burst { span, .. }| {
                span.end - span.begin.max(stretch.begin) >= length.div_ceil(2)
            })?;
        self.last_hand_over = Some(span.end);
        let since = if is_life { span.begin.max(stretch.begin) } else { span.begin };
        self.waiters[other as usize] = Some((since, thread));
        Some((span.end, Position::Thread(other)))
    }
}
