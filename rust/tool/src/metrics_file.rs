//! Makes the host read a copy of the metrics file without the definitions that it would abort on.
//!
//! The host reads the file that `ROCP_METRICS` names when it first needs a kind of GPU's metrics,
//! even for a run without counters, and keeps the result until it is unloaded.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::{env, io};

use log::warn;
use rocprof_collect::model_and_family;
use rocprof_guest::os;
use rocprof_input::metrics::{CheckedMetrics, MetricsFile, UnusableMetric};
use rocprof_input::xml;

use crate::host::{Host, Machine};
use crate::rocm::aqlprofile;

const VARIABLE: &str = "ROCP_METRICS";

/// The models for which the latest host reads the model's section rather than the family's.
const MODELS_WITH_SECTIONS: &str =
    "gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102";

/// The most definitions that a warning names.
const MAX_NAMED: usize = 3;

/// What the metrics file has for the machine's GPUs.
#[derive(Default)]
pub struct Definitions {
    /// The targets for which it has no section.
    pub undefined: Vec<String>,
    /// The definitions that each target cannot use.
    pub left_out: BTreeMap<String, Vec<UnusableMetric>>,
}

/// This must come before any other use of the host's metrics.
pub fn load(host: &impl Host, machine: &Machine) -> Definitions {
    let mut definitions = Definitions::default();
    let Some(path) = env::var_os(VARIABLE) else { return definitions };
    let elements = match xml::read(path.as_ref()) {
        Ok(elements) => elements,
        Err(problem) => {
            // The host's dialect differs from ours, so it may still read the file.
            warn!("the metrics are not checked: {problem}");
            return definitions;
        }
    };
    let file = MetricsFile::new(&elements);
    let mut sections = BTreeMap::<&str, CheckedMetrics>::new();
    let gpus: BTreeMap<_, _> = machine.gpus.iter().map(|gpu| (&gpu.target, gpu.agent)).collect();
    for (&target, &agent) in &gpus {
        let mut blocks = HashMap::new();
        // Which of the two the host reads depends on its version.
        for tag in <[_; 2]>::from(model_and_family(target)) {
            let checked = file.check(tag, |block| {
                *blocks
                    .entry(block.to_owned())
                    .or_insert_with(|| aqlprofile::instances(agent, block))
            });
            sections.entry(tag).and_modify(|known| known.intersect(&checked)).or_insert(checked);
        }
    }
    for target in gpus.into_keys() {
        let (model, family) = model_and_family(target);
        let prefers_model = MODELS_WITH_SECTIONS.split(' ').any(|known| known == model);
        let tags = if prefers_model { [model, family] } else { [family, model] };
        match tags.into_iter().find(|tag| file.has_section(tag)) {
            Some(tag) => {
                definitions.left_out.insert(target.clone(), sections[tag].left_out.clone());
            }
            None => definitions.undefined.push(target.clone()),
        }
    }
    let text: String = sections.iter().map(|(tag, section)| section.to_xml(tag)).collect();
    if let Err(error) = pass_to_host(host, &text) {
        warn!("the host reads the metrics file unchecked: {error}");
    }
    definitions
}

/// Makes the host read `text` as its metrics file. This leaves no file and no change of
/// environment.
fn pass_to_host(host: &impl Host, text: &str) -> io::Result<()> {
    let mut file = os::memory_file(c"rocprof-metrics")?;
    os::without_write_signals(|| file.write_all(text.as_bytes()))?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    std::fs::metadata(&path)?;
    // An error is ignored here, because it recurs and is reported when the metrics are used.
    os::with_variable_replaced(VARIABLE, &path, || drop(host.list_metrics(None, &mut Vec::new())));
    Ok(())
}

/// Names the first few definitions that each target cannot use.
pub fn warn_of_left_out(left_out: &BTreeMap<String, Vec<UnusableMetric>>) {
    for (target, metrics) in left_out {
        for metric in metrics.iter().take(MAX_NAMED) {
            warn!("{target}: {metric}");
        }
        if let more @ 1.. = metrics.len().saturating_sub(MAX_NAMED) {
            warn!("{target}: {more} more are left out; 'rocprof-rs counters' names them all");
        }
    }
}
