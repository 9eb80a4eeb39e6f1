//! Which counters a preset needs on a GPU, and which presets a run lacks.

use rocprof_model::{Gpu, IndexSet, Specification};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::device::{Device, IsRecorded};
use crate::table::{Group, Preset, TABLE};

const ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";

/// The counters that stand for a name in a formula. An accumulator adds up the one before it.
fn counters_of(name: &str) -> Vec<&str> {
    match name.strip_prefix(ACCUMULATOR).and_then(|rest| rest.strip_prefix("_of_")) {
        Some(level) => vec![level, ACCUMULATOR],
        None => Vec::from_iter(name.contains(char::is_uppercase).then_some(name)),
    }
}

/// Whether a new run can record a name in a formula. `has` says which counters the GPU has.
fn can_collect(name: &str, has: impl Fn(&str) -> bool) -> bool {
    name != "vgpr" && counters_of(name).into_iter().all(has)
}

/// The presets that cannot give all that they should, because ROCm lacks counters for this target.
pub fn incomplete(target: &str, has: impl Fn(&str) -> bool) -> Vec<&'static Preset> {
    lacking(&of_any_size(target), &|name| can_collect(name, &has))
}

/// Formulas need a GPU's size and speed, although these do not change which counters they use.
fn of_any_size(target: &str) -> Device {
    let sizes = Specification::new(Some(1), Some(1));
    let specification = Specification { memory_gb_per_s: Some(1.0), ..sizes };
    Device::of(&Gpu { target: target.into(), specification, ..Gpu::default() })
}

/// The counters for these presets on GPUs with these targets. `has` says whether a target has a
/// counter. Each is named once, except for accumulators.
pub fn counters<'a>(
    presets: &[&Preset],
    targets: impl Iterator<Item = &'a str>,
    has: impl Fn(&str, &str) -> bool,
) -> Vec<String> {
    let mut names = IndexSet::default();
    for target in targets {
        let device = of_any_size(target);
        let scope = device.scope();
        let has = |name: &str| can_collect(name, |counter| has(target, counter));
        let mut formulas = Vec::new();
        for wanted in presets.iter().flat_map(|preset| &preset.collects) {
            let group = Group::deserialize(StrDeserializer::<Error>::new(wanted)).ok();
            let metrics = TABLE.metrics.iter().filter(|metric| Some(metric.group) == group);
            formulas
                .extend(metrics.map(|it| &it.name).chain([wanted]).map(|it| scope.name(it, &has)));
            let roofs = TABLE.levels.iter().chain(&TABLE.pipes).filter(|_| wanted == "roofline");
            let units = TABLE.units.iter().filter(|_| wanted == "units");
            let definitions = roofs.map(|roof| &roof.amount).chain(units.map(|unit| &unit.load));
            formulas.extend(definitions.map(|definition| scope.first(definition, &has)));
        }
        names.extend(formulas.iter().flatten().flat_map(|formula| formula.leaves()).cloned());
    }
    names.iter().flat_map(|name| counters_of(name)).map(String::from).collect()
}

/// The presets that would give something which the GPU can measure and the run does not have.
pub fn lacking(device: &Device, has: IsRecorded) -> Vec<&'static Preset> {
    // An unknown GPU is taken to have every counter that this one has.
    let device = of_any_size(device.target.as_deref().unwrap_or("gfx90a"));
    let scope = device.scope();
    let is_lacking =
        |name: &String| scope.name(name, &|_| true).is_some() && scope.name(name, has).is_none();
    TABLE.presets.iter().filter(|preset| preset.needs.iter().any(is_lacking)).collect()
}
