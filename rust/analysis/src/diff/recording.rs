//! What a run recorded, which decides whether its elapsed times compare with another run's.

use rocprof_model::{Api, RangeKind, Run, Timing};

/// About the most that recording a call, a range or a dispatch adds to a program's time.
const OVERHEAD_PER_RECORD_NS: f64 = 10_000.0;

const HIP_CALLS: &str = "HIP calls";
const GPU_WORK: &str = "traced GPU work";
/// The kinds of record, as a note names them.
const KINDS: [&str; 11] = [
    HIP_CALLS,
    "HSA calls",
    "MPI calls",
    "RCCL calls",
    "ranges",
    "operators",
    "Python calls",
    "dispatches",
    "samples",
    "HIP's registration of kernels",
    GPU_WORK,
];

/// How one run was recorded.
struct Recording {
    /// How many records it has of each of the [`KINDS`].
    records: [u64; KINDS.len()],
    /// How many counters were collected while its times were taken.
    counters: u16,
}

impl Recording {
    fn of(run: &Run) -> Self {
        let mut apis = [0; 4];
        // Only some tools trace these calls, which are made long before `main`.
        let is_registration: Vec<_> =
            run.names.iter().map(|name| name.starts_with("__hipRegister")).collect();
        let mut registrations = 0;
        for call in run.calls.iter() {
            apis[call.api as usize] += 1;
            registrations += u64::from(is_registration[call.name.0 as usize]);
        }
        let [hip, hsa, mpi, rccl] =
            [Api::Hip, Api::Hsa, Api::Mpi, Api::Rccl].map(|api| apis[api as usize]);
        let (mut ranges, mut operators, mut functions) = (0, 0, 0);
        for range in run.ranges.iter() {
            *match range.kind {
                RangeKind::Mark | RangeKind::Pushed | RangeKind::Started => &mut ranges,
                RangeKind::Operator => &mut operators,
                RangeKind::Function => &mut functions,
            } += 1;
        }
        let [dispatches, samples, operations] =
            [run.dispatches.len(), run.samples.len(), run.operations.len()].map(u64::from);
        let in_timed_pass = run.dispatches.iter().filter(|it| it.timing != Timing::OtherPass);
        Self {
            records: [
                hip,
                hsa,
                mpi,
                rccl,
                ranges,
                operators,
                functions,
                dispatches,
                samples,
                registrations,
                operations,
            ],
            counters: in_timed_pass.map(|it| it.kernel().counter_count).max().unwrap_or(0),
        }
    }

    /// The kinds that `other` lacks, each with its number of records.
    fn unshared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'static str, u64)> {
        let is_own = |&at: &usize| self.records[at] > 0 && other.records[at] == 0;
        (0..KINDS.len()).filter(is_own).map(|at| (KINDS[at], self.records[at]))
    }
}

/// How far the elapsed times of two runs compare.
pub struct Likeness {
    /// Whether the profiler costs both runs about the same. If not, no elapsed time is checked.
    pub has_like_overhead: bool,
    /// Whether both have the same kinds of record, and so begin and end at the same points.
    pub has_like_extent: bool,
    /// Whether both have the records from which the causes of idle time are told, or neither has.
    pub has_like_causes: bool,
    /// How much time the records that only the new run has may have cost each of its processes.
    pub overhead_ns: f64,
    /// What a reader should know about that.
    pub note: Option<String>,
}

impl Likeness {
    pub fn of(runs: [&Run; 2]) -> Self {
        let [old, new] = runs.map(Recording::of);
        let only = |which, own: &Recording, other: &Recording| {
            let kinds: Vec<_> = own.unshared(other).map(|(kind, _)| kind).collect();
            (!kinds.is_empty()).then(|| format!("the {which} run has {}", kinds.join(", ")))
        };
        let unshared: Vec<_> =
            only("old", &old, &new).into_iter().chain(only("new", &new, &old)).collect();
        let note = if old.counters != new.counters {
            Some(format!(
                "The old run was timed with {} counters and the new with {}. Collecting them takes \
                 time, so the run, iterations and ranges are not checked.",
                old.counters, new.counters
            ))
        } else if !unshared.is_empty() {
            Some(format!(
                "Only {}, so the time before the first kernel and after the last is not compared.",
                unshared.join(", and only ")
            ))
        } else {
            (old.counters > 0).then(|| {
                "Both runs were timed while counters were collected, so their elapsed times \
                 include the profiler's."
                    .into()
            })
        };
        let added: u64 = new.unshared(&old).map(|(_, records)| records).sum();
        Self {
            has_like_overhead: old.counters == new.counters,
            has_like_extent: unshared.is_empty(),
            has_like_causes: (old.unshared(&new).chain(new.unshared(&old)))
                .all(|(kind, _)| ![HIP_CALLS, GPU_WORK].contains(&kind)),
            overhead_ns: OVERHEAD_PER_RECORD_NS * added as f64
                / runs[1].processes.len().max(1) as f64,
            note,
        }
    }
}
