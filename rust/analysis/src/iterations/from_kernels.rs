//! Finds iterations from the repetition of kernels.
//!
//! A kernel that runs once in each iteration cuts the launches into parts that have the same
//! kernels. The rarest such kernel marks the outermost loop.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rocprof_model::NameId;

use super::Kernels;
use crate::statistics::sum;

const MIN_ITERATIONS: usize = 5;
/// This percentage of the parts must have the same kernels as the part before.
const MIN_ALIKE_PERCENT: usize = 60;

/// Running sums over all kernels. The sum of the names' hashes does not depend on their order,
/// which several threads can change.
#[derive(Clone, Copy, Default)]
struct Sums {
    hash: u64,
    nanoseconds: u64,
}

/// The parts between the launches of one kernel.
#[derive(Default)]
struct Parts {
    launches: usize,
    first: usize,
    /// The sums at its last launch.
    last: Sums,
    last_hash: Option<u64>,
    alike: usize,
    /// The time of the parts that have an equal neighbour.
    alike_ns: u64,
    /// The time of the last part, unless that is in `alike_ns`.
    uncounted_ns: u64,
}

fn marking_kernel(kernels: Kernels) -> Option<NameId> {
    let (mut by_name, mut sums) = (HashMap::<_, Parts>::default(), Sums::default());
    for (at, kernel) in kernels.iter().enumerate() {
        let parts = by_name.entry(kernel.name).or_insert(Parts { first: at, ..Parts::default() });
        if parts.launches > 0 {
            let hash = Some(sums.hash.wrapping_sub(parts.last.hash));
            let nanoseconds = sums.nanoseconds - parts.last.nanoseconds;
            let uncounted_ns = std::mem::replace(&mut parts.uncounted_ns, nanoseconds);
            if std::mem::replace(&mut parts.last_hash, hash) == hash {
                (parts.alike, parts.uncounted_ns) = (parts.alike + 1, 0);
                parts.alike_ns = sum([parts.alike_ns, uncounted_ns, nanoseconds]);
            }
        }
        (parts.launches, parts.last) = (parts.launches + 1, sums);
        sums.hash = sums.hash.wrapping_add(FixedState::default().hash_one(kernel.name));
        sums.nanoseconds = sum([sums.nanoseconds, kernel.span.nanoseconds()]);
    }
    let is_regular = |parts: &Parts| {
        parts.launches >= MIN_ITERATIONS
            && 100 * parts.alike >= MIN_ALIKE_PERCENT * (parts.launches - 2)
            && parts.alike_ns >= sums.nanoseconds / 2
    };
    let regular = by_name.into_iter().filter(|(_, parts)| is_regular(parts));
    regular.min_by_key(|(_, parts)| (parts.launches, parts.first)).map(|(name, _)| name)
}

/// When each iteration's first kernel begins, and when the last iteration ends.
pub fn edges(kernels: Kernels) -> Option<Vec<u64>> {
    let (marker, count) = (marking_kernel(kernels)?, kernels.rows.len());
    let name = |at: usize| kernels.get(at).name;
    let marks = || (0..count).filter(|&at| name(at) == marker);
    let mut first_marks = marks();
    let (first, second) = (first_marks.next()?, first_marks.next()?);
    let (last, before_last) = marks().next_back().zip(marks().nth_back(1))?;
    // The marker may come anywhere in an iteration, which begins where the repetition does.
    let repeats = |back: &usize| name(first - back) == name(second - back);
    let lead = (1..=first.min(second - first - 1)).take_while(repeats).count();
    let period = last - before_last;
    let tail = (last..count.min(last + period)).take_while(|&at| name(at) == name(at - period));
    let end = tail.map(|at| kernels.get(at).span.end).max()?;
    let mut latest = 0;
    // Kernels on several streams need not begin in the order of their launches.
    let in_order = |time: u64| {
        latest = time.max(latest);
        latest
    };
    Some(marks().map(|at| kernels.get(at - lead).span.begin).chain([end]).map(in_order).collect())
}
