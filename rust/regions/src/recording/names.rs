//! Interns the names that one thread or track has used.

use foldhash::fast::FixedState;
use indexmap::IndexMap;
pub use rocprof_model::NameId;
use rocprof_perfetto::live::{Label, Sequence};

use crate::category::Category;

/// The limit on new names, so that names which never repeat cannot fill the memory.
const MAX_BYTES: usize = 1 << 20;
const ENTRY_BYTES: usize = 80;
const HINTS: usize = 128;

/// Formats a region's name for a message.
pub fn quoted(name: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(name))
}

/// Compares names of the usual lengths without calling `memcmp`.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn has_same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        let tail = one.len() - N;
        one[..N] == other[..N] && one[tail..][..N] == other[tail..][..N]
    }
    one.len() == other.len()
        && match one.len() {
            8..=16 => has_same_ends::<8>(one, other),
            17..=32 => has_same_ends::<16>(one, other),
            4..=7 => has_same_ends::<4>(one, other),
            _ => one == other,
        }
}

/// An id is valid until the next [`Names::keep_only`].
pub struct Names {
    /// Each name, with its label in the trace once it has one.
    known: IndexMap<Box<[u8]>, Option<Label>, FixedState>,
    /// The memory added since the last [`Self::keep_only`].
    new_bytes: usize,
    /// A cache from the address of the caller's string to the name last seen there. A hit saves
    /// hashing the text.
    hints: [NameId; HINTS],
}

impl Default for Names {
    fn default() -> Self {
        Self { known: IndexMap::default(), new_bytes: 0, hints: [NameId(0); HINTS] }
    }
}

impl Names {
    pub fn id(&mut self, name: &[u8]) -> NameId {
        self.find(name).map_or_else(|| self.add(name), |(id, _)| id)
    }

    #[inline(always)]
    pub fn find(&mut self, name: &[u8]) -> Option<(NameId, Option<Label>)> {
        // Fibonacci hashing. Every push does this, and it takes fewer instructions than a `Hasher`.
        let hash = (name.as_ptr().addr() as u32).wrapping_mul(0x9e37_79b1);
        let index = (hash >> (u32::BITS - HINTS.ilog2())) as usize;
        let hint = self.hints[index];
        match self.known.get_index(hint.0 as usize) {
            Some((text, &label)) if is_same(text, name) => Some((hint, label)),
            _ => self.find_by_text(name, index).map(|id| (id, self.known[id.0 as usize])),
        }
    }

    #[inline(never)]
    fn find_by_text(&mut self, name: &[u8], index: usize) -> Option<NameId> {
        self.hints[index] = NameId(self.known.get_index_of(name)? as u32);
        Some(self.hints[index])
    }

    #[inline(always)]
    pub fn has_text(&self, id: NameId, name: &[u8]) -> bool {
        is_same(self.text(id), name)
    }

    #[cold]
    fn add(&mut self, name: &[u8]) -> NameId {
        self.new_bytes += name.len() + ENTRY_BYTES;
        NameId(self.known.insert_full(name.into(), None).0 as u32)
    }

    #[inline(always)]
    pub fn text(&self, id: NameId) -> &[u8] {
        self.known.get_index(id.0 as usize).map_or(&[], |(name, _)| name)
    }

    /// The name's label in `sequence`, which must be the same in every call.
    #[inline(always)]
    pub fn label(&mut self, id: NameId, category: Category, sequence: &mut Sequence) -> Label {
        match self.known[id.0 as usize] {
            Some(label) if label.category == category.index() => label,
            _ => self.add_label(id, category, sequence),
        }
    }

    #[cold]
    fn add_label(&mut self, id: NameId, category: Category, sequence: &mut Sequence) -> Label {
        sequence.describe_category(category.index(), category.name());
        let new = || sequence.label(&String::from_utf8_lossy(self.text(id)), category.index());
        let mut label = self.known[id.0 as usize].unwrap_or_else(new);
        label.category = category.index();
        self.known[id.0 as usize] = Some(label);
        label
    }

    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.new_bytes > MAX_BYTES
    }

    /// Forgets all names but these, which get new ids.
    #[cold]
    pub fn keep_only<'a>(&mut self, ids: impl Iterator<Item = &'a mut NameId>) {
        let old = std::mem::take(self);
        for id in ids {
            *id = self.id(old.text(*id));
        }
        self.new_bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_at_one_address_are_told_apart_by_any_byte() {
        let (mut names, mut buffer) = (Names::default(), [b'a'; 40]);
        for length in 0..=buffer.len() {
            for at in 0..length {
                let plain = [(); 2].map(|()| names.id(&buffer[..length]))[1];
                buffer[at] = b'b';
                let changed = names.id(&buffer[..length]);
                assert_eq!(names.text(changed), &buffer[..length]);
                assert!(!names.has_text(plain, &buffer[..length]));
                buffer[at] = b'a';
            }
        }
    }
}
