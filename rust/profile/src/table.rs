//! Merges the threads' trees into one table for a metric, and the tables of several processes into
//! one.

use std::borrow::Cow;

use rocprof_analysis::call_tree::{CallTree, NodeId, ROOT};
use rocprof_text::printable;
use serde::{Deserialize, Serialize};

use super::profiler::{Layout, Measure, Tree};

#[derive(Serialize, Deserialize)]
pub struct Row<'a> {
    pub name: Cow<'a, str>,
    pub depth: usize,
    /// 0 in a table whose threads are collapsed.
    pub thread: u32,
    pub measure: Measure,
}

/// The rows of one profile. This is also the format of a rank's file for `COLLAPSE_PROCESSES`.
#[derive(Default, Serialize, Deserialize)]
pub struct Table<'a> {
    /// Each row is followed by the rows under it.
    pub(crate) rows: Vec<Row<'a>>,
    /// The largest number of threads in any of the processes.
    pub(crate) thread_count: usize,
    pub(crate) process_count: u32,
    /// Whether it has a row for each call.
    pub is_timeline: bool,
    /// The number of digits of a thread's index in a label, or `None` if threads are collapsed.
    thread_digits: Option<usize>,
}

/// Rows while they are merged. The key is the thread and the name.
type RowTree<'a> = CallTree<(u32, Cow<'a, str>), Measure>;

fn rows_of<'a>(tree: &RowTree<'a>, max_depth: u64) -> Vec<Row<'a>> {
    let nodes = tree.depth_first().map(|id| &tree[id]);
    (nodes.filter(|node| u64::from(node.depth) <= max_depth))
        .map(|node| {
            let (thread, name) = node.key.clone();
            Row { name, depth: node.depth as usize, thread, measure: node.value }
        })
        .collect()
}

impl<'a> Table<'a> {
    /// The trees are in the order of their threads.
    pub(crate) fn new(
        trees: &'a [Tree],
        column: usize,
        layout: Layout,
        collapses: bool,
        max_depth: u64,
    ) -> Self {
        let (mut rows, mut main_rows) = (RowTree::default(), vec![ROOT]);
        for tree in trees {
            // The row of each of the tree's nodes. Its root stands for a row of the main thread.
            let mut node_rows = vec![main_rows.get(tree.anchor as usize).copied().unwrap_or(ROOT)];
            let columns = tree.measures.len().checked_div(tree.nodes.len()).unwrap_or(1);
            let thread = if collapses { 0 } else { tree.thread };
            for ((parent, name), measures) in tree.nodes.iter().zip(tree.measures.chunks(columns)) {
                let (parent, key) = (node_rows[*parent as usize], (thread, Cow::Borrowed(&**name)));
                let row = match collapses && !layout.is_timeline {
                    true => rows.child(parent, key),
                    false => rows.push(parent, key),
                };
                rows[row].value.merge(&measures[column]);
                node_rows.push(row);
            }
            if tree.thread == 0 && main_rows.len() == 1 {
                main_rows = node_rows;
            }
        }
        let last_thread = trees.last().map_or(0, |tree| tree.thread);
        Self {
            rows: rows_of(&rows, max_depth),
            thread_count: trees.len(),
            process_count: 1,
            is_timeline: layout.is_timeline,
            thread_digits: (!collapses).then(|| last_thread.to_string().len()),
        }
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// A copy that owns its names.
    pub(crate) fn copy(&self) -> Table<'static> {
        let owned = |row: &Row| Row {
            name: row.name.to_string().into(),
            depth: row.depth,
            thread: row.thread,
            measure: row.measure,
        };
        let Self { thread_count, process_count, is_timeline, thread_digits, .. } = *self;
        let rows = self.rows.iter().map(owned).collect();
        Table { rows, thread_count, process_count, is_timeline, thread_digits }
    }

    /// A label such as `|03>>>   |_name`.
    pub(crate) fn label(&self, row: &Row) -> String {
        let thread = self.thread_digits.map(|digits| format!("|{:0digits$}", row.thread));
        let branch = row.depth.checked_sub(1).map(|steps| "  ".repeat(steps) + "|_");
        let [thread, branch] = [thread, branch].map(Option::unwrap_or_default);
        format!("{thread}>>> {branch}{}", printable(&row.name))
    }
}

/// Tables of several processes, with one row for each path and thread.
#[derive(Default)]
pub struct MergedTable {
    rows: RowTree<'static>,
    /// The merged table without its rows.
    whole: Table<'static>,
}

impl MergedTable {
    pub fn add(&mut self, table: Table<'static>) {
        self.whole.process_count += 1;
        self.whole.thread_count = self.whole.thread_count.max(table.thread_count);
        self.whole.thread_digits = self.whole.thread_digits.max(table.thread_digits);
        let mut path = Vec::<NodeId>::new();
        for row in table.rows {
            path.truncate(row.depth);
            let id = self.rows.child(path.last().copied().unwrap_or(ROOT), (row.thread, row.name));
            self.rows[id].value.merge(&row.measure);
            path.push(id);
        }
    }

    pub fn finish(self) -> Table<'static> {
        Table { rows: rows_of(&self.rows, u64::MAX), ..self.whole }
    }
}
