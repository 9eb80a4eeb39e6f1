//! Divides a run's raw files among several tasks.
//!
//! Passes are joined by whoever reads them, so all passes of a rank must go to one task.

use std::collections::BTreeSet;
use std::path::Path;

use rocprof_model::IndexSet;

use super::descriptions;
use super::files::{RawFile, Sources};
use super::layout::Layout;

/// Files that must be read together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Rank(u32),
    /// A folder's number, and a pid if the folder has only files of single processes.
    Process(u32, Option<u32>),
}

impl Sources {
    /// The files that will be read.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path)
    }

    /// Leaves what `task` would have found if only its own ranks had been named.
    pub fn keep_share(&mut self, task: u32, tasks: u32) {
        let layouts: Vec<_> = self.folders.iter().map(|folder| Layout::of(folder)).collect();
        let groups = (self.by_rank(&layouts).or_else(|| self.by_process(&layouts)))
            .unwrap_or_else(|| vec![Group::Rank(0); self.files.len()]);
        let own = crate::share::share_of(groups.iter().copied(), task, tasks);
        let mut folders = IndexSet::default();
        for (mut file, group) in std::mem::take(&mut self.files).into_iter().zip(groups) {
            if own.contains(&group) {
                file.folder = folders.insert_full(file.folder).0 as u32;
                self.files.push(file);
            } else {
                self.unread.push(file.path);
            }
        }
        self.folders = folders.iter().map(|&old| self.folders[old as usize].clone()).collect();
        // Every task has found the same problems, and one report of them is enough.
        if task > 0 {
            self.warnings.clear();
        }
    }

    /// Each file's group, if all files have a rank. The folders' names are tried first, so that no
    /// task has to open the other ranks' files.
    fn by_rank(&self, layouts: &[Layout]) -> Option<Vec<Group>> {
        let of_folder = |file: &RawFile| layouts[file.folder as usize].rank.map(Group::Rank);
        let of_description = |file| descriptions::rank(file).map(Group::Rank);
        let by_folder: Option<_> = self.files.iter().map(of_folder).collect();
        by_folder.or_else(|| self.files.iter().map(of_description).collect())
    }

    /// Each file's group, if the run is known to have a single pass.
    fn by_process(&self, layouts: &[Layout]) -> Option<Vec<Group>> {
        let may_have_dispatches = |file: &RawFile| !file.kind.is_from_plugin() && file.bytes > 0;
        let may_have_passes = self.files.iter().any(may_have_dispatches)
            || layouts.iter().any(|layout| layout.input.is_some());
        if self.folders.len() > 1 && may_have_passes {
            return None;
        }
        let joined = self.files.iter().filter(|file| file.pid() == 0 && file.bytes > 0);
        let joined: BTreeSet<_> = joined.map(|file| file.folder).collect();
        let group = |file: &RawFile| {
            Group::Process(file.folder, (!joined.contains(&file.folder)).then(|| file.pid()))
        };
        Some(self.files.iter().map(group).collect())
    }
}
