//! Formats a HIP call from its arguments' values, as HIP's header would but several times faster.

use rocprof_text::number::{push_hex, push_integer, push_signed};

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
        // A C++ stream writes a null pointer without `0x`.
        ArgumentKind::Pointer if argument.bits != 0 => {
            out.extend_from_slice(b"0x");
            push_hex(out, argument.bits);
        }
        ArgumentKind::Dim3 => {
            let [x, y, z] = argument.dim3;
            out.extend_from_slice(b"{z=");
            push_integer(out, z);
            out.extend_from_slice(b", y=");
            push_integer(out, y);
            out.extend_from_slice(b", x=");
            push_integer(out, x);
            out.push(b'}');
        }
        ArgumentKind::NoPointee => out.extend_from_slice(b"NULL"),
        _ => push_integer(out, argument.bits),
    }
}
