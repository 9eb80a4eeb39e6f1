//! Reads and patches the slots, such as GOT entries, through which loaded code calls other
//! libraries.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

use crate::guard::catch_panic;
use crate::maps;

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// What a slot is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A PLT slot. With lazy binding, it points at the loader until the first call.
    Call,
    /// A GOT slot. It serves to take the function's address, and for all calls under `-fno-plt`.
    Address,
    /// A variable of the program that was initialised with the function's address.
    Variable,
}

impl Kind {
    /// Returns `None` on other architectures, whose relocation numbers and calling conventions
    /// differ.
    fn of(relocation: u32) -> Option<Self> {
        match (std::env::consts::ARCH, relocation) {
            ("x86_64", 7) | ("aarch64", 1026) => Some(Self::Call),
            ("x86_64", 6) | ("aarch64", 1025) => Some(Self::Address),
            ("x86_64", 1) | ("aarch64", 257) => Some(Self::Variable),
            _ => None,
        }
    }
}

/// The program or a library. It stays loaded while this exists.
pub struct Object<'a>(&'a dl_phdr_info);

/// Visits the program, and then each loaded library.
pub fn for_each_object(mut visit: &mut dyn FnMut(Object)) {
    unsafe extern "C" fn step(object: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid object, and the pointer given below.
        catch_panic(|| unsafe { (*visit.cast::<&mut dyn FnMut(Object)>())(Object(&*object)) });
        0
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

impl Object<'_> {
    /// A number that no other loaded object has.
    pub fn identity(&self) -> usize {
        self.0.dlpi_phdr as usize
    }

    /// How many objects the loader has loaded so far, and how many it has unloaded.
    pub fn loader_counts(&self) -> (u64, u64) {
        (self.0.dlpi_adds, self.0.dlpi_subs)
    }

    /// Its path, which is empty for the program.
    pub fn path(&self) -> &Path {
        // SAFETY: the loader gives a C string.
        OsStr::from_bytes(unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes()).as_ref()
    }

    /// Its path, for a message.
    pub fn name(&self) -> String {
        let path = self.path().to_string_lossy();
        if path.is_empty() { "the program".into() } else { path.into() }
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: the loader has that many headers there.
        let headers: &[Elf64_Phdr] =
            unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) };
        headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.0.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        })
    }

    /// Whether the address is in one of its segments.
    pub fn holds(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }

    /// The value of an entry in its dynamic section.
    fn value(&self, tag: usize) -> Option<usize> {
        let section = self.segments(libc::PT_DYNAMIC).next()?;
        // SAFETY: the loader has mapped the section, and has read it.
        let entries = unsafe {
            slice::from_raw_parts(section.start as *const [usize; 2], section.len() / 16)
        };
        let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    fn table(&self, tag: usize) -> Option<usize> {
        // glibc adds the base, unless the section is read-only.
        let (value, base) = (self.value(tag)?, self.0.dlpi_addr as usize);
        [value, base.wrapping_add(value)].into_iter().find(|&address| self.holds(address))
    }

    /// The slots of the functions that it takes from other objects.
    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        let relocations = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].map(|(start, size)| {
            let (start, count) = (self.table(start)? as *const [usize; 3], self.value(size)? / 24);
            // SAFETY: the loader has gone through the same table.
            Some(unsafe { slice::from_raw_parts(start, count) })
        });
        let tables = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        relocations.into_iter().flatten().flatten().filter_map(move |&[offset, info, addend]| {
            let (kind, (symbols, names)) = (Kind::of(info as u32)?, tables?);
            let slot = (self.0.dlpi_addr as usize).wrapping_add(offset) as *mut usize;
            // SAFETY: the loader has looked up the same symbol, by the same name.
            let (symbol, name) = unsafe {
                let symbol = &*(symbols as *const Elf64_Sym).add(info >> 32);
                (symbol, CStr::from_ptr((names + symbol.st_name as usize) as *const c_char))
            };
            let import = Import { name, kind, has_stub: symbol.st_value != 0, slot };
            (symbol.st_shndx == 0 && addend == 0 && slot.is_aligned()).then_some(import)
        })
    }
}

/// One slot of an [`Object`].
pub struct Import<'a> {
    /// The function.
    pub name: &'a CStr,
    /// What the slot is for.
    pub kind: Kind,
    /// The program is not position-independent, and has taken the function's address.
    pub has_stub: bool,
    slot: *mut usize,
}

impl Import<'_> {
    fn slot(&self) -> &AtomicUsize {
        // SAFETY: it is aligned, and its object is loaded.
        unsafe { AtomicUsize::from_ptr(self.slot) }
    }

    /// What the slot holds now.
    pub fn address(&self) -> usize {
        // Only a relaxed load is allowed on a read-only page.
        self.slot().load(Relaxed)
    }

    /// Returns false if the page cannot be written, or if the address is no longer `old`.
    ///
    /// # Safety
    /// `new` must be a function that does for its callers what `old` does.
    pub unsafe fn replace(&self, old: usize, new: usize, protections: &Protections) -> bool {
        let Some(access) = protections.at(self.slot as u64) else { return false };
        // SAFETY: the page only gains a right, which other threads cannot notice, and loses it
        // again.
        let protect = |wanted| unsafe {
            let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = self.slot as usize / size * size;
            access & libc::PROT_WRITE != 0 || libc::mprotect(page as *mut c_void, size, wanted) == 0
        };
        if !protect(access | libc::PROT_WRITE) {
            return false;
        }
        let is_replaced = self.slot().compare_exchange(old, new, SeqCst, SeqCst).is_ok();
        protect(access);
        is_replaced
    }
}

/// The pages' current protections, from the kernel. The ELF headers say only what the loader set,
/// and other tools change that.
pub struct Protections(Vec<(Range<u64>, c_int)>);

impl Protections {
    /// Reads them from `/proc`.
    pub fn read() -> Self {
        let list = maps::read().unwrap_or_default();
        Self(maps::mappings(&list).map(|mapping| (mapping.range, mapping.access)).collect())
    }

    fn at(&self, address: u64) -> Option<c_int> {
        self.0.iter().find(|(range, _)| range.contains(&address)).map(|&(_, access)| access)
    }
}
