//! Keeps samples in bounded memory: totals for each call stack, and a timeline that gets coarser
//! as it gets longer.

use rocprof_analysis::call_tree::{CallTree, NodeId, ROOT};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::modules::Location;

/// What a store holds at most.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Threads that get a separate record. Later threads share one.
    pub threads: usize,
    /// Nodes in all the threads' call trees.
    pub nodes: usize,
    /// Nodes that a thread may have, however many the others have taken.
    pub nodes_of_any_thread: usize,
    /// Samples in all the threads' timelines; 0 for no timeline.
    pub timeline: usize,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { threads: 4096, nodes: 1 << 19, nodes_of_any_thread: 128, timeline: 1 << 20 };
}

/// The times that a number of samples stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Durations {
    /// How many samples.
    pub count: u64,
    /// Their sum.
    pub sum_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The sum of their squares, in ns².
    pub squares: f64,
}

impl Durations {
    /// `count` equal samples that add up to `sum_ns`.
    pub fn even(count: u64, sum_ns: u64) -> Self {
        let Some(each_ns) = sum_ns.checked_div(count) else { return Self::default() };
        let squares = sum_ns as f64 * each_ns as f64;
        Self { count, sum_ns, min_ns: each_ns, max_ns: each_ns, squares }
    }

    /// Adds other samples to these.
    pub fn add(&mut self, other: Self) {
        if other.count > 0 {
            self.min_ns = if self.count > 0 { self.min_ns.min(other.min_ns) } else { other.min_ns };
            self.max_ns = self.max_ns.max(other.max_ns);
            self.count += other.count;
            self.sum_ns += other.sum_ns;
            self.squares += other.squares;
        }
    }
}

/// The samples of one call stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Elapsed time, of running and waiting samples.
    pub wall: Durations,
    /// CPU time, of running samples alone.
    pub cpu: Durations,
}

/// A call stack of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackId(u32);

impl StackId {
    /// Journals number the stacks from 0, and give the empty one `u32::MAX`.
    fn of(node: NodeId) -> Self {
        Self(node.wrapping_sub(1))
    }

    fn node(self) -> NodeId {
        self.0.wrapping_add(1)
    }
}

/// One sample, several neighbours taken together, or a [pause](Self::is_pause).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// When it was taken, on `CLOCK_MONOTONIC`. It covers the time since the one before.
    pub time_ns: u64,
    /// Where the thread was.
    pub stack: StackId,
    /// How many samples this is.
    pub count: u64,
    /// How many of them found the thread running.
    pub running: u64,
    /// The elapsed time that it stands for.
    pub wall_ns: u64,
    /// The CPU time that it stands for.
    pub cpu_ns: u64,
}

impl Sample {
    /// The entry for a time without samples that ends at `time_ns`. Its stack means nothing, but the
    /// journal's format needs one that exists.
    pub(crate) fn pause(time_ns: u64, stack: StackId) -> Self {
        Self { time_ns, stack, count: 0, running: 0, wall_ns: 0, cpu_ns: 0 }
    }

    /// Whether collection was off for the time that this entry covers.
    pub fn is_pause(&self) -> bool {
        self.count == 0
    }

    /// Its times, as totals.
    pub fn totals(&self) -> Totals {
        let wall = Durations::even(self.count, self.wall_ns);
        Totals { wall, cpu: Durations::even(self.running, self.cpu_ns) }
    }

    /// Merges the next sample into this one. The longer one's stack is kept, so that a long wait
    /// stays visible.
    fn absorb(&mut self, next: Self) {
        if next.wall_ns > self.wall_ns {
            self.stack = next.stack;
        }
        self.time_ns = next.time_ns;
        self.count += next.count;
        self.running += next.running;
        self.wall_ns += next.wall_ns;
        self.cpu_ns += next.cpu_ns;
    }
}

/// A thread's call stacks. A journal has them as a list of caller, location and totals.
#[derive(Default)]
struct Stacks(CallTree<Location, Totals>);

impl Stacks {
    /// Returns `None` unless the caller exists and the stack is new.
    fn add(&mut self, caller: StackId, location: Location) -> Option<NodeId> {
        let count = self.0.nodes().len() as NodeId;
        (caller.node() <= count)
            .then(|| self.0.child(caller.node(), location))
            .filter(|&id| id > count)
    }
}

impl Serialize for Stacks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nodes = self.0.nodes().iter();
        serializer.collect_seq(nodes.map(|node| (StackId::of(node.parent), node.key, node.value)))
    }
}

impl<'de> Deserialize<'de> for Stacks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut stacks = Self::default();
        for (caller, location, totals) in Vec::deserialize(deserializer)? {
            let id = stacks.add(caller, location).ok_or(de::Error::custom("invalid stack"))?;
            stacks.0[id].value = totals;
        }
        Ok(stacks)
    }
}

/// The samples of one thread.
#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    /// Its id in the kernel, or 0 for all the threads that came after the limit.
    pub tid: i32,
    /// Its name.
    pub name: String,
    /// When sampling it began, on `CLOCK_MONOTONIC`.
    pub start_ns: u64,
    /// Its samples in order of time, if they were asked for.
    pub timeline: Vec<Sample>,
    stacks: Stacks,
}

impl Thread {
    /// The stacks that were sampled, in order of first appearance.
    pub fn stacks(&self) -> impl Iterator<Item = (StackId, &Totals)> {
        let all = (0..).map(StackId).zip(self.stacks.0.nodes().iter().map(|node| &node.value));
        all.filter(|(_, totals)| totals.wall.count > 0)
    }

    /// Innermost first.
    pub(crate) fn locations(&self, stack: StackId) -> impl Iterator<Item = Location> {
        self.stacks.0.ancestors(stack.node()).map(|id| self.stacks.0[id].key)
    }

    /// In order.
    pub(crate) fn distinct_locations(threads: &[Self]) -> Vec<Location> {
        let nodes = threads.iter().flat_map(|thread| thread.stacks.0.nodes());
        let mut locations: Vec<_> = nodes.map(|node| node.key).collect();
        locations.sort_unstable();
        locations.dedup();
        locations
    }

    /// Joins neighbours in the timeline until each stands for at least `count` samples.
    pub fn coarsen(&mut self, count: u64) {
        self.timeline.dedup_by(|next, kept| {
            let is_joined = kept.count < count;
            if is_joined {
                kept.absorb(*next);
            }
            is_joined
        });
        self.timeline.shrink_to_fit();
    }
}

/// One change to a store. Replaying the changes rebuilds the store.
#[derive(Clone, Serialize, Deserialize)]
pub enum StoreChange {
    Thread { tid: i32, name: String, start_ns: u64 },
    Name { thread: usize, name: String },
    Node { thread: usize, caller: StackId, location: Location },
    Shortened,
    Sample { thread: usize, sample: Sample },
}

#[derive(Serialize, Deserialize)]
pub struct Store {
    /// The changes that the collector saves after each round.
    #[serde(skip)]
    pub unsaved: Vec<StoreChange>,
    pub limits: Limits,
    pub threads: Vec<Thread>,
    nodes: usize,
    timeline_length: usize,
    /// How many samples each entry of a timeline stands for, at least.
    pub stride: u64,
    /// The number of samples that lost their innermost frames at the node limit.
    pub shortened: u64,
    /// The number of threads that share the last record.
    pub pooled: u64,
    /// The CPU time in all samples.
    pub cpu_ns: u64,
}

impl Store {
    pub fn new(limits: Limits) -> Self {
        let threads = vec![];
        Self {
            unsaved: vec![],
            limits,
            threads,
            nodes: 0,
            timeline_length: 0,
            stride: 1,
            shortened: 0,
            pooled: 0,
            cpu_ns: 0,
        }
    }

    fn change(&mut self, change: StoreChange) {
        self.unsaved.push(change.clone());
        self.apply(change).expect("the store's own changes fit it");
    }

    /// Returns `None` if the change refers to a thread or a stack that does not exist.
    pub fn apply(&mut self, change: StoreChange) -> Option<()> {
        match change {
            StoreChange::Thread { tid, name, start_ns } => {
                let is_pooled = self.threads.len() >= self.limits.threads;
                self.pooled += u64::from(is_pooled);
                if self.pooled <= 1 {
                    let (tid, name) =
                        if is_pooled { (0, "later threads".into()) } else { (tid, name) };
                    self.threads.push(Thread { tid, name, start_ns, ..Default::default() });
                }
            }
            StoreChange::Name { thread, name } => self.threads.get_mut(thread)?.name = name,
            StoreChange::Node { thread, caller, location } => {
                self.threads.get_mut(thread)?.stacks.add(caller, location)?;
                self.nodes += 1;
            }
            StoreChange::Shortened => self.shortened += 1,
            StoreChange::Sample { thread, sample } => {
                self.threads.get(thread)?.stacks.0.get(sample.stack.node())?;
                self.count_sample(thread, sample);
            }
        }
        Some(())
    }

    /// Whether the stack of every sample exists. A damaged journal may break that.
    pub fn is_consistent(&self) -> bool {
        self.threads.iter().all(|Thread { stacks, timeline, .. }| {
            timeline.iter().all(|sample| stacks.0.get(sample.stack.node()).is_some())
        })
    }

    /// Returns the thread's index in [`Self::threads`].
    pub fn add_thread(&mut self, tid: i32, name: &str, start_ns: u64) -> usize {
        self.change(StoreChange::Thread { tid, name: name.into(), start_ns });
        self.threads.len() - 1
    }

    /// The record that late threads share keeps its name.
    pub fn rename(&mut self, thread: usize, name: &str) {
        if self.threads[thread].tid != 0 {
            self.change(StoreChange::Name { thread, name: name.into() });
        }
    }

    /// Finds or adds a stack, given outermost first.
    pub fn stack(&mut self, thread: usize, frames: impl Iterator<Item = Location>) -> StackId {
        let mut stack = ROOT;
        for location in frames {
            let tree = &self.threads[thread].stacks.0;
            // A stack's new frames get consecutive ids, so the next node often saves a hash lookup.
            let is_next =
                tree.get(stack + 1).is_some_and(|it| (it.parent, it.key) == (stack, location));
            if let Some(known) = is_next.then_some(stack + 1).or_else(|| tree.find(stack, location))
            {
                stack = known;
                continue;
            }
            let count = tree.nodes().len();
            let is_full =
                self.nodes >= self.limits.nodes && count >= self.limits.nodes_of_any_thread;
            if is_full && stack != ROOT {
                self.change(StoreChange::Shortened);
                break;
            }
            self.change(StoreChange::Node { thread, caller: StackId::of(stack), location });
            stack = count as NodeId + 1;
        }
        StackId::of(stack)
    }

    /// One sentence for each limit that was reached.
    pub fn notes(&self) -> Vec<String> {
        let Self { shortened, pooled, stride, limits: Limits { nodes, threads, .. }, .. } = *self;
        let notes = [
            (
                shortened > 0,
                format!(
                    "{shortened} samples count for a caller, since the call trees reached {nodes} nodes"
                ),
            ),
            (
                pooled > 0,
                format!(
                    "{pooled} threads after the first {threads} are shown as one, and have no timeline"
                ),
            ),
            (stride > 1, format!("the timeline shows one sample in {stride}; the totals have all")),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    pub fn add(&mut self, thread: usize, sample: Sample) {
        self.change(StoreChange::Sample { thread, sample });
    }

    fn count_sample(&mut self, thread: usize, sample: Sample) {
        let Thread { tid, stacks, timeline, .. } = &mut self.threads[thread];
        let (totals, more) = (&mut stacks.0[sample.stack.node()].value, sample.totals());
        totals.wall.add(more.wall);
        totals.cpu.add(more.cpu);
        self.cpu_ns += sample.cpu_ns;
        if self.limits.timeline == 0 || *tid == 0 {
            return;
        }
        let is_wait = |it: &Sample| it.running == 0 && !it.is_pause();
        let is_same_wait =
            |last: &Sample| is_wait(last) && is_wait(&sample) && last.stack == sample.stack;
        match timeline.last_mut() {
            Some(last) if last.count.max(1) < self.stride || is_same_wait(last) => {
                last.absorb(sample)
            }
            _ => {
                timeline.push(sample);
                self.timeline_length += 1;
            }
        }
        while self.timeline_length > self.limits.timeline.max(self.threads.len()) {
            self.stride *= 2;
            self.threads.iter_mut().for_each(|thread| thread.coarsen(self.stride));
            self.timeline_length = self.threads.iter().map(|thread| thread.timeline.len()).sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Limits = Limits { threads: 2, nodes: 10, nodes_of_any_thread: 3, timeline: 100 };

    fn add(store: &mut Store, thread: usize, frames: &[u64], time_ns: u64, running: u64) {
        let stack = store.stack(thread, frames.iter().copied().map(Location));
        let sample = Sample { time_ns, stack, count: 1, running, wall_ns: 5, cpu_ns: 3 * running };
        store.add(thread, sample);
    }

    fn wall_ns(thread: &Thread) -> u64 {
        thread.stacks().map(|(_, totals)| totals.wall.sum_ns).sum()
    }

    #[test]
    fn a_long_run_gets_an_even_timeline_and_exact_totals() {
        let mut store = Store::new(SMALL);
        let index = store.add_thread(7, "main", 0);
        for step in 1..=100_000 {
            add(&mut store, index, &[1, 2 + step % 2], step * 5, 1);
            assert!(store.threads[index].timeline.len() <= SMALL.timeline);
        }
        let thread = &store.threads[index];
        let counts: Vec<_> = thread.stacks().map(|(_, totals)| totals.cpu.count).collect();
        assert_eq!(counts, [50_000, 50_000]);
        assert_eq!(store.stride, 1024);
        let (last, others) = thread.timeline.split_last().unwrap();
        assert!(others.iter().all(|sample| sample.count == 1024));
        assert_eq!(last.time_ns, 500_000);
        assert_eq!(thread.timeline.iter().map(|sample| sample.cpu_ns).sum::<u64>(), 300_000);
    }

    #[test]
    fn one_long_wait_is_one_entry() {
        let mut store = Store::new(SMALL);
        let index = store.add_thread(7, "main", 0);
        (1..=1000).for_each(|step| add(&mut store, index, &[1, 2], step * 5, 0));
        let [wait] = store.threads[index].timeline[..] else { panic!("more than one entry") };
        assert_eq!((wait.count, wait.wall_ns, wait.time_ns, store.stride), (1000, 5000, 5000, 1));
    }

    #[test]
    fn a_pause_splits_a_wait_and_adds_nothing_to_the_totals() {
        let mut store = Store::new(SMALL);
        let index = store.add_thread(7, "main", 0);
        [5, 10].into_iter().for_each(|time_ns| add(&mut store, index, &[1], time_ns, 0));
        store.add(index, Sample::pause(100, store.threads[index].timeline[0].stack));
        [105, 110].into_iter().for_each(|time_ns| add(&mut store, index, &[1], time_ns, 0));
        let thread = &store.threads[index];
        let entries: Vec<_> = thread.timeline.iter().map(|it| (it.time_ns, it.count)).collect();
        assert_eq!((entries, wall_ns(thread)), (vec![(10, 2), (100, 0), (110, 2)], 20));
    }

    #[test]
    fn stacks_past_the_limit_count_for_their_callers() {
        let mut store = Store::new(SMALL);
        let [first, second] = [7, 8].map(|tid| store.add_thread(tid, "", 0));
        (0..50).for_each(|step| add(&mut store, first, &[1, 100 + step], step, 1));
        add(&mut store, second, &[1, 2, 3], 0, 1);
        assert_eq!((store.nodes, store.shortened), (13, 41));
        assert_eq!(wall_ns(&store.threads[first]), 250);
        let (stack, _) = store.threads[second].stacks().next().unwrap();
        assert_eq!(store.threads[second].locations(stack).count(), 3);
    }

    #[test]
    fn threads_past_the_limit_share_a_record() {
        let mut store = Store::new(SMALL);
        for tid in 1..=50 {
            let index = store.add_thread(tid, "worker", 0);
            add(&mut store, index, &[1], 0, 1);
        }
        let threads: Vec<_> = store.threads.iter().map(|it| (it.tid, wall_ns(it))).collect();
        assert_eq!((threads, store.pooled), (vec![(1, 5), (2, 5), (0, 240)], 48));
    }
}
