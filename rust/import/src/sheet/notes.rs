//! Warnings that hold for many rows of a file, and are given once.

use rocprof_model::IndexMap;

#[derive(Default)]
pub struct Notes {
    /// The line of the row that is being read.
    pub line: u64,
    /// Each note with its first line and its count.
    pub seen: IndexMap<String, (u64, u64)>,
}

impl Notes {
    pub fn once(&mut self, note: String) {
        self.seen.entry(note).or_insert((self.line, 0)).1 += 1;
    }
}
