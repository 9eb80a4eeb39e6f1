//! A buffer of encoded packets, and a cursor that writes one field by field.

use prost::Message;
use prost::encoding::message;

use crate::schema::{Packet, TRACE_PACKET};

/// A [`Cursor`] counts in a `u8` and stores up to eight bytes at once, so no store can leave this.
const WINDOW: usize = 256 + 8;
pub(super) type Window = [u8; WINDOW];

/// Whole packets. Buffers written one after another, in any mix of sequences, form a trace.
#[derive(Debug, Default)]
pub struct Buffer {
    /// This is longer than `len`, so that a packet is written without a capacity check for each
    /// field.
    bytes: Vec<u8>,
    len: usize,
}

impl Buffer {
    /// The packets.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Forgets the packets, and keeps the memory.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Replaces bytes from `offset` on.
    pub fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn room(&mut self, size: usize) -> &mut [u8] {
        if self.bytes.len() < self.len + size {
            self.grow(self.len + size);
        }
        &mut self.bytes[self.len..self.len + size]
    }

    /// Grows in small steps, because most threads record next to nothing.
    #[cold]
    fn grow(&mut self, needed: usize) {
        self.bytes.resize(needed + needed.min(4096), 0);
    }

    /// The room for the next packet, which [`Self::advance`] then adds.
    #[inline(always)]
    pub(super) fn window(&mut self) -> &mut Window {
        self.room(WINDOW).try_into().expect("room gives the size asked for")
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, size: usize) {
        self.len += size;
    }

    /// Adds what `write` writes, which must be under 256 bytes.
    #[inline(always)]
    pub(super) fn write<T>(&mut self, write: impl FnOnce(&mut Cursor) -> T) -> T {
        let mut cursor = Cursor { window: self.window(), at: 0 };
        let result = write(&mut cursor);
        self.len += usize::from(cursor.at);
        result
    }

    pub(super) fn extend(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    pub(super) fn push(&mut self, packet: &Packet) {
        let size = packet.encoded_len();
        let size = 1 + prost::length_delimiter_len(size) + size;
        message::encode(TRACE_PACKET, packet, &mut self.room(size));
        self.len += size;
    }
}

/// Appends fields whose numbers are under 2048.
pub(super) struct Cursor<'a> {
    window: &'a mut Window,
    pub at: u8,
}

/// Where the length of a nested message goes, and how many bytes it has.
pub(super) struct Length {
    at: u8,
    is_wide: bool,
}

impl Cursor<'_> {
    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.window[usize::from(self.at)..][..N].copy_from_slice(&bytes);
        self.at = self.at.wrapping_add(N as u8);
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put([value as u8 | 0x80]);
            value >>= 7;
        }
        self.put([value as u8]);
    }

    #[inline(always)]
    pub fn number(&mut self, field: u32, value: u64) {
        self.varint(u64::from(field << 3));
        self.varint(value);
    }

    /// Writes a number that is nearly always large, without a loop.
    #[inline(always)]
    pub fn long_number(&mut self, field: u32, value: u64) {
        if value >> 56 != 0 {
            return self.number(field, value);
        }
        self.padded_number(field, padded(value));
    }

    /// Writes a number that [`padded`] has encoded.
    #[inline(always)]
    pub fn padded_number(&mut self, field: u32, bytes: [u8; 8]) {
        self.varint(u64::from(field << 3));
        self.put(bytes);
    }

    /// Starts a nested message: of under 128 bytes, or if it `is_wide`, of under 256 MB.
    #[inline(always)]
    pub fn open(&mut self, field: u32, is_wide: bool) -> Length {
        self.varint(u64::from(field << 3 | 2));
        let length = Length { at: self.at, is_wide };
        self.at = self.at.wrapping_add(if is_wide { 4 } else { 1 });
        length
    }

    /// Ends a nested message, of which `more` bytes will follow what the cursor wrote.
    #[inline(always)]
    pub fn close(&mut self, Length { at, is_wide }: Length, more: usize) {
        let (start, written) = (usize::from(at), self.at.wrapping_sub(at));
        if is_wide {
            let [a, b, c, d, ..] = padded(u64::from(written) - 4 + more as u64);
            self.window[start..start + 4].copy_from_slice(&[a, b, c, d & 0x7f]);
        } else {
            self.window[start] = written.wrapping_sub(1);
        }
    }
}

/// Encodes a number under 2^56 as a varint of exactly eight bytes. Readers accept the padding.
#[inline(always)]
pub(super) fn padded(value: u64) -> [u8; 8] {
    let halves = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let quarters = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
    let bytes = quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
    (bytes | 0x0080_8080_8080_8080).to_le_bytes()
}
