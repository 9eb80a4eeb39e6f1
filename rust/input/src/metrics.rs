//! The metrics file, and which of its definitions a GPU can use.
//!
//! The host reads all of a GPU's definitions at once, and aborts at the first invalid one. So we
//! give it a file that has only the valid ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use crate::catalogue::Definition;
use crate::formula;
use crate::problem::excerpt;
use crate::survey::Metric;
use crate::xml::{self, Element};

/// The host defines these for every GPU.
const CONSTANTS: [&str; 5] = ["MAX_WAVE_SIZE", "CU_NUM", "XCC_NUM", "SIMD_NUM", "SE_NUM"];
/// These two sections apply to every GPU. The first comes before the GPU's section, and the second
/// after.
const CONSTANTS_SECTION: &str = "const";
const GLOBAL_SECTION: &str = "global";

/// A definition that a GPU cannot use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnusableMetric {
    /// The counter or metric.
    pub name: String,
    /// The file and line.
    pub location: String,
    /// What is wrong with it.
    pub cause: String,
}

impl fmt::Display for UnusableMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: '{}' is left out: {}", self.location, excerpt(&self.name), self.cause)
    }
}

/// How many instances of a block a GPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instances {
    /// This many. With more than one, its counters need an `[index]`.
    Count(u32),
    /// It has no such block.
    Absent,
    /// There is no way to ask, so any use of its counters is accepted.
    Unknown,
}

/// The `<metric>` elements of each section, those of its `base` included.
pub struct MetricsFile<'a> {
    sections: HashMap<&'a str, Vec<&'a Element>>,
}

/// The definitions of one section and the global ones, divided by whether a GPU can use them.
pub struct CheckedMetrics<'a> {
    usable: Vec<&'a Element>,
    /// In the file's order.
    pub left_out: Vec<UnusableMetric>,
}

fn value<'a>(element: &'a Element, attribute: &str) -> &'a str {
    element.attribute(attribute).map_or("", |attribute| &attribute.value)
}

/// The formula without spaces, which the host would treat as part of a name. Empty for a hardware
/// counter.
fn formula_of(metric: &Element) -> String {
    value(metric, "expr").split_whitespace().collect()
}

impl<'a> MetricsFile<'a> {
    /// Gathers the sections from a file's elements.
    pub fn new(elements: &'a [Element]) -> Self {
        let mut sections = HashMap::<_, Vec<&Element>>::new();
        let is_metric = |element: &&Element| element.tag == "metric";
        for section in xml::descendants(elements).into_iter().filter(|item| !is_metric(item)) {
            let base = value(section, "base").to_ascii_lowercase();
            let inherited = sections.get(base.as_str()).cloned().unwrap_or_default();
            let own = sections.entry(section.tag.as_str()).or_default();
            // A metric that is never closed has the following ones inside it.
            for metric in section.children.iter().filter(is_metric) {
                own.extend(
                    xml::descendants(std::slice::from_ref(metric)).into_iter().filter(is_metric),
                );
            }
            let mut names: HashSet<_> = own.iter().map(|metric| value(metric, "name")).collect();
            own.extend(inherited.into_iter().filter(|metric| names.insert(value(metric, "name"))));
        }
        Self { sections }
    }

    /// Whether there is a section for this model or family.
    pub fn has_section(&self, tag: &str) -> bool {
        self.sections.contains_key(tag)
    }

    /// The derived metrics of a section and the global ones, for a back end that has counters of its
    /// own. Each comes with its place in the file.
    pub fn derived(&self, tag: &str) -> impl Iterator<Item = (Metric, String)> {
        let sections = [CONSTANTS_SECTION, tag, GLOBAL_SECTION].map(|tag| self.sections.get(tag));
        sections.into_iter().flatten().flatten().filter_map(|element| {
            let formula = Some(formula_of(element)).filter(|formula| !formula.is_empty())?;
            let (name, description) = (value(element, "name"), value(element, "descr"));
            let definition = Definition::Derived(formula);
            let metric = Metric { name: name.into(), description: description.into(), definition };
            Some((metric, element.location.to_string()))
        })
    }

    /// Checks a section against a GPU. `instances` looks up the GPU's blocks.
    pub fn check(
        &self,
        tag: &str,
        mut instances: impl FnMut(&str) -> Instances,
    ) -> CheckedMetrics<'a> {
        let sections = [CONSTANTS_SECTION, tag, GLOBAL_SECTION].map(|tag| self.sections.get(tag));
        let metrics: Vec<&Element> = sections.into_iter().flatten().flatten().copied().collect();
        let mut errors = BTreeMap::new();
        let mut defined = HashMap::new();
        for (at, &metric) in metrics.iter().enumerate() {
            let name = value(metric, "name");
            let outcome = match defined.get(name) {
                Some(&(first, _)) => {
                    let first: &Element = metrics[first];
                    Err(format!("it repeats the name of {}, which is used", first.location))
                }
                None if CONSTANTS.contains(&name) => Err("the host defines it".into()),
                None if name.is_empty() => Err("it has no name".into()),
                None if formula_of(metric).is_empty() => counter(metric, &mut instances),
                None => Ok(Instances::Count(1)),
            };
            let count = outcome.unwrap_or_else(|cause| {
                errors.insert(at, cause);
                Instances::Absent
            });
            defined.entry(name).or_insert((at, count));
        }

        // A metric is usable once all of its operands are, so a metric in a cycle never is.
        let (mut ready, mut needs) = (Vec::new(), vec![Vec::new(); metrics.len()]);
        let mut users = vec![Vec::new(); metrics.len()];
        for (at, metric) in metrics.iter().enumerate() {
            if errors.contains_key(&at) {
                continue;
            }
            match definitions_used(&formula_of(metric), &defined) {
                Ok(used) => {
                    used.iter().for_each(|&other| users[other].push(at));
                    ready.extend(used.is_empty().then_some(at));
                    needs[at] = used;
                }
                Err(cause) => drop(errors.insert(at, cause)),
            }
        }
        let mut unmet: Vec<_> = needs.iter().map(Vec::len).collect();
        let mut is_usable = vec![false; metrics.len()];
        while let Some(at) = ready.pop() {
            is_usable[at] = true;
            for &user in &users[at] {
                unmet[user] -= 1;
                ready.extend((unmet[user] == 0).then_some(user));
            }
        }

        let mut checked = CheckedMetrics { usable: Vec::new(), left_out: Vec::new() };
        for (at, metric) in metrics.iter().enumerate() {
            if is_usable[at] {
                checked.usable.push(metric);
                continue;
            }
            let cause = errors.remove(&at).unwrap_or_else(|| {
                let needed = needs[at].iter().find(|&&other| !is_usable[other]).unwrap_or(&at);
                format!(
                    "it needs '{}', which is left out",
                    excerpt(value(metrics[*needed], "name"))
                )
            });
            let (name, location) = (value(metric, "name").into(), metric.location.to_string());
            checked.left_out.push(UnusableMetric { name, location, cause });
        }
        checked
    }
}

fn counter(
    metric: &Element,
    instances: impl FnOnce(&str) -> Instances,
) -> Result<Instances, String> {
    let (block, event) = (value(metric, "block"), value(metric, "event"));
    if block.is_empty() {
        return Err("it has neither expr= nor block=".into());
    }
    // The host would count event 0 instead.
    if event.parse::<u32>().is_err() {
        return Err(format!("expected a decimal number after event=, found '{}'", excerpt(event)));
    }
    match instances(block) {
        Instances::Absent => Err(format!("the GPU has no block '{}'", excerpt(block))),
        count => Ok(count),
    }
}

/// The indices of the definitions that a formula uses.
fn definitions_used(
    formula: &str,
    defined: &HashMap<&str, (usize, Instances)>,
) -> Result<Vec<usize>, String> {
    let operands = if formula.is_empty() { Vec::new() } else { formula::operands(formula)? };
    let mut used = Vec::new();
    for operand in operands.iter().filter(|operand| !CONSTANTS.contains(&operand.as_str())) {
        let (name, index) = formula::split_index(operand);
        let missing = |why: &str| format!("it needs '{}', {why}", excerpt(operand));
        let &(at, instances) =
            defined.get(name).ok_or_else(|| missing("which is not defined for this GPU"))?;
        match (instances, index) {
            (Instances::Count(count @ 2..), None) => {
                return Err(missing(&format!("which has {count} instances and no index")));
            }
            (Instances::Count(count), Some(index)) if count < 2 || index >= count => {
                return Err(missing(&format!("but the GPU has {count} of that block")));
            }
            _ => used.push(at),
        }
    }
    used.dedup();
    Ok(used)
}

impl CheckedMetrics<'_> {
    /// Keeps what another GPU with the same section can use too.
    pub fn intersect(&mut self, other: &Self) {
        let shared: HashSet<_> = other.usable.iter().copied().map(std::ptr::from_ref).collect();
        self.usable.retain(|&metric| shared.contains(&std::ptr::from_ref(metric)));
        let known: HashSet<_> = self.left_out.iter().map(|item| item.location.clone()).collect();
        self.left_out
            .extend(other.left_out.iter().filter(|item| !known.contains(&item.location)).cloned());
    }

    /// The usable definitions as one section, in the dialect that the host reads.
    pub fn to_xml(&self, tag: &str) -> String {
        let mut text = format!("<{tag}>\n");
        // The host needs a counter defined before any `sum` of it.
        let (counters, derived): (Vec<&Element>, _) =
            self.usable.iter().partition(|metric| formula_of(metric).is_empty());
        for metric in counters.into_iter().chain(derived) {
            text += "<metric";
            let formula = formula_of(metric);
            let copied = ["name", "block", "event", "descr"].map(|key| (key, value(metric, key)));
            for (key, value) in copied.into_iter().chain([("expr", formula.as_str())]) {
                let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
                if !value.is_empty() {
                    let _ = write!(text, " {key}=\"{escaped}\"");
                }
            }
            text += " ></metric>\n";
        }
        text + &format!("</{tag}>\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(global: &str) -> (Vec<String>, String) {
        let text = format!(
            "<gfx9><metric name=A block=SQ event=4/><metric name=T block=TCC event=1/></gfx9>
             <gfx90a base=gfx9><metric name=A block=SQ event=5 descr='a \"b\"'/></gfx90a>
             <global>{global}</global>"
        );
        let elements = xml::parse(&text, "m.xml".as_ref()).unwrap();
        let checked = MetricsFile::new(&elements).check("gfx90a", |block| match block {
            "SQ" => Instances::Count(1),
            "TCC" => Instances::Count(2),
            _ => Instances::Absent,
        });
        (checked.left_out.iter().map(UnusableMetric::to_string).collect(), checked.to_xml("gfx90a"))
    }

    #[test]
    fn what_needs_a_bad_metric_is_left_out_with_it() {
        let (left_out, xml) = check(
            "<metric name=Worse expr=Bad+A/><metric name=Good expr='Later * CU_NUM'/>
             <metric name=Bad expr=NONE*2/><metric name=Later expr=sum(T,2)+T[1]/>",
        );
        assert_eq!(
            left_out,
            [
                "m.xml:3: 'Worse' is left out: it needs 'Bad', which is left out",
                "m.xml:4: 'Bad' is left out: it needs 'NONE', which is not defined for this GPU"
            ]
        );
        assert_eq!(
            xml,
            r#"<gfx90a>
<metric name="A" block="SQ" event="5" descr="a \"b\"" ></metric>
<metric name="T" block="TCC" event="1" ></metric>
<metric name="Good" expr="Later*CU_NUM" ></metric>
<metric name="Later" expr="sum(T,2)+T[1]" ></metric>
</gfx90a>
"#
        );
    }

    #[test]
    fn each_kind_of_error_is_reported() {
        for (attributes, cause) in [
            ("name=X expr=sum(T,4)", "it needs 'T[2]', but the GPU has 2 of that block"),
            ("name=X expr=T", "it needs 'T', which has 2 instances and no index"),
            ("name=X expr=X+A", "it needs 'X', which is left out"),
            ("name=X expr=(A", "a '(' has no ')'"),
            ("name=A expr=T[0]", "it repeats the name of m.xml:2, which is used"),
            ("name=X block=GL2C event=1", "the GPU has no block 'GL2C'"),
            ("name=X block=SQ event=0x4", "expected a decimal number after event=, found '0x4'"),
            ("name=X", "it has neither expr= nor block="),
        ] {
            let (left_out, xml) = check(&format!("<metric {attributes} />"));
            assert!(matches!(&left_out[..], [only] if only.ends_with(cause)), "{left_out:?}");
            assert_eq!(xml, check("").1);
        }
    }
}
