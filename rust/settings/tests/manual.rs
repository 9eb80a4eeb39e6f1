//! The manual's tables of settings are generated from the libraries' own. To rewrite them:
//! `UPDATE_MANUAL=1 cargo test -p rocprof-settings --test manual`.

use std::{env, fs};

use rocprof_settings::markdown::{self, code};
use rocprof_settings::plugin::PluginSettings;
use rocprof_settings::regions::RegionSettings;
use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{Definition, Table};

const PAGES: [&str; 2] = ["settings.md", "region-settings.md"];
const LIBRARIES: [(&str, &[Definition]); 3] = [
    ("tool", ToolSettings::DEFINITIONS),
    ("plugin", PluginSettings::DEFINITIONS),
    ("regions", RegionSettings::DEFINITIONS),
];

/// A table stands after `<!-- generated: LIBRARY CATEGORY... -->`.
const START: &str = "<!-- generated: ";
const END: &str = "<!-- end -->";

fn row(definition: &Definition) -> Vec<String> {
    let list = |names: &[&str]| names.iter().map(|name| code(name)).collect::<Vec<_>>().join(", ");
    let default = match definition.unset {
        "" => code(definition.default),
        words => words.into(),
    };
    vec![
        list(definition.variables),
        list(definition.keys),
        list(&definition.option.split(", ").collect::<Vec<_>>()),
        definition.kind.into(),
        default,
        definition.description.into(),
    ]
}

/// The table for a marker's words, and how many settings it holds.
fn table(marker: &str) -> (String, usize) {
    let words: Vec<&str> = marker.split(' ').collect();
    let (_, definitions) = LIBRARIES.iter().find(|(name, _)| *name == words[0]).expect(marker);
    let belongs =
        |row: &&Definition| words[1..].contains(&row.categories.split(' ').next().unwrap());
    let heading = ["Variable", "`rpl_rc.xml`", "`rocprof` option", "Type", "Default", "Meaning"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(definitions.iter().filter(belongs).map(row));
    (markdown::table(&rows), rows.len() - 1)
}

#[test]
fn the_manual_is_up_to_date() {
    let mut listed = 0;
    for name in PAGES {
        let path = rocprof_test_support::repository().join("docs").join(name);
        let page = fs::read_to_string(&path).unwrap();
        let mut parts = page.split(START);
        let mut fresh = parts.next().unwrap().to_owned();
        for part in parts {
            let (marker, old) = part.split_once(" -->").unwrap();
            let (table, count) = table(marker);
            fresh +=
                &format!("{START}{marker} -->\n{table}\n{END}{}", old.split_once(END).unwrap().1);
            listed += count;
        }
        if env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(&path, fresh).unwrap();
        } else {
            let command = "UPDATE_MANUAL=1 cargo test -p rocprof-settings --test manual";
            assert!(page == fresh, "docs/{name} is stale; run {command}");
        }
    }
    let all: usize = LIBRARIES.iter().map(|(_, definitions)| definitions.len()).sum();
    assert_eq!(listed, all, "each setting's first category needs one marker in the manual");
}
