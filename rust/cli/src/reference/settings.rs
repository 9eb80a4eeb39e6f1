//! The libraries' settings, from their tables.

use rocprof_settings::markdown::code;
use rocprof_settings::plugin::PluginSettings;
use rocprof_settings::regions::{FIXED, RegionSettings, unimplemented_settings};
use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{Definition, Table};

use super::{list, table};

const LIBRARIES: [(&str, &[Definition]); 3] = [
    ("tool", ToolSettings::DEFINITIONS),
    ("plugin", PluginSettings::DEFINITIONS),
    ("regions", RegionSettings::DEFINITIONS),
];

fn first_category(definition: &Definition) -> &'static str {
    definition.categories.split(' ').next().unwrap()
}

fn row(definition: &Definition) -> Vec<String> {
    let default = match definition.unset {
        "" => code(definition.default),
        words => words.into(),
    };
    vec![
        list(definition.variables),
        list(definition.keys),
        list(definition.option.split(", ")),
        definition.kind.into(),
        default,
        definition.description.into(),
    ]
}

/// The library's settings whose first category is one of `categories`.
pub fn of(library: &str, categories: &[&str]) -> String {
    let (_, definitions) = LIBRARIES.iter().find(|(name, _)| *name == library).expect(library);
    let rows = definitions.iter().filter(|it| categories.contains(&first_category(it))).map(row);
    table(&["Variable", "`rpl_rc.xml`", "`rocprof` option", "Type", "Default", "Meaning"], rows)
}

pub fn fixed() -> String {
    let rows = FIXED.iter().map(|fixed| {
        vec![code(fixed.name), code(if fixed.value { "on" } else { "off" }), fixed.reason.into()]
    });
    table(&["Switch", "Always", "Because"], rows)
}

pub fn unimplemented() -> String {
    list(unimplemented_settings()) + "\n"
}

/// Every setting must be in some page's table.
pub fn required_markers() -> impl Iterator<Item = String> {
    let tables = LIBRARIES.into_iter().flat_map(|(library, definitions)| {
        definitions.iter().map(move |it| format!("settings {library} {}", first_category(it)))
    });
    tables.chain(["fixed-settings".into(), "unimplemented-settings".into()])
}
