//! The entry points that the dynamic loader and ROCm call.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::{c_char, c_void};

use rocprof_control::Switch;
use rocprof_gpu_activity::{HsaLoad, Registration, Tracer};
use rocprof_guest::guard::{catch_panic, uninterrupted};
use rocprof_settings::regions::{Configuration, Flavour};

use crate::lifecycle::{self, GPU_LISTENER};
use crate::trace::Relay;
use crate::{fork, gpu, mpi, os, process, sudden_end, when};

#[used]
#[unsafe(link_section = ".init_array")]
pub static CONSTRUCTOR: extern "C" fn() = on_load;

/// Runs after the `atexit` handlers, and so after the destructors of C++'s static objects.
#[used]
#[unsafe(link_section = ".fini_array")]
pub static DESTRUCTOR: extern "C" fn() = on_unload;

/// ROCr loads tools in this order: after roctracer (50) and rocprof's tracing tool (1050).
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 2000;

/// Starts sampling, roctx ranges and MPI regions, since the program may never call the library.
extern "C" fn on_load() {
    catch_panic(|| {
        os::pin_library();
        fork::install_handlers();
        // These settings are not kept: without sampling, the program may change them until its
        // first region.
        let flavour = flavour();
        let settings = uninterrupted(|| Configuration::load(flavour, &[]).settings);
        uninterrupted(Switch::find);
        when::set_up(&settings, lifecycle::start);
        uninterrupted(Relay::prepare);
        gpu::start_for_roctx(&settings, &GPU_LISTENER);
        mpi::start(&settings, lifecycle::start);
        sudden_end::listen();
        if settings.use_sampling.value {
            process::with(|process| process.flavour = flavour);
            lifecycle::configure();
        }
    });
}

extern "C" fn on_unload() {
    catch_panic(lifecycle::after_static_destructors);
}

/// Looks for the library with rocprof-sys's names. It depends on this one, so its constructor has
/// not run yet.
fn flavour() -> Flavour {
    match os::global_symbol(c"rocprof_regions_named_rocprofsys") {
        0 => Flavour::Omnitrace,
        _ => Flavour::RocprofSys,
    }
}

/// `hsa_init` calls this in every loaded library that has [`HSA_AMD_TOOL_PRIORITY`].
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, version: u64, _: u64, _: *const c_void) -> bool {
    catch_panic(|| {
        let Some(config) = lifecycle::configure() else { return };
        // SAFETY: only ROCr calls this, with its table and version.
        let load = unsafe { HsaLoad::new(table, version) };
        gpu::on_hsa_load(&config.loaded.settings, &GPU_LISTENER, &load);
    });
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    catch_panic(Tracer::on_hsa_unload);
}

/// Exports [`register_table`] under each name, with the parameters of rocprofiler-register's function.
macro_rules! export_register_table {
    ($($(#[$doc:meta])* $exported:ident;)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $exported(
            name: *const c_char,
            import: *const c_void,
            version: u32,
            tables: *mut c_void,
            count: u64,
            id: *mut c_void,
        ) -> u32 {
            // SAFETY: the arguments are the caller's, and it waits for us.
            register_table(unsafe { Registration::new(name, import, version, tables, count, id) })
        }
    )*};
}

export_register_table! {
    /// Comes before rocprofiler-register's function of this name, which HIP, ROCr and roctx call at
    /// their first use.
    rocprofiler_register_library_api_table;
    /// The same for the libraries with AMD's names, which are earlier in the search for a symbol.
    rocprof_regions_register_table;
}

fn register_table(registration: Registration) -> u32 {
    let options = || match registration.is_first_use() {
        true => gpu::options(&lifecycle::configure()?.loaded.settings),
        // A constructor is calling, so the program may still change the settings.
        false => gpu::options(&Configuration::load(flavour(), &[]).settings),
    };
    catch_panic(|| Tracer::before_registration(&registration, options, &GPU_LISTENER));
    registration.pass_on()
}
