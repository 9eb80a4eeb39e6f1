//! Whether counters fit the GPU's blocks together, and how to split them if they do not.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalogue::{Block, Counter, Event};

/// A block that is asked to count more than it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overflow {
    /// The block.
    pub block: Block,
    /// The most counters asked of one of its instances.
    pub needed: u32,
}

/// The blocks that cannot count all of `counters` at once.
pub fn overflows<'a>(counters: impl IntoIterator<Item = &'a Counter>) -> Vec<Overflow> {
    let events: BTreeSet<&Event> =
        counters.into_iter().flat_map(|counter| &counter.events).collect();
    let mut used = BTreeMap::<&Block, BTreeMap<u32, u32>>::new();
    for event in events {
        *used.entry(&event.block).or_default().entry(event.instance).or_default() += 1;
    }
    let overflow = |(block, instances): (&Block, BTreeMap<u32, u32>)| {
        let needed = instances.into_values().max().filter(|&needed| needed > block.limit)?;
        Some(Overflow { block: block.clone(), needed })
    };
    used.into_iter().filter_map(overflow).collect()
}

/// Passes that each fit, with the counters of each in their given order.
///
/// # Errors
/// The first counter that does not fit even by itself.
pub fn split(counters: &[Counter]) -> Result<Vec<Vec<&Counter>>, &Counter> {
    // SQ_ACCUM_PREV adds up the counter before it, so the two cannot be parted.
    let units = counters.chunk_by(|_, next| next.name.starts_with("SQ_ACCUM_PREV"));
    let mut units: Vec<(usize, &[Counter])> = units.enumerate().collect();
    units.sort_by_key(|(_, unit)| {
        std::cmp::Reverse(unit.iter().map(|c| c.events.len()).sum::<usize>())
    });

    let mut passes: Vec<Pass<'_>> = Vec::new();
    for (position, unit) in units {
        if !passes.iter_mut().any(|pass| pass.add(position, unit)) {
            let mut pass = Pass::default();
            if !pass.add(position, unit) {
                return Err(&unit[0]);
            }
            passes.push(pass);
        }
    }
    passes.sort_by_key(|pass| pass.units.keys().next().copied());
    Ok(passes.into_iter().map(|pass| pass.units.into_values().flatten().collect()).collect())
}

#[derive(Default)]
struct Pass<'a> {
    units: BTreeMap<usize, &'a [Counter]>,
    events: BTreeSet<&'a Event>,
    used: BTreeMap<(&'a Block, u32), u32>,
}

impl<'a> Pass<'a> {
    /// Adds the unit if there is room for it.
    fn add(&mut self, position: usize, unit: &'a [Counter]) -> bool {
        let mut new = BTreeSet::new();
        let mut used = BTreeMap::new();
        for event in unit.iter().flat_map(|counter| &counter.events) {
            if !self.events.contains(event) && new.insert(event) {
                let place = (&event.block, event.instance);
                let count =
                    used.entry(place).or_insert(self.used.get(&place).copied().unwrap_or(0));
                *count += 1;
                if *count > event.block.limit {
                    return false;
                }
            }
        }
        self.events.extend(new);
        self.used.extend(used);
        self.units.insert(position, unit);
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::catalogue::tests::catalogue;

    fn counters(names: &[&str]) -> Vec<Counter> {
        let catalogue = catalogue();
        names.iter().map(|name| catalogue.resolve(name).unwrap()).collect()
    }

    fn split_names(names: &[&str]) -> Result<Vec<String>, String> {
        let line =
            |pass: Vec<&Counter>| pass.iter().map(|c| &*c.name).collect::<Vec<_>>().join(" ");
        let counters = counters(names);
        split(&counters)
            .map(|passes| passes.into_iter().map(line).collect())
            .map_err(|c| c.name.clone())
    }

    #[test]
    fn a_shared_counter_counts_once_and_instances_count_apart() {
        assert_eq!(overflows(&counters(&["PerWave", "SQ_WAVES", "TCC_HIT[0]", "TCC_MISS[1]"])), []);
        let found = overflows(&counters(&["PerWave", "SQ:4", "TCC_HIT_sum", "TCC_MISS[1]"]));
        let found: Vec<_> = found.iter().map(|o| (o.block.name.as_str(), o.needed)).collect();
        assert_eq!(found, [("SQ", 3), ("TCC", 2)]);
    }

    #[test]
    fn an_accumulator_stays_behind_its_counter() {
        assert_eq!(
            split_names(&["SQ_WAVES", "SQ_LEVEL", "SQ_ACCUM_PREV_HIRES", "SQ_VALU"]).unwrap(),
            ["SQ_WAVES SQ_VALU", "SQ_LEVEL SQ_ACCUM_PREV_HIRES"]
        );
    }

    #[test]
    fn a_metric_that_never_fits_is_named() {
        assert_eq!(split_names(&["SQ_WAVES", "HitRate"]).unwrap_err(), "HitRate");
    }

    const NAMES: [&str; 9] = [
        "SQ_WAVES",
        "SQ_VALU",
        "SQ_LEVEL",
        "SQ:9",
        "PerWave",
        "Mixed",
        "TCC_HIT_sum",
        "TCC_HIT[0]",
        "TCC_MISS[0]",
    ];

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_pass_fits_and_nothing_is_lost(
            names in prop::sample::subsequence(&NAMES[..], 0..=9).prop_shuffle()
        ) {
            let counters = counters(&names);
            let passes = split(&counters).unwrap();
            prop_assert!(passes.iter().all(|pass| overflows(pass.iter().copied()).is_empty()));
            prop_assert_eq!(passes.len() <= 1, overflows(&counters).is_empty());
            let placed: Vec<_> = passes.concat();
            prop_assert!(placed.len() == counters.len() && counters.iter().all(|c| placed.contains(&c)));
        }
    }
}
