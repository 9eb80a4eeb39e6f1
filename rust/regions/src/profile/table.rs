//! The threads' trees as one, for one metric.

use foldhash::HashMap;

use super::call_tree::{Layout, Measure, ROOT, Tree};
use crate::console::printable;

pub struct Row<'a> {
    pub name: &'a str,
    pub depth: usize,
    /// 0 in a table whose threads are collapsed.
    pub thread: u32,
    pub measure: Measure,
}

pub struct Table<'a> {
    /// Each followed by those under it.
    pub rows: Vec<Row<'a>>,
    pub thread_count: usize,
    /// Of a thread's index in a label; `None` if threads are collapsed.
    thread_digits: Option<usize>,
}

impl<'a> Table<'a> {
    /// The trees are in the order of their threads.
    pub fn new(
        trees: &'a [Tree],
        column: usize,
        layout: Layout,
        collapses: bool,
        max_depth: u64,
    ) -> Self {
        // Both by the row's number, which counts from 1 as a node's does.
        let (mut rows, mut children) = (vec![None::<Row>], vec![Vec::new()]);
        let mut merged = HashMap::default();
        let mut main_rows = vec![0];
        for tree in trees {
            // By node.
            let mut own_rows = vec![main_rows.get(tree.anchor as usize).copied().unwrap_or(0)];
            let columns = tree.measures.len().checked_div(tree.nodes.len()).unwrap_or(1);
            for ((parent, name), measures) in tree.nodes.iter().zip(tree.measures.chunks(columns)) {
                let (parent, measure) = (own_rows[*parent as usize], measures[column]);
                let number = match collapses && !layout.is_timeline {
                    true => *merged.entry((parent, &**name)).or_insert(rows.len()),
                    false => rows.len(),
                };
                if let Some(Some(row)) = rows.get_mut(number) {
                    row.measure.inclusive.merge(&measure.inclusive);
                    row.measure.exclusive.merge(&measure.exclusive);
                } else {
                    let depth = rows[parent].as_ref().map_or(0, |parent| parent.depth + 1);
                    let thread = if collapses { 0 } else { tree.thread };
                    rows.push(Some(Row { name, depth, thread, measure }));
                    children.push(Vec::new());
                    children[parent].push(number);
                }
                own_rows.push(number);
            }
            if tree.thread == 0 && main_rows.len() == 1 {
                main_rows = own_rows;
            }
        }

        let (mut ordered, mut pending) = (Vec::with_capacity(rows.len()), vec![ROOT as usize]);
        while let Some(number) = pending.pop() {
            ordered.extend(rows[number].take().filter(|row| row.depth as u64 <= max_depth));
            pending.extend(children[number].iter().rev());
        }
        let last_thread = trees.last().map_or(0, |tree| tree.thread);
        let thread_digits = (!collapses).then(|| last_thread.to_string().len());
        Self { rows: ordered, thread_count: trees.len(), thread_digits }
    }

    /// As `|03>>>   |_name`.
    pub fn label(&self, row: &Row) -> String {
        let thread = self.thread_digits.map(|digits| format!("|{:0digits$}", row.thread));
        let branch = row.depth.checked_sub(1).map(|steps| "  ".repeat(steps) + "|_");
        let [thread, branch] = [thread, branch].map(Option::unwrap_or_default);
        format!("{thread}>>> {branch}{}", printable(row.name))
    }
}
