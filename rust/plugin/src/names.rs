//! Kernel names as they are written, worked out once for each.

use foldhash::HashMap;
use rocprof_comgr::Comgr;
use rocprof_records::basename;

pub struct Name {
    pub whole: Box<[u8]>,
    pub base: Box<[u8]>,
}

/// Keyed by content: roctracer frees each name after the call, and uses the address again.
#[derive(Default)]
pub struct Names {
    /// Without it, names stay as they came.
    demangler: Option<Comgr>,
    places: HashMap<Box<[u8]>, usize>,
    names: Vec<Name>,
}

impl Names {
    pub fn new(demangler: Option<Comgr>) -> Self {
        Self { demangler, ..Self::default() }
    }

    #[inline]
    pub fn get(&mut self, mangled: &[u8]) -> &Name {
        let place = self.places.get(mangled).copied().unwrap_or_else(|| self.add(mangled));
        &self.names[place]
    }

    #[cold]
    fn add(&mut self, mangled: &[u8]) -> usize {
        let demangled = self.demangler.as_ref().and_then(|comgr| comgr.demangle(mangled));
        let whole = demangled.unwrap_or_else(|| mangled.into());
        self.places.insert(mangled.into(), self.names.len());
        self.names.push(Name { base: basename(&whole).into(), whole: whole.into() });
        self.names.len() - 1
    }
}
