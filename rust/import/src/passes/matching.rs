//! Matches a later pass to the earlier ones: first its processes, then their dispatches.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use rocprof_model::{Operation, ProcessId, Run, Table};

use super::checks::warning;

/// A dispatch, by rows of the table that was read.
#[derive(Clone, Copy)]
pub struct Row {
    /// Its row in the first pass that has it.
    pub first: u32,
    /// The row whose times rocprof's own files show.
    pub timed: u32,
    /// Its process in the earliest pass.
    process: ProcessId,
}

impl Row {
    pub fn all(read: &Table<Operation>, rows: Range<u32>) -> Vec<Self> {
        rows.map(|row| Self { first: row, timed: row, process: read.get(row).process }).collect()
    }

    #[inline(always)]
    pub fn identity(self, read: &Table<Operation>) -> Operation {
        Operation { process: self.process, ..read.get(self.first) }
    }
}

/// Pairs each unpaired item of `later` with the first unpaired one of `earlier` that has its key.
/// Returns how many had several to choose from.
fn pair_by<K: Hash + Eq>(
    partners: &mut [Option<u32>],
    earlier: impl Iterator<Item = K>,
    later: impl Iterator<Item = K>,
) -> usize {
    let taken: HashSet<_> = partners.iter().flatten().copied().collect();
    let mut waiting: HashMap<K, VecDeque<u32>> = HashMap::default();
    for (at, key) in (0..).zip(earlier).filter(|(at, _)| !taken.contains(at)) {
        waiting.entry(key).or_default().push_back(at);
    }
    let mut choices = 0;
    for (partner, key) in partners.iter_mut().zip(later).filter(|(partner, _)| partner.is_none()) {
        if let Some(queue) = waiting.get_mut(&key) {
            choices += usize::from(queue.len() > 1);
            *partner = queue.pop_front();
        }
    }
    choices
}

pub struct Matcher<'a> {
    pub run: &'a Run,
    pub read: &'a Table<Operation>,
    pub warnings: Vec<String>,
}

impl<'a> Matcher<'a> {
    #[inline]
    fn dispatches<'r>(&self, rows: &'r [Row]) -> impl Iterator<Item = Operation> + use<'a, 'r> {
        let read = self.read;
        rows.iter().map(
            #[inline(always)]
            |row| row.identity(read),
        )
    }

    fn warn<'r>(&mut self, rows: impl Iterator<Item = &'r Row>, problem: &str) {
        self.warnings.extend(warning(self.run, rows.map(|row| row.identity(self.read)), problem));
    }

    /// Pids change from pass to pass, so processes are known by their rank, or else by their work.
    fn match_processes(&mut self, earlier: &[&[Row]], later: &[&[Row]]) -> Vec<Option<u32>> {
        let rank = |rows: &[Row]| self.run.process(rows[0].process).rank;
        let all_ranked = earlier.iter().chain(later).all(|rows| rank(rows).is_some());
        // The signatures run from the most telling, which is the kernels and their GPUs, to none.
        let signatures = |rows: &&[Row]| {
            let hasher = FixedState::default();
            let mut signatures = [0, 0, u64::MAX, 0];
            for row in self.dispatches(rows) {
                let kernel = (row.name, row.kernel().grid);
                signatures[0] = hasher.hash_one((kernel, row.gpu)).wrapping_add(signatures[0]);
                signatures[1] = hasher.hash_one(kernel).wrapping_add(signatures[1]);
                signatures[2] = signatures[2].min(row.gpu.unwrap_or(0).into());
            }
            signatures.map(|signature| (rank(rows).filter(|_| all_ranked), signature))
        };
        let keys = [earlier, later].map(|all| all.iter().map(signatures).collect::<Vec<_>>());
        let (mut partners, mut guesses) = (vec![None; later.len()], 0);
        for level in 0..4 {
            let [earlier, later] = keys.each_ref().map(|all| all.iter().map(|keys| keys[level]));
            guesses += pair_by(&mut partners, earlier, later);
        }
        if guesses > 0 {
            self.warnings.push(format!(
                "{}: neither rank, GPU nor kernels tell some processes apart; \
                 they are matched to the earlier passes' in order of pid",
                self.run.source_of(later[0][0].process).path.display()
            ));
        }
        partners
    }

    /// For each later dispatch, the earlier one that is the same occurrence of its kernel.
    fn match_dispatches(&self, earlier: &[Row], later: &[Row]) -> Vec<Option<u32>> {
        let gpus = |rows| {
            let mut gpus = BTreeSet::new();
            gpus.extend(self.dispatches(rows).map(|row| row.gpu));
            gpus
        };
        let same_gpus = !gpus(earlier).is_disjoint(&gpus(later));
        let kernel = |row: Operation| (row.name, row.gpu.filter(|_| same_gpus));
        let keys = |rows| self.dispatches(rows).map(|row| (row.kernel().index, kernel(row)));

        // While the indexes agree they are the better guide: a lost record shifts the occurrences.
        let mut ahead = (0..).zip(keys(earlier)).peekable();
        let mut agree = true;
        let mut partners: Vec<_> = keys(later)
            .map(|(index, kernel)| {
                while ahead.next_if(|(_, other)| other.0 < index).is_some() {}
                let (at, other) = ahead.next_if(|(_, other)| other.0 == index)?;
                agree &= other.1 == kernel;
                Some(at)
            })
            .collect();
        if !agree || partners.iter().all(Option::is_none) {
            partners.fill(None);
            pair_by(&mut partners, keys(earlier).map(|key| key.1), keys(later).map(|key| key.1));
        }
        partners
    }

    /// For each of `rows`, its row in this pass; and the rows of the pass that match none.
    pub fn match_pass(&mut self, rows: &[Row], pass: &[Row]) -> (Vec<Option<u32>>, Vec<Row>) {
        let [earlier, later] = [rows, pass]
            .map(|rows| rows.chunk_by(|a, b| a.process == b.process).collect::<Vec<_>>());
        let mut matches: Vec<_> = earlier.iter().map(|rows| vec![None; rows.len()]).collect();
        let mut unmatched = Vec::new();
        let new_rows = "pass mismatch: not in the earlier passes; kept as rows of their own";
        for (later, partner) in later.iter().zip(self.match_processes(&earlier, &later)) {
            let Some(partner) = partner.map(|partner| partner as usize) else {
                self.warn(later.iter(), new_rows);
                unmatched.extend_from_slice(later);
                continue;
            };
            let (earlier, read) = (earlier[partner], self.read);
            let partners = self.match_dispatches(earlier, later);
            let mut differing = [Vec::new(), Vec::new(), Vec::new()];
            for (row, at) in later.iter().zip(&partners).filter_map(|(row, at)| Some((row, (*at)?)))
            {
                matches[partner][at as usize] = Some(row.first);
                let [new, old] = [row, &earlier[at as usize]].map(|row| {
                    let dispatch = read.get(row.first);
                    [
                        dispatch.kernel().index,
                        dispatch.kernel().grid,
                        dispatch.gpu.unwrap_or(0).into(),
                    ]
                });
                (0..3)
                    .filter(|&field| new[field] != old[field])
                    .for_each(|field| differing[field].push(row));
            }
            let problems = [
                "in another order than before; matched by kernel and occurrence",
                "another grid size than before; the row has the earlier one",
                "on another GPU than before; the row has the earlier one",
            ];
            for (rows, problem) in differing.into_iter().zip(problems) {
                self.warn(rows.into_iter(), &format!("pass mismatch: {problem}"));
            }
            let alone =
                later.iter().zip(&partners).filter(|(_, at)| at.is_none()).map(|(row, _)| row);
            self.warn(alone.clone(), new_rows);
            unmatched.extend(alone.map(|row| Row { process: earlier[0].process, ..*row }));
        }
        let folder = self.run.source_of(pass[0].process).path.display();
        let problem = format!("pass mismatch: not in {folder}, whose counters are left as None");
        for (rows, matches) in earlier.iter().zip(&matches) {
            let missing = rows.iter().zip(matches).filter(|(_, other)| other.is_none());
            self.warn(missing.map(|(row, _)| row), &problem);
        }
        (matches.concat(), unmatched)
    }
}
