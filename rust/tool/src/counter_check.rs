//! Checks the counters against each GPU at load. The host would abort at the first dispatch.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use rocprof_input::catalogue::{Catalogue, Counter};
use rocprof_input::survey::Unlisted;
use rocprof_input::{Located, Request, passes};

use crate::host::{Gpu, Host, Machine};
use crate::setup::LoadError;
use crate::{console, metrics_file, survey};

pub struct CheckedCounters {
    /// As `Request::sets`, in the host's spelling and without repeats.
    pub sets: Vec<Vec<String>>,
    /// The places of the GPUs that cannot count them.
    pub skipped_gpus: Vec<usize>,
}

/// What is known of one kind of GPU.
type Knowledge<'a> = Result<Catalogue, &'a Unlisted>;

pub fn check(
    host: &impl Host,
    machine: &Machine,
    request: &Request,
) -> Result<CheckedCounters, LoadError> {
    let wanted = |&(place, _): &(usize, &Gpu)| request.filters.wants_gpu(place);
    let gpus: Vec<(usize, &Gpu)> = machine.gpus.iter().enumerate().filter(wanted).collect();
    let targets = gpus.iter().map(|(_, gpu)| gpu.target.as_str());
    let targets = targets.filter(|_| !request.counters.is_empty()).collect();
    let survey = survey::of_targets(host, machine, targets);
    let knowledge: BTreeMap<_, _> =
        survey.metrics.keys().map(|target| (target.as_str(), survey.catalogue(target))).collect();

    let sets: Vec<_> = (request.sets().into_iter())
        .map(|set| respell(&request.counters[set], &knowledge))
        .collect();
    let faults: BTreeMap<&str, String> = (knowledge.iter())
        .map(|(&target, known)| (target, faults(target, known, &sets)))
        .filter(|(_, faults)| !faults.is_empty())
        .collect();
    if !faults.is_empty() && faults.len() == knowledge.len() {
        let faults: String = faults.into_values().collect();
        return Err(LoadError::Other(format!("the counters cannot be collected:{faults}")));
    }

    let mut skipped_gpus = Vec::new();
    for (place, Gpu { target, .. }) in gpus {
        if let Some(faults) = faults.get(target.as_str()) {
            console::warn(format!("dispatches on GPU {place} are not profiled:{faults}"));
            skipped_gpus.push(place);
        }
    }
    metrics_file::warn_of(&survey.left_out);
    Ok(CheckedCounters { sets: sets.into_iter().map(without_repeats).collect(), skipped_gpus })
}

/// One set's names as the host spells them.
fn respell(set: &[Located<String>], knowledge: &BTreeMap<&str, Knowledge>) -> Vec<Located<String>> {
    let respell = |Located { value, place }: &Located<String>| {
        let resolved = knowledge.values().flatten().find_map(|catalogue| catalogue.resolve(value));
        place.of(resolved.map_or_else(|| value.clone(), |counter| counter.name))
    };
    set.iter().map(respell).collect()
}

fn without_repeats(set: Vec<Located<String>>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut names = Vec::new();
    for Located { value: name, place } in set {
        if seen.insert(name.clone()) {
            names.push(name);
        } else {
            console::warn(place.problem(format!("'{name}' is listed again and collected once")));
        }
    }
    names
}

/// Why this kind of GPU cannot count the sets, each reason on a new line; empty if it can.
fn faults(target: &str, known: &Knowledge, sets: &[Vec<Located<String>>]) -> String {
    let catalogue = match known {
        Ok(catalogue) => catalogue,
        Err(Unlisted::Undefined) => {
            return format!("\n  the metrics file defines nothing for {target}");
        }
        Err(Unlisted::Failed(error)) => {
            console::warn(format!(
                "the counters are not checked, as the host cannot list those of {target}: {error}"
            ));
            return String::new();
        }
    };
    let mut text = String::new();
    for set in sets {
        let mut counters = Vec::new();
        for Located { value: name, place } in set {
            match catalogue.resolve(name) {
                Some(counter) if counter.events.is_empty() => {
                    console::warn(place.problem(format!(
                        "'{name}' is not checked: its block has no named counter"
                    )))
                }
                Some(counter) => counters.push(counter),
                None => {
                    let advice = catalogue.advice(name);
                    let _ = write!(text, "\n  {place}: {target} has no counter '{name}'; {advice}");
                }
            }
        }
        if let Some(fault) = overflow(&counters) {
            let _ = write!(
                text,
                "\n  {}: too many counters for one run on {target}: {fault}",
                set[0].place
            );
        }
    }
    text
}

fn overflow(counters: &[Counter]) -> Option<String> {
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
