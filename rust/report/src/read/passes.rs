//! Joins the passes of a counter run: first their processes, then those processes' dispatches.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rocprof_text::shorten;

use super::layout::Layout;
use super::sources::Joining;
use super::timing;
use crate::Run;
use crate::cells::RowPlace;
use crate::model::{Dispatch, ProcessId};

/// What shows which pass a folder belongs to, or what a pass's folders show together.
#[derive(Default)]
struct Signs {
    /// `None` if there are no dispatches.
    counters: Option<BTreeSet<u32>>,
    is_timed: bool,
    is_traced: bool,
    ranks: BTreeSet<u32>,
    /// The `N` of a folder `input<N>*`, by the folder whose passes are numbered so.
    inputs: HashMap<PathBuf, u64>,
}

impl Signs {
    fn is_other_input(&self, folder: &Self) -> bool {
        folder.inputs.iter().any(|(parent, n)| self.inputs.get(parent).is_some_and(|own| own != n))
    }

    fn is_same_input_of_other_ranks(&self, folder: &Self) -> bool {
        let is_same = |(parent, n)| self.inputs.get(parent) == Some(n);
        folder.inputs.iter().any(is_same) && self.has_other_ranks(folder)
    }

    fn has_only_times(&self) -> bool {
        self.is_timed && self.counters.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// A killed process lacks some counters, but a run for times alone is a pass.
    fn has_nested_counters(&self, folder: &Self) -> bool {
        let (Some(own), Some(other)) = (&self.counters, &folder.counters) else { return true };
        let only_times = self.has_only_times() || folder.has_only_times();
        !only_times && (own.is_subset(other) || other.is_subset(own))
    }

    fn has_other_ranks(&self, folder: &Self) -> bool {
        !self.ranks.is_empty() && !folder.ranks.is_empty() && self.ranks.is_disjoint(&folder.ranks)
    }
}

/// The pass of each folder.
pub fn number(
    run: &mut Run,
    layouts: &[Layout],
    counters: &[Option<BTreeSet<u32>>],
    traced_folders: &BTreeSet<u32>,
    joining: Joining,
) -> Vec<usize> {
    match joining {
        Joining::EachIsAPass => return (0..counters.len()).collect(),
        Joining::OnePass => return vec![0; counters.len()],
        Joining::ByCounters => {}
    }
    let mut folders: Vec<_> = (counters.iter().zip(layouts))
        .map(|(counters, layout)| Signs {
            counters: counters.clone(),
            inputs: layout.input.iter().cloned().collect(),
            ranks: layout.rank.into_iter().collect(),
            ..Signs::default()
        })
        .collect();
    traced_folders.iter().for_each(|&folder| folders[folder as usize].is_traced = true);
    for (id, process) in (0..).zip(run.processes.keys()) {
        folders[process.folder as usize].ranks.extend(run.rank(id));
    }
    for rows in run.dispatches.rows.chunk_by(|a, b| a.process == b.process) {
        let folder = run.process(rows[0].process).0.folder as usize;
        folders[folder].is_timed |= rows.iter().any(|row| row.is_timed);
    }

    let (mut passes, mut numbers) = (Vec::<Signs>::new(), Vec::new());
    for (folder, path) in folders.into_iter().zip(&run.folders) {
        let find = |fits: fn(&Signs, &Signs) -> bool| {
            passes.iter().position(|pass| !pass.is_other_input(&folder) && fits(pass, &folder))
        };
        let number = find(Signs::is_same_input_of_other_ranks)
            .or_else(|| {
                find(|pass, folder| folder.counters.is_some() && pass.counters == folder.counters)
            })
            .or_else(|| find(Signs::has_nested_counters))
            .or_else(|| find(Signs::has_other_ranks));
        numbers.push(number.unwrap_or(passes.len()));
        let Some(pass) = number.map(|number| &mut passes[number]) else {
            passes.push(folder);
            continue;
        };
        if let Some(counters) = folder.counters {
            if pass.counters.as_ref().is_some_and(|known| *known != counters) {
                run.warnings.push(format!(
                    "{}: taken as further processes, not as a pass, though its counters are not \
                     those of the earlier folders; missing ones are left as None",
                    path.display()
                ));
            }
            pass.counters.get_or_insert_default().extend(counters);
        }
        pass.is_timed |= folder.is_timed;
        pass.is_traced |= folder.is_traced;
        pass.ranks.extend(folder.ranks);
        pass.inputs.extend(folder.inputs);
    }
    let order = order(&passes);
    let place = |number| order.iter().position(|&pass| pass == number).unwrap_or(number);
    numbers.into_iter().map(place).collect()
}

/// Only the first pass's traces are read, and it gives the rows their times. So among separate
/// runs a traced one comes first, and then one for times alone. One run's passes keep their order.
fn order(passes: &[Signs]) -> Vec<usize> {
    let mut order: Vec<_> = (0..passes.len()).collect();
    let mut parents = foldhash::HashSet::default();
    if passes.iter().flat_map(|pass| pass.inputs.keys()).all(|parent| parents.insert(parent)) {
        order.sort_by_key(|&at| (!passes[at].is_traced, !passes[at].has_only_times()));
    }
    order
}

/// Reports counters for which the joined passes gave one row different values.
pub fn check_repeats(run: &mut Run, counters: &[Option<BTreeSet<u32>>], pass_of_folder: &[usize]) {
    // Reading every row again is slow, and most runs repeat no counter.
    let mut first_pass = HashMap::default();
    let any_repeat = counters.iter().zip(pass_of_folder).any(|(set, pass)| {
        set.iter().flatten().any(|column| *first_pass.entry(column).or_insert(pass) != pass)
    });
    if !any_repeat {
        return;
    }
    let table = &run.dispatches;
    let mut latest = vec![None; table.columns.len()];
    let (mut columns, mut rows) = (BTreeSet::new(), Vec::new());
    for (at, row) in table.rows.iter().enumerate() {
        let mut differs = false;
        table.read_row(at, |column, cell| {
            if latest[column].replace((at, cell)).is_some_and(|old| old.0 == at && old.1 != cell) {
                columns.insert(column);
                differs = true;
            }
        });
        rows.extend(differs.then_some(*row));
    }
    let names: Vec<_> = columns.into_iter().map(|column| &*table.columns[column]).collect();
    let problem = format!(
        "the passes give different values of {}; the last pass's are kept",
        names.join(", ")
    );
    warn(run, rows.iter(), &problem);
}

/// Leaves one row for each process and dispatch, in that order, with the counters of all passes.
/// With `is_traced`, the first pass has a trace, with which only its own times agree.
pub fn join(run: &mut Run, pass_of_folder: &[usize], is_traced: bool) {
    let mut rows = std::mem::take(&mut run.dispatches.rows);
    let keys: Vec<_> = run
        .processes
        .keys()
        .map(|&process| (pass_of_folder[process.folder as usize], process))
        .collect();
    let mut sorted = keys.clone();
    sorted.sort();
    let order: Vec<_> =
        keys.iter().map(|key| sorted.partition_point(|other| other < key)).collect();
    let sort_key = |row: &Dispatch| (order[row.process as usize], row.index, row.place);
    rows.sort_unstable_by_key(sort_key);

    rows.chunk_by_mut(|a, b| a.process == b.process).for_each(timing::check_dispatches);

    let mut passes = Vec::new();
    for pass in rows.chunk_by(|a, b| keys[a.process as usize].0 == keys[b.process as usize].0) {
        pass.chunk_by(|a, b| a.process == b.process).for_each(|process| check(run, process));
        passes.push(pass);
    }
    if passes.len() < 2 {
        timing::report(run, rows.iter());
        run.dispatches.any_timed = rows.iter().any(|row| row.is_timed);
        run.dispatches.rows = rows;
        return;
    }
    let keeps_first = is_traced && passes[0].iter().any(Dispatch::is_measured);
    let best = if keeps_first { 0 } else { timing::best_pass(&passes) };
    let mut rows = passes[0].to_vec();
    for pass in &passes[1..] {
        let (mut places, unmatched) = match_pass(run, &rows, pass);
        if !rows.iter().any(|row| row.is_timed) {
            adopt_times(&mut rows, &places, pass);
        }
        if !unmatched.is_empty() {
            rows.extend(unmatched);
            places.resize(rows.len(), None);
        }
        run.dispatches.later_passes.push(places);
        if !rows.is_sorted_by_key(sort_key) {
            let mut moves: Vec<_> = (0..rows.len()).collect();
            moves.sort_by_key(|&row| sort_key(&rows[row]));
            rows = moves.iter().map(|&row| rows[row]).collect();
            for places in &mut run.dispatches.later_passes {
                *places = moves.iter().map(|&row| places.get(row).copied().flatten()).collect();
            }
        }
    }
    run.dispatches.any_timed = rows.iter().any(|row| row.is_timed);
    run.dispatches.rows = rows;
    timing::measure_by(run, best, passes[best]);
}

/// A run may take its times in a pass of their own, which counters do not slow.
fn adopt_times(rows: &mut [Dispatch], places: &[Option<RowPlace>], pass: &[Dispatch]) {
    let timed = pass.iter().filter(|row| row.is_timed);
    let times: HashMap<_, _> = timed.map(|row| (row.place, row)).collect();
    for (row, place) in rows.iter_mut().zip(places) {
        if let Some(timed) = place.and_then(|place| times.get(&place)) {
            *row = row.timed_as(timed);
        }
    }
}

fn describe(run: &Run, row: &Dispatch) -> String {
    let name = shorten(&run.names[row.name], 60);
    format!("dispatch {} ({name})", row.index)
}

fn origin(run: &Run, process: ProcessId) -> String {
    let process = run.process(process).0;
    format!("{}: pid {}", run.folders[process.folder as usize].display(), process.pid)
}

/// Warns about some of a process's rows, and names the first.
pub fn warn<'a>(run: &mut Run, mut rows: impl Iterator<Item = &'a Dispatch>, problem: &str) {
    if let Some(first) = rows.next() {
        let (origin, first, count) =
            (origin(run, first.process), describe(run, first), rows.count());
        let others = if count > 0 { format!(" and {count} more") } else { String::new() };
        run.warnings.push(format!("{origin}: {first}{others}: {problem}"));
    }
}

/// Reports records that a cut between two lines, or a second copy of a file, would leave.
fn check(run: &mut Run, rows: &[Dispatch]) {
    let repeated =
        rows.windows(2).filter(|pair| pair[0].index == pair[1].index).map(|pair| &pair[1]);
    warn(
        run,
        repeated,
        "the index is used again, as by another process with this pid; all are kept",
    );
    let mut most = HashMap::default();
    for run_of_rows in rows.chunk_by(|a, b| (a.gpu, a.counters) == (b.gpu, b.counters)) {
        let most = most.entry(run_of_rows[0].gpu).or_insert(0);
        *most = run_of_rows[0].counters.max(*most);
    }
    let short = rows.iter().filter(|row| row.counters < most[&row.gpu]);
    warn(run, short, "fewer counters than other dispatches have");
    if rows.iter().any(|row| row.is_timed) {
        warn(
            run,
            rows.iter().filter(|row| !row.is_timed),
            "no times, though other dispatches have",
        );
    }
}

fn processes(rows: &[Dispatch]) -> Vec<Range<usize>> {
    let mut end = 0;
    let lengths = rows.chunk_by(|a, b| a.process == b.process).map(<[_]>::len);
    lengths.map(|length| (end += length, end - length..end).1).collect()
}

/// Pairs each unpaired item of `later` with the first unpaired one of `earlier` that has its key.
/// Gives how many had a choice.
fn pair_by<K: Hash + Eq>(
    partners: &mut [Option<usize>],
    earlier: impl Iterator<Item = Option<K>>,
    later: impl Iterator<Item = Option<K>>,
) -> usize {
    let taken: foldhash::HashSet<_> = partners.iter().flatten().copied().collect();
    let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::default();
    for (at, key) in earlier.enumerate().filter(|(at, _)| !taken.contains(at)) {
        key.into_iter().for_each(|key| waiting.entry(key).or_default().push_back(at));
    }
    let mut choices = 0;
    for (partner, key) in partners.iter_mut().zip(later).filter(|(partner, _)| partner.is_none()) {
        if let Some(queue) = key.and_then(|key| waiting.get_mut(&key)) {
            choices += usize::from(queue.len() > 1);
            *partner = queue.pop_front();
        }
    }
    choices
}

/// Pids change from pass to pass, so processes are known by their rank, or else by their work.
fn match_processes(
    run: &mut Run,
    earlier: &[&[Dispatch]],
    later: &[&[Dispatch]],
) -> Vec<Option<usize>> {
    let rank = |rows: &[Dispatch]| run.rank(rows[0].process);
    let work = |rows: &[Dispatch], with_gpus: bool| {
        let hash = |row: &Dispatch| {
            FixedState::default().hash_one((row.name, row.grid, with_gpus.then_some(row.gpu)))
        };
        rows.iter().map(hash).fold(0, u64::wrapping_add)
    };
    let gpus = |rows: &[Dispatch]| rows.iter().map(|row| row.gpu).min().map_or(0, u64::from);
    type Likeness<'a> = &'a dyn Fn(&[Dispatch]) -> u64;
    let likenesses: [Likeness; 4] =
        [&|rows| work(rows, true), &|rows| work(rows, false), &gpus, &|_| 0];

    let mut partners = vec![None; later.len()];
    let mut guesses = 0;
    let all_ranked = earlier.iter().chain(later).all(|rows| rank(rows).is_some());
    for likeness in likenesses {
        let key = |rows: &&[Dispatch]| Some((rank(rows).filter(|_| all_ranked), likeness(rows)));
        guesses += pair_by(&mut partners, earlier.iter().map(key), later.iter().map(key));
    }
    if guesses > 0 {
        let folder = &run.folders[run.process(later[0][0].process).0.folder as usize];
        run.warnings.push(format!(
            "{}: neither rank, GPU nor kernels tell some processes apart; \
             they are matched to the earlier passes' in order of pid",
            folder.display()
        ));
    }
    partners
}

/// For each later dispatch, the earlier one that is the same occurrence of its kernel.
fn match_dispatches(earlier: &[Dispatch], later: &[Dispatch]) -> Vec<Option<usize>> {
    let gpus = |rows: &[Dispatch]| rows.iter().map(|row| row.gpu).collect::<BTreeSet<_>>();
    let same_gpus = !gpus(earlier).is_disjoint(&gpus(later));
    let kernel = |row: &Dispatch| Some((row.name, same_gpus.then_some(row.gpu)));

    // While the indexes agree they are the better guide: a lost record shifts the occurrences.
    let mut ahead = earlier.iter().enumerate().peekable();
    let mut agree = true;
    let mut partners: Vec<_> = (later.iter())
        .map(|row| {
            while ahead.next_if(|(_, other)| other.index < row.index).is_some() {}
            let (at, other) = ahead.next_if(|(_, other)| other.index == row.index)?;
            agree &= kernel(other) == kernel(row);
            Some(at)
        })
        .collect();
    if !agree || partners.iter().all(Option::is_none) {
        partners.fill(None);
        pair_by(&mut partners, earlier.iter().map(kernel), later.iter().map(kernel));
    }
    partners
}

/// Where each of `rows` has its counters of this pass, and the pass's rows that match none.
fn match_pass(
    run: &mut Run,
    rows: &[Dispatch],
    pass: &[Dispatch],
) -> (Vec<Option<RowPlace>>, Vec<Dispatch>) {
    let ranges = processes(rows);
    let earlier: Vec<_> = ranges.iter().map(|range| &rows[range.clone()]).collect();
    let later: Vec<_> = processes(pass).into_iter().map(|range| &pass[range]).collect();
    let (mut places, mut unmatched) = (vec![None; rows.len()], Vec::new());
    let own_rows = "pass mismatch: not in the earlier passes; kept as rows of their own";
    for (later, partner) in later.iter().zip(match_processes(run, &earlier, &later)) {
        let Some(partner) = partner else {
            warn(run, later.iter(), own_rows);
            unmatched.extend_from_slice(later);
            continue;
        };
        let (earlier, places) = (earlier[partner], &mut places[ranges[partner].clone()]);
        let partners = match_dispatches(earlier, later);
        let pairs = || later.iter().zip(&partners).filter_map(|(row, at)| Some((row, (*at)?)));
        pairs().for_each(|(row, at)| places[at] = Some(row.place));

        let differing = |differs: fn(&Dispatch, &Dispatch) -> bool| {
            pairs().filter(move |&(row, at)| differs(row, &earlier[at])).map(|(row, _)| row)
        };
        let reordered =
            "pass mismatch: in another order than before; matched by kernel and occurrence";
        warn(run, differing(|a, b| a.index != b.index), reordered);
        let resized = "pass mismatch: another grid size than before; the row has the earlier one";
        warn(run, differing(|a, b| a.grid != b.grid), resized);
        let moved = "pass mismatch: on another GPU than before; the row has the earlier one";
        warn(run, differing(|a, b| a.gpu != b.gpu), moved);
        let alone = later.iter().zip(&partners).filter(|(_, at)| at.is_none()).map(|(row, _)| row);
        warn(run, alone.clone(), own_rows);
        unmatched.extend(alone.map(|row| Dispatch { process: earlier[0].process, ..*row }));
    }
    let folder = run.folders[run.process(pass[0].process).0.folder as usize].display();
    let missing = format!("pass mismatch: not in {folder}, whose counters are left as None");
    for range in ranges {
        warn(run, range.filter(|&row| places[row].is_none()).map(|row| &rows[row]), &missing);
    }
    (places, unmatched)
}
