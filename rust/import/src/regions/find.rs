//! Finds the region library's files, and works out which belong to one process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rocprof_model::IndexMap;
use rocprof_perfetto::live::read::TraceHeader;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

const MAX_DEPTH: usize = 8;
const METADATA: &str = "metadata";

/// What one process left. It has metadata, a trace, or both.
pub struct Recording {
    pub metadata: Option<Metadata>,
    pub trace: Option<PathBuf>,
}

/// The parts of `metadata.json` that the model needs.
#[derive(Deserialize)]
pub struct Metadata {
    #[serde(skip)]
    pub path: PathBuf,
    pub info: Info,
    /// `None` until the process exits.
    pub totals: Option<Totals>,
    settings: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
pub struct Info {
    pub pid: u32,
    pub rank: Option<u32>,
    pub host: Option<String>,
    pub command: Vec<String>,
}

#[derive(Deserialize)]
pub struct Totals {
    pub threads: Vec<Thread>,
}

#[derive(Deserialize)]
pub struct Thread {
    pub index: u32,
    pub tid: u32,
    pub name: String,
}

impl Metadata {
    /// Returns `None` for a file of another tool, which may have the same name.
    fn read(path: &Path) -> Option<Self> {
        let whole: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let metadata = Self::deserialize(&whole["omnitrace"]["metadata"]).ok()?;
        Some(Self { path: path.into(), ..metadata })
    }

    /// What the names of the process's files have before and after a word such as `metadata`.
    fn affixes(&self) -> (&str, &str) {
        stem(&self.path).rsplit_once(METADATA).unwrap_or_default()
    }

    /// The JSON file of one of the process's profiles, such as `wall_clock`.
    pub fn profile(&self, name: &str) -> PathBuf {
        let (prefix, suffix) = self.affixes();
        self.path.with_file_name(format!("{prefix}{name}{suffix}.json"))
    }

    /// Whether a setting was on. `name` has no prefix.
    pub fn is_on(&self, name: &str) -> bool {
        let is_named = |key: &str| key.split_once('_').is_some_and(|(_, rest)| rest == name);
        self.settings.iter().flatten().any(|(key, value)| is_named(key) && value["value"] == true)
    }

    /// How likely it is that a trace with this process's pid is its own. Ranks on two machines can
    /// share a pid, and so do the programs before and after an `exec`.
    fn affinity(&self, trace: &Path) -> (bool, Option<usize>) {
        let suffix = self.affixes().1;
        let name = stem(trace).split("-recovered").next().unwrap_or_default();
        (self.path.parent() == trace.parent(), name.ends_with(suffix).then_some(suffix.len()))
    }
}

fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn trace_header(path: &Path) -> Option<TraceHeader> {
    TraceHeader::read(&mut BufReader::new(File::open(path).ok()?)).ok()?
}

/// The recordings in a folder and below it, or the one in a trace's file.
pub fn find(input: &Path) -> Vec<Recording> {
    let entries = WalkDir::new(input).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
    let (mut recordings, mut traces) = (Vec::new(), IndexMap::default());
    for path in entries.flatten().map(walkdir::DirEntry::into_path).filter(|path| path.is_file()) {
        let extension = path.extension().unwrap_or_default();
        if extension == "json" && stem(&path).contains(METADATA) {
            let metadata = Metadata::read(&path);
            recordings.extend(metadata.map(|it| Recording { metadata: Some(it), trace: None }));
        } else if ["proto", "pftrace", "perfetto-trace"].iter().any(|known| extension == *known)
            && let Some(header) = trace_header(&path)
        {
            let length = path.metadata().map_or(0, |file| file.len());
            // Recovery may have completed a copy of a trace, and the longer one has more.
            let kept = traces.entry(header.uuid).or_insert((0, 0, PathBuf::new()));
            if length > kept.0 {
                *kept = (length, header.pid as u32, path);
            }
        }
    }
    attach_traces(&mut recordings, traces.into_values().map(|(_, pid, path)| (pid, path)));
    recordings
}

fn attach_traces(recordings: &mut Vec<Recording>, traces: impl Iterator<Item = (u32, PathBuf)>) {
    let mut by_pid = HashMap::<_, Vec<usize>>::default();
    for (index, recording) in recordings.iter().enumerate() {
        recording
            .metadata
            .as_ref()
            .inspect(|it| by_pid.entry(it.info.pid).or_default().push(index));
    }
    for (pid, path) in traces {
        let candidates = by_pid.get(&pid).into_iter().flatten().copied();
        let affinity = |&at: &usize| recordings[at].metadata.as_ref().map(|it| it.affinity(&path));
        match candidates.max_by_key(affinity).filter(|&at| recordings[at].trace.is_none()) {
            Some(index) => recordings[index].trace = Some(path),
            None => recordings.push(Recording { metadata: None, trace: Some(path) }),
        }
    }
}
