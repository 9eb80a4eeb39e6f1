//! Lets the ranks that share an output's name agree that the last one to finish writes it.
//!
//! Nobody waits, and there are no locks, which cluster file systems often lack. In a folder beside
//! the output, each rank has a link to its raw files, and adds `<rank>.done` when it ends.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::raw::{PREFIX, first_free};

pub struct RollCall {
    folder: PathBuf,
    rank: u32,
}

impl RollCall {
    /// A rank that is on the roll already is in a later run of the same launch, and starts another.
    pub fn join(stem: &Path, launch: &str, rank: u32, raw: &Path) -> io::Result<Self> {
        let mut name = stem.file_name().unwrap_or_default().to_owned();
        name.push(".ranks");
        let first = stem.with_file_name(format!("{PREFIX}{launch}")).join(name);
        let folder = first_free(&first, |folder| {
            fs::create_dir_all(folder)?;
            symlink(raw, folder.join(rank.to_string()))
        })?;
        Ok(Self { folder, rank })
    }

    /// Signs off, and calls `report` with the raw folders of all ranks if this one is the last.
    pub fn leave<T>(self, mut report: impl FnMut(Vec<PathBuf>) -> T) -> io::Result<Option<T>> {
        File::create(self.folder.join(format!("{}.done", self.rank)))?;
        let Some(mut ranks) = self.ranks_if_all_done()? else { return Ok(None) };
        // Ranks that end together all see a full roll.
        match File::create_new(self.folder.join(format!("reported-{}", ranks.len()))) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            claim => claim?,
        };
        loop {
            let raw = ranks.iter().map(|rank| self.folder.join(rank.to_string()).read_link());
            let outcome = report(raw.collect::<io::Result<_>>()?);
            // A latecomer may have come and gone, and our report have replaced its fuller one.
            match self.ranks_if_all_done()? {
                Some(now) if now != ranks => ranks = now,
                _ => return Ok(Some(outcome)),
            }
        }
    }

    fn ranks_if_all_done(&self) -> io::Result<Option<BTreeSet<u32>>> {
        let (mut joined, mut done) = (BTreeSet::new(), BTreeSet::new());
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name();
            let name = name.to_string_lossy();
            joined.extend(name.parse::<u32>());
            done.extend(name.strip_suffix(".done").and_then(|rank| rank.parse::<u32>().ok()));
        }
        Ok((joined == done).then_some(joined))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latecomer_is_never_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let stem = folder.path().join("results");
        let join = |rank: u32| RollCall::join(&stem, "x", rank, rank.to_string().as_ref()).unwrap();
        let (first, second) = (join(0), join(1));
        assert_eq!(first.leave(|raw| raw.len()).unwrap(), None);
        let last_report = second.leave(|raw| {
            if raw.len() == 2 {
                assert_eq!(join(2).leave(|raw| raw.len()).unwrap(), Some(3));
            }
            raw.len()
        });
        assert_eq!(last_report.unwrap(), Some(3));
        assert_eq!(join(1).leave(|raw| raw).unwrap(), Some(vec!["1".into()]));
    }
}
