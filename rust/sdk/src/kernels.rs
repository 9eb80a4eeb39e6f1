//! The loaded kernels. A program may load a hundred thousand and launch a dozen, so each is
//! described only at its first dispatch.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use log::warn;
use rocprof_collect::KernelCode;
use rocprof_guest::lock;
use rocprof_sdk_calls::{UNKNOWN_KERNEL, is_hips_own, kernel_function};

use crate::bridge::ffi;

pub struct Kernel {
    /// The mangled name, with `.kd`.
    pub symbol: Box<[u8]>,
    pub object: u64,
    description: OnceLock<Description>,
    /// Its number among the trace's names.
    pub trace_number: OnceLock<usize>,
}

/// What a dispatch record says of a kernel.
pub struct Description {
    pub name: Arc<[u8]>,
    pub descriptor: Vec<u8>,
}

impl Kernel {
    fn new(object: u64, symbol: &[u8]) -> Arc<Self> {
        let (description, trace_number) = Default::default();
        Arc::new(Self { symbol: symbol.into(), object, description, trace_number })
    }

    /// The name that a trace demangles.
    pub fn function(&self) -> &[u8] {
        kernel_function(&self.symbol)
    }

    /// Whether it is one of those with which HIP copies and fills memory.
    #[inline]
    pub fn is_hips_own(&self) -> bool {
        is_hips_own(&self.symbol)
    }

    /// The kernel must be loaded.
    #[inline]
    pub fn description(&self) -> &Description {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        self.description.get_or_init(|| {
            let mut descriptor = ffi::kernel_descriptor(self.object);
            let name = ffi::demangle(&self.symbol);
            if descriptor.is_empty() && !HAS_WARNED.swap(true, Relaxed) {
                let name = String::from_utf8_lossy(&name);
                warn!("the registers of '{name}' are wrong, because ROCr has no descriptor for it");
            }
            descriptor.resize(KernelCode::MIN_BYTES, 0);
            Description { name: name.into(), descriptor }
        })
    }
}

#[derive(Default)]
struct Loaded {
    by_id: HashMap<u64, Arc<Kernel>>,
    by_object: HashMap<u64, Arc<Kernel>>,
}

/// The kernels by the sdk's ids, and by the addresses of their descriptors.
#[derive(Default)]
pub struct Kernels(Mutex<Loaded>);

impl Kernels {
    pub fn add(&self, id: u64, object: u64, symbol: &[u8]) {
        let (kernel, mut loaded) = (Kernel::new(object, symbol), lock(&self.0));
        loaded.by_object.insert(object, kernel.clone());
        loaded.by_id.insert(id, kernel);
    }

    pub fn remove(&self, id: u64) {
        let Loaded { by_id, by_object } = &mut *lock(&self.0);
        by_id.remove(&id).and_then(|kernel| by_object.remove(&kernel.object));
    }

    /// The sdk gives an id of its own to a kernel whose loading it has not seen.
    #[inline]
    pub fn get(&self, id: u64) -> Arc<Kernel> {
        lock(&self.0).by_id.entry(id).or_insert_with(|| Kernel::new(0, UNKNOWN_KERNEL)).clone()
    }

    pub fn at(&self, object: u64) -> Option<Arc<Kernel>> {
        lock(&self.0).by_object.get(&object).cloned()
    }
}
