//! The output of `--dry-run`. It is also a valid `.txt` input for the same passes.

use clap::ValueEnum;
use rocprof_input::{FilterKind, Located};
use rocprof_text::printable;

use super::backend;
use super::program::quoted;
use super::session::Session;

pub fn text(session: &Session, gpus: &[String]) -> String {
    let Session { arguments, collectors, passes, outputs, .. } = session;
    let times = if passes.len() == 1 { "once".into() } else { format!("{} times", passes.len()) };
    let command: Vec<_> = arguments.command.iter().map(quoted).collect();
    let command = if command.is_empty() { "the program".into() } else { command.join(" ") };
    let mut lines = vec![format!("# Runs {times}: {command}")];
    lines.extend((!gpus.is_empty()).then(|| format!("# GPUs: {}", gpus.join(" "))));

    let first = &passes[0];
    for trace in &first.api_traces {
        let (key, functions) = (trace.domain.to_ascii_lowercase(), trace.functions.join(" "));
        lines.push(match key.as_str() {
            "hip" | "hsa" => format!("{key}: {functions}"),
            _ => format!("# Also traced: {}", trace.domain),
        });
    }
    lines.extend(first.trace.as_ref().map(|_| "# The first pass takes thread traces.".into()));
    if first.rotates {
        lines.push("# These sets take turns, as with --single-run:".into());
        let names =
            |set: &[Located<String>]| Vec::from_iter(set.iter().map(|it| &*it.value)).join(" ");
        lines.extend(
            first.sets().into_iter().map(|set| format!("pmc: {}", names(&first.counters[set]))),
        );
    } else if collectors.has_dispatches() {
        lines.extend(first.set.as_ref().map(|set| format!("# In sets of {}:", set.value)));
        lines.extend(passes.iter().map(|pass| format!("pmc: {}", pass.counter_names(" "))));
    }
    for kind in FilterKind::ALL {
        let key = kind.attribute().trim_end_matches("_index");
        let written = first.filters.text(kind).filter(|text| !text.is_empty());
        lines.extend(written.map(|text| format!("{key}: {text}")).map(|line| match kind {
            // An input file collapses spaces, and a word that starts with # begins a comment.
            FilterKind::Include | FilterKind::Exclude => {
                line.replace("  ", r" \x20").replace(" #", r" \x23")
            }
            _ => line,
        }));
    }

    if !arguments.no_report {
        let formats = outputs.formats.iter().filter_map(ValueEnum::to_possible_value);
        let formats: Vec<_> = formats.map(|format| format.get_name().to_owned()).collect();
        lines.push(format!("# Outputs: {}.* ({})", outputs.stem.display(), formats.join(", ")));
    }
    lines.push(format!("# Back end: {}", backend::name(collectors.backend())));
    let retention = if session.keeps_raw_files() { "kept" } else { "removed after a clean run" };
    lines.push(format!("# Raw files: below {}, {retention}", session.raw_parent().display()));
    lines.push("# Variables of the first pass, without the paths of its files:".into());
    let variables = session.variables(true);
    lines.extend(variables.assigned().map(|(name, value)| format!("#   {name}={}", quoted(value))));
    lines.iter().map(|line| format!("{}\n", printable(line.trim_end()))).collect()
}
