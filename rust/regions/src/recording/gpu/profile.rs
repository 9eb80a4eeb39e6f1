//! GPU time, under the regions that were open at each launch.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use rocprof_gpu_activity::Operation;
use rocprof_profile::journal::{Record, Regions};
use rocprof_profile::{Layout, Measure, ROOT, Tree, TreeChanges};

use crate::config::Config;
use crate::journal::Journal;
use crate::recording::names::{NameId, Names};

/// One launch may have any number of operations, so a launch is forgotten only when this many
/// have followed it. An operation that comes later still has no regions around it.
const MAX_LAUNCHES: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Launch {
    correlation: u64,
    thread: u32,
    node: u32,
}

#[derive(Default)]
struct Nodes {
    /// Node 1, 2 and so on, each with its parent.
    all: Vec<(u32, NameId, Measure)>,
    /// A region and a kernel of one name are told apart by the flag.
    children: HashMap<(u32, NameId, bool), u32>,
    /// How many of them the journal has.
    saved_count: usize,
    /// Those whose measures have changed since.
    changed: HashSet<u32>,
}

#[derive(Default)]
pub struct Profile {
    names: Names,
    threads: BTreeMap<u32, Nodes>,
    /// In order of correlation.
    launches: VecDeque<Launch>,
}

fn layout(config: &Config) -> Layout {
    Layout::of_gpu(&config.loaded.settings)
}

impl Nodes {
    fn add(&mut self, parent: u32, name: NameId) -> u32 {
        self.all.push((parent, name, Measure::default()));
        self.all.len() as u32
    }

    fn child(&mut self, parent: u32, name: NameId, is_region: bool) -> u32 {
        self.children.get(&(parent, name, is_region)).copied().unwrap_or_else(|| {
            let node = self.add(parent, name);
            self.children.insert((parent, name, is_region), node);
            node
        })
    }

    /// The parent and the name of each node from this index on.
    fn named(&self, start: usize, names: &Names) -> Vec<(u32, Box<str>)> {
        let text = |name| String::from_utf8_lossy(names.text(name)).into();
        self.all[start..].iter().map(|&(parent, name, _)| (parent, text(name))).collect()
    }
}

impl Profile {
    pub fn launch<'a>(
        &mut self,
        config: &Config,
        correlation: u64,
        thread: u32,
        regions: impl Iterator<Item = &'a [u8]>,
    ) {
        let nodes = self.threads.entry(thread).or_default();
        let regions = regions.take_while(|_| !layout(config).is_flat);
        let node =
            regions.fold(ROOT, |parent, name| nodes.child(parent, self.names.id(name), true));
        if self.launches.len() == MAX_LAUNCHES {
            self.launches.pop_front();
        }
        // Another thread may have been given a later id and got here first.
        let later = self.launches.iter().rev().take_while(|own| own.correlation > correlation);
        let place = self.launches.len() - later.count();
        self.launches.insert(place, Launch { correlation, thread, node });
    }

    pub fn add(&mut self, config: &Config, operation: &Operation) {
        let found =
            self.launches.binary_search_by_key(&operation.correlation, |own| own.correlation);
        let launch = found.ok().map(|place| self.launches[place]);
        let (thread, parent) = launch.map_or((0, ROOT), |launch| (launch.thread, launch.node));
        let (nodes, name) =
            (self.threads.entry(thread).or_default(), self.names.id(operation.name.as_bytes()));
        let mut node = match layout(config).is_timeline {
            true => nodes.add(parent, name),
            false => nodes.child(parent, name, false),
        };
        let nanoseconds = operation.end_ns - operation.begin_ns;
        let mut own_ns = nanoseconds;
        while node != ROOT {
            nodes.changed.insert(node);
            let (parent, _, measure) = &mut nodes.all[node as usize - 1];
            measure.inclusive.add(nanoseconds);
            measure.exclusive.add(std::mem::take(&mut own_ns));
            node = *parent;
        }
    }

    /// Adds what has changed to the journal.
    pub fn save(&mut self, journal: &Journal<Regions>) {
        for (&thread, nodes) in self.threads.iter_mut().filter(|(_, own)| !own.changed.is_empty()) {
            let mut changes = TreeChanges::of_totals(thread);
            changes.new_nodes = nodes.named(nodes.saved_count, &self.names);
            nodes.saved_count = nodes.all.len();
            changes.nodes.extend(nodes.changed.drain());
            changes
                .measures
                .extend(changes.nodes.iter().map(|&node| nodes.all[node as usize - 1].2));
            journal.add(&Record::GpuProfile(Cow::Owned(changes)));
        }
    }

    /// In the order of their threads.
    pub fn trees(&self) -> Vec<Tree> {
        let tree = |(&thread, nodes): (&u32, &Nodes)| {
            let measures = nodes.all.iter().map(|&(_, _, measure)| measure).collect();
            Tree { thread, anchor: ROOT, nodes: nodes.named(0, &self.names), measures }
        };
        self.threads.iter().map(tree).collect()
    }
}
