//! The HSA calls that are followed whether or not they are traced.
#![allow(unsafe_code)]

use foldhash::HashMap;
use rocprof_guest::lock;
use rocprof_sdk_calls::{
    ARGUMENTS_OFFSET, AmdQueue, HsaRole, RESULT_BYTES, References, Rocr, Runtime, field, result,
    unsigned,
};

use crate::bridge::ffi::{self, Api, CallData};
use crate::run::Run;

/// Where `hsa_queue_create` has its last argument, from its first.
const NEW_QUEUE_OFFSET: usize = 40;

/// The roles of the followed functions, by their API and id.
#[derive(Default)]
pub struct Roles(HashMap<(u8, i32), HsaRole>);

impl Roles {
    /// Subscribes to the functions of `api` that have one of these roles.
    pub fn follow(
        &mut self,
        context: u64,
        api: Api,
        roles: &[HsaRole],
    ) -> Result<(), cxx::Exception> {
        let mut ids = Vec::new();
        for function in ffi::functions(api)? {
            if let Some(role) = HsaRole::of(&function.name).filter(|role| roles.contains(role)) {
                self.0.insert((api.repr, function.id), role);
                ids.push(function.id);
            }
        }
        if ids.is_empty() { Ok(()) } else { ffi::follow_hsa_calls(context, api, &ids) }
    }
}

/// The ROCr that the program has loaded.
pub fn rocr() -> impl Runtime {
    // SAFETY: these are addresses in that library, which the sdk keeps loaded.
    unsafe { Rocr::new(ffi::runtime_function) }
}

impl Run {
    /// The payload must be the sdk's, because this follows the pointers in it.
    #[inline]
    pub fn on_hsa_call(&self, call: &CallData, has_returned: bool) {
        static REFERENCES: References = References::after_start();
        let Some(&role) = self.client.roles.0.get(&(call.api.repr, call.function)) else { return };
        let argument =
            |offset| field(call.payload, ARGUMENTS_OFFSET + offset, 8).map_or(0, unsigned);
        // SAFETY: this is used only for the address of a queue that exists, or for null.
        let queue = |address: u64| unsafe { (address as *const AmdQueue).as_ref() };
        let result = unsigned(result(call.payload, RESULT_BYTES));
        let has_succeeded = result as u32 == 0;
        match (role, has_returned) {
            (HsaRole::Copy, true) => self.on_copy_result(has_succeeded),
            (HsaRole::ReserveSlots, false) => self.hold_during_exit(),
            (HsaRole::ReserveSlots, true) if self.client.domains.operations => {
                let indexes = result..result.saturating_add(argument(8));
                queue(argument(0)).inspect(|it| lock(&self.queues).reserve(it.queue.id, indexes));
            }
            // SAFETY: the call has just stored the queue's address there. The next case removes it.
            (HsaRole::CreateQueue, true) if has_succeeded => unsafe {
                let created = queue(*(argument(NEW_QUEUE_OFFSET) as *const u64));
                created.inspect(|created| lock(&self.queues).add(created));
            },
            (HsaRole::DestroyQueue, false) => {
                queue(argument(0)).inspect(|it| lock(&self.queues).remove(it.queue.id));
            }
            (HsaRole::Init, true) if has_succeeded => REFERENCES.after_init(&rocr()),
            (HsaRole::ShutDown, false) => REFERENCES.before_shut_down(&rocr()),
            _ => {}
        }
    }
}
