//! A run's folder of raw files, which no other run shares.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use rocprof_launch::Rank;
use rocprof_records::file_name;
use rocprof_records::process_info::ProcessInfo;
use rocprof_records::run_info::RunInfo;
use rocprof_settings::local_time;
use serde::de::DeserializeOwned;

/// The same prefix as rocprof's, because users' scripts look for it.
pub const PREFIX: &str = "rpl_data_";
const STAMP: &str = "%y%m%d_%H%M%S";

/// `path` for 1, and then `path_2`, `path_3` and so on.
pub fn numbered(path: &Path, number: u64) -> PathBuf {
    let mut path = path.to_owned();
    if number > 1 {
        path.as_mut_os_string().push(format!("_{number}"));
    }
    path
}

/// Calls `create` with each [`numbered`] path until it finds one that is not taken.
fn first_free(path: &Path, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let mut number = 1;
    loop {
        let candidate = numbered(path, number);
        match create(&candidate) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && candidate.is_dir() => {
                number += 1
            }
            created => return created.map(|()| candidate),
        }
    }
}

pub struct RawFolder {
    /// The folder to pass to `rocprof-rs report`. The ranks of a launch share it.
    pub root: PathBuf,
    /// The folder that this process writes to: `root`, or this rank's subfolder of it.
    pub folder: PathBuf,
    /// The folders of the passes that have started.
    pub passes: Vec<PathBuf>,
    /// Whether processes that the program left running may still write here.
    pub is_in_use: bool,
    stamp: String,
}

/// One process's raw files in one pass.
#[derive(Default)]
pub struct ProcessFiles {
    pub files: Vec<PathBuf>,
    /// The host, pid and rank, if one of our libraries has described it.
    pub identity: Option<(String, u32, Option<u32>)>,
    /// Whether the process did not finish, or lost records.
    pub is_incomplete: bool,
}

impl RawFolder {
    pub fn create(parent: &Path, rank: Option<&Rank>) -> anyhow::Result<Self> {
        let stamp = local_time(STAMP).display().to_string();
        let launch = rank.and_then(|rank| rank.launch_id.clone());
        let name = launch.unwrap_or_else(|| format!("{stamp}_{}", std::process::id()));
        let folder = |root: &Path| {
            rank.map_or(root.into(), |rank| root.join(format!("rank{}", rank.number)))
        };
        // The program may change its working folder.
        let root = std::path::absolute(parent.join(format!("{PREFIX}{name}"))).and_then(|first| {
            first_free(&first, |root| {
                let folder = folder(root);
                fs::create_dir_all(folder.parent().unwrap_or(root))?;
                fs::create_dir(folder)
            })
        });
        let root = root.with_context(|| {
            format!("cannot make a folder for raw files in {}", parent.display())
        })?;
        Ok(Self { folder: folder(&root), root, passes: vec![], is_in_use: false, stamp })
    }

    /// Writes a pass's input file, creates its folder, and returns both paths. rocprof numbers the
    /// passes only if the user gave an input.
    pub fn add_pass(&mut self, input: &str, numbered: bool) -> anyhow::Result<(PathBuf, PathBuf)> {
        let number = if numbered { self.passes.len().to_string() } else { String::new() };
        let file = self.folder.join(format!("input{number}.xml"));
        let folder = self.folder.join(format!("input{number}_results_{}", self.stamp));
        (fs::write(&file, input).and_then(|()| fs::create_dir(&folder)))
            .with_context(|| format!("cannot write into {}", self.folder.display()))?;
        self.passes.push(folder.clone());
        Ok((file, folder))
    }

    /// Where all processes of the launch note the warnings that have been printed.
    pub fn warnings(&self) -> PathBuf {
        self.root.join(".warnings")
    }

    /// For each pass, how many processes recorded dispatches.
    pub fn dispatching_processes(&self) -> Vec<usize> {
        let has_dispatches = |path: &PathBuf| {
            path.as_os_str().as_encoded_bytes().ends_with(file_name::RESULTS.as_bytes())
                && path.metadata().is_ok_and(|file| file.len() > 0)
        };
        let files = |pass| processes(pass).into_values().flat_map(|process| process.files);
        self.passes.iter().map(|pass| files(pass).filter(has_dispatches).count()).collect()
    }

    /// Whether librocprofiler64 or one of our libraries has recorded an error.
    pub fn has_errors(&self) -> bool {
        let mut all = self.passes.iter().flat_map(|pass| processes(pass).into_values());
        self.folder.join("error").exists() || all.any(|process| process.is_incomplete)
    }
}

/// The processes of a pass, keyed by the number that starts their file names.
pub fn processes(pass: &Path) -> BTreeMap<u64, ProcessFiles> {
    let mut processes = BTreeMap::<u64, ProcessFiles>::new();
    for path in fs::read_dir(pass).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (Some(number), kind) = file_name::split(&name) else { continue };
        let process = processes.entry(number).or_default();
        let info = match kind {
            file_name::RUN_INFO => read(&path).map(|info: RunInfo| {
                ((info.host, info.pid, info.rank), info.finished && info.dispatches.lost == 0)
            }),
            file_name::PROCESS_INFO => read(&path).map(|info: ProcessInfo| {
                ((info.host, info.pid, info.rank), info.finished && info.records.lost == 0)
            }),
            _ => {
                let has_records = file_name::WITH_RECORDS.contains(&kind);
                process.files.extend(has_records.then(|| path.clone()));
                continue;
            }
        };
        process.is_incomplete |= !matches!(info, Some((_, true)));
        process.identity = info.map(|(identity, _)| identity).or(process.identity.take());
    }
    processes
}

fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()
}
