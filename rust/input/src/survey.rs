//! The counters and metrics of a machine's GPUs, as the tool library reports them to `rocprof-rs`.
//!
//! Only a process that has started the runtime can ask the host, and the host may abort. So
//! `rocprof-rs` starts such a process with [`VARIABLE`] set, and the library prints one line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::catalogue::{Catalogue, Definition};
use crate::metrics::UnusableMetric;

/// With any value, the library prints the survey and ends the process.
pub const VARIABLE: &str = "ROCP_SURVEY";

/// The number is the version of what follows.
const LINE_START: &str = "ROCProfiler: survey 1 ";

/// With this value of [`VARIABLE`], the sdk client lists the GPUs alone, which is much quicker.
pub const GPUS_ONLY: &str = "gpus";

/// The interface of ROCm through which a run collects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    /// librocprofiler64 and roctracer.
    #[default]
    V1,
    /// rocprofiler-sdk.
    Sdk,
}

/// The GPUs that a process sees.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    /// Each GPU's target, such as `gfx90a`, in the order in which the `gpu` filter counts.
    pub gpus: Vec<String>,
    /// The counters and metrics of each target.
    pub metrics: BTreeMap<String, Result<Vec<Metric>, ListingError>>,
    /// The definitions in the metrics file that a target cannot use.
    #[serde(default)]
    pub left_out: BTreeMap<String, Vec<UnusableMetric>>,
    /// The back end that has listed them.
    #[serde(default)]
    pub backend: Backend,
}

/// A hardware counter or a derived metric.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    /// The name, without an index.
    pub name: String,
    /// The description in the metrics file.
    pub description: String,
    /// Its block or its formula.
    pub definition: Definition,
}

/// Why a target's metrics are not known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ListingError {
    /// The metrics file has no section for it, and asking the host would abort.
    #[error("the metrics file defines nothing for it")]
    Undefined,
    /// rocprofiler-sdk cannot count on it, for this reason.
    #[error("{0}")]
    Unsupported(String),
    /// The host's error message.
    #[error("{0}")]
    Failed(String),
}

/// The catalogue of one target.
pub fn catalogue(metrics: &[Metric]) -> Catalogue {
    metrics.iter().map(|metric| (metric.name.clone(), metric.definition.clone())).collect()
}

impl Survey {
    /// The catalogue of one of the targets.
    pub fn catalogue(&self, target: &str) -> Result<Catalogue, &ListingError> {
        let listed = self.metrics.get(target).ok_or(&ListingError::Undefined)?.as_ref()?;
        let left_out = self.left_out.get(target).map_or(&[][..], Vec::as_slice);
        Ok(catalogue(listed).with_left_out(left_out).of_backend(self.backend))
    }

    /// The line to print.
    pub fn to_line(&self) -> String {
        format!("\n{LINE_START}{}\n", serde_json::json!(self))
    }

    /// Finds that line among whatever else the process printed.
    pub fn from_output(output: &str) -> Option<Self> {
        output.lines().find_map(|line| serde_json::from_str(line.strip_prefix(LINE_START)?).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let output = concat!(
            "a banner\nROCProfiler: survey 1 ",
            r#"{"gpus":["gfx90a","gfx1"],"metrics":{"gfx1":{"Err":"Undefined"},"gfx90a":{"Ok":["#,
            r#"{"name":"A","description":"a","definition":{"Basic":{"name":"SQ","instances":1,"limit":8}}},"#,
            r#"{"name":"B","description":"b","definition":{"Derived":"2*A"}}]}}}"#
        );
        let survey = Survey::from_output(output).unwrap();
        let listed = catalogue(survey.metrics["gfx90a"].as_ref().unwrap());
        assert_eq!(listed.resolve("b").unwrap().events.first().unwrap().block.limit, 8);
        assert_eq!(Survey::from_output(&survey.to_line()), Some(survey));
    }
}
