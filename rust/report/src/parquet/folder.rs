//! The folder `NAME.parquet`, which is replaced whole or not at all.
//!
//! Each task puts its files into a hidden folder beside it, and then a file that says that it is
//! done. The task that finds all of those assembles the dataset, and renames it into place.
//!
//! ```text
//! .rocprof-rs-NAME.parquet-<export>.partial/
//!   <task>.<inputs>.<table>   a task's part of a table; no glob for *.parquet finds it
//!   <task>.done               holds <inputs>, the digest of the files that the task found
//! ```
//!
//! No task waits, and there are no locks, which cluster file systems often lack. The folder stays
//! until every task is done, so it never vanishes under a task that is searching for its inputs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use tempfile::TempDir;

use crate::output_file::{PARTIAL_PREFIX, PARTIAL_SUFFIX, temporary_file_in};

pub const ENDING: &str = ".parquet";
pub const TABLES: [&str; 6] = ["kernels", "copies", "calls", "ranges", "counters", "samples"];
/// No query engine gives its own files such a name.
const PART_PREFIX: &str = "rocprof-";

/// One of the tasks that write a dataset together.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Its number, from 0.
    pub number: u32,
    /// How many there are.
    pub count: u32,
}

/// A task's part in an export that several tasks make.
#[derive(Clone, Debug)]
pub struct Share {
    /// This task.
    pub task: Task,
    /// What the tasks of this export have in common, and no other export. It is used in file names.
    pub export_id: String,
    /// A digest of all tasks' input files, as this task found them. It is used in file names.
    pub inputs_digest: String,
}

/// An export that is under way.
pub struct Export {
    /// The dataset's folder.
    target: PathBuf,
    staging: PathBuf,
    share: Share,
    /// A task that works alone removes its files if it fails.
    _cleanup: Option<TempDir>,
}

impl Export {
    /// Fails at once if `path` must not be replaced.
    pub fn begin(path: &Path, share: Option<&Share>) -> io::Result<Self> {
        // A link stays a link, and the folder that it leads to is replaced.
        let target = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
        check_replaceable(&target)?;
        let Some(share) = share.cloned() else {
            let own = private_folder(&target)?;
            let task = Task { number: 0, count: 1 };
            let share = Share { task, export_id: String::new(), inputs_digest: String::new() };
            return Ok(Self { target, staging: own.path().into(), share, _cleanup: Some(own) });
        };
        let mut name = staging_prefix(&target);
        name.push(format!("{}{PARTIAL_SUFFIX}", share.export_id));
        let staging = target.with_file_name(name);
        fs::create_dir_all(&staging)?;
        let export = Self { target, staging, share, _cleanup: None };
        // Some launchers use an id again, so an export that was killed may have left this file.
        unless_missing(fs::remove_file(export.done_file(export.task().number)))?;
        Ok(export)
    }

    pub fn task(&self) -> Task {
        self.share.task
    }

    fn done_file(&self, task: u32) -> PathBuf {
        self.staging.join(format!("{task}.done"))
    }

    fn staged_name(&self, task: u32, table: &str) -> String {
        format!("{task}.{}.{table}", self.share.inputs_digest)
    }

    /// Makes this task's part of a table.
    pub fn add(&self, table: &str, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        self.create(&self.staging.join(self.staged_name(self.task().number, table)), fill)
    }

    fn create(&self, path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let file = temporary_file_in(&self.staging)?;
        fill(file.as_file())?;
        // A network file system may report a full disk only now, and another machine reads the file.
        if self.task().count > 1 {
            file.as_file().sync_data()?;
        }
        file.persist(path)?;
        Ok(())
    }

    /// Returns whether this task was the last, and so has put the dataset in place.
    pub fn finish(&self) -> io::Result<bool> {
        let (Task { number, count }, digest) = (self.task(), &self.share.inputs_digest);
        self.create(&self.done_file(number), |mut file| file.write_all(digest.as_bytes()))?;
        let mut differing = None;
        for other in (number + 1..count).chain(0..number) {
            match unless_missing(fs::read_to_string(self.done_file(other)))? {
                None => return Ok(false),
                Some(found) if found != *digest => differing = Some(other),
                Some(_) => {}
            }
        }
        if let Some(other) = differing {
            return Err(io::Error::other(format!(
                "tasks {number} and {other} found different input files; every task must be given \
                 the same inputs, on a file system that all of them share"
            )));
        }
        // Of several tasks that get this far together, only one can take the folder.
        let own = private_folder(&self.target)?;
        let parts = own.path().join("parts");
        if unless_missing(fs::rename(&self.staging, &parts))?.is_none() {
            return Ok(false);
        }
        let dataset = own.path().join("dataset");
        self.assemble(&parts, &dataset)?;
        self.replace_target(&dataset, own.path())?;
        Ok(true)
    }

    fn assemble(&self, parts: &Path, dataset: &Path) -> io::Result<()> {
        let count = self.task().count;
        for table in TABLES {
            let folder = dataset.join(table);
            fs::create_dir_all(&folder)?;
            for task in 0..count {
                let name = format!("{PART_PREFIX}{task:05}-of-{count:05}{ENDING}");
                fs::rename(parts.join(self.staged_name(task, table)), folder.join(name))?;
            }
        }
        Ok(())
    }

    /// Moves any earlier dataset into `trash`. Another export may put its own in place meanwhile.
    fn replace_target(&self, dataset: &Path, trash: &Path) -> io::Result<()> {
        let mut replaced = 0;
        loop {
            let Err(error) = fs::rename(dataset, &self.target) else { return Ok(()) };
            if !matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) {
                return Err(error);
            }
            check_replaceable(&self.target)?;
            replaced += 1;
            unless_missing(fs::rename(&self.target, trash.join(replaced.to_string())))?;
        }
    }

    /// The hidden folders of other exports to this dataset, which were killed or are still running.
    pub fn unfinished_others(&self) -> Vec<PathBuf> {
        let prefix = staging_prefix(&self.target);
        let entries = fs::read_dir(parent(&self.target)).into_iter().flatten().flatten();
        let is_staging = |entry: &fs::DirEntry| {
            entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
        };
        entries.filter(is_staging).map(|entry| entry.path()).collect()
    }
}

fn parent(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

fn staging_prefix(target: &Path) -> OsString {
    let name = target.file_name().unwrap_or_default();
    [PARTIAL_PREFIX.as_ref(), name, "-".as_ref()].into_iter().collect()
}

/// A new hidden folder beside the dataset, which is removed when it is dropped.
fn private_folder(target: &Path) -> io::Result<TempDir> {
    let prefix = staging_prefix(target);
    tempfile::Builder::new().prefix(&prefix).suffix(PARTIAL_SUFFIX).tempdir_in(parent(target))
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Fails unless everything at `target` is from an earlier export.
fn check_replaceable(target: &Path) -> io::Result<()> {
    if target.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return Err(io::Error::other("it exists and is not a folder"));
    }
    let list = |folder: &Path| -> io::Result<Vec<fs::DirEntry>> {
        let entries = fs::read_dir(folder).and_then(Iterator::collect);
        Ok(unless_missing(entries)?.unwrap_or_default())
    };
    let foreign = |entry: &fs::DirEntry| {
        let path = entry.path();
        let name = path.strip_prefix(target).unwrap_or(&path).display();
        Err(io::Error::other(format!(
            "it holds {name}, which is not from an earlier export; move that, or choose another name"
        )))
    };
    for table in list(target)? {
        if !(TABLES.iter().any(|name| table.file_name() == *name) && table.file_type()?.is_dir()) {
            return foreign(&table);
        }
        for part in list(&table.path())? {
            if !(part.file_name().to_str().is_some_and(is_part) && part.file_type()?.is_file()) {
                return foreign(&part);
            }
        }
    }
    Ok(())
}

fn is_part(name: &str) -> bool {
    let numbers = || name.strip_prefix(PART_PREFIX)?.strip_suffix(ENDING)?.split_once("-of-");
    numbers().is_some_and(|(task, count)| [task, count].iter().all(|it| it.parse::<u32>().is_ok()))
}
