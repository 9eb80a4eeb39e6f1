//! A call's payload: its own size, then the arguments, then the result.
//!
//! The structs in the sdk's headers change with each ROCm. So a client asks once for each
//! function's parameters, and then reads the arguments straight from the payload.

/// Where the arguments begin. This and the next two are in `include/rocprof-tool/sdk_abi.h` too.
pub const ARGUMENTS_OFFSET: usize = 8;
/// The room for the result of a HIP call.
pub const HIP_RESULT_BYTES: usize = 24;
/// The room for the result of any other call.
pub const RESULT_BYTES: usize = 8;

/// A parameter's place in the payload, from the addresses that the sdk gives for it and for the
/// first parameter. They point into a copy that is gone, so only their difference is of use.
pub fn offset(address: usize, first_address: usize) -> usize {
    address.wrapping_sub(first_address).wrapping_add(ARGUMENTS_OFFSET)
}

/// The bytes of one argument, if the payload has them.
#[inline]
pub fn field(payload: &[u8], offset: usize, bytes: usize) -> Option<&[u8]> {
    payload.get(offset..)?.get(..bytes)
}

/// The room for the result, which has so many bytes.
#[inline]
pub fn result(payload: &[u8], bytes: usize) -> &[u8] {
    &payload[payload.len().saturating_sub(bytes)..]
}

/// A little-endian integer of at most eight bytes.
#[inline]
pub fn unsigned(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&whole) => u64::from_le_bytes(whole),
        None => bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}
