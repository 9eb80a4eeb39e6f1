//! Finds the region library's files, and works out which belong to one process.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rocprof_model::IndexMap;
use rocprof_perfetto::live::read::TraceHeader;
use walkdir::WalkDir;

use super::metadata::Metadata;
use super::profile;

const MAX_DEPTH: usize = 8;
/// `PERFETTO_FILE` can give a trace any name, so files with these extensions are looked into.
const TRACE_EXTENSIONS: [&str; 3] = ["proto", "pftrace", "perfetto-trace"];
/// The suffix of the profiles that `COLLAPSE_PROCESSES` merges. They repeat those of the ranks.
const MERGED_SUFFIX: &str = "-all";

/// What the paths of one process's files share: `<folder>/<prefix>wall_clock<suffix>.json`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileNames {
    pub folder: PathBuf,
    prefix: String,
    suffix: String,
}

impl FileNames {
    /// Returns `None` unless the file's name has the word `name`.
    fn of(path: &Path, name: &str) -> Option<Self> {
        let (prefix, suffix) = path.file_stem()?.to_str()?.rsplit_once(name)?;
        Some(Self { folder: path.parent()?.into(), prefix: prefix.into(), suffix: suffix.into() })
    }

    /// The path of the JSON file that has this word in its name.
    pub fn json(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}{name}{}.json", self.prefix, self.suffix))
    }

    /// The same for two spellings of the folder.
    pub fn key(&self) -> PathBuf {
        let folder = self.folder.join(".").canonicalize().unwrap_or(self.folder.clone());
        Self { folder, ..self.clone() }.json("metadata")
    }

    /// A sort key for how well a trace's path fits these names.
    fn match_score(&self, trace: &Path) -> (bool, Option<usize>) {
        let stem = trace.file_stem().unwrap_or_default().to_string_lossy();
        let has_suffix = stem.trim_end_matches("-recovered").ends_with(&self.suffix);
        (trace.parent() == Some(&self.folder), has_suffix.then_some(self.suffix.len()))
    }
}

/// What one process left.
pub struct Recording {
    pub metadata: Metadata,
    /// `None` if there is only a trace.
    pub names: Option<FileNames>,
    pub trace: Option<PathBuf>,
}

impl Recording {
    /// The folder of its files.
    pub fn folder(&self) -> &Path {
        let of_trace = || self.trace.as_ref()?.parent();
        self.names.as_ref().map(|names| &*names.folder).or_else(of_trace).unwrap_or(Path::new(""))
    }
}

/// The region library's files among the inputs.
#[derive(Default)]
pub struct Found {
    pub recordings: Vec<Recording>,
    /// Every file that an output could replace, whether or not it is read.
    pub files: Vec<PathBuf>,
}

impl Found {
    /// Searches a folder, or takes a single file. Returns whether it has a recording.
    pub fn add(&mut self, input: &Path) -> bool {
        let before = self.recordings.len();
        self.recordings.extend(find(input, &mut self.files));
        self.recordings.len() > before
    }
}

/// Whether a JSON file starts as the region library's do.
fn is_library_json(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(32).read_to_end(&mut start));
    start.retain(|byte| !byte.is_ascii_whitespace());
    start.starts_with(br#"{"timemory":"#) || start.starts_with(br#"{"omnitrace":"#)
}

fn find(input: &Path, files: &mut Vec<PathBuf>) -> Vec<Recording> {
    let (mut described, mut profiles) = (BTreeMap::new(), BTreeMap::new());
    let mut traces = IndexMap::<_, Vec<_>>::default();
    let entries = WalkDir::new(input).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    for path in entries.flatten().map(walkdir::DirEntry::into_path) {
        let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
        if extension == "json" && path.is_file() {
            files.extend(is_library_json(&path).then(|| path.clone()));
            if let Some(names) = FileNames::of(&path, "metadata") {
                described.extend(Metadata::read(&path).map(|metadata| (names, metadata)));
            } else if let Some(names) =
                profile::NAMES.iter().find_map(|it| FileNames::of(&path, it))
                && names.suffix != MERGED_SUFFIX
            {
                profiles.insert(names, path);
            }
        } else if (TRACE_EXTENSIONS.contains(&extension) || path == input)
            && let Some((header, length)) = trace_header(&path)
        {
            files.push(path.clone());
            traces.entry(header.uuid).or_default().push((length, header.pid as u32, path));
        }
    }
    // A process that was only sampled has no metadata if it was killed.
    profiles.retain(|names, _| !described.contains_key(names));
    let of_profile =
        |(names, path): (_, PathBuf)| Some((names, Metadata::of_pid(profile::pid(&path)?)));
    described.extend(profiles.into_iter().filter_map(of_profile));

    // Recovery may have completed a copy of a trace, and the longer of the two has more. But only the
    // copy has the samples of a process that still runs.
    let unfinished = described.values().filter(|metadata| metadata.is_unfinished());
    let unfinished: HashSet<_> = unfinished.map(|metadata| metadata.info.pid).collect();
    let merit = |(length, pid, path): &(u64, u32, PathBuf)| {
        let is_copy =
            path.file_stem().is_some_and(|it| it.to_string_lossy().ends_with("-recovered"));
        let is_of_run = path.ancestors().nth(2).is_some_and(|it| it.ends_with(super::CPU_FOLDER));
        Reverse((is_copy && is_of_run && unfinished.contains(pid), *length))
    };
    let best = traces.into_values().filter_map(|copies| copies.into_iter().min_by_key(merit));

    let recording = |(names, metadata)| Recording { metadata, names: Some(names), trace: None };
    let mut recordings = described.into_iter().map(recording).collect();
    attach_traces(&mut recordings, best.map(|(_, pid, path)| (pid, path)));
    recordings
}

/// The header and the length of a file that is one of the region library's traces.
fn trace_header(path: &Path) -> Option<(TraceHeader, u64)> {
    let length = path.metadata().ok().filter(|file| file.is_file())?.len();
    Some((TraceHeader::read(&mut BufReader::new(File::open(path).ok()?)).ok()??, length))
}

/// Matches by pid and then by name. Ranks on two machines can share a pid, and so do the programs
/// before and after an `exec`.
fn attach_traces(recordings: &mut Vec<Recording>, traces: impl Iterator<Item = (u32, PathBuf)>) {
    let mut by_pid = HashMap::<_, Vec<usize>>::default();
    for (index, recording) in recordings.iter().enumerate() {
        by_pid.entry(recording.metadata.info.pid).or_default().push(index);
    }
    for (pid, path) in traces {
        let candidates = by_pid.get(&pid).into_iter().flatten().copied();
        let match_score =
            |&at: &usize| recordings[at].names.as_ref().map(|it| it.match_score(&path));
        match candidates.max_by_key(match_score).filter(|&at| recordings[at].trace.is_none()) {
            Some(index) => recordings[index].trace = Some(path),
            None => {
                let metadata = Metadata::of_pid(pid);
                recordings.push(Recording { metadata, names: None, trace: Some(path) });
            }
        }
    }
}
