//! The folder in which the ranks of a launch leave their parts, and find out who is the last.
//!
//! No rank waits, locks or lists the folder. All rests on creating a file that does not exist,
//! which network file systems too let only one process do.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::iter;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};

use rocprof_settings::launch::Rank;
use serde::{Deserialize, Serialize};

/// Who is to meet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    /// Below the size.
    rank: u32,
    size: u32,
    /// A word for file names.
    name: String,
}

impl Launch {
    /// The error says what the launcher has not told.
    pub fn of_this_process() -> Result<Self, &'static str> {
        let Rank { number: rank, size, launch } =
            Rank::of_this_process().ok_or("this process is not one of several ranks")?;
        let size = size.filter(|&size| rank < size);
        let size = size.ok_or("the launcher does not say how many ranks there are")?;
        let name = launch.or_else(|| Some(format!("{}_{size}", hydra_address()?)));
        let name = name.ok_or("the launcher names no launch; give each its own ROCP_LAUNCH_ID")?;
        Ok(Self { rank, size, name })
    }
}

/// Where MPICH's `mpiexec` listens. Only the command of its proxy, an ancestor of ours, says so.
fn hydra_address() -> Option<String> {
    let text = |pid: u32, name| {
        fs::read(format!("/proc/{pid}/{name}"))
            .ok()
            .map(|all| String::from_utf8_lossy(&all).into_owned())
    };
    let parent_of = |&pid: &u32| {
        text(pid, "status")?
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    iter::successors(Some(parent_id()), parent_of).find_map(|pid| {
        let command = text(pid, "cmdline")?;
        let option = |name| command.split('\0').skip_while(|word| *word != name).nth(1);
        let address = [option("--control-port")?, option("--pgid")?].join("_");
        Some(address.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))
    })
}

/// One rank's place in that folder.
pub struct Meeting {
    folder: PathBuf,
    /// Which run of its launch this is, from 1.
    pub run: u64,
    /// The rank.
    pub rank: u32,
    /// How many ranks there are.
    pub size: u32,
    /// This rank made the folder.
    pub is_first: bool,
}

/// Whether `result` is of making something that was not there.
fn is_new<T>(result: io::Result<T>) -> io::Result<bool> {
    match result {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|_| true),
    }
}

impl Meeting {
    /// Takes the rank's place, with an empty part. A script may run a program many times in one
    /// launch, so a rank's second run meets the others' second, whatever became of the first.
    pub fn join(folders: &Path, launch: &Launch) -> io::Result<Self> {
        fs::create_dir_all(folders)?;
        for run in 1_u64.. {
            let mut meeting = Self::of_run(folders, launch, run);
            meeting.is_first = is_new(fs::create_dir(&meeting.folder))?;
            if is_new(File::create_new(meeting.part(launch.rank)))? {
                return Ok(meeting);
            }
        }
        unreachable!()
    }

    /// The place that the rank has taken in this run.
    pub(crate) fn of_run(folders: &Path, launch: &Launch, run: u64) -> Self {
        let folder = folders.join(format!("{}-{run}", launch.name));
        Self { folder, run, rank: launch.rank, size: launch.size, is_first: false }
    }

    /// The file with a rank's rows.
    pub fn part(&self, rank: u32) -> PathBuf {
        self.folder.join(format!("{rank}.json"))
    }

    /// Says that this rank has finished. Returns true in one rank, once all have.
    ///
    /// Ranks meet in pairs, and the later of each pair goes on to meet that of the next pair.
    pub fn leave(&self) -> io::Result<bool> {
        let (mut place, mut places) = (self.rank, self.size);
        while places > 1 {
            if place ^ 1 < places {
                let mark = self.folder.join(format!("pair-{places}-{}", place / 2));
                if is_new(File::create_new(&mark))? {
                    return Ok(false);
                }
                let _ = fs::remove_file(mark);
            }
            (place, places) = (place / 2, places.div_ceil(2));
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_rank_is_told_so_in_any_order() {
        let folder = tempfile::tempdir().unwrap();
        // Each step is a prime above the size, so its multiples give every rank once.
        for (size, step) in (1..=17).flat_map(|size| [19, 23, 29, 31].map(|step| (size, step))) {
            let join = |turn| {
                let launch = Launch { rank: turn * step % size, size, name: size.to_string() };
                Meeting::join(folder.path(), &launch).unwrap()
            };
            let ranks: Vec<_> = (1..=size).map(join).collect();
            for (turn, meeting) in (1..).zip(&ranks) {
                assert_eq!((meeting.is_first, meeting.leave().unwrap()), (turn == 1, turn == size));
            }
            assert_eq!(fs::read_dir(&ranks[0].folder).unwrap().count(), size as usize);
        }
    }
}
