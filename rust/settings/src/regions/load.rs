//! The ways to load a configuration.

use std::ffi::OsString;

use super::configuration::Configuration;
use super::files;
use super::flavour::Flavour;
use super::loader::Loader;
use super::table::RegionSettings;
use crate::tags::Process;

impl Configuration {
    /// Loads the calling process's configuration. `extra` supplies variables that the environment
    /// lacks, because `setenv` is not safe in a multithreaded program.
    pub fn load(flavour: Flavour, extra: &[(String, OsString)]) -> Self {
        let mut process = Process::current();
        for (name, value) in extra {
            process.variables.entry(name.clone()).or_insert_with(|| value.clone());
        }
        Self::load_for(flavour, process)
    }

    /// Loads the configuration that the variables of `process` lead to.
    pub fn load_for(flavour: Flavour, process: Process) -> Self {
        let mut loader = Loader::new(flavour, process);
        files::read_all(&mut loader);
        loader.finish()
    }
}

impl RegionSettings {
    /// The settings that [`Configuration::to_json_settings`] gave. No file or variable is read.
    pub fn of_json(settings: &serde_json::Value) -> Self {
        let variable = |(name, setting): (&String, &serde_json::Value)| {
            let value = &setting["value"];
            (name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from).into())
        };
        let variables = settings.as_object().into_iter().flatten().map(variable);
        let variables = variables.chain([("ROCPROFSYS_SUPPRESS_CONFIG".into(), "on".into())]);
        let process = Process { variables: variables.collect(), ..Process::current() };
        Configuration::load_for(Flavour::Omnitrace, process).settings
    }
}
