//! The records in which ranks wait for each other.

use rocprof_model::{Api, IndexMap, NameId, ProcessId, RangeKind, Run, Span};

use crate::families::{Purpose, Purposes};
use crate::statistics::{sum, upper_median};

/// Whether a range's name says that it waits for other ranks.
pub(crate) fn is_waiting_range(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("mpi_")
        || ["barrier", "allreduce", "all_reduce"].iter().any(|it| name.contains(it))
}

/// For each name, and then each rank, the spans in which ranks wait for each other.
pub struct Waits<'a> {
    /// The index of each process among the ranks.
    places: &'a [Option<usize>],
    count: usize,
    spans: IndexMap<NameId, Vec<Vec<Span>>>,
}

impl Waits<'_> {
    fn add(&mut self, process: ProcessId, name: NameId, span: Span) {
        if let Some(place) = self.places[process as usize] {
            self.spans.entry(name).or_insert_with(|| vec![Vec::new(); self.count])[place]
                .push(span);
        }
    }

    /// The time of one rank's spans that begin at `since` or later.
    pub fn total_ns(&self, place: usize, since: u64) -> u64 {
        let own = self.spans.values().flat_map(|ranks| &ranks[place]);
        sum(own.filter(|span| span.begin >= since).map(|span| span.nanoseconds()))
    }

    /// Each rank's waiting and lateness after start-up. All ranks leave a collective together, so the
    /// one that spends the least time in it came last. That needs no common clock.
    pub fn lateness(mut self, steady: &[u64]) -> Vec<(u64, u64)> {
        let mut result = vec![(0, 0); self.count];
        let mut add = |lengths: &mut Vec<u64>| {
            let Some(last) = (0..lengths.len()).min_by_key(|&at| lengths[at]) else { return };
            let least = lengths[last];
            for ((wait_ns, _), length) in result.iter_mut().zip(&*lengths) {
                *wait_ns = sum([*wait_ns, length - least]);
            }
            lengths.swap_remove(last);
            result[last].1 = sum([result[last].1, upper_median(lengths) - least]);
        };
        // Calls that differ in number between the ranks, as sends and receives do, are added up.
        let (mut unmatched, mut lengths) = (vec![0; self.count], Vec::new());
        for ranks in self.spans.values_mut() {
            ranks.iter_mut().for_each(|spans| spans.sort_unstable());
            if ranks.iter().all(|spans| spans.len() == ranks[0].len()) {
                let is_steady = |&at: &usize| {
                    ranks.iter().zip(steady).all(|(own, &since)| own[at].begin >= since)
                };
                for at in (0..ranks[0].len()).filter(is_steady) {
                    lengths.clear();
                    lengths.extend(ranks.iter().map(|spans| spans[at].nanoseconds()));
                    add(&mut lengths);
                }
            } else {
                for ((total, spans), &since) in unmatched.iter_mut().zip(&*ranks).zip(steady) {
                    let own = spans.iter().filter(|span| span.begin >= since);
                    *total = sum(own.map(|span| span.nanoseconds()).chain([*total]));
                }
            }
        }
        add(&mut unmatched);
        result
    }
}

/// The collective kernels, the MPI calls and the ranges. `places` has the index of each process
/// among the `count` ranks.
pub fn recorded<'a>(
    run: &Run,
    purposes: &Purposes,
    places: &'a [Option<usize>],
    count: usize,
) -> [Waits<'a>; 3] {
    let [mut collectives, mut calls, mut ranges] =
        [(); 3].map(|()| Waits { places, count, spans: IndexMap::default() });
    for work in run.gpu_work().filter(|work| work.is_on_timeline()) {
        if purposes.of_work(&work) == Purpose::Communication {
            collectives.add(work.process, work.name, work.span);
        }
    }
    for call in run.calls_of(Api::Mpi).filter(|call| !run.names[call.name].starts_with("MPI_Init"))
    {
        calls.add(call.process, call.name, call.span);
    }
    // Around a collective kernel or an MPI call, a range says nothing more.
    if collectives.spans.is_empty() && calls.spans.is_empty() {
        let mut waits = run.names.table_of(None);
        for range in run.ranges.iter().filter(|range| range.kind == RangeKind::Pushed) {
            if *waits[range.name.0 as usize]
                .get_or_insert_with(|| is_waiting_range(&run.names[range.name]))
            {
                ranges.add(range.process, range.name, range.span);
            }
        }
    }
    [collectives, calls, ranges]
}
