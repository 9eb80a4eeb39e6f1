//! A planned run, from its first pass to its report.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs, io};

use anyhow::Context;
use log::{Level, debug, error, info, log, log_enabled, warn};
use rocprof_guest::logging::once::{self, Once};
use rocprof_input::Request;
use rocprof_launch::command::Launcher;
use rocprof_launch::variables::job_has_several_machines;
use rocprof_launch::{Rank, RankGroup};
use rocprof_settings::tags::{self, Scope};

use super::collectors::Collectors;
use super::environment::Variables;
use super::outputs::{Outputs, ReportStatus};
use super::program::{self, Program, quoted};
use super::raw::{self, RawFolder};
use super::signals::{self, LivenessPipe, Supervisor};
use super::{Arguments, backend, open_mpi};
use crate::logger::{self, STATUS};

pub struct Session<'a> {
    pub arguments: &'a Arguments,
    pub collectors: Collectors,
    pub passes: Vec<Request>,
    pub outputs: Outputs,
    pub rank: Option<Rank>,
    pub is_launcher: bool,
}

impl Session<'_> {
    /// The folder in which the raw folder is created. Ranks write beside the outputs, because
    /// machines do not share `/tmp`.
    pub fn raw_parent(&self) -> PathBuf {
        match self.arguments.data_dir.as_ref().or(self.arguments.temp_dir.as_ref()) {
            Some(folder) => tags::Process::launching(&self.arguments.command).expand(folder),
            None if self.is_launcher || job_has_several_machines() || self.keeps_raw_files() => {
                self.outputs.shared_folder()
            }
            None => env::temp_dir(),
        }
    }

    /// Whether the raw files are kept even after a clean run. No output contains the thread traces,
    /// and the last rank needs the other ranks' files.
    pub fn keeps_raw_files(&self) -> bool {
        let Arguments { data_dir, temp_dir, no_report, .. } = self.arguments;
        data_dir.is_some() && data_dir != temp_dir
            || *no_report
            || self.rank.is_some()
            || self.passes[0].trace.is_some()
    }

    /// The variables of a pass, except for the paths of its files.
    pub fn variables(&self, is_first: bool) -> Variables {
        let mut variables = Variables::for_pass(self.arguments, &self.collectors, is_first);
        // With rocprof's options, one process still prints rocprof's banners, which scripts read.
        let has_ranks = self.is_launcher || self.rank.is_some();
        let is_quiet =
            has_ranks || self.arguments.is_default() || self.arguments.rocprofv3.is_used();
        if is_quiet && !log_enabled!(Level::Debug) {
            variables.quieten(&self.collectors);
        }
        variables
    }

    /// The level of messages that every rank has in common. By default only rank 0 prints them.
    fn common_level(&self) -> Level {
        if self.rank.as_ref().is_none_or(|rank| rank.number == 0) {
            Level::Info
        } else {
            Level::Debug
        }
    }

    pub fn run(mut self, mut program: Program) -> anyhow::Result<ExitCode> {
        let reports = !self.arguments.no_report;
        if reports {
            self.outputs.check_folder()?;
        }
        let mut supervisor = Supervisor::new();
        // Ranks take no lock. They keep their raw files, so another launch cannot destroy their
        // results.
        let lock = (reports && self.rank.is_none()).then(|| self.outputs.lock_name());
        let mut raw = RawFolder::create(&self.raw_parent(), self.rank.as_ref())?;
        logger::release(self.rank.as_ref().map(|_| Once::new(raw.warnings(), &raw.folder)));
        let group = self.join_group(&raw)?;
        log!(target: STATUS, self.common_level(), "raw files: {}", raw.root.display());
        log!(target: STATUS, self.common_level(), "back end: {}", backend::name(self.collectors.backend()));
        if reports {
            self.outputs.remove_stale_csv();
        }

        let status = self.run_passes(&mut program, &mut raw, &mut supervisor);
        let status = status.unwrap_or_else(|error| {
            error!("{error:#}");
            ExitStatus::from_raw(1 << 8)
        });
        let was_stopped = supervisor.stop_signal().is_some();
        supervisor.release();

        raw.passes.iter().take(1).for_each(|first| self.arguments.cpu.complete(first));
        let passes_agree = passes_agree(&raw);
        let ran_cleanly =
            status.success() && !was_stopped && passes_agree && !raw.is_in_use && !raw.has_errors();
        let say_where = |level| {
            let hint = format!("rocprof-rs report {}", quoted(&raw.root));
            log!(level, "the raw files stay in {}; to read them: {hint}", raw.root.display());
        };
        // After a clean run, the findings and the page come last.
        let has_said = ran_cleanly && self.keeps_raw_files();
        if has_said {
            say_where(self.common_level());
        }
        let report_status = if reports { self.report(&raw, group) } else { None };
        drop(lock);
        let is_clean = ran_cleanly && report_status.is_none_or(|it| it == ReportStatus::Clean);
        if is_clean && !self.keeps_raw_files() {
            if let Err(error) = fs::remove_dir_all(&raw.root) {
                warn!("cannot remove {}: {error}", raw.root.display());
            }
        } else if !has_said {
            say_where(Level::Info);
        }
        if status.success() && report_status == Some(ReportStatus::Failed) {
            return Ok(ExitCode::FAILURE);
        }
        Ok(signals::exit_like(status))
    }

    /// Joins the ranks that share this one's outputs, if there may be any. Each rank's data file
    /// holds the path of its raw folder.
    fn join_group(&self, raw: &RawFolder) -> anyhow::Result<Option<RankGroup>> {
        let Some(Rank { number, launch_id: Some(launch_id), .. }) = &self.rank else {
            return Ok(None);
        };
        if self.arguments.no_report || self.outputs.scope >= Scope::Rank {
            return Ok(None);
        }
        let stem = &self.outputs.stem;
        let mut name = stem.file_name().unwrap_or_default().to_owned();
        name.push(".ranks");
        let first = stem.with_file_name(format!("{}{launch_id}", raw::PREFIX)).join(name);
        let join = || {
            let group = RankGroup::join(*number, "path", |run| raw::numbered(&first, run))?;
            fs::write(group.data_file(*number), raw.folder.as_os_str().as_bytes())?;
            io::Result::Ok(Some(group))
        };
        join().with_context(|| format!("cannot write beside {}", stem.display()))
    }

    /// Returns the signal that ended the run, or else the first failing status.
    fn run_passes(
        &self,
        program: &mut Program,
        raw: &mut RawFolder,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<ExitStatus> {
        let (count, mut first_failure) = (self.passes.len(), None);
        let mut is_fatal = false;
        for (pass, number) in self.passes.iter().zip(1..) {
            // If the program died of a signal, that status is more useful than the signal that we
            // got.
            let has_died =
                first_failure.is_some_and(|status: ExitStatus| status.signal().is_some());
            let stop = supervisor.stop_signal().filter(|_| !has_died).map(ExitStatus::from_raw);
            if is_fatal || stop.is_some() {
                warn!("stopped after {} of {count} passes", number - 1);
                first_failure = stop.or(first_failure);
                break;
            }
            if count > 1 {
                let counters = pass.counter_names(" ");
                log!(target: STATUS, self.common_level(), "pass {number} of {count}: {counters}");
            }
            let (mut command, folder) = self.prepare_pass(pass, program, raw)?;
            debug!("starting {command:?}");
            let liveness = LivenessPipe::attach(&mut command)?;
            let status = match supervisor.run(command) {
                Ok(status) => status,
                Err(error) => {
                    error!("cannot start the program, or its interpreter: {error}");
                    return Ok(ExitStatus::from_raw(
                        i32::from(program::failure_status(&error)) << 8,
                    ));
                }
            };
            if liveness.has_survivors() {
                warn!(
                    "the program left processes running, whose later records will be in the raw files only"
                );
                raw.is_in_use = true;
            }
            if !status.success() {
                let pass = if count > 1 { format!(" in pass {number}") } else { String::new() };
                warn!("the program ended with {status}{pass}");
                first_failure =
                    first_failure.filter(|_| status.signal().is_none()).or(Some(status));
                // A program that only fails its self-checks is still worth the remaining passes.
                let found = raw::processes(&folder).into_values();
                is_fatal = status.signal().is_some()
                    || found.flat_map(|process| process.files).next().is_none();
            }
        }
        Ok(first_failure.unwrap_or_default())
    }

    /// Creates the next pass's input and raw folder. Returns its command and that folder.
    fn prepare_pass(
        &self,
        pass: &Request,
        program: &mut Program,
        raw: &mut RawFolder,
    ) -> anyhow::Result<(Command, PathBuf)> {
        let is_first = raw.passes.is_empty();
        let Arguments { pmc, preset, .. } = self.arguments;
        let is_numbered = self.arguments.input().is_some() || !pmc.is_empty() || !preset.is_empty();
        let (input, folder) = raw.add_pass(&pass.to_xml(), is_numbered)?;
        let mut variables = self.variables(is_first);
        variables.set(once::FOLDER, raw.warnings());
        variables.set("ROCP_INPUT", &input);
        variables.set("ROCP_OUTPUT_DIR", &folder);
        variables.set("ROCPROFILER_SESS", &raw.folder);
        self.arguments.when.add_variables(&mut variables)?;
        if program.launcher == Some(Launcher::Mpirun) {
            open_mpi::export(&mut variables, &input.with_extension("exports"))?;
        }
        let mut command = program.command();
        variables.apply(&mut command);
        Ok((command, folder))
    }

    /// Returns `None` if another rank writes the report.
    fn report(&self, raw: &RawFolder, group: Option<RankGroup>) -> Option<ReportStatus> {
        match group {
            Some(group) => self.report_if_last(&group).unwrap_or_else(|error| {
                error!("cannot tell which ranks have finished: {error}");
                Some(ReportStatus::Failed)
            }),
            None if self.outputs.scope == Scope::Job => {
                Some(self.outputs.write(std::slice::from_ref(&raw.folder)))
            }
            None => Some(self.outputs.write_by_process(&raw.passes)),
        }
    }

    fn report_if_last(&self, group: &RankGroup) -> io::Result<Option<ReportStatus>> {
        let Some(mut ranks) = group.leave()? else { return Ok(None) };
        loop {
            let raw_folder =
                |&rank| Ok(OsString::from_vec(fs::read(group.data_file(rank))?).into());
            let report_status =
                self.report_on_ranks(ranks.iter().map(raw_folder).collect::<io::Result<_>>()?);
            // A late rank may have finished meanwhile, and we may have overwritten its report.
            let finished = group.finished_ranks()?;
            if finished == ranks {
                return Ok(Some(report_status));
            }
            ranks = finished;
        }
    }

    fn report_on_ranks(&self, raw_folders: Vec<PathBuf>) -> ReportStatus {
        let (present, absent): (Vec<_>, Vec<_>) =
            raw_folders.into_iter().partition(|folder| folder.is_dir());
        let size = self.rank.as_ref().and_then(|rank| rank.size);
        let of_size = size.map_or(String::new(), |size| format!(" of {size}"));
        info!("reporting on {}{of_size} ranks", present.len());
        let report_status = self.outputs.write(&present);
        let Some(first) = absent.first() else { return report_status };
        let (count, first) = (absent.len(), first.display());
        warn!("left out {count} ranks whose raw files this machine lacks, such as {first}");
        report_status.max(ReportStatus::HadWarnings)
    }
}

/// Warns of passes in which fewer processes dispatched kernels. That happens if the program resumes
/// from a cache or a checkpoint.
fn passes_agree(raw: &RawFolder) -> bool {
    let counts = raw.dispatching_processes();
    let max_count = counts.iter().copied().max().unwrap_or(0);
    let short: Vec<_> =
        counts.into_iter().zip(1..).filter(|&(count, _)| count < max_count).collect();
    for (count, pass) in &short {
        warn!(
            "pass {pass} has dispatches of only {count} of {max_count} processes, so counters are missing"
        );
    }
    short.is_empty()
}
