//! The names that one thread or track has used, copied and told apart by their contents.

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use rocprof_perfetto::live::Label;

/// Stands for a name until the next [`Names::keep_only`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct NameId(u32);

/// Names that are made up as the program runs must not fill the memory.
const MOST_BYTES: usize = 1 << 20;
const ENTRY_BYTES: usize = 80;

#[derive(Default)]
pub struct Names {
    /// With the label under which the trace knows each, once it does.
    known: IndexMap<Box<[u8]>, Option<Label>, FixedState>,
    /// Since the last [`Self::keep_only`].
    new_bytes: usize,
}

impl Names {
    #[inline(always)]
    pub fn id(&mut self, name: &[u8]) -> NameId {
        match self.known.get_index_of(name) {
            Some(index) => NameId(index as u32),
            None => self.add(name),
        }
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

    #[inline(always)]
    pub fn label(&mut self, id: NameId) -> &mut Option<Label> {
        &mut self.known[id.0 as usize]
    }

    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.new_bytes > MOST_BYTES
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
