//! What a thread was doing at each moment.

use std::cmp::Reverse;
use std::sync::Mutex;
use std::thread;

use rocprof_model::{NameId, Run, Span, Table, packed_struct, sort_by_key};

use super::records::{Records, Thread};

/// A range or a call.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Its number among the thread's records, in which HIP's calls come last.
    pub number: u32,
    pub span: Span,
    pub name: NameId,
    /// Its index among the thread's HIP calls, if it is one.
    pub call: Option<u32>,
    /// The innermost frame that was open at its beginning.
    pub parent: Option<u32>,
}

/// A frame as it is stored: its number for [`frame_at`], and its parent.
#[derive(Clone, Copy)]
struct Link(u32, Option<u32>);
packed_struct!(Link: 0, 1);

/// From `begin` until the next interval, no frame begins or ends.
#[derive(Clone, Copy)]
pub struct Interval {
    pub begin: u64,
    /// Of the open frames, the last to begin.
    pub frame: Option<u32>,
}
packed_struct!(Interval: begin, frame);

pub struct Timeline<'a> {
    run: &'a Run,
    thread: &'a Thread,
    /// The frames in order of beginning.
    frames: Table<Link>,
    /// The last interval starts where the last frame ends.
    intervals: Table<Interval>,
    /// For each call, its frame plus the number of later calls. That sum hardly changes from one
    /// call to the next, so it takes few bits.
    call_frames: Table<u32>,
}

/// The threads' timelines, made on at most `workers` threads, of which this is one.
pub fn of_threads<'a>(records: &'a Records, workers: usize) -> Vec<Timeline<'a>> {
    let new = |thread| {
        let (frames, intervals, call_frames) = Default::default();
        Timeline { run: records.run, thread, frames, intervals, call_frames }
    };
    let mut timelines: Vec<_> = records.threads.iter().map(new).collect();
    // This is std's lock, because the region library runs this inside a process that may fork.
    let jobs = Mutex::new(timelines.iter_mut());
    let next = || jobs.lock().ok()?.next();
    let work = || {
        while let Some(timeline) = next() {
            timeline.fill();
        }
    };
    thread::scope(|scope| {
        for _ in 1..workers.min(records.threads.len()) {
            // A worker that cannot start leaves its share to the others.
            let _ = thread::Builder::new().name("critical-path".into()).spawn_scoped(scope, work);
        }
        work();
    });
    timelines
}

/// Numbers a thread's records so that, of two with one span, the lower is the outer: first the
/// ranges backwards, since they are recorded as they close, and then the calls.
#[inline(always)]
fn frame_at(run: &Run, thread: &Thread, number: u32) -> Frame {
    let frame = |span, name, call| Frame { number, span, name, call, parent: None };
    let Some(number) = (number as usize).checked_sub(thread.ranges.len()) else {
        let range = run.ranges.get(thread.ranges[thread.ranges.len() - 1 - number as usize]);
        return frame(range.span, range.name, None);
    };
    let hip_call = number.checked_sub(thread.mpi_calls.len());
    let call =
        run.calls.get(hip_call.map_or_else(|| thread.mpi_calls[number], |at| thread.calls[at]));
    frame(call.span, call.name, hip_call.map(|at| at as u32))
}

fn calls_after(thread: &Thread, call: u32) -> u32 {
    thread.calls.len() as u32 - 1 - call
}

impl Timeline<'_> {
    fn fill(&mut self) {
        let (run, thread) = (self.run, self.thread);
        let count = thread.ranges.len() + thread.mpi_calls.len() + thread.calls.len();
        let mut order: Vec<_> = (0..count as u32).collect();
        sort_by_key(&mut order, |number| {
            let span = frame_at(run, thread, number).span;
            (span.begin, Reverse(span.end))
        });

        let mut call_frames = vec![0; thread.calls.len()];
        let mut latest = None::<Interval>;
        let mut enter = |begin, frame| match &mut latest {
            // The interval was empty, or its frame had ended beneath a later one.
            Some(latest) if latest.begin >= begin => latest.frame = frame,
            _ => self.intervals.extend(latest.replace(Interval { begin, frame })),
        };
        let mut open = Vec::<(u32, u64)>::new();
        let innermost = |open: &[(u32, u64)]| open.last().map(|&(index, _)| index);
        let frames = order.into_iter().map(|number| Some(frame_at(run, thread, number)));
        // The final `None` closes the frames that are still open.
        for (index, frame) in (0_u32..).zip(frames.chain([None])) {
            let time = frame.map_or(u64::MAX, |frame| frame.span.begin);
            while let Some((_, end)) = open.pop_if(|&mut (_, end)| end <= time) {
                enter(end, innermost(&open));
            }
            let Some(frame) = frame else { break };
            self.frames.push(Link(frame.number, innermost(&open)));
            if let Some(call) = frame.call {
                call_frames[call as usize] = index.wrapping_add(calls_after(thread, call));
            }
            open.push((index, frame.span.end));
            enter(time, Some(index));
        }
        self.intervals.extend(latest);
        self.call_frames.extend(call_frames);
    }

    #[inline(always)]
    pub fn frame(&self, index: u32) -> Frame {
        let Link(number, parent) = self.frames.get(index);
        Frame { parent, ..frame_at(self.run, self.thread, number) }
    }

    pub fn frame_of_call(&self, call: u32) -> u32 {
        self.call_frames.get(call).wrapping_sub(calls_after(self.thread, call))
    }

    /// From the thread's first record to its last.
    pub fn lifetime(&self) -> Option<Span> {
        let (first, last) = (self.intervals.iter().next()?, self.intervals.iter().next_back()?);
        Some(Span { begin: first.begin, end: last.begin })
    }

    /// The interval of the last moment before `time`, unless that is before the first record.
    /// `hint` is where the last search ended, since the walk mostly asks for the interval before.
    pub fn before(&self, time: u64, hint: &mut u32) -> Option<Interval> {
        let is_before =
            |row: u32| row < self.intervals.len() && self.intervals.get(row).begin < time;
        let nearby =
            (hint.saturating_sub(3)..=*hint).find(|&row| is_before(row) && !is_before(row + 1));
        let search = || self.intervals.partition_point(|own| own.begin < time).checked_sub(1);
        *hint = nearby.or_else(search)?;
        Some(self.intervals.get(*hint))
    }

    /// The thread's outermost frames. Two are joined if the pause is under a tenth of the first.
    pub fn bursts(&self) -> impl Iterator<Item = Span> {
        let outermost = self.frames.iter().filter(|link| link.1.is_none());
        let mut spans =
            outermost.map(|link| frame_at(self.run, self.thread, link.0).span).peekable();
        std::iter::from_fn(move || {
            let first = spans.next()?;
            let mut last = first;
            while let Some(next) =
                spans.next_if(|next| next.begin.saturating_sub(last.end) <= last.nanoseconds() / 10)
            {
                last = next;
            }
            Some(Span { end: last.end, ..first })
        })
    }
}
