//! The counters and metrics that one kind of GPU has, and the hardware counters each one takes.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::formula::{self, split_index};
use crate::metrics::UnusableMetric;
use crate::passes::is_accumulator;
use crate::suggest;
use crate::survey::Backend;

/// aqlprofile's blocks. A catalogue describes only those that have a named counter.
const BLOCKS: &str = "ATC ATCL2 ATC_L2 CPC CPF GCEA GCR GDS GL1A GL1C GL2A GL2C GRBM GRBMSE \
    GRBM_SE GUS MCARB MCHUB MCMCBVM MCSEQ MCVML2 MCXBAR MC_ARB MC_HUB MC_MCBVM MC_SEQ MC_VM_L2 \
    MC_XBAR MMEA PA_SC PA_SU RPB SDMA SDMA0 SDMA1 SDMA2 SDMA3 SDMA4 SPI SQ SQCS SQ_CS SRBM SX TA TCA TCC TCP \
    TD UMC VGT";

/// A hardware block that counts events.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Block {
    /// Such as `SQ`.
    pub name: String,
    /// How many of them the GPU has. With more than one, counters need an `[index]`.
    pub instances: u32,
    /// How many events one instance counts at once.
    pub limit: u32,
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Definition {
    /// A hardware counter in this block.
    Basic(Block),
    /// A metric with this formula.
    Derived(String),
}

/// One hardware counter in use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Event {
    /// The block that counts it.
    pub block: Block,
    /// The instance of that block.
    pub instance: u32,
    /// rocprofiler identifies counters by name, so `SQ:4` and `SQ_WAVES` each use a hardware
    /// counter.
    pub name: String,
}

/// A counter or metric of the GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The name as the host spells it.
    pub name: String,
    /// The hardware counters that it takes; none if its block is one that the catalogue lacks.
    pub events: BTreeSet<Event>,
}

/// The counters and metrics of one kind of GPU.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    definitions: HashMap<String, Definition>,
    /// Maps a lower-case name to its spelling; `None` if two names differ only in case.
    spellings: HashMap<String, Option<String>>,
    blocks: HashMap<String, Block>,
    left_out: Vec<UnusableMetric>,
    backend: Backend,
}

impl FromIterator<(String, Definition)> for Catalogue {
    fn from_iter<I: IntoIterator<Item = (String, Definition)>>(entries: I) -> Self {
        let mut catalogue = Self { definitions: entries.into_iter().collect(), ..Self::default() };
        for (name, definition) in &catalogue.definitions {
            let spelling = catalogue.spellings.entry(name.to_ascii_lowercase());
            spelling.and_modify(|other| *other = None).or_insert_with(|| Some(name.clone()));
            if let Definition::Basic(block) = definition {
                catalogue.blocks.insert(block.name.clone(), block.clone());
            }
        }
        catalogue
    }
}

fn with_index(name: &str, index: Option<u32>) -> String {
    index.map_or_else(|| name.into(), |index| format!("{name}[{index}]"))
}

impl Catalogue {
    /// Adds the definitions that the GPU cannot use, for [`Self::suggestion`] to explain.
    #[must_use]
    pub fn with_left_out(self, left_out: &[UnusableMetric]) -> Self {
        Self { left_out: left_out.into(), ..self }
    }

    /// Says which back end has listed the definitions, and so how it uses the hardware.
    #[must_use]
    pub fn of_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Looks up `NAME`, `NAME[instance]`, `BLOCK:event` or `BLOCK[instance]:event`, in any case.
    pub fn resolve(&self, text: &str) -> Option<Counter> {
        if self.backend == Backend::Sdk {
            return self.resolve_for_sdk(text);
        }
        if let Some((block, event)) = text.split_once(':') {
            return self.resolve_event(block, event.parse().ok()?);
        }
        let (name, index) = split_index(text);
        let name = self.spelling(name)?;
        let events = match (&self.definitions[name], index) {
            (Definition::Basic(block), _) => [event(block, index, with_index(name, index))?].into(),
            (Definition::Derived(_), Some(_)) => return None,
            // The host refuses a metric that is a constant.
            (Definition::Derived(_), None) => {
                Some(self.events_of(name)).filter(|e| !e.is_empty())?
            }
        };
        Some(Counter { name: with_index(name, index), events })
    }

    /// A suggestion for a name that [`Self::resolve`] does not know.
    pub fn suggestion(&self, text: &str) -> String {
        let instances = |name: &str, block: &Block, suffix: &str| match block.instances {
            0 | 1 => format!("write it as '{name}{suffix}'"),
            count => format!("write it as '{name}[0]{suffix}' to '{name}[{}]{suffix}'", count - 1),
        };
        if text.contains(':') && self.backend == Backend::Sdk {
            return "rocprofiler-sdk counts events only by their names".into();
        } else if let Some((block, event)) = text.split_once(':') {
            let name = split_index(block).0.to_ascii_uppercase();
            return match self.blocks.get(&name) {
                _ if event.parse::<u32>().is_err() => "an event is a number, as in SQ:4".into(),
                Some(block) => instances(&name, block, &format!(":{event}")),
                None => {
                    let nearest = suggest::nearest(&name, BLOCKS.split(' ')).unwrap_or_default();
                    format!("the nearest block is '{nearest}'")
                }
            };
        }
        let name = split_index(text).0;
        let left_out = self.left_out.iter().find(|metric| metric.name.eq_ignore_ascii_case(name));
        if let Some(metric) = left_out.filter(|_| self.spelling(name).is_none()) {
            return metric.to_string();
        }
        match self.spelling(name).map(|name| (name, &self.definitions[name])) {
            Some((name, Definition::Basic(block))) => {
                let total =
                    Some(format!("{name}_sum")).filter(|n| self.definitions.contains_key(n));
                instances(name, block, "")
                    + &total.map_or(String::new(), |n| format!(", or use '{n}'"))
            }
            Some((name, _)) if self.resolve(name).is_none() => "its formula has no counter".into(),
            _ => match suggest::nearest(name, self.definitions.keys().map(String::as_str)) {
                Some(nearest) => format!("the nearest is '{nearest}'"),
                None => "the GPU has no named counters".into(),
            },
        }
    }

    fn spelling(&self, name: &str) -> Option<&str> {
        match self.definitions.get_key_value(name) {
            Some((exact, _)) => Some(exact),
            None => self.spellings.get(&name.to_ascii_lowercase())?.as_deref(),
        }
    }

    /// The sdk counts an event in all instances of its block at once, so an index is optional and
    /// takes no further hardware counter.
    fn resolve_for_sdk(&self, text: &str) -> Option<Counter> {
        let (name, index) = split_index(text);
        let name = self.spelling(name)?;
        match (&self.definitions[name], index) {
            (Definition::Basic(block), Some(index)) if index < block.instances => {}
            (_, Some(_)) => return None,
            (_, None) => {}
        }
        let (mut events, mut visited) = (BTreeSet::new(), HashSet::new());
        let mut pending = vec![(name, false)];
        while let Some((name, is_accumulated)) = pending.pop() {
            match self.definitions.get(name) {
                Some(Definition::Basic(block)) => {
                    // To accumulate a level, the sdk counts it once more and adds an accumulator.
                    let uses = match is_accumulated || is_accumulator(name) {
                        true => {
                            vec![format!("{name}, to accumulate"), format!("{name}, accumulated")]
                        }
                        false => vec![name.to_owned()],
                    };
                    let to_event = |name| Event { block: block.clone(), instance: 0, name };
                    events.extend(uses.into_iter().map(to_event));
                }
                Some(Definition::Derived(formula)) if visited.insert(name) => {
                    let before = [""].into_iter().chain(formula::words(formula));
                    pending
                        .extend(formula::words(formula).zip(before.map(|it| it == "accumulate")));
                }
                _ => {}
            }
        }
        (!events.is_empty()).then(|| Counter { name: with_index(name, index), events })
    }

    fn resolve_event(&self, block: &str, number: u32) -> Option<Counter> {
        let (block, index) = split_index(block);
        let block = block.to_ascii_uppercase();
        let name = format!("{}:{number}", with_index(&block, index));
        let events = match self.blocks.get(&block) {
            Some(block) if block.instances <= 1 && index == Some(0) => {
                [event(block, None, name.clone())?].into()
            }
            Some(block) => [event(block, index, name.clone())?].into(),
            None => BLOCKS.split(' ').any(|known| known == block).then(BTreeSet::new)?,
        };
        Some(Counter { name, events })
    }

    fn events_of(&self, metric: &str) -> BTreeSet<Event> {
        let mut events = BTreeSet::new();
        let mut visited = HashSet::new();
        let mut pending = vec![metric.to_owned()];
        while let Some(text) = pending.pop() {
            let (name, index) = split_index(&text);
            match self.definitions.get(name) {
                Some(Definition::Basic(block)) => events.extend(event(block, index, text.clone())),
                Some(Definition::Derived(formula)) if visited.insert(name.to_owned()) => {
                    pending.extend(formula::operands(formula).unwrap_or_default());
                }
                // One of the host's constants such as CU_NUM.
                _ => {}
            }
        }
        events
    }
}

/// The event, if `index` is valid for the block.
fn event(block: &Block, index: Option<u32>, name: String) -> Option<Event> {
    let instance = match index {
        Some(index) if block.instances > 1 && index < block.instances => index,
        None if block.instances <= 1 => 0,
        _ => return None,
    };
    Some(Event { block: block.clone(), instance, name })
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn catalogue() -> Catalogue {
        let block = |name: &str, instances, limit| Block { name: name.into(), instances, limit };
        let sq = ["SQ_WAVES", "SQ_VALU", "SQ_LEVEL", "SQ_ACCUM_PREV_HIRES", "Twin", "TWIN"];
        let basic = (sq.map(|name| (name, block("SQ", 1, 2))).into_iter())
            .chain(["TCC_HIT", "TCC_MISS"].map(|name| (name, block("TCC", 2, 1))));
        let derived = [
            ("TCC_HIT_sum", "sum(TCC_HIT,2)"),
            ("PerWave", "100*(SQ_VALU/SQ_WAVES)/CU_NUM"),
            ("Mixed", "PerWave+TCC_MISS[1]+Mixed"),
            ("HitRate", "TCC_HIT_sum/avr(TCC_MISS,2)"),
            ("Fixed", "CU_NUM*2"),
        ];
        (basic.map(|(name, block)| (name.into(), Definition::Basic(block))))
            .chain(
                derived.map(|(name, formula)| (name.into(), Definition::Derived(formula.into()))),
            )
            .collect()
    }

    #[test]
    fn names_and_their_events() {
        for (text, name, events) in [
            ("sq_waves", "SQ_WAVES", "SQ_WAVES"),
            ("Twin", "Twin", "Twin"),
            ("TCC_HIT[01]", "TCC_HIT[1]", "TCC_HIT[1]"),
            ("tcc[1]:17", "TCC[1]:17", "TCC[1]:17"),
            ("SQ[0]:4", "SQ[0]:4", "SQ[0]:4"),
            ("SPI:4", "SPI:4", ""),
            ("TCC_HIT_sum", "TCC_HIT_sum", "TCC_HIT[0] TCC_HIT[1]"),
            ("Mixed", "Mixed", "SQ_VALU SQ_WAVES TCC_MISS[1]"),
        ] {
            let counter = catalogue().resolve(text).expect(text);
            let found: Vec<_> = counter.events.into_iter().map(|event| event.name).collect();
            assert_eq!((counter.name.as_str(), found.join(" ").as_str()), (name, events));
        }
    }

    #[test]
    fn unknown_names_get_advice() {
        for (text, advice) in [
            ("SQ_WAVEZ", "the nearest is 'SQ_WAVES'"),
            ("twin", "the nearest is 'TWIN'"),
            ("SQ_WAVES[0]", "write it as 'SQ_WAVES'"),
            ("PerWave[0]", "the nearest is 'PerWave'"),
            ("TCC_HIT", "write it as 'TCC_HIT[0]' to 'TCC_HIT[1]', or use 'TCC_HIT_sum'"),
            ("TCC_MISS[2]", "write it as 'TCC_MISS[0]' to 'TCC_MISS[1]'"),
            ("TCC:17", "write it as 'TCC[0]:17' to 'TCC[1]:17'"),
            ("SQ:four", "an event is a number, as in SQ:4"),
            ("GRMB:1", "the nearest block is 'GRBM'"),
            ("Fixed", "its formula has no counter"),
        ] {
            assert_eq!(catalogue().resolve(text), None, "{text}");
            assert_eq!(catalogue().suggestion(text), advice);
        }
    }
}
