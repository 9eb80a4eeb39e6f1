//! `function(arguments)` for a HIP or HSA call, in the format of the installed ROCm's headers.

use std::mem;

use cxx::UniquePtr;
use log::warn;

use crate::bridge::ffi::{self, Argument, ArgumentKind, CallData, CallKind, Callback};
use crate::hip_format::HipFormat;

/// This is above the id of every HIP function.
const MAX_HIP_FUNCTIONS: usize = 1024;
/// The length of the array that `ffi::hip_arguments` fills.
const MAX_ARGUMENTS: usize = 14;

/// What is worked out at a HIP function's first call.
struct HipFunction {
    /// `None` if the header's formatter is used.
    format: Option<HipFormat>,
    /// Such a call may name a kernel without launching it.
    edits_graph: bool,
}

pub struct CallText {
    header: UniquePtr<ffi::HeaderFormatter>,
    /// Indexed by the function's id.
    hip_functions: Box<[Option<HipFunction>]>,
    arguments: [Argument; MAX_ARGUMENTS],
    text: Vec<u8>,
    has_reported_unknown: bool,
}

impl CallText {
    pub fn new() -> Self {
        Self {
            header: ffi::new_header_formatter(),
            hip_functions: (0..MAX_HIP_FUNCTIONS).map(|_| None).collect(),
            arguments: [Argument { kind: ArgumentKind::NoPointee, dim3: [0; 3], bits: 0 }; _],
            text: Vec::new(),
            has_reported_unknown: false,
        }
    }

    /// Whether a HIP call that names a kernel also launches it.
    #[inline]
    pub fn is_launch(&mut self, record: &Callback, data: &CallData) -> bool {
        self.prepare(record, data);
        let function = self.hip_functions.get(record.operation as usize);
        !matches!(function, Some(Some(HipFunction { edits_graph: true, .. })))
    }

    /// The text of a HIP or HSA call.
    #[inline]
    pub fn format(&mut self, record: &Callback, data: &CallData) -> &[u8] {
        let id = record.operation;
        let text = if record.kind == CallKind::Hsa {
            self.header.pin_mut().hsa(id, data)
        } else {
            self.prepare(record, data);
            if let Some(Some(HipFunction { format: Some(format), .. })) =
                self.hip_functions.get(id as usize)
            {
                ffi::hip_arguments(id, data, &mut self.arguments);
                self.text.clear();
                format.write(&mut self.text, &self.arguments);
                return &self.text;
            }
            self.header.pin_mut().hip(id, data)
        };
        match text {
            Ok(text) if !text.is_empty() => text,
            _ => {
                write_unknown_call(&mut self.text, record, &mut self.has_reported_unknown);
                &self.text
            }
        }
    }

    #[inline]
    fn prepare(&mut self, record: &Callback, data: &CallData) {
        let id = record.operation as usize;
        if matches!(self.hip_functions.get(id), Some(None)) {
            self.hip_functions[id] = Some(self.describe(record, data));
        }
    }

    #[cold]
    fn describe(&mut self, record: &Callback, data: &CallData) -> HipFunction {
        HipFunction {
            format: self.checked_format(record.operation, data),
            edits_graph: ffi::call_name(record.domain, record.operation).starts_with(b"hipGraph"),
        }
    }

    /// Another ROCm may format a call differently, so ours must first match the header's text.
    fn checked_format(&mut self, id: u32, data: &CallData) -> Option<HipFormat> {
        let ffi::Signature { function, parameters } = ffi::hip_signature(id, data);
        if function.is_empty() || parameters.len() > MAX_ARGUMENTS {
            return None;
        }
        let format = HipFormat::new(&function, &parameters);
        ffi::hip_arguments(id, data, &mut self.arguments);
        self.text.clear();
        format.write(&mut self.text, &self.arguments);
        if !self.header.pin_mut().hip(id, data).is_ok_and(|text| text == self.text) {
            warn!(
                "ROCm formats the arguments of {function} in an unexpected way; its slower \
                 formatter is used"
            );
            return None;
        }
        Some(format)
    }
}

/// AMD's plugin aborts on such an HSA call, and gives a HIP call a line that stops `tblextr.py`.
#[cold]
fn write_unknown_call(text: &mut Vec<u8>, record: &Callback, has_reported: &mut bool) {
    let function = ffi::call_name(record.domain, record.operation);
    if !mem::replace(has_reported, true) {
        warn!(
            "the arguments of {} (call {}), and of any other call that the plugin's headers lack, \
             are left out. Build it against this ROCm to get them",
            function.escape_ascii(),
            record.operation
        );
    }
    text.clear();
    text.extend_from_slice(function);
    text.extend_from_slice(b"()");
}
