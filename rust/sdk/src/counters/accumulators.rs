//! v1's `SQ_ACCUM_PREV*`, which add up whichever counter comes before them in every cycle.
//!
//! The sdk orders counters as it likes, and has the function `accumulate` instead. A metric that uses
//! it must be defined before the sdk first reads its own definitions, so the GPUs' counters cannot be
//! asked for yet. One that names a counter which its GPU lacks would abort the program. So the sdk's
//! file of definitions is searched for the counters here.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use log::warn;
use rocprof_guest::identity::inherited;
use rocprof_input::Request;
use rocprof_input::passes::is_accumulator;

use crate::bridge::ffi;

/// Begins the names of the metrics that are defined here.
const PREFIX: &str = "ROCPROF_RS_";

/// The metric that gives what `accumulator` would after the counter `level`.
pub fn metric(accumulator: &str, level: &str) -> String {
    let resolution = if accumulator.ends_with("_HIRES") { "HIGH_RES" } else { "LOW_RES" };
    format!("{PREFIX}{level}_{resolution}")
}

/// Defines those metrics, if the request or the formulas of `-m` may need them.
pub fn define(sdk: &Path, request: &Request) {
    let names: Vec<_> = request.counters.iter().map(|name| name.value.to_uppercase()).collect();
    if !names.iter().any(|name| is_accumulator(name)) && inherited("ROCP_METRICS").is_none() {
        return;
    }
    let beside_sdk = || sdk.with_file_name("../share/rocprofiler-sdk");
    let folder = inherited("ROCPROFILER_METRICS_PATH").map_or_else(beside_sdk, PathBuf::from);
    let path = folder.join("counter_defs.yaml");
    let is_wanted = |name: &str| name.contains("_LEVEL") || names.iter().any(|it| it == name);
    let defined = fs::read_to_string(&path).map_err(|error| error.to_string()).and_then(|text| {
        ffi::add_definitions(&definitions(&text, is_wanted)).map_err(|error| error.to_string())
    });
    if let Err(cause) = defined {
        warn!("SQ_ACCUM_PREV cannot be translated with {}: {cause}", path.display());
    }
}

/// Whether a name is one of those that are defined here, which are not for users.
pub fn is_internal(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// The YAML that defines both metrics for each wanted counter of the block SQ in `sdk_definitions`.
///
/// The sdk adds a counter's own values to its accumulated ones if both are collected. So each metric
/// accumulates a counter of its own, which has the same event.
fn definitions(sdk_definitions: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    let mut yaml = String::from("rocprofiler-sdk:\n  counters:\n");
    for entry in sdk_definitions.split("- name: ").skip(1) {
        let name = entry.lines().next().unwrap_or_default().trim();
        if is_accumulator(name) || !is_wanted(name) {
            continue;
        }
        for (targets, event) in entry.split("- architectures:").skip(1).filter_map(event_of_sq) {
            for resolution in ["HIGH_RES", "LOW_RES"] {
                let metric = format!("{PREFIX}{name}_{resolution}");
                let rest = format!(
                    "description: accumulated\n    definitions:\n    - architectures: [{targets}]"
                );
                let _ = write!(
                    yaml,
                    "  - name: {metric}_EVENT\n    {rest}\n      block: SQ\n      event: {event}\n  \
                     - name: {metric}\n    {rest}\n      \
                     expression: reduce(accumulate({metric}_EVENT,{resolution}),sum)\n"
                );
            }
        }
    }
    yaml
}

/// The targets and the event of a definition, if it is one of the block SQ.
fn event_of_sq(definition: &str) -> Option<(String, &str)> {
    let values = |key| definition.lines().filter_map(move |line| line.trim().strip_prefix(key));
    let targets = Vec::from_iter(values("- ").filter(|item| item.starts_with("gfx"))).join(", ");
    let is_of_sq = values("block: ").any(|block| block == "SQ") && !targets.is_empty();
    is_of_sq.then_some(targets).zip(values("event: ").next())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_metric_is_defined_only_for_the_gpus_that_have_its_counter() {
        let file = "counters:\n\
            - name: SQ_LEVEL_WAVES\n  definitions:\n\
            \x20 - architectures:\n    - gfx90a\n    - gfx942\n    block: SQ\n    event: 5\n\
            \x20 - architectures:\n    - gfx1200\n    expression: A\n\
            - name: TCC_EA_LEVEL\n  definitions:\n  - architectures:\n    - gfx90a\n    block: TCC\n\
            - name: SQ_WAVES\n  definitions:\n  - architectures:\n    - gfx90a\n    block: SQ\n";
        let yaml = super::definitions(file, |name| name.contains("LEVEL"));
        assert_eq!(yaml.matches("- name:").count(), 4);
        assert!(yaml.contains(
            "[gfx90a, gfx942]\n      block: SQ\n      event: 5\n  \
             - name: ROCPROF_RS_SQ_LEVEL_WAVES_LOW_RES\n    description: accumulated\n    \
             definitions:\n    - architectures: [gfx90a, gfx942]\n      \
             expression: reduce(accumulate(ROCPROF_RS_SQ_LEVEL_WAVES_LOW_RES_EVENT,LOW_RES),sum)\n"
        ));
    }
}
