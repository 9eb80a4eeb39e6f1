//! A planned run, from its first pass to its report.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use log::{Level, debug, error, log, log_enabled, warn};
use rocprof_guest::logging::once::{self, Once};
use rocprof_input::Request;
use rocprof_launch::Rank;
use rocprof_launch::command::Launcher;
use rocprof_launch::variables::job_has_several_machines;
use rocprof_settings::tags;

use super::collectors::Collectors;
use super::environment::Variables;
use super::outputs::{Outputs, ReportStatus};
use super::program::{self, Program, quoted};
use super::ranks::Ranks;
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
        let join = |rank| Ranks::join(rank, &self.outputs, &raw).transpose();
        let ranks = self.rank.as_ref().filter(|_| reports).and_then(join).transpose()?;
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
        let name_folder = |level| {
            let hint = format!("rocprof-rs report {}", quoted(&raw.root));
            log!(level, "the raw files stay in {}; to read them: {hint}", raw.root.display());
        };
        // After a clean run, the findings and the page come last.
        let has_named_folder = ran_cleanly && self.keeps_raw_files();
        if has_named_folder {
            name_folder(self.common_level());
        }
        let report_status = match ranks {
            Some(ranks) => ranks.report(&self.outputs, &raw),
            None => reports.then(|| self.outputs.write_own(&raw)),
        };
        drop(lock);
        let is_clean = ran_cleanly && report_status.is_none_or(|it| it == ReportStatus::Clean);
        if is_clean && !self.keeps_raw_files() {
            if let Err(error) = fs::remove_dir_all(&raw.root) {
                warn!("cannot remove {}: {error}", raw.root.display());
            }
        } else if !has_named_folder {
            name_folder(Level::Info);
        }
        if status.success() && report_status == Some(ReportStatus::Failed) {
            return Ok(ExitCode::FAILURE);
        }
        Ok(signals::exit_like(status))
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
        let (input, folder) = raw.add_pass(&pass.to_xml(), self.arguments.may_have_counters())?;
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
