//! Loads each library's settings as the library itself would, but collects all errors.

use std::env;
use std::path::PathBuf;

use anyhow::Context;
use rocprof_input::rc;
use rocprof_settings::plugin::PluginSettings;
use rocprof_settings::regions::{Configuration, Flavour, Notice, PREFIXES, Severity};
use rocprof_settings::tags::Process;
use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{AnySetting, Definition, Origin, Table, suggest};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Library {
    /// librocprof-tool.so
    Tool,
    /// libfile_plugin.so
    Plugin,
    /// libomnitrace-user.so and librocprof-sys-user.so
    Regions,
}

impl Library {
    pub fn title(self) -> &'static str {
        match self {
            Self::Tool => "the tool library (librocprof-tool.so)",
            Self::Plugin => "the trace plugin (libfile_plugin.so)",
            Self::Regions => "the region library (libomnitrace-user.so, librocprof-sys-user.so)",
        }
    }
}

/// One setting of one library.
pub struct Row {
    pub library: Library,
    pub definition: &'static Definition,
    pub value: String,
    pub origin: Origin,
    prefix: &'static str,
}

impl Row {
    pub fn name(&self) -> String {
        [self.prefix, self.definition.variables[0]].concat()
    }

    /// All names of the setting, in the environment and in files.
    pub fn all_names(&self) -> Vec<String> {
        let prefixes = match self.library {
            Library::Regions => vec!["", Flavour::Omnitrace.prefix(), Flavour::RocprofSys.prefix()],
            _ => vec![""],
        };
        let names = self.definition.variables.iter().chain(self.definition.keys);
        names
            .flat_map(|&name| prefixes.iter().map(move |&prefix| [prefix, name].concat()))
            .collect()
    }
}

pub struct Libraries {
    tool: ToolSettings,
    plugin: PluginSettings,
    pub regions: Configuration,
    mistakes: Vec<(Library, String)>,
}

impl Libraries {
    /// Any `files` replace the region library's list of configuration files.
    pub fn load(flavour: Flavour, files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut process = Process::current();
        if !files.is_empty() {
            let list = env::join_paths(files).context("--config takes no name with a ':'")?;
            for prefix in PREFIXES {
                for name in ["CONFIG_FILE", "SUPPRESS_CONFIG"] {
                    process.variables.remove(&[prefix, name].concat());
                }
            }
            process.variables.insert([flavour.prefix(), "CONFIG_FILE"].concat(), list);
        }
        let rc::Loaded { settings: tool, warnings, errors, .. } =
            rc::load(|name| env::var_os(name));
        let tool_mistakes = warnings.into_iter().chain(errors);
        let mut plugin = PluginSettings::default();
        let errors = plugin.apply_variables(|name| env::var_os(name));
        let mut mistakes: Vec<_> = tool_mistakes.map(|text| (Library::Tool, text)).collect();
        mistakes.extend(errors.iter().map(|error| (Library::Plugin, error.to_string())));
        for library in [Library::Tool, Library::Plugin] {
            mistakes.extend(misspelt_variables(&process).map(|text| (library, text)));
        }
        Ok(Self { tool, plugin, regions: Configuration::load_for(flavour, process), mistakes })
    }

    pub fn rows(&self) -> Vec<Row> {
        let mut rows = rows_of(Library::Tool, "", &self.tool);
        rows.extend(rows_of(Library::Plugin, "", &self.plugin));
        let prefix = self.regions.flavour.prefix();
        rows.extend(rows_of(Library::Regions, prefix, &self.regions.settings));
        rows
    }

    /// The notices about the `wanted` libraries, without duplicates.
    pub fn notices(&self, wanted: impl Fn(Library) -> bool) -> Vec<Notice> {
        let mut seen = std::collections::BTreeSet::new();
        let mistakes = self.mistakes.iter().filter(|(of, text)| wanted(*of) && seen.insert(text));
        let notices =
            mistakes.map(|(_, text)| Notice { severity: Severity::Mistake, text: text.clone() });
        let regions = self.regions.notices.iter().filter(|_| wanted(Library::Regions));
        notices.chain(regions.cloned()).collect()
    }
}

fn rows_of<T: Table>(library: Library, prefix: &'static str, table: &T) -> Vec<Row> {
    let row = |(definition, setting): (_, &dyn AnySetting)| Row {
        library,
        definition,
        value: setting.text().display().to_string(),
        origin: setting.origin().clone(),
        prefix,
    };
    table.rows().map(row).collect()
}

/// ROCm has many `ROCP_` variables too, so only names that are close to ours are reported.
fn misspelt_variables(process: &Process) -> impl Iterator<Item = String> {
    process.variables.keys().filter_map(|name| {
        let definitions = ToolSettings::DEFINITIONS.iter().chain(PluginSettings::DEFINITIONS);
        let ours = definitions.flat_map(|definition| definition.variables).copied();
        let suggestion =
            suggest::close_match(name, ours).filter(|suggestion| suggestion != name)?;
        Some(format!("{name}: no such setting{}", suggest::hint(name, [suggestion])))
    })
}
