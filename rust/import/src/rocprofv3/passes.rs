//! Decides which sets are passes of one run, and leaves one row for each dispatch of a set.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rocprof_model::{Builder, IndexMap, Operation, Run, Span, Work};

use super::sets::Set;
use crate::dispatch_rows::{self, DispatchRows, Launch};
use crate::{Error, paths};

/// Merges the rows that one process has for one dispatch. It has several if it traced the kernels
/// and collected counters too, if a spreadsheet sorted the rows, or if passes were joined in a file.
/// The times are those of the trace, or else of the earliest pass, whatever the order of the rows.
pub fn merge_rows(run: &mut Builder) {
    let key = |row: Operation| (row.process, row.kernel().index);
    if run.dispatches.iter().is_sorted_by(|&a, &b| key(a) < key(b)) {
        return;
    }
    let (read, mut merged) = (std::mem::take(&mut run.dispatches), DispatchRows::default());
    let mut order: Vec<_> = read.numbered().map(|(at, row)| (key(row), at)).collect();
    order.sort();
    let has_counters = |row: &Operation| row.kernel().counter_count > 0;
    let are_one = |one: &Operation, next: &Operation| {
        // Traces have no pid, so if several were joined, only the times tell their rows apart.
        let are_apart = !has_counters(next) && next.is_timed() && one.span != next.span;
        one.name == next.name && !are_apart
    };
    for with_one_key in order.chunk_by(|one, next| one.0 == next.0) {
        if let [(_, only)] = with_one_key {
            run.dispatches.push(read.get(*only));
            continue;
        }
        let mut rows: Vec<_> = with_one_key.iter().map(|&(_, at)| read.get(at)).collect();
        rows.sort_by_key(|row| (row.name, !row.is_timed(), has_counters(row), row.span.begin));
        rows.chunk_by(are_one).for_each(|same| add_merged(run, same, &mut merged));
    }
    merged.flush(run);
}

/// Adds the first of a dispatch's rows, with what the others add to it.
fn add_merged(run: &mut Builder, rows: &[Operation], merged: &mut DispatchRows) {
    let (mut dispatch, mut launch) = (rows[0], Launch::default());
    let mut values = IndexMap::<u32, (Span, f64)>::default();
    for row in rows {
        dispatch.stream_number = dispatch.stream_number.or(row.stream_number);
        if let Work::Kernel(kernel) = &mut dispatch.work {
            kernel.shape = kernel.shape.or(row.kernel().shape);
        }
        dispatch_rows::read(&run.counters, row, &mut launch, |column, value| {
            // A counter's instances add up, but another pass's value does not.
            let (span, sum) = values.entry(column).or_insert((row.span, 0.0));
            *sum += if *span == row.span { value } else { 0.0 };
        });
    }
    let durations = values.values().filter_map(|(span, _)| span.duration());
    let has_time_of_counting = dispatch.is_measured() && dispatch.kernel().counter_count > 0;
    let mut durations: Vec<_> = durations.filter(|_| has_time_of_counting).collect();
    durations.sort_unstable();
    if durations.first() != durations.last() {
        // rocprofiler-compute takes this median too.
        let [low, high] = [durations.len() - 1, durations.len()].map(|at| durations[at / 2]);
        run.typical_durations
            .insert((dispatch.process, dispatch.kernel().index), low.midpoint(high));
    }
    let values: Vec<_> = values.into_iter().map(|(column, (_, sum))| (column, sum)).collect();
    merged.add(run, dispatch, launch, &values);
}

/// What one set has collected.
#[derive(Clone, Default)]
struct Collected {
    /// `None` if it has no dispatch.
    counters: Option<BTreeSet<u32>>,
    /// From its first timed dispatch to its last.
    span: Option<Span>,
}

/// Sets each source's pass, and returns its counters. Sets are of one pass if they have the same
/// counters. The first pass gives all times, so it is one without counters if there is such a pass.
pub fn number(run: &mut Run, sets: &[Set]) -> Result<Vec<Option<BTreeSet<u32>>>, Error> {
    if sets.len() == 1 {
        return Ok(vec![None]);
    }
    let mut collected = vec![Collected::default(); sets.len()];
    for row in run.dispatches.iter() {
        let Collected { counters, span } = &mut collected[run.process(row.process).source as usize];
        let counters = counters.get_or_insert_default();
        if counters.len() < row.kernel().counter_count.into() {
            run.counters.read_dispatch(&row, |column, _| {
                counters
                    .extend((!run.counters.columns[column].is_property).then_some(column as u32));
            });
        }
        if row.is_measured() {
            row.span.add_to(span);
        }
    }
    // The value says whether the pass has times.
    let mut passes = IndexMap::<_, bool>::default();
    for (set, own) in sets.iter().zip(&collected) {
        if let Some(counters) = &own.counters {
            *passes.entry((set.pass, counters)).or_default() |= own.span.is_some();
        }
    }
    passes.sort_by_cached_key(|(_, counters), is_timed| (!is_timed, !counters.is_empty()));
    // A set without dispatches, such as a launcher's, belongs to the pass of its folder.
    let mut others = Vec::new();
    for ((source, set), own) in run.sources.iter_mut().zip(sets).zip(&collected) {
        let exact = own.counters.as_ref().and_then(|it| passes.get_index_of(&(set.pass, it)));
        let of_folder = || passes.keys().position(|pass| pass.0 == set.pass);
        source.pass = exact.or_else(of_folder).unwrap_or_else(|| {
            if set.pass.is_none() {
                return 0;
            }
            others.extend((!others.contains(&set.pass)).then_some(set.pass));
            passes.len() + others.iter().position(|&pass| pass == set.pass).unwrap_or(0)
        });
    }
    check_runs(run, sets, &collected)?;
    Ok(collected.into_iter().map(|own| own.counters).collect())
}

/// Refuses one process in two formats, and sets of one pass that have other names and other times.
/// If only their times differ, they may be a script's processes or separate runs, which is reported.
fn check_runs(run: &mut Run, sets: &[Set], collected: &[Collected]) -> Result<(), Error> {
    let mut places: Vec<_> = sets.iter().map(|set| (set.rank, None)).collect();
    for process in &run.processes {
        places[process.source as usize] = (process.rank, process.host.as_deref());
    }
    let (mut by_span, mut by_place, mut warning) = (HashMap::default(), HashMap::default(), None);
    for (at, set) in sets.iter().enumerate() {
        let Some(span) = collected[at].span else { continue };
        let twin: &Set = by_span.entry((span.begin, span.end)).or_insert(set);
        if std::mem::discriminant(&twin.files[0].1) != std::mem::discriminant(&set.files[0].1) {
            let cause =
                format!("it has the same records as {}; name only one", twin.path.display());
            return Err(Error::Unusable(set.path.clone(), cause));
        }
        let folder = set.pid.and_then(|_| paths::folder_of(&set.files[0].0).file_name()?.to_str());
        let place = (run.sources[at].pass, places[at].0, places[at].1.or(folder));
        let (first, all): &mut (&Set, Span) = by_place.entry(place).or_insert((set, span));
        let is_apart = span.end < all.begin || all.end < span.begin;
        if is_apart && !set.is_named && set.label() != first.label() {
            return Err(Error::SeveralRuns(format!(
                "{} and {} are separate runs; name the files of one of them",
                first.path.display(),
                set.path.display()
            )));
        }
        if is_apart || (twin.path != set.path && twin.rank == set.rank) {
            let other = if is_apart { first } else { twin };
            warning.get_or_insert_with(|| crate::error::mixed_runs_warning(&other.path, &set.path));
        }
        *all = all.union(span);
    }
    run.warnings.extend(warning);
    Ok(())
}
