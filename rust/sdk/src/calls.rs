//! The calls of HIP, HSA and RCCL: which are traced, and which one a thread is in.

use std::cell::Cell;
use std::sync::OnceLock;

use rocprof_collect::Stream;
use rocprof_control::Switch;

use crate::bridge::ffi::{self, Api, CallData, Function};
use crate::signature::{Dialect, Signature};

/// The number of variants of [`Api`].
const APIS: usize = 6;

/// A call that has not returned yet.
#[derive(Clone, Copy)]
pub struct OpenCall {
    pub correlation: u64,
    /// Whether it began while collection was on. Its GPU work is traced if so, whenever that runs.
    pub is_traced: bool,
    /// What a copy that it makes with a kernel is called, if it copies or fills memory.
    pub transfer: Option<&'static str>,
    kernels: Launched,
}

#[derive(Clone, Copy)]
enum Launched {
    None,
    /// The kernel's number among the trace's names.
    One(usize),
    Several,
}

thread_local! {
    /// The thread's outermost calls. They have no destructor, so they still work during the exit.
    static HIP_CALL: Cell<Option<OpenCall>> = const { Cell::new(None) };
    static HSA_CALL: Cell<Option<OpenCall>> = const { Cell::new(None) };
}

/// The HIP call that this thread is in.
#[inline]
pub fn hip_call() -> Option<OpenCall> {
    HIP_CALL.get()
}

/// The HSA call that this thread is in.
pub fn hsa_call() -> Option<OpenCall> {
    HSA_CALL.get()
}

/// Notes that this thread's HIP call launches the kernel with this number.
#[inline]
pub fn note_launch(kernel: usize) {
    HIP_CALL.set(HIP_CALL.get().map(|call| match call.kernels {
        Launched::None => OpenCall { kernels: Launched::One(kernel), ..call },
        _ => OpenCall { kernels: Launched::Several, ..call },
    }));
}

/// Notes that a call returns. Gives its kernel, if it has launched exactly one.
#[inline]
pub fn end(call: &CallData) -> Option<usize> {
    let slot = if dialect(call.api) == Dialect::Hsa { &HSA_CALL } else { &HIP_CALL };
    let open = slot.get().filter(|open| open.correlation == call.correlation)?;
    slot.set(None);
    if let Launched::One(kernel) = open.kernels { Some(kernel) } else { None }
}

#[inline]
fn dialect(api: Api) -> Dialect {
    match api {
        Api::Hip | Api::HipCompiler => Dialect::Hip,
        Api::Rccl => Dialect::Rccl,
        _ => Dialect::Hsa,
    }
}

/// The file that has an API's calls.
#[inline]
pub fn stream(api: Api) -> Stream {
    match dialect(api) {
        Dialect::Hip => Stream::HipCalls,
        Dialect::Hsa => Stream::HsaCalls,
        Dialect::Rccl => Stream::RcclCalls,
    }
}

struct Traced {
    name: String,
    /// It is worked out at the function's first call.
    signature: OnceLock<Signature>,
}

/// The traced functions of each API, by their ids.
#[derive(Default)]
pub struct Calls([Vec<Option<Traced>>; APIS]);

impl Calls {
    pub fn add(&mut self, api: Api, functions: Vec<Function>) {
        let table = &mut self.0[usize::from(api.repr)];
        for Function { id, name } in functions {
            let Ok(id) = usize::try_from(id) else { continue };
            table.resize_with(table.len().max(id + 1), || None);
            table[id] = Some(Traced { name, signature: OnceLock::new() });
        }
    }

    /// How the call's arguments are laid out, and written.
    #[inline]
    pub fn signature(&self, call: &CallData) -> Option<&Signature> {
        let traced = self.0[usize::from(call.api.repr)].get(call.function as usize)?.as_ref()?;
        Some(traced.signature.get().unwrap_or_else(|| describe(traced, call)))
    }

    /// Notes that a call begins. Returns the time if the call is to be traced.
    #[inline]
    pub fn begin(&self, call: &CallData) -> Option<u64> {
        let is_traced = Switch::current().is_on();
        let slot = match dialect(call.api) {
            Dialect::Hip => Some(&HIP_CALL),
            Dialect::Hsa => Some(&HSA_CALL),
            Dialect::Rccl => None,
        };
        if let Some(slot) = slot.filter(|slot| slot.get().is_none()) {
            let signature = is_traced.then(|| self.signature(call)).flatten();
            slot.set(Some(OpenCall {
                correlation: call.correlation,
                is_traced,
                transfer: signature.and_then(|signature| signature.transfer(call.payload)),
                kernels: Launched::None,
            }));
        }
        is_traced.then(ffi::timestamp)
    }
}

/// No lock is held meanwhile, which a signal handler or a forked child could find taken.
#[cold]
fn describe<'a>(traced: &'a Traced, call: &CallData) -> &'a Signature {
    // With all arguments zero, the sdk follows no pointer of the program's.
    let zeros = vec![0; call.payload.len()];
    let parameters = ffi::parameters(call.api, call.function, &zeros).unwrap_or_default();
    let signature = Signature::new(&traced.name, dialect(call.api), &parameters);
    traced.signature.get_or_init(|| signature)
}
