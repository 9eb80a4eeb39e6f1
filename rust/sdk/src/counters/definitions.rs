//! The names that one GPU has: the sdk's counters and metrics, v1's that it lacks, and those of `-m`.

use indexmap::IndexMap;
use rocprof_collect::model_and_family;
use rocprof_input::catalogue::Definition;
use rocprof_input::metrics::{MetricsFile, UnusableMetric};

use super::formula::{self, Meaning, Operand};
use super::translations;
use crate::bridge::ffi::CounterInfo;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A hardware counter, with the sdk's id.
    Hardware { id: u64, block: String },
    /// A metric that the sdk evaluates.
    Derived { id: u64, formula: String },
    /// A property of the GPU, which only formulas may use.
    Constant { id: u64 },
    /// A metric that we evaluate.
    Formula(String),
}

#[derive(Clone)]
pub struct Entry {
    pub description: String,
    pub source: Source,
}

pub struct Definitions {
    pub entries: IndexMap<String, Entry>,
    /// The metrics of the file that this GPU cannot use.
    pub left_out: Vec<UnusableMetric>,
}

impl Definitions {
    /// The formulas in `file` take the place of the sdk's metrics of the same names.
    pub fn new(listed: Vec<CounterInfo>, target: &str, file: Option<&MetricsFile>) -> Self {
        let mut entries: IndexMap<_, _> = listed.into_iter().map(entry).collect();
        let renamed = entries
            .iter()
            .filter_map(|(name, entry)| Some((translations::former_name(name)?, entry.clone())));
        for (name, entry) in renamed.collect::<Vec<_>>() {
            entries.entry(name).or_insert(entry);
        }
        let mut definitions = Self { entries, left_out: Vec::new() };
        for &(name, formula, description) in translations::METRICS {
            if !definitions.entries.contains_key(name) && definitions.check(formula).is_ok() {
                let entry = Entry {
                    description: description.into(),
                    source: Source::Formula(formula.into()),
                };
                definitions.entries.insert(name.into(), entry);
            }
        }
        file.inspect(|file| definitions.add_file(file, target));
        definitions
    }

    fn add_file(&mut self, file: &MetricsFile, target: &str) {
        let (model, family) = model_and_family(target);
        let mut added = IndexMap::new();
        for (metric, location) in file.derived(if file.has_section(model) { model } else { family })
        {
            if let (Definition::Derived(formula), false) =
                (metric.definition, added.contains_key(&metric.name))
            {
                let entry = Entry {
                    description: metric.description,
                    source: Source::Formula(formula.clone()),
                };
                self.entries.insert(metric.name.clone(), entry);
                added.insert(metric.name, (formula, location));
            }
        }
        for (name, (formula, location)) in added {
            if let Err(cause) = self.check(&formula) {
                self.left_out.push(UnusableMetric { name, location, cause });
            }
        }
        self.entries.retain(|name, _| !self.left_out.iter().any(|metric| metric.name == *name));
    }

    /// Whether the GPU has all that a formula needs.
    fn check(&self, formula: &str) -> Result<(), String> {
        let mut resolve = |operand: Operand| match self.source(&operand)? {
            Source::Formula(formula) => Ok(Meaning::Formula(formula)),
            _ => Ok(Meaning::Value(0)),
        };
        formula::parse(formula, &mut resolve).map(drop)
    }

    /// What a formula's operand stands for.
    pub fn source(&self, &Operand { name, instance, .. }: &Operand) -> Result<&Source, String> {
        match self.entries.get(name).map(|entry| &entry.source) {
            None => Err(format!("it needs '{name}', which rocprofiler-sdk lacks for this GPU")),
            Some(source) if instance.is_none() || matches!(source, Source::Hardware { .. }) => {
                Ok(source)
            }
            Some(_) => Err(format!("'{name}' is a metric, which has no instances")),
        }
    }

    /// The spelling of a name that is given in any letter case.
    pub fn spelling(&self, name: &str) -> Option<&str> {
        let mut alike = self.entries.keys().filter(|known| known.eq_ignore_ascii_case(name));
        let exact = self.entries.get_key_value(name).map(|(exact, _)| exact);
        exact.or_else(|| alike.next().filter(|_| alike.next().is_none())).map(String::as_str)
    }
}

fn entry(info: CounterInfo) -> (String, Entry) {
    let CounterInfo { id, name, description, block, formula, is_constant } = info;
    let source = match (is_constant, formula.is_empty()) {
        (true, _) => Source::Constant { id },
        (false, true) => Source::Hardware { id, block },
        (false, false) => Source::Derived { id, formula: formula.split_whitespace().collect() },
    };
    (name, Entry { description, source })
}

#[cfg(test)]
pub mod tests {
    use rocprof_input::xml;

    use super::*;

    /// An MI300 with four counters and two metrics, whose ids count from 1.
    pub fn mi300(file: &str) -> Definitions {
        let accumulated = crate::counters::accumulators::metric("_HIRES", "SQ_LEVEL_WAVES");
        let listed = [
            ("SQ_WAVES", ""),
            ("TCC_EA0_RDREQ", ""),
            ("SQ_LEVEL_WAVES", ""),
            ("SQ_ACCUM_PREV_HIRES", ""),
        ];
        let listed =
            listed.into_iter().chain([("Total", "reduce(SQ_WAVES, sum)"), (&*accumulated, "1")]);
        let info = |((name, formula), id): ((&str, &str), u64)| CounterInfo {
            id,
            name: name.into(),
            description: String::new(),
            block: name.split('_').next().unwrap().into(),
            formula: formula.into(),
            is_constant: false,
        };
        let elements = xml::parse(file, "m.xml".as_ref()).unwrap();
        Definitions::new(
            listed.zip(1..).map(info).collect(),
            "gfx942",
            Some(&MetricsFile::new(&elements)),
        )
    }

    #[test]
    fn a_translation_applies_only_where_its_counters_are() {
        let definitions = mi300("");
        assert_eq!(definitions.entries["Wavefronts"].source, Source::Formula("SQ_WAVES".into()));
        assert_eq!(
            definitions.entries["TCC_EA_RDREQ"].source,
            definitions.entries["TCC_EA0_RDREQ"].source
        );
        assert_eq!(definitions.spelling("wavefronts"), Some("Wavefronts"));
        assert_eq!(definitions.spelling("VALUInsts"), None);
    }

    #[test]
    fn a_files_formulas_replace_the_sdks_unless_they_cannot_be_used() {
        let definitions = mi300(
            "<gfx9>\n<metric name=Total expr=2*SQ_WAVES></metric>\n<metric name=A expr=B></metric>\n\
             <metric name=B expr=SQ_GONE></metric>\n</gfx9>",
        );
        assert_eq!(definitions.entries["Total"].source, Source::Formula("2*SQ_WAVES".into()));
        let cause = "is left out: it needs 'SQ_GONE', which rocprofiler-sdk lacks for this GPU";
        let left_out = Vec::from_iter(definitions.left_out.iter().map(ToString::to_string));
        assert_eq!(left_out, [format!("m.xml:3: 'A' {cause}"), format!("m.xml:4: 'B' {cause}")]);
        assert_eq!(definitions.spelling("A"), None);
    }
}
