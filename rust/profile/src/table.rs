//! The threads' trees as one, for one metric, and the tables of several processes as one.

use std::borrow::Cow;

use foldhash::HashMap;
use rocprof_text::printable;
use serde::{Deserialize, Serialize};

use super::call_tree::{Layout, Measure, ROOT, Tree};

#[derive(Serialize, Deserialize)]
pub struct Row<'a> {
    pub name: Cow<'a, str>,
    pub depth: usize,
    /// 0 in a table whose threads are collapsed.
    pub thread: u32,
    pub measure: Measure,
}

/// The rows of one profile. It is stored as it is, in a rank's part for `COLLAPSE_PROCESSES`.
#[derive(Default, Serialize, Deserialize)]
pub struct Table<'a> {
    /// Each followed by those under it.
    pub(crate) rows: Vec<Row<'a>>,
    /// In the process that has the most.
    pub(crate) thread_count: usize,
    pub(crate) process_count: u32,
    /// Whether it has a row for each call.
    pub is_timeline: bool,
    /// Of a thread's index in a label; `None` if threads are collapsed.
    thread_digits: Option<usize>,
}

/// Rows as they are gathered. They count from 1, as nodes do.
struct Forest<'a> {
    rows: Vec<Option<Row<'a>>>,
    children: Vec<Vec<usize>>,
    /// By parent, thread and name.
    known: HashMap<(usize, u32, Cow<'a, str>), usize>,
}

impl Default for Forest<'_> {
    fn default() -> Self {
        Self { rows: vec![None], children: vec![Vec::new()], known: HashMap::default() }
    }
}

impl<'a> Forest<'a> {
    /// Returns the number of the row, which is an earlier one if it `merges` and has an equal.
    fn add(&mut self, parent: usize, row: Row<'a>, merges: bool) -> usize {
        let mut number = self.rows.len();
        if merges {
            number = *self.known.entry((parent, row.thread, row.name.clone())).or_insert(number);
        }
        if let Some(Some(Row { measure, .. })) = self.rows.get_mut(number) {
            measure.inclusive.merge(&row.measure.inclusive);
            measure.exclusive.merge(&row.measure.exclusive);
        } else {
            let depth = self.rows[parent].as_ref().map_or(0, |parent| parent.depth + 1);
            self.rows.push(Some(Row { depth, ..row }));
            self.children.push(Vec::new());
            self.children[parent].push(number);
        }
        number
    }

    fn into_rows(mut self, max_depth: u64) -> Vec<Row<'a>> {
        let (mut ordered, mut pending) = (Vec::with_capacity(self.rows.len()), vec![ROOT as usize]);
        while let Some(number) = pending.pop() {
            ordered.extend(self.rows[number].take().filter(|row| row.depth as u64 <= max_depth));
            pending.extend(self.children[number].iter().rev());
        }
        ordered
    }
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
        let (mut forest, mut main_rows) = (Forest::default(), vec![0]);
        for tree in trees {
            // By node.
            let mut own_rows = vec![main_rows.get(tree.anchor as usize).copied().unwrap_or(0)];
            let columns = tree.measures.len().checked_div(tree.nodes.len()).unwrap_or(1);
            let thread = if collapses { 0 } else { tree.thread };
            for ((parent, name), measures) in tree.nodes.iter().zip(tree.measures.chunks(columns)) {
                let (name, measure) = (Cow::Borrowed(&**name), measures[column]);
                let (parent, row) =
                    (own_rows[*parent as usize], Row { name, depth: 0, thread, measure });
                own_rows.push(forest.add(parent, row, collapses && !layout.is_timeline));
            }
            if tree.thread == 0 && main_rows.len() == 1 {
                main_rows = own_rows;
            }
        }
        let last_thread = trees.last().map_or(0, |tree| tree.thread);
        Self {
            rows: forest.into_rows(max_depth),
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

    /// One that borrows no names.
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

    /// As `|03>>>   |_name`.
    pub(crate) fn label(&self, row: &Row) -> String {
        let thread = self.thread_digits.map(|digits| format!("|{:0digits$}", row.thread));
        let branch = row.depth.checked_sub(1).map(|steps| "  ".repeat(steps) + "|_");
        let [thread, branch] = [thread, branch].map(Option::unwrap_or_default);
        format!("{thread}>>> {branch}{}", printable(&row.name))
    }
}

/// Tables of several processes, with one row for each path and thread.
#[derive(Default)]
pub struct Joined {
    forest: Forest<'static>,
    /// All but the rows.
    whole: Table<'static>,
}

impl Joined {
    pub fn add(&mut self, table: Table<'static>) {
        self.whole.process_count += 1;
        self.whole.thread_count = self.whole.thread_count.max(table.thread_count);
        self.whole.thread_digits = self.whole.thread_digits.max(table.thread_digits);
        let mut path = Vec::new();
        for row in table.rows {
            path.truncate(row.depth);
            path.push(self.forest.add(path.last().copied().unwrap_or(0), row, true));
        }
    }

    pub fn finish(self) -> Table<'static> {
        Table { rows: self.forest.into_rows(u64::MAX), ..self.whole }
    }
}
