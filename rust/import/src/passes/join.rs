//! Leaves one row for each process and dispatch, with the counters of all passes and the times of
//! the best one.

use std::ops::Range;

use rocprof_model::{Kernel, Operation, Run, Table, Timing, Work, sort_by_key, timing};

use super::checks;
use super::matching::{Matcher, Row};

/// Replaces the dispatches as they were read with the joined ones, in order of process and index.
/// With `is_traced`, the first pass has a trace, which agrees only with that pass's times.
pub fn join(run: &mut Run, is_traced: bool) {
    let mut order: Vec<_> = (0..run.processes.len() as u32).collect();
    order.sort_by_key(|&id| (run.source_of(id).pass, run.process(id).key()));
    let mut places = vec![0; order.len()];
    (0_u32..).zip(order).for_each(|(place, id)| places[id as usize] = place);
    let key = |row: Operation| (places[row.process as usize], row.kernel().index);

    let mut read = std::mem::take(&mut run.dispatches);
    if !read.iter().is_sorted_by_key(key) {
        let mut rows: Vec<_> = (0..read.len()).collect();
        sort_by_key(&mut rows, |row| key(read.get(row)));
        read = rows.into_iter().map(|row| read.get(row)).collect();
    }
    let any_misfit = timing::check(&mut read);
    let processes = read.runs_by(|row| row.process);
    for rows in &processes {
        let warnings = checks::of_process(run, read.range(rows.clone()));
        run.warnings.extend(warnings.into_iter().flatten());
    }
    let pass_of = |rows: &Range<u32>| run.source_of(read.get(rows.start).process).pass;
    let passes = processes.chunk_by(|a, b| pass_of(a) == pass_of(b));
    let passes: Vec<_> = passes.map(|pass| pass[0].start..pass[pass.len() - 1].end).collect();
    if passes.len() < 2 {
        let warnings = any_misfit.then(|| checks::of_times(run, read.iter()));
        run.warnings.extend(warnings.into_iter().flatten().flatten());
        run.dispatches = read;
        return;
    }

    let keeps_first = is_traced && read.range(passes[0].clone()).any(|row| row.is_measured());
    let best = if keeps_first { 0 } else { best_pass(&read, &passes) };
    let mut joined =
        Joined { read: &read, rows: Row::all(&read, passes[0].clone()), later: vec![] };
    for pass in &passes[1..] {
        joined.add_pass(run, pass.clone(), |row| (key(row.identity(&read)), row.first));
    }
    joined.finish(run, best, passes[best].clone());
}

/// Counters slow kernels down, so a pass without any is preferred.
fn best_pass(read: &Table<Operation>, passes: &[Range<u32>]) -> usize {
    let merit = |pass: &Range<u32>| {
        let rows = || read.range(pass.clone());
        let holds_for_most =
            |holds: fn(&Operation) -> bool| 2 * rows().filter(holds).count() > pass.len();
        [
            holds_for_most(Operation::is_measured),
            rows().any(|row| row.is_timed()),
            rows().all(|row| row.kernel().counter_count == 0),
            holds_for_most(|row| row.latency().is_some()),
        ]
    };
    (0..passes.len()).rev().max_by_key(|&pass| merit(&passes[pass])).unwrap_or(0)
}

/// A dispatch with the times that another pass took of it.
fn timed_as(row: Operation, other: Operation) -> Operation {
    let Kernel { completed, counter_count, .. } = other.kernel();
    let work = Work::Kernel(Kernel { completed, counter_count, ..row.kernel() });
    Operation { work, span: other.span, timing: other.timing, launched: other.launched, ..row }
}

struct Joined<'a> {
    /// The rows of all passes, to which the other fields refer.
    read: &'a Table<Operation>,
    rows: Vec<Row>,
    /// For each later pass, its row of each dispatch. Dispatches that came later still have none.
    later: Vec<Vec<Option<u32>>>,
}

impl Joined<'_> {
    fn add_pass<K: Ord>(&mut self, run: &mut Run, pass: Range<u32>, key: impl Fn(Row) -> K) {
        let mut matcher = Matcher { run, read: self.read, warnings: Vec::new() };
        let (matches, unmatched) = matcher.match_pass(&self.rows, &Row::all(self.read, pass));
        let warnings = matcher.warnings;
        run.warnings.extend(warnings);
        // A run may take its times in a pass of their own, which counters do not slow.
        let is_timed = |&row: &u32| self.read.get(row).is_timed();
        if !self.rows.iter().any(|row| is_timed(&row.timed)) {
            for (row, other) in self.rows.iter_mut().zip(&matches) {
                row.timed = other.filter(is_timed).unwrap_or(row.timed);
            }
        }
        self.later.push(matches);
        if unmatched.is_empty() {
            return;
        }
        self.rows.extend(unmatched);
        let mut order: Vec<_> = (0..self.rows.len() as u32).collect();
        sort_by_key(&mut order, |at| key(self.rows[at as usize]));
        self.rows = order.iter().map(|&at| self.rows[at as usize]).collect();
        for matches in &mut self.later {
            *matches = order.iter().map(|&at| *matches.get(at as usize)?).collect();
        }
    }

    /// `best` is the number of the pass whose times are used, and `best_rows` are its rows.
    fn finish(self, run: &mut Run, best: usize, best_rows: Range<u32>) {
        let read = self.read;
        let matched = |pass: &Vec<Option<u32>>, at: usize| Some(read.get((*pass.get(at)?)?));
        let (mut differs, mut impossible) = (false, Vec::new());
        for (at, row) in self.rows.iter().enumerate() {
            let mut dispatch = timed_as(row.identity(read), read.get(row.timed));
            let later = self.later.iter().filter_map(|pass| matched(pass, at)?.kernel().counters);
            if let Work::Kernel(Kernel { counters: Some(first), .. }) = &mut dispatch.work {
                *first = run.counters.join(*first, later);
            }
            if let Some(other) = best.checked_sub(1).and_then(|pass| matched(&self.later[pass], at))
            {
                let retimed = timed_as(dispatch, other);
                differs |= Operation { timing: dispatch.timing, ..retimed } != dispatch;
                dispatch = retimed;
            } else if !best_rows.contains(&row.first) {
                // It ran in another run of the program, at a time that means nothing in this one.
                match dispatch.timing {
                    Timing::Consistent | Timing::Shifted => dispatch.timing = Timing::OtherPass,
                    Timing::Impossible => impossible.push(at as u32),
                    _ => {}
                }
            }
            run.dispatches.push(dispatch);
        }
        let rows = run.dispatches.iter().zip(&self.rows);
        run.first_pass =
            differs.then(|| rows.map(|(best, row)| timed_as(best, read.get(row.timed))).collect());
        let others = impossible.iter().map(|&at| run.dispatches.get(at));
        let warnings = checks::of_times(run, read.range(best_rows).chain(others));
        run.warnings.extend(warnings.into_iter().flatten());
    }
}
