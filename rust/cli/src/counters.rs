//! `rocprof-rs counters`: lists and searches what this machine's GPUs can count.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use log::warn;
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::{self, Metric};
use rocprof_text::printable;

use crate::run::backend;
use crate::run::installation::{self, Rocm};
use crate::terminal::print;

const EXAMPLES: &str = "\
Examples:
  rocprof-rs counters                  everything, with descriptions
  rocprof-rs counters cache hit        those that mention both words
  rocprof-rs counters --derived SQ_WAVES
  rocprof-rs run --pmc $(rocprof-rs counters --names lds) -- ./app";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Only those whose name, description, block or formula has all these words, in any case.
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Only hardware counters.
    #[arg(long, conflicts_with = "derived")]
    basic: bool,
    /// Only derived metrics.
    #[arg(long)]
    derived: bool,
    /// Only the names, one per line, as --pmc takes them.
    #[arg(long)]
    names: bool,
    /// Definitions of counters and metrics, in place of ROCm's.
    #[arg(short, long, value_name = "FILE")]
    metrics: Option<PathBuf>,
    #[command(flatten)]
    backend: backend::Options,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        installation::require_our_libraries()?;
        let rocm = Rocm::find()?;
        let survey = self.backend.survey(&rocm, self.metrics.as_deref())?;
        let (mut lines, mut known) = (Vec::new(), Vec::new());
        for (target, listing) in survey.metrics {
            let Ok(metrics) = listing.inspect_err(|cause| warn!("{target}: {cause}")) else {
                continue;
            };
            let left_out = survey.left_out.get(&target).into_iter().flatten();
            for metric in left_out.filter(|metric| self.has_words(&metric.name)) {
                warn!("{target}: {metric}");
            }
            let mut found: Vec<_> = metrics.iter().filter(|metric| self.wants(metric)).collect();
            found.sort_by_key(|metric| metric.name.to_ascii_lowercase());
            if self.names {
                let new = found.into_iter().flat_map(names).filter(|name| !lines.contains(name));
                lines.extend(new.collect::<Vec<_>>());
            } else if !found.is_empty() {
                lines.push(format!(
                    "{target}: {} of {} counters and metrics",
                    found.len(),
                    metrics.len()
                ));
                lines.extend(found.into_iter().flat_map(entry));
                lines.push(String::new());
            }
            known.extend(metrics);
        }
        match &self.words[..] {
            [word] if lines.is_empty() && !self.basic && !self.derived => {
                bail!("nothing mentions '{word}'; {}", survey::catalogue(&known).suggestion(word))
            }
            _ if lines.is_empty() => bail!("no counter or metric matches the search"),
            _ => print(
                &lines.iter().map(|line| format!("{}\n", printable(line))).collect::<String>(),
            )?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn wants(&self, metric: &Metric) -> bool {
        let (is_wanted_kind, detail) = match &metric.definition {
            Definition::Basic(block) => (!self.derived, &block.name),
            Definition::Derived(formula) => (!self.basic, formula),
        };
        is_wanted_kind
            && self.has_words(&format!("{} {} {detail}", metric.name, metric.description))
    }

    fn has_words(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.words.iter().all(|word| text.contains(&word.to_lowercase()))
    }
}

fn names(Metric { name, definition, .. }: &Metric) -> Vec<String> {
    match *definition {
        Definition::Basic(Block { instances: count @ 2.., .. }) => {
            (0..count).map(|index| format!("{name}[{index}]")).collect()
        }
        _ => vec![name.clone()],
    }
}

fn entry(Metric { name, description, definition }: &Metric) -> [String; 3] {
    let heading = match definition {
        Definition::Derived(formula) => format!("{name} = {formula}"),
        Definition::Basic(Block { name: block, instances, limit }) => {
            let indexes =
                if *instances > 1 { format!("[0-{}]", instances - 1) } else { String::new() };
            format!("{name}{indexes}  (block {block}, {limit} in one pass)")
        }
    };
    [String::new(), heading, format!("    {description}")]
}
