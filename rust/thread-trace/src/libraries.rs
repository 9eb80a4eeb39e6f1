//! Finds and ranks the decoders and the disassemblers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use indexmap::IndexSet;

use crate::Error;
use crate::helper::{Helper, Interface, LOAD_TIMEOUT, Process, Task};

/// What a decoder can do, which its file name says. The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Capability {
    /// All outputs, from the one library that current releases have.
    Full,
    /// All outputs, from a debugging build.
    Debug,
    /// All outputs.
    Trace,
    /// The statistics only.
    Summary,
    /// A test stub that makes up its records. It is used only if the user names its file.
    Testing,
}

const DECODERS: [(Capability, &str); 5] = [
    (Capability::Full, "librocprof-trace-decoder.so"),
    (Capability::Debug, "libatt_decoder_debug.so"),
    (Capability::Trace, "libatt_decoder_trace.so"),
    (Capability::Summary, "libatt_decoder_summary.so"),
    (Capability::Testing, "libatt_decoder_testing.so"),
];

/// The libraries that a search found.
pub struct SearchResult<T> {
    /// The libraries that work, best first.
    pub usable: Vec<T>,
    /// The libraries that do not work, each with the reason.
    pub rejected: Vec<String>,
    /// The folders that were searched.
    pub searched: String,
}

/// A library that has a decoder's functions.
pub struct Decoder {
    /// Its path, or a bare name that the system's loader finds.
    pub path: PathBuf,
    /// What it can do.
    pub capability: Capability,
    pub(crate) interface: Interface,
}

pub(crate) fn rocm_path() -> PathBuf {
    env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).unwrap_or("/opt/rocm".into()).into()
}

fn folders_in(variable: &str) -> IndexSet<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// Makes a path absolute, because the loader would search its own folders for a name without a
/// slash.
fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

fn list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    paths.into_iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

impl Decoder {
    /// Tries the file or folder that the user named, or else the usual places.
    pub fn search(helper: &Helper, explicit: Option<&Path>) -> SearchResult<Self> {
        let (candidates, searched) = match explicit {
            Some(file) if !file.is_dir() => (vec![absolute(file)], file.display().to_string()),
            _ => decoder_candidates(explicit),
        };
        let mut found = SearchResult { usable: Vec::new(), rejected: Vec::new(), searched };
        for path in candidates {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let known_name = DECODERS.iter().find(|(_, known)| name.starts_with(known));
            let capability = known_name.map_or(Capability::Full, |&(capability, _)| capability);
            let absent = format!("{name}: cannot open shared object file");
            log::debug!("trying the decoder {}", path.display());
            let task = Task::ProbeDecoder { library: path.clone().into() };
            match helper.start(&task, LOAD_TIMEOUT).and_then(|mut process| process.reply()) {
                Ok(_)
                    if capability == Capability::Testing
                        && !explicit.is_some_and(Path::is_file) =>
                {
                    found
                        .rejected
                        .push(rejection(&path, "a test stub, used only if --decoder names it"));
                }
                Ok(interface) => found.usable.push(Self { path, capability, interface }),
                Err(cause) if cause.starts_with(&absent) => {}
                Err(cause) => found.rejected.push(rejection(&path, &cause)),
            }
        }
        found
    }

    /// The prefix of its functions.
    pub fn interface_name(&self) -> &'static str {
        self.interface.prefix()
    }
}

impl SearchResult<Decoder> {
    /// The decoder to use.
    ///
    /// # Errors
    /// If there is none, saying where it looked and how to get one.
    pub fn best(&self) -> Result<&Decoder, Error> {
        let tried = || [&[format!("looked in {}", self.searched)], &self.rejected[..]].concat();
        self.usable.first().ok_or_else(|| Error::NoDecoder(tried().join("; ")))
    }
}

fn rejection(path: &Path, cause: &str) -> String {
    let start = format!("{}: ", path.display());
    format!("{start}{}", cause.strip_prefix(&start).unwrap_or(cause))
}

/// The library's unversioned name, then its versioned names from the newest. ROCm's Python packages
/// have only versioned names.
fn versions(folder: &Path, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let numbered = |entry: fs::DirEntry| {
        let file = entry.file_name().into_string().ok()?;
        let numbers = file.strip_prefix(name)?.strip_prefix('.')?.split('.').map(str::parse::<u32>);
        Some((numbers.collect::<Result<Vec<_>, _>>().ok()?, entry.path()))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let numbered = BTreeMap::from_iter(entries.filter_map(numbered));
    let plain = Some(folder.join(name)).filter(|path| path.symlink_metadata().is_ok());
    plain.into_iter().chain(numbered.into_values().rev())
}

/// The paths to try, ordered by preference and then by folder, and a description of the folders.
fn decoder_candidates(explicit: Option<&Path>) -> (Vec<PathBuf>, String) {
    let mut folders =
        explicit.map_or_else(|| folders_in("ROCPROF_ATT_LIBRARY_PATH"), |one| [one.into()].into());
    let everywhere = folders.is_empty();
    if everywhere {
        folders = folders_in("LD_LIBRARY_PATH");
        folders.insert(rocm_path().join("lib"));
    }
    let mut candidates = Vec::new();
    for (_, name) in DECODERS {
        let (before, mut seen) = (candidates.len(), IndexSet::new());
        let paths = folders.iter().flat_map(|folder| versions(&absolute(folder), name));
        candidates
            .extend(paths.filter(|path| seen.insert(path.canonicalize().unwrap_or(path.into()))));
        if everywhere && candidates.len() == before {
            candidates.push(name.into());
        }
    }
    let system = if everywhere { " and the system's library folders" } else { "" };
    (candidates, list(&folders) + system)
}

/// A comgr or LLVM library.
#[derive(Clone)]
pub struct Disassembler {
    /// Its file.
    pub path: PathBuf,
}

impl Disassembler {
    /// Finds the libraries that load and support gfx900, as every version does.
    pub fn search(helper: &Helper, explicit: Option<&Path>) -> SearchResult<Self> {
        let (candidates, searched) = Self::candidates(explicit);
        let mut found = SearchResult { usable: Vec::new(), rejected: Vec::new(), searched };
        for candidate in candidates {
            match candidate.start(helper, "gfx900") {
                Ok(_) => found.usable.push(candidate),
                Err(cause) => found.rejected.push(cause),
            }
        }
        found
    }

    /// The libraries to try, and the folders that were searched. comgr comes first, because AMD's
    /// tools use it, and then LLVM from the newest.
    pub(crate) fn candidates(explicit: Option<&Path>) -> (Vec<Self>, String) {
        let rocm = ["lib", "lib/llvm/lib", "llvm/lib"].map(|folder| rocm_path().join(folder));
        let native = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let system = [&native, "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
        let folders = match explicit {
            Some(folder) if folder.is_dir() => [folder.into()].into(),
            Some(file) => return (vec![Self { path: absolute(file) }], file.display().to_string()),
            None => &(&folders_in("LD_LIBRARY_PATH") | &rocm.into()) | &IndexSet::from(system),
        };
        let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten();
        let wanted = |entry: &fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            ["libamd_comgr.so", "libLLVM-", "libLLVM.so"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let mut paths: IndexSet<_> = entries
            .flatten()
            .filter(wanted)
            .flat_map(|entry| entry.path().canonicalize())
            .collect();
        paths.sort_by_cached_key(|path| llvm_version(path).map(Reverse));
        (paths.into_iter().map(|path| Self { path }).collect(), list(&folders))
    }

    /// A helper that is ready for that GPU's code.
    pub(crate) fn start(&self, helper: &Helper, gpu: &str) -> Result<Process, String> {
        let task = Task::Disassemble { library: self.path.clone().into(), gpu: gpu.into() };
        let ready = |mut process: Process| process.reply().map(|()| process);
        helper
            .start(&task, LOAD_TIMEOUT)
            .and_then(ready)
            .map_err(|cause| rejection(&self.path, &cause))
    }
}

fn llvm_version(path: &Path) -> Option<u32> {
    let rest = path.file_name()?.to_str()?.strip_prefix("libLLVM")?;
    Some(rest.split(|c: char| !c.is_ascii_digit()).find_map(|part| part.parse().ok()).unwrap_or(0))
}
