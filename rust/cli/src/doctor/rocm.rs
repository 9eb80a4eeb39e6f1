//! ROCm, its runtime and the driver.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, bail, ensure};
use rocprof_guest::identity::inherited;

use super::backends::{self, Found};
use super::{Checks, Verdict};
use crate::run::backend::Choice;
use crate::run::installation::{self, RUNTIME, Rocm, find_our_library};
use crate::run::{probe, sdk};

pub fn check(checks: &mut Checks, named: Option<Choice>) -> Found {
    let preload = installation::preload_library();
    checks.add_result("preloaded library", preload.map(shown), Verdict::Error);
    let rocm = match Rocm::find() {
        Ok(rocm) => rocm,
        Err(error) => {
            checks.add(Verdict::Error, "ROCm", error.to_string());
            checks.add_result("driver", driver(), Verdict::Error);
            return Found::default();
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

    let found = backends::check(checks, &rocm, named, has_gpu);
    checks.add_result("comgr", comgr(&rocm), Verdict::Warning);
    check_switch(checks, &rocm);
    found
}

pub fn shown(path: impl AsRef<Path>) -> String {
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
        None if rocm.library(sdk::LIBRARY).is_some() => return check_command(checks, rocm),
        None => (Verdict::Ok, "this ROCm has no rocprof of its own to switch".into()),
    };
    checks.add(verdict, "switch", text);
}

/// Whether scripts that call `rocprof` find one, in a ROCm that has none of AMD's.
fn check_command(checks: &mut Checks, rocm: &Rocm) {
    let search_path = inherited("PATH").unwrap_or_default();
    let folders = env::split_paths(&search_path).chain([rocm.root.join("bin")]);
    match folders.map(|folder| folder.join("rocprof")).find(|path| path.is_file()) {
        Some(path) => checks.add(Verdict::Ok, "rocprof", shown(path)),
        None => checks.add(
            Verdict::Note,
            "rocprof",
            "scripts that call rocprof will not find it; 'rocprof-switch command' provides it",
        ),
    }
}
