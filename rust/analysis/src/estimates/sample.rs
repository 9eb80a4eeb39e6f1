//! Sorts a kernel's dispatches into strata by launch size, and into the sets that measured them.

use std::cmp::Reverse;

use foldhash::HashMap;
use rocprof_model::{IndexMap, IndexSet, Operation, Run};

use super::moments::Moments;
use super::{MIN_SAMPLES, Outcome, Reason};

/// The launch sizes with the most work get a stratum each, and the others share one.
const MAX_STRATA: usize = 1024;
/// A run has at most 64 sets. Only a damaged file has more, and its rarest are not used.
const MAX_SETS: usize = 256;
/// A stratum needs this many samples of each set for a variance.
const MIN_STRATUM_SAMPLES: u64 = 2;

/// The counters that were measured together.
pub(super) struct Set {
    /// Its variables in the order of its moments, with the duration first.
    pub variables: IndexSet<usize>,
    pub has_counters: bool,
    paired: usize,
}

/// The dispatches of one launch size, or of all rare sizes.
pub(super) struct Stratum {
    pub calls: u64,
    /// For each set.
    pub moments: Vec<Moments>,
    /// For each set, the median of its counters' relative variances.
    pub spreads: Vec<Option<f64>>,
}

/// What was measured of one kernel. A variable is a column of the run's counters, or
/// [`Sampler::duration`].
pub struct Sample<'a> {
    run: &'a Run,
    pub(super) calls: u64,
    pub(super) sets: Vec<Set>,
    pub(super) strata: Vec<Stratum>,
    /// The set without counters, if it has times. Counters slow a kernel, so only its times count.
    pub(super) timed_set: Option<usize>,
    pub(super) duration: usize,
    /// Set if the kernel as a whole has no estimates.
    pub reason: Option<Reason>,
}

/// Reads the samples of a run's kernels.
pub struct Sampler<'a> {
    run: &'a Run,
    /// For each column, whether a formula uses it.
    is_paired: Vec<bool>,
}

/// A dispatch, in the order in which those of one size and set come together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// The grid, and in the low bits the workgroup size. One word keeps a long run's entries small.
    size: u64,
    set: u32,
    row: u32,
}

fn counter_columns(run: &Run) -> impl Iterator<Item = usize> {
    run.counters.columns.values().enumerate().filter(|it| !it.1.is_property).map(|it| it.0)
}

impl<'a> Sampler<'a> {
    /// `in_formulas` are the columns that may be combined in one estimate.
    pub fn new(run: &'a Run, in_formulas: impl IntoIterator<Item = usize>) -> Self {
        let mut is_paired = vec![false; run.counters.columns.len()];
        in_formulas.into_iter().for_each(|column| is_paired[column] = true);
        Self { run, is_paired }
    }

    /// The variable that holds a kernel's duration.
    pub fn duration(&self) -> usize {
        self.is_paired.len()
    }

    fn duration_ns(&self, row: u32) -> Option<f64> {
        let traced = self.run.pairs().kernel_of(row).map(|row| self.run.kernel_table().get(row));
        let mut both = traced.into_iter().chain([self.run.dispatches.get(row)]);
        let time = both.find(Operation::is_measured)?.span.nanoseconds();
        (time > 0).then_some(time as f64)
    }

    /// The dispatches in order, and each set's counters with its number of dispatches.
    fn entries(&self, rows: &[u32]) -> (Vec<Entry>, IndexMap<Vec<usize>, u64>) {
        let (table, mut sets) = (&self.run.counters, IndexMap::<Vec<usize>, u64>::default());
        let (workgroup_column, mut counters) = (table.columns.get_index_of("wgr"), Vec::new());
        let entry = |&row: &u32| {
            let (dispatch, mut workgroup) = (self.run.dispatches.get(row), 0);
            counters.clear();
            table.read_dispatch(&dispatch, |column, cell| {
                if Some(column) == workgroup_column {
                    workgroup = cell.number().unwrap_or(0.0) as u16;
                }
                counters.extend((!table.columns[column].is_property).then_some(column));
            });
            counters.sort_unstable();
            counters.dedup();
            let set = sets.get_index_of(&counters);
            let set = set.unwrap_or_else(|| sets.insert_full(counters.clone(), 0).0);
            sets[set] += 1;
            let size = dispatch.kernel().grid << u16::BITS | u64::from(workgroup);
            Entry { size, set: set as u32, row }
        };
        let mut entries: Vec<_> = rows.iter().map(entry).collect();
        entries.sort_unstable();
        (entries, sets)
    }

    fn set(&self, counters: &[usize]) -> Set {
        let columns = self.run.counters.columns.values().enumerate();
        let properties = columns.filter(|(_, column)| column.is_property).map(|(at, _)| at);
        let paired = properties.chain(counters.iter().copied()).filter(|&at| self.is_paired[at]);
        let mut variables: IndexSet<_> = [self.duration()].into_iter().chain(paired).collect();
        let paired = variables.len();
        variables.extend(counters);
        Set { variables, has_counters: !counters.is_empty(), paired }
    }

    /// The sample of the kernel that has these rows of the run's dispatches.
    pub fn sample(&self, rows: &[u32]) -> Sample<'a> {
        let (entries, found) = self.entries(rows);
        let mut kept: Vec<_> = (0..found.len()).collect();
        kept.sort_by_key(|&at| Reverse(found[at]));
        kept.truncate(MAX_SETS);
        // A record that was cut short looks like a set of its own, and is left out here.
        let frequent = kept.partition_point(|&at| found[at] >= MIN_SAMPLES);
        let counters_of = |at: usize| found.get_index(at).map_or(&[][..], |(counters, _)| counters);
        let mut is_measured = vec![false; self.duration()];
        let measured = kept[..frequent].iter().flat_map(|&at| counters_of(at));
        measured.for_each(|&column| is_measured[column] = true);
        let has_enough = frequent > 0 && counter_columns(self.run).all(|at| is_measured[at]);
        kept.truncate(if has_enough { frequent } else { kept.len() });

        let sets: Vec<_> = kept.iter().map(|&at| self.set(counters_of(at))).collect();
        let places: HashMap<_, _> = kept.iter().map(|&at| at as u32).zip(0..).collect();
        let sizes = entries.chunk_by(|a, b| a.size == b.size);
        let groups = if has_enough { stratify(sizes, &places) } else { vec![sizes.collect()] };
        let strata: Vec<_> = groups.iter().map(|it| self.stratum(it, &sets, &places)).collect();
        let has_times = |&at: &usize| strata.iter().all(|it| it.moments[at].means[0] > 0.0);
        let mut sample = Sample {
            run: self.run,
            calls: rows.len() as u64,
            timed_set: sets
                .iter()
                .position(|set| has_enough && !set.has_counters)
                .filter(has_times),
            duration: self.duration(),
            reason: (!has_enough).then_some(Reason::TooFewCalls),
            sets,
            strata,
        };
        sample.reason = sample.reason.or_else(|| sample.differs().then_some(Reason::CallsDiffer));
        sample
    }

    fn stratum(&self, sizes: &[&[Entry]], sets: &[Set], places: &HashMap<u32, usize>) -> Stratum {
        let mut moments: Vec<_> =
            sets.iter().map(|set| Moments::new(set.variables.len(), set.paired)).collect();
        let entries = || sizes.iter().copied().flatten();
        // A dispatch whose time was lost counts with the mean time, so that its counters are kept.
        let times = entries().filter_map(|entry| self.duration_ns(entry.row));
        let (count, sum) = times.fold((0.0, 0.0), |(count, sum), time| (count + 1.0, sum + time));
        let (mut by_variable, mut values) = (vec![f64::NAN; self.duration() + 1], Vec::new());
        for entry in entries() {
            let Some(&set) = places.get(&entry.set) else { continue };
            self.run.counters.read_dispatch(&self.run.dispatches.get(entry.row), |column, cell| {
                by_variable[column] = cell.number().unwrap_or(f64::NAN);
            });
            by_variable[self.duration()] = self.duration_ns(entry.row).unwrap_or(sum / count);
            values.clear();
            let take = |&at: &usize| std::mem::replace(&mut by_variable[at], f64::NAN);
            values.extend(sets[set].variables.iter().map(take));
            moments[set].add(&mut values);
        }
        let spreads = sets.iter().zip(&moments).map(|(set, it)| self.spread(set, it)).collect();
        Stratum { calls: entries().count() as u64, moments, spreads }
    }

    /// How much a set's dispatches differ: by its middle counter, or without counters by their times.
    fn spread(&self, set: &Set, moments: &Moments) -> Option<f64> {
        let columns = &self.run.counters.columns;
        let is_measure = |&(_, &variable): &(usize, &usize)| match columns.get_index(variable) {
            Some((_, column)) => !column.is_property,
            None => !set.has_counters,
        };
        let measures = set.variables.iter().enumerate().filter(is_measure);
        let mut all: Vec<_> =
            measures.filter_map(|(at, _)| moments.relative_variance(at)).collect();
        all.sort_by(f64::total_cmp);
        all.get(all.len() / 2).copied()
    }
}

/// Groups the launch sizes so that every stratum has a variance of every set in `places`. Each
/// dispatch is equally likely to get each set, so the samples of several sizes together are fair too.
fn stratify<'e>(
    sizes: impl Iterator<Item = &'e [Entry]>,
    places: &HashMap<u32, usize>,
) -> Vec<Vec<&'e [Entry]>> {
    let has_every_set = |sizes: &[&[Entry]]| {
        let mut counts = vec![0; places.len()];
        let sets = sizes.iter().copied().flatten().filter_map(|entry| places.get(&entry.set));
        sets.for_each(|&set| counts[set] += 1);
        counts.iter().all(|&count| count >= MIN_STRATUM_SAMPLES)
    };
    let (mut common, mut rare): (Vec<_>, Vec<_>) =
        sizes.partition(|&size| size.len() > places.len() && has_every_set(&[size]));
    common
        .sort_by_key(|size| Reverse((size[0].size >> u16::BITS).saturating_mul(size.len() as u64)));
    rare.extend(common.drain(common.len().min(MAX_STRATA)..));
    if !rare.is_empty() && !has_every_set(&rare) {
        rare.extend(common.pop());
    }
    let rare = Some(rare).filter(|sizes| !sizes.is_empty());
    common.into_iter().map(|size| vec![size]).chain(rare).collect()
}

impl<'a> Sample<'a> {
    /// The mean of each of the run's counters, by its full name.
    pub fn counters(&self) -> impl Iterator<Item = (&'a str, Outcome)> {
        counter_columns(self.run).filter_map(|column| {
            let outcome = self.estimate(&[column], &|mean| mean(column), 0.0)?;
            Some((self.run.counters.full_name(column), outcome))
        })
    }

    /// Whether most counters vary too much. The others may then only have missed the unusual calls.
    fn differs(&self) -> bool {
        let (mut known, mut unknown) = (0, 0);
        for (_, outcome) in self.counters() {
            match outcome {
                Ok(it) => known += usize::from(it.value != 0.0 && it.samples < self.calls),
                Err(_) => unknown += 1,
            }
        }
        unknown > known
    }
}
