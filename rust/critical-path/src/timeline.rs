//! What a thread was doing at each moment.

use std::sync::Mutex;
use std::thread;

use crate::{Name, Span, Thread};

/// A region or a call.
#[derive(Clone, Copy)]
pub struct Frame {
    pub span: Span,
    pub name: Name,
    /// Its place among the thread's calls, if it is one.
    pub call: Option<u32>,
    /// The innermost frame at its beginning.
    pub parent: Option<u32>,
}

/// From `begin` until the next stretch, no frame begins or ends.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub begin: u64,
    /// Of the open frames, the last to begin.
    pub frame: Option<u32>,
}

#[derive(Default)]
pub struct Timeline {
    /// In order of beginning.
    pub frames: Vec<Frame>,
    /// The last is the one after the last frame.
    stretches: Vec<Stretch>,
    /// For each call, its frame.
    pub call_frames: Vec<u32>,
}

/// The threads' timelines, made on at most `workers` threads, of which this is one.
pub fn of_threads(threads: &[Thread], workers: usize) -> Vec<Timeline> {
    let mut timelines: Vec<_> = threads.iter().map(|_| Timeline::default()).collect();
    let jobs = Mutex::new(threads.iter().zip(&mut timelines));
    let next = || jobs.lock().ok()?.next();
    let work = || {
        while let Some((thread, timeline)) = next() {
            *timeline = Timeline::of(thread);
        }
    };
    thread::scope(|scope| {
        for _ in 1..workers.min(threads.len()) {
            // A worker that cannot start leaves its share to the others.
            let _ = thread::Builder::new().name("critical-path".into()).spawn_scoped(scope, work);
        }
        work();
    });
    timelines
}

impl Timeline {
    fn of(thread: &Thread) -> Self {
        let frame = |span, name, call| Frame { span, name, call, parent: None };
        // Regions are recorded as they close, so of two with one span the later is the outer.
        let regions = thread.regions.iter().rev().map(|own| frame(own.span, own.name, None));
        let calls = (0..).zip(&thread.calls).map(|(at, own)| frame(own.span, own.name, Some(at)));
        let mut frames: Vec<_> =
            regions.chain(calls).filter(|frame| frame.span.begin <= frame.span.end).collect();
        frames.sort_by_key(|frame| (frame.span.begin, u64::MAX - frame.span.end));

        let mut timeline =
            Self { frames, stretches: Vec::new(), call_frames: vec![0; thread.calls.len()] };
        let mut open = Vec::new();
        for index in 0..timeline.frames.len() {
            let Frame { span, call, .. } = timeline.frames[index];
            timeline.close_until(&mut open, span.begin);
            timeline.frames[index].parent = open.last().copied();
            if let Some(call) = call {
                timeline.call_frames[call as usize] = index as u32;
            }
            open.push(index as u32);
            timeline.enter(span.begin, Some(index as u32));
        }
        timeline.close_until(&mut open, u64::MAX);
        timeline
    }

    fn enter(&mut self, begin: u64, frame: Option<u32>) {
        match self.stretches.last_mut() {
            // The stretch was empty, or its frame had ended beneath a later one.
            Some(last) if last.begin >= begin => last.frame = frame,
            _ => self.stretches.push(Stretch { begin, frame }),
        }
    }

    fn close_until(&mut self, open: &mut Vec<u32>, time: u64) {
        while let Some(top) = open.pop_if(|top| self.frames[*top as usize].span.end <= time) {
            self.enter(self.frames[top as usize].span.end, open.last().copied());
        }
    }

    /// From its first record to its last.
    pub fn life(&self) -> Option<Span> {
        Some(Span { begin: self.stretches.first()?.begin, end: self.stretches.last()?.begin })
    }

    /// The stretch of the last moment before `time`, unless that is before the first record.
    pub fn before(&self, time: u64) -> Option<Stretch> {
        let after = self.stretches.partition_point(|stretch| stretch.begin < time);
        Some(self.stretches[after.checked_sub(1)?])
    }

    /// Its outermost frames. One is joined to the one before if the pause is under a tenth of that.
    pub fn bursts(&self) -> Vec<Span> {
        let mut bursts: Vec<Span> = Vec::new();
        let mut pause_limit = 0;
        for Frame { span, .. } in self.frames.iter().filter(|frame| frame.parent.is_none()) {
            match bursts.last_mut() {
                Some(last) if span.begin.saturating_sub(last.end) <= pause_limit => {
                    last.end = span.end;
                }
                _ => bursts.push(*span),
            }
            pause_limit = span.nanoseconds() / 10;
        }
        bursts
    }
}
