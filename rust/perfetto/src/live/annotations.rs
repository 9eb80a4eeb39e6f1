//! The names and values that the caller attaches to an event.

use prost::encoding::{WireType, double, encode_key, encode_varint, fixed64, int64, uint64};

use super::{clipped, field};
use crate::Value;

/// An event takes no further annotation once it has this many bytes of them.
const MAX_BYTES: usize = 16 << 20;

/// The annotations of the event that is being written.
#[derive(Debug, Default)]
pub struct Annotations {
    pub(super) encoded: Vec<u8>,
    one: Vec<u8>,
}

impl Annotations {
    /// Adds one, which queries find under `debug.NAME`.
    pub fn add(&mut self, name: &str, value: Value) {
        if self.encoded.len() >= MAX_BYTES {
            return;
        }
        let one = &mut self.one;
        one.clear();
        delimited(field::ANNOTATION_NAME, clipped(name).as_bytes(), one);
        match value {
            Value::Count(count) => uint64::encode(field::UINT_VALUE, &count, one),
            Value::Integer(integer) => int64::encode(field::INT_VALUE, &integer, one),
            Value::Address(address) => uint64::encode(field::POINTER_VALUE, &address, one),
            Value::Real(real) => double::encode(field::DOUBLE_VALUE, &real, one),
            Value::Text(text) => delimited(field::STRING_VALUE, clipped(text).as_bytes(), one),
        }
        delimited(field::ANNOTATION, one, &mut self.encoded);
    }

    /// Adds a flow. Perfetto draws an arrow from each slice with this id to the next.
    pub fn add_flow(&mut self, id: u64) {
        fixed64::encode(field::FLOW_IDS, &id, &mut self.encoded);
    }
}

/// Encodes a length-delimited field. prost's function for that needs owned bytes.
pub(super) fn delimited(field: u32, bytes: &[u8], out: &mut Vec<u8>) {
    encode_key(field, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}
