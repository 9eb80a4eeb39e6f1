//! Warnings about places in a file, of which only a limited number are listed.

use std::fmt::Display;
use std::path::Path;

use rocprof_model::Run;

/// Further warnings about a file are only counted.
pub const MAX_WARNINGS: usize = 100;

/// The warnings about the file that is being read.
#[derive(Default)]
pub struct FileWarnings {
    listed: Vec<String>,
    pub unlisted: usize,
}

impl FileWarnings {
    /// `place` names the file and the line.
    pub fn add(&mut self, place: impl Display, problem: impl Display) {
        if self.listed.len() < MAX_WARNINGS {
            self.listed.push(format!("{place}: {problem}"));
        } else {
            self.unlisted += 1;
        }
    }

    pub fn finish(self, path: &Path, run: &mut Run) {
        run.warnings.extend(self.listed);
        if self.unlisted > 0 {
            let path = path.display();
            run.warnings.push(format!("{path}: {} more warnings like these", self.unlisted));
        }
    }
}
