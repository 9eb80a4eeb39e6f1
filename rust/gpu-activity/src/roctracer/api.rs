//! roctracer's interface 4.1, which ROCm has had since 5.3.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr;

use crate::libraries::{self, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Domain {
    HsaCalls = 0,
    HsaOperations = 1,
    HipOperations = 2,
    HipCalls = 3,
    Roctx = 6,
}

/// The operation ids, which are the same in both activity domains. Barriers (2) are not recorded.
pub const DISPATCH: u32 = 0;
pub const COPY: u32 = 1;

/// About 8,000 operations in each of roctracer's two buffers.
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Record {
    pub domain: u32,
    pub kind: u32,
    pub operation: u32,
    pub correlation: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub device: u32,
    pub queue: u64,
    /// A kernel's name, or a copy's size.
    pub detail: *const c_char,
}

pub type Callback = unsafe extern "C" fn(u32, u32, *const c_void, *mut c_void);
pub type BufferCallback = unsafe extern "C" fn(*const Record, *const Record, *mut c_void);

#[repr(C)]
struct Properties {
    mode: u32,
    buffer_size: usize,
    allocator: [usize; 2],
    callback: BufferCallback,
    argument: *mut c_void,
}

/// A buffer for records, with a thread that delivers them. It is never closed, since ROCr's thread
/// may write to it at any time.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pool(usize);

/// Zero is success.
type Status = i32;
type OnLoad = unsafe extern "C" fn(*mut c_void, u64, u64, *const *const c_char) -> bool;

/// What ROCr passes to a tool's `OnLoad`.
pub struct HsaLoad {
    table: *mut c_void,
    version: u64,
}

impl HsaLoad {
    /// # Safety
    /// These must be the first two arguments of an `OnLoad` that has not returned.
    pub unsafe fn new(table: *mut c_void, version: u64) -> Self {
        Self { table, version }
    }
}

pub struct Roctracer {
    error_string: extern "C" fn() -> *const c_char,
    op_string: extern "C" fn(Domain, u32, u32) -> *const c_char,
    op_code: unsafe extern "C" fn(Domain, *const c_char, *mut u32, *mut u32) -> Status,
    enable_domain_callback: extern "C" fn(Domain, Callback, *mut c_void) -> Status,
    enable_op_callback: extern "C" fn(Domain, u32, Callback, *mut c_void) -> Status,
    default_pool: extern "C" fn(*mut c_void) -> *mut c_void,
    open_pool: unsafe extern "C" fn(*const Properties, *mut Pool) -> Status,
    enable_op_activity: extern "C" fn(Domain, u32, Pool) -> Status,
    flush_activity: extern "C" fn(Pool) -> Status,
    get_timestamp: unsafe extern "C" fn(*mut u64) -> Status,
    on_load: OnLoad,
    on_unload: extern "C" fn(),
}

impl Roctracer {
    pub fn load(path: &Path) -> Result<Self, String> {
        let library = libraries::open(path)?;
        // SAFETY: the functions have these types in every version, and the library stays loaded.
        let version = ["roctracer_version_major", "roctracer_version_minor"]
            .map(|name| unsafe { library.get::<extern "C" fn() -> u32>(name) }.map(|get| get()));
        match version {
            [Ok(4), Ok(1..)] => {}
            [Ok(major), Ok(minor)] => {
                return Err(format!(
                    "{} has interface {major}.{minor}, and 4.1 or a later 4 is needed",
                    path.display()
                ));
            }
            [Err(error), _] | [_, Err(error)] => return Err(rocprof_text::cause(error)),
        }
        // SAFETY: these are the functions' types in that version's headers.
        let bind = || unsafe {
            let next: unsafe extern "C" fn(*const Record, *mut *const Record) -> Status =
                *library.get("roctracer_next_record")?;
            let records: [Record; 8] = std::mem::zeroed();
            let mut second = ptr::null();
            next(records.as_ptr(), &raw mut second);
            let roctracer = Self {
                error_string: *library.get("roctracer_error_string")?,
                op_string: *library.get("roctracer_op_string")?,
                op_code: *library.get("roctracer_op_code")?,
                enable_domain_callback: *library.get("roctracer_enable_domain_callback")?,
                enable_op_callback: *library.get("roctracer_enable_op_callback")?,
                default_pool: *library.get("roctracer_default_pool_expl")?,
                open_pool: *library.get("roctracer_open_pool_expl")?,
                enable_op_activity: *library.get("roctracer_enable_op_activity_expl")?,
                flush_activity: *library.get("roctracer_flush_activity_expl")?,
                get_timestamp: *library.get("roctracer_get_timestamp")?,
                on_load: *library.get("OnLoad")?,
                on_unload: *library.get("OnUnload")?,
            };
            Ok(ptr::eq(second, &raw const records[1]).then_some(roctracer))
        };
        let other_size = || format!("the records of {} have an unknown layout", path.display());
        bind()
            .map_err(|error: libloading::Error| rocprof_text::cause(error))?
            .ok_or_else(other_size)
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the result is null or a string that roctracer owns.
        let message = unsafe { text((self.error_string)()) };
        Err(format!("roctracer's error {status}: {}", String::from_utf8_lossy(message).trim()))
    }

    /// The name of a function, or of a kind of operation.
    pub fn name(&self, domain: Domain, operation: u32, kind: u32) -> String {
        // SAFETY: the result is null or a constant.
        String::from_utf8_lossy(unsafe { text((self.op_string)(domain, operation, kind)) }).into()
    }

    pub fn hsa_function(&self, name: &str) -> Option<u32> {
        let (name, mut id) = (CString::new(name).ok()?, 0);
        // SAFETY: the name is a string, the id has its place, and the kind may be null.
        let status = unsafe {
            (self.op_code)(Domain::HsaCalls, name.as_ptr(), &raw mut id, ptr::null_mut())
        };
        (status == 0).then_some(id)
    }

    /// Enables the callback for one function of the domain, or for all.
    pub fn enable_callback(
        &self,
        domain: Domain,
        function: Option<u32>,
        callback: Callback,
        argument: *mut c_void,
    ) -> Result<(), String> {
        self.check(match function {
            Some(id) => (self.enable_op_callback)(domain, id, callback, argument),
            None => (self.enable_domain_callback)(domain, callback, argument),
        })
    }

    /// Whether something else in the process collects records.
    pub fn is_in_use(&self) -> bool {
        !(self.default_pool)(ptr::null_mut()).is_null()
    }

    pub fn open_pool(
        &self,
        callback: BufferCallback,
        argument: *mut c_void,
    ) -> Result<Pool, String> {
        let properties = Properties {
            mode: 0,
            buffer_size: BUFFER_BYTES,
            allocator: [0; 2],
            callback,
            argument,
        };
        let mut pool = Pool(0);
        // SAFETY: both pointers are to values of the right types, and the first is copied.
        self.check(unsafe { (self.open_pool)(&raw const properties, &raw mut pool) })?;
        Ok(pool)
    }

    pub fn enable_activity(
        &self,
        domain: Domain,
        operation: u32,
        pool: Pool,
    ) -> Result<(), String> {
        self.check((self.enable_op_activity)(domain, operation, pool))
    }

    /// Returns when the pool's records have been delivered.
    pub fn flush(&self, pool: Pool) {
        (self.flush_activity)(pool);
    }

    /// `None` while ROCr is not running.
    pub fn now_ns(&self) -> Option<u64> {
        let mut time = 0;
        // SAFETY: `time` is a valid place for the result.
        (unsafe { (self.get_timestamp)(&raw mut time) } == 0 && time != 0).then_some(time)
    }

    /// Lets roctracer wrap HSA's functions. ROCr does this only for the tools that were loaded
    /// before `hsa_init`.
    pub fn load_as_tool(&self, load: &HsaLoad) {
        // SAFETY: the table is ROCr's, which is loading its tools.
        unsafe { (self.on_load)(load.table, load.version, 0, ptr::null()) };
    }

    pub fn unload_as_tool(&self) {
        (self.on_unload)();
    }
}
