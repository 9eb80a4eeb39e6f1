//! Asks the host what the GPUs can count, for the check at load and for `rocprof-rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::Path;

use rocprof_input::survey::{self, Metric, Survey, Unlisted};
use rocprof_input::xml;

use crate::host::{Host, HostError, ListedMetric, Machine, model_and_family};

/// The survey, if this process exists only to make one.
pub fn if_wanted(
    host: &impl Host,
    metrics_file: Option<&Path>,
) -> Result<Option<Survey>, HostError> {
    if env::var_os(survey::VARIABLE).is_none() {
        return Ok(None);
    }
    let machine = host.machine()?;
    let targets = || machine.gpus.iter().map(|gpu| gpu.target.as_str());
    let listed = list(host, &machine, targets().collect(), metrics_file).into_iter();
    Ok(Some(Survey {
        gpus: targets().map(String::from).collect(),
        metrics: listed.map(|(target, listing)| (target.into(), listing)).collect(),
    }))
}

/// The counters and metrics of each of `targets`.
pub fn list<'a>(
    host: &impl Host,
    machine: &Machine,
    targets: BTreeSet<&'a str>,
    metrics_file: Option<&Path>,
) -> BTreeMap<&'a str, Result<Vec<Metric>, Unlisted>> {
    if targets.is_empty() {
        return BTreeMap::new();
    }
    // A file that we cannot read is left for the host to judge.
    let sections = metrics_file.and_then(|path| xml::read(path).ok());
    let is_defined = |target: &str| {
        let (model, family) = model_and_family(target);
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
                return Ok(metrics(&listed));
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
        own.map(metrics).ok_or_else(|| HostError("it listed none".into()))
    };

    let learn = |target| match is_defined(target).then(|| list(target)) {
        None => (target, Err(Unlisted::Undefined)),
        Some(listed) => (target, listed.map_err(|error| Unlisted::Failed(error.0))),
    };
    targets.into_iter().map(learn).collect()
}

fn metrics(listed: &[ListedMetric]) -> Vec<Metric> {
    listed.iter().map(|listed| listed.metric.clone()).collect()
}
