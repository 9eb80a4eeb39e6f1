//! The contents of `metrics.toml`.

use std::sync::LazyLock;

use foldhash::HashMap;
use rocprof_model::IndexMap;
use serde::Deserialize;

use crate::formula::{Formula, Name};

/// A test reads the file, so it cannot be malformed here.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../metrics.toml")).unwrap_or_else(|error| panic!("{error}"))
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub terms: HashMap<String, Definition>,
    pub metrics: Vec<Metric>,
    pub levels: Vec<Roof>,
    pub pipes: Vec<Roof>,
    pub units: Vec<Unit>,
    pub presets: Vec<Preset>,
    pub architectures: IndexMap<String, Hardware>,
    pub products: IndexMap<String, Hardware>,
}

/// Formulas, of which the first that can be computed counts.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Written")]
pub struct Definition(pub Vec<Formula<Name>>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Number(f64),
    One(String),
    Several(Vec<String>),
}

impl TryFrom<Written> for Definition {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        Ok(Self(match written {
            Written::Number(number) => vec![Formula::Number(number)],
            Written::One(text) => vec![text.parse()?],
            Written::Several(texts) => {
                texts.iter().map(|it| it.parse()).collect::<Result<_, _>>()?
            }
        }))
    }
}

/// A figure that is computed from counters.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    /// Its name in CSV and JSON.
    pub name: String,
    /// Its name for people.
    pub title: String,
    /// Its unit.
    pub unit: String,
    /// Where it is shown.
    pub group: Group,
    pub(crate) formulas: Definition,
    #[serde(default)]
    pub(crate) peak: Definition,
    pub(crate) limit: Option<Definition>,
}

/// A part of a kernel's analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// The rows of rocprofiler-compute's table of that name.
    SpeedOfLight,
    /// The instruction mix.
    Instructions,
    /// The bytes at each level of memory.
    Traffic,
    /// What only the verdict and the advice show.
    Other,
}

/// A level of memory or an arithmetic pipe, in the roofline.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Roof {
    /// Its name in CSV and JSON.
    pub name: String,
    /// Its name for people.
    pub title: String,
    pub(crate) amount: Definition,
    pub(crate) peak: Definition,
    pub(crate) measured: String,
}

/// A part of the GPU that can bound a kernel.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unit {
    /// Its name in CSV and JSON.
    pub name: String,
    /// Its name for people.
    pub title: String,
    pub(crate) load: Definition,
    #[serde(default)]
    pub(crate) part: Definition,
    pub(crate) above: f64,
}

/// A set of counters that `run` can collect.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// Its name on the command line.
    pub name: String,
    /// What it adds to the analysis.
    pub gives: String,
    pub(crate) collects: Vec<String>,
    pub(crate) needs: Vec<String>,
}

/// An architecture or a product.
#[derive(Debug, Deserialize)]
pub struct Hardware {
    /// The architecture whose definitions it has unless it has its own.
    pub like: Option<String>,
    #[serde(default)]
    pub names: Vec<String>,
    #[serde(flatten)]
    pub definitions: HashMap<String, Definition>,
}

/// All metrics, in the order in which they are shown.
pub fn metrics() -> &'static [Metric] {
    &TABLE.metrics
}

/// All presets.
pub fn presets() -> &'static [Preset] {
    &TABLE.presets
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A misspelt name would otherwise only leave its metric undefined.
    #[test]
    fn every_name_is_defined_somewhere() {
        let hardware = || TABLE.architectures.values().chain(TABLE.products.values());
        let own = || TABLE.terms.iter().chain(hardware().flat_map(|it| &it.definitions));
        let mut known: Vec<_> = own().map(|(name, _)| name.clone()).collect();
        known.extend(TABLE.metrics.iter().map(|metric| metric.name.clone()));
        known.extend(TABLE.levels.iter().map(|level| format!("{}_percent", level.name)));
        known.extend(["duration_ns", "vgpr"].map(String::from));

        let mut used: Vec<_> = own().map(|(_, definition)| definition).collect();
        for metric in &TABLE.metrics {
            used.extend([&metric.formulas, &metric.peak].into_iter().chain(&metric.limit));
        }
        used.extend(TABLE.levels.iter().chain(&TABLE.pipes).flat_map(|it| [&it.amount, &it.peak]));
        used.extend(TABLE.units.iter().flat_map(|unit| [&unit.load, &unit.part]));
        let names = used.iter().flat_map(|it| &it.0).flat_map(Formula::leaves).map(|it| &it.text);
        let groups = ["speed_of_light", "instructions", "traffic", "other", "roofline", "units"];
        let of_presets = TABLE.presets.iter().flat_map(|it| it.collects.iter().chain(&it.needs));
        for name in names.chain(of_presets.filter(|name| !groups.contains(&name.as_str()))) {
            assert!(name.contains(char::is_uppercase) || known.contains(name), "{name}");
        }
    }
}
