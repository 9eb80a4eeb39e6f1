//! From a module's `.eh_frame`: how to get from a frame's registers to its caller's.

use arrayvec::ArrayVec;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EhFrameOffset, Encoding, EndianSlice, Evaluation,
    EvaluationResult, Format, FrameDescriptionEntry, NativeEndian, Piece, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, UnwindTableRow, Value,
};

use crate::machine::{FRAME_POINTER, PROGRAM_COUNTER, REGISTER_COUNT, Registers, STACK_POINTER};
use crate::os;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Makes gimli work in arrays, since a signal handler must not allocate.
pub struct Fixed;

impl gimli::UnwindContextStorage<usize> for Fixed {
    type Rules = [(Register, RegisterRule<usize>); 48];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl<'a> gimli::EvaluationStorage<Bytes<'a>> for Fixed {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [Piece<Bytes<'a>>; 1];
}

pub type Context = UnwindContext<usize, Fixed>;

/// Where a register of the caller is. The frame address is the caller's stack pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Unchanged,
    Lost,
    /// Saved at this offset from the frame address.
    Saved(i32),
    /// Equal to the frame address plus this.
    Offset(i32),
    /// Equal to a register plus this.
    Register(u16, i32),
    /// Saved where an expression says, given by its offset and length in `.eh_frame`.
    SavedAt(u32, u16),
    /// Equal to an expression.
    Computed(u32, u16),
}

/// The rule for one instruction, in a form small enough to be cached.
#[derive(Clone, Copy)]
pub struct Rule {
    frame_address: Place,
    registers: [Place; REGISTER_COUNT],
    /// A bit for each register that is not [`Place::Unchanged`]. Most frames save only a few.
    changed: u32,
    /// Whether the caller was interrupted by a signal, and made no call.
    pub is_signal_frame: bool,
    /// How far into its function the instruction is.
    pub offset_in_function: u32,
}

impl Rule {
    /// The rule that is assumed for code without unwind tables.
    pub const FRAME_POINTER: Self = {
        let mut registers = [Place::Lost; REGISTER_COUNT];
        registers[STACK_POINTER] = Place::Offset(0);
        registers[FRAME_POINTER] = Place::Saved(-16);
        registers[PROGRAM_COUNTER] = Place::Saved(-8);
        let frame_address = Place::Register(FRAME_POINTER as u16, 16);
        let changed = (1 << REGISTER_COUNT) - 1;
        Self { frame_address, registers, changed, is_signal_frame: false, offset_in_function: 0 }
    };

    /// Whether this is the first function of its thread.
    pub fn is_outermost(&self) -> bool {
        self.registers[PROGRAM_COUNTER] == Place::Lost
    }

    pub fn is_based_on_stack_pointer(&self) -> bool {
        matches!(self.frame_address, Place::Register(base, _) if usize::from(base) == STACK_POINTER)
    }

    /// The bytes below the frame address that hold the return address and saved registers.
    pub fn saved_bytes(&self) -> u64 {
        let depth = |place: &Place| match place {
            Place::Saved(offset) => offset.unsigned_abs().into(),
            _ => 0,
        };
        self.registers.iter().map(depth).max().unwrap_or(0)
    }

    /// Turns a frame's registers into its caller's.
    pub fn apply(
        &self,
        tables: Option<&Tables>,
        registers: &mut Registers,
        read: &mut impl FnMut(u64) -> Option<u64>,
    ) -> Option<()> {
        let mut value = |place, own, frame_address: Option<u64>| match place {
            Place::Unchanged => own,
            Place::Lost => None,
            Place::Saved(offset) => read(frame_address?.checked_add_signed(offset.into())?),
            Place::Offset(offset) => frame_address?.checked_add_signed(offset.into()),
            Place::Register(base, offset) => {
                (*registers.get(usize::from(base))?)?.checked_add_signed(offset.into())
            }
            Place::SavedAt(start, length) | Place::Computed(start, length) => {
                let code = tables?.frames.get(start as usize..)?.get(..length.into())?;
                let result = evaluate(code, frame_address, registers, read)?;
                if matches!(place, Place::SavedAt(..)) { read(result) } else { Some(result) }
            }
        };
        let frame_address = Some(value(self.frame_address, None, None)?);
        // A value may depend on other registers, so none changes until all are known.
        let mut values = ArrayVec::<_, REGISTER_COUNT>::new();
        let mut changed = self.changed;
        while changed != 0 {
            let index = changed.trailing_zeros() as usize;
            let own = if index == STACK_POINTER { frame_address } else { registers[index] };
            values.push((index, value(self.registers[index], own, frame_address)));
            changed &= changed - 1;
        }
        registers[STACK_POINTER] = frame_address;
        values.iter().for_each(|&(index, value)| registers[index] = value);
        Some(())
    }
}

fn evaluate(
    code: &[u8],
    frame_address: Option<u64>,
    registers: &Registers,
    read: &mut impl FnMut(u64) -> Option<u64>,
) -> Option<u64> {
    const MAX_STEPS: u32 = 100;
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut evaluation = Evaluation::<_, Fixed>::new_in(Bytes::new(code, NativeEndian), encoding);
    evaluation.set_max_iterations(MAX_STEPS);
    if let Some(address) = frame_address {
        evaluation.set_initial_value(address);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => return evaluation.value_result()?.to_u64(!0).ok(),
            EvaluationResult::RequiresRegister { register, .. } => {
                let value = (*registers.get(usize::from(register.0))?)?;
                evaluation.resume_with_register(Value::Generic(value))
            }
            EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                evaluation.resume_with_memory(Value::Generic(read(address)?))
            }
            _ => return None,
        };
    }
}

/// A copy of a module's `.eh_frame_hdr` and `.eh_frame`, which `dlclose` cannot take away.
/// Addresses are the file's.
pub struct Tables {
    index: Vec<u8>,
    frames: Vec<u8>,
    frames_address: u64,
    bases: BaseAddresses,
}

impl Tables {
    /// Copies them from a loaded module, given where its index is.
    pub fn copy(bias: u64, index_address: u64, index_size: u64) -> Option<Self> {
        let index = os::read_vec(bias.wrapping_add(index_address), index_size)?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_address);
        let parsed = EhFrameHdr::new(&index, NativeEndian).parse(&bases, 8).ok()?;
        let frames_address = parsed.eh_frame_ptr().direct().ok()?;
        // The section's size is not in memory, but the section ends with its last entry.
        let table = parsed.table()?;
        let entries = table.iter(&bases).map_while(|entry| entry.ok()?.1.direct().ok());
        let last = entries.max()?;
        let last_length = u32::from_ne_bytes(os::read_array(bias.wrapping_add(last))?);
        let size = last.checked_sub(frames_address)?.checked_add(4 + u64::from(last_length))?;
        let frames = os::read_vec(bias.wrapping_add(frames_address), size)?;
        Some(Self { index, frames, frames_address, bases: bases.set_eh_frame(frames_address) })
    }

    fn section(&self) -> EhFrame<Bytes<'_>> {
        EhFrame::new(&self.frames, NativeEndian)
    }

    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let index = EhFrameHdr::new(&self.index, NativeEndian).parse(&self.bases, 8).ok()?;
        let pointer = index.table()?.lookup(address, &self.bases).ok()?.direct().ok()?;
        let offset = EhFrameOffset(pointer.checked_sub(self.frames_address)? as usize);
        let entry = self.section().fde_from_offset(&self.bases, offset, EhFrame::cie_from_offset);
        entry.ok().filter(|entry| entry.contains(address))
    }

    /// The start of the function that contains this address. This works for stripped files too.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        Some(self.entry(address)?.initial_address())
    }

    pub fn rule(&self, address: u64, context: &mut Context) -> Option<Rule> {
        let entry = self.entry(address)?;
        let row =
            entry.unwind_info_for_address(&self.section(), &self.bases, context, address).ok()?;
        let small = |offset: i64| i32::try_from(offset).ok();
        let expression = |place: fn(u32, u16) -> Place, code: &UnwindExpression<usize>| {
            Some(place(code.offset.try_into().ok()?, code.length.try_into().ok()?))
        };
        let frame_address = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Place::Register(register.0, small(*offset)?)
            }
            CfaRule::Expression(code) => expression(Place::Computed, code)?,
        };
        let mut registers = [Place::Unchanged; REGISTER_COUNT];
        registers[PROGRAM_COUNTER] = Place::Lost;
        for (register, rule) in row.registers() {
            let Some(place) = registers.get_mut(usize::from(register.0)) else { continue };
            *place = match rule {
                RegisterRule::SameValue => Place::Unchanged,
                RegisterRule::Offset(offset) => Place::Saved(small(*offset)?),
                RegisterRule::ValOffset(offset) => Place::Offset(small(*offset)?),
                RegisterRule::Register(other) => Place::Register(other.0, 0),
                RegisterRule::Expression(code) => expression(Place::SavedAt, code)?,
                RegisterRule::ValExpression(code) => expression(Place::Computed, code)?,
                _ => Place::Lost,
            };
        }
        let with_bit = |bits, place: &Place| bits << 1 | u32::from(*place != Place::Unchanged);
        Some(Rule {
            frame_address,
            registers,
            changed: registers.iter().rev().fold(0, with_bit),
            is_signal_frame: entry.is_signal_trampoline(),
            offset_in_function: address.checked_sub(entry.initial_address())?.try_into().ok()?,
        })
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::modules::MODULES;

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        /// A panic would allocate in the signal handler.
        #[test]
        fn damaged_tables_cause_no_panic(
            damage in prop::collection::vec(any::<(Index, u8)>(), 2000),
            registers in any::<Registers>(),
            word in any::<u64>(),
        ) {
            let address = libc::getpid as *const () as u64;
            let libc = MODULES.loaded_at(address).or_else(|| MODULES.discover(address)).unwrap();
            let whole = libc.tables.unwrap();
            let (index, frames, bases) = (whole.index.clone(), whole.frames.clone(), whole.bases.clone());
            let mut tables = Tables { index, frames, bases, ..*whole };
            for (count, (at, byte)) in damage.into_iter().enumerate() {
                let bytes = if count < 20 { &mut tables.index } else { &mut tables.frames };
                *at.get_mut(bytes) = byte;
            }
            let (mut context, around) = (Context::new_in(), libc.locate(address).address());
            prop_assert!(whole.rule(around, &mut context).is_some());
            for address in (around / 2..around).step_by(4099) {
                if let Some(rule) = tables.rule(address, &mut context) {
                    rule.apply(Some(&tables), &mut { registers }, &mut |_| Some(word));
                }
            }
        }
    }
}
