//! The part of rocprofiler-sdk's interface 1.0 that tracing needs. `include/rocprof-tool/sdk_abi.h`
//! declares the same layouts, and is compared with the sdk's own headers.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::{ptr, slice};

use foldhash::HashMap;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use super::arguments::Parameter;
use crate::libraries::text;

/// The kinds of callbacks.
pub mod kind {
    /// The core functions, AMD's extension, and that for images.
    pub const HSA: [u32; 3] = [1, 2, 3];
    pub const HIP: u32 = 5;
    pub const ROCTX: u32 = 7;
    pub const CODE_OBJECT: u32 = 10;
    pub const DISPATCH: u32 = 12;
    pub const COPY: u32 = 13;
    pub const RUNTIME: u32 = 17;
}

/// The operations of those kinds. The functions of HIP and HSA are looked up by name.
pub mod operation {
    pub const KERNEL_SYMBOL: u32 = 2;
    pub const COMPLETE: u32 = 2;
    pub const HOST_TO_HOST: u32 = 1;
    pub const HOST_TO_DEVICE: u32 = 2;
    pub const DEVICE_TO_HOST: u32 = 3;
    pub const HSA_RUNTIME: u32 = 1;
    pub const HIP_RUNTIME: u32 = 2;
    pub const MARK: u32 = 0;
    pub const RANGE_PUSH: u32 = 1;
    pub const RANGE_POP: u32 = 2;
    pub const RANGE_START: u32 = 3;
    pub const RANGE_STOP: u32 = 4;
}

/// The phases of a callback. For a kernel's symbol, they are its loading and its unloading.
pub const ENTER: u32 = 1;
pub const EXIT: u32 = 2;

/// Zero is success.
type Status = u32;
const CONFIGURATION_LOCKED: Status = 16;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Record {
    context: u64,
    pub thread: u64,
    pub correlation: u64,
    other_correlations: [u64; 2],
    pub kind: u32,
    pub operation: u32,
    pub phase: u32,
    /// It begins with its own size, as a 64-bit number.
    pub payload: *const c_void,
}

#[repr(C)]
pub struct MarkerData {
    size: u64,
    /// The message, or the id of the range to stop.
    pub argument: u64,
    other_argument: u64,
    pub result: u64,
}

#[repr(C)]
pub struct SymbolData {
    size: u64,
    pub kernel: u64,
    code_object: u64,
    pub name: *const c_char,
}

#[repr(C)]
pub struct DispatchData {
    size: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    info_size: u64,
    pub agent: u64,
    pub queue: u64,
    pub kernel: u64,
}

#[repr(C)]
pub struct CopyData {
    size: u64,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub destination: u64,
    pub source: u64,
    pub bytes: u64,
}

#[repr(C)]
struct Agent {
    size: u64,
    id: u64,
    properties: [u8; 264],
    node: u32,
    numbers: [u8; 28],
}

#[repr(C)]
pub struct ClientId {
    size: usize,
    pub name: *const c_char,
}

#[repr(C)]
pub struct Client {
    pub size: usize,
    pub initialize: extern "C" fn(*const c_void, *mut c_void) -> c_int,
    pub finalize: extern "C" fn(*mut c_void),
    pub data: usize,
}

/// A set of callbacks that are started and stopped together.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Context(u64);

/// The first argument is the sdk's version: major * 10000 + minor * 100 + patch.
pub type Configure =
    extern "C" fn(u32, *const c_char, u32, &mut ClientId) -> Option<&'static Client>;
/// What a callback stores in its second argument at the beginning is there again at the end.
pub type Callback = unsafe extern "C" fn(Record, &mut u64, *mut c_void);
type OperationVisitor = extern "C" fn(u32, u32, &mut Vec<u32>) -> c_int;
type ParameterVisitor = unsafe extern "C" fn(
    kind: u32,
    operation: u32,
    number: u32,
    address: usize,
    indirections: i32,
    mangled_type: *const c_char,
    name: *const c_char,
    value: *const c_char,
    dereferences: i32,
    found: &mut Vec<Parameter>,
) -> c_int;
type AgentVisitor =
    unsafe extern "C" fn(u32, *const &Agent, usize, &mut HashMap<u64, u32>) -> Status;

pub struct Sdk {
    status_string: extern "C" fn(Status) -> *const c_char,
    get_timestamp: extern "C" fn(&mut u64) -> Status,
    force_configure: extern "C" fn(Configure) -> Status,
    create_context: extern "C" fn(&mut Context) -> Status,
    start_context: extern "C" fn(Context) -> Status,
    stop_context: extern "C" fn(Context) -> Status,
    query_agents: extern "C" fn(u32, AgentVisitor, usize, &mut HashMap<u64, u32>) -> Status,
    add_service: unsafe extern "C" fn(Context, u32, *const u32, usize, Callback, usize) -> Status,
    iterate_operations: extern "C" fn(u32, OperationVisitor, &mut Vec<u32>) -> Status,
    iterate_parameters:
        unsafe extern "C" fn(Record, ParameterVisitor, i32, &mut Vec<Parameter>) -> Status,
    operation_name: extern "C" fn(u32, u32, &mut *const c_char, &mut u64) -> Status,
}

impl Sdk {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: these are the functions' types in the sdk's headers, and the library stays
        // loaded.
        let bind = || unsafe {
            // rocprofiler-register looks in the global scope first, and so takes this same copy.
            let library = ManuallyDrop::new(Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL)?);
            Ok(Self {
                status_string: *library.get("rocprofiler_get_status_string")?,
                get_timestamp: *library.get("rocprofiler_get_timestamp")?,
                force_configure: *library.get("rocprofiler_force_configure")?,
                create_context: *library.get("rocprofiler_create_context")?,
                start_context: *library.get("rocprofiler_start_context")?,
                stop_context: *library.get("rocprofiler_stop_context")?,
                query_agents: *library.get("rocprofiler_query_available_agents")?,
                add_service: *library.get("rocprofiler_configure_callback_tracing_service")?,
                iterate_operations: *library
                    .get("rocprofiler_iterate_callback_tracing_kind_operations")?,
                iterate_parameters: *library
                    .get("rocprofiler_iterate_callback_tracing_kind_operation_args")?,
                operation_name: *library
                    .get("rocprofiler_query_callback_tracing_kind_operation_name")?,
            })
        };
        bind().map_err(|error: libloading::Error| rocprof_text::cause(error))
    }

    /// An address in the sdk's code.
    pub fn code(&self) -> usize {
        self.force_configure as usize
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the result is null or a constant.
        let message = String::from_utf8_lossy(unsafe { text((self.status_string)(status)) });
        Err(format!("rocprofiler-sdk's error {status}: {message}"))
    }

    /// Starts the sdk, with `configure` as one of its clients.
    pub fn force_configure(&self, configure: Configure) -> Result<(), String> {
        match (self.force_configure)(configure) {
            CONFIGURATION_LOCKED => {
                Err("another tool has started rocprofiler-sdk, which takes no later client".into())
            }
            status => self.check(status),
        }
    }

    pub fn create_context(&self) -> Result<Context, String> {
        let mut context = Context(0);
        self.check((self.create_context)(&mut context)).map(|()| context)
    }

    pub fn start(&self, context: Context) -> Result<(), String> {
        self.check((self.start_context)(context))
    }

    /// Work that has begun is still reported.
    pub fn stop(&self, context: Context) {
        (self.stop_context)(context);
    }

    /// Asks for callbacks for these operations, or for all if the list is empty.
    pub fn follow(
        &self,
        context: Context,
        kind: u32,
        operations: &[u32],
        callback: Callback,
    ) -> Result<(), String> {
        let (list, count) = (operations.as_ptr(), operations.len());
        // SAFETY: the list has that length, and is copied.
        self.check(unsafe { (self.add_service)(context, kind, list, count, callback, 0) })
    }

    pub fn operations(&self, kind: u32) -> Vec<u32> {
        extern "C" fn visit(_: u32, operation: u32, found: &mut Vec<u32>) -> c_int {
            found.push(operation);
            0
        }
        let mut found = Vec::new();
        (self.iterate_operations)(kind, visit, &mut found);
        found
    }

    pub fn name(&self, kind: u32, operation: u32) -> String {
        let mut name = ptr::null();
        (self.operation_name)(kind, operation, &mut name, &mut 0);
        // SAFETY: the name is null or a constant.
        String::from_utf8_lossy(unsafe { text(name) }).into()
    }

    /// The parameters of the function that `call` is a call of.
    pub fn parameters(&self, call: &Record, payload_bytes: usize) -> Vec<Parameter> {
        unsafe extern "C" fn visit(
            _: u32,
            _: u32,
            _: u32,
            address: usize,
            _: i32,
            mangled_type: *const c_char,
            name: *const c_char,
            _: *const c_char,
            _: i32,
            found: &mut Vec<Parameter>,
        ) -> c_int {
            // SAFETY: the sdk passes two strings.
            let [name, mangled_type] =
                [name, mangled_type].map(|it| String::from_utf8_lossy(unsafe { text(it) }).into());
            found.push(Parameter { name, mangled_type, offset: address });
            0
        }
        // With all arguments zero, the sdk follows no pointer of the program's.
        let (zeros, mut found) = (vec![0_u64; payload_bytes.div_ceil(8)], Vec::new());
        let record = Record { phase: EXIT, payload: zeros.as_ptr().cast(), ..*call };
        // SAFETY: the payload has the size and the alignment of the call's own.
        unsafe { (self.iterate_parameters)(record, visit, 0, &mut found) };
        let first = found.first().map_or(0, |first| first.offset);
        found.iter_mut().for_each(|it| it.offset = rocprof_sdk_calls::offset(it.offset, first));
        found
    }

    /// The driver's node id of each agent.
    pub fn nodes(&self) -> Result<HashMap<u64, u32>, String> {
        const FIRST_VERSION: u32 = 1;
        unsafe extern "C" fn visit(
            _: u32,
            agents: *const &Agent,
            count: usize,
            found: &mut HashMap<u64, u32>,
        ) -> Status {
            if count > 0 {
                // SAFETY: the sdk passes that many agents.
                let agents = unsafe { slice::from_raw_parts(agents, count) };
                found.extend(agents.iter().map(|agent| (agent.id, agent.node)));
            }
            0
        }
        let mut found = HashMap::default();
        self.check((self.query_agents)(FIRST_VERSION, visit, size_of::<Agent>(), &mut found))?;
        Ok(found)
    }

    pub fn now_ns(&self) -> Option<u64> {
        let mut time = 0;
        ((self.get_timestamp)(&mut time) == 0).then_some(time)
    }
}
