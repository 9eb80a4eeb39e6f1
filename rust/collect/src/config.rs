//! Reads the settings and the input file.

use std::env;
use std::path::{Path, PathBuf};

use log::warn;
use rocprof_guest::os::print;
use rocprof_input::{FilterKind, Request, rc};
use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{Error, Table};

use crate::error::LoadError;
use crate::messages;

/// The defaults, overridden by `rpl_rc.xml`, overridden by the environment.
pub fn settings() -> Result<ToolSettings, LoadError> {
    let mut settings = ToolSettings::default();
    settings.apply_variables(|name| env::var_os(name))?;
    let home = env::var_os("HOME").map(PathBuf::from);
    let package = settings.package_dir.value.clone();
    let folders = [Some(Path::new(".")), home.as_deref(), package.as_deref()];
    if let Some(path) = rc::find(folders.into_iter().flatten()) {
        let pid = std::process::id();
        print(format!("ROCProfiler pid({pid}): rc-file '{}'\n", path.display()));
        for entry in rc::read(&path)? {
            match settings.apply_key(&entry.name, &entry.value, &entry.place.path, entry.place.line)
            {
                Err(unknown @ Error::UnknownKey { .. }) => warn!("{unknown}"),
                result => result?,
            }
        }
        settings.apply_variables(|name| env::var_os(name))?;
    }
    Ok(settings)
}

/// Reads the input file, lets the settings override its filters, and prints the banner.
pub fn request(settings: &ToolSettings) -> Result<Request, LoadError> {
    let input = settings.input.value.as_deref();
    let input = input.ok_or_else(|| LoadError::Other("ROCP_INPUT names no input file".into()))?;
    print(format!("ROCProfiler: input from \"{}\"\n", input.display()));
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
    print(messages::banner(&request, settings));
    Ok(request)
}
