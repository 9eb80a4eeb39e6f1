//! Warnings that hold for many rows of a file, and are given once.

use std::path::Path;

use rocprof_model::IndexMap;

use crate::warnings::FileWarnings;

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

    pub fn report(self, path: &Path, warnings: &mut FileWarnings) {
        for (note, (line, count)) in self.seen {
            let others = if count > 1 { format!(" ({count} rows)") } else { String::new() };
            warnings.add(format_args!("{}:{line}", path.display()), format_args!("{note}{others}"));
        }
    }
}
