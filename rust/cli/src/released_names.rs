//! Scripts written against a release must keep working, so no option or setting may be removed.
//! `released-names.txt` lists them all, and lines are only ever added to it.

use std::collections::BTreeSet;

use clap::CommandFactory;
use rocprof_settings::plugin::PluginSettings;
use rocprof_settings::regions::RegionSettings;
use rocprof_settings::tool::ToolSettings;
use rocprof_settings::{Definition, Table};

/// One line for each option and alias, and for each word that an option takes.
fn options(command: &clap::Command) -> Vec<String> {
    let mut lines = Vec::new();
    for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
        let long =
            argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
        let mut names: Vec<_> = long.map(|name| format!("--{name}")).collect();
        names.extend(argument.get_short().map(|letter| format!("-{letter}")));
        if let (Some(first), true) = (names.first().cloned(), argument.get_action().takes_values())
        {
            for value in argument.get_possible_values() {
                names.extend(value.get_name_and_aliases().map(|word| format!("{first} {word}")));
            }
        }
        lines.extend(names.iter().map(|name| format!("{} {name}", command.get_name())));
    }
    lines
}

fn settings(library: &str, definitions: &[Definition]) -> Vec<String> {
    let names = definitions.iter().flat_map(|row| row.variables.iter().chain(row.keys));
    names.map(|name| format!("{library}: {name}")).collect()
}

#[test]
fn every_released_name_is_still_there_and_every_name_is_listed() {
    let command = crate::Command::command();
    let mut present = BTreeSet::from_iter(command.get_subcommands().flat_map(options));
    present.extend(settings("tool", ToolSettings::DEFINITIONS));
    present.extend(settings("plugin", PluginSettings::DEFINITIONS));
    present.extend(settings("regions", RegionSettings::DEFINITIONS));
    present.insert(format!("rocprof-rs: {}", crate::logger::VARIABLE));
    let listed = include_str!("../released-names.txt").lines().map(String::from).collect();

    let lines = |of: &BTreeSet<_>, without| Vec::from_iter(of - without).join("\n");
    let (gone, new) = (lines(&listed, &present), lines(&present, &listed));
    assert!(gone.is_empty(), "these were released, and must stay as aliases at least:\n{gone}");
    assert!(new.is_empty(), "add these to released-names.txt:\n{new}");
}
