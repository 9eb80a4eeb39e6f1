//! The samples as changes for a journal, so that another process can symbolise them after a kill.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::code_map::CodeMap;
use crate::python::{Line, Names};
use crate::recording::{Recording, on_large_stack};
use crate::store::{Limits, Store, StoreChange};

/// A change to [`SavedSamples`]. Its encoding is part of the format of the region library's
/// journal.
#[derive(Serialize, Deserialize)]
pub struct Change(Kind);

#[derive(Serialize, Deserialize)]
enum Kind {
    /// Replaces the store.
    Store(Store),
    /// Adds to the code map, and then to the store.
    Round(CodeMap, Vec<StoreChange>),
    /// Adds to the code map's lines of Python.
    PythonLines(Vec<Line>),
}

/// Remembers what has been saved.
#[derive(Default)]
pub(crate) struct Saver {
    has_begun: bool,
    modules: HashSet<usize>,
    python_lines: usize,
}

impl Saver {
    /// The changes to `store` since the last call.
    pub fn take_changes(&mut self, store: &mut Store, python: &Names) -> Vec<Change> {
        let changes = std::mem::take(&mut store.unsaved);
        if changes.is_empty() {
            return Vec::new();
        }
        let mut code = CodeMap::default();
        for change in &changes {
            if let StoreChange::Node { location, .. } = *change {
                code.add(location, |module| self.modules.insert(module));
            }
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let empty = is_first.then(|| Kind::Store(Store::new(store.limits)));
        let lines = python.lines_from(self.python_lines);
        self.python_lines += lines.len();
        let lines = (!lines.is_empty()).then_some(Kind::PythonLines(lines));
        empty.into_iter().chain(lines).chain([Kind::Round(code, changes)]).map(Change).collect()
    }
}

/// The samples of a process, rebuilt from its changes.
pub struct SavedSamples {
    store: Store,
    code: CodeMap,
}

impl Default for SavedSamples {
    fn default() -> Self {
        Self { store: Store::new(Limits::DEFAULT), code: CodeMap::default() }
    }
}

impl SavedSamples {
    /// Returns `None` if the change does not fit the earlier ones.
    pub fn apply(&mut self, change: Change) -> Option<()> {
        match change.0 {
            Kind::Store(store) => self.store = store.is_consistent().then_some(store)?,
            Kind::PythonLines(lines) => self.code.python_lines.extend(lines),
            Kind::Round(code, changes) => {
                self.code.modules.extend(code.modules);
                self.code.function_starts.extend(code.function_starts);
                changes.into_iter().try_for_each(|change| self.store.apply(change))?;
            }
        }
        Some(())
    }

    /// The changes that rebuild these samples. Their size is bounded, as the sampler's memory is.
    pub fn into_changes(mut self) -> impl Iterator<Item = Change> {
        let lines = Kind::PythonLines(std::mem::take(&mut self.code.python_lines));
        [Kind::Store(self.store), lines, Kind::Round(self.code, Vec::new())].into_iter().map(Change)
    }

    /// Names the frames, from the files that the process had loaded.
    pub fn name(self) -> Recording {
        if self.store.threads.is_empty() {
            return Recording::default();
        }
        let notes = self.store.notes();
        on_large_stack(|| Recording::new(self.store.threads, &self.code, notes))
    }
}
