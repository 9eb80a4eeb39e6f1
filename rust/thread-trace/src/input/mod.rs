//! Finds the traces and code objects in a folder, and groups them by process and dispatch.

mod encoding;
mod names;
mod objects;
mod results;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use encoding::Encoding;
pub use encoding::Gfx9Header;
use log::warn;
use names::Name;
pub(crate) use objects::{CodeObjects, ObjectFile};
use results::Results;
use walkdir::WalkDir;

use crate::Error;

pub(crate) struct Trace {
    pub engine: u32,
    pub path: PathBuf,
    pub size: u64,
    pub is_hex: bool,
}

pub(crate) struct Dispatch {
    /// The viewer's folder, below the output folder.
    pub output: PathBuf,
    /// Indexes [`Inputs::processes`].
    pub process: usize,
    /// Sorted by shader engine.
    pub traces: Vec<Trace>,
}

/// The traces in a folder and below it.
pub struct Inputs {
    pub(crate) folder: PathBuf,
    pub(crate) dispatches: Vec<Dispatch>,
    pub(crate) processes: Vec<CodeObjects>,
}

/// The files of one folder that share a prefix.
#[derive(Default)]
struct Process {
    /// By the dispatch's number and its output folder's name.
    dispatches: BTreeMap<(u64, String), Vec<Trace>>,
    objects: CodeObjects,
    results: Option<PathBuf>,
}

/// The size of a regular file. Anything else is an error, because reading a pipe or a device might
/// never end.
fn regular_size(path: &Path) -> io::Result<u64> {
    let metadata = path.metadata()?;
    if metadata.is_file() {
        Ok(metadata.len())
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

impl Inputs {
    /// Searches `root` recursively. A file that cannot be used is skipped with a warning.
    ///
    /// # Errors
    /// If the folder cannot be read or holds no trace.
    pub fn find(root: &Path) -> Result<Self, Error> {
        root.read_dir().map_err(Error::at(root))?;
        let mut folders = BTreeMap::<PathBuf, BTreeMap<String, Process>>::new();
        let is_output = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b"ui_output_")
        };
        let entries = WalkDir::new(root).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !(entry.file_type().is_dir() && is_output(entry)))
        {
            let added = entry.map_err(|error| error.to_string()).and_then(|entry| {
                let Some(folder) = entry.path().parent().filter(|_| entry.depth() > 0) else {
                    return Ok(());
                };
                add_file(folders.entry(folder.into()).or_default(), entry.path())
                    .map_err(|cause| format!("{}: {cause}", entry.path().display()))
            });
            added.unwrap_or_else(|cause| warn!("{cause}"));
        }

        let traced = |process: &&Process| !process.dispatches.is_empty();
        let several = folders.values().flat_map(BTreeMap::values).filter(traced).count() > 1;
        let mut inputs =
            Self { folder: root.into(), dispatches: Vec::new(), processes: Vec::new() };
        for (folder, processes) in folders {
            let below = folder.strip_prefix(root).expect("the walk began there");
            for (prefix, dispatches, objects) in resolve(&folder, processes) {
                // Two processes may well have the same agent and dispatch numbers.
                let parent = match (several, prefix.as_str()) {
                    (false, _) => PathBuf::new(),
                    (true, "") => below.into(),
                    (true, prefix) => below.join(format!("process_{prefix}")),
                };
                for ((_, name), mut traces) in dispatches {
                    traces.sort_by_key(|trace| trace.engine);
                    let process = inputs.processes.len();
                    inputs.dispatches.push(Dispatch { output: parent.join(name), process, traces });
                }
                inputs.processes.push(objects);
            }
        }
        if inputs.dispatches.is_empty() { Err(Error::NoTraces(root.into())) } else { Ok(inputs) }
    }

    /// Adds a code object that was loaded at a GPU address, for traces that have only such addresses.
    ///
    /// # Errors
    /// If the file is not a code object.
    pub fn add_code_object(&mut self, path: &Path, address: u64) -> Result<(), Error> {
        let file = ObjectFile::whole(path.into());
        file.check().map_err(io::Error::other).map_err(Error::at(path))?;
        self.processes.iter_mut().for_each(|objects| objects.add_loaded(file.clone(), address));
        Ok(())
    }

    /// The size of all traces.
    pub fn bytes(&self) -> u64 {
        self.traces().map(|trace| trace.size).sum()
    }

    /// Whether any is a `thread_trace_*.out` file.
    pub fn has_hex_traces(&self) -> bool {
        self.traces().any(|trace| trace.is_hex)
    }

    fn traces(&self) -> impl Iterator<Item = &Trace> {
        self.dispatches.iter().flat_map(|dispatch| &dispatch.traces)
    }
}

fn add_file(processes: &mut BTreeMap<String, Process>, path: &Path) -> Result<(), String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut add_trace = |prefix: &str, dispatch, engine, is_hex| {
        let size = regular_size(path).map_err(|error| error.to_string())?;
        let traces = processes.entry(prefix.into()).or_default().dispatches.entry(dispatch);
        traces.or_default().push(Trace { engine, path: path.into(), size, is_hex });
        Ok(())
    };
    let file = ObjectFile::whole(path.into());
    let (prefix, id) = match names::classify(&name) {
        Name::Att { prefix, agent, engine, dispatch } => {
            let output = format!("ui_output_agent_{agent}_dispatch_{dispatch}");
            return add_trace(prefix, (dispatch, output), engine, false);
        }
        Name::HexWords { label, engine } => {
            let index = label.split('_').next().and_then(|index| index.parse().ok());
            return add_trace("", (index.unwrap_or(0), format!("ui_output_{label}")), engine, true);
        }
        Name::BadTrace(form) => return Err(format!("skipped, as its name is not {form}")),
        Name::Results { prefix } => {
            processes.entry(prefix.into()).or_default().results = Some(path.into());
            return Ok(());
        }
        Name::CodeObject { prefix, id } => (prefix, id),
        Name::PossibleCodeObject { id } if file.check().is_ok() => ("", id),
        Name::PossibleCodeObject { .. } | Name::Other => return Ok(()),
    };
    let files = &mut processes.entry(prefix.into()).or_default().objects.files;
    match &files.entry(id).or_insert(file).path {
        first if first == path => Ok(()),
        first => Err(format!("skipped, as {} is code object {id} too", first.display())),
    }
}

type Traced = (String, BTreeMap<(u64, String), Vec<Trace>>, CodeObjects);

/// Pairs each traced process with its code objects. A process that has none uses those of the
/// folder's untraced prefix, if there is exactly one.
fn resolve(folder: &Path, processes: BTreeMap<String, Process>) -> Vec<Traced> {
    let has_code =
        |process: &Process| process.results.is_some() || !process.objects.files.is_empty();
    let (traced, mut untraced): (Vec<_>, Vec<_>) =
        processes.into_iter().partition(|(_, process)| !process.dispatches.is_empty());
    untraced.retain(|(_, process)| has_code(process));
    let with_objects = |(prefix, process): (String, Process)| {
        let owner = match &untraced[..] {
            [(_, only)] if !has_code(&process) => only,
            _ => &process,
        };
        let mut objects = owner.objects.clone();
        if let Some(path) = &owner.results {
            match regular_size(path).and_then(|_| Results::read(path)) {
                Ok(results) => {
                    objects.add_from_results(folder, &results, path);
                    for name in results.trace_names().filter(|name| !folder.join(name).exists()) {
                        warn!("{}: it lists {name}, which is missing", path.display());
                    }
                }
                Err(error) => warn!("{}: {error}; going on without load addresses", path.display()),
            }
        }
        objects.drop_broken();
        (prefix, process.dispatches, objects)
    };
    traced.into_iter().map(with_objects).collect()
}
