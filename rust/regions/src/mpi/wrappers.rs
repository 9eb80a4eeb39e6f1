//! The MPI functions that are recorded, and their wrappers.

use std::ffi::{CStr, c_int};
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::guard::catch_panic;

use crate::category::Category;
use crate::recording::{RegionEvent, Start, thread};

/// The category of the regions, and the function that starts the library at the first call.
pub static TARGET: OnceLock<(Category, Start)> = OnceLock::new();

pub struct Function {
    pub name: &'static CStr,
    /// The real function's address. It is zero until found, and never changes afterwards.
    pub original: &'static AtomicUsize,
    pub(super) wrapper: fn() -> usize,
    #[cfg(test)]
    pub words: usize,
}

impl Function {
    /// Its index in [`FUNCTIONS`].
    pub fn index(name: &CStr) -> Option<usize> {
        name.to_bytes().strip_prefix(b"MPI_")?;
        FUNCTIONS.iter().position(|function| function.name == name)
    }

    /// The address of the wrapper.
    pub fn wrapper(&self) -> usize {
        (self.wrapper)()
    }
}

/// In every MPI, each argument of these functions is an integer or a pointer. The first six are
/// passed in registers, so forwarding too many does no harm. Stack arguments must be counted
/// exactly, because reading too many could run past the top of a small stack.
macro_rules! functions {
    ($($words:tt: $($name:ident)*;)*) => { &[$($(function!($name $words)),*),*] };
}

macro_rules! function {
    ($name:ident ($($word:ident)*)) => {{
        const NAME: &str = concat!("MPI_", stringify!($name), "\0");
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        type Entry = unsafe extern "C-unwind" fn($($word: usize),*) -> c_int;
        unsafe extern "C-unwind" fn wrapper($($word: usize),*) -> c_int {
            let _region = CallRegion::begin(&NAME[..NAME.len() - 1]);
            // SAFETY: a wrapper is put in place only when its original is known.
            unsafe { mem::transmute::<usize, Entry>(ORIGINAL.load(SeqCst))($($word),*) }
        }
        let Ok(name) = CStr::from_bytes_with_nul(NAME.as_bytes()) else { panic!() };
        Function {
            name,
            original: &ORIGINAL,
            wrapper: || wrapper as Entry as usize,
            #[cfg(test)]
            words: [$(stringify!($word)),*].len(),
        }
    }};
}

/// The names that end in `_c` are MPI 4's forms for large counts, which mpi4py prefers.
pub static FUNCTIONS: &[Function] = functions! {
    (a b c d e f):
        Init Init_thread Finalize Comm_create Comm_dup Comm_free Comm_split Comm_split_type
        Cart_create Send Bsend Rsend Ssend Mrecv Imrecv Probe Iprobe Mprobe Improbe Start Startall
        Wait Waitall Waitany Waitsome Test Testall Testany Testsome
        Barrier Bcast Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan Ibarrier Ibcast
        Win_create Win_allocate Win_free Win_fence Win_lock Win_unlock Win_flush
        File_open File_close File_read File_read_all File_read_at File_read_at_all
        File_write File_write_all File_write_at File_write_at_all
        Send_c Bsend_c Rsend_c Ssend_c Mrecv_c Imrecv_c Bcast_c Allreduce_c Reduce_scatter_c
        Reduce_scatter_block_c Scan_c Exscan_c Ibcast_c Win_create_c Win_allocate_c
        File_read_c File_read_all_c File_read_at_c File_read_at_all_c
        File_write_c File_write_all_c File_write_at_c File_write_at_all_c;
    (a b c d e f g):
        Isend Ibsend Irsend Issend Recv Irecv Reduce Allgather Alltoall Iallreduce
        Neighbor_allgather Neighbor_alltoall
        Isend_c Ibsend_c Irsend_c Issend_c Recv_c Irecv_c Reduce_c Allgather_c Alltoall_c
        Iallreduce_c Neighbor_allgather_c Neighbor_alltoall_c;
    (a b c d e f g h):
        Gather Scatter Allgatherv Ireduce Iallgather Ialltoall Put Get
        Gather_c Scatter_c Allgatherv_c Ireduce_c Iallgather_c Ialltoall_c Put_c Get_c;
    (a b c d e f g h i):
        Sendrecv_replace Gatherv Scatterv Alltoallv Alltoallw Igather Iscatter Neighbor_alltoallv
        Accumulate
        Sendrecv_replace_c Gatherv_c Scatterv_c Alltoallv_c Alltoallw_c Igather_c Iscatter_c
        Neighbor_alltoallv_c Accumulate_c;
    (a b c d e f g h i j): Ialltoallv Ialltoallv_c;
    (a b c d e f g h i j k l): Sendrecv Sendrecv_c;
};

/// The region around a call. It also ends if an MPI error handler throws, and it lets no panic
/// escape.
struct CallRegion(Option<(RegionEvent<'static>, Start)>);

impl CallRegion {
    #[inline(never)]
    fn begin(name: &'static str) -> Self {
        let target = TARGET.get().filter(|(category, _)| !category.is_off());
        Self(target.and_then(|&(category, start)| {
            let event = RegionEvent::new(category, name.as_bytes());
            catch_panic(|| thread::push(&event, start)).map(|()| (event, start))
        }))
    }
}

impl Drop for CallRegion {
    #[inline(never)]
    fn drop(&mut self) {
        if let Some((event, start)) = self.0.filter(|(event, _)| !event.category.is_off()) {
            catch_panic(|| thread::pop(&event, start));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_arguments_are_those_of_a_real_header() {
        let mut compiler = Command::new("mpicc");
        compiler.args(["-E", "-include", "mpi.h", "-x", "c", "-"]).stdin(Stdio::null());
        let Some(output) = compiler.output().ok().filter(|output| output.status.success()) else {
            return rocprof_test_support::skip("there is no mpicc, or it has no mpi.h");
        };
        let header = String::from_utf8(output.stdout).unwrap();
        for Function { name, words, .. } in FUNCTIONS {
            // A form for large counts has the same arguments, and Open MPI 4 has no such forms.
            let plain = name.to_str().unwrap().trim_end_matches("_c");
            let (_, rest) = header.split_once(&format!(" {plain}(")).unwrap();
            let (arguments, _) = rest.split_once(')').unwrap();
            assert_eq!(arguments.split(',').count().max(6), *words, "{name:?}");
            assert!(!arguments.contains("double") && !arguments.contains("..."), "{name:?}");
        }
    }
}
