//! The names of a run's outputs, and the reports that write them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use log::{error, info, warn};
use rocprof_guest::identity::inherited;
use rocprof_import::Sources;
use rocprof_launch::Rank;
use rocprof_report::ENDINGS;
use rocprof_settings::tags::{self, Scope};

use super::collectors::Collectors;
use super::name_lock::NameLock;
use super::raw::{self, RawFolder};
use super::{Arguments, cpu};
use crate::logger::STATUS;
use crate::report::{Job, Outcome, Output, Style, names_dataset};

/// What `rocprof --stats` and its traces write beside the CSV.
const STATISTICS: [Output; 4] = [Output::Stats, Output::Db, Output::Json, Output::Sysinfo];

/// A program may write a file of one of these names too. Ours have this text
/// within this many bytes.
const SIGNATURES: [(&str, &str, u64); 3] = [
    (".csv", "Index,KernelName", 32),
    (".json", "traceEvents", 32),
    (".html", "</title>\n<link rel=icon href=data:,>\n<style>", 8192),
];

/// With a name for each process, the files of this many processes are listed.
const MAX_LISTED_NAMES: usize = 4;

/// The result of writing a report, ordered from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportStatus {
    Clean,
    /// The raw files gave warnings.
    HadWarnings,
    Failed,
}

#[derive(Clone)]
pub struct Outputs {
    /// The output name without a suffix, with the tags expanded for this process.
    pub stem: PathBuf,
    /// Whether the name differs between machines, ranks or processes.
    pub scope: Scope,
    pub formats: Vec<Output>,
    template: OsString,
    process: tags::Process,
    top: u32,
    /// Whether a summary is printed when the files are written.
    has_summary: bool,
    rename_kernels: bool,
    /// Whether another rank names its files, which differ from these only by the rank.
    is_later_rank: bool,
    expects_traced_times: bool,
}

impl Outputs {
    /// `collectors` is `None` if the raw files are those of earlier runs.
    pub fn new(
        arguments: &Arguments,
        collectors: Option<&Collectors>,
        rank: Option<&Rank>,
    ) -> Self {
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
        // Scripts expect the same names from MPICH's ranks if rocprof's options are used.
        let has_v1_options = !arguments.is_default() && !arguments.rocprofv3.is_used();
        let is_alone =
            |rank: &Rank| rank.launch_id.is_none() || rank.is_id_an_address && has_v1_options;
        if rank.is_some_and(is_alone) && tags::scope(&template) < Scope::Rank {
            template.push(".rank%rank%");
        }
        let scope = tags::scope(&template);
        let is_later_rank = scope >= Scope::Rank && rank.is_some_and(|rank| rank.number > 0);
        Self {
            stem: process.expand(&template),
            scope,
            formats: formats(arguments, collectors),
            is_later_rank,
            expects_traced_times: collectors.is_some_and(|it| it.takes_times_from_trace(arguments)),
            template,
            process,
            top: arguments.top,
            has_summary: !is_later_rank,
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
        let top = if self.has_summary { self.top } else { 0 };
        self.report(raw, &self.stem, self.formats.clone(), top, !self.is_later_rank)
    }

    /// Writes the reports of the processes that this command has started.
    pub fn write_own(&self, raw: &RawFolder) -> ReportStatus {
        match self.scope {
            Scope::Job => self.write(std::slice::from_ref(&raw.folder)),
            _ => self.write_by_process(&raw.passes),
        }
    }

    pub fn without_summary(&self) -> Self {
        Self { has_summary: false, ..self.clone() }
    }

    /// Prints the summary of these raw folders, and writes no file.
    pub fn summarize(&self, raw: &[PathBuf]) -> ReportStatus {
        match self.top {
            0 => ReportStatus::Clean,
            top => self.report(raw, &self.stem, vec![], top, false),
        }
    }

    /// Writes a report for each name that the tags expand to, and prints one summary of all
    /// processes.
    fn write_by_process(&self, passes: &[PathBuf]) -> ReportStatus {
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
        let listed = if self.is_later_rank { 0 } else { MAX_LISTED_NAMES };
        let statuses = (files.iter().enumerate())
            .map(|(at, (stem, raw))| self.report(raw, stem, self.formats.clone(), 0, at < listed));
        let worst = statuses.max().unwrap_or(ReportStatus::Clean);
        if listed > 0 && files.len() > listed && worst != ReportStatus::Failed {
            info!(target: STATUS, "wrote the same files under {} more names", files.len() - listed);
        }
        if self.has_summary { worst.max(self.summarize(passes)) } else { worst }
    }

    fn report(
        &self,
        raw: &[PathBuf],
        stem: &Path,
        mut outputs: Vec<Output>,
        top: u32,
        lists_files: bool,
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
                style: Style::Run { lists_files, expects_traced_times: self.expects_traced_times },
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

fn formats(arguments: &Arguments, collectors: Option<&Collectors>) -> Vec<Output> {
    let has_statistics = arguments.stats || collectors.is_none_or(|it| it.has_trace());
    let implied: &[_] = match arguments.is_default() {
        true if collectors.is_some_and(|it| !it.has_dispatches()) => &[Output::Stats, Output::Html],
        true => &[Output::Gpus, Output::Html],
        false if !has_statistics => &[],
        false if arguments.rocprofv3.names_formats() => &[Output::Stats],
        false => &STATISTICS,
    };
    let gpus = (!arguments.preset.is_empty()).then_some(&Output::Gpus);
    let mut formats = vec![Output::Csv];
    for format in implied.iter().chain(gpus).chain(&arguments.format) {
        formats.extend((!formats.contains(format)).then_some(format));
    }
    formats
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
    let foreign = |(suffix, signature, length)| {
        let path = Some(with_suffix(stem, suffix)).filter(|path| path.is_file())?;
        let mut start = Vec::new();
        File::open(&path).ok()?.take(length).read_to_end(&mut start).ok()?;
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
