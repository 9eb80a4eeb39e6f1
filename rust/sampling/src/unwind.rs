//! Walks a stack. Nothing here allocates or locks after [`Unwinder::new`], and no address is
//! trusted.

use arrayvec::ArrayVec;

use crate::frame_pointer;
use crate::machine::{FRAME_POINTER, PROGRAM_COUNTER, Registers, STACK_POINTER};
use crate::modules::{Location, Module};
use crate::rules::{Context, Rule};

/// Of a deeper stack, the innermost frames are kept.
pub const MAX_FRAMES: usize = 256;
/// A rule may be in any place of its set. With one place each, two of a stack's frames would often
/// share it, and both rules would be worked out again for every sample.
const CACHE_SETS: usize = 31;
const RULES_PER_SET: usize = 8;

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

pub struct Unwinder {
    context: Box<Context>,
    /// The locations whose rules are cached. They are kept apart, so that a search reads little.
    cached: Box<[[Location; RULES_PER_SET]]>,
    rules: Box<[[Option<Rule>; RULES_PER_SET]]>,
    misses: usize,
}

impl Unwinder {
    pub fn new() -> Self {
        Self {
            context: Box::new(Context::new_in()),
            cached: vec![[Location::UNKNOWN_CODE; RULES_PER_SET]; CACHE_SETS].into(),
            rules: vec![[None; RULES_PER_SET]; CACHE_SETS].into(),
            misses: 0,
        }
    }

    fn rule(&mut self, module: &Module, location: Location) -> Option<&Rule> {
        let set = location.0 as usize % CACHE_SETS;
        let place = self.cached[set].iter().position(|&it| it == location).unwrap_or_else(|| {
            self.misses += 1;
            let place = self.misses % RULES_PER_SET;
            let rule = module.tables.and_then(|it| it.rule(location.address(), &mut self.context));
            (self.cached[set][place], self.rules[set][place]) = (location, rule);
            place
        });
        self.rules[set][place].as_ref()
    }

    /// Adds the cursor's frame and its callers to `frames`.
    pub fn walk(
        &mut self,
        cursor: &mut Cursor,
        frames: &mut Frames,
        mut read: impl FnMut(u64) -> Option<u64>,
        mut find: impl FnMut(u64) -> Code,
    ) -> End {
        // Finding a module takes a read of memory, to see that it is still loaded.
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
            // Stacks grow down, but a signal handler may have had a stack of its own.
            if rule.apply(tables, registers, &mut read).is_none()
                || registers[STACK_POINTER] < Some(stack_pointer) && !rule.is_signal_frame
            {
                return End::Lost;
            }
            cursor.is_after_call = !rule.is_signal_frame;
        }
    }
}
