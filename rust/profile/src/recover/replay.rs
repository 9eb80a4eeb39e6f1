//! Rebuilds a profile from the trace, for a process that ran with `PROFILE` off.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rocprof_analysis::call_tree::ROOT;
use rocprof_model::NameId;
use rocprof_perfetto::live::read::{Contents, OpenSlice, Step};
use rocprof_settings::regions::{Component, RegionSettings};

use crate::journal::ThreadStart;
use crate::{Layout, ProfileOptions, Profiler, Tree};

struct Thread {
    start: ThreadStart,
    tree: Profiler,
    /// A trace may intern one name many times. All are mapped to the first id.
    first_of_text: HashMap<String, NameId>,
    first_of_name: Vec<NameId>,
    /// The main thread's innermost node when this one started.
    anchor: Option<u32>,
}

pub struct Replay {
    pub options: ProfileOptions,
    /// The key is the sequence's number.
    threads: BTreeMap<u32, Thread>,
    /// The beginning and the sequence of each thread that has no anchor yet, the earliest last.
    unanchored: Vec<(u64, u32)>,
    /// Whether the library timed a slice itself. Only such slices belong in a profile.
    is_profiled: Box<dyn Fn(&OpenSlice) -> bool>,
}

impl Replay {
    pub fn new(settings: &RegionSettings, starts: &[ThreadStart], fork_ns: Option<u64>) -> Self {
        let layout = Layout::of_regions(settings);
        let options = ProfileOptions { components: vec![Component::WallClock], layout };
        let thread = |&start: &ThreadStart| {
            let tree = Profiler::new(&options, start.index, None);
            let (first_of_text, first_of_name) = Default::default();
            (start.sequence, Thread { start, tree, first_of_text, first_of_name, anchor: None })
        };
        let workers = starts.iter().filter(|start| start.index != 0);
        let mut unanchored: Vec<_> =
            workers.map(|start| (start.begin_ns, start.sequence)).collect();
        unanchored.sort_by(|one, other| other.cmp(one));
        let has_stamps = settings.perfetto_annotations.value;
        let is_profiled = Box::new(move |slice: &OpenSlice| {
            slice.is_stamped || !has_stamps || Some(slice.begin_ns) == fork_ns
        });
        Self { threads: starts.iter().map(thread).collect(), options, unanchored, is_profiled }
    }

    pub fn add(&mut self, sequence: u32, names: &[String], step: Step) {
        let (slice, time_ns) = match step {
            Step::Begin(slice) => (slice, slice.begin_ns),
            Step::End { slice, time_ns, .. } => (slice, time_ns),
            Step::Instant(_) => return,
        };
        if !(self.is_profiled)(&slice) {
            return;
        }
        self.anchor_threads(sequence, time_ns);
        let Some(thread) = self.threads.get_mut(&sequence) else { return };
        if let Step::End { above, .. } = step {
            let above = above.iter().filter(|slice| (self.is_profiled)(slice)).count();
            return thread.tree.stop(above, time_ns);
        }
        for (place, text) in names.iter().enumerate().skip(thread.first_of_name.len()) {
            let first = thread.first_of_text.entry(text.clone()).or_insert(NameId(place as u32));
            thread.first_of_name.push(*first);
        }
        thread.tree.start(thread.first_of_name[slice.name as usize], time_ns);
    }

    /// If `sequence` is the main thread's, anchors the threads that began before `time_ns` at its
    /// innermost node.
    fn anchor_threads(&mut self, sequence: u32, time_ns: u64) {
        let main = self.threads.get(&sequence).filter(|thread| thread.start.index == 0);
        let Some(node) = main.map(|main| main.tree.published_node()) else { return };
        while let Some((_, worker)) = self.unanchored.pop_if(|(begin_ns, _)| *begin_ns < time_ns) {
            self.threads.entry(worker).and_modify(|thread| thread.anchor = Some(node));
        }
    }

    /// Closes the open regions at `end_ns`, and returns the trees in the order of their threads.
    pub fn finish(mut self, contents: &Contents, end_ns: u64) -> Vec<Tree> {
        for (&number, sequence) in &contents.sequences {
            let time_ns = end_ns.max(sequence.latest_ns);
            for &slice in sequence.open.iter().rev() {
                self.add(number, &sequence.names, Step::End { slice, above: &[], time_ns });
            }
        }
        let tree = |(number, thread): (u32, Thread)| {
            let names = &contents.sequences.get(&number)?.names;
            let tree = thread.tree.finish(|name| names[name.0 as usize].as_bytes());
            Some(Tree { anchor: thread.anchor.unwrap_or(ROOT), ..tree })
        };
        let mut trees: Vec<_> = self.threads.into_iter().filter_map(tree).collect();
        trees.sort_by_key(|tree| tree.thread);
        trees
    }
}
