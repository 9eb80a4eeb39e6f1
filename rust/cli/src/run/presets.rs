//! `--preset`: the counters that `analyze` uses, which depend on the GPUs.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use log::warn;
use rocprof_input::Location;
use rocprof_input::plan::Requested;
use rocprof_input::survey::Survey;
use rocprof_metrics::{Preset, incomplete_presets, preset_counters, presets};

pub fn parser() -> impl TypedValueParser<Value = &'static Preset> {
    let names =
        presets().iter().map(|preset| PossibleValue::new(&*preset.name).help(&preset.gives));
    PossibleValuesParser::new(names).map(|name| {
        presets()
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(&name))
            .expect("it is a possible value")
    })
}

/// Adds the presets' counters, and lets all counters share passes.
pub fn add(
    wanted: &[&Preset],
    mut requested: Requested,
    survey: Option<&Survey>,
) -> anyhow::Result<Requested> {
    if wanted.is_empty() {
        return Ok(requested);
    }
    let Some(survey) = survey else {
        bail!("--preset needs a GPU on this machine; put 'rocprof-rs run' after the launcher");
    };
    let catalogues =
        survey.metrics.keys().filter_map(|it| Some((&**it, survey.catalogue(it).ok()?)));
    let catalogues: BTreeMap<_, _> = catalogues.collect();
    let has = |target: &str, name: &str| catalogues[target].resolve(name).is_some();
    let counters = preset_counters(wanted, catalogues.keys().copied(), has);
    ensure!(
        !counters.is_empty(),
        "--preset: ROCm has none of its counters for {}; 'rocprof-rs counters' lists those it has",
        Vec::from_iter(survey.metrics.keys().cloned()).join(", ")
    );
    for target in catalogues.keys() {
        for Preset { name, gives, .. } in incomplete_presets(target, |name| has(target, name)) {
            if wanted.iter().any(|preset| preset.name == *name || preset.name == "all") {
                warn!("ROCm lacks counters of {target} for {gives}; the others are collected");
            }
        }
    }
    requested.add_line(&counters.join(" "), &Location::file("--preset".as_ref()))?;
    Ok(requested.merged())
}
