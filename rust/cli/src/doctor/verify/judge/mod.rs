//! Compares a run's CSV with what the workload did.
//!
//! A check holds on any GPU. A wavefront count follows from the grid alone, but a kernel's duration
//! does not, so times are only checked to be possible.

use std::collections::{BTreeMap, BTreeSet};

use super::schedule::{self, DISPATCHES, Dispatch};
use super::workload::Interval;

/// The runtime converts the GPU's clock to the CPU's, which it compares only now and then.
const CLOCK_TOLERANCE_NS: u64 = 1_000_000;
/// The conversion can step back by a few microseconds when the clocks are compared again.
const ORDER_TOLERANCE_NS: u64 = 10_000;

/// This counts clock cycles, and comes first so that the others' values have to be told from it.
pub const CYCLES: &str = "GRBM_COUNT";
pub const WAVES: &str = "SQ_WAVES";
/// The last is a derived metric that equals [`WAVES`].
pub const COUNTERS: [&str; 3] = [CYCLES, WAVES, "Wavefronts"];

/// A row of the CSV, by the names of its columns.
pub type Record = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// With the reason.
    Skipped(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: &'static str,
    pub expected: String,
    pub measured: String,
    pub verdict: Verdict,
}

impl Check {
    pub fn new(name: &'static str, expected: String, measured: String) -> Self {
        let verdict = if expected == measured { Verdict::Passed } else { Verdict::Failed };
        Self { name, expected, measured, verdict }
    }

    pub fn skipped(name: &'static str, reason: impl Into<String>) -> Self {
        let verdict = Verdict::Skipped(reason.into());
        Self { name, expected: String::new(), measured: String::new(), verdict }
    }
}

/// What one GPU should have given in one run.
pub struct Expectation<'a> {
    pub gpu: usize,
    pub wavefront_size: u32,
    pub batches: &'a [Interval],
    /// Those of [`COUNTERS`] that were collected.
    pub counters: &'a [&'static str],
    /// Why this GPU's counters may be wrong without a fault of the profiler.
    pub counter_caveat: Option<&'a str>,
}

pub fn read_records(csv: &[u8]) -> csv::Result<Vec<Record>> {
    csv::Reader::from_reader(csv).deserialize().collect()
}

fn field<'a>(record: &'a Record, column: &str) -> &'a str {
    record.get(column).map(String::as_str).filter(|text| !text.is_empty()).unwrap_or("nothing")
}

/// A derived metric has decimals, which are all zero if it is a whole number.
fn number(record: &Record, column: &str) -> Option<u64> {
    let text = field(record, column);
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    whole.parse().ok().filter(|_| decimals.bytes().all(|digit| digit == b'0'))
}

fn kernel_name(record: &Record) -> &str {
    let name = field(record, "KernelName");
    name.strip_suffix(".kd").or(name.strip_suffix(" [clone .kd]")).unwrap_or(name)
}

/// The expected and the measured value of a dispatch that is wrong.
type Mismatch = Option<(String, String)>;

/// Passes if no dispatch is wrong, and otherwise shows the first. `summary` describes what all have
/// if they are right.
fn for_each(name: &'static str, summary: String, results: impl Iterator<Item = Mismatch>) -> Check {
    let mut wrong = results.enumerate().filter_map(|(position, it)| Some((position, it?)));
    let Some((position, (expected, measured))) = wrong.next() else {
        return Check::new(name, summary.clone(), summary);
    };
    Check {
        name,
        expected: format!("dispatch {position}: {expected}"),
        measured: format!("{measured} ({} of {DISPATCHES} are wrong)", 1 + wrong.count()),
        verdict: Verdict::Failed,
    }
}

impl Expectation<'_> {
    /// `all` has the records of every GPU, and may have those of HIP's own kernels.
    pub fn judge(&self, all: &[Record]) -> Vec<Check> {
        let prefix = schedule::kernel_prefix(self.gpu);
        let (mut own, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|record| kernel_name(record).starts_with(&prefix));
        own.sort_by_key(|record| number(record, "Index"));
        let count = Check::new("records", DISPATCHES.to_string(), own.len().to_string());
        if count.verdict != Verdict::Passed {
            let reason = "the records cannot be paired with the dispatches";
            return vec![count, Check::skipped("all others", reason)];
        }
        let pairs: Vec<_> = schedule::dispatches(self.gpu).into_iter().zip(own).collect();
        let mut checks = vec![count, self.names_and_sizes(&pairs), gpu_id(&pairs, &others)];
        checks.extend(self.counters.iter().map(|name| self.counter(name, &pairs)));
        checks.extend([self.times(&pairs), order(&pairs)]);
        checks
    }

    fn names_and_sizes(&self, pairs: &[(Dispatch, &Record)]) -> Check {
        let results = pairs.iter().map(|(dispatch, record)| {
            let name = schedule::kernel_name(self.gpu, dispatch.kernel);
            let expected =
                format!("{name}, {}, {}", dispatch.grid_size(), dispatch.workgroup_size());
            let measured =
                [kernel_name(record), field(record, "grd"), field(record, "wgr")].join(", ");
            (expected != measured).then_some((expected, measured))
        });
        for_each("name, grid, workgroup", "as launched".into(), results)
    }

    fn counter(&self, name: &'static str, pairs: &[(Dispatch, &Record)]) -> Check {
        let mut check = if name == CYCLES { cycles(pairs) } else { self.waves(name, pairs) };
        if let (Verdict::Failed, Some(reason)) = (&check.verdict, self.counter_caveat) {
            check.verdict = Verdict::Skipped(reason.into());
        }
        check
    }

    fn waves(&self, name: &'static str, pairs: &[(Dispatch, &Record)]) -> Check {
        let waves =
            |(dispatch, _): &(Dispatch, _)| dispatch.grid_size() / u64::from(self.wavefront_size);
        let all: Vec<_> = pairs.iter().map(waves).collect();
        let results = pairs.iter().zip(&all).map(|((_, record), &expected)| {
            let value = number(record, name);
            let mut measured = value.map_or(field(record, name).into(), |it| it.to_string());
            if let Some(other) = all.iter().position(|&it| Some(it) == value) {
                measured += &format!(", the count of dispatch {other}");
            }
            (value != Some(expected)).then(|| (expected.to_string(), measured))
        });
        let [min, max] = [all.iter().min(), all.iter().max()].map(|it| it.unwrap_or(&0));
        for_each(name, format!("{min} to {max}, sum {}", all.iter().sum::<u64>()), results)
    }

    fn times(&self, pairs: &[(Dispatch, &Record)]) -> Check {
        let results = pairs.iter().map(|(dispatch, record)| {
            let batch = self.batches[dispatch.batch];
            let expected = format!("within 0 to {} ns", batch.end.saturating_sub(batch.begin));
            let Some(Interval { begin, end }) = interval(record) else {
                return Some((expected, "no times".into()));
            };
            let is_possible = begin < end
                && begin >= batch.begin.saturating_sub(CLOCK_TOLERANCE_NS)
                && end <= batch.end + CLOCK_TOLERANCE_NS;
            let [begin, end] = [begin, end].map(|it| i128::from(it) - i128::from(batch.begin));
            (!is_possible).then(|| (expected, format!("{begin} to {end} ns")))
        });
        for_each("times", "between launch and wait".into(), results)
    }
}

fn interval(record: &Record) -> Option<Interval> {
    Some(Interval { begin: number(record, "BeginNs")?, end: number(record, "EndNs")? })
}

/// What the number is depends on the ROCm, so it only has to tell the GPUs apart.
fn gpu_id(pairs: &[(Dispatch, &Record)], others: &[&Record]) -> Check {
    const RIGHT: &str = "one of its own";
    let ids = BTreeSet::from_iter(pairs.iter().map(|(_, record)| field(record, "gpu-id")));
    let is_shared = others.iter().any(|record| {
        kernel_name(record).starts_with(schedule::PREFIX) && ids.contains(field(record, "gpu-id"))
    });
    let is_one_number = ids.len() == 1 && ids.iter().all(|id| id.parse::<u64>().is_ok());
    let listed = Vec::from_iter(ids).join(" and ");
    let measured = match (is_shared, is_one_number) {
        (true, _) => format!("{listed}, like another GPU"),
        (false, true) => RIGHT.into(),
        (false, false) => listed,
    };
    Check::new("gpu-id", RIGHT.into(), measured)
}

fn cycles(pairs: &[(Dispatch, &Record)]) -> Check {
    let results = pairs.iter().map(|(_, record)| {
        let is_right = number(record, CYCLES).is_some_and(|cycles| cycles > 0);
        (!is_right).then(|| ("above 0".into(), field(record, CYCLES).into()))
    });
    for_each(CYCLES, "above 0".into(), results)
}

/// A GPU may take a kernel's first timestamp before the previous kernel's last, so an overlap is no
/// fault.
fn order(pairs: &[(Dispatch, &Record)]) -> Check {
    const NAME: &str = "order of times";
    let times: Option<Vec<_>> = pairs.iter().map(|(_, record)| interval(record)).collect();
    let Some(times) = times else { return Check::skipped(NAME, "times are missing") };
    let results = times.iter().enumerate().map(|(position, this)| {
        let previous = times[position.checked_sub(1)?];
        let early =
            previous.begin.saturating_sub(this.begin).max(previous.end.saturating_sub(this.end));
        (early > ORDER_TOLERANCE_NS)
            .then(|| ("after the previous".into(), format!("{early} ns before it")))
    });
    for_each(NAME, "as launched".into(), results)
}

#[cfg(test)]
mod tests;
