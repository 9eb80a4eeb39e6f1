//! Decides which folders are passes, and which hold further processes of a pass.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashMap;
use rocprof_model::Run;

use crate::v1::files::Joining;
use crate::v1::layout::Layout;

/// What shows which pass a folder belongs to, or what a pass's folders show together.
#[derive(Default)]
struct Evidence {
    /// `None` if there are no dispatches.
    counters: Option<BTreeSet<u32>>,
    is_timed: bool,
    is_traced: bool,
    ranks: BTreeSet<u32>,
    /// The `N` of a folder `input<N>*`, by the folder whose passes are numbered so.
    inputs: HashMap<PathBuf, u64>,
}

impl Evidence {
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

    /// A killed process may lack some counters, but a run that took only times is another pass.
    fn has_nested_counters(&self, folder: &Self) -> bool {
        let (Some(own), Some(other)) = (&self.counters, &folder.counters) else { return true };
        let only_times = self.has_only_times() || folder.has_only_times();
        !only_times && (own.is_subset(other) || other.is_subset(own))
    }

    fn has_other_ranks(&self, folder: &Self) -> bool {
        !self.ranks.is_empty() && !folder.ranks.is_empty() && self.ranks.is_disjoint(&folder.ranks)
    }
}

/// Sets the pass of each of the run's sources. `counters` has each one's columns.
pub fn number(
    run: &mut Run,
    layouts: &[Layout],
    counters: &[Option<BTreeSet<u32>>],
    traced_folders: &BTreeSet<u32>,
    joining: Joining,
) {
    match joining {
        Joining::EachIsAPass => {
            return run.sources.iter_mut().zip(0..).for_each(|(source, pass)| source.pass = pass);
        }
        Joining::OnePass => return,
        Joining::ByCounters => {}
    }
    let mut folders: Vec<_> = (counters.iter().zip(layouts))
        .map(|(counters, layout)| Evidence {
            counters: counters.clone(),
            inputs: layout.input.iter().cloned().collect(),
            ranks: layout.rank.into_iter().collect(),
            ..Evidence::default()
        })
        .collect();
    traced_folders.iter().for_each(|&folder| folders[folder as usize].is_traced = true);
    for process in &run.processes {
        folders[process.source as usize].ranks.extend(process.rank);
    }
    if folders.len() > 1 {
        for row in run.dispatches.iter() {
            folders[run.process(row.process).source as usize].is_timed |= row.is_timed();
        }
    }

    let (mut passes, mut numbers) = (Vec::<Evidence>::new(), Vec::new());
    for (folder, source) in folders.into_iter().zip(&run.sources) {
        let find = |fits: fn(&Evidence, &Evidence) -> bool| {
            passes.iter().position(|pass| !pass.is_other_input(&folder) && fits(pass, &folder))
        };
        let number = find(Evidence::is_same_input_of_other_ranks)
            .or_else(|| {
                find(|pass, folder| folder.counters.is_some() && pass.counters == folder.counters)
            })
            .or_else(|| find(Evidence::has_nested_counters))
            .or_else(|| find(Evidence::has_other_ranks));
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
                    source.path.display()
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
    for (source, number) in run.sources.iter_mut().zip(numbers) {
        source.pass = order.iter().position(|&pass| pass == number).unwrap_or(number);
    }
}

/// Only the first pass's traces are read, and it gives the rows their times. So among separate
/// runs a traced one comes first, and then one for times alone. One run's passes keep their order.
fn order(passes: &[Evidence]) -> Vec<usize> {
    let mut order: Vec<_> = (0..passes.len()).collect();
    let mut parents = foldhash::HashSet::default();
    if passes.iter().flat_map(|pass| pass.inputs.keys()).all(|parent| parents.insert(parent)) {
        order.sort_by_key(|&at| (!passes[at].is_traced, !passes[at].has_only_times()));
    }
    order
}
