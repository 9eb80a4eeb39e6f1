//! `function(arguments)` for a HIP or HSA call, as the installed ROCm's headers word it.

use cxx::UniquePtr;

use crate::bridge::ffi::{self, CallData, CallKind, Callback};
use crate::warn;

/// Above the id of every HIP call.
const HIP_CALLS: usize = 1024;

/// Where a HIP call's text comes from.
#[derive(Clone, Copy)]
enum Source {
    Undecided,
    /// The shim's own formatter, which is several times faster.
    Quick,
    Header,
}

pub struct CallText {
    shim: UniquePtr<ffi::CallText>,
    sources: Box<[Source; HIP_CALLS]>,
    unknown_reported: bool,
}

impl CallText {
    pub fn new() -> Self {
        let sources = Box::new([Source::Undecided; HIP_CALLS]);
        Self { shim: ffi::new_call_text(), sources, unknown_reported: false }
    }

    /// The function, and its arguments with their parentheses.
    #[inline]
    pub fn of(&mut self, record: &Callback, data: &CallData) -> (&[u8], &[u8]) {
        let call = record.operation;
        let text = if record.kind == CallKind::Hsa {
            self.shim.pin_mut().hsa(call, data)
        } else if self.is_quick(call, data) {
            Ok(self.shim.pin_mut().quick_hip(call, data))
        } else {
            self.shim.pin_mut().hip(call, data)
        };
        match text.ok().and_then(|text| Some(text.split_at(memchr::memchr(b'(', text)?))) {
            Some(parts) => parts,
            None => (unknown_function(record, &mut self.unknown_reported), b"()"),
        }
    }

    #[inline]
    fn is_quick(&mut self, call: u32, data: &CallData) -> bool {
        match self.sources.get(call as usize) {
            Some(Source::Quick) => true,
            Some(Source::Undecided) => self.try_quick(call, data),
            Some(Source::Header) | None => false,
        }
    }

    /// Another ROCm may word a call differently, so each formatter must first match the header.
    #[cold]
    fn try_quick(&mut self, call: u32, data: &CallData) -> bool {
        let quick = self.shim.pin_mut().quick_hip(call, data).to_vec();
        let exists = !quick.is_empty();
        let matches = exists && self.shim.pin_mut().hip(call, data).is_ok_and(|text| text == quick);
        if exists && !matches {
            let function = quick.split(|&byte| byte == b'(').next().unwrap_or_default();
            warn(format_args!(
                "ROCm words the arguments of {} in an unexpected way; its slower formatter is used",
                function.escape_ascii()
            ));
        }
        self.sources[call as usize] = if matches { Source::Quick } else { Source::Header };
        matches
    }
}

/// AMD's plugin aborts on such an HSA call, and gives a HIP call a line that stops `tblextr.py`.
#[cold]
fn unknown_function(record: &Callback, reported: &mut bool) -> &'static [u8] {
    let function = ffi::call_name(record.domain, record.operation);
    if !std::mem::replace(reported, true) {
        warn(format_args!(
            "the arguments of {} (call {}), and of any other call that the plugin's headers lack, \
             are left out. Build it against this ROCm to get them",
            function.escape_ascii(),
            record.operation
        ));
    }
    function
}
