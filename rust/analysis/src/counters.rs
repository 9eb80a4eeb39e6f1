//! The values of each kernel's counters and launch properties, over its dispatches.
//!
//! All values of a long run would not fit in memory as doubles. So the dispatches are read several
//! times, each time for as many kernels, or as many of one kernel's counters, as fit.

use std::ops::Range;

use foldhash::HashMap;
use rocprof_model::{IndexMap, Run};

use crate::durations::plain_name;
use crate::statistics::mean;

/// The properties that describe a kernel's launch, rather than where it ran.
const LAUNCH_PROPERTIES: [&str; 9] =
    ["grd", "wgr", "lds", "scr", "vgpr", "arch_vgpr", "accum_vgpr", "sgpr", "wave_size"];
/// About this many values are held at once.
const MAX_VALUES: usize = 12 << 20;

/// A counter or launch property of one kernel.
#[derive(Debug)]
pub struct Series<'a> {
    /// Its name.
    pub name: &'a str,
    /// Whether it is a launch property. Otherwise it is a counter.
    pub is_property: bool,
    /// Its finite values, process after process. There is at least one.
    pub values: Vec<f64>,
}

impl Series<'_> {
    /// The mean, the least and the greatest value.
    pub fn mean_min_max(&self) -> [f64; 3] {
        let [min, max] =
            [f64::min, f64::max].map(|pick| self.values.iter().copied().fold(self.values[0], pick));
        // The mean of equal values could come out a little different from them.
        [if min == max { min } else { mean(&self.values) }, min, max]
    }
}

/// For each of the kernels with these plain names, calls `each` on every series that all the runs
/// have. Returns the results by kernel, in the order in which the first run has the series.
pub fn map_series<'a, T, const N: usize>(
    runs: [&'a Run; N],
    kernels: &[&str],
    each: impl Fn([&Series<'a>; N]) -> T,
) -> Vec<Vec<T>> {
    let names: Vec<_> = kernels.iter().map(|&name| [name; N]).collect();
    map_renamed_series(runs, &names, each)
}

/// As [`map_series`], for kernels that have a name of their own in each run.
pub fn map_renamed_series<'a, T, const N: usize>(
    runs: [&'a Run; N],
    kernels: &[[&str; N]],
    each: impl Fn([&Series<'a>; N]) -> T,
) -> Vec<Vec<T>> {
    map_in_batches(runs, kernels, each, MAX_VALUES)
}

fn map_in_batches<'a, T, const N: usize>(
    runs: [&'a Run; N],
    kernels: &[[&str; N]],
    each: impl Fn([&Series<'a>; N]) -> T,
    max_values: usize,
) -> Vec<Vec<T>> {
    let places = |run: usize| kernels.iter().map(|names| names[run]).zip(0..).collect();
    let first = &runs[0].counters;
    let columns: HashMap<_, _> =
        (0..first.columns.len()).map(|at| (first.full_name(at), at)).collect();
    let readers: [_; N] = std::array::from_fn(|at| Reader::new(runs[at], &places(at), &columns));
    let mut sizes = vec![0; kernels.len()];
    readers.iter().for_each(|reader| reader.add_sizes(&mut sizes));

    let (mut results, mut start) = (Vec::new(), 0);
    while start < kernels.len() {
        let (mut end, mut size) = (start + 1, sizes[start]);
        while sizes.get(end).is_some_and(|next| size + next <= max_values) {
            (end, size) = (end + 1, size + sizes[end]);
        }
        let mut batch: Vec<_> = (start..end).map(|_| Vec::new()).collect();
        let parts = size.div_ceil(max_values).min(columns.len());
        for part in 0..parts {
            let read =
                readers.each_ref().map(|reader| reader.read(start..end, |at| at % parts == part));
            for (kernel, results) in batch.iter_mut().enumerate() {
                for (column, (order, _)) in &read[0][kernel] {
                    if read.iter().all(|run| run[kernel].contains_key(column)) {
                        results.push((
                            *order,
                            each(read.each_ref().map(|run| &run[kernel][column].1)),
                        ));
                    }
                }
            }
        }
        results.extend(batch.into_iter().map(|mut results| {
            results.sort_by_key(|&(order, _)| order);
            results.into_iter().map(|(_, result)| result).collect()
        }));
        start = end;
    }
    results
}

/// Reads one run's values.
struct Reader<'a> {
    run: &'a Run,
    /// The index among the wanted kernels of each of the run's names.
    kernels: Vec<Option<usize>>,
    /// The first run's number for each of the run's counters and launch properties.
    columns: Vec<Option<usize>>,
    /// Each process's dispatches, in order of rank.
    processes: Vec<Range<u32>>,
}

impl<'a> Reader<'a> {
    fn new(run: &'a Run, kernels: &HashMap<&str, usize>, columns: &HashMap<&str, usize>) -> Self {
        let column = |(at, (name, column)): (usize, (&String, &rocprof_model::Column))| {
            let is_wanted = !column.is_property || LAUNCH_PROPERTIES.contains(&name.as_str());
            columns.get(run.counters.full_name(at)).copied().filter(|_| is_wanted)
        };
        let mut processes = run.dispatches.runs_by(|dispatch| dispatch.process);
        processes.sort_by_key(|rows| run.process(run.dispatches.get(rows.start).process).order());
        Self {
            run,
            kernels: run.names.iter().map(|name| kernels.get(plain_name(name)).copied()).collect(),
            columns: run.counters.columns.iter().enumerate().map(column).collect(),
            processes,
        }
    }

    /// Adds the most values that each kernel can have.
    fn add_sizes(&self, sizes: &mut [usize]) {
        let width = self.columns.iter().flatten().count();
        for dispatch in self.run.dispatches.iter() {
            self.kernels[dispatch.name.0 as usize].into_iter().for_each(|at| sizes[at] += width);
        }
    }

    /// For each kernel, its series by the first run's column. Each comes with a number that orders
    /// the series as they first appeared.
    fn read(
        &self,
        kernels: Range<usize>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<IndexMap<usize, (u64, Series<'a>)>> {
        let (table, mut cells) = (&self.run.counters, 0);
        let columns: Vec<_> =
            self.columns.iter().map(|at| at.filter(|&at| is_wanted(at))).collect();
        let mut all: Vec<_> = kernels.clone().map(|_| IndexMap::default()).collect();
        for dispatch in
            self.processes.iter().flat_map(|rows| self.run.dispatches.range(rows.clone()))
        {
            let kernel = self.kernels[dispatch.name.0 as usize];
            let Some(kernel) = kernel.filter(|at| kernels.contains(at)) else { continue };
            table.read_dispatch(&dispatch, |column, cell| {
                cells += 1;
                let Some(shared) = columns[column] else { return };
                let Some(value) = cell.number() else { return };
                let (_, series) = all[kernel - kernels.start].entry(shared).or_insert_with(|| {
                    let (name, is_property) =
                        (table.full_name(column), table.columns[column].is_property);
                    (cells, Series { name, is_property, values: Vec::new() })
                });
                series.values.push(value);
            });
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use rocprof_model::{Builder, Cell, Kernel, Operation, RowBatch, Span, Work};

    use super::*;

    fn run(columns: &[&str]) -> Run {
        let mut builder = Builder::default();
        let source = builder.source("test".into(), None);
        let process = builder.process(source, 1, 0);
        let columns: Vec<_> =
            columns.iter().map(|name| builder.counters.column(name, false)).collect();
        for (value, name) in (0..).zip(["a.kd", "b", "a", "a", "c"]) {
            let mut batch = RowBatch::default();
            (0..columns.len()).for_each(|at| batch.push(at, Cell::Integer(10 * at as u64 + value)));
            batch.end_row();
            let counters = Some(builder.counters.append(&batch, &columns));
            let (work, name) =
                (Work::Kernel(Kernel { counters, ..Kernel::default() }), builder.name(name));
            builder.dispatches.push(Operation::new(work, name, process, Span::default()));
        }
        builder.finish()
    }

    #[test]
    fn the_results_do_not_depend_on_how_much_is_held_at_once() {
        let runs = [run(&["X", "Y", "Z", "W"]), run(&["Z", "V", "X", "Y"])];
        let text =
            |[old, new]: [&Series; 2]| format!("{} {:?} {:?}", old.name, old.values, new.values);
        let a = [
            "X [0.0, 2.0, 3.0] [20.0, 22.0, 23.0]",
            "Y [10.0, 12.0, 13.0] [30.0, 32.0, 33.0]",
            "Z [20.0, 22.0, 23.0] [0.0, 2.0, 3.0]",
        ];
        let b = ["X [1.0] [21.0]", "Y [11.0] [31.0]", "Z [21.0] [1.0]"];
        for max_values in [1, 11, 21, 1000] {
            let results = map_in_batches(
                runs.each_ref(),
                &[["b"; 2], ["none"; 2], ["a"; 2]],
                text,
                max_values,
            );
            assert_eq!(results, [&b[..], &[], &a], "{max_values}");
        }
    }
}
