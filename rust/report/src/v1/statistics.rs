//! The CSV files of calls and total time for each name.

use std::cmp::Reverse;
use std::io::Write;

use rocprof_model::{Api, NameId, Operation, Run, TotalKind};
use rocprof_text::csv;

use super::field::push_double;
use super::tables::{
    HSA_DISPATCH, dispatches, has_copy_statistics, has_listed_operations, has_timed_dispatches,
};
use crate::output_file::Outputs;

struct Total<'a> {
    name: &'a str,
    calls: u64,
    nanoseconds: u128,
}

/// Sums durations by name, with the run's totals of this kind. A duration of `None` does not count.
fn totals(
    run: &Run,
    kind: TotalKind,
    durations: impl Iterator<Item = (NameId, Option<u64>)>,
) -> Vec<Total<'_>> {
    let mut totals: Vec<_> =
        run.names.iter().map(|name| Total { name, calls: 0, nanoseconds: 0 }).collect();
    let mut add = |name: NameId, calls: u64, nanoseconds: u64| {
        let total = &mut totals[name.0 as usize];
        total.calls = total.calls.saturating_add(calls);
        total.nanoseconds += u128::from(nanoseconds);
    };
    for (name, duration) in durations.filter_map(|(name, duration)| Some((name, duration?))) {
        add(name, 1, duration);
    }
    run.totals_of(kind).for_each(|total| add(total.name, total.calls, total.nanoseconds));
    totals.retain(|total| total.calls > 0);
    totals
}

/// Ties are in the order of the database's names, which end in `name_ending`.
fn write_file(outputs: &Outputs, ending: &str, mut totals: Vec<Total>, name_ending: &str) {
    totals.sort_by_cached_key(|total| {
        (Reverse(total.nanoseconds), [total.name, name_ending].concat())
    });
    let sum: u128 = totals.iter().map(|total| total.nanoseconds).sum();
    let mut text =
        b"\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n".to_vec();
    for Total { name, calls, nanoseconds } in totals {
        let average = nanoseconds / u128::from(calls);
        text.extend(format!("{},{calls},{nanoseconds},{average},", csv::field(name)).bytes());
        match sum {
            0 => text.extend(b"None"),
            _ => push_double(&mut text, nanoseconds as f64 * 100.0 / sum as f64),
        }
        text.push(b'\n');
    }
    outputs.create(ending, |file| file.write_all(&text));
}

pub fn write(outputs: &Outputs, run: &Run) {
    let of_operations = |kind, keep: fn(&Operation) -> bool| {
        let operations = run.operations.iter().filter(keep);
        totals(run, kind, operations.map(|operation| (operation.name, operation.span.duration())))
    };
    let of_calls = |api| {
        let durations = run.calls_of(api).map(|call| (call.name, call.span.duration()));
        totals(run, TotalKind::Call(api), durations)
    };
    let has_totals = |kind| run.totals_of(kind).next().is_some();
    let dispatches = dispatches(run);

    if run.has_traced_kernels() || has_totals(TotalKind::Kernel) {
        let kernels = of_operations(TotalKind::Kernel, Operation::is_kernel);
        write_file(outputs, ".stats.csv", kernels, "");
    } else if !dispatches.is_empty() || has_listed_operations(run) || !run.traced.any() {
        if !dispatches.is_empty() && !has_timed_dispatches(run) {
            outputs.warn("the dispatches have no times, so the kernel statistics are empty".into());
        }
        let timed = dispatches.iter().filter(Operation::is_timed);
        let durations = timed.map(|row| (row.name, row.span.duration()));
        write_file(outputs, ".stats.csv", totals(run, TotalKind::Kernel, durations), "\"");
    }
    if run.traced.hsa_calls || has_totals(TotalKind::Call(Api::Hsa)) {
        let mut totals = of_calls(Api::Hsa);
        // `tblextr.py` makes up a call in HSA's trace for each timed dispatch.
        let has_made_up_calls = run.traced.hsa_calls && !run.traced.dispatches;
        let calls =
            dispatches.iter().filter(|row| has_made_up_calls && row.is_timed()).count() as u64;
        totals.extend((calls > 0).then_some(Total { name: HSA_DISPATCH, calls, nanoseconds: 0 }));
        write_file(outputs, ".hsa_stats.csv", totals, "");
    }
    if has_copy_statistics(run) || has_totals(TotalKind::Copy) {
        let copies = of_operations(TotalKind::Copy, Operation::is_copy);
        write_file(outputs, ".copy_stats.csv", copies, "");
    }
    if run.traced.hip_calls || has_totals(TotalKind::Call(Api::Hip)) {
        write_file(outputs, ".hip_stats.csv", of_calls(Api::Hip), "");
    }
}
