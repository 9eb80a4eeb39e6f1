//! Asks the sdk what the GPUs can count, for `rocprof-rs`.

use std::collections::BTreeMap;

use rocprof_collect::{Gpu, LoadError};
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::{Backend, ListingError, Metric, Survey};
use rocprof_settings::tool::ToolSettings;

use super::definitions::{Definitions, Source};
use super::{accumulators, with_metrics_file};
use crate::bridge::ffi;

/// Each GPU comes with the sdk's id for it. Without `has_metrics`, only the GPUs are listed.
pub fn survey(
    gpus: &[(Gpu, u64)],
    settings: &ToolSettings,
    has_metrics: bool,
) -> Result<Survey, LoadError> {
    let targets = gpus.iter().map(|(gpu, _)| gpu.target.clone()).collect();
    let mut survey = Survey { gpus: targets, backend: Backend::Sdk, ..Survey::default() };
    let agents: BTreeMap<_, _> = gpus.iter().map(|(gpu, agent)| (&gpu.target, *agent)).collect();
    with_metrics_file(settings, |file| {
        for (target, agent) in agents.into_iter().filter(|_| has_metrics) {
            let listed = ffi::counters(agent).and_then(|listed| {
                let definitions = Definitions::new(listed, target, file);
                survey.left_out.insert(target.clone(), definitions.left_out.clone());
                metrics(agent, definitions)
            });
            // Without its counters, the sdk cannot count on a GPU at all.
            let listed = listed.map_err(|error| ListingError::Unsupported(error.to_string()));
            survey.metrics.insert(target.clone(), listed);
        }
    })?;
    Ok(survey)
}

fn metrics(agent: u64, mut definitions: Definitions) -> Result<Vec<Metric>, cxx::Exception> {
    definitions.entries.retain(|name, _| !accumulators::is_internal(name));
    let mut counters = BTreeMap::<&str, Vec<u64>>::new();
    for entry in definitions.entries.values() {
        if let Source::Hardware { id, block } = &entry.source {
            let ids = counters.entry(block).or_default();
            ids.extend((!ids.contains(id)).then_some(id));
        }
    }
    let describe = |(name, ids): (&str, Vec<u64>)| {
        let (instances, limit) =
            (ffi::instance_dimension(ids[0])?.size.max(1), limit(agent, &ids)?);
        Ok((name.to_owned(), Block { name: name.into(), instances, limit }))
    };
    let blocks: BTreeMap<_, _> =
        counters.into_iter().map(describe).collect::<Result<_, cxx::Exception>>()?;
    let listed = definitions.entries.into_iter().filter_map(|(name, entry)| {
        let definition = match entry.source {
            Source::Hardware { block, .. } => Definition::Basic(blocks[&block].clone()),
            Source::Derived { formula, .. } | Source::Formula(formula) => {
                Definition::Derived(formula)
            }
            Source::Constant { .. } => return None,
        };
        Some(Metric { name, description: entry.description, definition })
    });
    Ok(listed.collect())
}

/// How many of a block's counters fit at once. The sdk only says whether a set does.
fn limit(agent: u64, counters: &[u64]) -> Result<u32, cxx::Exception> {
    for count in 1..=counters.len() {
        match ffi::create_config(agent, &counters[..count])? {
            0 => return Ok(count as u32 - 1),
            config => ffi::destroy_config(config),
        }
    }
    Ok(counters.len() as u32)
}
