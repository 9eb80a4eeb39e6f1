//! One dispatch's numbered code, and what its waves spent on each line.

use std::ops::AddAssign;
use std::sync::Arc;

use foldhash::HashMap;

use crate::code::{Function, Label, Line, ProcessCode};
use crate::records::{Instruction, Pc};
use crate::waits::{Effect, Family, Waits};

/// The number of an instruction that the decoder could not place.
pub const NO_LINE: u32 = u32::MAX;

/// Executions, and shader cycles added up over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How often it ran.
    pub hits: i64,
    /// From the first attempt to issue until done, which includes the stall.
    pub latency: i64,
    /// Waiting to be issued.
    pub stall: i64,
    /// Between the end of the instruction before and the first attempt.
    pub idle: i64,
}

impl AddAssign for Cost {
    /// A corrupt trace can hold any times.
    fn add_assign(&mut self, other: Self) {
        self.hits += other.hits;
        self.latency = self.latency.saturating_add(other.latency);
        self.stall = self.stall.saturating_add(other.stall);
        self.idle = self.idle.saturating_add(other.idle);
    }
}

/// What is touched for every executed instruction, kept apart from the text.
struct Tally {
    /// As the decoder last gave it; unknown for a label.
    pc: Pc,
    cost: Cost,
    effect: Effect,
    /// The newest instruction that this one last waited for.
    producer: u32,
}

/// A line of `code.json`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub function: &'a Function,
    /// For a label, the function's first.
    pub line: &'a Line,
    pub label: Option<&'a Label>,
    pub cost: Cost,
    pub producer: u32,
}

impl Row<'_> {
    /// The instruction and source columns.
    pub fn texts(&self) -> (String, &str) {
        match self.label {
            Some(label) => (format!("; {}", label.name), label.demangled.as_deref().unwrap_or("")),
            None => (self.line.text.clone(), &self.line.source),
        }
    }
}

#[derive(Default)]
pub struct Listing {
    /// In order of discovery.
    functions: Vec<Arc<Function>>,
    tallies: Vec<Tally>,
    numbers: HashMap<Pc, u32>,
    /// For which the first so many tallies have their effects.
    classified: Option<(Family, usize)>,
}

impl Listing {
    /// Adds a wave's instructions to the totals, and gives each one's line in `numbers`.
    pub fn count(
        &mut self,
        code: ProcessCode,
        begin: i64,
        wave: &[Instruction],
        numbers: &mut Vec<u32>,
    ) {
        let (mut busy_until, mut next) = (begin, 0);
        numbers.clear();
        numbers.extend(wave.iter().map(|instruction| {
            if instruction.pc == Pc::UNKNOWN {
                return NO_LINE;
            }
            // Most instructions follow the one before.
            if self.tallies.get(next).is_none_or(|tally| tally.pc != instruction.pc) {
                next = self.number(code, instruction.pc) as usize;
            }
            let idle = instruction.time.saturating_sub(busy_until).max(0);
            let latency = instruction.duration.into();
            self.tallies[next].cost +=
                Cost { hits: 1, latency, stall: instruction.stall().into(), idle };
            busy_until = busy_until.max(instruction.time.saturating_add(latency));
            next += 1;
            next as u32 - 1
        }));
    }

    /// Replays the wave that had these lines.
    pub fn find_waits(&mut self, family: Family, numbers: &[u32], waits: &mut Waits) {
        if self.classified != Some((family, self.tallies.len())) {
            let done = self.classified.filter(|done| done.0 == family).map_or(0, |done| done.1);
            let lines = self.rows().skip(done).map(|row| Effect::of(&row.line.text, family));
            let effects: Vec<_> = lines.collect();
            self.tallies[done..]
                .iter_mut()
                .zip(effects)
                .for_each(|(tally, new)| tally.effect = new);
            self.classified = Some((family, self.tallies.len()));
        }
        let effect = |&number: &u32| Some((number, self.tallies.get(number as usize)?.effect));
        waits.replay(numbers.iter().filter_map(effect));
        for (wait, producers) in waits.iter() {
            self.tallies[wait as usize].producer = producers[producers.len() - 1];
        }
    }

    /// In order of their numbers, from 0.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let lines = self.functions.iter().flat_map(|function| {
            let label = function.label.iter().map(|label| (&function.lines[0], Some(label)));
            let lines = label.chain(function.lines.iter().map(|line| (line, None)));
            lines.map(move |(line, label)| (&**function, line, label))
        });
        lines.zip(&self.tallies).map(|((function, line, label), tally)| Row {
            function,
            line,
            label,
            cost: tally.cost,
            producer: tally.producer,
        })
    }

    fn number(&mut self, code: ProcessCode, pc: Pc) -> u32 {
        if let Some(&number) = self.numbers.get(&pc) {
            return number;
        }
        let located = code.locate(pc);
        if !self.numbers.contains_key(&located) {
            self.add(
                code.function_at(located).unwrap_or_else(|_| Function::missing(located).into()),
            );
        }
        let number = self.numbers[&located];
        self.numbers.insert(pc, number);
        self.tallies[number as usize].pc = pc;
        number
    }

    fn add(&mut self, function: Arc<Function>) {
        let tally =
            |pc| Tally { pc, cost: Cost::default(), effect: Effect::None, producer: NO_LINE };
        self.tallies.extend(function.label.iter().map(|_| tally(Pc::UNKNOWN)));
        for line in &function.lines {
            let pc = Pc { address: line.address, code_object_id: function.code_object_id };
            self.numbers.insert(pc, self.tallies.len() as u32);
            self.tallies.push(tally(pc));
        }
        self.functions.push(function);
    }
}
