//! `USE_MPIP`: a region around each call of MPI's functions that communicate or wait.
//!
//! The library neither links to MPI nor exports its names, which would affect every program.
//! It changes the addresses through which loaded code calls them, in the global offset tables.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, slice};

use libc::{Elf64_Sym, dl_phdr_info};
use rocprof_settings::regions::RegionSettings;

use crate::ffi::contained;
use crate::{Category, thread};

/// In every MPI, each argument of the functions below is an integer or a pointer, and
/// `MPI_Sendrecv` has the most. So one type fits all: a function ignores words that it has no
/// use for.
type Word = usize;
#[rustfmt::skip]
type Entry = unsafe extern "C-unwind" fn(
    Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
) -> c_int;

struct Function {
    name: &'static CStr,
    wrapper: Entry,
    /// Zero until it is found.
    original: &'static AtomicUsize,
}

macro_rules! functions {
    ($($name:ident)*) => { &[$({
        const NAME: &str = concat!("MPI_", stringify!($name), "\0");
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        unsafe extern "C-unwind" fn wrapper(
            a: Word, b: Word, c: Word, d: Word, e: Word, f: Word,
            g: Word, h: Word, i: Word, j: Word, k: Word, l: Word,
        ) -> c_int {
            // SAFETY: a wrapper is put in place only when its original is known.
            unsafe { record(&NAME[..NAME.len() - 1], &ORIGINAL, [a, b, c, d, e, f, g, h, i, j, k, l]) }
        }
        let Ok(name) = CStr::from_bytes_with_nul(NAME.as_bytes()) else { panic!() };
        Function { name, wrapper, original: &ORIGINAL }
    }),*] };
}

static FUNCTIONS: &[Function] = functions! {
    Init Init_thread Finalize Comm_create Comm_dup Comm_free Comm_split Comm_split_type Cart_create
    Send Bsend Rsend Ssend Isend Ibsend Irsend Issend Recv Irecv Mrecv Imrecv Sendrecv
    Sendrecv_replace Probe Iprobe Mprobe Start Startall
    Wait Waitall Waitany Waitsome Test Testall Testany Testsome
    Barrier Bcast Reduce Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan Gather Gatherv
    Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw
    Ibarrier Ibcast Ireduce Iallreduce Igather Iscatter Iallgather Ialltoall Ialltoallv
    Neighbor_allgather Neighbor_alltoall Neighbor_alltoallv
    Put Get Accumulate Win_create Win_allocate Win_free Win_fence Win_lock Win_unlock Win_flush
    File_open File_close File_read File_read_all File_read_at File_read_at_all
    File_write File_write_all File_write_at File_write_at_all
};

static CATEGORY: OnceLock<Category> = OnceLock::new();

/// # Safety
/// `original` must hold the function that the program called with `words`.
#[inline(never)]
unsafe fn record(name: &str, original: &AtomicUsize, words: [Word; 12]) -> c_int {
    let _region = contained(|| CATEGORY.get().map(|category| category.region(name)));
    let [a, b, c, d, e, f, g, h, i, j, k, l] = words;
    // SAFETY: see `Entry`.
    unsafe {
        mem::transmute::<usize, Entry>(original.load(SeqCst))(a, b, c, d, e, f, g, h, i, j, k, l)
    }
}

/// Redirects the calls of the code that is loaded now. Returns false if it should and found none.
pub fn start(settings: &RegionSettings) -> bool {
    if !settings.use_mpip.value || !settings.enabled.value {
        return true;
    }
    thread::shielded(|| {
        let _ = CATEGORY.set(Category::named("mpi"));
        // `dlsym` waits for a `dlopen` that is under way, so these are relocated by then.
        let mut loaded = Vec::new();
        for_each_object(&mut |object| loaded.push(object.dlpi_phdr));
        for function in FUNCTIONS {
            // SAFETY: the name is a C string. `dlerror` clears a failure, which is not the program's.
            unsafe {
                let found = libc::dlsym(libc::RTLD_DEFAULT, function.name.as_ptr());
                function.original.fetch_max(found as usize, SeqCst);
                libc::dlerror();
            }
        }
        let mut redirected = 0;
        for_each_object(&mut |object| {
            if loaded.contains(&object.dlpi_phdr) {
                // SAFETY: the object is relocated, and stays loaded during the walk.
                redirected += unsafe { redirect(object) };
            }
        });
        redirected > 0
    })
}

fn for_each_object(mut visit: &mut dyn FnMut(&dl_phdr_info)) {
    unsafe extern "C" fn step(object: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid object, and the pointer given below.
        unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info)>())(&*object) };
        0
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
/// `GLOB_DAT` and `JUMP_SLOT`.
const CALL_RELOCATIONS: [u32; 2] =
    if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };

/// Returns how many of the object's calls now lead to wrappers.
///
/// # Safety
/// The object must be loaded and relocated.
unsafe fn redirect(object: &dl_phdr_info) -> usize {
    let base = object.dlpi_addr as usize;
    // SAFETY: all addresses are those that the object's headers give, as the loader has used them.
    unsafe {
        let headers = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
        let segment = |kind| {
            let header = headers.iter().find(|header| header.p_type == kind);
            header.map(|header| (base + header.p_vaddr as usize, header.p_memsz as usize))
        };
        let Some((dynamic, size)) = segment(libc::PT_DYNAMIC) else { return 0 };
        let entries = slice::from_raw_parts(dynamic as *const [usize; 2], size / 16);
        let value = |tag| entries.iter().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // glibc adds the base to most of them.
        let address = |tag| value(tag).map(|at| if at < base { base + at } else { at });
        let (Some(symbols), Some(names)) = (address(DT_SYMTAB), address(DT_STRTAB)) else {
            return 0;
        };
        let tables = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].map(|(start, size)| {
            Some(slice::from_raw_parts(address(start)? as *const [usize; 3], value(size)? / 24))
        });
        let mut redirected = 0;
        for &[offset, info, _] in tables.into_iter().flatten().flatten() {
            if !CALL_RELOCATIONS.contains(&(info as u32)) {
                continue;
            }
            let symbol = &*(symbols as *const Elf64_Sym).add(info >> 32);
            let name = CStr::from_ptr((names + symbol.st_name as usize) as *const c_char);
            // With a value it is MPI's own, or the program's stub that `dlsym` has given us.
            if symbol.st_value == 0
                && name.to_bytes().starts_with(b"MPI_")
                && let Some(function) = FUNCTIONS.iter().find(|function| function.name == name)
                && function.original.load(SeqCst) != 0
            {
                let read_only = segment(libc::PT_GNU_RELRO).unwrap_or_default();
                redirected += usize::from(store(base + offset, function.wrapper, read_only));
            }
        }
        redirected
    }
}

/// # Safety
/// `slot` must be in a global offset table, and `read_only` what the loader protected of its object.
unsafe fn store(slot: usize, wrapper: Entry, (start, size): (usize, usize)) -> bool {
    // SAFETY: the page is writable during the store, and is left as it was.
    unsafe {
        let page_size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page_of = |address| address / page_size * page_size;
        let is_protected = (page_of(start)..page_of(start + size)).contains(&slot);
        let protect = |access| libc::mprotect(page_of(slot) as *mut c_void, page_size, access) == 0;
        if is_protected && !protect(libc::PROT_READ | libc::PROT_WRITE) {
            return false;
        }
        AtomicUsize::from_ptr(slot as *mut usize).store(wrapper as usize, SeqCst);
        if is_protected {
            protect(libc::PROT_READ);
        }
        true
    }
}
