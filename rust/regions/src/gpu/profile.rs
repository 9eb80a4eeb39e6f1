//! GPU time, under the regions that were open at each launch.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use foldhash::HashMap;
use rocprof_gpu_activity::Operation;
use rocprof_settings::regions::Component;

use crate::config::Config;
use crate::names::{NameId, Names};
use crate::profile::{Layout, Measure, Metric, ROOT, Table, Tree, write_table};

/// One launch may have any number of operations, so a launch is forgotten only when this many
/// have followed it. An operation that comes later still has no regions around it.
const MOST_LAUNCHES: usize = 1 << 20;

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
}

#[derive(Default)]
pub struct Profile {
    names: Names,
    threads: BTreeMap<u32, Nodes>,
    /// In order of correlation.
    launches: VecDeque<Launch>,
}

fn layout(config: &Config) -> Layout {
    let settings = &config.loaded.settings;
    Layout {
        is_flat: settings.roctracer_flat_profile.value,
        is_timeline: settings.roctracer_timeline_profile.value,
    }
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

    /// Without the regions whose launches came to nothing.
    fn tree(&self, thread: u32, names: &Names) -> Tree {
        let mut tree = Tree { thread, anchor: ROOT, nodes: Vec::new(), measures: Vec::new() };
        let mut kept_as = vec![ROOT];
        for &(parent, name, measure) in &self.all {
            if measure.inclusive.count > 0 {
                let name = String::from_utf8_lossy(names.text(name)).into();
                tree.nodes.push((kept_as[parent as usize], name));
                tree.measures.push(measure);
            }
            kept_as.push(tree.nodes.len() as u32);
        }
        tree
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
        if self.launches.len() == MOST_LAUNCHES {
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
            let (parent, _, measure) = &mut nodes.all[node as usize - 1];
            measure.inclusive.add(nanoseconds);
            measure.exclusive.add(std::mem::take(&mut own_ns));
            node = *parent;
        }
    }

    pub fn write(&self, config: &Config) -> Vec<PathBuf> {
        let settings = &config.loaded.settings;
        let trees = self.threads.iter().map(|(&thread, nodes)| nodes.tree(thread, &self.names));
        let trees: Vec<_> = trees.collect();
        let metric = Metric {
            name: "roctracer",
            description: "GPU time of kernels and copies",
            ids: &["roctracer"],
            number: 0,
            ..Metric::of(Component::WallClock, settings)
        };
        let (collapses, depth) = (settings.collapse_threads.value, settings.max_depth.value);
        write_table(config, &metric, &Table::new(&trees, 0, layout(config), collapses, depth))
    }
}
