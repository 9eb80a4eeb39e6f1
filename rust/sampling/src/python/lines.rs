//! The source line of an instruction, from a code object's table. CPython describes the formats in
//! `Objects/lnotab_notes.txt` and `Objects/locations.md`.

use super::layout::LineTable;

/// How many lines after its function's first the instruction at this offset in bytes is. A damaged
/// table gives a wrong number, and no panic.
pub fn line_offset(format: LineTable, table: &[u8], offset: u64) -> i64 {
    let (mut line, mut end) = (0_i64, 0);
    let pairs = table.as_chunks().0.iter().map(|&[bytes, lines]| (u64::from(bytes), lines as i8));
    match format {
        LineTable::Increments => {
            for (bytes, lines) in pairs {
                end += bytes;
                if end > offset {
                    break;
                }
                line += i64::from(lines);
            }
        }
        LineTable::Ranges => {
            const NO_LINE: i8 = -128;
            for (bytes, lines) in pairs {
                line += if lines == NO_LINE { 0 } else { i64::from(lines) };
                end += bytes;
                if end > offset {
                    break;
                }
            }
        }
        // Only the first byte of an entry has its highest bit set.
        LineTable::Locations => {
            for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
                line += match entry[0] >> 3 & 15 {
                    kind @ 10..=12 => i64::from(kind - 10),
                    13 | 14 => signed_varint(&entry[1..]),
                    _ => 0,
                };
                end += 2 * (u64::from(entry[0] & 7) + 1);
                if end > offset {
                    break;
                }
            }
        }
    }
    line
}

/// Each byte has six bits, the lowest first, and a seventh if more follow. The lowest is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    let mut value = 0;
    for (shift, byte) in (0..36).step_by(6).zip(bytes) {
        value |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}
