//! The names of a run's outputs, and the reports that write them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use log::{error, warn};
use rocprof_guest::identity::inherited;
use rocprof_import::Sources;
use rocprof_launch::Rank;
use rocprof_report::ENDINGS;
use rocprof_settings::tags::{self, Scope};

use super::name_lock::NameLock;
use super::{Arguments, cpu, raw};
use crate::report::{Job, Outcome, Output, names_dataset};

/// What `rocprof --stats` and its traces write beside the CSV.
const STATISTICS: [Output; 4] = [Output::Stats, Output::Db, Output::Json, Output::Sysinfo];

/// A program may write a `results.csv` or `results.json` too. Ours have this text near their start.
const SIGNATURES: [(&str, &str); 2] = [(".csv", "Index,KernelName"), (".json", "traceEvents")];

/// The result of writing a report, ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportStatus {
    Clean,
    /// The raw files gave warnings.
    HadWarnings,
    Failed,
}

pub struct Outputs {
    /// The output name without a suffix, with the tags expanded for this process.
    pub stem: PathBuf,
    /// Whether the name differs between machines, ranks or processes.
    pub scope: Scope,
    pub formats: Vec<Output>,
    template: OsString,
    process: tags::Process,
    top: u32,
    rename_kernels: bool,
}

impl Outputs {
    pub fn new(arguments: &Arguments, has_statistics: bool, rank: Option<&Rank>) -> Self {
        let process = tags::Process::launching(&arguments.command);
        let given = arguments.output.as_ref().map(|name| {
            let mut name = PathBuf::from(name);
            if !arguments.merge_traces && names_dataset(&name, &arguments.format) {
                name.set_extension("");
            } else if arguments.merge_traces || name.as_os_str().as_encoded_bytes().ends_with(b"/")
            {
                name.push("results");
            } else if name.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("csv")) {
                name.set_extension("");
            }
            name.into_os_string()
        });
        let default = arguments.input().and_then(Path::file_stem).unwrap_or("results".as_ref());
        let mut template = given.unwrap_or(default.into());
        // Without a launch id the ranks cannot find each other, so each needs a different name.
        if rank.is_some_and(|rank| rank.launch_id.is_none()) && tags::scope(&template) < Scope::Rank
        {
            template.push(".rank%rank%");
        }
        let scope = tags::scope(&template);
        let is_later_rank = scope >= Scope::Rank && rank.is_some_and(|rank| rank.number > 0);
        let statistics = STATISTICS.into_iter().filter(|_| has_statistics);
        Self {
            stem: process.expand(&template),
            scope,
            formats: [Output::Csv]
                .into_iter()
                .chain(statistics)
                .chain((!arguments.preset.is_empty()).then_some(Output::Gpus))
                .chain(arguments.format.clone())
                .collect(),
            template,
            process,
            top: if is_later_rank { 0 } else { arguments.top },
            rename_kernels: arguments.roctx_rename || inherited("ROCP_RENAME_KERNEL").is_some(),
        }
    }

    /// The folder that all processes' outputs are in or below.
    pub fn shared_folder(&self) -> PathBuf {
        let mut folders = Path::new(&self.template).ancestors().skip(1);
        let shared = folders.find(|folder| tags::scope(folder) == Scope::Job);
        Path::new(".").join(self.process.expand(shared.unwrap_or(Path::new(""))))
    }

    /// Checks that the outputs can be written, so that a long job does not fail at its end.
    pub fn check_folder(&self) -> anyhow::Result<()> {
        let folder = self.shared_folder();
        (fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).map(drop))
            .with_context(|| format!("cannot write the outputs into {}", folder.display()))
    }

    /// Locks the output name. If another run holds it, switches to `NAME_2`, `NAME_3` and so on.
    pub fn lock_name(&mut self) -> NameLock {
        let (template, wanted) = (PathBuf::from(&self.template), self.stem.clone());
        let lock = (1..).find_map(|number| {
            self.template = raw::numbered(&template, number).into();
            self.stem = self.process.expand(&self.template);
            NameLock::acquire(&self.shared_folder(), &self.stem)
        });
        if self.stem != wanted {
            let (wanted, stem) = (wanted.display(), self.stem.display());
            warn!("another run is using {wanted}.*, so this one writes {stem}.*");
        }
        lock.expect("the numbers never run out")
    }

    /// Removes an earlier run's CSV, as rocprof does. Otherwise, if this run is killed, a script
    /// would read stale results.
    pub fn remove_stale_csv(&self) {
        let csv = with_suffix(&self.stem, ".csv");
        if csv.symlink_metadata().is_ok_and(|found| found.is_file())
            && !foreign_files(&self.stem).contains(&csv)
        {
            let _ = fs::remove_file(csv);
        }
    }

    /// Writes one report that covers these raw folders or files.
    pub fn write(&self, raw: &[PathBuf]) -> ReportStatus {
        self.report(raw, &self.stem, self.formats.clone(), self.top)
    }

    /// Writes a report for each name that the tags expand to, and prints one summary of all
    /// processes.
    pub fn write_by_process(&self, passes: &[PathBuf]) -> ReportStatus {
        let mut files = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
        // A pid changes from pass to pass, so a rank's nth process keeps the name of its first.
        let mut names = BTreeMap::new();
        for pass in passes {
            let mut counts = BTreeMap::new();
            let cpu_folders = cpu::process_folders(pass);
            for (number, mut found) in raw::processes(pass) {
                let mut process = self.process.clone();
                let unknown = (process.host_name, number as u32, process.rank);
                let pid;
                (process.host_name, pid, process.rank) = found.identity.unwrap_or(unknown);
                let is_own = |it: &&(_, String, u32)| (&it.1, it.2) == (&process.host_name, pid);
                found.files.extend(cpu_folders.iter().find(is_own).map(|it| it.0.clone()));
                process.pid = Some(pid);
                let nth = *counts.entry(process.rank).and_modify(|n| *n += 1).or_insert(0);
                let name =
                    names.entry((process.rank, nth)).or_insert(process.expand(&self.template));
                files.entry(name.clone()).or_default().extend(found.files);
            }
        }
        files.retain(|_, files| !files.is_empty());
        if files.is_empty() {
            return self.write(passes);
        }
        let statuses =
            files.iter().map(|(stem, raw)| self.report(raw, stem, self.formats.clone(), 0));
        let worst = statuses.max().unwrap_or(ReportStatus::Clean);
        if self.top == 0 {
            worst
        } else {
            worst.max(self.report(passes, &self.stem, vec![], self.top))
        }
    }

    fn report(
        &self,
        raw: &[PathBuf],
        stem: &Path,
        mut outputs: Vec<Output>,
        top: u32,
    ) -> ReportStatus {
        let earlier = if outputs.is_empty() { vec![] } else { existing(stem) };
        let foreign_files = if outputs.is_empty() { vec![] } else { foreign_files(stem) };
        let backup = |path: &Path| with_suffix(path, &format!(".{}.bak", std::process::id()));
        let folder = stem.parent().filter(|_| !outputs.is_empty());
        // If this fails, writing the report fails too and prints the error.
        let _ = folder.map(fs::create_dir_all);
        let outcome = sources(raw).and_then(|(sources, has_records)| {
            for path in &foreign_files {
                fs::copy(path, backup(path))
                    .with_context(|| format!("cannot keep a copy of {}", path.display()))?;
            }
            if outputs.contains(&Output::All) {
                outputs.extend(Output::all());
            }
            outputs.retain(|output| !matches!(output, Output::All | Output::Summary));
            outputs.extend((top > 0 && has_records).then_some(Output::Summary));
            let (stem, rename_kernels) = (stem.into(), self.rename_kernels);
            Job {
                sources,
                stem,
                outputs,
                top,
                rename_kernels,
                is_tblextr: false,
                share: None,
                selection: Default::default(),
            }
            .outcome()
        });
        let mut stale = existing(stem);
        stale.retain(|file| earlier.contains(file));
        for path in &foreign_files {
            if let Some(at) = stale.iter().position(|(untouched, _)| untouched == path) {
                stale.remove(at);
                let _ = fs::remove_file(backup(path));
            } else {
                let (backup, path) = (backup(path), path.display());
                warn!("{path} was not a profile, and was saved as {}", backup.display());
            }
        }
        let stale: Vec<_> = stale.iter().map(|(path, _)| path.display().to_string()).collect();
        if !stale.is_empty() {
            warn!("left from an earlier run: {}", stale.join(", "));
        }
        match outcome.inspect_err(|error| error!("{error:#}")) {
            Ok(Outcome { written: true, read_cleanly: true }) => ReportStatus::Clean,
            Ok(Outcome { written: true, .. }) => ReportStatus::HadWarnings,
            _ => ReportStatus::Failed,
        }
    }
}

/// Skips ranks that never used a GPU. If none did, the outputs are empty, as rocprof's are. Also
/// returns whether there are any records.
fn sources(raw: &[PathBuf]) -> anyhow::Result<(Sources, bool)> {
    let is_empty = |path: &PathBuf| {
        matches!(
            Sources::find(std::slice::from_ref(path)),
            Err(rocprof_import::Error::NoRawFiles(_))
        )
    };
    let with_records: Vec<_> = raw.iter().filter(|path| !is_empty(path)).cloned().collect();
    if with_records.is_empty() {
        warn!("no process used a GPU through ROCm's runtime");
        return Ok((Sources::of_tblextr(&raw[..raw.len().min(1)], true)?, false));
    }
    Ok((Sources::find(&with_records)?, true))
}

fn with_suffix(stem: &Path, suffix: &str) -> PathBuf {
    let mut name = stem.to_owned();
    name.as_mut_os_string().push(suffix);
    name
}

/// Existing files that have an output's name but were not written by a profiler.
fn foreign_files(stem: &Path) -> Vec<PathBuf> {
    let foreign = |(suffix, signature)| {
        let path = Some(with_suffix(stem, suffix)).filter(|path| path.is_file())?;
        let mut start = Vec::new();
        File::open(&path).ok()?.take(32).read_to_end(&mut start).ok()?;
        let start = String::from_utf8_lossy(&start).replace('"', "");
        (!start.is_empty() && !start.contains(signature)).then_some(path)
    };
    SIGNATURES.into_iter().filter_map(foreign).collect()
}

/// The existing outputs of this name, each with its inode and modification time.
fn existing(stem: &Path) -> Vec<(PathBuf, (u64, i64, i64))> {
    let state = |path: PathBuf| {
        let found = path.metadata().ok()?;
        Some((path, (found.ino(), found.mtime(), found.mtime_nsec())))
    };
    ENDINGS.into_iter().filter_map(|suffix| state(with_suffix(stem, suffix))).collect()
}
