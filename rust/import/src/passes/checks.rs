//! Warnings about dispatches that look incomplete, repeated or wrongly timed.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rocprof_model::timing::{Fit, LEFT_OUT};
use rocprof_model::{Operation, Run, Timing};
use rocprof_text::shorten;

/// A warning about some of a process's dispatches, which names the first. `None` if there are none.
pub fn warning(
    run: &Run,
    mut rows: impl Iterator<Item = Operation>,
    problem: &str,
) -> Option<String> {
    let (first, count) = (rows.next()?, rows.count());
    let others = if count > 0 { format!(" and {count} more") } else { String::new() };
    Some(format!(
        "{}: pid {}: dispatch {} ({}){others}: {problem}",
        run.source_of(first.process).path.display(),
        run.process(first.process).pid,
        first.kernel().index,
        shorten(&run.names[first.name], 60)
    ))
}

/// Warnings about what a cut between two lines, or a second copy of a file, would leave among one
/// process's dispatches.
pub fn of_process(run: &Run, rows: impl Iterator<Item = Operation> + Clone) -> [Option<String>; 3] {
    let (mut previous, mut max_counts) = (None, HashMap::default());
    let (mut any_repeated, mut any_short, mut is_timed) = (false, false, [false; 2]);
    for row in rows.clone() {
        let kernel = row.kernel();
        any_repeated |= previous.replace(kernel.index) == Some(kernel.index);
        let max = max_counts.entry(row.gpu).or_insert(kernel.counter_count);
        any_short |= *max != kernel.counter_count;
        *max = kernel.counter_count.max(*max);
        is_timed[usize::from(row.is_timed())] = true;
    }
    let pairs = rows.clone().zip(rows.clone().skip(1));
    let repeated = pairs.filter(|(a, b)| a.kernel().index == b.kernel().index).map(|pair| pair.1);
    let short = rows.clone().filter(|row| row.kernel().counter_count < max_counts[&row.gpu]);
    let untimed = rows.filter(|row| !row.is_timed());
    let reused = "the index is used again, as by another process with this pid; all are kept";
    [
        any_repeated.then(|| warning(run, repeated, reused)),
        (any_short && !run.has_rotating_counters)
            .then(|| warning(run, short, "fewer counters than other dispatches have")),
        (is_timed == [true; 2])
            .then(|| warning(run, untimed, "no times, though other dispatches have")),
    ]
    .map(Option::flatten)
}

/// Warnings about the dispatches whose times are not taken as they stand.
pub fn of_times(run: &Run, rows: impl Iterator<Item = Operation> + Clone) -> [Option<String>; 3] {
    let with = |timing| rows.clone().filter(move |row| row.timing == timing);
    let impossible = |is_zero| {
        with(Timing::Impossible).filter(move |row| (Fit::of(row) == Fit::Zero) == is_zero)
    };
    let outside = "begins before it was dispatched, or ends after it was complete";
    [
        warning(run, impossible(true), &format!("begins and ends at 0; {LEFT_OUT}")),
        warning(run, impossible(false), &format!("{outside}; {LEFT_OUT}")),
        warning(
            run,
            with(Timing::Shifted).filter(|row| Fit::of(row) != Fit::Inside),
            "BeginNs and EndNs are from another pass or clock than DispatchNs and CompleteNs, so \
             this process has no launch latency",
        ),
    ]
}

/// Reports counters for which the joined passes gave one dispatch different values.
/// `folder_counters` has each folder's columns.
pub fn check_repeats(run: &mut Run, folder_counters: &[Option<BTreeSet<u32>>]) {
    // Reading every row again is slow, and most runs repeat no counter.
    let mut first_pass = HashMap::default();
    let any_repeat = folder_counters.iter().zip(&run.sources).any(|(columns, source)| {
        let mut columns = columns.iter().flatten();
        columns.any(|column| *first_pass.entry(column).or_insert(source.pass) != source.pass)
    });
    if !any_repeat {
        return;
    }
    let mut latest = vec![None; run.counters.columns.len()];
    let (mut columns, mut rows) = (BTreeSet::new(), Vec::new());
    for (at, row) in run.dispatches.numbered() {
        let mut differs = false;
        run.counters.read_dispatch(&row, |column, cell| {
            if latest[column].replace((at, cell)).is_some_and(|old| old.0 == at && old.1 != cell) {
                columns.insert(column);
                differs = true;
            }
        });
        rows.extend(differs.then_some(at));
    }
    let names: Vec<_> = columns.into_iter().map(|column| run.counters.name(column)).collect();
    let problem = format!(
        "the passes give different values of {}; the last pass's are kept",
        names.join(", ")
    );
    let warning = warning(run, rows.into_iter().map(|at| run.dispatches.get(at)), &problem);
    run.warnings.extend(warning);
}
