//! The back ends: which one a run takes, their libraries, and the GPUs and counters that they find.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use rocprof_input::survey::{Backend, Survey};

use super::rocm::shown;
use super::{Checks, Verdict};
use crate::run::backend::{self, Choice};
use crate::run::environment::Variables;
use crate::run::installation::{Rocm, find_our_library};
use crate::run::probe;
use crate::run::sdk::{self, Sdk};

/// What the later checks depend on.
#[derive(Default)]
pub struct Found {
    pub is_sdk: bool,
    /// The number of GPUs that the runtime sees, if they could be listed.
    pub gpu_count: Option<usize>,
}

pub fn check(checks: &mut Checks, rocm: &Rocm, named: Option<Choice>, has_gpu: bool) -> Found {
    let taken = backend::Options { backend: named }.choose(rocm, has_gpu);
    let (has_v1, has_sdk) = (rocm.v1_host().is_ok(), rocm.library(sdk::LIBRARY).is_some());
    let name = backend::name(taken);
    let (verdict, text) = match (named, has_v1, has_sdk, taken) {
        (Some(_), ..) => (Verdict::Ok, format!("{name}, as --backend says")),
        (None, false, false, _) => (
            Verdict::Note,
            "ROCm has neither rocprofiler nor rocprofiler-sdk; install either, and from ROCm 7.0 the sdk".into(),
        ),
        (None, true, true, Backend::Sdk) => {
            (Verdict::Ok, format!("'run' takes {name}, because v1 does not support every GPU"))
        }
        _ => (Verdict::Ok, format!("'run' takes {name}")),
    };
    checks.add(verdict, "back end", text);

    let survey = match taken {
        Backend::V1 => check_v1(checks, rocm, has_gpu),
        Backend::Sdk => check_sdk(checks, rocm, has_gpu),
    };
    let gpu_count = survey.and_then(|survey| check_gpus(checks, survey));
    if taken == Backend::V1 && has_sdk && named.is_none() {
        check_unused_sdk(checks, rocm, has_gpu);
    }
    Found { is_sdk: taken == Backend::Sdk, gpu_count }
}

/// Returns `None` if there is no GPU to list, or no library to list it with.
fn check_v1(checks: &mut Checks, rocm: &Rocm, has_gpu: bool) -> Option<anyhow::Result<Survey>> {
    // Libraries are loaded after the runtime has started, so without a GPU they are only looked for.
    let loads =
        |profiler, tracer| if has_gpu { probe::check(rocm, profiler, tracer) } else { Ok(()) };
    let (profiler, tracer) = (rocm.profiler(None), rocm.tracer(true));
    let copy = |error: &anyhow::Error| anyhow::anyhow!("{error:#}");
    let profiler =
        profiler.as_ref().map_err(copy).and_then(|it| loads(Some(it), None).map(|()| it));
    let tracer = tracer.as_ref().map_err(copy).and_then(|it| loads(None, Some(it)).map(|()| it));
    // Either is enough for `run` without options.
    let has_plugin = tracer.as_ref().is_ok_and(|it| it.plugin.is_some());
    let otherwise = if profiler.is_ok() || has_plugin { Verdict::Warning } else { Verdict::Error };
    let survey = profiler
        .as_ref()
        .ok()
        .filter(|_| has_gpu)
        .map(|it| probe::survey(rocm, Variables::for_profiler(rocm, it), true));
    if let Ok(profiler) = &profiler {
        checks.add(Verdict::Ok, "tool library", shown(&profiler.tool));
    }
    checks.add_result("rocprofiler", profiler.map(|it| shown(&it.host)), otherwise);
    checks.add_result("roctracer", tracer.map(|it| shown(&it.tool)), otherwise);
    checks.add_result("trace plugin", plugin(rocm), otherwise);
    survey
}

fn plugin(rocm: &Rocm) -> anyhow::Result<String> {
    let remedy = format!(
        "so 'run' without options times only kernels; build rocprof-tool with -DROCM_PATH={}, where \
         the headers of roctracer, HIP and HSA must be installed",
        rocm.root.display()
    );
    let plugin = find_our_library("roctracer", "libfile_plugin.so").ok();
    let plugin = plugin.with_context(|| format!("our libfile_plugin.so is missing, {remedy}"))?;
    ensure!(rocm.matches_headers(&plugin), "{} is for another ROCm, {remedy}", plugin.display());
    Ok(format!("{}, built for this ROCm", plugin.display()))
}

fn check_sdk(checks: &mut Checks, rocm: &Rocm, has_gpu: bool) -> Option<anyhow::Result<Survey>> {
    let loaded = load_sdk(rocm, has_gpu);
    let sdk = loaded
        .inspect_err(|it| checks.add(Verdict::Error, "rocprofiler-sdk", format!("{it:#}")))
        .ok()?;
    checks.add(Verdict::Ok, "sdk client", shown(&sdk.client));
    checks.add(Verdict::Ok, "rocprofiler-sdk", shown(&sdk.library));
    let missing = || rocm.missing("librocprofiler-sdk-roctx.so", "rocprofiler-sdk-roctx");
    checks.add_result(
        "roctx",
        sdk.roctx.as_ref().map(shown).with_context(missing),
        Verdict::Warning,
    );
    has_gpu.then(|| sdk.check(rocm, true))
}

/// Only a runtime that finds a GPU loads the sdk, so without one the libraries are only looked for.
fn load_sdk(rocm: &Rocm, has_gpu: bool) -> anyhow::Result<Sdk> {
    let sdk = Sdk::find(rocm, None)?;
    if has_gpu {
        sdk.check(rocm, false)?;
    }
    Ok(sdk)
}

/// A fault of the sdk takes nothing from a run that goes through v1.
fn check_unused_sdk(checks: &mut Checks, rocm: &Rocm, has_gpu: bool) {
    let loaded = load_sdk(rocm, has_gpu).context("'run --backend sdk' cannot work");
    let text = loaded.map(|sdk| format!("{}, for 'run --backend sdk'", sdk.library.display()));
    checks.add_result("rocprofiler-sdk", text, Verdict::Note);
}

fn check_gpus(checks: &mut Checks, survey: anyhow::Result<Survey>) -> Option<usize> {
    let survey =
        survey.inspect_err(|it| checks.add(Verdict::Error, "GPUs", format!("{it:#}"))).ok()?;
    checks.add(Verdict::Ok, "GPUs", survey.gpus.join(", "));
    for target in BTreeSet::from_iter(&survey.gpus) {
        if survey.metrics.get(target).is_none_or(|it| it.as_ref().map_or(true, Vec::is_empty)) {
            let text = format!("this ROCm has none for {target}; use a ROCm that supports it");
            checks.add(Verdict::Warning, "counters", text);
        }
    }
    Some(survey.gpus.len())
}
