//! Gathers the settings and the input file, and refuses what cannot work.

use std::env;
use std::path::{Path, PathBuf};

use rocprof_input::{FilterKind, Request, rc};
use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{Error, Table};

use crate::console;
use crate::setup::LoadError;

/// Below this the host divides by zero or overruns its copy.
const SMALLEST_TRACE: u32 = 4096;

/// The defaults, overridden by `rpl_rc.xml`, overridden by the environment.
pub fn settings() -> Result<ToolSettings, LoadError> {
    let mut settings = ToolSettings::default();
    settings.apply_variables(|name| env::var_os(name))?;
    let (home, package) =
        (env::var_os("HOME").map(PathBuf::from), settings.package_dir.value.clone());
    let folders = [Some(Path::new(".")), home.as_deref(), package.as_deref()];
    if let Some(path) = rc::find(folders.into_iter().flatten()) {
        let pid = std::process::id();
        console::print(format!("ROCProfiler pid({pid}): rc-file '{}'\n", path.display()));
        for entry in rc::read(&path)? {
            match settings.apply_key(&entry.name, &entry.value, &entry.place.path, entry.place.line)
            {
                Err(unknown @ Error::UnknownKey { .. }) => console::warn(unknown),
                result => result?,
            }
        }
        settings.apply_variables(|name| env::var_os(name))?;
    }
    check(&settings)?;
    Ok(settings)
}

fn check(settings: &ToolSettings) -> Result<(), LoadError> {
    let ToolSettings { copy_tracking, hsa_interception, object_tracking, trace_size, .. } =
        settings;
    if copy_tracking.value && hsa_interception.value {
        return Err(LoadError::Other(format!(
            "the host cannot both track copies ({}) and intercept HSA calls ({})",
            copy_tracking.origin, hsa_interception.origin
        )));
    }
    if trace_size.value.is_some_and(|size| size.0 < SMALLEST_TRACE) {
        let origin = &trace_size.origin;
        return Err(LoadError::Other(format!("{origin}: a trace buffer needs at least 4K")));
    }
    if !object_tracking.value {
        let origin = &object_tracking.origin;
        console::warn(format!("{origin}: has no effect; the host always tracks code objects"));
    }
    Ok(())
}

/// The input file's request, with the filters that variables override.
pub fn request(settings: &ToolSettings, input: &Path) -> Result<Request, LoadError> {
    let mut request = Request::read(input)?;
    request.warnings.iter().for_each(console::warn);
    for (kind, setting) in [
        (FilterKind::Include, &settings.kernel_include),
        (FilterKind::Exclude, &settings.kernel_exclude),
        (FilterKind::Calls, &settings.kernel_calls),
    ] {
        if let Some(text) = &setting.value {
            let refusal = |cause| LoadError::Other(format!("{}: {cause}", setting.origin));
            request.filters.set(kind, text).map_err(refusal)?;
        }
    }
    Ok(request)
}
