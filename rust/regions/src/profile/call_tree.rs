//! One thread's measurements, by call path.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use rocprof_settings::regions::Component;
use serde::{Deserialize, Serialize};

use super::statistics::Statistics;
use crate::names::{NameId, Names};
use crate::os;

/// Nodes count from 1. This one is above them all.
pub const ROOT: u32 = 0;

/// A region that outlives its parent keeps it in its path. Without a bound, regions that each
/// overlap the one before would make a path without end.
const MOST_CLOSED_ANCESTORS: usize = 8;

const COMPONENTS: usize = 4;

#[derive(Clone, Copy)]
pub struct Layout {
    /// Every region hangs from the root.
    pub is_flat: bool,
    /// Every call has a node of its own.
    pub is_timeline: bool,
}

pub struct Measuring {
    /// None twice.
    pub components: Vec<Component>,
    pub layout: Layout,
}

/// What each component read at one moment, in the order of [`Measuring::components`].
#[derive(Clone, Copy, Default)]
struct Readings([u64; COMPONENTS]);

/// A node's calls: all of their time, and the part when no region inside them was open.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Measure {
    pub inclusive: Statistics,
    pub exclusive: Statistics,
}

struct Node {
    parent: u32,
    name: NameId,
    depth: u32,
}

struct Running {
    node: u32,
    start: Readings,
    exclusive: Readings,
}

pub struct CallTree {
    measuring: &'static Measuring,
    thread: u32,
    anchor: u32,
    /// Where the main thread, and only it, keeps its innermost node.
    shown_node: Option<&'static AtomicU32>,
    nodes: Vec<Node>,
    /// For each node, one for each component.
    measures: Vec<Measure>,
    children: HashMap<(u32, NameId), u32>,
    running: Vec<Running>,
    /// At the latest start or stop.
    latest: Readings,
}

/// A thread's finished call tree.
pub struct Tree {
    pub thread: u32,
    /// The main thread's node that this one hangs under.
    pub anchor: u32,
    /// The parent and the name of node 1, 2 and so on. A parent comes before its children.
    pub nodes: Vec<(u32, Box<str>)>,
    /// For each node, one for each column.
    pub measures: Vec<Measure>,
}

impl CallTree {
    pub fn new(measuring: &'static Measuring, thread: u32, main_node: &'static AtomicU32) -> Self {
        Self {
            measuring,
            thread,
            anchor: if thread == 0 { ROOT } else { main_node.load(Relaxed) },
            shown_node: (thread == 0 && !measuring.layout.is_flat).then_some(main_node),
            nodes: Vec::new(),
            measures: Vec::new(),
            children: HashMap::default(),
            running: Vec::new(),
            latest: Readings::default(),
        }
    }

    #[inline(always)]
    fn read_with(&self, read: impl Fn(Component) -> u64) -> Readings {
        let mut readings = Readings::default();
        for (reading, &component) in readings.0.iter_mut().zip(&self.measuring.components) {
            *reading = read(component);
        }
        readings
    }

    #[inline(always)]
    fn read(&self, wall_ns: u64) -> Readings {
        self.read_with(|component| match component {
            Component::WallClock => wall_ns,
            Component::CpuClock => os::clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0),
            Component::ThreadCpuClock => os::clock_ns(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0),
            Component::PeakRss => os::peak_rss_bytes(),
        })
    }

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
        self.show_node();
    }

    /// Stops the running region that has so many `above` it.
    #[inline(never)]
    pub fn stop(&mut self, above: usize, wall_ns: u64) {
        let now = self.read(wall_ns);
        self.advance(now);
        let stopped = match above {
            0 => self.running.pop().expect("the recorder stops only what it started"),
            _ => self.running.remove(self.running.len() - 1 - above),
        };
        let columns = self.measuring.components.len();
        let measures = &mut self.measures[(stopped.node as usize - 1) * columns..][..columns];
        for (column, measure) in measures.iter_mut().enumerate() {
            measure.inclusive.add(now.0[column].saturating_sub(stopped.start.0[column]));
            measure.exclusive.add(stopped.exclusive.0[column]);
        }
        self.show_node();
    }

    /// Gives what has passed since the latest start or stop to the innermost region.
    #[inline(always)]
    fn advance(&mut self, now: Readings) {
        if let Some(innermost) = self.running.last_mut() {
            for column in 0..self.measuring.components.len().min(COMPONENTS) {
                innermost.exclusive.0[column] +=
                    now.0[column].saturating_sub(self.latest.0[column]);
            }
        }
        self.latest = now;
    }

    #[inline(always)]
    fn show_node(&self) {
        if let Some(shown) = self.shown_node {
            shown.store(self.running.last().map_or(ROOT, |running| running.node), Relaxed);
        }
    }

    /// The node under which a region that starts now would hang.
    #[inline(always)]
    pub fn current_node(&self) -> u32 {
        if self.measuring.layout.is_flat {
            return ROOT;
        }
        let is_near = |&(index, running): &(usize, &Running)| {
            self.nodes[running.node as usize - 1].depth as usize <= index + MOST_CLOSED_ANCESTORS
        };
        self.running.iter().enumerate().rfind(is_near).map_or(ROOT, |(_, running)| running.node)
    }

    #[inline(always)]
    fn child(&mut self, name: NameId) -> u32 {
        let parent = self.current_node();
        self.children.get(&(parent, name)).copied().unwrap_or_else(|| self.add_node(parent, name))
    }

    #[cold]
    fn add_node(&mut self, parent: u32, name: NameId) -> u32 {
        let depth = parent.checked_sub(1).map_or(0, |index| self.nodes[index as usize].depth + 1);
        self.nodes.push(Node { parent, name, depth });
        self.measures.extend(self.measuring.components.iter().map(|_| Measure::default()));
        let node = self.nodes.len() as u32;
        if !self.measuring.layout.is_timeline {
            self.children.insert((parent, name), node);
        }
        node
    }

    pub fn finish(self, names: &Names) -> Tree {
        let named =
            |node: &Node| (node.parent, String::from_utf8_lossy(names.text(node.name)).into());
        let (nodes, mut measures) = (self.nodes.iter().map(named).collect(), self.measures);
        measures.shrink_to_fit();
        Tree { thread: self.thread, anchor: self.anchor, nodes, measures }
    }
}
