//! Asks the host what the GPUs can count, for the check at load and for `rocprof-rs`.

use std::collections::BTreeSet;
use std::env;

use rocprof_collect::Gpu;
use rocprof_input::survey::{self, ListingError, Metric, Survey};

use crate::host::{Host, HostError, ListedMetric, Machine};
use crate::metrics_file::{self, Definitions};

/// The survey, if this process exists only to make one.
pub fn if_requested(host: &impl Host) -> Result<Option<Survey>, HostError> {
    if env::var_os(survey::VARIABLE).is_none() {
        return Ok(None);
    }
    let machine = host.machine()?;
    let targets = machine.gpus.iter().map(|gpu| gpu.target.as_str()).collect();
    Ok(Some(of_targets(host, &machine, targets)))
}

/// The counters and metrics of each of `targets`. Even with no targets, this gives the host its
/// checked metrics file.
pub fn of_targets(host: &impl Host, machine: &Machine, targets: BTreeSet<&str>) -> Survey {
    let Definitions { undefined, mut left_out } = metrics_file::load(host, machine);
    left_out.retain(|target, metrics| targets.contains(target.as_str()) && !metrics.is_empty());
    let is_defined = |target: &str| !undefined.iter().any(|other| other == target);

    let mut of_all_gpus = None;
    let mut list = |target: &str| {
        let index = machine.gpus.iter().position(|gpu| gpu.target == target).unwrap_or(0);
        let gpu = &machine.gpus[index];
        // Asked for one GPU, the host finds it by node id. That is wrong once some are hidden, and
        // in ROCm 5.4 it may find nothing.
        if gpu.node_id == machine.cpus + index as u32 {
            let mut listed = Vec::new();
            host.list_metrics(Some(gpu.agent), &mut listed)?;
            if !listed.is_empty() {
                return Ok(metrics(&listed));
            }
        }
        let (listed, result) = of_all_gpus.get_or_insert_with(|| {
            let mut listed = Vec::new();
            let result = host.list_metrics(None, &mut listed);
            (listed, result)
        });
        result.clone()?;
        // A GPU without metrics has no entry, so each of the others is found by its position.
        let lists: Vec<_> = listed.chunk_by(|a, b| a.agent_index == b.agent_index).collect();
        let defined = |gpus: &[Gpu]| gpus.iter().filter(|gpu| is_defined(&gpu.target)).count();
        match lists.len() {
            0 => Ok(Vec::new()),
            count if count == machine.gpus.len() => Ok(metrics(lists[index])),
            count if count == defined(&machine.gpus) => {
                Ok(metrics(lists[defined(&machine.gpus[..index])]))
            }
            _ => Err(HostError("it listed only some of the GPUs".into())),
        }
    };

    let entry = |target: &str| {
        let listing = match is_defined(target).then(|| list(target)) {
            Some(Ok(listed)) if !listed.is_empty() => Ok(listed),
            Some(Err(error)) => Err(ListingError::Failed(error.0)),
            _ => Err(ListingError::Undefined),
        };
        (target.into(), listing)
    };
    Survey {
        gpus: machine.gpus.iter().map(|gpu| gpu.target.clone()).collect(),
        metrics: targets.into_iter().map(entry).collect(),
        left_out,
        backend: survey::Backend::V1,
    }
}

fn metrics(listed: &[ListedMetric]) -> Vec<Metric> {
    listed.iter().map(|listed| listed.metric.clone()).collect()
}
