//! Samples as timemory's profiles.

use std::borrow::Cow;

use foldhash::HashSet;
use rocprof_analysis::call_tree::{CallTree, NodeId, ROOT};
use rocprof_sampling::{Durations, Frame, Recording, StackId, Thread, Totals};
use rocprof_settings::regions::{Component, RegionSettings};

use crate::{Layout, Measure, Metric, Statistics, Table, TableSink, Tree};

/// A timeline has a row for each frame of each sample, and a row takes a kilobyte of JSON.
const MAX_TIMELINE_ROWS: usize = 1 << 18;
/// Percentages are stored in fixed point, because profiles hold integers.
const PARTS_IN_A_PERCENT: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Profile {
    WallClock,
    CpuClock,
    Percent,
    TripCount,
    Lines,
}

impl Profile {
    const ALL: [Self; 5] =
        [Self::WallClock, Self::CpuClock, Self::Percent, Self::TripCount, Self::Lines];

    fn metric(self, settings: &RegionSettings) -> Metric {
        let (ids, description): (&[_], _) = match self {
            Self::WallClock => (&["sampling_wall_clock"], "Wall-clock time, by sampling"),
            Self::CpuClock => (&["sampling_cpu_clock"], "CPU time, by sampling"),
            Self::Percent => (&["sampling_percent"], "Percentage of the thread's running samples"),
            Self::TripCount => (&["trip_count"], "Number of running samples"),
            Self::Lines => (&["sampling_lines"], "CPU time of each source line, by sampling"),
        };
        let time = Metric::of(Component::WallClock, settings);
        let time = Metric { name: ids[0], ids, description, number: 0, ..time };
        let number = Metric { is_time: false, ..time };
        match self {
            Self::Percent => {
                Metric { unit: "%", unit_value: PARTS_IN_A_PERCENT, digits: 3, ..number }
            }
            Self::TripCount => Metric { unit: "", unit_value: 1, digits: 0, ..number },
            _ => time,
        }
    }

    fn layout(self, settings: &RegionSettings) -> Layout {
        let is_flat = settings.flat_sampling.value;
        match self {
            Self::Lines => Layout { is_flat: true, is_timeline: false },
            // As in omnitrace, this is never a timeline: a single sample's share is meaningless.
            Self::Percent => Layout { is_flat, is_timeline: false },
            _ => Layout { is_flat, is_timeline: settings.timeline_sampling.value },
        }
    }

    /// What these samples add to a row. `all_running` is the number of samples that make 100 %.
    fn value(self, totals: &Totals, all_running: u64) -> Statistics {
        let count = totals.cpu.count;
        let durations = match self {
            Self::WallClock => totals.wall,
            Self::CpuClock | Self::Lines => totals.cpu,
            Self::TripCount => Durations::even(count, count),
            Self::Percent => {
                let share = count as f64 / all_running as f64;
                Durations::even(count, (share * (100 * PARTS_IN_A_PERCENT) as f64).round() as u64)
            }
        };
        let Durations { count, sum_ns: sum, min_ns: min, max_ns: max, squares } = durations;
        let last = sum.checked_div(count).unwrap_or(0);
        Statistics { count, sum, min, max, last, squares: squares as u128 }
    }
}

/// Makes the profiles. `indices` has one for each of the recording's threads. A timeline that has
/// to be coarsened adds to the recording's notes.
pub fn tables(
    settings: &RegionSettings,
    recording: &mut Recording,
    indices: &[u32],
    sink: &mut TableSink,
) {
    if settings.timeline_sampling.value {
        fit_timeline(recording);
    }
    let mut threads: Vec<_> = indices.iter().copied().zip(&recording.threads).collect();
    threads.sort_by_key(|&(index, _)| index);
    let collapses = settings.collapse_threads.value;
    let running = |thread: &Thread| thread.stacks().map(|(_, it)| it.cpu.count).sum::<u64>();
    let of_process = collapses.then(|| recording.threads.iter().map(running).sum());

    for profile in Profile::ALL {
        let layout = profile.layout(settings);
        let tree = |&(index, thread): &(u32, &Thread)| {
            let all_running = of_process.unwrap_or_else(|| running(thread));
            let mut builder = Builder { tree: CallTree::default(), layout, samples: 0 };
            for (stack, totals) in entries(layout, thread) {
                let value = profile.value(&totals, all_running);
                if value.count > 0 {
                    builder.add(labels(profile, recording.frames(thread, stack)), &value);
                }
            }
            builder.finish(index)
        };
        let trees: Vec<_> = threads.iter().map(tree).collect();
        let table = Table::new(&trees, 0, layout, collapses, settings.max_depth.value);
        sink(&profile.metric(settings), &table);
    }
}

fn fit_timeline(recording: &mut Recording) {
    let rows = |recording: &Recording| -> usize {
        let of_thread = |thread: &Thread| -> usize {
            // A thread's last entry stays, however coarse the timeline gets.
            let joinable = thread.timeline.iter().rev().skip(1);
            joinable.map(|sample| recording.frames(thread, sample.stack).len()).sum()
        };
        recording.threads.iter().map(of_thread).sum()
    };
    let mut stride = 1;
    while rows(recording) > MAX_TIMELINE_ROWS {
        stride *= 2;
        recording.threads.iter_mut().for_each(|thread| thread.coarsen(stride));
    }
    if stride > 1 {
        recording.notes.push(format!(
            "the timeline profiles join {stride} samples in a row, to stay within \
             {MAX_TIMELINE_ROWS} rows"
        ));
    }
}

fn entries(layout: Layout, thread: &Thread) -> Vec<(StackId, Totals)> {
    // The record that is shared by the threads past the limit has no timeline.
    match layout.is_timeline && !thread.timeline.is_empty() {
        true => thread.timeline.iter().map(|sample| (sample.stack, sample.totals())).collect(),
        false => thread.stacks().map(|(stack, totals)| (stack, *totals)).collect(),
    }
}

/// The rows that a stack counts for, outermost first.
fn labels(profile: Profile, frames: Vec<&Frame>) -> Vec<Cow<'_, str>> {
    if profile != Profile::Lines {
        return frames.into_iter().map(|frame| Cow::Borrowed(&*frame.function)).collect();
    }
    Vec::from_iter(frames.last().map(|Frame { function, source, .. }| match source {
        Some((file, line)) => format!("{function} at {file}:{line}").into(),
        None => Cow::Borrowed(&**function),
    }))
}

struct Builder<'a> {
    /// The key is the label and, in a timeline, the sample's number, so that samples stay apart.
    tree: CallTree<(Cow<'a, str>, u32), Measure>,
    layout: Layout,
    samples: u32,
}

impl<'a> Builder<'a> {
    fn add(&mut self, labels: Vec<Cow<'a, str>>, value: &Statistics) {
        self.samples += u32::from(self.layout.is_timeline);
        // In a flat profile, a function that recurses must not count a sample twice.
        let (mut node, mut counted) = (ROOT, HashSet::default());
        for label in labels {
            let parent = if self.layout.is_flat { ROOT } else { node };
            node = self.tree.child(parent, (label, self.samples));
            if counted.insert(node) {
                self.tree[node].value.inclusive.merge(value);
            }
        }
        self.tree[node].value.exclusive.merge(value);
    }

    /// Sorts siblings by size, except in a timeline.
    fn finish(self, thread: u32) -> Tree {
        let Self { tree, layout, .. } = self;
        let mut order: Vec<_> = (1..=tree.nodes().len() as NodeId).collect();
        if !layout.is_timeline {
            // A parent stays before its children: it is no smaller, and the sort is stable.
            order.sort_by_key(|&id| std::cmp::Reverse(tree[id].value.inclusive.sum));
        }
        let mut new_ids = vec![ROOT; order.len() + 1];
        order.iter().zip(1..).for_each(|(&id, new_id)| new_ids[id as usize] = new_id);
        let node = |&id: &NodeId| (new_ids[tree[id].parent as usize], (*tree[id].key.0).into());
        let measures = order.iter().map(|&id| tree[id].value).collect();
        Tree { thread, anchor: ROOT, nodes: order.iter().map(node).collect(), measures }
    }
}
