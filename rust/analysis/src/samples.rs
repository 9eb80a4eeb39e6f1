//! The time of each function, and each thread's stack over time, from the samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rocprof_model::{NameId, ProcessId, Run, Span, Table, Timer, packed_struct, sort_by_key};

use crate::statistics::sum;

/// The sampled time of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionTime<'a> {
    /// The function.
    pub name: &'a str,
    /// The time during which it was the innermost frame.
    pub self_ns: u64,
    /// The time during which it was anywhere on the stack. A recursion counts once.
    pub total_ns: u64,
}

/// The timer whose samples to use, of those that all the runs have: the CPU's if possible. Both
/// cover the same time, so the two cannot be added.
pub fn timer(runs: &[&Run]) -> Option<Timer> {
    let has = |run: &Run, timer| run.samples.iter().any(|sample| sample.timer == timer);
    [Timer::Cpu, Timer::Real].into_iter().find(|&timer| runs.iter().all(|run| has(run, timer)))
}

/// The functions that one timer sampled, the greatest self time first.
pub fn by_function(run: &Run, timer: Timer) -> Vec<FunctionTime<'_>> {
    let mut by_frame = vec![0; run.frames.len()];
    for sample in run.samples.iter().filter(|sample| sample.timer == timer) {
        let time = &mut by_frame[sample.frame as usize];
        *time = sum([*time, sample.span.nanoseconds()]);
    }
    let new = |name| FunctionTime { name, self_ns: 0, total_ns: 0 };
    let mut functions: Vec<_> = run.names.iter().map(new).collect();
    // For each function, the last stack that was counted for it.
    let mut counted = run.names.table_of(None);
    for (innermost, time) in (0..).zip(by_frame).filter(|&(_, time)| time > 0) {
        for frame in run.stack(innermost) {
            let name = run.frames[frame as usize].name.0 as usize;
            let function = &mut functions[name];
            if frame == innermost {
                function.self_ns = sum([function.self_ns, time]);
            }
            if counted[name].replace(innermost) != Some(innermost) {
                function.total_ns = sum([function.total_ns, time]);
            }
        }
    }
    functions.retain(|function| function.total_ns > 0);
    functions
        .sort_by_key(|function| (Reverse((function.self_ns, function.total_ns)), function.name));
    functions
}

/// A time during which consecutive samples had a function on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlameSlice {
    /// The function.
    pub name: NameId,
    /// From the first of those samples to the last.
    pub span: Span,
}
packed_struct!(FlameSlice: name, span);

/// Each sampled thread with its flame chart's slices, in order of beginning and the outer ones first.
pub fn flame_charts(run: &Run) -> impl Iterator<Item = (ProcessId, u32, Table<FlameSlice>)> {
    let samples = || run.samples.numbered().filter(|(_, sample)| sample.is_on_timeline);
    let timer = samples().map(|(_, sample)| sample.timer).min();
    let mut threads = BTreeMap::<_, Vec<u32>>::new();
    for (row, sample) in samples().filter(|(_, sample)| Some(sample.timer) == timer) {
        threads.entry((sample.process, sample.thread)).or_default().push(row);
    }
    threads.into_iter().map(|((process, thread), rows)| (process, thread, flame_chart(run, &rows)))
}

fn flame_chart(run: &Run, rows: &[u32]) -> Table<FlameSlice> {
    let (mut closed, mut open, mut stack) =
        (Table::default(), Vec::<(u32, u64)>::new(), Vec::new());
    let mut previous = Span::default();
    // The final `None` closes the frames that are still open.
    for sample in rows.iter().map(|&row| Some(run.samples.get(row))).chain([None]) {
        stack.clear();
        stack.extend(sample.into_iter().flat_map(|sample| run.stack(sample.frame)));
        stack.reverse();
        let span = sample.map_or(previous, |sample| sample.span);
        // A longer pause than the last sample stood for means that the thread was not running.
        let follows = span.begin.saturating_sub(previous.end) <= previous.nanoseconds();
        let shared =
            open.iter().zip(&stack).take_while(|(open, new)| follows && open.0 == **new).count();
        for (frame, begin) in open.drain(shared..).rev() {
            let span = Span { begin, end: previous.end };
            closed.push(FlameSlice { name: run.frames[frame as usize].name, span });
        }
        let begin = span.begin.max(previous.end);
        open.extend(stack[shared..].iter().map(|&frame| (frame, begin)));
        previous = Span { begin, end: span.end.max(begin) };
    }
    // Of two slices with one span, the outer was closed later.
    let mut order: Vec<_> = (0..closed.len()).rev().collect();
    sort_by_key(&mut order, |row| (closed.get(row).span.begin, Reverse(closed.get(row).span.end)));
    order.into_iter().map(|row| closed.get(row)).collect()
}

#[cfg(test)]
mod tests {
    use rocprof_model::{Builder, Sample};

    use super::*;

    fn sampled(samples: &[(Timer, &str, u64, u64)]) -> Run {
        let mut builder = Builder::default();
        for &(timer, stack, begin, end) in samples {
            let frame = stack.split(' ').fold(None, |caller, name| {
                let name = builder.name(name);
                Some(builder.frame(name, caller))
            });
            let span = Span { begin, end };
            builder.sample(Sample {
                timer,
                process: 0,
                thread: 0,
                span,
                is_on_timeline: true,
                frame: frame.unwrap(),
            });
        }
        builder.finish()
    }

    #[test]
    fn a_recursion_counts_once_and_only_one_timer_counts() {
        let run = sampled(&[
            (Timer::Real, "main sleep", 0, 900),
            (Timer::Cpu, "main solve solve", 0, 30),
            (Timer::Cpu, "main solve dot", 30, 80),
        ]);
        let expected = [("dot", 50, 50), ("solve", 30, 80), ("main", 0, 80)]
            .map(|(name, self_ns, total_ns)| FunctionTime { name, self_ns, total_ns });
        assert_eq!(by_function(&run, timer(&[&run]).unwrap()), expected);
    }

    #[test]
    fn shared_frames_go_on_until_a_pause() {
        let samples =
            [("main a", 0, 10), ("main a", 11, 20), ("main b", 18, 30), ("main b", 90, 99)];
        let run = sampled(&samples.map(|(stack, begin, end)| (Timer::Cpu, stack, begin, end)));
        let (.., chart) = flame_charts(&run).next().unwrap();
        let slices =
            chart.iter().map(|slice| (&run.names[slice.name], slice.span.begin, slice.span.end));
        let expected =
            [("main", 0, 30), ("a", 0, 20), ("b", 20, 30), ("main", 90, 99), ("b", 90, 99)];
        assert_eq!(slices.collect::<Vec<_>>(), expected);
    }
}
