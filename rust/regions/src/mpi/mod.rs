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

/// Stored in place of the original's address for a function that cannot be wrapped.
const UNWRAPPED: usize = usize::MAX;

/// The process that first redirected calls. In a forked child the loader may be locked for ever.
static FIRST_PID: OnceLock<u32> = OnceLock::new();
static HAS_REDIRECTED: AtomicBool = AtomicBool::new(false);

/// Redirects the MPI calls of the code that is loaded now. Returns false if `USE_MPIP` is on and
/// there are none.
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
    // List the objects first. `dlsym` waits for a `dlopen` in progress, so they are all relocated
    // afterwards.
    let mut loaded = Vec::new();
    for_each_object(&mut |object| loaded.push(object.identity()));
    let globals: Vec<_> =
        FUNCTIONS.iter().map(|function| os::global_symbol(function.name)).collect();
    // The protections are read during the walk, whose lock keeps a second caller from changing
    // them.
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

/// Whether the wrapper forwards to `target`, the function that this import points at. The first
/// import of a function fixes its target. An import that points elsewhere belongs to a second MPI
/// or to another tool, or is an unresolved weak symbol.
fn forwards_to(function: &Function, import: &Import, global: usize, target: usize) -> bool {
    let original = match global {
        // All code then uses the program's PLT stub as the function's address, and that cannot
        // change.
        _ if import.has_stub => UNWRAPPED,
        0 if import.kind != Kind::Variable => target,
        _ => global,
    };
    let _ = function.original.compare_exchange(0, original, SeqCst, SeqCst);
    target != 0 && target != UNWRAPPED && target == function.original.load(SeqCst)
}

/// Warns of the loaded code whose calls were not recorded. Only rank 0 prints this.
pub fn warn_of_missed_calls() {
    if FIRST_PID.get() != Some(&process::id()) {
        return;
    }
    let has_redirected = HAS_REDIRECTED.load(SeqCst);
    let is_missed = |import: Import| match Function::index(import.name) {
        Some(index) => {
            import.kind != Kind::Variable && import.address() != (FUNCTIONS[index].wrapper)()
        }
        // Look for Fortran bindings, which may call none of the C functions.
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
