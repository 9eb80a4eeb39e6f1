//! Recovers the region library's killed processes, before their folder is read.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use log::{error, info, warn};
use rocprof_import::{CPU_FOLDER, Sources};
use rocprof_model::Run;
use rocprof_profile::recover::{self, Unfinished};

use crate::logger::STATUS;
use crate::progress::Bar;

/// The number of open regions that a message names.
const MAX_NAMED_REGIONS: usize = 5;

/// Writes the results of the processes under `folder` that ended without doing so. Returns whether
/// that succeeded for all, or `None` if there are no such processes.
pub fn folder(folder: &Path) -> Option<bool> {
    let found = Some(recover::find(folder)).filter(|found| !found.is_empty())?;
    found.errors.iter().for_each(|error| error!("{error}"));
    for mut process in found.running {
        // The samples of a process under `run` are only in its journal, even after `control flush`.
        let is_of_run = process.folder().parent().is_some_and(|it| it.ends_with(CPU_FOLDER));
        if is_of_run && process.make_snapshot() {
            let errors = process.recover().errors;
            errors.iter().for_each(|text| warn!("{}, which still runs: {text}", process.name()));
        } else {
            warn!("{} still runs, so its files are left alone", process.name());
        }
    }
    let failures = found.ended.iter().filter(|process| !recover_process(process)).count();
    Some(failures == 0 && found.errors.is_empty())
}

/// Whether [`folder`] would have a process to recover, or an error to report.
pub fn is_needed(input: &Path) -> bool {
    let found = input.is_dir().then(|| recover::find(input));
    found.is_some_and(|found| !found.ended.is_empty() || !found.errors.is_empty())
}

fn recover_process(process: &Unfinished) -> bool {
    let (name, outcome) = (process.name(), process.recover());
    let open = &outcome.open_regions;
    let mut names: Vec<_> =
        open.iter().take(MAX_NAMED_REGIONS).map(|name| format!("'{name}'")).collect();
    names.extend((open.len() > MAX_NAMED_REGIONS).then(|| "...".into()));
    let detail = match open.len() {
        0 => String::new(),
        count => format!("; regions still open end there: {count} ({})", names.join(", ")),
    };
    if process.may_run() {
        info!("{name} has stopped without writing its results{detail}");
        let kept = "its journals and its own trace stay, since it may only be suspended";
        info!("{name}: {kept}");
    } else {
        info!("{name} ended without writing its results{detail}");
    }
    outcome.warnings.iter().for_each(|text| warn!("{name}: {text}"));
    outcome.errors.iter().for_each(|text| error!("{name}: {text}"));
    outcome.written.iter().for_each(|path| info!(target: STATUS, "wrote: {}", path.display()));
    outcome.errors.is_empty()
}

/// Reads a run whole, after recovering its killed processes.
pub fn and_read(inputs: &[PathBuf]) -> anyhow::Result<Run> {
    for path in inputs {
        let has_failed = path.is_dir() && folder(path) == Some(false);
        ensure!(!has_failed, "{}: not all killed processes could be recovered", path.display());
    }
    Ok(rocprof_import::read(Sources::find(inputs)?, &Bar::new())?)
}
