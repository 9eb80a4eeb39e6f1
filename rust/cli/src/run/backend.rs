//! Which of ROCm's interfaces a run collects through.

use std::path::Path;

use anyhow::Context;
use log::debug;
use rocprof_input::survey::{Backend, Survey};

use super::environment::Variables;
use super::installation::Rocm;
use super::probe;
use super::sdk::{self, Sdk};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// librocprofiler64 and roctracer.
    V1,
    /// rocprofiler-sdk 1.0 or later, which came with ROCm 7.0.
    Sdk,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The interface of ROCm to collect through [default: v1 if ROCm has it for these GPUs]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub backend: Option<Choice>,
}

impl Options {
    /// With both back ends installed, this starts the runtime to see the GPUs if `may_probe`.
    pub fn choose(&self, rocm: &Rocm, may_probe: bool) -> Backend {
        match self.backend {
            Some(Choice::V1) => Backend::V1,
            Some(Choice::Sdk) => Backend::Sdk,
            None => automatic(rocm, may_probe),
        }
    }

    /// Checks ROCm and the GPUs, and lists their counters. `metrics` is the file of `-m`.
    pub fn survey(&self, rocm: &Rocm, metrics: Option<&Path>) -> anyhow::Result<Survey> {
        if self.choose(rocm, true) == Backend::Sdk {
            return Sdk::find(rocm, metrics)?.check(rocm, true);
        }
        let profiler = rocm.profiler(metrics)?;
        probe::check(rocm, Some(&profiler), None)?;
        probe::survey(rocm, Variables::for_profiler(rocm, &profiler), true)
    }

    /// Checks ROCm and the GPUs, and returns the variables that load the library for dispatches.
    pub fn checked_variables(
        &self,
        rocm: &Rocm,
        metrics: Option<&Path>,
    ) -> anyhow::Result<Variables> {
        if self.choose(rocm, true) == Backend::Sdk {
            let sdk = Sdk::find(rocm, metrics)?;
            return sdk.check(rocm, false).map(|_| sdk.variables(rocm));
        }
        let profiler = rocm.profiler(metrics)?;
        probe::check(rocm, Some(&profiler), None).map(|()| Variables::for_profiler(rocm, &profiler))
    }
}

/// The back end that a run takes unless it is told which.
pub fn automatic(rocm: &Rocm, may_probe: bool) -> Backend {
    if rocm.library(sdk::LIBRARY).is_none() {
        return Backend::V1;
    } else if rocm.v1_host().is_err() {
        return Backend::Sdk;
    }
    let gpus = may_probe.then(|| Sdk::find(rocm, None)?.check(rocm, false)).context("not checked");
    let gpus = gpus.flatten().inspect_err(|cause| debug!("the sdk lists no GPUs: {cause:#}"));
    let is_too_new = |survey: Survey| !survey.gpus.iter().all(|target| is_known_to_v1(target));
    if gpus.is_ok_and(is_too_new) { Backend::Sdk } else { Backend::V1 }
}

/// rocprofiler v1 ends with MI300 and with the desktop GPUs of RDNA 3.
pub fn is_known_to_v1(target: &str) -> bool {
    ["gfx8", "gfx90", "gfx94", "gfx10", "gfx110"].iter().any(|start| target.starts_with(start))
}

/// What a run calls its back end.
pub fn name(backend: Backend) -> &'static str {
    match backend {
        Backend::V1 => "v1 (rocprofiler and roctracer)",
        Backend::Sdk => "sdk (rocprofiler-sdk)",
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn v1_lacks_mi350_and_current_rdna() {
        let targets =
            ["gfx906", "gfx90a:xnack-", "gfx942", "gfx1100", "gfx950", "gfx1151", "gfx1201"];
        assert_eq!(
            targets.map(super::is_known_to_v1),
            [true, true, true, true, false, false, false]
        );
    }
}
