//! The CSV files of calls and total time for each name.

use std::cmp::Reverse;
use std::io::Write;

use rocprof_model::{Api, IndexMap, NameId, Operation, Run, TotalKind};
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

/// Sums durations by name. Those that are `None` count for nothing.
fn totals(run: &Run, durations: impl Iterator<Item = (NameId, Option<u64>)>) -> Vec<Total<'_>> {
    let mut totals: Vec<_> =
        run.names.iter().map(|name| Total { name, calls: 0, nanoseconds: 0 }).collect();
    for (name, duration) in durations.filter_map(|(name, duration)| Some((name, duration?))) {
        totals[name.0 as usize].calls += 1;
        totals[name.0 as usize].nanoseconds += u128::from(duration);
    }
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
    let of_operations = |keep: fn(&Operation) -> bool| {
        let operations = run.operations.iter().filter(keep);
        totals(run, operations.map(|operation| (operation.name, operation.span.duration())))
    };
    let of_calls =
        |api| totals(run, run.calls_of(api).map(|call| (call.name, call.span.duration())));
    let dispatches = dispatches(run);

    // Writes the sums that came from statistics files, and returns whether there are any.
    let summed = |kind, ending| {
        let mut sums = IndexMap::<_, (u64, u128)>::default();
        for total in run.totals_of(kind) {
            let sum = sums.entry(&run.names[total.name]).or_default();
            *sum = (sum.0.saturating_add(total.calls), sum.1 + u128::from(total.nanoseconds));
        }
        let totals =
            sums.iter().map(|(name, &(calls, nanoseconds))| Total { name, calls, nanoseconds });
        if !sums.is_empty() {
            write_file(outputs, ending, totals.collect(), "");
        }
        !sums.is_empty()
    };
    summed(TotalKind::Call(Api::Hsa), ".hsa_stats.csv");
    summed(TotalKind::Call(Api::Hip), ".hip_stats.csv");

    let has_sums = summed(TotalKind::Kernel, ".stats.csv");

    if run.has_traced_kernels() {
        write_file(outputs, ".stats.csv", of_operations(Operation::is_kernel), "");
    } else if !has_sums
        && (!dispatches.is_empty() || has_listed_operations(run) || !run.traced.any())
    {
        if !dispatches.is_empty() && !has_timed_dispatches(run) {
            outputs.warn("the dispatches have no times, so the kernel statistics are empty".into());
        }
        let kernels = totals(
            run,
            dispatches
                .iter()
                .filter(Operation::is_timed)
                .map(|row| (row.name, row.span.duration())),
        );
        write_file(outputs, ".stats.csv", kernels, "\"");
    }
    if run.traced.hsa_calls {
        let mut totals = of_calls(Api::Hsa);
        let calls =
            dispatches.iter().filter(|row| row.is_timed() && !run.traced.dispatches).count() as u64;
        totals.extend((calls > 0).then_some(Total { name: HSA_DISPATCH, calls, nanoseconds: 0 }));
        write_file(outputs, ".hsa_stats.csv", totals, "");
    }
    if !summed(TotalKind::Copy, ".copy_stats.csv") && has_copy_statistics(run) {
        write_file(outputs, ".copy_stats.csv", of_operations(Operation::is_copy), "");
    }
    if run.traced.hip_calls {
        write_file(outputs, ".hip_stats.csv", of_calls(Api::Hip), "");
    }
}
