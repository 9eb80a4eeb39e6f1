//! The instructions and source lines that stall most, added up over all dispatches of a kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use crate::code::{INLINED_AT, Label};
use crate::listing::{Cost, Listing};
use crate::sources::{self, Sources};

/// An instruction that stalled.
#[derive(Clone)]
pub struct HotInstruction {
    /// The address in its code object.
    pub address: u64,
    /// The disassembly; empty if the code is missing.
    pub text: String,
    /// The source location, as in [`HotSource::location`].
    pub location: String,
    /// For a wait, the text and place of the newest instruction that it waited for.
    pub waits_for: Option<(String, String)>,
    /// What it cost.
    pub cost: Cost,
}

/// A source line whose instructions stalled.
pub struct HotSource {
    /// `file:line` without the folders, then each call into which it was inlined.
    pub location: String,
    /// The line itself, if its file may be read.
    pub text: Option<String>,
    /// What they cost.
    pub cost: Cost,
}

/// A kernel, or a function that kernels call.
pub struct HotKernel {
    /// The demangled name; `None` for all code outside known functions.
    pub name: Option<String>,
    /// The total over its instructions.
    pub cost: Cost,
    /// Sorted with the most stalled first.
    pub instructions: Vec<HotInstruction>,
    /// Sorted with the most stalled first.
    pub sources: Vec<HotSource>,
}

/// An instruction's address, text and source. All three are needed, because different functions can
/// have the same name.
type Key = (u64, String, String);

#[derive(Default)]
pub(crate) struct Hotspots(BTreeMap<Option<String>, BTreeMap<Key, HotInstruction>>);

fn without_folders(source: &str) -> String {
    let short = |(path, line)| {
        format!("{}:{line}", Path::new(path).file_name().unwrap_or_default().display())
    };
    sources::locations(source).map(short).collect::<Vec<_>>().join(INLINED_AT)
}

fn worst<T>(all: impl Iterator<Item = T>, cost: impl Fn(&T) -> Cost, top: usize) -> Vec<T> {
    let mut stalled: Vec<_> = all.filter(|one| cost(one).stall > 0).collect();
    stalled.sort_by_key(|one| Reverse(cost(one).stall));
    stalled.truncate(top);
    stalled
}

impl Hotspots {
    pub fn add(&mut self, listing: &Listing) {
        let rows: Vec<_> = listing.rows().collect();
        for row in rows.iter().filter(|row| row.cost.hits > 0) {
            let name = row.function.label.as_ref().map(Label::readable).map(String::from);
            let (address, text, source) = (row.line.address, &row.line.text, &row.line.source);
            let key = (address, text.clone(), source.to_string());
            let hot =
                self.0.entry(name).or_default().entry(key).or_insert_with(|| HotInstruction {
                    address,
                    text: text.clone(),
                    location: without_folders(source),
                    waits_for: None,
                    cost: Cost::default(),
                });
            hot.cost += row.cost;
            let producer = rows.get(row.producer as usize).map(|row| row.line);
            let waits_for = producer.map(|line| (line.text.clone(), without_folders(&line.source)));
            // Taking the maximum makes the result independent of the order in which dispatches
            // finish.
            hot.waits_for = hot.waits_for.take().max(waits_for);
        }
    }

    /// Returns every kernel, most stalled first, each with its `top` instructions and source lines.
    pub fn rank(self, top: usize, files: &Sources) -> Vec<HotKernel> {
        let rank = |(name, instructions): (_, BTreeMap<Key, HotInstruction>)| {
            let (mut cost, mut by_source) = (Cost::default(), BTreeMap::<&str, Cost>::new());
            for ((_, _, source), instruction) in &instructions {
                cost += instruction.cost;
                *by_source.entry(source).or_default() += instruction.cost;
            }
            by_source.remove("");
            let describe = |(source, cost)| HotSource {
                location: without_folders(source),
                text: files.line(source),
                cost,
            };
            let sources = worst(by_source.into_iter(), |line| line.1, top)
                .into_iter()
                .map(describe)
                .collect();
            let instructions = worst(instructions.into_values(), |one| one.cost, top);
            HotKernel { name, cost, instructions, sources }
        };
        let mut kernels: Vec<_> = self.0.into_iter().map(rank).collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.cost.stall));
        kernels
    }
}
