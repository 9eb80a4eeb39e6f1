//! `rocprof-rs tblextr`: the arguments and variables that the `rocprof` script gives `tblextr.py`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::bail;
use log::{info, warn};
use rocprof_guest::identity::inherited;
use rocprof_import::Sources;

use crate::report::{DEFAULT_TOP, Job, Outcome, Output, Style};

#[derive(clap::Args)]
pub struct Arguments {
    /// Further outputs, as in `report --format`.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    also: Vec<Output>,
    /// The path of tblextr.py, which is ignored.
    script: PathBuf,
    /// NAME.csv for the counters alone, or NAME.db for all of tblextr.py's outputs.
    output: PathBuf,
    /// The results.txt of each pass, or a folder of traces.
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let session = inherited("ROCPROFILER_SESS").map(PathBuf::from);
        let session = session.filter(|folder| self.inputs.iter().all(|it| it.starts_with(folder)));
        let outcome = self.into_job().and_then(Job::outcome);
        if matches!(outcome, Ok(Outcome { written: true, .. })) {
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(folder) = session {
            keep(&folder);
        }
        outcome.map(|_| ExitCode::FAILURE)
    }

    fn into_job(self) -> anyhow::Result<Job> {
        let mut outputs = match self.output.extension().and_then(|ending| ending.to_str()) {
            Some("csv") => vec![Output::Csv],
            Some("db") => {
                vec![Output::Csv, Output::Stats, Output::Db, Output::Json, Output::Sysinfo]
            }
            _ => bail!("the output {} must end in .csv or .db", self.output.display()),
        };
        outputs.extend(self.also);
        let merge_pids = inherited("ROCP_MERGE_PIDS").is_some();
        Ok(Job {
            sources: Sources::of_tblextr(&self.inputs, merge_pids)?,
            stem: self.output.with_extension(""),
            outputs,
            top: DEFAULT_TOP,
            rename_kernels: env::var_os("ROCP_RENAME_KERNEL").is_some(),
            style: Style::Tblextr,
            share: None,
            selection: Default::default(),
        })
    }
}

/// The script deletes its raw folder even after a failure, so the folder gets another name.
fn keep(folder: &Path) {
    let mut kept = folder.as_os_str().to_owned();
    kept.push("_kept");
    match fs::rename(folder, &kept) {
        Ok(()) => info!("the raw files are kept in {}", kept.display()),
        Err(cause) => warn!("cannot keep {}: {cause}", folder.display()),
    }
}
