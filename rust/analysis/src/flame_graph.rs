//! The sampled time of each call path, over all threads and processes.

use std::cmp::Reverse;

use foldhash::HashMap;
use rocprof_model::{Run, Timer};

use crate::statistics::sum;

/// One call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlameFrame<'a> {
    /// Its innermost function.
    pub name: &'a str,
    /// The number of its callers.
    pub depth: u32,
    /// The time of the samples whose stack begins with it.
    pub total_ns: u64,
    /// The time of the samples whose stack it is.
    pub self_ns: u64,
}

/// The samples of one timer, added up by call path.
pub struct FlameGraph<'a> {
    run: &'a Run,
    /// The total and the self time of each of the run's frames.
    times: Vec<(u64, u64)>,
    /// The frames that have any time, the greatest first. None comes before its caller.
    ranked: Vec<u32>,
    /// The time of all samples.
    pub total_ns: u64,
}

impl<'a> FlameGraph<'a> {
    /// `None` if the timer sampled no time.
    pub fn of(run: &'a Run, timer: Timer) -> Option<Self> {
        let (mut times, mut total_ns) = (vec![(0, 0); run.frames.len()], 0);
        for sample in run.samples.iter().filter(|sample| sample.timer == timer) {
            let time = &mut times[sample.frame as usize];
            let self_ns = sum([time.1, sample.span.nanoseconds()]);
            *time = (self_ns, self_ns);
        }
        // A caller comes before its callees, so each total is complete when it is passed on.
        for frame in (0..times.len()).rev() {
            let own_ns = times[frame].0;
            let outer =
                run.frames[frame].caller.map_or(&mut total_ns, |at| &mut times[at as usize].0);
            *outer = sum([*outer, own_ns]);
        }
        let mut ranked: Vec<_> =
            (0..times.len() as u32).filter(|&frame| times[frame as usize].0 > 0).collect();
        ranked.sort_unstable_by_key(|&frame| (Reverse(times[frame as usize].0), frame));
        (total_ns > 0).then_some(Self { run, times, ranked, total_ns })
    }

    /// How many call paths have any time.
    pub fn frame_count(&self) -> usize {
        self.ranked.len()
    }

    /// The `max` greatest call paths. Each is followed by those that it calls, in order of name.
    pub fn greatest(&self, max: usize) -> Vec<FlameFrame<'a>> {
        let run = self.run;
        let name = |frame: u32| &run.names[run.frames[frame as usize].name];
        let mut callees = HashMap::<_, Vec<u32>>::default();
        for &frame in self.ranked.iter().take(max) {
            callees.entry(run.frames[frame as usize].caller).or_default().push(frame);
        }
        let mut last_first = |caller, depth: u32| {
            let mut frames = callees.remove(&caller).unwrap_or_default();
            frames.sort_by_key(|&frame| Reverse(name(frame)));
            frames.into_iter().map(move |frame| (frame, depth))
        };
        let (mut pending, mut frames) = (Vec::from_iter(last_first(None, 0)), Vec::new());
        while let Some((frame, depth)) = pending.pop() {
            let (total_ns, self_ns) = self.times[frame as usize];
            frames.push(FlameFrame { name: name(frame), depth, total_ns, self_ns });
            pending.extend(last_first(Some(frame), depth + 1));
        }
        frames
    }
}

#[cfg(test)]
mod tests {
    use rocprof_model::{Builder, Sample, Span};

    use super::*;

    #[test]
    fn paths_add_up_over_threads_and_the_smallest_go_first() {
        let mut builder = Builder::default();
        for (timer, thread, stack, end) in [
            (Timer::Real, 0, "main sleep", 900),
            (Timer::Cpu, 0, "main solve solve", 30),
            (Timer::Cpu, 0, "main solve", 5),
            (Timer::Cpu, 0, "main read", 1),
            (Timer::Cpu, 1, "main solve solve", 20),
        ] {
            let frame = stack.split(' ').fold(None, |caller, name| {
                let name = builder.name(name);
                Some(builder.frame(name, caller))
            });
            let (span, frame) = (Span { begin: 0, end }, frame.unwrap());
            builder.sample(Sample {
                timer,
                process: 0,
                thread,
                span,
                is_on_timeline: false,
                frame,
            });
        }
        let run = builder.finish();
        let graph = FlameGraph::of(&run, Timer::Cpu).unwrap();
        let rows = |max| {
            let frames = graph.greatest(max).into_iter();
            Vec::from_iter(frames.map(|it| (it.name, it.depth, it.total_ns, it.self_ns)))
        };
        let all =
            [("main", 0, 56, 0), ("read", 1, 1, 1), ("solve", 1, 55, 5), ("solve", 2, 50, 50)];
        assert_eq!((graph.total_ns, graph.frame_count(), rows(9)), (56, 4, all.to_vec()));
        assert_eq!(rows(2), [all[0], all[2]]);
    }
}
