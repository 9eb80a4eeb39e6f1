//! The subcommands and their options, from clap's definitions.

use std::sync::LazyLock;

use clap::{Arg, Command, CommandFactory};
use regex::{Captures, Regex};
use rocprof_model::IndexMap;

use super::{list, regex, table};
use crate::run::rocprofv3;

/// A quoted command, or a word that is an option, a variable, a file's name or a tag.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    let option = r"--?[a-zA-Z][a-z0-9-]*(?: o(?:n|ff)(?-u:\b))?";
    let word = option.to_owned() + r"|[^ ,(]*[_%*$<][^ ,]*[^ ,.:;)]|NAME\.[a-z_.]*[a-z]";
    regex(&format!(r"(^|[ (])(?:'(rocprof[^']*)'|`([^`]*)`|({word}))"))
});

/// A text of `--help` as Markdown for one cell.
fn markdown(help: &str) -> String {
    Vec::from_iter(help.split("\n\n").map(paragraph)).join(" ")
}

fn paragraph(help: &str) -> String {
    let mut text = help.replace('\n', " ");
    if let Some((before, default)) = text.split_once(" [default: ") {
        let before = before.trim_end_matches('.');
        text = format!("{before}. Default: {}", default.replacen(']', ".", 1));
    }
    let text = CODE.replace_all(&text, |found: &Captures| {
        let quoted = found.iter().skip(2).flatten().next().unwrap();
        format!("{}`{}`", &found[1], quoted.as_str())
    });
    let ending = if text.ends_with('.') || text.is_empty() { "" } else { "." };
    text.replace('|', "\\|") + ending
}

fn spellings(argument: &Arg) -> String {
    let letters = argument.get_all_short_aliases().unwrap_or_default();
    let letters = argument.get_short().into_iter().chain(letters).map(|it| format!("-{it}"));
    let aliases = argument.get_all_aliases().unwrap_or_default();
    let aliases = aliases.into_iter().map(|name| format!("--{name}"));
    // clap writes the main spelling with its value, as in `--top <N>`.
    list(letters.chain([argument.to_string().replace(['<', '>'], "")]).chain(aliases))
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_long_help().or(argument.get_help());
    let mut text = markdown(&help.unwrap_or_else(|| panic!("{argument} has no help")).to_string());
    if !argument.get_action().takes_values() {
        return text;
    }
    let defaults = argument.get_default_values();
    if !defaults.is_empty() {
        text += &format!(" Default: {}.", list(defaults.iter().map(|it| it.to_string_lossy())));
    }
    let mut values = argument.get_possible_values();
    values.retain(|value| !value.is_hide_set() && !argument.is_hide_possible_values_set());
    if values.iter().any(|value| value.get_help().is_some()) {
        for value in &values {
            let help = value.get_help().map(|help| markdown(&help.to_string()));
            text += &format!(
                "<br>{}: {}",
                list(value.get_name_and_aliases()),
                help.unwrap_or_default()
            );
        }
    } else if !values.is_empty() {
        text += &format!(" The values are {}.", list(values.iter().map(|it| it.get_name())));
    }
    text
}

fn subcommand(command: &mut Command) -> String {
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let usage = command.render_usage().to_string().replace("Usage: ", "");
    let mut text =
        format!("## {}\n\n{}\n\n```text\n{usage}\n```\n", command.get_name(), markdown(&about));
    let mut groups = IndexMap::<_, Vec<_>>::default();
    for argument in command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help")
    {
        let rows = groups.entry(argument.get_help_heading()).or_default();
        rows.push(vec![spellings(argument), meaning(argument)]);
    }
    for (heading, rows) in groups {
        text.extend(heading.map(|it| format!("\n### {}\n", markdown(it).trim_end_matches('.'))));
        text += &format!("\n{}", table(&["Argument", "Meaning"], rows));
    }
    text.extend(command.get_after_help().map(|examples| format!("\n```text\n{examples}\n```\n")));
    text
}

pub fn subcommands() -> String {
    let mut command = crate::Command::command().disable_help_subcommand(true);
    command.build();
    let shown = command.get_subcommands_mut().filter(|it| !it.is_hide_set());
    Vec::from_iter(shown.map(subcommand)).join("\n")
}

/// The options of rocprofv3 that `run` knows and lacks.
pub fn unsupported() -> String {
    let rows = rocprofv3::unsupported_options().map(|(names, is_refused, advice)| {
        let result = if is_refused { "Error" } else { "Warning" };
        vec![list(names.split(' ')), result.into(), markdown(advice)]
    });
    table(&["Option", "Result", "The message's advice"], rows)
}
