//! Writes a call's arguments as roctracer does, straight from the sdk's payload.
//!
//! The sdk's own formatter takes microseconds for a call, and the structs in its headers change with
//! each ROCm. So it is asked once for each function's parameters, whose types say how to read them.
#![allow(unsafe_code)]

use std::ffi::CStr;

use rocprof_records::trace::{push_address, push_dim3};
use rocprof_sdk_calls::{HIP_RESULT_BYTES, RESULT_BYTES, Transfer, offset, result, unsigned};
use rocprof_text::number::{push_integer, push_signed};

use crate::bridge::ffi::Parameter;

/// No object lies below this address.
const MIN_ADDRESS: u64 = 4096;

/// How an API's calls are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `(name=value)`. A value that the call returns through a pointer stands for that pointer.
    Hip,
    /// `(value) = result`
    Hsa,
    /// `(name=value)`
    Rccl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// An integer of so many bytes.
    Unsigned(usize),
    Signed(usize),
    Float,
    Pointer,
    Text,
    Dim3,
    /// One of HSA's structs of a single handle.
    Handle,
    /// Any other struct, which the sdk formats.
    Other,
}

impl Kind {
    /// `text` is how the sdk formats a zero of the type.
    fn of(mangled: &str, text: &[u8]) -> Self {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        match mangled {
            "b" | "h" => Self::Unsigned(1),
            "t" => Self::Unsigned(2),
            "j" => Self::Unsigned(4),
            "m" | "y" => Self::Unsigned(8),
            "a" | "c" => Self::Signed(1),
            "s" => Self::Signed(2),
            "i" => Self::Signed(4),
            "l" | "x" => Self::Signed(8),
            "f" => Self::Float,
            "PKc" => Self::Text,
            "4dim3" | "18rocprofiler_dim3_t" => Self::Dim3,
            _ if mangled.starts_with('P') => Self::Pointer,
            _ if text == b"{handle=0}" || text == b"handle=0" => Self::Handle,
            // Only an enum has a name for a type and a word for a value.
            _ if mangled.len() > 1 && !text.is_empty() && text.iter().all(is_word) => {
                Self::Signed(4)
            }
            _ => Self::Other,
        }
    }

    fn bytes(self) -> usize {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) => bytes,
            Self::Float => 4,
            Self::Pointer | Self::Text | Self::Handle => 8,
            Self::Dim3 => 12,
            Self::Other => 0,
        }
    }
}

struct Field {
    /// The text before the value, such as `, size=`.
    prefix: Box<[u8]>,
    offset: usize,
    kind: Kind,
    /// What the field points to, if that is written in its place.
    pointee: Option<Kind>,
}

/// One function's parameters, with the text that never changes already formatted.
pub struct Signature {
    pub function: Box<[u8]>,
    dialect: Dialect,
    fields: Box<[Field]>,
    transfer: Option<Transfer>,
    has_result: bool,
}

impl Signature {
    pub fn new(function: &str, dialect: Dialect, parameters: &[Parameter]) -> Self {
        let first = parameters.first().map_or(0, |parameter| parameter.address);
        let offset = |it: &Parameter| offset(it.address, first);
        let field = |(position, parameter): (usize, &Parameter)| {
            let separator = if position == 0 { "" } else { ", " };
            let prefix = match dialect {
                Dialect::Hsa => separator.into(),
                _ => format!("{separator}{}=", parameter.name),
            };
            Field {
                prefix: prefix.into_bytes().into(),
                offset: offset(parameter),
                kind: Kind::of(&parameter.mangled_type, &parameter.text),
                pointee: output(position, parameter).filter(|_| dialect == Dialect::Hip),
            }
        };
        let direction = parameters.iter().find(|it| it.mangled_type == Transfer::DIRECTION_TYPE);
        Self {
            function: function.as_bytes().into(),
            dialect,
            fields: parameters.iter().enumerate().map(field).collect(),
            transfer: Transfer::of(function, direction.map(offset)),
            has_result: dialect == Dialect::Hsa && !returns_nothing(function),
        }
    }

    /// What the call's copy or fill is called in a trace, if it makes one.
    #[inline]
    pub fn transfer(&self, payload: &[u8]) -> Option<&'static str> {
        Some(self.transfer?.name(payload))
    }

    /// Appends the arguments of a call that has returned. `formatted` gives the sdk's own text for
    /// them.
    ///
    /// The payload must be the sdk's, because this follows the pointers in it.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, payload: &[u8], formatted: impl Fn() -> Vec<Parameter>) {
        let has_succeeded = result(payload, HIP_RESULT_BYTES).starts_with(&[0; 4]);
        out.push(b'(');
        for (position, field) in self.fields.iter().enumerate() {
            out.extend_from_slice(&field.prefix);
            let value = rocprof_sdk_calls::field(payload, field.offset, field.kind.bytes());
            match (value.filter(|_| field.kind != Kind::Other), field.pointee) {
                (Some(pointer), Some(kind)) => write_pointee(out, pointer, kind, has_succeeded),
                (Some(value), None) => write_value(out, field.kind, value),
                (None, _) => {
                    out.extend(formatted().get(position).into_iter().flat_map(|it| &it.text))
                }
            }
        }
        out.push(b')');
        if self.has_result {
            out.extend_from_slice(b" = ");
            write_value(out, Kind::Signed(RESULT_BYTES), result(payload, RESULT_BYTES));
        } else if self.dialect == Dialect::Hsa {
            out.extend_from_slice(b" = void");
        }
    }
}

/// What one of HIP's parameters points to, if the call returns a value through it. A pointer to
/// pointers is an array instead unless it comes first, or is the stream of a launch.
fn output(position: usize, parameter: &Parameter) -> Option<Kind> {
    let pointee = parameter.mangled_type.strip_prefix('P')?;
    match pointee {
        "i" | "j" | "m" | "f" | "4dim3" => Some(Kind::of(pointee, b"")),
        _ if position == 0 || parameter.name == "stream" => {
            pointee.starts_with('P').then_some(Kind::Pointer)
        }
        _ => None,
    }
}

/// HSA's stores, and its updates of a signal, are the functions without a result.
fn returns_nothing(function: &str) -> bool {
    let updates = ["add", "subtract", "and", "or", "xor"];
    let operation = function.strip_prefix("hsa_signal_").and_then(|rest| rest.split('_').next());
    function.contains("_store_") || operation.is_some_and(|it| updates.contains(&it))
}

#[inline]
fn write_pointee(out: &mut Vec<u8>, pointer: &[u8], kind: Kind, has_succeeded: bool) {
    match unsigned(pointer) {
        0 => out.extend_from_slice(b"NULL"),
        address @ MIN_ADDRESS.. if has_succeeded => {
            // SAFETY: the call has just stored a value of this type there, and has not returned yet.
            let value = unsafe { std::slice::from_raw_parts(address as *const u8, kind.bytes()) };
            write_value(out, kind, value);
        }
        address => push_address(out, address),
    }
}

#[inline]
fn write_value(out: &mut Vec<u8>, kind: Kind, value: &[u8]) {
    let number = unsigned(value);
    match kind {
        Kind::Unsigned(_) | Kind::Other => push_integer(out, number),
        Kind::Signed(bytes) => {
            let unused_bits = 64 - 8 * bytes;
            push_signed(out, number.cast_signed() << unused_bits >> unused_bits);
        }
        Kind::Float => out.extend(f32::from_bits(number as u32).to_string().bytes()),
        Kind::Text if number >= MIN_ADDRESS => {
            // SAFETY: the program has passed this as a C string, to a call that has not returned yet.
            out.extend_from_slice(unsafe { CStr::from_ptr(number as *const _) }.to_bytes());
        }
        Kind::Pointer | Kind::Text => push_address(out, number),
        Kind::Dim3 => push_dim3(out, [0, 4, 8].map(|at| unsigned(&value[at..at + 4]) as u32)),
        Kind::Handle => {
            out.extend_from_slice(b"{handle=");
            push_integer(out, number);
            out.push(b'}');
        }
    }
}

#[cfg(test)]
mod tests {
    use rocprof_sdk_calls::ARGUMENTS_OFFSET;

    use super::*;

    /// Each parameter is its name, its type, the sdk's text for zero, and its value.
    fn written(
        function: &str,
        dialect: Dialect,
        arguments: &[(&str, &str, &str, &[u8])],
        result: u8,
    ) -> String {
        let (mut payload, mut parameters) = (vec![0; ARGUMENTS_OFFSET], Vec::new());
        for &(name, mangled_type, text, value) in arguments {
            let (name, mangled_type, address) =
                (name.into(), mangled_type.into(), 5000 + payload.len());
            parameters.push(Parameter { name, mangled_type, text: text.into(), address });
            payload.extend(value);
        }
        payload.push(result);
        let result_bytes = if dialect == Dialect::Hip { HIP_RESULT_BYTES } else { RESULT_BYTES };
        payload.resize(payload.len() + result_bytes - 1, 0);
        let signature = Signature::new(function, dialect, &parameters);
        let formatted = || {
            let text = || b"{by the sdk}".into();
            let new = |_| Parameter {
                name: "".into(),
                mangled_type: "".into(),
                text: text(),
                address: 0,
            };
            arguments.iter().map(new).collect()
        };
        let mut out = signature.transfer(&payload).unwrap_or_default().as_bytes().to_vec();
        signature.write(&mut out, &payload, formatted);
        String::from_utf8(out).unwrap()
    }

    fn address_of<T>(value: &T) -> [u8; 8] {
        (std::ptr::from_ref(value).expose_provenance() as u64).to_le_bytes()
    }

    #[test]
    fn hip_arguments_are_written_as_roctracer_writes_them() {
        let grid = [7_u32, 2, 1].map(u32::to_le_bytes).concat();
        let arguments = [
            ("numBlocks", "18rocprofiler_dim3_t", "{z=0, y=0, x=0}", &grid[..]),
            ("device", "i", "0", &(-1_i32).to_le_bytes()),
            ("args", "PPv", "(null)", &0x10_u64.to_le_bytes()),
            ("stream", "P12ihipStream_t", "0", &[0; 8]),
            ("name", "PKc", "(null)", &address_of(b"k\0")),
            ("extent", "9hipExtent", "{depth=0}", &[0; 24]),
        ];
        assert_eq!(
            written("hipLaunch", Dialect::Hip, &arguments, 0),
            "(numBlocks={z=1, y=2, x=7}, device=-1, args=0x10, stream=0, name=k, extent={by the sdk})"
        );
    }

    #[test]
    fn a_returned_value_is_read_only_if_the_call_has_stored_one() {
        let allocate = |pointer: [u8; 8], result| {
            written("hipMalloc", Dialect::Hip, &[("ptr", "PPv", "(null)", &pointer)], result)
        };
        assert_eq!(allocate(address_of(&0xabc_u64), 0), "(ptr=0xabc)");
        assert_eq!(allocate([0; 8], 1), "(ptr=NULL)");
        assert_eq!(allocate(0x10000_u64.to_le_bytes(), 1), "(ptr=0x10000)");
    }

    #[test]
    fn a_copy_is_named_after_its_direction() {
        let copy = |function, kind: i32| {
            let arguments = [("kind", "13hipMemcpyKind", "HostToHost", &kind.to_le_bytes()[..])];
            written(function, Dialect::Hip, &arguments, 0)
        };
        assert_eq!(copy("hipMemcpy", 2), "CopyDeviceToHost(kind=2)");
        assert_eq!(copy("hipGraphAddMemcpyNode1D", 1), "(kind=1)");
    }

    #[test]
    fn hsa_arguments_have_no_names_and_a_result() {
        let signal = [("signal", "12hsa_signal_s", "{handle=0}", &9_u64.to_le_bytes()[..])];
        assert_eq!(
            written("hsa_signal_load_relaxed", Dialect::Hsa, &signal, 3),
            "({handle=9}) = 3"
        );
        assert_eq!(
            written("hsa_signal_or_relaxed", Dialect::Hsa, &signal, 0),
            "({handle=9}) = void"
        );
    }
}
