//! Reads what our libraries say about each process, and reports what they say was lost.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rocprof_model::{Builder, Gpu, Run, Specification};
use rocprof_records::process_info::{self, ProcessInfo};
use rocprof_records::run_info::{self, GpuInfo, RunInfo};
use serde::de::DeserializeOwned;

use super::files::{Kind, ProcessKey, RawFile};
use super::rotation::Rotations;
use crate::file::open_text;

/// Ranks tend to fail together, so further warnings of one kind are only counted.
const MAX_WARNINGS: usize = 10;

/// The files that describe processes, each with the process that its records belong to.
#[derive(Default)]
pub struct Descriptions {
    of_tool: Vec<(PathBuf, ProcessKey, RunInfo)>,
    of_plugin: Vec<(PathBuf, ProcessKey, ProcessInfo)>,
}

fn parse<T: DeserializeOwned>(path: &Path, newest: u32) -> io::Result<T> {
    let mut text = Vec::new();
    open_text(path)?.read_to_end(&mut text)?;
    let value: serde_json::Value = serde_json::from_slice(&text)?;
    match value["format_version"].as_u64().filter(|&version| version > newest.into()) {
        None => Ok(serde_json::from_value(value)?),
        Some(newer) => {
            Err(io::Error::other(format!("format version {newer} needs a newer rocprof-rs")))
        }
    }
}

fn open<T: DeserializeOwned>(file: &RawFile, newest: u32, run: &mut Run) -> Option<(PathBuf, T)> {
    let path = file.description_path().filter(|path| path.exists())?;
    let warn = |cause: &_| run.warnings.push(format!("{}: ignored: {cause}", path.display()));
    let info = parse(&path, newest).inspect_err(warn).ok()?;
    Some((path, info))
}

/// The rank that the description of a file's process gives. Damage is reported when it is read.
pub fn rank(file: &RawFile) -> Option<u32> {
    let path = file.description_path()?;
    if file.kind.is_from_plugin() {
        parse::<ProcessInfo>(&path, process_info::FORMAT_VERSION).ok()?.rank
    } else {
        parse::<RunInfo>(&path, run_info::FORMAT_VERSION).ok()?.rank
    }
}

impl Descriptions {
    /// Each library numbers its files by itself, so where machines share a pid, one process may
    /// have two numbers. Its trace files then get the number of its results file.
    pub fn read(files: &mut [RawFile], run: &mut Run) -> Self {
        let mut all = Self::default();
        let mut with_pid: HashMap<_, Vec<usize>> = HashMap::default();
        for file in files.iter().filter(|file| file.kind == Kind::Results) {
            if let Some((path, info)) = open::<RunInfo>(file, run_info::FORMAT_VERSION, run) {
                with_pid.entry((file.folder, info.pid)).or_default().push(all.of_tool.len());
                all.of_tool.push((path, file.process(info.pid), info));
            }
        }
        let mut unused = files.iter().map(|file| file.pid_collisions).max().unwrap_or(0);
        let (mut known, mut taken) = (HashMap::default(), HashSet::default());
        for file in files.iter_mut().filter(|file| file.kind.is_from_plugin()) {
            file.pid_collisions = *known.entry(file.process(file.pid())).or_insert_with(|| {
                let Some((path, info)) =
                    open::<ProcessInfo>(file, process_info::FORMAT_VERSION, run)
                else {
                    return file.pid_collisions;
                };
                let own = file.process(info.pid);
                let others = with_pid.get(&(file.folder, info.pid)).into_iter().flatten();
                let mut others = others.map(|&at| &all.of_tool[at]);
                let same = (others.clone())
                    .filter(|(_, process, other)| {
                        other.host == info.host && !taken.contains(process)
                    })
                    .min_by_key(|(_, process, other)| (other.rank != info.rank, *process != own));
                let process = match same {
                    Some(&(_, process, _)) => process,
                    None if others.any(|(_, process, _)| *process == own) => {
                        unused += 1;
                        (own.0, own.1, unused)
                    }
                    None => own,
                };
                taken.insert(process);
                all.of_plugin.push((path, process, info));
                process.2
            });
        }
        all
    }

    pub fn rotations(&self) -> Rotations {
        let mut rotations = Rotations::default();
        for (_, (folder, ..), info) in self.of_tool.iter().filter(|it| it.2.counter_sets.len() > 1)
        {
            rotations.entry(info.counter_sets.clone()).or_default().insert(*folder);
        }
        rotations
    }

    /// This must run before the passes are joined, while each process still has its dispatches.
    pub fn apply(self, run: &mut Builder) {
        let mut problems: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let mut rows = vec![0_u64; run.processes.len() + self.of_tool.len()];
        run.dispatches.iter().for_each(|row| rows[row.process as usize] += 1);
        let mut warn = |kind, path: &Path, problem: &str| {
            problems.entry(kind).or_default().push(format!("{}: {problem}", path.display()));
        };
        for (path, (folder, pid, collisions), info) in self.of_tool {
            let RunInfo { host, rank, command, gpus, dispatches: counts, finished, .. } = info;
            let id = run.process(folder, pid, collisions) as usize;
            if counts.lost > 0 {
                let problem =
                    format!("the process lost {} of its {} dispatches", counts.lost, counts.seen);
                warn("dispatches were lost", &path, &problem);
            }
            if !finished {
                let problem = "the process did not finish, so its last dispatches may be missing";
                warn("dispatches may be missing", &path, problem);
            } else if rows[id] < counts.written {
                let (written, read) = (counts.written, rows[id]);
                let problem =
                    format!("the process wrote {written} dispatches, but {read} were read");
                warn("dispatches were not read", &path, &problem);
            }
            let gpu = |GpuInfo { node_id, target, name, cus, clock_mhz }| Gpu {
                node_id,
                target,
                name,
                specification: Specification::new(cus, clock_mhz),
            };
            let process = &mut run.processes[id];
            (process.host, process.rank) = (Some(host), rank.or(process.rank));
            (process.command, process.gpus) = (command, gpus.into_iter().map(gpu).collect());
        }
        for (path, (folder, pid, collisions), info) in self.of_plugin {
            let ProcessInfo { host, rank, command, records, finished, .. } = info;
            if records.lost > 0 {
                let problem = format!("the process lost {} trace records", records.lost);
                warn("trace records were lost", &path, &problem);
            }
            if !finished {
                let problem = "the process did not finish, so the trace records that roctracer \
                               and HIP still held are missing";
                warn("trace records are missing", &path, problem);
            }
            let id = run.process(folder, pid, collisions) as usize;
            let process = &mut run.processes[id];
            if process.host.is_none() {
                (process.host, process.rank) = (Some(host), rank.or(process.rank));
                process.command = command;
            }
        }
        for (kind, mut warnings) in problems {
            let more = warnings.len().saturating_sub(MAX_WARNINGS);
            warnings.truncate(MAX_WARNINGS);
            warnings.extend((more > 0).then(|| format!("{kind} in {more} more processes")));
            run.warnings.extend(warnings);
        }
    }
}
