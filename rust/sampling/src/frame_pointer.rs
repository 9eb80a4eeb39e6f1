//! Finds the frame pointer of a waiting thread, which the kernel does not report.
//!
//! It is needed in the innermost function that has one, unless a callee happened to save it. It
//! points just below that function's return address.

use crate::modules::Module;
use crate::os;
use crate::rules::Rule;

/// How far `alloca` and the like are followed.
const SEARCH_BYTES: u64 = 32 << 10;
const PROLOGUE_BYTES: usize = 64;

/// The frame pointer of the function that is at `address`.
pub fn recover(
    module: &Module,
    rule: &Rule,
    address: u64,
    stack_pointer: u64,
    read: &mut impl FnMut(u64) -> Option<u64>,
) -> Option<u64> {
    let function = address.checked_sub(rule.offset_in_function.into())?;
    let prologue: [u8; PROLOGUE_BYTES] = os::read_array(function)?;
    let has_run = &prologue[..PROLOGUE_BYTES.min(rule.offset_in_function as usize)];
    let fixed_bytes = rule.saved_bytes().saturating_sub(16) + reserved_bytes(has_run);
    let lowest = stack_pointer.checked_add(fixed_bytes)?;
    for candidate in (lowest..lowest.checked_add(SEARCH_BYTES)?).step_by(8) {
        let return_address = read(candidate + 8)?;
        // This check saves a system call for each word that is only data.
        if candidate != lowest && !module.contains(return_address) {
            continue;
        }
        let Some(before) = return_address.checked_sub(8).and_then(os::read_array) else { continue };
        // Above the expected place the stack may hold stale return addresses, so only a call of
        // this very function is accepted.
        let is_found = match direct_call(before) {
            Some(jump) => {
                candidate == lowest || return_address.wrapping_add_signed(jump) == function
            }
            None => candidate == lowest && ends_in_indirect_call(before),
        };
        if is_found {
            return Some(candidate);
        }
    }
    None
}

/// The operand of the first `sub rsp, N`.
fn reserved_bytes(code: &[u8]) -> u64 {
    let operand = |start| match code[start..] {
        [0x48, 0x83, 0xec, bytes, ..] => Some(bytes.into()),
        [0x48, 0x81, 0xec, a, b, c, d, ..] => Some(u32::from_le_bytes([a, b, c, d]).into()),
        // `add rsp, -128` is shorter than its `sub`.
        [0x48, 0x83, 0xc4, 0x80, ..] => Some(128),
        _ => None,
    };
    (0..code.len()).find_map(operand).unwrap_or(0)
}

/// How far the direct call that `code` ends in jumps.
fn direct_call(code: [u8; 8]) -> Option<i64> {
    let [.., opcode, a, b, c, d] = code;
    (opcode == 0xe8).then(|| i32::from_le_bytes([a, b, c, d]).into())
}

fn ends_in_indirect_call(code: [u8; 8]) -> bool {
    let is_call = |length: usize| code[8 - length] == 0xff && code[9 - length] >> 3 & 7 == 2;
    [2, 3, 4, 6, 7].into_iter().any(is_call)
}
