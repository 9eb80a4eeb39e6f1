//! Compares the times that pass on the clock: the run's length, its iterations and its ranges.
//!
//! Unlike a kernel's time, these include the CPU's, and with it start-up, jitter and hiccups.

mod length;
mod margin;
mod ranges;
mod rule;
mod waiting;

use rocprof_model::{ProcessId, Run, Span};

use super::criteria::{Check, Criteria};
use super::explanation::Basis;
use super::noise::{Batches, Change, FALSE_ALARM_RATE, MAX_BATCHES, MIN_CALLS, Verdict, judge};
use super::pair::Pair;
use super::recording::Likeness;
use crate::iterations::Iterations;
use crate::overview::Overview;
use crate::statistics::sum;
use length::Timeline;
use margin::Measurement;
use rule::Rule;

/// Loops that no range names are the same loop if their iterations, or the kernels in each, are
/// equally many within this ratio.
const SAME_LOOP_RATIO: f64 = 1.1;

/// The elapsed times that both runs have.
#[derive(Debug)]
pub struct Elapsed<'a> {
    /// The longest process, from its first record to its last.
    pub run: Option<Pair<'a>>,
    /// The longest time from a process's first kernel to its last.
    pub first_to_last_kernel: Option<Pair<'a>>,
    /// The iterations after warm-up. The name is that of their range, or empty.
    pub iterations: Option<Pair<'a>>,
    /// Whether these and the ranges can fail the comparison.
    pub is_checked: bool,
    /// What was not compared or checked, and why.
    pub notes: Vec<String>,
    /// The length whose change is worth explaining, with its process and span in each run.
    pub(super) explained: Option<(Basis, [(ProcessId, Span); 2])>,
}

fn batch_count(calls: usize) -> usize {
    if calls < MIN_CALLS { 1 } else { calls.min(MAX_BATCHES) }
}

/// Which way the figures moved, if by more than `tolerance` percent.
fn direction(change: &Change, tolerance: f64) -> Option<Verdict> {
    let percent = change.percent().filter(|percent| percent.abs() > tolerance)?;
    Some(if percent > 0.0 { Verdict::Higher } else { Verdict::Lower })
}

fn both<T>([old, new]: [Option<T>; 2]) -> Option<[T; 2]> {
    Some([old?, new?])
}

/// A time of both runs, before it is judged.
struct Candidate<'a> {
    pair: Pair<'a>,
    times: [Measurement; 2],
    /// How many calls the `times` are of.
    calls: f64,
}

impl<'a> Candidate<'a> {
    /// Something that each run has once. `kernels` is the number of kernels in its batches.
    fn of_length(times: [Measurement; 2], kernels: usize) -> Self {
        let [old, new] = times.each_ref().map(Measurement::total_ns);
        let mut change = Change::untested(old, new);
        if times[0].batches.len() >= MIN_CALLS {
            let [old, new] = (times.each_ref())
                .map(|time| Batches { means: time.batches.clone(), medians: time.batches.clone() });
            change = change.with_batches(&old, &new, kernels as f64);
        } else {
            change.decide(Verdict::WithinNoise);
        }
        let pair = Pair::new("", [1, 1], [old, new].map(|ns| Some(ns as u64)), Some(change));
        Self { pair, times, calls: 1.0 }
    }

    fn of_iterations(loops: [&Iterations<'a>; 2]) -> Self {
        let warm_up = loops[0].warm_up.max(loops[1].warm_up);
        let lengths = loops.map(|own| {
            let steady = own.spans.range(warm_up.min(own.spans.len() / 2)..own.spans.len());
            steady.map(Span::nanoseconds).collect::<Vec<_>>()
        });
        let calls = lengths[0].len().min(lengths[1].len());
        let times = (lengths.each_ref())
            .map(|own| Measurement::of_calls(own, batch_count(calls), calls as f64, 0.0));
        let counts = lengths.each_ref().map(|own| own.len() as u64);
        let totals = lengths.each_ref().map(|own| Some(sum(own.iter().copied())));
        let [old, new] = lengths.map(|own| own.into_iter().map(|ns| ns as f64).collect::<Vec<_>>());
        let name = loops[1].range.unwrap_or_default();
        let pair = Pair::new(name, counts, totals, Some(Change::of_values(&old, &new)));
        Self { pair, times, calls: calls as f64 }
    }

    /// Gives it its verdict, and returns whether it is a slowdown of more than `limit`.
    fn judge(&mut self, rule: Rule, limit: Option<f64>) -> bool {
        let Some(change) = &mut self.pair.time else { return false };
        judge([&mut *change].into_iter(), FALSE_ALARM_RATE / 2.0, rule.tolerance);
        // A length is one figure, so the medians of its batches may confirm its change but not replace it.
        if self.pair.calls == [1, 1] && change.median_percent().is_some() {
            let is_confirmed = Some(change.verdict()) == direction(change, rule.tolerance);
            change.decide(if is_confirmed { change.verdict() } else { Verdict::WithinNoise });
        }
        rule.complete(change, &self.times);
        limit.is_some_and(|limit| rule.is_slowdown(change, &self.times, self.calls, 0.0, limit))
    }
}

/// Of the processes that have the main loop, the one whose iterations are slowest.
fn slowest_loop<'a, 'b>(overview: &'b Overview<'a>) -> Option<&'b Iterations<'a>> {
    let main = overview.main_loop().or(overview.iterations.first())?;
    let is_like =
        |own: &&Iterations| own.range == main.range && own.spans.len() == main.spans.len();
    overview
        .iterations
        .iter()
        .filter(is_like)
        .max_by(|a, b| a.steady.mean.total_cmp(&b.steady.mean))
}

/// The error is a note for the reader.
fn iterations<'a>(timelines: &[Timeline<'a, '_>; 2]) -> Result<Option<Candidate<'a>>, String> {
    let only = |which| format!("Iterations were found only in the {which} run.");
    let loops = match timelines.each_ref().map(|timeline| slowest_loop(timeline.overview)) {
        [Some(old), Some(new)] => [old, new],
        [None, None] => return Ok(None),
        [Some(_), None] => return Err(only("old")),
        [None, Some(_)] => return Err(only("new")),
    };
    let counts = loops.map(|own| f64::from(own.spans.len()));
    let kernels =
        [0, 1].map(|at| timelines[at].kernel_count(loops[at].process) as f64 / counts[at]);
    let are_alike = |[a, b]: [f64; 2]| a.max(b) < SAME_LOOP_RATIO * a.min(b);
    let have_one_range = loops[0].range.is_some() && loops[0].range == loops[1].range;
    if have_one_range || are_alike(counts) || are_alike(kernels) {
        return Ok(Some(Candidate::of_iterations(loops)));
    }
    Err("The runs' iterations are those of different loops, so they are not compared.".into())
}

fn first_to_last_kernel<'a>(
    timelines: &[Timeline; 2],
    spans: [(ProcessId, Span); 2],
) -> Candidate<'a> {
    let [old, new] = [0, 1].map(|at| timelines[at].kernel_count(spans[at].0));
    let batches = batch_count(old.min(new) - 1);
    Candidate::of_length([0, 1].map(|at| timelines[at].measure(spans[at], batches)), old.min(new))
}

/// What lies outside the `kernels` counts as start-up.
fn whole_run<'a>(
    timelines: &[Timeline; 2],
    spans: [(ProcessId, Span); 2],
    kernels: Option<&Candidate>,
) -> Candidate<'a> {
    let measure = |at: usize| {
        let (timeline, (process, span)) = (&timelines[at], spans[at]);
        let length = timeline.run.selected_ns(process, span) as f64;
        let outside_ns = match kernels {
            Some(kernels) => (length - kernels.times[at].steady_ns()).max(0.0),
            None => timeline.outside_ns(process, span) as f64,
        };
        Measurement { batches: vec![length], outside_ns }
    };
    Candidate::of_length([0, 1].map(measure), 0)
}

/// The whole run is a single measurement, but it shares the verdict of its main `part` if it moved
/// the same way. It then fails above `limit`.
fn follow(run: &mut Pair, part: &Pair, tolerance: f64, limit: Option<f64>) {
    let Some(change) = &mut run.time else { return };
    if let Some(own) = direction(change, tolerance).filter(|&own| part.verdict() == Some(own)) {
        change.decide(own);
        run.fails |= limit.is_some_and(|limit| change.is_above(limit));
    }
}

/// Returns the ranges too.
pub fn compare<'a>(
    runs: [&'a Run; 2],
    overviews: &[Overview<'a>; 2],
    likeness: &Likeness,
    criteria: &Criteria,
) -> (Elapsed<'a>, Vec<Pair<'a>>) {
    let is_checked = likeness.has_like_overhead;
    let criteria =
        &Criteria { fail_above: criteria.fail_above.filter(|_| is_checked), ..criteria.clone() };
    let timelines = [0, 1].map(|at| Timeline::of(runs[at], &overviews[at]));
    let wholes = timelines.each_ref().map(Timeline::whole);
    let whole_spans = both(wholes).filter(|_| likeness.has_like_extent);
    let kernel_spans = both(timelines.each_ref().map(Timeline::first_to_last_kernel));
    let mut kernels = kernel_spans.map(|spans| first_to_last_kernel(&timelines, spans));
    let mut run = whole_spans.map(|spans| whole_run(&timelines, spans, kernels.as_ref()));

    let mut notes = Vec::new();
    match wholes.map(|whole| whole.is_some()) {
        [true, true] => notes.extend(likeness.note.clone()),
        _ if kernels.is_some() => notes.extend(likeness.note.clone()),
        [false, false] => {}
        [has_old, _] => notes.push(format!(
            "The {} run has no timeline, so the runs' lengths are not compared.",
            if has_old { "new" } else { "old" }
        )),
    }
    let mut loops =
        both(wholes).and_then(|_| iterations(&timelines).map_err(|note| notes.push(note)).ok()?);

    let steady = |it: &Candidate| it.times[0].steady_ns().min(it.times[1].steady_ns());
    let run_ns = kernels.as_ref().or(run.as_ref()).map_or(0.0, steady);
    let rule =
        Rule { run_ns, tolerance: criteria.elapsed_tolerance, overhead_ns: likeness.overhead_ns };
    let [are_kernels_later, are_iterations_longer, is_run_longer] =
        [&mut kernels, &mut loops, &mut run].map(|candidate| {
            candidate.as_mut().is_some_and(|it| it.judge(rule, criteria.fail_above))
        });
    let finish = |candidate: Option<Candidate<'a>>, check, is_slowdown: bool| {
        candidate
            .map(|it| Pair { fails: is_slowdown && criteria.limit(check).is_some(), ..it.pair })
    };
    let first_to_last_kernel = finish(kernels, Check::Run, are_kernels_later);
    let iterations = finish(loops, Check::Iterations, are_iterations_longer);
    let mut run = finish(run, Check::Run, is_run_longer);

    // Chance differences in start-up would bury the explanation of what follows it.
    let is_startup_in_the_way =
        run.as_ref().zip(first_to_last_kernel.as_ref()).is_some_and(|(run, kernels)| {
            run.verdict() == Some(Verdict::WithinNoise)
                && kernels.verdict() != Some(Verdict::WithinNoise)
                && 2 * (run.added_ns() - kernels.added_ns()).abs() > kernels.added_ns().abs()
        });
    let explained =
        (whole_spans.filter(|_| !is_startup_in_the_way).map(|spans| (Basis::Run, spans)))
            .or(kernel_spans.map(|spans| (Basis::FirstToLastKernel, spans)))
            .filter(|_| is_checked);

    let (part, is_part_longer) = match &first_to_last_kernel {
        Some(kernels) => (Some(kernels), are_kernels_later),
        None => (iterations.as_ref(), are_iterations_longer),
    };
    if let Some((run, part)) = run.as_mut().zip(part) {
        let limit = criteria.limit(Check::Run).filter(|_| is_part_longer);
        follow(run, part, rule.tolerance, limit);
    }
    let ranges =
        ranges::compare(&timelines, rule, criteria, is_part_longer || are_iterations_longer);
    (Elapsed { run, first_to_last_kernel, iterations, is_checked, notes, explained }, ranges)
}

#[cfg(test)]
mod tests;
