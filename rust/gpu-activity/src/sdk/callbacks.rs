//! The callbacks that the sdk calls.
//!
//! Work usually begins on the thread of the HIP call that launches it, and ends on ROCr's handler
//! thread.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_guest::guard::catch_panic;
use rocprof_guest::os::keeping_errno;
use rocprof_model::{Api, Stream};
use rocprof_sdk_calls::{
    ARGUMENTS_OFFSET, HsaQueue, HsaRole, RESULT_BYTES, Runtime, Transfer, UNKNOWN_KERNEL,
    copy_name, is_hips_own, kernel_function, result, unsigned,
};

use super::api::{
    CopyData, DispatchData, ENTER, EXIT, MarkerData, Record, SymbolData, kind, operation,
};
use super::arguments::{Layout, word};
use super::work::{Ending, Launch, Name, Queue, Token, Work};
use super::{Attached, attached};
use crate::functions::Function;
use crate::libraries::{rocr, text};
use crate::session::{HSA_COPY, Label, Operation};
use crate::{ApiCallback, Marker};

/// With this many operations waiting, the thread that ends one delivers them.
const MAX_FINISHED: usize = 8192;

/// A HIP call that has not returned yet.
#[derive(Clone, Copy)]
struct OpenCall {
    launch: Launch,
    may_launch: bool,
    is_graph: bool,
    first_hsa_queue: Option<u64>,
}

thread_local! {
    /// These have no destructor, so they still work during the exit.
    static HIP_CALL: Cell<Option<OpenCall>> = const { Cell::new(None) };
    /// The thread's current call is ours, and not the program's.
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
    /// The id of the thread's latest HSA call that is in the trace.
    static SHOWN_HSA_CALL: Cell<u64> = const { Cell::new(0) };
    /// The copy that the thread's current HSA call has begun.
    static NEW_COPY: Cell<Option<Token>> = const { Cell::new(None) };
}

/// Makes calls that are not the program's. Within such a call, this does nothing.
pub fn as_own_calls(make: impl FnOnce()) {
    if !IS_OWN_CALL.replace(true) {
        make();
        IS_OWN_CALL.set(false);
    }
}

pub unsafe extern "C" fn on_record(record: Record, token: &mut Token, _: *mut c_void) {
    let Some(attached) = attached() else { return };
    let payload = record.payload;
    // SAFETY: the sdk passes the payload that belongs to the kind, and it begins with its size.
    let dispatch = || unsafe {
        match record.kind {
            kind::RUNTIME => attached.runtime(record.operation),
            kind::ROCTX => attached.marker(&record, &*payload.cast()),
            // The sdk also sends operations that were not asked for.
            kind::CODE_OBJECT if record.operation != operation::KERNEL_SYMBOL => {}
            kind::CODE_OBJECT => attached.symbol(&record, &*payload.cast()),
            kind::DISPATCH => attached.dispatch(&record, &*payload.cast(), token),
            kind::COPY => attached.copy(&record, &*payload.cast(), token),
            _ => attached.call(&record, slice::from_raw_parts(payload.cast(), *payload.cast())),
        }
    };
    // A panic has printed its message, and must not unwind into ROCm.
    keeping_errno(|| catch_panic(dispatch));
}

impl Attached {
    fn runtime(&'static self, runtime: u32) {
        self.unset_variable();
        match runtime {
            operation::HSA_RUNTIME => self.on_hsa_start(),
            operation::HIP_RUNTIME => self.has_hip.store(true, Relaxed),
            _ => {}
        }
    }

    /// # Safety
    /// The data must be that of the record's function.
    unsafe fn marker(&self, record: &Record, data: &MarkerData) {
        // A started range has its id only when the call returns.
        let (range, has_message) = match (record.operation, record.phase) {
            (operation::MARK | operation::RANGE_PUSH, ENTER) => (0, true),
            (operation::RANGE_START, EXIT) => (data.result, true),
            (operation::RANGE_POP | operation::RANGE_STOP, ENTER) => (data.argument, false),
            _ => return,
        };
        // SAFETY: the first argument of these functions is null or a string.
        let message = if has_message { unsafe { text(data.argument as *const _) } } else { b"" };
        if let Some(marker) = Marker::of(record.operation, range, message) {
            self.session.listener.marker(marker);
        }
    }

    /// # Safety
    /// The name must be null or a string.
    unsafe fn symbol(&self, record: &Record, data: &SymbolData) {
        self.with_work(|work| match record.phase {
            ENTER => {
                // SAFETY: the caller meets this function's safety conditions.
                let name = kernel_function(unsafe { text(data.name) });
                work.kernels.insert(data.kernel, name.into())
            }
            _ => work.kernels.remove(&data.kernel),
        });
    }

    fn function(&self, record: &Record, payload_bytes: usize) -> Option<&Function<Layout>> {
        self.functions.get(record.kind as usize)?.get(record.operation, || {
            let name: &str = self.sdk.name(record.kind, record.operation).leak();
            if record.kind == kind::HIP {
                let parameters = self.sdk.parameters(record, payload_bytes);
                return Function::new(Api::Hip, name, Layout::new(name, &parameters));
            }
            let is_shown = self.session.options.asks_for_hsa_call(name);
            Function { is_shown, ..Function::new(Api::Hsa, name, Layout::new(name, &[])) }
        })
    }

    /// # Safety
    /// The payload must be the record's.
    unsafe fn call(&self, record: &Record, payload: &[u8]) {
        let Some(Function { call, layout, is_shown }) = self.function(record, payload.len()) else {
            return;
        };
        if let Some(role) = layout.hsa_role {
            // SAFETY: the caller meets this function's safety conditions.
            unsafe { self.follow_hsa(role, record, payload) };
        }
        if !is_shown || IS_OWN_CALL.get() {
            return;
        }
        let (correlation, has_returned) = (record.correlation, record.phase == EXIT);
        let mut call = ApiCallback { correlation, ..*call };
        // SAFETY: the caller meets this function's safety conditions.
        let stream = unsafe { layout.stream(payload, has_returned) };
        if has_returned {
            if let Some(open) = HIP_CALL.get().filter(|it| it.launch.correlation == correlation) {
                HIP_CALL.set(None);
                open.launch.whole.inspect(|&token| self.end(token, Ending::CallReturned));
            }
            (call.stream, call.argument) = (stream, layout.argument(payload));
            return self.session.listener.call_ends(&call);
        }
        if call.api == Api::Hsa {
            SHOWN_HSA_CALL.set(correlation);
        } else if HIP_CALL.get().is_none() {
            self.session.load_demangler();
            let queue = Queue::of(Stream::of(call.name, stream), record.thread);
            let launch =
                Launch { correlation, queue, transfer: layout.transfer(payload), whole: None };
            HIP_CALL.set(Some(OpenCall {
                launch,
                may_launch: call.may_launch,
                is_graph: call.name.starts_with("hipGraph"),
                first_hsa_queue: None,
            }));
        }
        self.session.call_begins(&call);
    }

    /// # Safety
    /// The payload must be that of a call of a function with this role.
    unsafe fn follow_hsa(&self, role: HsaRole, record: &Record, payload: &[u8]) {
        let argument = |index: usize| word(payload, ARGUMENTS_OFFSET + 8 * index).unwrap_or(0);
        // SAFETY: the roles that use this have a queue as their first argument, or null.
        let queue = || unsafe { (argument(0) as *const HsaQueue).as_ref().copied() };
        let result = unsigned(result(payload, RESULT_BYTES));
        match (role, record.phase) {
            // The sdk never reports the end of a copy that ROCr has refused.
            (HsaRole::Copy, EXIT) => {
                if let Some(token) = NEW_COPY.take().filter(|_| result as u32 != 0) {
                    self.end(token, Ending::Refused);
                }
            }
            (HsaRole::ReserveSlots, EXIT) => {
                let is_recorded = self.has_hip.load(Relaxed) && !self.session.is_finishing();
                let Some(queue) = queue().filter(|_| is_recorded) else { return };
                self.with_work(|work| {
                    let launch = current_launch(work, Some(queue.id));
                    let indexes = result..result.saturating_add(argument(1));
                    // SAFETY: the next case forgets the queue, and ROCr never shuts down.
                    unsafe { work.reserve(queue, indexes, launch) };
                });
            }
            (HsaRole::DestroyQueue, ENTER) => {
                queue().inspect(|queue| self.with_work(|work| work.slots.forget(queue.id)));
            }
            (HsaRole::Init, EXIT) if result as u32 == 0 => {
                as_own_calls(|| self.references.after_init(&rocr()));
            }
            (HsaRole::ShutDown, ENTER) => as_own_calls(|| match self.session.is_own_process() {
                true => self.references.before_shut_down(&rocr()),
                // A forked child has no handler thread, neither to wait for nor to join.
                false => rocr().initialize(),
            }),
            _ => {}
        }
    }

    fn dispatch(&self, record: &Record, data: &DispatchData, token: &mut Token) {
        if record.operation == operation::COMPLETE {
            return self.end(*token, Ending::Ran { span: data.begin_ns..data.end_ns, bytes: 0 });
        }
        if record.phase != ENTER {
            return;
        }
        self.on_work();
        *token = self.with_work(|work| {
            // roctracer reports no kernels of a program without HIP, but the sdk waits for them.
            if !self.has_hip.load(Relaxed) {
                return work.begin(None, None);
            }
            let (own, launch) = (work.slots.take_kernel(data.queue))
                .unwrap_or_else(|| (work.new_token(), current_launch(work, Some(data.queue))));
            let name = work.kernels.get(&data.kernel).cloned();
            let name = name.unwrap_or_else(|| UNKNOWN_KERNEL.into());
            let transfer = launch.and_then(|it| it.transfer).filter(|_| is_hips_own(&name));
            let label = match transfer.or_else(|| Some((Transfer::name_of_kernel(&name)?, 0))) {
                Some((kind, bytes)) => Label::Copy(kind, bytes),
                None => Label::Kernel(name),
            };
            if launch.is_none() {
                self.unlinked.fetch_add(1, Relaxed);
            }
            let correlation = launch.map_or(record.correlation, |it| it.correlation);
            let queue = launch.and_then(|it| it.queue).unwrap_or(Queue::Hsa(data.queue));
            let operation = self.hip_operation(work, label, correlation, data.agent, queue);
            match transfer.and(launch).and_then(|it| it.whole) {
                Some(whole) => work.add_piece(whole, operation),
                None => work.begin_as(own, Some(operation), None),
            }
        });
    }

    fn copy(&self, record: &Record, data: &CopyData, token: &mut Token) {
        if record.phase == EXIT {
            let (span, bytes) = (data.begin_ns..data.end_ns, data.bytes);
            return self.end(*token, Ending::Ran { span, bytes });
        }
        self.on_work();
        use operation::{DEVICE_TO_HOST, HOST_TO_DEVICE, HOST_TO_HOST};
        let is_from_host = matches!(record.operation, HOST_TO_HOST | HOST_TO_DEVICE);
        let is_to_host = matches!(record.operation, HOST_TO_HOST | DEVICE_TO_HOST);
        let agent = if is_from_host { data.destination } else { data.source };
        let may_launch = HIP_CALL.get().is_some_and(|call| call.may_launch);
        *token = self.with_work(|work| {
            let launch = current_launch(work, None).filter(|_| may_launch);
            let of_hip = launch.map(|Launch { correlation, queue, transfer, whole }| {
                let bytes = transfer.map_or(0, |(_, bytes)| bytes);
                let label = Label::Copy(copy_name(is_from_host, is_to_host), bytes);
                let queue = queue.unwrap_or(Queue::NullStream);
                let operation = self.hip_operation(work, label, correlation, agent, queue);
                match whole {
                    Some(whole) => work.add_piece(whole, operation),
                    None => work.begin(Some(operation), None),
                }
            });
            // The record has the id of the HSA call, which the trace may lack.
            let caller = launch.filter(|_| SHOWN_HSA_CALL.get() != record.correlation);
            let correlation = caller.map_or(record.correlation, |it| it.correlation);
            let of_hsa = Operation::untimed(Api::Hsa, Label::Copy(HSA_COPY, 0), correlation);
            work.begin(self.session.options.hsa_copies.then_some(of_hsa), of_hip)
        });
        NEW_COPY.set(Some(*token));
    }

    fn hip_operation(
        &self,
        work: &mut Work,
        label: Label<Name>,
        correlation: u64,
        agent: u64,
        queue: Queue,
    ) -> Operation<Name> {
        let gpu = self.services().and_then(|it| it.nodes.get(&agent)).copied().unwrap_or(0);
        let queue = work.queue_number(queue);
        Operation { gpu, queue, ..Operation::untimed(Api::Hip, label, correlation) }
    }

    fn end(&self, token: Token, ending: Ending) {
        let end = |work: &mut Work| {
            work.end(token, ending);
            work.finished_count()
        };
        if self.with_work(end) >= MAX_FINISHED {
            self.deliver();
        }
    }
}

/// The HIP call that this thread is in, which is about to give work to this HSA queue or to a copy
/// engine.
fn current_launch(work: &mut Work, hsa_queue: Option<u64>) -> Option<Launch> {
    let mut call = HIP_CALL.get()?;
    if call.launch.transfer.is_some() {
        call.launch.whole.get_or_insert_with(|| work.begin(None, None));
    }
    call.first_hsa_queue = call.first_hsa_queue.or(hsa_queue);
    HIP_CALL.set(Some(call));
    // The branches of a graph run side by side, on other queues than the stream's.
    let is_branch = call.is_graph && hsa_queue.is_some() && hsa_queue != call.first_hsa_queue;
    Some(Launch { queue: call.launch.queue.filter(|_| !is_branch), ..call.launch })
}
