//! Decides which tool's files the inputs are, apart from raw files and the region library's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rocprof_model::IndexMap;
use walkdir::{DirEntry, WalkDir};

use crate::compute::Workload;
use crate::content::{Content, has_api_trace, identify};
use crate::rocprofv3::{self, Format};
use crate::v1::{Kind, MAX_DEPTH, Output};
use crate::{Error, file, paths, share};

/// A profiler writes all its files within about this time of each other.
const SAME_RUN: Duration = Duration::from_secs(600);
/// What rocprof adds to a run's name, before `.csv`.
const STATISTICS_ENDINGS: [&str; 4] = [".stats", ".hip_stats", ".hsa_stats", ".copy_stats"];

/// The files of a tool other than rocprof v1.
#[derive(Debug)]
pub enum Tool {
    Compute(Workload),
    Rocprofv3(Vec<rocprofv3::Set>),
    Kineto(Vec<PathBuf>),
}

impl Tool {
    /// The files that will be read.
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Compute(workload) => workload.files.iter().map(|file| &*file.0).collect(),
            Self::Rocprofv3(sets) => {
                sets.iter().flat_map(|it| &it.files).map(|it| &*it.0).collect()
            }
            Self::Kineto(files) => files.iter().map(PathBuf::as_path).collect(),
        }
    }

    /// What `task`, of `tasks` from 0, is to read. `None` if that is nothing.
    pub fn share(mut self, task: u32, tasks: u32) -> Option<Self> {
        match &mut self {
            Self::Compute(_) => return (task == 0).then_some(self),
            Self::Rocprofv3(sets) => rocprofv3::keep_share(sets, task, tasks),
            Self::Kineto(files) => share::keep(files, (task, tasks), |at, _| at),
        }
        (!self.paths().is_empty()).then_some(self)
    }
}

/// The files that have been found so far.
#[derive(Default)]
pub struct Inputs {
    pub warnings: Vec<String>,
    /// Every file of a known kind, whether or not it is read.
    pub files: Vec<PathBuf>,
    /// Each file's folder and name without `.gz`, so that none is read twice.
    seen: foldhash::HashSet<PathBuf>,
    /// The files that the user named, and that were not only found in a folder.
    named: foldhash::HashSet<PathBuf>,
    workloads: Vec<Workload>,
    rocprofv3: Vec<(PathBuf, Format)>,
    kineto: Vec<PathBuf>,
    v1: Vec<(PathBuf, Content)>,
}

/// The name that rocprof was given for the run that a file is of.
fn run_name(path: &Path) -> String {
    let stem = file::stem(path);
    STATISTICS_ENDINGS.iter().find_map(|ending| stem.strip_suffix(ending)).unwrap_or(&stem).into()
}

/// The statistics of both tools have the same columns, so only the file's name tells.
fn is_rocprofv3_statistics(path: &Path) -> bool {
    run_name(path) == file::stem(path) && rocprofv3::has_subject(path)
}

impl Inputs {
    pub fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        self.named.insert(path.into());
        identify(path).map(|content| self.add(path.into(), content))
    }

    fn add(&mut self, path: PathBuf, content: Content) {
        self.files.push(path.clone());
        let folder = paths::folder_of(&path);
        if !self.seen.insert(folder.canonicalize().unwrap_or(folder.into()).join(file::name(&path)))
        {
            return;
        }
        match content {
            Content::Rocprofv3(format) => self.rocprofv3.push((path, format)),
            Content::Kineto => self.kineto.push(path),
            _ => self.v1.push((path, content)),
        }
    }

    /// Searches a folder and those below it, and returns whether it has any known file.
    pub fn add_folder(&mut self, top: &Path) -> Result<bool, Error> {
        let (mut folders, mut errors) = (IndexMap::<_, Vec<_>>::default(), Vec::new());
        // Hidden files are editors' copies, checkpoints, and outputs that are not whole yet.
        let is_wanted = |entry: &DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = WalkDir::new(top).max_depth(MAX_DEPTH + 1).sort_by_file_name();
        for entry in entries.into_iter().filter_entry(is_wanted) {
            let path = match entry {
                Ok(entry) if entry.path().is_file() => entry.into_path(),
                Ok(_) => continue,
                Err(error) => {
                    errors.push(Error::Read(error.path().unwrap_or(top).into(), error.into()));
                    continue;
                }
            };
            match identify(&path) {
                Ok(content) => folders
                    .entry(paths::folder_of(&path).to_owned())
                    .or_default()
                    .push((path, content)),
                Err(error @ Error::Unknown(..)) => {
                    errors.extend(is_named_like_a_profile(&path).then_some(error))
                }
                Err(error) => errors.push(error),
            }
        }
        if folders.is_empty() {
            return errors.into_iter().next().map_or(Ok(false), Err);
        }
        self.warnings.extend(errors.iter().map(|error| format!("{error}; it is left out")));
        let workloads: Vec<_> = folders.values().filter_map(|files| Workload::of(files)).collect();
        let (in_workloads, mut files): (Vec<_>, Vec<_>) = (folders.into_values().flatten())
            .partition(|(path, _)| workloads.iter().any(|it| path.starts_with(&it.folder)));
        self.files.extend(in_workloads.into_iter().map(|(path, _)| path));
        self.files.extend(workloads.iter().flat_map(Workload::descriptions));

        for (path, content) in &mut files {
            if *content == Content::Statistics && is_rocprofv3_statistics(path) {
                *content = Content::Rocprofv3(Format::Statistics);
            }
        }
        // Beside another tool's files, rocprof's outputs are what `report` has made of them.
        let is_other = |content| matches!(content, Content::Rocprofv3(_) | Content::Kineto);
        let has_other =
            !workloads.is_empty() || files.iter().any(|&(_, content)| is_other(content));
        files.retain(|(path, content)| {
            is_other(*content) || !has_other && !file::stem(path).ends_with(".critical_path")
        });
        files.into_iter().for_each(|(path, content)| self.add(path, content));
        self.workloads.extend(workloads);
        Ok(true)
    }

    /// The files of the one other tool, or else rocprof's outputs. `other` is an input that is
    /// known to be rocprof's or the region library's.
    pub fn choose(&mut self, other: Option<&Path>) -> Result<(Option<Tool>, Vec<Output>), Error> {
        if !self.rocprofv3.is_empty() {
            let statistics = self.v1.extract_if(.., |file| file.1 == Content::Statistics);
            self.rocprofv3.extend(statistics.map(|(path, ..)| (path, Format::Statistics)));
        }
        self.check_one_tool(other)?;
        let tool = if let Some(workload) = self.workloads.pop() {
            Tool::Compute(workload)
        } else if let Some((first, _)) = self.rocprofv3.first().cloned() {
            let mut sets = rocprofv3::group(std::mem::take(&mut self.rocprofv3));
            for set in &mut sets {
                set.is_named = self.named.contains(&set.files[0].0);
                // A prefix that is the pid shows that the files are of one run.
                let repeats = set.repeats.iter().filter(|_| set.pid.is_none());
                check_same_run(&set.files[0].0, repeats)?;
            }
            let cause = "rocprofv3's agents, allocations and PC samples give no report by \
                         themselves; name its kernels, calls, copies or counters";
            Tool::Rocprofv3(
                Some(sets)
                    .filter(|it| !it.is_empty())
                    .ok_or(Error::Unusable(first, cause.into()))?,
            )
        } else if !self.kineto.is_empty() {
            self.kineto.sort_by_cached_key(|path| paths::with_padded_numbers(path));
            Tool::Kineto(std::mem::take(&mut self.kineto))
        } else {
            return Ok((None, self.outputs()?));
        };
        Ok((Some(tool), Vec::new()))
    }

    fn check_one_tool(&self, other: Option<&Path>) -> Result<(), Error> {
        let workloads = self.workloads.iter().map(|it| ("rocprofiler-compute", &*it.folder));
        let firsts = [
            self.rocprofv3.first().map(|file| ("rocprofv3", &*file.0)),
            self.kineto.first().map(|path| ("PyTorch", &**path)),
            other.or(self.v1.first().map(|file| &*file.0)).map(|path| ("rocprof", path)),
        ];
        let mut runs = workloads.chain(firsts.into_iter().flatten());
        if let Some(((tool, one), (other_tool, other))) = runs.next().zip(runs.next()) {
            return Err(Error::SeveralRuns(format!(
                "{} ({tool}) and {} ({other_tool}) are separate runs; name one of them, or compare \
                 them with diff",
                one.display(),
                other.display()
            )));
        }
        Ok(())
    }

    /// Of each run's outputs, those that hold the most: the database, or else the JSON, or the CSVs.
    fn outputs(&mut self) -> Result<Vec<Output>, Error> {
        let mut runs = IndexMap::<_, Vec<_>>::default();
        for file in self.v1.drain(..) {
            runs.entry(paths::folder_of(&file.0).join(run_name(&file.0))).or_default().push(file);
        }
        let mut outputs = Vec::new();
        for mut files in runs.into_values() {
            files.sort_by_key(|file| (file.1 != Content::Database, file.1 != Content::ChromeTrace));
            // Without a trace the JSON has only the CSV's dispatches, and of those only the timed.
            if files.iter().any(|file| file.1 == Content::Dispatches) {
                files.retain(|file| file.1 != Content::ChromeTrace || has_api_trace(&file.0));
            }
            let has = |content| files.iter().any(|file| file.1 == content);
            if has(Content::Database) || has(Content::ChromeTrace) {
                let sheets = files.iter().filter(|file| file.1 == Content::Dispatches);
                check_same_run(&files[0].0, sheets.map(|file| &file.0))?;
                files.truncate(1);
            } else if has(Content::Dispatches) {
                let is_of_kernels = |path: &Path| file::stem(path).ends_with(STATISTICS_ENDINGS[0]);
                files.retain(|(path, _)| self.named.contains(path) || !is_of_kernels(path));
            }
            outputs.extend(files.into_iter().map(|(path, content)| {
                let kind = match content {
                    Content::Database => Kind::Database,
                    Content::ChromeTrace => Kind::ChromeTrace,
                    _ => Kind::Csv,
                };
                Output { is_named: self.named.contains(&path), path, kind }
            }));
        }
        Ok(outputs)
    }
}

/// Fails if a file that is left out is much newer than the one that is read in its place. A later
/// run with other options replaces only some of the earlier run's files.
fn check_same_run<'a>(
    read: &Path,
    mut left_out: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let age = |path: &Path| modified(path)?.duration_since(modified(read)?).ok();
    match left_out.find(|path| age(path) > Some(SAME_RUN)) {
        None => Ok(()),
        Some(newer) => Err(Error::SeveralRuns(format!(
            "{} is much newer than {}, so they may be of separate runs; name one of them",
            newer.display(),
            read.display()
        ))),
    }
}

/// Whether a file of no known kind is likely to be a profile that a killed process left unfinished.
fn is_named_like_a_profile(path: &Path) -> bool {
    let name = file::name(path).to_string_lossy().to_lowercase();
    let endings = ["_trace.csv", "_collection.csv", "results.json", "results.db", ".trace.json"];
    let is_empty = path.metadata().is_ok_and(|file| file.len() == 0);
    endings.iter().any(|ending| name.ends_with(ending)) || is_empty && name.ends_with(".json")
}
