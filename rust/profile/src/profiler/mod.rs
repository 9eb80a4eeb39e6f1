//! Measures one thread's regions, by call path.

mod saved;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_analysis::call_tree::{CallTree, Node, NodeId, ROOT};
use rocprof_guest::os;
use rocprof_model::NameId;
use rocprof_settings::regions::{Component, RegionSettings};
pub(crate) use saved::SavedTree;
use saved::Saving;
pub use saved::TreeChanges;
use serde::{Deserialize, Serialize};

use crate::Statistics;

/// A region that outlives its parent keeps the parent in its path. Without this limit, regions that
/// each overlap the previous one would make an endless path.
const MAX_CLOSED_ANCESTORS: usize = 8;

const COMPONENTS: usize = 4;

/// How regions become rows.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Every region is a child of the root.
    pub is_flat: bool,
    /// Every call has a node of its own.
    pub is_timeline: bool,
}

impl Layout {
    /// The layout of the regions' profiles.
    pub fn of_regions(settings: &RegionSettings) -> Self {
        Self { is_flat: settings.flat_profile.value, is_timeline: settings.timeline_profile.value }
    }

    /// The layout of the profile of GPU time.
    pub fn of_gpu(settings: &RegionSettings) -> Self {
        Self {
            is_flat: settings.roctracer_flat_profile.value,
            is_timeline: settings.roctracer_timeline_profile.value,
        }
    }
}

/// What a profiler measures.
#[derive(Clone)]
pub struct ProfileOptions {
    /// The components, one for each column. None is listed twice.
    pub components: Vec<Component>,
    /// How regions become rows.
    pub layout: Layout,
}

impl ProfileOptions {
    /// The options that the settings ask for.
    pub fn of(settings: &RegionSettings) -> Self {
        Self { components: settings.components(), layout: Layout::of_regions(settings) }
    }
}

/// What each component read at one moment, in the order of [`ProfileOptions::components`].
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Readings([u64; COMPONENTS]);

/// The statistics of a node's calls.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Measure {
    /// Their whole time.
    pub inclusive: Statistics,
    /// Their time outside nested regions.
    pub exclusive: Statistics,
}

impl Measure {
    pub(crate) fn merge(&mut self, other: &Self) {
        self.inclusive.merge(&other.inclusive);
        self.exclusive.merge(&other.exclusive);
    }
}

/// A node's parent and name, as a [`Tree`] has them.
fn named<'a>(node: &Node<NameId, bool>, text: impl Fn(NameId) -> &'a [u8]) -> (NodeId, Box<str>) {
    (node.parent, String::from_utf8_lossy(text(node.key)).into())
}

/// A call that has started and not stopped.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Running {
    node: NodeId,
    start: Readings,
    exclusive: Readings,
}

impl Running {
    #[inline(always)]
    fn add_exclusive(&mut self, columns: usize, from: Readings, to: Readings) {
        for column in 0..columns.min(COMPONENTS) {
            self.exclusive.0[column] += to.0[column].saturating_sub(from.0[column]);
        }
    }

    /// Adds this call to its node, among the `measures` of all nodes.
    #[inline(always)]
    fn stop(&self, columns: usize, now: Readings, measures: &mut [Measure]) {
        let measures = &mut measures[(self.node as usize - 1) * columns..][..columns];
        for (column, measure) in measures.iter_mut().enumerate() {
            measure.inclusive.add(now.0[column].saturating_sub(self.start.0[column]));
            measure.exclusive.add(self.exclusive.0[column]);
        }
    }
}

/// Builds the call tree of a thread as its regions start and stop.
pub struct Profiler {
    options: ProfileOptions,
    thread: u32,
    anchor: u32,
    /// Where the main thread publishes its innermost node. It is `None` for other threads.
    published_node: Option<&'static AtomicU32>,
    /// A node's value says whether it is in [`Saving::changed_nodes`].
    tree: CallTree<NameId, bool>,
    /// The measures of each node in turn, one for each component.
    measures: Vec<Measure>,
    running: Vec<Running>,
    /// The readings at the latest start or stop.
    latest: Readings,
    saving: Saving,
}

/// A thread's finished call tree.
pub struct Tree {
    /// The thread's index.
    pub thread: u32,
    /// The node of the main thread under which this thread's rows go.
    pub anchor: u32,
    /// The parent and the name of node 1, 2 and so on. A parent comes before its children.
    pub nodes: Vec<(u32, Box<str>)>,
    /// The measures of each node in turn, one for each column.
    pub measures: Vec<Measure>,
}

impl Tree {
    /// Removes the nodes without calls. The tree must have one column, and no node more calls than
    /// its parent.
    pub(crate) fn without_empty_nodes(self) -> Self {
        let (mut nodes, mut measures, mut kept_as) = (Vec::new(), Vec::new(), vec![ROOT]);
        for ((parent, name), measure) in self.nodes.into_iter().zip(self.measures) {
            if measure.inclusive.count > 0 {
                nodes.push((kept_as[parent as usize], name));
                measures.push(measure);
            }
            kept_as.push(nodes.len() as u32);
        }
        Self { nodes, measures, ..self }
    }
}

impl Profiler {
    /// Thread 0 publishes its innermost node in `main_node`. Another thread's rows go under that
    /// node.
    pub fn new(
        options: &ProfileOptions,
        thread: u32,
        main_node: Option<&'static AtomicU32>,
    ) -> Self {
        Self {
            options: options.clone(),
            thread,
            anchor: main_node.filter(|_| thread != 0).map_or(ROOT, |node| node.load(Relaxed)),
            published_node: main_node.filter(|_| thread == 0),
            tree: CallTree::default(),
            measures: Vec::new(),
            running: Vec::new(),
            latest: Readings::default(),
            saving: Saving::default(),
        }
    }

    #[inline(always)]
    fn read_with(&self, read: impl Fn(Component) -> u64) -> Readings {
        let mut readings = Readings::default();
        for (reading, &component) in readings.0.iter_mut().zip(&self.options.components) {
            *reading = read(component);
        }
        readings
    }

    #[inline(always)]
    fn read(&self, wall_ns: u64) -> Readings {
        self.read_on(libc::CLOCK_THREAD_CPUTIME_ID, wall_ns)
    }

    #[inline(always)]
    fn read_on(&self, thread_clock: libc::clockid_t, wall_ns: u64) -> Readings {
        self.read_with(|component| match component {
            Component::WallClock => wall_ns,
            Component::CpuClock => os::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0),
            Component::ThreadCpuClock => os::clock_ns(thread_clock).unwrap_or(0),
            Component::PeakRss => os::peak_rss_bytes(),
        })
    }

    /// Starts a region inside those that are running.
    #[inline(never)]
    pub fn start(&mut self, name: NameId, wall_ns: u64) {
        let node = self.child(name);
        self.run(node, self.read(wall_ns));
    }

    /// Starts a region as of the fork that made this process, when its CPU clocks were at zero.
    pub fn start_at_fork(&mut self, name: NameId, fork_ns: u64) {
        let node = self.child(name);
        let start = self.read_with(|component| match component {
            Component::WallClock => fork_ns,
            Component::CpuClock | Component::ThreadCpuClock => 0,
            Component::PeakRss => os::peak_rss_bytes(),
        });
        self.run(node, start);
    }

    #[inline(always)]
    fn run(&mut self, node: u32, start: Readings) {
        self.advance(start);
        self.running.push(Running { node, start, exclusive: Readings::default() });
        self.publish_node();
    }

    /// Stops a running region. `above` is the number of running regions that started after it.
    #[inline(never)]
    pub fn stop(&mut self, above: usize, wall_ns: u64) {
        let now = self.read(wall_ns);
        self.advance(now);
        let stopped = match above {
            0 => self.running.pop().expect("the recorder stops only what it started"),
            _ => self.running.remove(self.running.len() - 1 - above),
        };
        stopped.stop(self.options.components.len(), now, &mut self.measures);
        let has_changed = &mut self.tree[stopped.node].value;
        if !*has_changed {
            *has_changed = true;
            self.saving.changed_nodes.push(stopped.node);
        }
        self.publish_node();
    }

    /// Adds the time since the latest start or stop to the innermost region's exclusive time.
    #[inline(always)]
    fn advance(&mut self, now: Readings) {
        if let Some(innermost) = self.running.last_mut() {
            innermost.add_exclusive(self.options.components.len(), self.latest, now);
        }
        self.latest = now;
    }

    #[inline(always)]
    fn publish_node(&self) {
        if let Some(shown) = self.published_node {
            shown.store(self.published_node(), Relaxed);
        }
    }

    /// The parent node for a thread that registers now.
    #[inline(always)]
    pub(crate) fn published_node(&self) -> u32 {
        let innermost = self.running.last().filter(|_| !self.options.layout.is_flat);
        innermost.map_or(ROOT, |running| running.node)
    }

    /// The parent node for a region that starts now.
    #[inline(always)]
    fn current_node(&self) -> u32 {
        if self.options.layout.is_flat {
            return ROOT;
        }
        let is_near = |&(index, running): &(usize, &Running)| {
            self.tree[running.node].depth as usize <= index + MAX_CLOSED_ANCESTORS
        };
        self.running.iter().enumerate().rfind(is_near).map_or(ROOT, |(_, running)| running.node)
    }

    #[inline(always)]
    fn child(&mut self, name: NameId) -> u32 {
        let parent = self.current_node();
        self.tree.find(parent, name).unwrap_or_else(|| self.add_node(parent, name))
    }

    #[cold]
    fn add_node(&mut self, parent: u32, name: NameId) -> u32 {
        self.measures.extend(self.options.components.iter().map(|_| Measure::default()));
        match self.options.layout.is_timeline {
            true => self.tree.push(parent, name),
            false => self.tree.child(parent, name),
        }
    }

    /// Returns the finished tree. No region may be running.
    pub fn finish<'a>(self, text: impl Fn(NameId) -> &'a [u8]) -> Tree {
        let nodes = self.tree.nodes().iter().map(|node| named(node, &text)).collect();
        let mut measures = self.measures;
        measures.shrink_to_fit();
        Tree { thread: self.thread, anchor: self.anchor, nodes, measures }
    }
}
