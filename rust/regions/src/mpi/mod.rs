//! `USE_MPIP`: a region around each call of MPI's functions that communicate or wait.
//!
//! The library neither links to MPI nor exports its names, which would affect every program.
//! It changes the addresses through which loaded code calls them.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod late;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::process;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock};

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::imports::{Import, Kind, Protections, for_each_object};
use rocprof_guest::{identity, lock, warn};
use rocprof_settings::regions::RegionSettings;
use wrappers::{FUNCTIONS, Function, TARGET};

use crate::copies::is_main_copy;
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
    if !settings.use_mpip.value || !settings.enabled.value || !is_main_copy() {
        return true;
    }
    if *FIRST_PID.get_or_init(process::id) == process::id() {
        let _ = TARGET.set((crate::process::category("mpi"), start));
        redirect_new_objects();
    }
    HAS_REDIRECTED.load(SeqCst)
}

/// The function of this name, if its imports are redirected.
fn wrapped(name: &CStr) -> Option<&'static Function> {
    #[cfg(target_arch = "x86_64")]
    if name == late::DLSYM.name {
        return Some(&late::DLSYM);
    }
    Function::index(name).map(|index| &FUNCTIONS[index])
}

/// The objects whose imports have been looked at.
struct Seen {
    objects: BTreeSet<usize>,
    /// How many objects had been unloaded by then.
    unloads: u64,
}

/// Redirects the calls of the objects that are new since the last time. It is quick if there are none.
fn redirect_new_objects() {
    static SEEN: Mutex<Seen> = Mutex::new(Seen { objects: BTreeSet::new(), unloads: 0 });
    static SEEN_LOADS: AtomicU64 = AtomicU64::new(0);
    if FIRST_PID.get() != Some(&process::id()) {
        return;
    }
    let mut counts = (0, 0);
    for_each_object(&mut |object| counts = object.loader_counts());
    if counts.0 == SEEN_LOADS.load(SeqCst) {
        return;
    }
    uninterrupted(|| {
        let mut objects = BTreeSet::new();
        for_each_object(&mut |object| {
            objects.insert(object.identity());
            counts = object.loader_counts();
        });
        // The lock is never held while the loader is called, because a constructor may call us.
        let new = {
            let seen = lock(&SEEN);
            // An object that was unloaded and is not missing may have left its place to another.
            let missing = seen.objects.difference(&objects).count() as u64;
            let are_the_same = counts.1.checked_sub(seen.unloads) == Some(missing);
            if are_the_same { &objects - &seen.objects } else { objects.clone() }
        };
        redirect(&new);
        *lock(&SEEN) = Seen { objects, unloads: counts.1 };
        SEEN_LOADS.store(counts.0, SeqCst);
    });
}

fn redirect(objects: &BTreeSet<usize>) {
    // Most objects import none of the functions, and a look-up that fails searches every library.
    let (mut importers, mut names) = (BTreeSet::new(), BTreeSet::new());
    for_each_object(&mut |object| {
        if objects.contains(&object.identity()) {
            for function in object.imports().filter_map(|import| wrapped(import.name)) {
                importers.insert(object.identity());
                names.insert(function.name);
            }
        }
    });
    // `dlsym` waits for a `dlopen` in progress, so the objects are all relocated afterwards.
    let globals = BTreeMap::from_iter(names.into_iter().map(|it| (it, os::global_symbol(it))));
    // The protections are read during the walk, whose lock keeps a second caller from changing
    // them.
    let mut protections = None;
    for_each_object(&mut |object| {
        if !importers.contains(&object.identity()) {
            return;
        }
        for import in object.imports() {
            let Some(function) = wrapped(import.name) else { continue };
            let Some(&global) = globals.get(function.name) else { continue };
            let now = import.address();
            let is_unbound = import.kind == Kind::Call && object.holds(now);
            let target = if is_unbound { global } else { now };
            if now != function.wrapper() && forwards_to(function, &import, global, target) {
                let protections = protections.get_or_insert_with(Protections::read);
                // SAFETY: the wrapper takes the function's arguments, and calls `target`.
                let is_done = unsafe { import.replace(now, function.wrapper(), protections) };
                HAS_REDIRECTED
                    .fetch_or(is_done && Function::index(function.name).is_some(), SeqCst);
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
        // The address is 0 for a weak symbol that this MPI lacks.
        Some(index) => {
            import.kind != Kind::Variable
                && ![0, FUNCTIONS[index].wrapper()].contains(&import.address())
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
