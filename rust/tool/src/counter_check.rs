//! Checks the counters against each GPU at load. The host would abort at the first dispatch.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use log::warn;
use rocprof_collect::{Gpu, LoadError};
use rocprof_input::catalogue::{Catalogue, Counter};
use rocprof_input::survey::ListingError;
use rocprof_input::{Located, Request, passes};

use crate::host::{Host, Machine};
use crate::{metrics_file, survey};

pub struct CheckedCounters {
    /// The sets of `Request::sets`, in the host's spelling and without repeats.
    pub sets: Vec<Vec<String>>,
    /// The indexes of the GPUs that cannot count them.
    pub skipped_gpus: Vec<usize>,
}

/// The counters of one kind of GPU, or why they are not known.
type TargetCounters<'a> = Result<Catalogue, &'a ListingError>;

pub fn check(
    host: &impl Host,
    machine: &Machine,
    request: &Request,
) -> Result<CheckedCounters, LoadError> {
    let is_selected = |&(index, _): &(usize, &Gpu)| request.filters.wants_gpu(index);
    let gpus: Vec<(usize, &Gpu)> = machine.gpus.iter().enumerate().filter(is_selected).collect();
    let targets = gpus.iter().map(|(_, gpu)| gpu.target.as_str());
    let targets = targets.filter(|_| !request.counters.is_empty()).collect();
    let survey = survey::of_targets(host, machine, targets);
    let by_target: BTreeMap<_, _> =
        survey.metrics.keys().map(|target| (target.as_str(), survey.catalogue(target))).collect();

    let sets: Vec<_> = (request.sets().into_iter())
        .map(|set| resolve_names(&request.counters[set], &by_target))
        .collect();
    let problems: BTreeMap<&str, String> = (by_target.iter())
        .map(|(&target, known)| (target, problems(target, known, &sets)))
        .filter(|(_, problems)| !problems.is_empty())
        .collect();
    if !problems.is_empty() && problems.len() == by_target.len() {
        let problems: String = problems.into_values().collect();
        return Err(LoadError::Other(format!("the counters cannot be collected:{problems}")));
    }

    let mut skipped_gpus = Vec::new();
    for (index, Gpu { target, .. }) in gpus {
        if let Some(problems) = problems.get(target.as_str()) {
            warn!("dispatches on GPU {index} are not profiled:{problems}");
            skipped_gpus.push(index);
        }
    }
    metrics_file::warn_of_left_out(&survey.left_out);
    Ok(CheckedCounters { sets: sets.into_iter().map(deduplicate).collect(), skipped_gpus })
}

/// One set's names as the host spells them.
fn resolve_names(
    set: &[Located<String>],
    by_target: &BTreeMap<&str, TargetCounters>,
) -> Vec<Located<String>> {
    let resolve = |Located { value, location }: &Located<String>| {
        let resolved = by_target.values().flatten().find_map(|catalogue| catalogue.resolve(value));
        location.with_value(resolved.map_or_else(|| value.clone(), |counter| counter.name))
    };
    set.iter().map(resolve).collect()
}

fn deduplicate(set: Vec<Located<String>>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut names = Vec::new();
    for Located { value: name, location } in set {
        if seen.insert(name.clone()) {
            names.push(name);
        } else {
            warn!("{location}: '{name}' is listed again and collected once");
        }
    }
    names
}

/// Why this kind of GPU cannot count the sets, each reason on a new line; empty if it can.
fn problems(target: &str, known: &TargetCounters, sets: &[Vec<Located<String>>]) -> String {
    let catalogue = match known {
        Ok(catalogue) => catalogue,
        Err(ListingError::Undefined | ListingError::Unsupported(_)) => {
            return format!("\n  the metrics file defines nothing for {target}");
        }
        Err(ListingError::Failed(error)) => {
            warn!(
                "the counters are not checked, as the host cannot list those of {target}: {error}"
            );
            return String::new();
        }
    };
    let mut text = String::new();
    for set in sets {
        let mut counters = Vec::new();
        for Located { value: name, location } in set {
            match catalogue.resolve(name) {
                Some(counter) if counter.events.is_empty() => {
                    warn!("{location}: '{name}' is not checked: its block has no named counter");
                }
                Some(counter) => counters.push(counter),
                None => {
                    let advice = catalogue.suggestion(name);
                    let _ =
                        write!(text, "\n  {location}: {target} has no counter '{name}'; {advice}");
                }
            }
        }
        if let Some(problem) = describe_overflow(&counters) {
            let _ = write!(
                text,
                "\n  {}: too many counters for one run on {target}: {problem}",
                set[0].location
            );
        }
    }
    text
}

fn describe_overflow(counters: &[Counter]) -> Option<String> {
    let mut blocks: Vec<String> = (passes::overflows(counters).iter())
        .map(|o| {
            format!("block {} has {} and would need {}", o.block.name, o.block.limit, o.needed)
        })
        .collect();
    let events = || counters.iter().flat_map(|counter| &counter.events);
    if blocks.is_empty() && !events().any(|event| passes::is_accumulator(&event.name)) {
        return None;
    }
    let split = passes::split(counters);
    if blocks.is_empty() {
        split.as_ref().ok().filter(|passes| passes.len() > 1)?;
        blocks.push("SQ_ACCUM_PREV adds up only the counter before it".into());
    }
    let advice = match split {
        Err(counter) => format!("'{}' does not fit even by itself.", counter.name),
        Ok(passes) => passes.iter().fold("These lines fit:".into(), |text, pass| {
            let names: Vec<&str> = pass.iter().map(|counter| counter.name.as_str()).collect();
            format!("{text}\n    pmc: {}", names.join(" "))
        }),
    };
    Some(format!("{}. {advice}", blocks.join(", ")))
}
