//! One set of counters on one GPU: what the sdk is asked for, and how its records become values.
//!
//! The sdk gives a record for each part of the GPU that has counted. rocprof's `NAME` is the sum of
//! them all, and `NAME[i]` the sum of those of the block's instance `i`.

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
use rocprof_input::formula::split_index;
use rocprof_input::passes::is_accumulator;
use rocprof_records::results::{self, Value};

use super::accumulators;
use super::definitions::{Definitions, Source};
use super::formula::{self, Expression, Meaning, Operand, Reduction, Total};

/// What the sdk knows about a record's id. An error is the sdk's message.
pub trait Records {
    /// The counter that a record belongs to.
    fn counter_of(&self, record: u64) -> Result<u64, String>;
    /// The instance of its block that a record of this counter belongs to.
    fn instance_of(&self, record: u64, counter: u64) -> Result<u32, String>;
    /// How many instances a counter's block has.
    fn instances(&self, counter: u64) -> Result<u32, String>;
}

/// A value that is made of the records of one counter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Term {
    counter: u64,
    instance: Option<u32>,
    reduction: Reduction,
}

struct Column {
    name: String,
    expression: Expression,
    is_count: bool,
}

#[derive(Default)]
pub struct CounterSet {
    columns: Vec<Column>,
    terms: IndexSet<Term>,
    /// The terms that each record adds to, by its id. A record is added when it is first seen.
    uses: HashMap<u64, Vec<(usize, Reduction)>>,
    totals: Vec<Total>,
}

impl CounterSet {
    /// The names must come from [`spelt`]. With `is_verbose`, the hardware counters behind the
    /// metrics get columns too, before the others.
    pub fn new(
        definitions: &Definitions,
        mut names: Vec<String>,
        is_verbose: bool,
        sdk: &impl Records,
    ) -> Result<Self, String> {
        if is_verbose {
            let mut parts = Vec::new();
            // As in v1, each instance has a column.
            for (name, counter) in hardware_behind(definitions, &names) {
                match sdk.instances(counter)? {
                    ..=1 => parts.push(name),
                    count => parts.extend((0..count).map(|instance| format!("{name}[{instance}]"))),
                }
            }
            names.splice(..0, parts);
        }
        let (mut set, mut previous) = (Self::default(), None);
        for name in IndexSet::<String>::from_iter(names) {
            let mut resolve = |operand: Operand| {
                let Operand { name, instance, reduction } = operand;
                let counter = match definitions.source(&operand)? {
                    Source::Formula(formula) => return Ok(Meaning::Formula(formula)),
                    Source::Hardware { .. } if is_accumulator(name) => {
                        let level: &String =
                            previous.as_ref().ok_or("it follows no hardware counter")?;
                        let metric = definitions.entries.get(&accumulators::metric(name, level));
                        match metric.map(|entry| &entry.source) {
                            Some(&Source::Derived { id, .. }) => id,
                            _ => return Err(format!("rocprofiler-sdk cannot accumulate {level}")),
                        }
                    }
                    &Source::Hardware { id, .. } => {
                        previous = Some(name.to_owned());
                        id
                    }
                    &Source::Derived { id, .. } | &Source::Constant { id } => id,
                };
                Ok(Meaning::Value(set.terms.insert_full(Term { counter, instance, reduction }).0))
            };
            let expression = formula::parse(&name, &mut resolve)
                .map_err(|cause| format!("'{name}': {cause}"))?;
            let is_count =
                matches!(definitions.entries[split_index(&name).0].source, Source::Hardware { .. });
            set.columns.push(Column { name, expression, is_count });
        }
        Ok(set)
    }

    /// The sdk's ids of the counters to collect.
    pub fn counters(&self) -> Vec<u64> {
        IndexSet::<_>::from_iter(self.terms.iter().map(|term| term.counter)).into_iter().collect()
    }

    /// Appends the lines of a dispatch's counters, from the ids and values of its records.
    #[inline]
    pub fn write(
        &mut self,
        records: impl Iterator<Item = (u64, f64)>,
        sdk: &impl Records,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        self.totals.clear();
        self.totals.resize(self.terms.len(), Total::default());
        for (record, value) in records {
            let uses = match self.uses.get(&record) {
                Some(uses) => uses,
                None => self.uses.entry(record).or_insert(uses_of(record, &self.terms, sdk)?),
            };
            uses.iter().for_each(|&(term, reduction)| self.totals[term].add(reduction, value));
        }
        let term = |index: usize| self.totals[index].result(self.terms[index].reduction);
        for Column { name, expression, is_count } in &self.columns {
            let value =
                expression.evaluate(&term).ok_or_else(|| format!("it gave no value for {name}"))?;
            let value = if *is_count { Value::Count(value as u64) } else { Value::Real(value) };
            results::write_counter(out, name.as_bytes(), value);
        }
        Ok(())
    }
}

/// A requested name as the GPU spells it.
pub fn spelt(definitions: &Definitions, text: &str) -> Result<String, String> {
    let (name, _) = split_index(text);
    let spelling = definitions.spelling(name).ok_or_else(|| {
        let left_out = definitions.left_out.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        left_out.map_or_else(|| format!("it has no counter '{text}'"), ToString::to_string)
    })?;
    Ok(format!("{spelling}{}", &text[name.len()..]))
}

/// The hardware counters that these metrics are made of, with their ids. An accumulator has no meaning
/// by itself.
fn hardware_behind(definitions: &Definitions, names: &[String]) -> Vec<(String, u64)> {
    let mut reached: IndexMap<&str, _> = names.iter().map(|name| (&**name, None)).collect();
    let (requested, mut next) = (reached.len(), 0);
    while let Some((&name, _)) = reached.get_index(next) {
        match definitions.entries.get(name).map(|entry| &entry.source) {
            Some(Source::Formula(formula) | Source::Derived { formula, .. }) => {
                rocprof_input::formula::words(formula)
                    .for_each(|word| _ = reached.entry(word).or_default());
            }
            Some(&Source::Hardware { id, .. }) if next >= requested && !is_accumulator(name) => {
                reached[next] = Some(id);
            }
            _ => {}
        }
        next += 1;
    }
    reached.into_iter().filter_map(|(name, id)| Some((name.into(), id?))).collect()
}

#[cold]
fn uses_of(
    record: u64,
    terms: &IndexSet<Term>,
    sdk: &impl Records,
) -> Result<Vec<(usize, Reduction)>, String> {
    let counter = sdk.counter_of(record)?;
    let own = || terms.iter().enumerate().filter(|(_, term)| term.counter == counter);
    let has_instances = own().any(|(_, term)| term.instance.is_some());
    let instance = has_instances.then(|| sdk.instance_of(record, counter)).transpose()?;
    let used = own().filter(|(_, term)| term.instance.is_none() || term.instance == instance);
    Ok(used.map(|(index, term)| (index, term.reduction)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counters::definitions::tests::mi300;

    /// The digits of a record's id are its counter, its die and its instance.
    struct Digits;

    impl Records for Digits {
        fn counter_of(&self, record: u64) -> Result<u64, String> {
            Ok(record / 100)
        }

        fn instance_of(&self, record: u64, _: u64) -> Result<u32, String> {
            Ok(record as u32 % 10)
        }

        fn instances(&self, counter: u64) -> Result<u32, String> {
            Ok(if counter == 2 { 2 } else { 1 })
        }
    }

    fn lines(names: &str, is_verbose: bool) -> Result<String, String> {
        let definitions = mi300("");
        let names =
            names.split(' ').map(|name| spelt(&definitions, name)).collect::<Result<_, _>>()?;
        let mut set = CounterSet::new(&definitions, names, is_verbose, &Digits)?;
        let records = [(100, 3.0), (110, 4.0), (200, 1.0), (201, 10.0), (210, 2.0), (211, 20.0)];
        let records = records.into_iter().chain([(300, 5.0), (500, 7.0), (600, 50.0)]);
        let (counters, mut out) = (set.counters(), Vec::new());
        set.write(records.filter(|(id, _)| counters.contains(&(id / 100))), &Digits, &mut out)?;
        Ok(String::from_utf8(out).unwrap().split_whitespace().collect())
    }

    #[test]
    fn records_are_added_up_over_the_gpu_or_over_one_instance() {
        assert_eq!(
            lines("sq_waves TCC_EA_RDREQ[1] TCC_EA0_RDREQ Wavefronts SQ_WAVES", false).unwrap(),
            "SQ_WAVES(7)TCC_EA_RDREQ[1](30)TCC_EA0_RDREQ(33)Wavefronts(7.0000000000)"
        );
    }

    #[test]
    fn an_accumulator_adds_up_the_counter_before_it() {
        let written = lines("SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES", false).unwrap();
        assert_eq!(written, "SQ_LEVEL_WAVES(5)SQ_ACCUM_PREV_HIRES(50)");
    }

    #[test]
    fn verbose_adds_the_counters_behind_a_metric() {
        for names in ["Total", "Total total"] {
            assert_eq!(lines(names, true).unwrap(), "SQ_WAVES(7)Total(7.0000000000)");
        }
    }

    #[test]
    fn what_has_no_value_is_an_error() {
        for (names, cause) in [
            ("SQ:4", "it has no counter 'SQ:4'"),
            ("Total[0]", "'Total[0]': 'Total' is a metric, which has no instances"),
            ("SQ_ACCUM_PREV_HIRES", "'SQ_ACCUM_PREV_HIRES': it follows no hardware counter"),
            (
                "SQ_WAVES SQ_ACCUM_PREV_HIRES",
                "'SQ_ACCUM_PREV_HIRES': rocprofiler-sdk cannot accumulate SQ_WAVES",
            ),
            ("TCC_EA0_RDREQ[2]", "it gave no value for TCC_EA0_RDREQ[2]"),
        ] {
            assert_eq!(lines(names, false), Err(cause.into()));
        }
    }
}
