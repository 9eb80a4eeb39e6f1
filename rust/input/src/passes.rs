//! Whether counters fit the GPU's blocks together, and how to split them if they do not.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::catalogue::{Block, Counter, Event};
use crate::packing::Packing;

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

/// As few passes as a bounded search finds, with the counters of each in their given order.
/// A repeated counter is placed once. The same counters always give the same passes.
///
/// # Errors
/// The first counter that does not fit even by itself.
pub fn split(counters: &[Counter]) -> Result<Vec<Vec<&Counter>>, &Counter> {
    let units = units(counters);
    let passes = packing(&units).solve().map_err(|unit| &units[unit][0])?;
    let counters = |pass: Vec<usize>| pass.into_iter().flat_map(|unit| units[unit]).collect();
    Ok(passes.into_iter().map(counters).collect())
}

/// The `SQ_ACCUM_PREV*` counters accumulate whichever counter is programmed before them.
pub fn is_accumulator(name: &str) -> bool {
    name.starts_with("SQ_ACCUM_PREV")
}

fn is_level(name: &str) -> bool {
    name.contains("_LEVEL")
}

/// Groups the counters that must stay adjacent, and drops duplicate groups.
fn units(counters: &[Counter]) -> Vec<&[Counter]> {
    // A metric may bring its own level counter for the accumulator to follow.
    let follows = |counter: &Counter| {
        let has = |kind: fn(&str) -> bool| counter.events.iter().any(|event| kind(&event.name));
        has(is_accumulator) && !has(is_level)
    };
    let mut units: Vec<_> = counters.chunk_by(|_, next| follows(next)).collect();
    let paired = units.iter().filter(|unit| unit.len() > 1).flat_map(|unit| unit.iter());
    let mut seen: HashSet<Vec<&str>> = paired.map(|counter| vec![&*counter.name]).collect();
    units.retain(|unit| seen.insert(unit.iter().map(|counter| &*counter.name).collect()));
    units
}

/// A resource that is limited in each pass.
#[derive(PartialEq, Eq, Hash)]
enum Resource<'a> {
    Instance(&'a Block, u32),
    /// An accumulator, which can follow only one counter in a pass.
    Accumulator(&'a str),
    /// A level counter is programmed once, so it is either directly before an accumulator or not.
    Level(&'a str),
}

fn packing(units: &[&[Counter]]) -> Packing {
    Packing::new(units.iter().map(|unit| {
        let events: BTreeSet<&Event> = unit.iter().flat_map(|counter| &counter.events).collect();
        let names = || events.iter().map(|event| event.name.as_str());
        let levels = || names().filter(|name| is_level(name));
        let accumulator = names().find(|name| is_accumulator(name));
        let accumulated = levels().next().unwrap_or(&unit[0].name);

        let counted = events.iter().map(|event| {
            (Resource::Instance(&event.block, event.instance), event.block.limit, &*event.name)
        });
        (counted.chain(accumulator.map(|name| (Resource::Accumulator(name), 1, accumulated))))
            .chain(levels().map(|name| (Resource::Level(name), 1, accumulator.unwrap_or(""))))
            .collect()
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::catalogue::tests::catalogue;
    use crate::catalogue::{Catalogue, Definition};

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
    fn an_accumulator_serves_one_counter_in_a_pass() {
        let block = Block { name: "SQ".into(), instances: 1, limit: 8 };
        let basic = ["SQ_LEVEL_A", "SQ_LEVEL_B", "SQ_WAVES", "SQ_ACCUM_PREV"];
        let mean = Definition::Derived("SQ_LEVEL_A*0+SQ_ACCUM_PREV".into());
        let catalogue: Catalogue = (basic.into_iter())
            .map(|name| (name.into(), Definition::Basic(block.clone())))
            .chain([("Mean".into(), mean)])
            .collect();
        for (names, passes) in [
            ("SQ_WAVES Mean SQ_LEVEL_B", 1),
            ("SQ_LEVEL_A SQ_ACCUM_PREV Mean SQ_LEVEL_A", 1),
            ("SQ_LEVEL_A SQ_ACCUM_PREV SQ_LEVEL_B SQ_ACCUM_PREV", 2),
            ("Mean SQ_LEVEL_B SQ_ACCUM_PREV", 2),
            ("SQ_LEVEL_A SQ_WAVES Mean", 2),
        ] {
            let counters: Vec<_> = names.split(' ').flat_map(|n| catalogue.resolve(n)).collect();
            assert_eq!(split(&counters).unwrap().len(), passes, "{names}");
        }
    }

    #[test]
    fn a_metric_that_never_fits_is_reported() {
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
        #![proptest_config(rocprof_test_support::seeded(1000))]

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
