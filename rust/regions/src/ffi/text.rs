//! C strings.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A C string that may be null. Build one only from a pointer that a C caller has passed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub(super) *const c_char);

impl Text {
    #[inline(always)]
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the C caller promises null or a string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn lossy(&self) -> Option<Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}
