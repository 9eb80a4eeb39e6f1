//! Named tracks, for work that belongs to no thread. Their public methods are in `api`.

use crate::category::Category;

#[derive(Debug)]
struct Entry {
    index: usize,
    category: Category,
    name: String,
}

/// A row of the trace, such as a GPU's queue. Any thread may push to it and pop from it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Track(&'static Entry);

impl Track {
    /// The entry is leaked, because C callers keep pointers to it.
    pub(crate) fn create(index: usize, category: Category, name: String) -> Self {
        Self(Box::leak(Box::new(Entry { index, category, name })))
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    pub(crate) fn index(self) -> usize {
        self.0.index
    }

    pub(crate) fn category(self) -> Category {
        self.0.category
    }
}
