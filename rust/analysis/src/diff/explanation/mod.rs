//! Splits the time that the new run added, or saved, among the changes that caused it.

mod account;

use rocprof_model::{IndexMap, Run};

use super::Comparison;
use super::pair::Pair;
use super::recording::Likeness;
use crate::idle::{Cause, Site};
use crate::overview::Overview;
use account::Account;

/// The number of changes that are listed, besides the sums of the others.
const MAX_PARTS: usize = 5;
/// A change with less than this part of all changes is not listed.
const MIN_SHARE: f64 = 0.02;
/// A range, function or copy is named if it has this part of a change.
const MIN_PLACE_SHARE: f64 = 0.3;
const MAX_PLACES: usize = 3;

/// Whose difference is explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The whole run's.
    Run,
    /// That of the time from the first kernel to the last.
    FirstToLastKernel,
    /// That of the time of all kernels, if the runs' lengths do not compare.
    AllKernels,
}

/// What changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A kernel's time per call.
    KernelTime,
    /// A kernel's number of calls.
    KernelCalls,
    /// Only the new run has the kernel.
    KernelAdded,
    /// Only the old run has the kernel.
    KernelRemoved,
    /// The kernels that are not listed.
    OtherKernels,
    /// How far kernels ran at the same time.
    Overlap,
    /// Copies that nothing hid.
    Copies,
    /// Collectives that nothing hid or, without a GPU, MPI calls.
    Communication,
    /// The time before the GPU's first work, and its idle time during warm-up.
    Startup,
    /// The time after its last work.
    Shutdown,
    /// Its idle time of one cause.
    Idle(Cause),
    /// Its idle time and copies, if the runs' records do not tell them apart alike.
    BetweenKernels,
    /// Without a GPU, the time in a range but outside those inside it.
    Range,
    /// Without a GPU, the time outside all ranges.
    Host,
    /// All that is not listed.
    Other,
}

/// One change, and the time that it added.
#[derive(Clone, Debug)]
pub struct Part<'a> {
    /// What changed.
    pub kind: Kind,
    /// The kernel or range.
    pub name: Option<&'a str>,
    /// Where most of it arose: the host's ranges, functions and calls or, without a site, the copies
    /// and collectives.
    pub places: Vec<(Option<Site>, &'a str)>,
    /// It is negative if time was saved.
    pub added_ns: i64,
}

/// The changes that make up a difference.
#[derive(Debug)]
pub struct Explanation<'a> {
    /// Whose difference it is.
    pub basis: Basis,
    /// The new run's GPU whose time was divided, if it has several.
    pub gpu: Option<String>,
    /// The difference. The parts add up to it.
    pub added_ns: i64,
    /// The greatest first, whether they added or saved time.
    pub parts: Vec<Part<'a>>,
}

fn part(kind: Kind, name: Option<&str>, added_ns: f64) -> Part<'_> {
    Part { kind, name, places: Vec::new(), added_ns: added_ns.round() as i64 }
}

/// Splits the change of a kernel's time, given with its calls, between its speed and its calls.
fn kernel_parts(name: &str, [old, new]: [(u64, f64); 2], scale: f64) -> Vec<Part<'_>> {
    let (added, of) = (new.1 - old.1, |kind, ns: f64| part(kind, Some(name), scale * ns));
    match (old.0, new.0) {
        (0, _) => vec![of(Kind::KernelAdded, added)],
        (_, 0) => vec![of(Kind::KernelRemoved, added)],
        _ => {
            let by_speed = (new.1 / new.0 as f64 - old.1 / old.0 as f64) * old.0.min(new.0) as f64;
            vec![of(Kind::KernelTime, by_speed), of(Kind::KernelCalls, added - by_speed)]
        }
    }
}

/// The new value less the old, for each key in either.
fn differences<K: Copy + Eq + std::hash::Hash>(
    [old, new]: [&IndexMap<K, f64>; 2],
) -> IndexMap<K, f64> {
    let mut all = new.clone();
    old.iter().for_each(|(&key, value)| *all.entry(key).or_default() -= value);
    all
}

fn parts_of<'a>([old, new]: &[Account<'a>; 2], kernels: &[Pair<'a>]) -> Vec<Part<'a>> {
    let mut times = IndexMap::<_, [(u64, f64); 2]>::default();
    let new_names: IndexMap<_, _> =
        kernels.iter().filter_map(|it| Some((it.old_name?, it.name))).collect();
    for (name, &time) in &old.kernels {
        times.entry(*new_names.get(name).unwrap_or(name)).or_default()[0] = time;
    }
    new.kernels.iter().for_each(|(&name, &time)| times.entry(name).or_default()[1] = time);
    // Kernels that run side by side add less to the run than to their own time.
    let scale = if old.kernels_ns() > 0.0 { old.compute_ns / old.kernels_ns() } else { 1.0 };
    let mut parts: Vec<_> =
        times.into_iter().flat_map(|(name, it)| kernel_parts(name, it, scale)).collect();
    parts.push(part(Kind::Overlap, None, new.compute_ns - scale * new.kernels_ns()));
    let others = differences([&old.times, &new.times]);
    parts.extend(others.into_iter().map(|((kind, name), added)| part(kind, name, added)));
    parts
}

/// Keeps the greatest parts, and adds up the others.
fn ranked(mut parts: Vec<Part>, added_ns: i64) -> Vec<Part> {
    let size = |part: &Part| part.added_ns.unsigned_abs();
    let least = MIN_SHARE * parts.iter().map(|part| size(part) as f64).sum::<f64>();
    parts.retain(|part| part.kind != Kind::Other && part.added_ns != 0);
    parts.sort_by_key(|part| u64::MAX - size(part));
    let listed = parts.iter().take(MAX_PARTS).take_while(|part| size(part) as f64 >= least).count();
    let is_kernel = |part: &Part| part.name.is_some() && part.kind != Kind::Range;
    let kernels_ns: f64 =
        parts.drain(listed..).filter(is_kernel).map(|it| it.added_ns as f64).sum();
    parts.extend(
        (kernels_ns.abs() >= least.max(1.0)).then(|| part(Kind::OtherKernels, None, kernels_ns)),
    );
    let rest = parts.iter().fold(added_ns, |rest, part| rest.saturating_sub(part.added_ns));
    parts.extend((rest != 0).then(|| Part { added_ns: rest, ..part(Kind::Other, None, 0.0) }));
    parts.sort_by_key(|part| u64::MAX - size(part));
    parts
}

fn name_places<'a>(
    parts: &mut [Part<'a>],
    [old, new]: &[Account<'a>; 2],
    functions: &[(&'a str, [u64; 2])],
) {
    let mut places = differences([&old.places, &new.places]);
    // Without a GPU no gap says when a function ran, so the samples of the whole run stand in.
    for &(name, [old, new]) in functions.iter().take(MAX_PLACES) {
        for kind in [Kind::Host, Kind::Range] {
            places.insert((kind, Some(Site::Function), name), new as f64 - old as f64);
        }
    }
    places.sort_by(|_, a, _, b| b.abs().total_cmp(&a.abs()));
    for (at, part) in parts.iter_mut().enumerate() {
        let is_own =
            |kind| kind == part.kind && (at == 0 || ![Kind::Host, Kind::Range].contains(&kind));
        let named = places.iter().filter(|(key, added)| {
            is_own(key.0) && *added / part.added_ns as f64 >= MIN_PLACE_SHARE
        });
        part.places = named.take(MAX_PLACES).map(|(&(_, site, name), _)| (site, name)).collect();
    }
}

impl<'a> Explanation<'a> {
    pub(super) fn of(
        comparison: &Comparison<'a>,
        runs: [&'a Run; 2],
        overviews: &[Overview<'a>; 2],
        likeness: &Likeness,
    ) -> Option<Self> {
        let Comparison { elapsed, all_kernels, kernels, functions, .. } = comparison;
        let added = |pair: &Pair| pair.added_ns().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let Some((basis, spans)) = elapsed.explained else {
            let added_ns = all_kernels.time.as_ref().map(|_| added(all_kernels))?;
            let split = |pair: &Pair<'a>| {
                let time = |at: usize| (pair.calls[at], pair.total_ns[at].unwrap_or(0) as f64);
                kernel_parts(pair.name, [0, 1].map(time), 1.0)
            };
            let parts = ranked(kernels.iter().flat_map(split).collect(), added_ns);
            return Some(Self { basis: Basis::AllKernels, gpu: None, added_ns, parts });
        };
        let is_whole = basis == Basis::Run;
        let added_ns =
            added(if is_whole { &elapsed.run } else { &elapsed.first_to_last_kernel }.as_ref()?);
        let gpus = [0, 1].map(|at| account::gpu_of(runs[at], &overviews[at], spans[at].0));
        let has_causes = likeness.has_like_causes && !gpus.contains(&None);
        let accounts = [0, 1].map(|at| {
            Account::of(runs[at], &overviews[at], (spans[at], gpus[at]), is_whole, has_causes)
        });
        let mut parts = ranked(parts_of(&accounts, kernels), added_ns);
        name_places(&mut parts, &accounts, functions);
        let [_, Account { gpu, .. }] = accounts;
        Some(Self { basis, gpu, added_ns, parts })
    }
}
