//! GPU time, under the regions that were open at each launch.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use foldhash::HashSet;
use rocprof_analysis::call_tree::{CallTree, Node, NodeId, ROOT};
use rocprof_gpu_activity::ActivityRecord;
use rocprof_profile::journal::{Record, Regions};
use rocprof_profile::{Layout, Measure, Tree, TreeChanges};

use crate::config::Config;
use crate::journal::Journal;
use crate::recording::names::{NameId, Names};

/// A launch may have any number of operations, so it is forgotten only after this many later
/// launches. An operation that is reported after that goes under the root.
const MAX_LAUNCHES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Launch {
    correlation: u64,
    thread: u32,
    node: NodeId,
}

/// A region and a kernel of one name are different rows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    name: NameId,
    is_region: bool,
}

/// The GPU time of one thread's launches.
#[derive(Default)]
struct ThreadTree {
    tree: CallTree<Key, Measure>,
    /// How many nodes the journal has.
    saved_count: usize,
    /// The nodes whose measures have changed since the last save.
    changed: HashSet<NodeId>,
}

#[derive(Default)]
pub struct Profile {
    names: Names,
    threads: BTreeMap<u32, ThreadTree>,
    /// In order of correlation.
    launches: VecDeque<Launch>,
}

fn layout(config: &Config) -> Layout {
    Layout::of_gpu(&config.loaded.settings)
}

/// The parent and the name of each node.
fn named(nodes: &[Node<Key, Measure>], names: &Names) -> Vec<(NodeId, Box<str>)> {
    let text = |name| String::from_utf8_lossy(names.text(name)).into();
    nodes.iter().map(|node| (node.parent, text(node.key.name))).collect()
}

impl Profile {
    pub fn launch<'a>(
        &mut self,
        config: &Config,
        correlation: u64,
        thread: u32,
        regions: impl Iterator<Item = &'a [u8]>,
    ) {
        let tree = &mut self.threads.entry(thread).or_default().tree;
        let regions = regions.take_while(|_| !layout(config).is_flat);
        let keys = regions.map(|name| Key { name: self.names.id(name), is_region: true });
        let node = keys.fold(ROOT, |parent, key| tree.child(parent, key));
        if self.launches.len() == MAX_LAUNCHES {
            self.launches.pop_front();
        }
        // Another thread may have got a later id and arrived here first.
        let later = self.launches.iter().rev().take_while(|it| it.correlation > correlation);
        let index = self.launches.len() - later.count();
        self.launches.insert(index, Launch { correlation, thread, node });
    }

    pub fn add(&mut self, config: &Config, operation: &ActivityRecord) {
        let found = self.launches.binary_search_by_key(&operation.correlation, |it| it.correlation);
        let launch = found.ok().map(|index| self.launches[index]);
        let (thread, parent) = launch.map_or((0, ROOT), |launch| (launch.thread, launch.node));
        let ThreadTree { tree, changed, .. } = self.threads.entry(thread).or_default();
        let key = Key { name: self.names.id(operation.name.as_bytes()), is_region: false };
        let mut node = match layout(config).is_timeline {
            true => tree.push(parent, key),
            false => tree.child(parent, key),
        };
        let nanoseconds = operation.span.nanoseconds();
        let mut exclusive_ns = nanoseconds;
        while node != ROOT {
            changed.insert(node);
            tree[node].value.inclusive.add(nanoseconds);
            tree[node].value.exclusive.add(std::mem::take(&mut exclusive_ns));
            node = tree[node].parent;
        }
    }

    /// Adds what has changed to the journal.
    pub fn save(&mut self, journal: &Journal<Regions>) {
        for (&thread, ThreadTree { tree, saved_count, changed }) in &mut self.threads {
            if changed.is_empty() {
                continue;
            }
            let mut changes = TreeChanges::of_totals(thread);
            changes.new_nodes = named(&tree.nodes()[*saved_count..], &self.names);
            *saved_count = tree.nodes().len();
            changes.nodes.extend(changed.drain());
            changes.measures.extend(changes.nodes.iter().map(|&node| tree[node].value));
            journal.add(&Record::GpuProfile(Cow::Owned(changes)));
        }
    }

    /// In the order of their threads.
    pub fn trees(&self) -> Vec<Tree> {
        let tree = |(&thread, ThreadTree { tree, .. }): (&u32, &ThreadTree)| {
            let measures = tree.nodes().iter().map(|node| node.value).collect();
            Tree { thread, anchor: ROOT, nodes: named(tree.nodes(), &self.names), measures }
        };
        self.threads.iter().map(tree).collect()
    }
}
