//! Loads the tool library's settings from `rpl_rc.xml` and the environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{Origin, Table};

use crate::xml::{self, Attribute};
use crate::{Problem, suggest};

/// The settings, and what could not be applied to them.
#[derive(Default)]
pub struct Loaded {
    /// The defaults, overridden by `rpl_rc.xml`, overridden by the environment.
    pub settings: ToolSettings,
    /// The `rpl_rc.xml` that was found.
    pub file: Option<PathBuf>,
    /// Keys of that file that are not settings.
    pub warnings: Vec<String>,
    /// Invalid values, or why the file cannot be read.
    pub errors: Vec<String>,
}

/// Reads the first `rpl_rc.xml` in the working folder, `$HOME` or `$ROCP_PACKAGE_DIR`, and then the
/// environment variables that `variable` finds.
pub fn load(variable: impl Fn(&str) -> Option<OsString>) -> Loaded {
    let folders = [Some(".".into()), variable("HOME"), variable("ROCP_PACKAGE_DIR")];
    let mut files =
        folders.into_iter().flatten().map(|folder| Path::new(&folder).join("rpl_rc.xml"));
    let mut loaded = Loaded { file: files.find(|path| path.is_file()), ..Loaded::default() };
    match loaded.file.as_deref().map_or(Ok(Vec::new()), read) {
        Ok(attributes) => attributes.iter().for_each(|attribute| loaded.apply(attribute)),
        Err(problem) => loaded.errors.push(problem.to_string()),
    }
    let errors = loaded.settings.apply_variables(variable);
    loaded.errors.extend(errors.iter().map(ToString::to_string));
    loaded
}

impl Loaded {
    /// A key may have `_` in place of `-`. An empty value is ignored.
    fn apply(&mut self, Attribute { name, value, location }: &Attribute) {
        let (key, definitions) = (name.replace('_', "-"), ToolSettings::DEFINITIONS);
        match definitions.iter().position(|definition| definition.keys.contains(&key.as_str())) {
            Some(_) if value.trim().is_empty() => {}
            Some(row) => {
                let origin = Origin::File(location.path.to_path_buf(), location.line);
                let result = self.settings.assign(row, value.as_ref(), origin);
                self.errors.extend(result.err().map(|error| error.to_string()));
            }
            None => {
                let keys = definitions.iter().flat_map(|definition| definition.keys).copied();
                let hint = suggest::hint(&key, suggest::close_match(&key, keys));
                self.warnings.push(format!("{location}: '{name}' is not a setting{hint}"));
            }
        }
    }
}

/// The attributes of the file's `<defaults>` elements, in file order.
pub fn read(path: &Path) -> Result<Vec<Attribute>, Problem> {
    let elements = xml::read(path)?;
    let mut attributes = Vec::new();
    for element in xml::descendants(&elements) {
        if element.tag == "defaults" {
            attributes.extend_from_slice(&element.attributes);
        } else if element.attributes.iter().any(|attribute| !xml::is_preamble(&attribute.name)) {
            return Err(element.location.problem("expected <defaults ...>"));
        }
    }
    Ok(attributes)
}

#[cfg(test)]
mod tests {
    use rocprof_settings::ByteSize;

    use super::*;

    fn load_with(attributes: &str, variables: &[(&str, &str)]) -> Loaded {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("rpl_rc.xml"), format!("<defaults\n{attributes}>"))
            .unwrap();
        let variables = [variables, &[("HOME", home.path().to_str().unwrap())]].concat();
        load(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn variables_override_the_file_unless_empty() {
        let variables = [("ROCP_OUTSTANDING_MAX", "9"), ("ROCP_TRACE_SIZE", "")];
        let Loaded { settings, file, .. } = load_with("ctx-limit=4\nSQTT_size=1K", &variables);
        assert_eq!(settings.context_limit.value, 9);
        assert_eq!(settings.trace_size.value, Some(ByteSize(1024)));
        assert_eq!(settings.trace_size.origin, Origin::File(file.unwrap(), 3));
        assert_eq!(settings.heartbeat.origin, Origin::Default);
    }

    #[test]
    fn the_main_name_wins_over_its_alias() {
        let loaded = load_with("", &[("ROCP_SQTT_LOCAL", "1"), ("ROCP_TRACE_LOCAL", "0")]);
        assert_eq!(loaded.settings.trace_local.value, Some(false));
    }

    #[test]
    fn a_bad_value_is_reported_with_its_origin() {
        let loaded = load_with("ctx-limit=4", &[("ROCP_OUTSTANDING_MAX", "lots")]);
        assert_eq!(loaded.errors, ["ROCP_OUTSTANDING_MAX: expected a whole number, found 'lots'"]);
    }

    #[test]
    fn a_misspelt_key_is_reported_with_the_nearest() {
        let Loaded { warnings, file, .. } = load_with("ctx-limt=4", &[]);
        let cause = "'ctx-limt' is not a setting; the nearest is 'ctx-limit'";
        assert_eq!(warnings, [format!("{}:2: {cause}", file.unwrap().display())]);
    }
}
