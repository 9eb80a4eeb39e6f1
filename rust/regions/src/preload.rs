//! Starts sampling, GPU activity and MPI regions on loading, since the program may never call us.
#![allow(unsafe_code)]

use rocprof_settings::regions::{Configuration, Flavour};

use crate::ffi::contained;
use crate::journal::descendants;
use crate::runtime::Runtime;
use crate::trace::Relay;
use crate::{gpu, mpi, process, thread};

#[used]
#[unsafe(link_section = ".init_array")]
pub static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    contained(|| {
        descendants::watch_forks();
        // Without sampling, the settings stay open until the first region.
        let flavour = flavour();
        let settings = thread::shielded(|| Configuration::load(flavour, &[]).settings);
        thread::shielded(Relay::prepare);
        gpu::start_for_roctx(&settings);
        mpi::start(&settings);
        if settings.use_sampling.value {
            process::with(|process| {
                process.flavour = flavour;
                Runtime::configure(process);
            });
        }
    });
}

/// The library that has rocprof-sys's names depends on this one, so it has not yet announced itself.
fn flavour() -> Flavour {
    // SAFETY: the name is a C string. `dlerror` clears a failure, which is not the program's.
    let is_rocprofsys = unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"rocprof_regions_named_rocprofsys".as_ptr());
        libc::dlerror();
        !found.is_null()
    };
    if is_rocprofsys { Flavour::RocprofSys } else { Flavour::Omnitrace }
}
