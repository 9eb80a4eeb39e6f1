//! Starts the runtime in a helper process, to list the GPUs' counters or to find what is missing.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, fmt};

use anyhow::{Context, anyhow, bail};
use log::debug;
use rocprof_input::survey::{self, Survey};

use super::environment::Variables;
use super::hsa::{self, AQLPROFILE};
use super::installation::{Profiler, Rocm, Tracer};
use super::sdk;

/// ROCr 6.1 sometimes aborts in `hsa_init` on a busy machine. That must not fail the job.
const ATTEMPTS: u32 = 3;

/// This machine has no usable GPU. Under a launcher that is not fatal, because the ranks may run
/// elsewhere.
#[derive(Debug)]
pub struct NoGpu(String);

impl fmt::Display for NoGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no AMD GPU can be used: {}", self.0)
    }
}

impl std::error::Error for NoGpu {}

/// Checks that there is a GPU, and that the libraries load. ROCm would otherwise run the program
/// unprofiled, or crash it when the work is done.
pub fn check(
    rocm: &Rocm,
    profiler: Option<&Profiler>,
    tracer: Option<&Tracer>,
) -> anyhow::Result<()> {
    let for_traces = tracer.iter().flat_map(|tracer| tracer.library.iter().chain(&tracer.plugin));
    let for_dispatches = profiler.iter().flat_map(|profiler| [&profiler.host, &profiler.tool]);
    let libraries: Vec<&Path> = for_traces.chain(for_dispatches).map(AsRef::as_ref).collect();
    let output = start(rocm, &Variables::default(), &libraries)?;
    match output.status.code() {
        Some(0) => Ok(()),
        Some(hsa::NO_AQLPROFILE) if profiler.is_none() => Ok(()),
        _ => Err(explain(&output, rocm)),
    }
}

/// Lists the GPUs and, with `has_counters`, their counters and metrics. The `variables` load our
/// library for dispatches. Call [`check`] first.
pub fn survey(rocm: &Rocm, mut variables: Variables, has_counters: bool) -> anyhow::Result<Survey> {
    variables.set(survey::VARIABLE, if has_counters { "1" } else { survey::GPUS_ONLY });
    let output = start(rocm, &variables, &[])?;
    let is_for_sdk = variables.assigned().any(|(name, _)| name == sdk::CLIENTS);
    let is_unaffected = matches!(output.status.code(), Some(0 | hsa::NO_AQLPROFILE));
    match Survey::from_output(&String::from_utf8_lossy(&output.stdout)) {
        Some(survey) => Ok(survey),
        None if is_for_sdk && is_unaffected => bail!(
            "the runtime did not load rocprofiler-sdk; it must be built with rocprofiler-register, \
             as AMD's packages are, and ROCPROFILER_REGISTER_ENABLED must not be off"
        ),
        None => Err(explain(&output, rocm)),
    }
}

/// Returns what `rocprof --list-basic` (`b`) or `--list-derived` (`d`) prints. Call [`check`]
/// first.
pub fn listing(rocm: &Rocm, mut variables: Variables, kind: &str) -> anyhow::Result<String> {
    variables.set("ROCP_INFO", kind);
    let output = start(rocm, &variables, &[])?;
    // The library ends a listing with status 1, as AMD's does.
    if output.status.code() != Some(1) || !output.stdout.ends_with(b"collected\n") {
        bail!(explain(&output, rocm));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn start(rocm: &Rocm, variables: &Variables, libraries: &[&Path]) -> anyhow::Result<Output> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("probe-runtime").arg(rocm.runtime()).args(libraries);
    command.env_remove("HSA_TOOLS_LIB").stdin(Stdio::null());
    variables.apply(&mut command);
    debug!("checking the GPUs with {command:?}");
    let mut attempt = || command.output().context("cannot start a process to check the GPUs");
    let mut output = attempt()?;
    for _ in 1..ATTEMPTS {
        if output.status.signal().is_some() {
            output = attempt()?;
        }
    }
    debug!("the check ended with {}", output.status);
    Ok(output)
}

fn explain(output: &Output, rocm: &Rocm) -> anyhow::Error {
    let printed = [&output.stdout[..], b" ", &output.stderr].concat();
    let text = String::from_utf8_lossy(&printed).split_whitespace().collect::<Vec<_>>().join(" ");
    let root = rocm.root.display();
    if let (Some(1), Some((_, message))) =
        (output.status.code(), text.split_once("ROCProfiler: error: "))
    {
        return anyhow!("{message}");
    }
    match output.status.code() {
        Some(hsa::NO_AQLPROFILE) => anyhow!(
            "ROCm's profiler cannot load {AQLPROFILE}; install ROCm's package hsa-amd-aqlprofile, \
             or add the library's folder to LD_LIBRARY_PATH. --hip-trace works without it"
        ),
        Some(hsa::NO_GPU) => no_gpu().into(),
        Some(hsa::UNLOADABLE) => anyhow!(
            "{text}; check that ROCM_PATH ({root}) is a complete ROCm, and that LD_LIBRARY_PATH has \
             its lib folder"
        ),
        Some(0) => anyhow!("the runtime did not load ROCm's profiler. Its output: {text}"),
        _ => anyhow!(
            "ROCm failed to start ({}); --no-check runs the program anyway. Its output: {text}",
            output.status
        ),
    }
}

fn no_gpu() -> NoGpu {
    if let Ok(visible) = env::var("ROCR_VISIBLE_DEVICES") {
        return NoGpu(format!(
            "the runtime sees none with ROCR_VISIBLE_DEVICES='{visible}'; unset it, or count from 0"
        ));
    }
    let other = "the runtime sees none; try rocminfo, or ask the scheduler for a GPU";
    NoGpu(driver_problem().unwrap_or(other).into())
}

/// Why the driver cannot be opened, with the remedy.
pub fn driver_problem() -> Option<&'static str> {
    match OpenOptions::new().read(true).write(true).open("/dev/kfd").err()?.kind() {
        ErrorKind::NotFound => Some(
            "there is no /dev/kfd; use a node that has a GPU and the amdgpu driver, or give the \
             container /dev/kfd and /dev/dri",
        ),
        ErrorKind::PermissionDenied => Some(
            "permission to open /dev/kfd is denied; join its group, which is render or video, or ask \
             the scheduler for a GPU",
        ),
        _ => None,
    }
}
