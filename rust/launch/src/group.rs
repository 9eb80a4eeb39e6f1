//! Lets the last rank of a launch to finish find out that it is the last, through a shared folder.
//!
//! ```text
//! <rank>.<extension>   the rank's data for the last rank; created empty when it joins
//! running/<rank>       exists from `join` to `leave`
//! <rank>.done          created by `leave`
//! last-of-<count>      created by the one rank that acts for the first `count` to finish
//! ```
//!
//! No rank waits, and there are no locks, which cluster file systems often lack. The protocol uses
//! two operations that are atomic on network file systems too: creating a file that does not exist,
//! and removing a folder that is empty. Only the rank that removes `running` looks at the others.
//!
//! A killed rank stays in `running`, until another process [leaves for it](RankGroup::reopen).

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// One rank's membership of a group.
pub struct RankGroup {
    folder: PathBuf,
    extension: &'static str,
    /// This member's rank.
    pub rank: u32,
    /// Which of its launch's runs the group is for, from 1.
    pub run: u64,
    /// Whether this rank created the group's folder.
    pub is_first: bool,
}

impl RankGroup {
    /// Joins the first run that this rank has not joined yet. A script may run a program several
    /// times in one launch, and each rank's second run then joins the others' second.
    ///
    /// `folder_of` gives a run's folder, and `extension` is that of the ranks' data files.
    pub fn join(
        rank: u32,
        extension: &'static str,
        folder_of: impl Fn(u64) -> PathBuf,
    ) -> io::Result<Self> {
        let mut run = 1;
        loop {
            let mut group = Self::reopen(rank, extension, folder_of(run), run);
            fs::create_dir_all(group.folder.parent().unwrap_or(Path::new("")))?;
            group.is_first = was_created(fs::create_dir(&group.folder))?;
            if was_created(File::create_new(group.data_file(rank)))? {
                return group.mark_running().map(|()| group);
            }
            run += 1;
        }
    }

    /// The membership of a rank that has already joined, such as one that was killed.
    pub fn reopen(rank: u32, extension: &'static str, folder: PathBuf, run: u64) -> Self {
        Self { folder, extension, rank, run, is_first: false }
    }

    /// The file that a rank fills before it leaves, and that the last rank reads.
    pub fn data_file(&self, rank: u32) -> PathBuf {
        self.folder.join(format!("{rank}.{}", self.extension))
    }

    /// Leaves a group that any subset of the ranks may join. If no rank is running, one rank gets
    /// the list of those that have finished. A rank that joins after that gets a longer list.
    pub fn leave(&self) -> io::Result<Option<Vec<u32>>> {
        if !self.mark_done()? {
            return Ok(None);
        }
        let finished = self.finished_ranks()?;
        Ok(self.claim(finished.len())?.then_some(finished))
    }

    /// Leaves a group that all `size` ranks must join. Returns true in one rank, once all have left.
    pub fn leave_all_of(&self, size: u32) -> io::Result<bool> {
        // Checking the nearest ranks first keeps the total work at O(n log n), even if the ranks
        // run one after another and so each of them gets this far.
        let mut others = (1..=size / 2).flat_map(|distance| [distance, size - distance]);
        let has_finished = |offset| self.has_finished((self.rank + offset) % size);
        Ok(self.mark_done()? && others.all(has_finished) && self.claim(size as usize)?)
    }

    /// The ranks that have left so far, in ascending order.
    pub fn finished_ranks(&self) -> io::Result<Vec<u32>> {
        let mut ranks = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name();
            let rank = name.to_str().and_then(|name| name.strip_suffix(".done"));
            ranks.extend(rank.and_then(|rank| rank.parse::<u32>().ok()));
        }
        ranks.sort_unstable();
        Ok(ranks)
    }

    fn running_folder(&self) -> PathBuf {
        self.folder.join("running")
    }

    fn running_file(&self, rank: u32) -> PathBuf {
        self.running_folder().join(rank.to_string())
    }

    fn done_file(&self, rank: u32) -> PathBuf {
        self.folder.join(format!("{rank}.done"))
    }

    fn mark_running(&self) -> io::Result<()> {
        loop {
            was_created(fs::create_dir(self.running_folder()))?;
            match File::create(self.running_file(self.rank)) {
                // A rank that was leaving has just removed the empty folder.
                Err(error) if is_gone(&error) && !self.running_folder().is_symlink() => {}
                created => return created.map(drop),
            }
        }
    }

    /// Returns whether no rank was running afterwards.
    fn mark_done(&self) -> io::Result<bool> {
        File::create(self.done_file(self.rank))?;
        match fs::remove_file(self.running_file(self.rank)) {
            // The rank was killed while it joined, or ran an earlier release.
            Err(error) if is_gone(&error) => {
                self.mark_running().and_then(|()| fs::remove_file(self.running_file(self.rank)))?
            }
            removed => removed?,
        }
        match fs::remove_dir(self.running_folder()) {
            Ok(()) => Ok(true),
            // Another rank is running, or has removed the folder first.
            Err(error) if is_gone(&error) || is_not_empty(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn has_finished(&self, rank: u32) -> bool {
        // The first release wrote only the data files, and its unfinished runs must still merge.
        let has_data = || self.data_file(rank).metadata().is_ok_and(|file| file.len() > 0);
        self.done_file(rank).exists() || has_data() && !self.running_file(rank).exists()
    }

    /// Two ranks see the same finished ranks if one joins and leaves while the other is looking.
    fn claim(&self, count: usize) -> io::Result<bool> {
        was_created(File::create_new(self.folder.join(format!("last-of-{count}"))))
    }
}

/// Turns the error for a path that already exists into `false`.
fn was_created<T>(result: io::Result<T>) -> io::Result<bool> {
    match result {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|_| true),
    }
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle)
}

/// POSIX allows `rmdir` either error.
fn is_not_empty(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use tempfile::{TempDir, tempdir};

    use super::*;

    fn join(parent: &TempDir, rank: u32) -> RankGroup {
        RankGroup::join(rank, "json", |run| parent.path().join(run.to_string())).unwrap()
    }

    #[test]
    fn only_the_last_rank_is_last_in_any_order() {
        // Each step is a prime above the size, so its multiples give every rank once.
        for (size, step) in (1..=17).flat_map(|size| [19, 23, 29, 31].map(|step| (size, step))) {
            let parent = tempdir().unwrap();
            let join = |turn| join(&parent, turn * step % size);
            let check = |turn, group: RankGroup| {
                let is_last = group.leave_all_of(size).unwrap();
                assert_eq!((group.is_first, is_last), (turn == 1, turn == size));
            };
            let overlapping: Vec<_> = (1..=size).map(join).collect();
            (1..).zip(overlapping).for_each(|(turn, group)| check(turn, group));
            // In the second run, each rank leaves before the next one joins.
            (1..=size).for_each(|turn| check(turn, join(turn)));
        }
    }

    #[test]
    fn a_late_rank_gets_the_longer_list_and_a_second_run_starts_afresh() {
        let parent = tempdir().unwrap();
        let (first, second) = (join(&parent, 0), join(&parent, 5));
        assert_eq!(first.leave().unwrap(), None);
        assert_eq!(second.leave().unwrap(), Some(vec![0, 5]));
        assert_eq!(join(&parent, 2).leave().unwrap(), Some(vec![0, 2, 5]));
        assert_eq!(join(&parent, 5).leave().unwrap(), Some(vec![5]));
    }

    #[test]
    fn of_ranks_that_race_exactly_one_gets_all() {
        const SIZE: u32 = 16;
        for _ in 0..20 {
            let parent = &tempdir().unwrap();
            let run_twice = move |rank| {
                let list = join(parent, rank).leave().unwrap().unwrap_or_default();
                [list.len() == SIZE as usize, join(parent, rank).leave_all_of(SIZE).unwrap()]
            };
            let results: Vec<_> = thread::scope(|scope| {
                let ranks: Vec<_> =
                    (0..SIZE).map(|rank| scope.spawn(move || run_twice(rank))).collect();
                ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
            });
            assert_eq!([0, 1].map(|run| results.iter().filter(|last| last[run]).count()), [1, 1]);
        }
    }

    #[test]
    fn another_process_can_leave_for_a_killed_rank() {
        let parent = tempdir().unwrap();
        let killed = join(&parent, 0);
        fs::write(killed.data_file(0), "{").unwrap();
        assert!(!join(&parent, 1).leave_all_of(2).unwrap());
        assert!(RankGroup::reopen(0, "json", killed.folder, 1).leave_all_of(2).unwrap());
    }

    #[test]
    fn a_folder_of_the_first_release_is_completed_by_its_last_killed_rank() {
        let folder = tempdir().unwrap();
        for (name, text) in [("0.json", "{}"), ("1.json", ""), ("2.json", ""), ("pair-3-0", "")] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        for rank in [1, 2] {
            let killed = RankGroup::reopen(rank, "json", folder.path().into(), 1);
            fs::write(killed.data_file(rank), "{}").unwrap();
            assert_eq!(killed.leave_all_of(3).unwrap(), rank == 2);
        }
    }
}
