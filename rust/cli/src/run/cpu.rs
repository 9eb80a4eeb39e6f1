//! `--sample`, `--mpi` and `--regions`, for which a run preloads the region library.
//!
//! Each process writes into a folder of its own inside the first pass's, where the reader joins its
//! records with rocprof's.

use std::fs;
use std::path::{Path, PathBuf};

use log::{debug, error, warn};
use rocprof_import::CPU_FOLDER;
use rocprof_launch::Rank;
use rocprof_profile::recover;
use serde_json::Value;

use super::environment::Variables;

/// It exports the names of omnitrace and of rocprof-sys, and loads `librocprof-regions.so`.
pub const LIBRARY: &str = "libomnitrace-user.so.1.11";

const HEADING: &str = "The CPU's side, on the same timeline";
/// Most kernels check CPU timers at least this often.
const DEFAULT_HERTZ: u32 = 250;

/// The settings on which the reader depends. They have the prefix and the names that win over a
/// user's variables and configuration files.
const FIXED_SETTINGS: [(&str, &str); 19] = [
    ("ENABLED", "on"),
    // roctracer's tool already records HIP's calls, the GPU's work and roctx's ranges.
    ("USE_ROCM", "off"),
    ("PROFILE", "off"),
    ("CRITICAL_TRACE", "off"),
    ("VERBOSE", "-1"),
    ("OUTPUT_PREFIX", "cpu-"),
    ("TIME_OUTPUT", "off"),
    ("PERFETTO_FILE", "perfetto-trace.proto"),
    ("PERFETTO_BACKEND", "inprocess"),
    ("PERFETTO_ANNOTATIONS", "on"),
    ("FILE_OUTPUT", "on"),
    ("TEXT_OUTPUT", "off"),
    ("JSON_OUTPUT", "off"),
    ("TREE_OUTPUT", "on"),
    ("FLAMEGRAPH_OUTPUT", "off"),
    ("COUT_OUTPUT", "off"),
    ("FLAT_SAMPLING", "off"),
    ("TIMELINE_SAMPLING", "off"),
    ("COLLAPSE_PROCESSES", "off"),
];

#[derive(clap::Args)]
pub struct CpuOptions {
    /// Sample the call stacks of all threads, running or waiting, with Python's frames.
    #[arg(long, help_heading = HEADING)]
    sample: bool,
    /// Samples for each second of a thread's CPU time. It implies --sample [default: 250]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=1000),
          help_heading = HEADING)]
    sample_rate: Option<u32>,
    /// Trace MPI calls, also those of mpi4py.
    #[arg(long, help_heading = HEADING)]
    mpi: bool,
    /// Trace the regions of omnitrace's, rocprof-sys's and our API. --sample and --mpi imply it.
    #[arg(long, help_heading = HEADING)]
    regions: bool,
}

impl CpuOptions {
    /// Whether the run needs the region library.
    pub fn any(&self) -> bool {
        self.hertz().is_some() || self.mpi || self.regions
    }

    fn hertz(&self) -> Option<u32> {
        self.sample_rate.or(self.sample.then_some(DEFAULT_HERTZ))
    }

    /// Gives the library its settings. It records only in the first pass. In later ones, a program
    /// that is linked with it would otherwise write its usual files.
    pub fn add_settings(&self, variables: &mut Variables, is_first: bool) {
        let mut set = |name: &str, value: &str| variables.set(&format!("ROCPROFSYS_{name}"), value);
        FIXED_SETTINGS.into_iter().for_each(|(name, value)| set(name, value));
        // The pass's folder comes through a variable, so that a `%` in its path starts no tag.
        set("OUTPUT_PATH", &format!("%env{{ROCP_OUTPUT_DIR}}%/{CPU_FOLDER}/%hostname%-%pid%"));
        let hertz = self.hertz();
        for (name, is_on) in
            [("TRACE", true), ("USE_SAMPLING", hertz.is_some()), ("USE_MPIP", self.mpi)]
        {
            set(name, if is_on && is_first { "on" } else { "off" });
        }
        if let Some(hertz) = hertz {
            set("SAMPLING_FREQ", &hertz.to_string());
        }
    }

    /// Writes the results of a pass's processes that ended without doing so. That is done at once,
    /// because naming their samples needs this machine's programs and libraries.
    pub fn complete(&self, pass: &Path) {
        let folder = pass.join(CPU_FOLDER);
        if folder.is_dir() {
            recover_quietly(&folder);
        }
        let is_first_rank = || Rank::of_this_process().is_none_or(|rank| rank.number == 0);
        if self.mpi
            && is_first_rank()
            && !process_folders(pass).iter().any(|it| may_have_called_mpi(&it.0))
        {
            warn!(
                "--mpi saw no call; it needs a program that calls a shared MPI library's C functions"
            );
        }
    }
}

fn recover_quietly(folder: &Path) {
    let found = recover::find(folder);
    found.errors.iter().for_each(|error| error!("{error}"));
    for process in found.ended {
        let (name, outcome) = (process.name(), process.recover());
        debug!("recovered {name}");
        outcome.warnings.iter().for_each(|text| warn!("{name}: {text}"));
        outcome.errors.iter().for_each(|text| error!("{name}: {text}"));
    }
}

/// Judges by a process's `metadata.json`, which has counts only if the process has exited.
fn may_have_called_mpi(folder: &Path) -> bool {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let descriptions = files.filter(|file| file.file_name().to_string_lossy().contains("metadata"));
    descriptions.filter_map(|file| fs::read(file.path()).ok()).any(|text| {
        let whole: Value = serde_json::from_slice(&text).unwrap_or_default();
        let totals = whole["omnitrace"]["metadata"].get("totals");
        totals.is_some_and(|it| it.is_null() || it["counts"]["mpi"]["pushes"].as_u64() > Some(0))
    })
}

/// The folder of each process that the region library recorded in a pass, with its host and pid.
pub fn process_folders(pass: &Path) -> Vec<(PathBuf, String, u32)> {
    let describe = |path: PathBuf| {
        let (host, pid) = path.file_name()?.to_str()?.rsplit_once('-')?;
        let (host, pid) = (host.into(), pid.parse().ok()?);
        Some((path, host, pid))
    };
    let entries = fs::read_dir(pass.join(CPU_FOLDER)).into_iter().flatten().flatten();
    entries.filter_map(|entry| describe(entry.path())).collect()
}
