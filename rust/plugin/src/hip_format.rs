//! Formats a HIP call from its arguments' values, as HIP's header would but several times faster.

use rocprof_records::trace::{push_address, push_dim3};
use rocprof_text::number::{push_integer, push_signed};

use crate::bridge::ffi::{Argument, ArgumentKind};

/// The text of one HIP function's calls, with the parts that never change already formatted.
pub struct HipFormat {
    /// The text before each value: `function(first=`, then `, second=` and so on.
    prefixes: Box<[Box<[u8]>]>,
    /// The text after the last value.
    suffix: Box<[u8]>,
}

impl HipFormat {
    pub fn new(function: &str, parameters: &[String]) -> Self {
        let opening = format!("{function}(");
        let prefix = |(index, name): (usize, &String)| {
            let separator = if index == 0 { &opening } else { ", " };
            format!("{separator}{name}=").into_bytes().into()
        };
        let suffix = if parameters.is_empty() { format!("{opening})") } else { ")".into() };
        Self {
            prefixes: parameters.iter().enumerate().map(prefix).collect(),
            suffix: suffix.into_bytes().into(),
        }
    }

    /// Appends `function(name=value, ...)`. Arguments beyond the function's last are ignored.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, arguments: &[Argument]) {
        for (prefix, argument) in self.prefixes.iter().zip(arguments) {
            out.extend_from_slice(prefix);
            write_value(out, argument);
        }
        out.extend_from_slice(&self.suffix);
    }
}

#[inline]
fn write_value(out: &mut Vec<u8>, argument: &Argument) {
    match argument.kind {
        ArgumentKind::Signed => push_signed(out, argument.bits.cast_signed()),
        ArgumentKind::Pointer => push_address(out, argument.bits),
        ArgumentKind::Dim3 => push_dim3(out, argument.dim3),
        ArgumentKind::NoPointee => out.extend_from_slice(b"NULL"),
        _ => push_integer(out, argument.bits),
    }
}
