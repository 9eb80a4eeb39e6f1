//! Finds a run's raw files.

use std::fs;
use std::path::{Path, PathBuf};

use rocprof_model::IndexSet;
use rocprof_records::file_name::{self, PID_SPAN};
use walkdir::WalkDir;

use crate::paths::{folder_of, with_padded_numbers};
use crate::{Error, file};

/// How far below an argument raw folders are looked for.
pub const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Results,
    HipApi,
    HsaApi,
    RcclApi,
    Operations,
    AsyncCopies,
    Roctx,
    /// `process.json`, which may be all that a killed process leaves.
    ProcessInfo,
    /// This and the next two are outputs, each of which is a source by itself.
    Csv,
    Database,
    ChromeTrace,
}

impl Kind {
    /// Whether it is part of a trace.
    pub fn is_from_plugin(self) -> bool {
        self != Self::Results && !self.is_output()
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::Csv | Self::Database | Self::ChromeTrace)
    }
}

const KINDS: [(&str, Kind); 8] = [
    (file_name::RESULTS, Kind::Results),
    (file_name::HIP_CALLS, Kind::HipApi),
    (file_name::HSA_CALLS, Kind::HsaApi),
    (file_name::RCCL_CALLS, Kind::RcclApi),
    (file_name::OPERATIONS, Kind::Operations),
    (file_name::COPIES, Kind::AsyncCopies),
    (file_name::ROCTX, Kind::Roctx),
    (file_name::PROCESS_INFO, Kind::ProcessInfo),
];

/// What tells a process from all others: its folder, its pid, and how many earlier processes there
/// had that pid.
pub type ProcessKey = (u32, u32, u32);

#[derive(Clone, Debug)]
pub struct RawFile {
    pub path: PathBuf,
    pub kind: Kind,
    /// The number that its name begins with, if it belongs to a single process.
    number: Option<u64>,
    pub bytes: u64,
    pub folder: u32,
    /// How many earlier processes in the folder had the same pid.
    pub pid_collisions: u32,
}

/// A file that was made from raw files.
pub struct Output {
    pub path: PathBuf,
    pub kind: Kind,
    /// Whether the user named it. Otherwise it was found in a folder.
    pub is_named: bool,
}

/// Whether a path is named like a raw file, or is a folder with such a file in it or below it. In a
/// folder, a `results.txt` without any dispatch may be the program's own, and does not count.
pub fn has_raw_files(path: &Path) -> bool {
    const HEAD_BYTES: u64 = 1 << 16;
    let is_foreign = |path: &Path| {
        let head = file::head(path, HEAD_BYTES).unwrap_or_default();
        !head.is_empty() && memchr::memmem::find(&head, b"dispatch[").is_none()
    };
    WalkDir::new(path).max_depth(MAX_DEPTH + 1).into_iter().flatten().any(|entry| {
        let Ok(Some(file)) = RawFile::at(entry.path(), None) else { return false };
        let is_certain = file.kind != Kind::Results || file.number.is_some() || entry.depth() == 0;
        is_certain || !file.path.is_file() || !is_foreign(&file.path)
    })
}

impl RawFile {
    /// An output as the source with the number `folder`.
    pub fn output(path: &Path, kind: Kind, folder: u32) -> Self {
        let bytes = file::total_bytes([path]);
        Self { path: path.into(), kind, number: None, bytes, folder, pid_collisions: 0 }
    }

    /// `None` if the name is not a raw file's and there is no `fallback`.
    fn at(path: &Path, fallback: Option<Kind>) -> Result<Option<Self>, Error> {
        let name = file::name(path).to_string_lossy();
        let (number, rest) = file_name::split(&name);
        let kind = KINDS.iter().find(|(known, _)| *known == rest).map(|&(_, kind)| kind);
        let kind = kind.filter(|&kind| kind != Kind::ProcessInfo || number.is_some());
        let Some(kind) = kind.or(fallback) else { return Ok(None) };
        let bytes = path.metadata().map_err(Error::reading(path))?.len();
        let pid_collisions = (number.unwrap_or(0) / PID_SPAN) as u32;
        Ok(Some(Self { path: path.into(), kind, number, bytes, folder: 0, pid_collisions }))
    }

    /// The pid in its name, or 0.
    pub fn pid(&self) -> u32 {
        (self.number.unwrap_or(0) % PID_SPAN) as u32
    }

    /// The process behind those of its records that have this pid.
    pub fn process(&self, pid: u32) -> ProcessKey {
        (self.folder, pid, self.pid_collisions)
    }

    /// Where our library that writes such files describes the process.
    pub fn description_path(&self) -> Option<PathBuf> {
        let kind =
            if self.kind.is_from_plugin() { file_name::PROCESS_INFO } else { file_name::RUN_INFO };
        Some(self.path.with_file_name(file_name::numbered(self.number?, kind)))
    }

    /// Where that library keeps what this file has no place for.
    pub fn details_path(&self) -> Option<PathBuf> {
        let kind = if self.kind.is_from_plugin() {
            file_name::TRACE_DETAILS
        } else {
            file_name::KERNEL_DETAILS
        };
        Some(self.path.with_file_name(file_name::numbered(self.number?, kind)))
    }
}

/// How several folders relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joining {
    EachIsAPass,
    /// Their counters, ranks and names decide which are passes.
    ByCounters,
    OnePass,
}

/// The files to read.
#[derive(Debug)]
pub struct Sources {
    pub(super) folders: Vec<PathBuf>,
    pub(super) files: Vec<RawFile>,
    /// Raw files that are not to be read.
    pub unread: Vec<PathBuf>,
    pub(super) joining: Joining,
    /// The outputs that were found in a folder, and not named.
    pub(super) unnamed: Vec<PathBuf>,
    /// Whether the region library has traced the first pass, whose times must then be used.
    pub has_cpu_trace: bool,
    pub warnings: Vec<String>,
}

impl Sources {
    fn new(joining: Joining) -> Self {
        Self {
            folders: vec![],
            files: vec![],
            unread: vec![],
            joining,
            unnamed: vec![],
            has_cpu_trace: false,
            warnings: vec![],
        }
    }

    pub fn has_raw_files(&self) -> bool {
        self.files.iter().any(|file| !file.kind.is_output())
    }

    /// `paths` are raw files, raw folders, and folders with raw folders below them.
    pub fn find(paths: &[PathBuf], outputs: Vec<Output>) -> Result<Self, Error> {
        let mut sources = Self::new(Joining::ByCounters);
        let (mut found, mut nested) = (Vec::new(), Vec::new());
        // The result must not depend on the order of the arguments.
        let outputs = outputs.iter().map(|output| (&output.path, Some(output)));
        let mut paths: Vec<_> = paths.iter().map(|path| (path, None)).chain(outputs).collect();
        paths.sort_by_cached_key(|(path, _)| with_padded_numbers(path));
        for (path, output) in paths {
            let before = found.len();
            let metadata = path.metadata().map_err(Error::reading(path))?;
            if let Some(output) = output {
                found.push(RawFile::output(path, output.kind, 0));
                sources.unnamed.extend((!output.is_named).then(|| path.clone()));
            } else if metadata.is_dir() {
                sources.search(path, 0, &mut found, &mut nested)?;
            } else {
                let file = RawFile::at(path, None)?;
                found.push(file.ok_or_else(|| Error::NoFile(path.clone()))?);
            }
            if found.len() == before {
                return Err(Error::NoRawFiles(path.clone()));
            }
        }
        // rocprof's other files beside an output may hold more than it, so they must not be overwritten.
        for file in found.iter().filter(|file| file.kind.is_output()) {
            let plain = file.path.with_file_name(file::name(&file.path));
            let name = plain.with_extension("");
            let is_statistics = name
                .extension()
                .is_some_and(|ending| ending.as_encoded_bytes().ends_with(b"stats"));
            let name = if is_statistics { &name } else { &plain };
            sources.unread.extend(
                ["csv", "db", "json", "sysinfo.txt"].map(|ending| name.with_extension(ending)),
            );
        }
        sources.add(found)?;
        // Files that were named one by one may hold the same records twice.
        for files in std::mem::take(&mut sources.files).chunk_by(|a, b| a.folder == b.folder) {
            let files = sources.prefer_per_process(files.to_vec());
            sources.files.extend(files);
        }
        let mut known: foldhash::HashSet<_> =
            sources.folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        for path in nested {
            let folder = folder_of(&path);
            if folder.canonicalize().is_ok_and(|folder| known.insert(folder)) {
                sources.warnings.push(format!(
                    "{}: not read, as a folder above it has raw files; name it to read it",
                    folder.display()
                ));
            }
            sources.unread.push(path);
        }
        Ok(sources)
    }

    /// The inputs of `tblextr.py`: a results file for each pass, or one folder of traces.
    pub fn of_tblextr(inputs: &[PathBuf], merge_pids: bool) -> Result<Self, Error> {
        let mut sources =
            Self::new(if merge_pids { Joining::EachIsAPass } else { Joining::OnePass });
        let mut found = Vec::new();
        for input in inputs {
            let is_folder = input.is_dir();
            if inputs.len() > 1 && matches!(folder_of(input).try_exists(), Ok(false)) {
                sources.warnings.push(format!("{}: missing or empty", input.display()));
                continue;
            }
            let (results, traces): (Vec<_>, _) = sources
                .list(if is_folder { input } else { folder_of(input) })?
                .into_iter()
                .partition(|file| file.kind == Kind::Results);
            found.extend(traces);
            if is_folder {
                for file in results {
                    if file.bytes > 0 {
                        let path = file.path.display();
                        sources.warnings.push(format!("{path}: not read, as it was not named"));
                    }
                    sources.unread.push(file.path);
                }
            } else if input.ends_with(file_name::RESULTS) {
                if inputs.len() > 1 && results.iter().all(|file| file.bytes == 0) {
                    sources.warnings.push(format!("{}: missing or empty", input.display()));
                }
                found.extend(results);
            } else {
                found.extend(RawFile::at(input, Some(Kind::Results))?);
            }
        }
        sources.add(found)?;
        Ok(sources)
    }

    /// Numbers the files' folders, and takes no file twice.
    fn add(&mut self, found: Vec<RawFile>) -> Result<(), Error> {
        let (mut folders, mut seen) = (IndexSet::default(), foldhash::HashSet::default());
        for mut file in found {
            let folder = if file.kind.is_output() { &file.path } else { folder_of(&file.path) };
            let (number, is_new) =
                folders.insert_full(folder.canonicalize().map_err(Error::reading(folder))?);
            if is_new {
                self.folders.push(folder.into());
            }
            file.folder = number as u32;
            if seen.insert((number, file::name(&file.path).to_owned())) {
                self.files.push(file);
            }
        }
        self.files.sort_by_key(|file| file.folder);
        Ok(())
    }

    fn search(
        &mut self,
        folder: &Path,
        depth: usize,
        found: &mut Vec<RawFile>,
        nested: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        let files = self.list(folder)?;
        if !files.is_empty() {
            found.extend(files);
            raw_files_below(folder, depth, nested);
            return Ok(());
        }
        if depth == MAX_DEPTH {
            let folder = folder.display();
            self.warnings.push(format!("{folder}: not searched below {MAX_DEPTH} folders deep"));
            return Ok(());
        }
        subfolders(folder)?.iter().try_for_each(|path| self.search(path, depth + 1, found, nested))
    }

    /// A folder's raw files.
    fn list(&mut self, folder: &Path) -> Result<Vec<RawFile>, Error> {
        let files =
            entries(folder)?.into_iter().filter_map(|at| RawFile::at(&at, None).transpose());
        Ok(self.prefer_per_process(files.collect::<Result<_, _>>()?))
    }

    /// Where a kind has files for each process in a folder, they are preferred to the joined one,
    /// in which a cut line takes the next with it and two machines' pids collide.
    fn prefer_per_process(&mut self, files: Vec<RawFile>) -> Vec<RawFile> {
        let (mut files, joined): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.number.is_some());
        for whole in joined {
            let parts = files.iter().filter(|part| part.kind == whole.kind).map(|part| part.bytes);
            let Some(bytes) = parts.reduce(|sum, bytes| sum + bytes) else {
                files.push(whole);
                continue;
            };
            if whole.bytes > bytes {
                self.warnings.push(format!(
                    "{}: not read, though it is larger than the processes' own files, which were \
                     ({} bytes against {bytes}); name it alone to read it instead",
                    whole.path.display(),
                    whole.bytes
                ));
            }
            self.unread.push(whole.path);
        }
        files
    }
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut below = entries(folder)?;
    // Links are not followed, so that there are no loops.
    below.retain(|path| path.is_dir() && !path.is_symlink());
    below.sort_by_cached_key(|path| with_padded_numbers(path));
    Ok(below)
}

/// These files are only reported, so a folder that cannot be listed is no error.
fn raw_files_below(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    if depth == MAX_DEPTH {
        return;
    }
    for below in subfolders(folder).unwrap_or_default() {
        let paths = entries(&below).unwrap_or_default().into_iter();
        found.extend(paths.filter(|path| matches!(RawFile::at(path, None), Ok(Some(_)))));
        raw_files_below(&below, depth + 1, found);
    }
}

/// In the order in which the `rocprof` script joins them.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let paths = fs::read_dir(folder).and_then(|list| list.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(Error::reading(folder))?;
    paths.sort();
    Ok(paths)
}
