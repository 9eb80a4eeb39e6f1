//! The table of settings that a profiled program prints as it starts.

use rocprof_text::{align, printable};

use super::configuration::Configuration;
use crate::markdown::{self, code};
use crate::{Definition, Table};

/// Wider than any description, so that only a very long value breaks the alignment.
const MAX_CELL_WIDTH: usize = 200;

impl Configuration {
    /// The table for standard error, if the settings ask for it and this is the first rank.
    pub fn startup_table(&self) -> Option<String> {
        let settings = &self.settings;
        let describe = settings.debug.value || settings.settings_desc.value;
        let as_markdown = settings.settings_desc_markdown.value;
        if !self.is_first_rank() || !(describe || as_markdown || settings.verbose.value > 0) {
            return None;
        }
        let mut shown: Vec<_> = settings.rows().collect();
        shown.sort_by_key(|(definition, _)| order(definition));
        let rows = shown.into_iter().map(|(definition, setting)| {
            let name = [self.flavour.prefix(), definition.variables[0]].concat();
            let value = match definition.variables[0] {
                "CONFIG_FILE" => self.files_read(),
                _ => setting.text().display().to_string(),
            };
            [name, value, if describe { definition.plain_description() } else { String::new() }]
        });
        Some(if as_markdown { markdown_table(rows) } else { boxed(rows) })
    }

    fn files_read(&self) -> String {
        self.files.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(":")
    }
}

/// Upstream's order: `CONFIG_FILE`, then the `USE_*` settings, then the rest by name.
fn order(definition: &Definition) -> (bool, bool, &'static str) {
    let is_use = definition.variables.iter().any(|name| name.starts_with("USE_"));
    (definition.variables[0] != "CONFIG_FILE", !is_use, definition.variables[0])
}

fn markdown_table(rows: impl Iterator<Item = [String; 3]>) -> String {
    let heading = ["Setting", "Value", "Meaning"].map(String::from).into();
    let body = rows.map(|[name, value, meaning]| vec![code(&name), code(&value), meaning]);
    markdown::table(&[heading].into_iter().chain(body).collect::<Vec<_>>())
}

fn boxed(rows: impl Iterator<Item = [String; 3]>) -> String {
    let mut rows: Vec<_> =
        rows.map(|row| row.map(|cell| printable(&cell).into()).to_vec()).collect();
    align(&mut rows, 0, MAX_CELL_WIDTH);
    let lines = rows.iter().map(|row| match row[2].as_str() {
        "" => format!("# {} = {}  #\n", row[0], row[1]),
        meaning => format!("# {} = {} [ {meaning} ]  #\n", row[0], row[1]),
    });
    let lines: Vec<String> = lines.collect();
    let width = lines.iter().map(|line| line.chars().count()).min().unwrap_or(0);
    let rule = format!("#{}#\n", "-".repeat(width.saturating_sub("##\n".len())));
    [rule.as_str(), &lines.concat(), &rule].concat()
}
