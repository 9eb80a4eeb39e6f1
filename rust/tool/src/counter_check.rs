//! Checks the counters against each GPU at load. The host would abort at the first dispatch.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;
use std::path::Path;

use rocprof_input::catalogue::{Catalogue, Counter};
use rocprof_input::{Located, Request, passes, xml};

use crate::console;
use crate::host::{Gpu, Host, HostError, ListedMetric, Machine};
use crate::setup::LoadError;

pub struct CheckedCounters {
    /// As `Request::sets`, in the host's spelling and without repeats.
    pub sets: Vec<Vec<String>>,
    /// The places of the GPUs that cannot count them.
    pub skipped_gpus: Vec<usize>,
}

/// What is known of one kind of GPU.
enum Knowledge {
    Listed(Catalogue),
    /// The host's metrics file has no section for it, and asking the host would abort.
    Undefined,
    Unlisted(HostError),
}

pub fn check(
    host: &impl Host,
    machine: &Machine,
    request: &Request,
    metrics_file: Option<&Path>,
) -> Result<CheckedCounters, LoadError> {
    let wanted = |&(place, _): &(usize, &Gpu)| {
        request.filters.gpus.as_ref().is_none_or(|wanted| wanted.contains(place as u64))
    };
    let gpus: Vec<(usize, &Gpu)> = machine.gpus.iter().enumerate().filter(wanted).collect();
    let targets = gpus.iter().map(|(_, gpu)| gpu.target.as_str());
    let targets = targets.filter(|_| !request.counters.is_empty()).collect();
    let knowledge = survey(host, machine, targets, metrics_file);

    let sets: Vec<_> = (request.sets().into_iter())
        .map(|set| normalise(&request.counters[set], &knowledge))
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
    let names = |set: Vec<Located<String>>| set.into_iter().map(|name| name.value).collect();
    Ok(CheckedCounters { sets: sets.into_iter().map(names).collect(), skipped_gpus })
}

fn survey<'a>(
    host: &impl Host,
    machine: &Machine,
    targets: BTreeSet<&'a str>,
    metrics_file: Option<&Path>,
) -> BTreeMap<&'a str, Knowledge> {
    if targets.is_empty() {
        return BTreeMap::new();
    }
    // A file that we cannot read is left for the host to judge.
    let sections = metrics_file.and_then(|path| xml::read(path).ok());
    let is_defined = |target: &str| {
        let model = target.split(':').next().unwrap_or_default();
        let family = model.get(..model.len().saturating_sub(2)).unwrap_or_default();
        sections.as_ref().is_none_or(|all| all.iter().any(|s| s.tag == model || s.tag == family))
    };

    let mut of_all_gpus = None;
    let mut list = |target: &str| {
        let place = machine.gpus.iter().position(|gpu| gpu.target == target).unwrap_or(0);
        let gpu = &machine.gpus[place];
        // Asked for one GPU, the host finds it by node id. That is wrong once some are hidden, and
        // in ROCm 5.4 it may find nothing.
        if gpu.node_id == machine.cpus + place as u32 {
            let mut listed = Vec::new();
            host.list_metrics(Some(gpu.agent), &mut listed)?;
            if !listed.is_empty() {
                return Ok(catalogue(&listed));
            }
        }
        if !machine.gpus.iter().all(|gpu| is_defined(&gpu.target)) {
            return Err(HostError("it would also have to list a GPU that has no metrics".into()));
        }
        let (listed, result) = of_all_gpus.get_or_insert_with(|| {
            let mut listed = Vec::new();
            let result = host.list_metrics(None, &mut listed);
            (listed, result)
        });
        result.clone()?;
        let own = listed.chunk_by(|a, b| a.agent_index == b.agent_index).nth(place);
        own.map(catalogue).ok_or_else(|| HostError("it listed none".into()))
    };

    let learn = |target| match is_defined(target).then(|| list(target)) {
        None => (target, Knowledge::Undefined),
        Some(Ok(catalogue)) => (target, Knowledge::Listed(catalogue)),
        Some(Err(error)) => (target, Knowledge::Unlisted(error)),
    };
    targets.into_iter().map(learn).collect()
}

fn catalogue(listed: &[ListedMetric]) -> Catalogue {
    listed.iter().map(|metric| (metric.name.clone(), metric.definition.clone())).collect()
}

/// One set's names as the host spells them, each once.
fn normalise(
    set: &[Located<String>],
    knowledge: &BTreeMap<&str, Knowledge>,
) -> Vec<Located<String>> {
    let mut seen = HashSet::new();
    let mut names = Vec::new();
    for Located { value, place } in set {
        let resolved = knowledge.values().find_map(|known| match known {
            Knowledge::Listed(catalogue) => catalogue.resolve(value),
            _ => None,
        });
        let name = resolved.map_or_else(|| value.clone(), |counter| counter.name);
        if seen.insert(name.clone()) {
            names.push(place.of(name));
        } else {
            console::warn(place.problem(format!("'{name}' is listed again and collected once")));
        }
    }
    names
}

/// Why this kind of GPU cannot count the sets, each reason on a new line; empty if it can.
fn faults(target: &str, known: &Knowledge, sets: &[Vec<Located<String>>]) -> String {
    let catalogue = match known {
        Knowledge::Listed(catalogue) => catalogue,
        Knowledge::Undefined => {
            return format!("\n  the metrics file defines nothing for {target}");
        }
        Knowledge::Unlisted(error) => {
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
    let blocks: Vec<String> = (passes::overflows(counters).iter())
        .map(|o| {
            format!("block {} has {} and would need {}", o.block.name, o.block.limit, o.needed)
        })
        .collect();
    if blocks.is_empty() {
        return None;
    }
    let advice = match passes::split(counters) {
        Err(counter) => format!("'{}' does not fit even by itself.", counter.name),
        Ok(passes) => passes.iter().fold("These lines fit:".into(), |text, pass| {
            let names: Vec<&str> = pass.iter().map(|counter| counter.name.as_str()).collect();
            format!("{text}\n    pmc: {}", names.join(" "))
        }),
    };
    Some(format!("{}. {advice}", blocks.join(", ")))
}
