//! Writes the settings as a file that loads back.

use std::fmt::Write;

use super::configuration::Configuration;
use super::text;
use crate::{AnySetting, Definition, Origin, Table, Value};

/// The forms of a configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `KEY = value` lines, with the defaults as comments.
    Text,
    /// Upstream's JSON, without the defaults.
    Json,
}

/// A value that a file cannot hold.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} cannot be written: {cause}")]
pub struct Unwritable {
    name: String,
    cause: &'static str,
}

type Row<'a> = (&'static Definition, &'a dyn AnySetting);

impl Configuration {
    /// Writes a file with the current values of the `chosen` settings. Defaults stay unassigned, so
    /// that they still follow other settings.
    pub fn to_file(
        &self,
        format: Format,
        chosen: impl Fn(&Definition) -> bool,
    ) -> Result<String, Unwritable> {
        let rows: Vec<Row> = self.portable_rows().filter(|row| chosen(row.0)).collect();
        for &(definition, setting) in &rows {
            let cause = match setting.text().to_string_lossy() {
                text if text.contains(char::REPLACEMENT_CHARACTER) => "its value is not UTF-8",
                text if format == Format::Text && text.contains(['\n', '\r', '\0']) => {
                    "its value is not one line of text; write JSON instead"
                }
                _ => continue,
            };
            return Err(Unwritable { name: self.name(definition), cause });
        }
        Ok(match format {
            Format::Text => self.text_file(&rows),
            Format::Json => {
                let changed = rows.into_iter().filter(|row| *row.1.origin() != Origin::Default);
                let (project, settings) = (self.flavour.project(), self.json_object(changed));
                format!("{{\"{project}\": {{\"settings\": {settings}}}}}\n")
            }
        })
    }

    /// Every setting, as the `settings` object of a `metadata.json`.
    pub fn to_json_settings(&self) -> String {
        self.json_object(self.portable_rows())
    }

    /// All settings except the two that select files, whose effect is already in the other values.
    fn portable_rows(&self) -> impl Iterator<Item = Row<'_>> {
        let chooses_files = |name| matches!(name, "CONFIG_FILE" | "SUPPRESS_CONFIG");
        self.settings.rows().filter(move |(definition, _)| !chooses_files(definition.variables[0]))
    }

    fn name(&self, definition: &Definition) -> String {
        [self.flavour.prefix(), definition.variables[0]].concat()
    }

    fn text_file(&self, rows: &[Row]) -> String {
        let mut file =
            String::from("# Written by rocprof-rs settings. Defaults are commented out.\n");
        for (definition, setting) in rows {
            let comment = if *setting.origin() == Origin::Default { "# " } else { "" };
            let value = text::quote(&setting.text().to_string_lossy());
            let line = format!("{comment}{} = {value}", self.name(definition));
            let _ = writeln!(file, "\n## {}\n{}", definition.plain_description(), line.trim_end());
        }
        file
    }

    fn json_object<'a>(&self, rows: impl Iterator<Item = Row<'a>>) -> String {
        let members = rows.map(|(definition, setting)| {
            let text = setting.text();
            let value = match definition.kind {
                bool::KIND => (bool::parse(&text) == Some(true)).to_string(),
                u64::KIND | std::time::Duration::KIND => text.display().to_string(),
                _ => serde_json::to_string(&text.to_string_lossy()).unwrap_or_default(),
            };
            format!("\n  \"{}\": {{\"value\": {value}}}", self.name(definition))
        });
        format!("{{{}\n}}", members.collect::<Vec<_>>().join(","))
    }
}
