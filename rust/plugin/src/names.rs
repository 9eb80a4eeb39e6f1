//! Kernel names as they are written, demangled once for each.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rocprof_comgr::Comgr;
use rocprof_records::basename;
use rocprof_records::details::Detail;

pub struct Name {
    pub whole: Box<[u8]>,
    pub base: Box<[u8]>,
}

pub struct Names {
    /// Without it, names stay mangled.
    demangler: Option<Comgr>,
    /// The key is the mangled text, because roctracer frees each name and reuses its address.
    names: IndexMap<Box<[u8]>, Name, RandomState>,
    /// How many of them [`Self::take_new`] has given.
    taken: usize,
}

impl Names {
    pub fn new(demangler: Option<Comgr>) -> Self {
        Self { demangler, names: IndexMap::default(), taken: 0 }
    }

    /// The lines for the kernels that were added since the last call.
    pub fn take_new(&mut self, basenames: bool) -> impl Iterator<Item = Detail> {
        let first = std::mem::replace(&mut self.taken, self.names.len());
        (first..).zip(&self.names[first..]).map(move |(number, (mangled, name))| {
            Detail::kernel(number, if basenames { &name.base } else { &name.whole }, Some(mangled))
        })
    }

    #[inline]
    pub fn get(&mut self, mangled: &[u8]) -> &Name {
        let index = self.names.get_index_of(mangled).unwrap_or_else(|| self.add(mangled));
        &self.names[index]
    }

    #[cold]
    fn add(&mut self, mangled: &[u8]) -> usize {
        let demangled = self.demangler.as_ref().and_then(|comgr| comgr.demangle(mangled));
        let whole = demangled.unwrap_or_else(|| mangled.into());
        let name = Name { base: basename(&whole).into(), whole: whole.into() };
        self.names.insert_full(mangled.into(), name).0
    }
}
