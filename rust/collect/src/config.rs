//! Reads the settings and the input file.

use std::env;
use std::time::Duration;

use log::warn;
use rocprof_guest::identity::inherited;
use rocprof_guest::logging::banner;
use rocprof_guest::os;
use rocprof_input::{FilterKind, Request, rc};
use rocprof_settings::Table;
use rocprof_settings::plugin::PluginSettings;
use rocprof_settings::tool::ToolSettings;

use crate::error::LoadError;
use crate::messages;

/// The defaults, overridden by `rpl_rc.xml`, overridden by the environment.
pub fn settings() -> Result<ToolSettings, LoadError> {
    let rc::Loaded { mut settings, file, warnings, errors } = rc::load(|name| env::var_os(name));
    if let Some(path) = file {
        let pid = std::process::id();
        banner(format!("ROCProfiler pid({pid}): rc-file '{}'\n", path.display()));
    }
    for warning in warnings {
        warn!("{warning}");
    }
    // `rocprof-rs run` takes the times from the HIP trace, which has nothing of a process without HIP.
    let lacks_hip = || os::loaded_library("libamdhip64").is_none();
    if inherited("ROCP_TIMESTAMP_WITHOUT_HIP").is_some() && lacks_hip() {
        settings.timestamps.value = Some(true);
    }
    match errors.into_iter().next() {
        Some(error) => Err(LoadError::Other(error)),
        None => Ok(settings),
    }
}

/// The settings of a trace. A wrong one gets only a warning, because roctracer needs its plugin.
pub fn trace_settings() -> PluginSettings {
    let mut settings = PluginSettings::default();
    for error in settings.apply_variables(|name| env::var_os(name)) {
        warn!("{error}; it is ignored");
    }
    settings
}

/// How often a trace's records are written, if `ROCP_FLUSH_RATE` says.
pub fn flush_period() -> Option<Duration> {
    Some(Duration::from_micros(inherited("ROCP_FLUSH_RATE")?.to_str()?.parse().ok()?))
}

/// Reads the input file, lets the settings override its filters, and prints the banner.
pub fn request(settings: &ToolSettings) -> Result<Request, LoadError> {
    let input = settings.input.value.as_deref();
    let input = input.ok_or_else(|| LoadError::Other("ROCP_INPUT names no input file".into()))?;
    banner(format!("ROCProfiler: input from \"{}\"\n", input.display()));
    let mut request = Request::read(input)?;
    for warning in &request.warnings {
        warn!("{warning}");
    }
    for (kind, setting) in [
        (FilterKind::Include, &settings.kernel_include),
        (FilterKind::Exclude, &settings.kernel_exclude),
        (FilterKind::Calls, &settings.kernel_calls),
    ] {
        if let Some(text) = &setting.value {
            let to_error = |cause| LoadError::Other(format!("{}: {cause}", setting.origin));
            request.filters.set(kind, text).map_err(to_error)?;
        }
    }
    banner(messages::banner(&request, settings));
    Ok(request)
}
