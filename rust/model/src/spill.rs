//! Bytes that move to a temporary file once there are many.
//!
//! They are written with `write`, so that a full disk is an error and not a `SIGBUS`. They are read
//! through a mapping, whose pages are given back to the kernel every so often.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

const SEGMENT_BYTES: usize = 8 << 20;
/// This many segments stay on the heap, so that most runs need no file.
const HEAP_SEGMENTS: usize = 2;
/// A segment is written in pieces of this size, since the readers' other threads wait meanwhile.
const WRITE_BYTES: usize = 256 << 10;
/// Reads are counted in chunks, one for each bit of a `u64`.
const CHUNK_BYTES: usize = SEGMENT_BYTES / 64;
const MAX_RESIDENT_CHUNKS: usize = (16 << 20) / CHUNK_BYTES;

enum Segment {
    Heap(Vec<u8>),
    /// The mapping, and a bit for each chunk that has been read since the pages were given back.
    Mapped(Mmap, AtomicU64),
}

/// An address is a segment's number in the upper 32 bits, and an offset in the lower.
#[derive(Default)]
pub(crate) struct Spill {
    full: Vec<Segment>,
    last: Vec<u8>,
    file: Option<File>,
    /// How much of `last` is in the file already.
    written: usize,
    has_failed: bool,
    resident_chunks: AtomicUsize,
}

impl Spill {
    /// Appends the parts as one piece, and returns its address.
    pub fn push(&mut self, parts: &[&[u8]]) -> u64 {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        if self.last.len() + length > SEGMENT_BYTES && !self.last.is_empty() {
            self.end_segment();
        }
        let address = (self.full.len() as u64) << 32 | self.last.len() as u64;
        parts.iter().for_each(|part| self.last.extend_from_slice(part));
        if self.file.is_some() && self.last.len() - self.written >= WRITE_BYTES {
            self.try_file(Self::write_pending);
        }
        address
    }

    fn end_segment(&mut self) {
        if self.full.len() >= HEAP_SEGMENTS
            && let Some(map) = self.try_file(Self::map_last)
        {
            self.last.clear();
            self.written = 0;
            return self.full.push(Segment::Mapped(map, AtomicU64::new(0)));
        }
        let next = Vec::with_capacity(SEGMENT_BYTES);
        self.full.push(Segment::Heap(std::mem::replace(&mut self.last, next)));
    }

    /// Does something with the file. After the first failure, the file is given up.
    fn try_file<T>(&mut self, action: fn(&mut Self) -> io::Result<T>) -> Option<T> {
        if self.has_failed {
            return None;
        }
        let result = action(self).inspect_err(|cause| {
            (self.has_failed, self.file) = (true, None);
            log::warn!(
                "cannot write a temporary file in {}, so the run stays in memory: {cause}",
                tempfile::env::temp_dir().display()
            );
        });
        result.ok()
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all(&self.last[self.written..])?;
        self.written = self.last.len();
        Ok(())
    }

    fn map_last(&mut self) -> io::Result<Mmap> {
        self.write_pending()?;
        let mut file = self.file.as_ref().expect("it has just been written");
        let start = file.stream_position()? - self.last.len() as u64;
        // SAFETY: the file has no name, and this part of it is never written again.
        unsafe { MmapOptions::new().offset(start).len(self.last.len()).map(file) }
    }

    /// The bytes from `address` to the end of the piece that holds it, and maybe more.
    #[inline]
    pub fn from(&self, address: u64) -> &[u8] {
        let offset = address as u32 as usize;
        match self.full.get((address >> 32) as usize) {
            None => &self.last[offset..],
            Some(Segment::Heap(bytes)) => &bytes[offset..],
            Some(Segment::Mapped(map, chunks)) => {
                let chunk = 1 << (offset / CHUNK_BYTES % 64);
                if chunks.load(Relaxed) & chunk == 0 {
                    self.count_chunk();
                    chunks.fetch_or(chunk, Relaxed);
                }
                &map[offset..]
            }
        }
    }

    #[cold]
    fn count_chunk(&self) {
        if !(self.resident_chunks.fetch_add(1, Relaxed) + 1).is_multiple_of(MAX_RESIDENT_CHUNKS) {
            return;
        }
        for segment in &self.full {
            if let Segment::Mapped(map, chunks) = segment
                && chunks.swap(0, Relaxed) != 0
            {
                // SAFETY: the mapping is shared and read-only, so a page that is read again has the
                // same bytes. If the advice fails, the pages only stay resident.
                let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
            }
        }
    }
}

/// Stands for a text in [`Texts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextId(u64);
crate::packed_struct!(TextId: 0);

/// Texts that are too many and too different to keep as names, such as the arguments of calls.
#[derive(Default)]
pub struct Texts(Spill);

impl Texts {
    /// Adds a text of less than 4 GiB.
    pub fn push(&mut self, text: &str) -> TextId {
        TextId(self.0.push(&[&(text.len() as u32).to_le_bytes(), text.as_bytes()]))
    }

    /// A text's UTF-8, which is quicker to get than the checked text.
    #[inline]
    pub fn bytes(&self, id: TextId) -> &[u8] {
        let (length, text) = self.0.from(id.0).split_first_chunk().expect("a length was pushed");
        &text[..u32::from_le_bytes(*length) as usize]
    }
}

impl std::ops::Index<TextId> for Texts {
    type Output = str;

    #[inline]
    fn index(&self, id: TextId) -> &str {
        str::from_utf8(self.bytes(id)).expect("a text was pushed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(number: usize) -> String {
        format!("{number:08}").repeat(8000 + number)
    }

    fn round_trip(mut texts: Texts) -> Spill {
        let ids: Vec<_> = (0..800).map(|number| texts.push(&text(number))).collect();
        let last_spilled = &texts[ids[500]];
        assert!(ids.iter().enumerate().all(|(number, &id)| texts[id] == text(number)));
        assert_eq!(last_spilled, text(500));
        texts.0
    }

    #[test]
    fn spilled_texts_stay_readable_after_their_pages_are_given_back() {
        let spill = round_trip(Texts::default());
        assert!(matches!(spill.full[HEAP_SEGMENTS], Segment::Mapped(..)));
        assert!(spill.resident_chunks.into_inner() > MAX_RESIDENT_CHUNKS);
    }

    #[test]
    fn texts_stay_on_the_heap_if_the_disk_is_full() {
        let file = File::options().write(true).open("/dev/full").ok();
        let spill = round_trip(Texts(Spill { file, ..Spill::default() }));
        assert!(spill.has_failed && spill.full.iter().all(|own| matches!(own, Segment::Heap(_))));
    }
}
