//! The programs and libraries that have appeared in samples.
//!
//! The list only grows, so a signal handler can read it without a lock, and a library keeps its
//! name after `dlclose`. Two entries may cover one address. The ELF header in memory shows which is
//! loaded now.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use object::NativeEndian;
use object::elf::{FileHeader64, PT_GNU_EH_FRAME, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};
use serde::{Deserialize, Serialize};

use crate::memory::LiveMemory;
use crate::python::Interpreter;
use crate::rules::Tables;
use crate::{os, procfs};

pub const MAX_MODULES: usize = 4096;
/// Enough for the program headers and the build id.
pub const HEADER_BYTES: usize = 1024;

/// An instruction: a module's number, and an address as that module's file has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location(pub u64);

impl Location {
    const ADDRESS_BITS: u32 = 48;
    /// Code that is in no file.
    pub const UNKNOWN_CODE: Self = Self(u64::MAX);
    /// The outermost frame of a stack that could not be followed to its end.
    pub const UNKNOWN_CALLERS: Self = Self(u64::MAX - 1);
    /// Stands for the stack of a thread that no signal could reach.
    pub const NOT_SAMPLED: Self = Self(u64::MAX - 2);

    /// Takes the place of a module's number in the locations of Python's lines.
    pub const PYTHON: usize = 0xfffe;

    /// The Python line that has this index.
    pub fn in_python(index: usize) -> Self {
        Self((Self::PYTHON as u64) << Self::ADDRESS_BITS | index as u64)
    }

    pub fn module(self) -> usize {
        (self.0 >> Self::ADDRESS_BITS) as usize
    }

    pub fn address(self) -> u64 {
        self.0 & ((1 << Self::ADDRESS_BITS) - 1)
    }
}

/// An ELF file, loaded at one place.
pub struct Module {
    number: usize,
    pub path: PathBuf,
    pub header: [u8; HEADER_BYTES],
    range: Range<u64>,
    /// What the loader added to the file's addresses.
    bias: u64,
    is_permanent: bool,
    pub tables: Option<&'static Tables>,
}

impl Module {
    pub fn contains(&self, address: u64) -> bool {
        self.range.contains(&address)
    }

    pub fn locate(&self, address: u64) -> Location {
        Location((self.number as u64) << Location::ADDRESS_BITS | address.wrapping_sub(self.bias))
    }

    /// Where the loader has put an address of its file.
    pub fn in_memory(&self, address: u64) -> u64 {
        address.wrapping_add(self.bias)
    }

    pub fn is_program(&self) -> bool {
        self.contains(os::permanent_addresses()[0])
    }
}

/// Any thread may read the list, but only one at a time may add to it.
pub struct Modules {
    entries: [OnceLock<&'static Module>; MAX_MODULES],
    count: AtomicUsize,
}

/// A forked child keeps using its parent's list.
pub static MODULES: Modules =
    Modules { entries: [const { OnceLock::new() }; MAX_MODULES], count: AtomicUsize::new(0) };

impl Modules {
    pub fn get(&self, number: usize) -> Option<&'static Module> {
        self.entries.get(number)?.get().copied()
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &'static Module> {
        (0..self.count.load(Ordering::Acquire)).filter_map(|number| self.get(number))
    }

    pub fn is_full(&self) -> bool {
        self.count.load(Ordering::Relaxed) >= MAX_MODULES
    }

    /// The known module that is now loaded at this address. This is async-signal-safe.
    pub fn loaded_at(&self, address: u64) -> Option<&'static Module> {
        self.find_loaded(address, |it| os::read_array(it.range.start) == Some(it.header))
    }

    /// The same, by a view of the memory.
    pub fn loaded_in(&self, memory: &mut LiveMemory, address: u64) -> Option<&'static Module> {
        self.find_loaded(address, |it| memory.bytes(it.range.start) == Some(&it.header))
    }

    fn find_loaded(
        &self,
        address: u64,
        mut has_own_header: impl FnMut(&Module) -> bool,
    ) -> Option<&'static Module> {
        self.all().rev().find(|it| it.contains(address) && (it.is_permanent || has_own_header(it)))
    }

    /// Adds the module that has code at this address.
    pub fn discover(&self, address: u64) -> Option<&'static Module> {
        if self.is_full() {
            return None;
        }
        let procfs::MappedFile { path, start } = procfs::file_with_code_at(address)?;
        let header: [u8; HEADER_BYTES] = os::read_array(start)?;
        let first_page = os::read_vec(start, 4096)?;
        let elf = FileHeader64::<NativeEndian>::parse(&*first_page).ok()?;
        let segments = elf.program_headers(NativeEndian, &*first_page).ok()?;
        let of_type = |kind| {
            let found = segments.iter().filter(move |it| it.p_type(NativeEndian) == kind);
            found.map(|it| (it.p_vaddr(NativeEndian), it.p_memsz(NativeEndian)))
        };
        let bias = start.wrapping_sub(of_type(PT_LOAD).next()?.0 & !0xfff);
        let end = of_type(PT_LOAD).map(|(start, size)| start.saturating_add(size)).max()?;
        let range = Some(start..end.wrapping_add(bias)).filter(|range| range.contains(&address))?;

        let tables = match self.all().find(|known| known.header == header && known.path == path) {
            Some(loaded_elsewhere) => loaded_elsewhere.tables,
            None => of_type(PT_GNU_EH_FRAME)
                .find_map(|(index, size)| Tables::copy(bias, index, size))
                .map(|tables| &*Box::leak(Box::new(tables))),
        };
        let is_permanent = os::permanent_addresses().iter().any(|it| range.contains(it));
        // The number is taken first, so that a fork at any moment leaves the child a usable list.
        let number = self.count.fetch_add(1, Ordering::AcqRel);
        let module =
            Box::leak(Box::new(Module { number, path, header, range, bias, is_permanent, tables }));
        Interpreter::look_in(module);
        Some(self.entries.get(number)?.get_or_init(|| module))
    }
}
