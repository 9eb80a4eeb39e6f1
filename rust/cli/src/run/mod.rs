//! `rocprof-rs run`: checks what a run needs and plans it; [`session`] then carries it out.

mod arguments;
pub mod backend;
mod collectors;
mod cpu;
mod defaults;
mod dry_run;
pub mod environment;
pub mod hsa;
pub mod installation;
mod listener;
mod name_lock;
mod open_mpi;
mod outputs;
mod presets;
pub mod probe;
mod program;
mod ranks;
mod raw;
pub mod rocprofv3;
pub mod sdk;
mod session;
pub mod signals;
mod single_run;
mod stdin;
mod when;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
pub use arguments::Arguments;
use collectors::Collectors;
use installation::Rocm;
use log::{debug, error, info, warn};
use outputs::{Outputs, ReportStatus};
use program::Program;
pub use program::quoted;
use rocprof_import::Sources;
use rocprof_input::Request;
use rocprof_input::plan::Requested;
use rocprof_input::survey::Survey;
use rocprof_launch::Rank;
use rocprof_launch::command::Launcher;
use rocprof_settings::tags::{self, Scope};
use session::Session;

use crate::logger;
use crate::terminal::print;

impl Arguments {
    pub fn execute(mut self) -> anyhow::Result<ExitCode> {
        signals::reset_sigchld();
        let _held = Rank::of_this_process().map(|_| logger::hold());
        self.adopt_rocprofv3()?;
        if self.list_basic || self.list_derived {
            return installation::require_our_libraries().and_then(|()| self.list());
        }
        if self.merge_traces {
            return self.merge();
        }
        installation::require_our_libraries()?;
        let requested = self.requested()?;
        requested.common.warnings.iter().for_each(|warning| warn!("{warning}"));
        let program = match self.command.first() {
            None if self.dry_run => None,
            None => bail!("no program is named; put -- between the counters and the program"),
            Some(name) => match Program::find(&self.command, self.cmd_qts == Some(false)) {
                Ok(program) => Some(program),
                Err(error) => {
                    error!("cannot run {}: {error}", quoted(name));
                    return Ok(program::failure_status(&error).into());
                }
            },
        };
        let launcher = program.as_ref().and_then(|program| program.launcher);
        ensure!(
            launcher != Some(Launcher::Sbatch),
            "sbatch ends before its job begins; put 'rocprof-rs run' inside the batch script"
        );
        let is_launcher = launcher.is_some();

        let mut collectors = Collectors::choose(&self, &requested)?;
        let survey = self.survey(&mut collectors, &requested, is_launcher)?;
        collectors.warnings(&self, &requested).iter().for_each(|warning| warn!("{warning}"));
        let requested = presets::add(&self.preset, requested, survey.as_ref())?;
        let rank = Rank::of_this_process().filter(|_| !is_launcher).map(Rank::or_with_address);
        debug!("launcher: {launcher:?}; rank: {rank:?}");
        let mut passes = self.plan(&requested, survey.as_ref(), rank.as_ref())?;
        // Without the tool library, further passes would run the program and collect nothing.
        if !collectors.has_dispatches() {
            passes.truncate(1);
        }
        let passes = self.single_run.apply(passes, is_launcher, !self.preset.is_empty())?;
        let has_foreign_plugin = collectors.tracer.as_ref().is_some_and(|it| it.plugin.is_none());
        self.when.check(passes.len(), has_foreign_plugin)?;
        self.warn_about_ranks(rank.as_ref(), is_launcher, passes.len());
        let outputs = Outputs::new(&self, Some(&collectors), rank.as_ref());
        let session = Session { arguments: &self, collectors, passes, outputs, rank, is_launcher };
        match program.filter(|_| !self.dry_run) {
            Some(program) => session.run(program),
            None => print(&dry_run::text(&session, &survey.unwrap_or_default().gpus))
                .map(|()| ExitCode::SUCCESS),
        }
    }

    fn survey(
        &self,
        collectors: &mut Collectors,
        requested: &Requested,
        is_launcher: bool,
    ) -> anyhow::Result<Option<Survey>> {
        if self.no_check {
            return Ok(None);
        }
        match collectors.check(requested.has_counters() || !self.preset.is_empty()) {
            Err(error) if is_launcher && error.is::<probe::NoGpu>() => {
                let consequence = if requested.has_counters() {
                    ", and counters are neither checked nor split"
                } else {
                    ""
                };
                warn!(
                    "this machine has no usable GPU, so the ranks must run on others{consequence}"
                );
                Ok(None)
            }
            Err(error) if self.is_default() => {
                defaults::keep_what_loads(collectors, error).map(|()| None)
            }
            checked => checked,
        }
    }

    fn plan(
        &self,
        requested: &Requested,
        survey: Option<&Survey>,
        rank: Option<&Rank>,
    ) -> anyhow::Result<Vec<Request>> {
        let plan = requested.plan(survey).or_else(|errors| {
            errors.iter().for_each(|error| error!("{error}"));
            bail!("nothing was run; 'rocprof-rs counters WORD' searches the counters")
        })?;
        if self.pack || !self.preset.is_empty() || rank.is_some_and(|rank| rank.number > 0) {
            return Ok(plan.passes);
        }
        plan.notes.iter().for_each(|note| info!("{note}"));
        if survey.is_some() && self.input().is_some() && plan.passes.len() > 1 {
            let (now, packed) = (plan.passes.len(), requested.merged().plan(survey));
            if let Some(fewer) = packed.ok().map(|plan| plan.passes.len()).filter(|&n| n < now) {
                info!("with --pack, these {now} passes would be {fewer}");
            }
        }
        Ok(plan.passes)
    }

    fn warn_about_ranks(&self, rank: Option<&Rank>, is_launcher: bool, passes: usize) {
        if passes > 1 && rank.is_some_and(|rank| rank.number == 0) {
            warn!(
                "each rank runs the program once for each pass, and a second MPI_Init in one \
                 launch fails, in Open MPI at least; 'rocprof-rs run mpirun ...' launches each afresh"
            );
        }
        let mut folders = self.data_dir.iter().chain(&self.temp_dir);
        if is_launcher && folders.any(|folder| tags::scope(folder) > Scope::Job) {
            warn!(
                "the launcher's ranks share one raw folder, so its tags are those of this process"
            );
        }
    }

    fn list(&self) -> anyhow::Result<ExitCode> {
        let rocm = Rocm::find()?;
        let variables = self.backend.checked_variables(&rocm, self.metrics.as_deref())?;
        for (_, kind) in [(self.list_basic, "b"), (self.list_derived, "d")].iter().filter(|k| k.0) {
            print(&probe::listing(&rocm, variables.clone(), kind)?)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn merge(&self) -> anyhow::Result<ExitCode> {
        let mut raw: Vec<PathBuf> = self.command.iter().map(Into::into).collect();
        raw.extend(raw.is_empty().then(|| ".".into()));
        // When merging, a folder without raw files is an error. After a run, it is a rank that used
        // no GPU.
        Sources::find(&raw)?;
        let report_status = Outputs::new(self, None, None).write(&raw);
        Ok(if report_status == ReportStatus::Failed {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}
