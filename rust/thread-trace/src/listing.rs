//! The numbered code listing of one dispatch, with the cycles that its waves spent on each line.

use std::ops::AddAssign;
use std::sync::Arc;

use foldhash::HashMap;

use crate::code::{Function, Label, Line, ProcessCode};
use crate::records::{Instruction, Pc};
use crate::waits::{Effect, Family, Waits};

/// The line number of an instruction to which the decoder gave no address.
pub const NO_LINE: u32 = u32::MAX;

/// The number of executions, and their total shader cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How often it ran.
    pub hits: i64,
    /// Cycles from the first attempt to issue until completion, including the stall.
    pub latency: i64,
    /// Cycles spent waiting to be issued.
    pub stall: i64,
    /// Cycles between the end of the previous instruction and the first attempt to issue.
    pub idle: i64,
}

impl AddAssign for Cost {
    /// Saturates, because a corrupt trace can contain any times.
    fn add_assign(&mut self, other: Self) {
        self.hits += other.hits;
        self.latency = self.latency.saturating_add(other.latency);
        self.stall = self.stall.saturating_add(other.stall);
        self.idle = self.idle.saturating_add(other.idle);
    }
}

/// The data that is updated for every executed instruction. It is kept apart from the text, for
/// locality.
struct LineStats {
    /// The address in the form that the decoder last used; unknown for a label.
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
    /// The instruction; for a label, the function's first instruction.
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
    /// The functions, in the order in which they first ran.
    functions: Vec<Arc<Function>>,
    stats: Vec<LineStats>,
    numbers: HashMap<Pc, u32>,
    /// The GPU family for which `effect` has been computed, and for how many lines.
    classified: Option<(Family, usize)>,
}

impl Listing {
    /// Adds a wave's instructions to the totals, and stores the line number of each in `numbers`.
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
            if self.stats.get(next).is_none_or(|line_stats| line_stats.pc != instruction.pc) {
                next = self.number(code, instruction.pc) as usize;
            }
            let idle = instruction.time.saturating_sub(busy_until).max(0);
            let latency = instruction.duration.into();
            self.stats[next].cost +=
                Cost { hits: 1, latency, stall: instruction.stall().into(), idle };
            busy_until = busy_until.max(instruction.time.saturating_add(latency));
            next += 1;
            next as u32 - 1
        }));
    }

    /// Finds what each wait waited for, in a wave that executed the lines in `numbers`.
    pub fn find_waits(&mut self, family: Family, numbers: &[u32], waits: &mut Waits) {
        if self.classified != Some((family, self.stats.len())) {
            let done = self.classified.filter(|done| done.0 == family).map_or(0, |done| done.1);
            let lines = self.rows().skip(done).map(|row| Effect::of(&row.line.text, family));
            let effects: Vec<_> = lines.collect();
            self.stats[done..]
                .iter_mut()
                .zip(effects)
                .for_each(|(line_stats, new)| line_stats.effect = new);
            self.classified = Some((family, self.stats.len()));
        }
        let effect = |&number: &u32| Some((number, self.stats.get(number as usize)?.effect));
        waits.replay(numbers.iter().filter_map(effect));
        for (wait, producers) in waits.iter() {
            self.stats[wait as usize].producer = producers[producers.len() - 1];
        }
    }

    /// The rows, in order of their line numbers, from 0.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let lines = self.functions.iter().flat_map(|function| {
            let label = function.label.iter().map(|label| (&function.lines[0], Some(label)));
            let lines = label.chain(function.lines.iter().map(|line| (line, None)));
            lines.map(move |(line, label)| (&**function, line, label))
        });
        lines.zip(&self.stats).map(|((function, line, label), line_stats)| Row {
            function,
            line,
            label,
            cost: line_stats.cost,
            producer: line_stats.producer,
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
        self.stats[number as usize].pc = pc;
        number
    }

    fn add(&mut self, function: Arc<Function>) {
        let line_stats =
            |pc| LineStats { pc, cost: Cost::default(), effect: Effect::None, producer: NO_LINE };
        self.stats.extend(function.label.iter().map(|_| line_stats(Pc::UNKNOWN)));
        for line in &function.lines {
            let pc = Pc { address: line.address, code_object_id: function.code_object_id };
            self.numbers.insert(pc, self.stats.len() as u32);
            self.stats.push(line_stats(pc));
        }
        self.functions.push(function);
    }
}
