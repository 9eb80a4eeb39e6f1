//! ROCm, our libraries and the GPUs.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, bail, ensure};
use rocprof_guest::identity::inherited;

use super::{Checks, Verdict};
use crate::run::environment::Variables;
use crate::run::installation::{self, RUNTIME, Rocm, find_our_library};
use crate::run::probe;

/// Returns the number of GPUs that the runtime sees, if they could be listed.
pub fn check(checks: &mut Checks) -> Option<usize> {
    let preload = installation::preload_library();
    checks.add_result("preloaded library", preload.map(shown), Verdict::Error);
    let rocm = match Rocm::find() {
        Ok(rocm) => rocm,
        Err(error) => {
            checks.add(Verdict::Error, "ROCm", error.to_string());
            checks.add_result("driver", driver(), Verdict::Error);
            return None;
        }
    };
    checks.add(Verdict::Ok, "ROCm", format!("{}, {}", rocm.root.display(), version(&rocm)));
    checks.add_result("runtime", runtime(&rocm), Verdict::Warning);
    let has_gpu = match probe::check(&rocm, None, None) {
        Ok(()) => {
            checks.add(Verdict::Ok, "driver", "the runtime starts, and finds a GPU");
            true
        }
        Err(error) => {
            // `run` names a visibility variable and /dev/kfd, but does not look at /dev/dri.
            let is_unexplained = error.is::<probe::NoGpu>()
                && env::var_os("ROCR_VISIBLE_DEVICES").is_none()
                && probe::driver_problem().is_none();
            let cause = is_unexplained.then(driver).and_then(Result::err);
            checks.add(Verdict::Error, "driver", cause.unwrap_or(error).to_string());
            false
        }
    };

    // Libraries are loaded after the runtime has started, so without a GPU they are only looked for.
    let loads =
        |profiler, tracer| if has_gpu { probe::check(&rocm, profiler, tracer) } else { Ok(()) };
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
        .map(|it| probe::survey(&rocm, Variables::for_profiler(&rocm, it), true));
    if let Ok(profiler) = &profiler {
        checks.add(Verdict::Ok, "tool library", shown(&profiler.tool));
    }
    checks.add_result("rocprofiler", profiler.map(|it| shown(&it.host)), otherwise);
    checks.add_result("roctracer", tracer.map(|it| shown(&it.tool)), otherwise);
    checks.add_result("trace plugin", plugin(&rocm), otherwise);
    checks.add_result("comgr", comgr(&rocm), Verdict::Warning);
    check_switch(checks, &rocm);

    match survey? {
        Ok(survey) => {
            checks.add(Verdict::Ok, "GPUs", survey.gpus.join(", "));
            for target in survey.gpus.iter().collect::<std::collections::BTreeSet<_>>() {
                if survey
                    .metrics
                    .get(target)
                    .is_none_or(|it| it.as_ref().map_or(true, Vec::is_empty))
                {
                    let text =
                        format!("this ROCm has none for {target}; use a ROCm that supports it");
                    checks.add(Verdict::Warning, "counters", text);
                }
            }
            Some(survey.gpus.len())
        }
        Err(error) => {
            checks.add(Verdict::Error, "GPUs", format!("{error:#}"));
            None
        }
    }
}

fn shown(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn version(rocm: &Rocm) -> String {
    match fs::read_to_string(rocm.root.join(".info/version")) {
        Ok(text) => format!("version {}", text.lines().next().unwrap_or_default()),
        Err(_) => "which has no .info/version".into(),
    }
}

/// A program whose runtime comes from another ROCm than the profiler may crash.
fn runtime(rocm: &Rocm) -> anyhow::Result<String> {
    let Some(own) = rocm.library(RUNTIME) else {
        return Ok(format!("{RUNTIME} is left to the loader's search path"));
    };
    let folders = inherited("LD_LIBRARY_PATH").unwrap_or_default();
    let first = env::split_paths(&folders).map(|it| it.join(RUNTIME)).find(|it| it.is_file());
    if let Some(other) = first.filter(|it| it.canonicalize().ok() != own.canonicalize().ok()) {
        bail!(
            "LD_LIBRARY_PATH leads to {}, and not to the one in ROCM_PATH; make both name one ROCm",
            other.display()
        );
    }
    Ok(shown(own))
}

/// What keeps this user from the driver's devices.
fn driver() -> anyhow::Result<String> {
    if let Some(cause) = probe::driver_problem() {
        bail!("{cause}");
    }
    let devices = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let mut devices = devices.filter(|it| it.file_name().to_string_lossy().starts_with("renderD"));
    ensure!(
        devices.any(|it| fs::File::options().read(true).write(true).open(it.path()).is_ok()),
        "no /dev/dri/renderD* can be opened; join their group, which is render or video, or give the \
         container /dev/dri"
    );
    Ok("/dev/kfd and /dev/dri can be opened".into())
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

fn comgr(rocm: &Rocm) -> anyhow::Result<String> {
    let names = ["libamd_comgr.so", "libamd_comgr.so.3", "libamd_comgr.so.2"];
    let found = names.into_iter().find_map(|name| rocm.library(name));
    found.map(shown).with_context(|| rocm.missing(names[0], "comgr"))
}

/// Whose libraries ROCm's own `rocprof` script uses. `run` does not depend on that.
fn check_switch(checks: &mut Checks, rocm: &Rocm) {
    const TOOL: &str = "librocprof-tool.so";
    let in_rocm = rocm.root.join("lib/rocprofiler").join(TOOL);
    let ours = find_our_library("rocprofiler", TOOL).ok().and_then(|it| it.canonicalize().ok());
    let was_switched = in_rocm.with_added_extension("before-rocprof-tool").exists();
    let root = crate::run::quoted(&rocm.root);
    let remedy =
        format!("'rocprof-switch on {root}' gives it ours, which 'rocprof-rs run' uses anyway");
    let (verdict, text) = match in_rocm.canonicalize().ok() {
        Some(target) if Some(&target) == ours.as_ref() => {
            (Verdict::Ok, "ROCm's rocprof uses our libraries".into())
        }
        Some(target) if was_switched => {
            let target = target.display();
            (
                Verdict::Note,
                format!("ROCm's rocprof uses another installation's {target}; {remedy}"),
            )
        }
        Some(_) => (Verdict::Note, format!("ROCm's rocprof uses AMD's libraries; {remedy}")),
        None if in_rocm.is_symlink() => {
            let link = in_rocm.display();
            let remedy = format!("run 'rocprof-switch on {root}', or 'off'");
            (Verdict::Warning, format!("{link} leads nowhere, so ROCm's rocprof fails; {remedy}"))
        }
        None => (Verdict::Ok, "this ROCm has no rocprof of its own to switch".into()),
    };
    checks.add(verdict, "switch", text);
}
