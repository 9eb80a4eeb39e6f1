//! `USE_MPIP`: a region around each call of MPI's functions that communicate or wait.
//!
//! The library neither links to MPI nor exports its names, which would affect every program.
//! It changes the addresses through which loaded code calls them.
#![allow(unsafe_code)]

mod imports;
mod wrappers;

use std::process;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use imports::{Import, Kind, Protections, for_each_object};
use rocprof_guest::guard::uninterrupted;
use rocprof_guest::{identity, warn};
use rocprof_settings::regions::RegionSettings;
use wrappers::{FUNCTIONS, Function, TARGET};

use crate::os;
use crate::recording::Start;

/// Stands for the original of a function that is left alone.
const UNWRAPPED: usize = usize::MAX;

/// The process that first redirected calls. In a forked child the loader may be locked for ever.
static FIRST_PID: OnceLock<u32> = OnceLock::new();
static HAS_REDIRECTED: AtomicBool = AtomicBool::new(false);

/// Redirects the calls of the code that is loaded now. Returns false if it should and found none.
pub fn start(settings: &RegionSettings, start: Start) -> bool {
    if !settings.use_mpip.value || !settings.enabled.value {
        return true;
    }
    if *FIRST_PID.get_or_init(process::id) == process::id() {
        let _ = TARGET.set((crate::process::category("mpi"), start));
        uninterrupted(redirect_all);
    }
    HAS_REDIRECTED.load(SeqCst)
}

fn redirect_all() {
    // `dlsym` waits for a `dlopen` that is under way, so these are relocated by then.
    let mut loaded = Vec::new();
    for_each_object(&mut |object| loaded.push(object.identity()));
    let globals: Vec<_> =
        FUNCTIONS.iter().map(|function| os::global_symbol(function.name)).collect();
    // Read during the walk, whose lock keeps a second caller from changing them.
    let mut protections = None;
    for_each_object(&mut |object| {
        for import in object.imports().filter(|_| loaded.contains(&object.identity())) {
            let Some(index) = Function::index(import.name) else { continue };
            let (function, now) = (&FUNCTIONS[index], import.address());
            let is_unbound = import.kind == Kind::Call && object.holds(now);
            let target = if is_unbound { globals[index] } else { now };
            if forwards_to(function, &import, globals[index], target) {
                let protections = protections.get_or_insert_with(Protections::read);
                // SAFETY: the wrapper takes the function's arguments, and calls `target`.
                let is_done = unsafe { import.replace(now, (function.wrapper)(), protections) };
                HAS_REDIRECTED.fetch_or(is_done, SeqCst);
            }
        }
    });
}

/// Whether the wrapper calls `target`, where the import leads. Its first import decides that. One
/// that leads elsewhere belongs to a second MPI or to another tool, or is weak and missing.
fn forwards_to(function: &Function, import: &Import, global: usize, target: usize) -> bool {
    let original = match global {
        // All code then knows the function by an address in the program, which cannot change.
        _ if import.has_stub => UNWRAPPED,
        0 if import.kind != Kind::Variable => target,
        _ => global,
    };
    let _ = function.original.compare_exchange(0, original, SeqCst, SeqCst);
    target != 0 && target != UNWRAPPED && target == function.original.load(SeqCst)
}

/// Names the code whose calls were not recorded. The first rank speaks for all.
pub fn warn_of_missed_calls() {
    if FIRST_PID.get() != Some(&process::id()) {
        return;
    }
    let has_redirected = HAS_REDIRECTED.load(SeqCst);
    let is_missed = |import: Import| match Function::index(import.name) {
        Some(index) => {
            import.kind != Kind::Variable && import.address() != (FUNCTIONS[index].wrapper)()
        }
        // Fortran's, with bindings that call none of C's.
        None => !has_redirected && import.name.to_bytes().starts_with(b"mpi_init"),
    };
    uninterrupted(|| {
        let mut missed = Vec::new();
        for_each_object(&mut |object| {
            missed.extend(object.imports().any(is_missed).then(|| object.name()));
        });
        if !missed.is_empty() && identity::rank().is_none_or(|rank| rank == 0) {
            let names = missed.join(", ");
            warn!("USE_MPIP: MPI calls went unrecorded in {names}");
        }
    });
}
