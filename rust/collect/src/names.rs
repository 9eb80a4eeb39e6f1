//! Kernel names as a trace has them, demangled once for each.

use std::ops::Index;
use std::path::Path;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use log::warn;
use rocprof_comgr::Comgr;
use rocprof_records::basename;
use rocprof_records::details::Detail;

/// A kernel's name in its two forms.
pub struct Name {
    /// With its namespaces and parameters.
    pub whole: Box<[u8]>,
    /// The bare function name.
    pub base: Box<[u8]>,
}

/// The kernels of a trace, numbered in the order in which they were first seen.
#[derive(Default)]
pub struct Names {
    /// Without it, names stay mangled.
    demangler: Option<Comgr>,
    /// The key is the mangled text, because roctracer frees each name and reuses its address.
    names: IndexMap<Box<[u8]>, Name, RandomState>,
    /// How many of them [`Self::take_new`] has given.
    taken: usize,
}

impl Names {
    /// Names that are demangled by the comgr beside `library`, which is one of ROCm's.
    ///
    /// Call this at the start. If comgr were loaded later, its destructors would run before the last
    /// records arrive at exit.
    pub fn demangled_beside(library: &Path) -> Self {
        let explain = |error| {
            let cause = rocprof_text::cause(error);
            warn!("kernel names stay mangled, because comgr cannot be loaded: {cause}");
        };
        let folder = library.parent().unwrap_or("".as_ref());
        Self { demangler: Comgr::load(folder).map_err(explain).ok(), ..Self::default() }
    }

    /// The lines for the kernels that were added since the last call.
    pub fn take_new(&mut self, basenames: bool) -> impl Iterator<Item = Detail> {
        let first = std::mem::replace(&mut self.taken, self.names.len());
        (first..).zip(&self.names[first..]).map(move |(number, (mangled, name))| {
            Detail::kernel(number, if basenames { &name.base } else { &name.whole }, Some(mangled))
        })
    }

    /// The number of a kernel, which is added if it is new.
    #[inline]
    pub fn number(&mut self, mangled: &[u8]) -> usize {
        self.names.get_index_of(mangled).unwrap_or_else(|| self.add(mangled))
    }

    /// The name of a kernel, which is added if it is new.
    #[inline]
    pub fn get(&mut self, mangled: &[u8]) -> &Name {
        let number = self.number(mangled);
        &self[number]
    }

    #[cold]
    fn add(&mut self, mangled: &[u8]) -> usize {
        let demangled = self.demangler.as_ref().and_then(|comgr| comgr.demangle(mangled));
        let whole = demangled.unwrap_or_else(|| mangled.into());
        let name = Name { base: basename(&whole).into(), whole: whole.into() };
        self.names.insert_full(mangled.into(), name).0
    }
}

impl Index<usize> for Names {
    type Output = Name;

    #[inline]
    fn index(&self, number: usize) -> &Name {
        &self.names[number]
    }
}
