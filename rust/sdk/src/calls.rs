//! The calls of HIP, HSA and RCCL: which are traced, and which one a thread is in.

use std::cell::Cell;
use std::sync::OnceLock;

use rocprof_collect::Stream;
use rocprof_control::Switch;

use crate::bridge::ffi::{self, Api, CallData, Function};
use crate::rccl;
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
    /// Whether it launches one kernel, unlike a graph's launch.
    launches_one: bool,
}

impl OpenCall {
    /// Whether its line is to have the name of its kernel.
    #[inline]
    pub fn names_kernel(self) -> bool {
        self.is_traced && self.launches_one
    }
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

/// Notes that a call returns. Gives what is known of it, unless it is inside another of its API.
#[inline]
pub fn end(call: &CallData) -> Option<OpenCall> {
    let slot = if dialect(call.api) == Dialect::Hsa { &HSA_CALL } else { &HIP_CALL };
    let open = slot.get().filter(|open| open.correlation == call.correlation)?;
    slot.set(None);
    Some(open)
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

struct Description {
    signature: Signature,
    launches_one: bool,
}

struct Traced {
    name: String,
    /// It is worked out at the function's first call.
    description: OnceLock<Description>,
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
            table[id] = Some(Traced { name, description: OnceLock::new() });
        }
    }

    #[inline]
    fn find(&self, call: &CallData) -> Option<&Description> {
        let traced = self.0[usize::from(call.api.repr)].get(call.function as usize)?.as_ref()?;
        Some(traced.description.get().unwrap_or_else(|| describe(traced, call)))
    }

    /// How the call's arguments are written.
    #[inline]
    pub fn signature(&self, call: &CallData) -> Option<&Signature> {
        self.find(call).map(|description| &description.signature)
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
            let Description { signature, launches_one } = self.find(call)?;
            slot.set(Some(OpenCall {
                correlation: call.correlation,
                is_traced,
                transfer: signature.transfer(call.payload),
                launches_one: *launches_one,
            }));
        }
        is_traced.then(ffi::timestamp)
    }
}

/// No lock is held meanwhile, which a signal handler or a forked child could find taken.
#[cold]
fn describe<'a>(traced: &'a Traced, call: &CallData) -> &'a Description {
    // With all arguments zero, the sdk follows no pointer of the program's.
    let zeros = vec![0; call.payload.len()];
    let parameters = ffi::parameters(call.api, call.function, &zeros);
    let parameters = parameters.unwrap_or_else(|_| rccl::parameters(&traced.name));
    let signature = Signature::new(&traced.name, dialect(call.api), &parameters);
    let has = |part| traced.name.contains(part);
    let launches_one = has("Launch") && !has("Graph") && !has("MultiDevice");
    traced.description.get_or_init(|| Description { signature, launches_one })
}
