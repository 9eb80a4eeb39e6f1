//! Saves a call tree to a journal as changes, and rebuilds it from them.

use rocprof_model::NameId;
use rocprof_settings::regions::Component;
use serde::{Deserialize, Serialize};

use super::{Measure, Profiler, Readings, Running, Tree, named};

/// What has changed in one thread's tree. Only the latest value of a node is kept, so the size of
/// this does not depend on the number of calls.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TreeChanges {
    /// The thread's index.
    pub thread: u32,
    anchor: u32,
    /// The parent and the name of each node that is new.
    pub new_nodes: Vec<(u32, Box<str>)>,
    /// The nodes whose measures have changed.
    pub nodes: Vec<u32>,
    /// The measures of those nodes, one for each column.
    pub measures: Vec<Measure>,
    columns: usize,
    /// How many of the outermost open regions are unchanged. `running` replaces the others.
    kept_running: usize,
    running: Vec<Running>,
    /// The readings at the latest start or stop.
    latest: Readings,
    /// The readings when these changes were taken.
    now: Readings,
}

impl TreeChanges {
    /// Empty changes for a tree with one column and no open regions.
    pub fn of_totals(thread: u32) -> Self {
        Self { thread, columns: 1, ..Self::default() }
    }
}

/// What a [`Profiler`] has saved so far.
#[derive(Default)]
pub(super) struct Saving {
    /// The nodes whose measures have changed since the last save, without repeats.
    pub changed_nodes: Vec<u32>,
    node_count: usize,
    running: Vec<Running>,
    /// This is reused, so that saving does not allocate.
    changes: TreeChanges,
}

impl Profiler {
    /// Returns what has changed since the last call, if anything. A caller on another thread passes
    /// the profiled thread's `tid`, so that the open regions get their CPU time and memory so far.
    pub fn take_changes<'a>(
        &mut self,
        text: impl Fn(NameId) -> &'a [u8],
        tid: Option<i32>,
    ) -> Option<&TreeChanges> {
        let has_clocks = self.options.components != [Component::WallClock];
        let now = tid
            .filter(|_| has_clocks && !self.running.is_empty())
            .map(|tid| self.read_on(rocprof_guest::os::cpu_clock_of(tid), 0));
        let Saving { changed_nodes, node_count, running, changes } = &mut self.saving;
        let kept = running.iter().zip(&self.running).take_while(|(old, new)| old == new).count();
        if changed_nodes.is_empty() && kept == self.running.len() && now.is_none() {
            return None;
        }
        running.truncate(kept);
        running.extend(&self.running[kept..]);
        changes.running.clear();
        changes.running.extend(&self.running[kept..]);

        let new_nodes = &self.tree.nodes()[*node_count..];
        *node_count += new_nodes.len();
        changes.new_nodes.clear();
        changes.new_nodes.extend(new_nodes.iter().map(|node| named(node, &text)));

        let columns = self.options.components.len();
        changes.nodes.clear();
        changes.measures.clear();
        for node in changed_nodes.drain(..) {
            let index = node as usize - 1;
            self.tree[node].value = false;
            changes.nodes.push(node);
            changes.measures.extend(&self.measures[index * columns..][..columns]);
        }
        (changes.thread, changes.anchor, changes.columns) = (self.thread, self.anchor, columns);
        (changes.kept_running, changes.latest) = (kept, self.latest);
        changes.now = now.unwrap_or(self.latest);
        Some(changes)
    }
}

/// A tree that is rebuilt from its changes. It is stored as one change from the empty tree.
#[derive(Default)]
pub struct SavedTree(TreeChanges);

impl SavedTree {
    /// Returns `None`, and changes nothing, if the changes do not fit this tree.
    pub fn apply(&mut self, changes: TreeChanges) -> Option<()> {
        let TreeChanges { new_nodes: nodes, measures, running, columns, .. } = &mut self.0;
        let known = 1..=(nodes.len() + changes.new_nodes.len()) as u32;
        let fits = (1..=super::COMPONENTS).contains(&changes.columns)
            && (*columns == changes.columns || nodes.is_empty())
            && changes.measures.len() == changes.nodes.len() * changes.columns
            && changes.kept_running <= running.len()
            && changes.new_nodes.iter().zip(nodes.len()..).all(|(new, at)| new.0 as usize <= at)
            && changes.nodes.iter().all(|node| known.contains(node))
            && changes.running.iter().all(|open| known.contains(&open.node));
        fits.then_some(())?;

        *columns = changes.columns;
        nodes.extend(changes.new_nodes);
        measures.resize(nodes.len() * *columns, Measure::default());
        for (&node, new) in changes.nodes.iter().zip(changes.measures.chunks(*columns)) {
            measures[(node as usize - 1) * *columns..][..*columns].copy_from_slice(new);
        }
        running.truncate(changes.kept_running);
        running.extend(changes.running);
        (self.0.thread, self.0.anchor) = (changes.thread, changes.anchor);
        (self.0.latest, self.0.now) = (changes.latest, changes.now);
        Some(())
    }

    pub fn into_changes(self) -> TreeChanges {
        TreeChanges { nodes: (1..=self.0.new_nodes.len() as u32).collect(), ..self.0 }
    }

    /// Whether it measures `count` components.
    pub fn has_columns(&self, count: usize) -> bool {
        self.0.columns == count
    }

    /// The time of its latest start or stop, if elapsed time is among the components.
    pub fn latest_ns(&self, components: &[Component]) -> Option<u64> {
        let column = components.iter().position(|&it| it == Component::WallClock)?;
        Some(self.0.latest.0[column])
    }

    /// The names of the open regions, from the outermost.
    pub fn open_regions(&self) -> impl Iterator<Item = &str> {
        self.0.running.iter().map(|open| &*self.0.new_nodes[open.node as usize - 1].1)
    }

    /// Closes the open regions at `end_ns`.
    pub fn finish(self, components: &[Component], end_ns: u64) -> Tree {
        let TreeChanges { thread, anchor, new_nodes, mut measures, mut running, .. } = self.0;
        let TreeChanges { columns, latest, mut now, .. } = self.0;
        for (column, &component) in components.iter().enumerate() {
            let reading = if component == Component::WallClock { end_ns } else { now.0[column] };
            now.0[column] = reading.max(latest.0[column]);
        }
        if let Some(innermost) = running.last_mut() {
            innermost.add_exclusive(columns, latest, now);
        }
        running.iter().rev().for_each(|open| open.stop(columns, now, &mut measures));
        Tree { thread, anchor, nodes: new_nodes, measures }
    }
}
