//! Gives Python's frames their function, file and line. That is done within a round of the sample,
//! because code objects live on the heap and may be freed.

use std::path::Path;

use foldhash::HashMap;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::layout::{BYTES_DATA, LENGTH, OBJECT_TYPE, STRING_STATE};
use super::{Interpreter, RawFrame, lines};
use crate::memory::LiveMemory;
use crate::modules::Location;
use crate::os;
use crate::symbols::Frame;

/// Later lines are `[unknown code]`.
const MAX_LINES: usize = 1 << 18;
/// A program that compiles code all the time must not fill the memory with ours.
const MAX_CACHED_CODES: usize = 1 << 14;
const MAX_UNCHECKED_ROUNDS: u64 = 16;
/// A longer name is cut.
const MAX_CHARACTERS: u64 = 4096;
const MAX_TABLE_BYTES: u64 = 1 << 24;

/// A line of a Python function. It is a part of the journal's format.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Line {
    function: String,
    file: String,
    number: u32,
}

impl Line {
    pub fn frame(&self) -> Frame {
        let Self { function, file, number } = self;
        // Every package has an `__init__.py`, so that name keeps its folder.
        let kept = if Path::new(file).ends_with("__init__.py") { 2 } else { 1 };
        let start = file.rmatch_indices('/').nth(kept - 1).map_or(0, |(at, _)| at + 1);
        Frame {
            function: format!("{function} ({}:{number})", &file[start..]).into(),
            module: None,
            source: Some((file.as_str().into(), *number)),
            is_inlined: false,
            is_python: true,
            is_runtime: crate::runtimes::has_python(file),
        }
    }
}

/// The addresses of a code object's name, file and table of lines, and its first line. They differ
/// if another code object has taken its place.
type Identity = [u64; 4];

struct Code {
    identity: Identity,
    /// The round in which it was read, and the next one in which its identity is checked.
    first_round: u64,
    check_round: u64,
    first_line: Line,
    table: Vec<u8>,
    /// The key is an instruction's offset.
    locations: HashMap<u32, Location>,
}

#[derive(Default)]
pub struct Names {
    /// A location's address is an index into these.
    lines: IndexSet<Line>,
    /// The key is the object's address.
    codes: HashMap<u64, Code>,
    round: u64,
    /// Code objects share pages, so the checks of one round share their copies.
    memory: LiveMemory,
}

impl Names {
    pub fn begin_round(&mut self) {
        self.round += 1;
        self.memory.clear();
        if self.codes.len() > MAX_CACHED_CODES {
            self.codes.clear();
        }
    }

    /// The lines from this index on.
    pub fn lines_from(&self, first: usize) -> Vec<Line> {
        self.lines[first..].iter().cloned().collect()
    }

    pub fn locate(&mut self, interpreter: &Interpreter, frame: RawFrame) -> Location {
        if self.codes.get(&frame.code).is_none_or(|code| code.check_round <= self.round) {
            self.check(interpreter, frame.code);
        }
        let Some(code) = self.codes.get_mut(&frame.code) else { return Location::UNKNOWN_CODE };
        *code.locations.entry(frame.offset).or_insert_with(|| {
            let format = interpreter.layout.line_table;
            let later = lines::line_offset(format, &code.table, frame.offset.into());
            let number = u32::try_from(i64::from(code.first_line.number) + later).unwrap_or(0);
            let line = Line { number, ..code.first_line.clone() };
            let index = match self.lines.len() < MAX_LINES {
                true => Some(self.lines.insert_full(line).0),
                false => self.lines.get_index_of(&line),
            };
            index.map_or(Location::UNKNOWN_CODE, Location::in_python)
        })
    }

    /// Reads the code object at this address, unless it is the known one. The known one is also kept
    /// if no code object is there any more, since the sample was taken before it was freed.
    fn check(&mut self, interpreter: &Interpreter, address: u64) {
        let mut reader = Reader { interpreter, memory: &mut self.memory };
        let known = self.codes.get_mut(&address).map(|code| {
            // Code that has lived long is likely to stay, and a check may take a system call.
            let age = self.round - code.first_round;
            code.check_round = self.round + (age / 4).clamp(1, MAX_UNCHECKED_ROUNDS);
            code.identity
        });
        if known.is_some() && reader.identity(address) == known {
            return;
        }
        // A new object may be younger than the copies.
        reader.memory.clear();
        if let Some(identity) = reader.identity(address).filter(|&it| Some(it) != known) {
            self.codes.remove(&address);
            self.codes.extend(reader.code(identity, self.round).map(|code| (address, code)));
        }
    }
}

/// Reads objects, each after a check of its type.
struct Reader<'a> {
    interpreter: &'a Interpreter,
    memory: &'a mut LiveMemory,
}

impl Reader<'_> {
    fn word(&mut self, object: u64, offset: u64) -> Option<u64> {
        self.memory.read_at(object, offset)
    }

    fn expect_type(&mut self, object: u64, expected: u64) -> Option<()> {
        (self.word(object, OBJECT_TYPE)? == expected).then_some(())
    }

    fn identity(&mut self, code: u64) -> Option<Identity> {
        let layout = &self.interpreter.layout;
        self.expect_type(code, self.interpreter.code_type)?;
        let first_line = self.word(code, layout.first_line)? & u64::from(u32::MAX);
        let [name, file, lines] =
            [layout.name, layout.file, layout.lines].map(|offset| self.word(code, offset));
        Some([name?, file?, lines?, first_line])
    }

    fn code(
        &mut self,
        identity @ [name, file, lines, number]: Identity,
        round: u64,
    ) -> Option<Code> {
        let first_line =
            Line { function: self.string(name)?, file: self.string(file)?, number: number as u32 };
        self.expect_type(lines, self.interpreter.bytes_type)?;
        let table =
            os::read_vec(lines + BYTES_DATA, self.word(lines, LENGTH)?.min(MAX_TABLE_BYTES))?;
        Some(Code {
            identity,
            first_round: round,
            check_round: round + 1,
            first_line,
            table,
            locations: HashMap::default(),
        })
    }

    fn string(&mut self, object: u64) -> Option<String> {
        self.expect_type(object, self.interpreter.string_type)?;
        let length = self.word(object, LENGTH)?.min(MAX_CHARACTERS);
        let state = self.word(object, STRING_STATE)?;
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        let header = self.interpreter.layout.string_headers[usize::from(!is_ascii)];
        let bytes = os::read_vec(object + header, length * width)?;
        let character = |unit: &[u8]| {
            let number = unit.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks(width as usize).map(character).collect())
    }
}
