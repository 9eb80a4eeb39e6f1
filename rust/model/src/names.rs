//! The names of kernels, functions and ranges, each stored once.

use std::ops::Index;

use foldhash::fast::RandomState;

/// A set in order of insertion, with a fast hasher.
pub type IndexSet<T> = indexmap::IndexSet<T, RandomState>;
/// A map in order of insertion, with a fast hasher.
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, RandomState>;

/// The number of a name in [`Names`], from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(pub u32);
crate::packed_struct!(NameId: 0);

/// All the names of a run.
#[derive(Debug, Default)]
pub struct Names(IndexSet<Box<str>>);

impl Names {
    /// The number of a name, which is added if it is new.
    pub fn id(&mut self, name: &str) -> NameId {
        let known = self.0.get_index_of(name);
        NameId(known.unwrap_or_else(|| self.0.insert_full(name.into()).0) as u32)
    }

    /// The names in order of their numbers.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// A value for each name, which a [`NameId`]'s number indexes.
    pub fn table_of<T: Clone>(&self, value: T) -> Vec<T> {
        vec![value; self.0.len()]
    }
}

impl Index<NameId> for Names {
    type Output = str;

    #[inline]
    fn index(&self, id: NameId) -> &str {
        &self.0[id.0 as usize]
    }
}
