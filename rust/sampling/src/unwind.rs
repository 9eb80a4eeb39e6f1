//! Walks a stack. Nothing here allocates or locks after [`Unwinder::new`], and no address is
//! trusted.

use arrayvec::ArrayVec;

use crate::machine::{FRAME_POINTER, PROGRAM_COUNTER, Registers, STACK_POINTER};
use crate::modules::{Location, Module};
use crate::rules::{Context, Rule};
use crate::{frame_pointer, os};

/// Of a deeper stack, the innermost frames are kept.
pub const MAX_FRAMES: usize = 256;
const CACHED_RULES: usize = 251;
const PAGE_BYTES: usize = 4096;

/// Innermost first.
pub type Frames = ArrayVec<Location, MAX_FRAMES>;

/// A frame that has yet to be unwound.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub registers: Registers,
    /// If set, the program counter is a return address, which may already be in the next function.
    pub is_after_call: bool,
}

/// Why a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Outermost,
    /// The stack is too deep, or makes no sense.
    Lost,
    /// The cursor is in a module that has to be discovered first.
    NewModule,
}

/// What is known about the code at an address.
pub enum Code {
    In(&'static Module),
    Nowhere,
    Undiscovered,
}

/// Reads the process's memory, a page at a time.
pub struct LiveMemory {
    page: [u8; PAGE_BYTES],
    start: Option<u64>,
    tid: os::Tid,
}

impl LiveMemory {
    pub fn new() -> Self {
        Self { page: [0; PAGE_BYTES], start: None, tid: os::thread_id() }
    }

    pub fn read(&mut self, address: u64) -> Option<u64> {
        let offset = address as usize % PAGE_BYTES;
        let start = address - offset as u64;
        if self.start != Some(start) {
            self.start = os::read_memory_as(self.tid, start, &mut self.page).ok().map(|_| start);
            self.start?;
        }
        Some(u64::from_ne_bytes(*self.page[offset..].first_chunk()?))
    }

    /// The bytes from a field of a structure to the end of their word, as the low ones of a number.
    pub fn read_at(&mut self, structure: u64, offset: u64) -> Option<u64> {
        let address = structure.checked_add(offset)?;
        Some(self.read(address & !7)? >> (address % 8 * 8))
    }
}

pub struct Unwinder {
    context: Box<Context>,
    cache: Box<[Option<(Location, Rule)>]>,
}

impl Unwinder {
    pub fn new() -> Self {
        Self { context: Box::new(Context::new_in()), cache: vec![None; CACHED_RULES].into() }
    }

    fn rule(&mut self, module: &Module, location: Location) -> Option<&Rule> {
        let entry = &mut self.cache[location.0 as usize % CACHED_RULES];
        if entry.as_ref().is_none_or(|(cached, _)| *cached != location) {
            *entry = Some((location, module.tables?.rule(location.address(), &mut self.context)?));
        }
        entry.as_ref().map(|(_, rule)| rule)
    }

    /// Adds the cursor's frame and its callers to `frames`.
    pub fn walk(
        &mut self,
        cursor: &mut Cursor,
        frames: &mut Frames,
        mut read: impl FnMut(u64) -> Option<u64>,
        mut find: impl FnMut(u64) -> Code,
    ) -> End {
        // Finding a module takes a system call, to see that it is still loaded.
        let mut met = ArrayVec::<&Module, 16>::new();
        loop {
            let registers = &mut cursor.registers;
            let (Some(counter @ 1..), Some(stack_pointer), false) =
                (registers[PROGRAM_COUNTER], registers[STACK_POINTER], frames.is_full())
            else {
                return End::Lost;
            };
            let address = counter - u64::from(cursor.is_after_call);
            let module = match met.iter().find(|module| module.contains(address)) {
                Some(&module) => Some(module),
                None => match find(address) {
                    Code::In(module) => {
                        let _ = met.try_push(module);
                        Some(module)
                    }
                    Code::Nowhere => None,
                    Code::Undiscovered => return End::NewModule,
                },
            };
            let location = module.map_or(Location::UNKNOWN_CODE, |module| module.locate(address));
            frames.push(location);

            let rule = module.and_then(|module| self.rule(module, location));
            if let Some((module, rule)) = module.zip(rule) {
                if rule.is_outermost() {
                    return End::Outermost;
                }
                if registers[FRAME_POINTER].is_none() && !rule.is_based_on_stack_pointer() {
                    registers[FRAME_POINTER] =
                        frame_pointer::recover(module, rule, address, stack_pointer, &mut read);
                }
            }
            let rule = rule.unwrap_or(&Rule::FRAME_POINTER);
            let tables = module.and_then(|module| module.tables);
            let Some(caller) = rule.apply(tables, registers, &mut read) else { return End::Lost };
            // Stacks grow down, but a signal handler may have had a stack of its own.
            if caller[STACK_POINTER] < Some(stack_pointer) && !rule.is_signal_frame {
                return End::Lost;
            }
            *cursor = Cursor { registers: caller, is_after_call: !rule.is_signal_frame };
        }
    }
}
