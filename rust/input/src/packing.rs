//! Packs items into as few bins as possible. Items in one bin share the needs that they have in
//! common.
//!
//! The problem is NP-hard. This is iterated greedy packing: first fit over the items taken bin by
//! bin never needs more bins than before, so reordering the bins and packing again only improves.
//! It stops at a lower bound, or after an amount of work that does not depend on the clock.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

/// Limits how many needs the search examines, which takes a few tenths of a second.
const MAX_WORK: usize = 30_000_000;
/// Ends the search when there are few items.
const MAX_ROUNDS: usize = 2000;

/// Items, each of which has needs. A need takes one unit of its resource, once in a bin.
pub struct Packing {
    /// Each item's needs, without repeats.
    items: Vec<Vec<usize>>,
    /// Each need's resource.
    resources: Vec<usize>,
    /// Each resource's units in one bin.
    limits: Vec<u32>,
}

struct Bin {
    items: Vec<usize>,
    /// Whether the bin already has each need.
    is_met: Vec<bool>,
    /// The units in use of each resource.
    used: Vec<u32>,
}

impl Packing {
    /// Each item is a list of `(resource, the resource's limit, name of the need)`.
    pub fn new<'a, R: Eq + Hash>(items: impl Iterator<Item = Vec<(R, u32, &'a str)>>) -> Self {
        let mut packing = Self { items: vec![], resources: vec![], limits: vec![] };
        let (mut resources, mut needs) = (HashMap::new(), HashMap::new());
        for item in items {
            let mut numbers = Vec::new();
            for (resource, limit, name) in item {
                let resource = *resources.entry(resource).or_insert_with(|| {
                    packing.limits.push(limit);
                    packing.limits.len() - 1
                });
                numbers.push(*needs.entry((resource, name)).or_insert_with(|| {
                    packing.resources.push(resource);
                    packing.resources.len() - 1
                }));
            }
            numbers.sort_unstable();
            numbers.dedup();
            packing.items.push(numbers);
        }
        packing
    }

    /// The bins' items, in order, or the first item that does not fit an empty bin.
    pub fn solve(&self) -> Result<Vec<Vec<usize>>, usize> {
        let mut order: Vec<usize> = (0..self.items.len()).collect();
        if let Some(&item) = order.iter().find(|&&item| !self.add(&mut self.bin(), item, &mut 0)) {
            return Err(item);
        }
        let (bound, mut work) = (self.lower_bound(), 0);
        // The given order comes first, since it keeps neighbours together.
        let mut best = self.first_fit(&order, &mut work);
        order.sort_by_key(|&item| Reverse(self.items[item].len()));
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..MAX_ROUNDS {
            if best.len() <= bound || work > MAX_WORK {
                break;
            }
            let mut bins = self.first_fit(&order, &mut work);
            if bins.len() < best.len() {
                best = bins.clone();
            }
            match round % 3 {
                0 => bins.reverse(),
                1 => bins.sort_by_key(Vec::len),
                _ => random.shuffle(&mut bins),
            }
            bins.iter_mut().for_each(|bin| random.shuffle(bin));
            order = bins.concat();
            // A random restart escapes a local optimum.
            if round % 100 == 99 {
                random.shuffle(&mut order);
            }
        }
        best.iter_mut().for_each(|bin| bin.sort_unstable());
        best.sort();
        Ok(best)
    }

    /// The number of bins that the most demanded resource needs by itself.
    fn lower_bound(&self) -> usize {
        let mut wanted = vec![0_usize; self.limits.len()];
        self.resources.iter().for_each(|&resource| wanted[resource] += 1);
        let bins = wanted.iter().zip(&self.limits).map(|(n, &limit)| n.div_ceil(limit.max(1) as _));
        bins.max().unwrap_or(self.items.len().min(1))
    }

    fn first_fit(&self, order: &[usize], work: &mut usize) -> Vec<Vec<usize>> {
        let mut bins: Vec<Bin> = Vec::new();
        for &item in order {
            if !bins.iter_mut().any(|bin| self.add(bin, item, work)) {
                let mut bin = self.bin();
                self.add(&mut bin, item, work);
                bins.push(bin);
            }
        }
        bins.into_iter().map(|bin| bin.items).collect()
    }

    fn bin(&self) -> Bin {
        let (is_met, used) = (vec![false; self.resources.len()], vec![0; self.limits.len()]);
        Bin { items: vec![], is_met, used }
    }

    /// Adds the item if there is room for it.
    fn add(&self, bin: &mut Bin, item: usize, work: &mut usize) -> bool {
        let needs = &self.items[item];
        let overflow = needs.iter().position(|&need| {
            let resource = self.resources[need];
            bin.used[resource] += u32::from(!bin.is_met[need]);
            bin.used[resource] > self.limits[resource]
        });
        *work += overflow.unwrap_or(needs.len()) + 1;
        if let Some(last) = overflow {
            for &need in needs[..=last].iter().filter(|&&need| !bin.is_met[need]) {
                bin.used[self.resources[need]] -= 1;
            }
            return false;
        }
        needs.iter().for_each(|&need| bin.is_met[need] = true);
        bin.items.push(item);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    const NEEDS: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    const LIMIT: usize = 3;

    /// Even and odd needs take different resources.
    fn fits<'a>(items: impl Iterator<Item = &'a BTreeSet<usize>>) -> bool {
        let needs: BTreeSet<_> = items.flatten().collect();
        (0..2).all(|resource| needs.iter().filter(|need| **need % 2 == resource).count() <= LIMIT)
    }

    /// The optimum, by exhaustive search over subsets.
    fn fewest_bins(items: &[BTreeSet<usize>]) -> usize {
        let members = |set: usize| (0..items.len()).filter(move |at| set >> at & 1 == 1);
        let sets = 0..1 << items.len();
        let fitting: Vec<usize> =
            sets.clone().skip(1).filter(|&set| fits(members(set).map(|at| &items[at]))).collect();
        let mut fewest = vec![0];
        for set in sets.skip(1) {
            let bins = fitting.iter().filter(|&&bin| bin & set == bin);
            fewest.push(1 + bins.map(|bin| fewest[set ^ bin]).min().unwrap());
        }
        fewest.pop().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, ..rocprof_test_support::seeded(1000) })]

        #[test]
        fn small_packings_are_the_best_possible(
            items in prop::collection::vec(prop::collection::btree_set(0..12_usize, 1..=LIMIT), 0..10)
        ) {
            let needs = |item: &BTreeSet<usize>| {
                item.iter().map(|&need| (need % 2, LIMIT as u32, NEEDS[need])).collect()
            };
            let packing = Packing::new(items.iter().map(needs));
            let bins = packing.solve().unwrap();
            prop_assert!(bins.iter().all(|bin| fits(bin.iter().map(|&item| &items[item]))));
            let mut placed = bins.concat();
            placed.sort_unstable();
            prop_assert!(placed.into_iter().eq(0..items.len()));
            prop_assert_eq!(bins.len(), fewest_bins(&items));
            prop_assert!(packing.lower_bound() <= bins.len());
        }
    }
}
