//! The subscriptions to the sdk, which it takes only as it starts. That may be long before the
//! program starts ROCm's runtime, or in a parent that never does.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use log::warn;
use rocprof_collect::LoadError;
use rocprof_control::Switch;
use rocprof_guest::identity::inherited;
use rocprof_input::Request;
use rocprof_sdk_calls::HsaRole::{self, CreateQueue, DestroyQueue, Init, ReserveSlots, ShutDown};
use rocprof_settings::sdk::{self, Domains};
use rocprof_settings::suggest;

use crate::bridge::ffi::{self, Api, Function};
use crate::bridge::load_error;
use crate::calls::Calls;
use crate::counters;
use crate::hsa_calls::Roles;

/// Of the functions that the compiler calls, roctracer traces only these.
const LAUNCH_CONFIGURATION: [&str; 2] = ["__hipPushCallConfiguration", "__hipPopCallConfiguration"];

static CLIENT: OnceLock<Client> = OnceLock::new();

/// What the sdk has been asked for. A forked child inherits it, with the sdk's own state.
pub struct Client {
    /// The sdk's library.
    pub sdk_path: PathBuf,
    pub domains: Domains,
    pub calls: Calls,
    pub roles: Roles,
    /// The context of calls, kernels and copies.
    pub tracing: u64,
    /// The context of the counters, if there are any. It has yet to be started.
    pub counting: Option<u64>,
    /// The context of the calls that reserve a queue's packets. Without a trace of HIP, it
    /// is started only during the exit.
    pub reserving: u64,
    /// Whether the input file limits the trace to some of HIP's functions.
    pub lists_hip_functions: bool,
    /// Whether HIP has handed its functions to the sdk.
    pub has_hip: AtomicBool,
}

impl Client {
    #[inline]
    pub fn get() -> Option<&'static Self> {
        CLIENT.get()
    }

    pub fn subscribe() -> Result<(), LoadError> {
        let domains = inherited(sdk::VARIABLE).unwrap_or_default();
        let domains = Domains::parse(&domains.to_string_lossy());
        let request = inherited("ROCP_INPUT").map(|path| Request::read(path.as_ref()));
        let request = request.transpose()?.unwrap_or_default();
        Switch::find();
        let client = Self::new(domains, &request).map_err(load_error)?;
        CLIENT.get_or_init(|| client);
        Ok(())
    }

    fn new(domains: Domains, request: &Request) -> Result<Self, cxx::Exception> {
        let sdk_path: PathBuf = OsString::from_vec(ffi::bind_sdk()?).into();
        let (always, tracing) = (ffi::create_context()?, ffi::create_context()?);
        ffi::follow_runtimes(always)?;
        let has_kernels = domains.dispatches || domains.operations;
        // The exit waits for the packets in the known queues, which is of use only for their records.
        let followed: &[_] = if has_kernels {
            &[CreateQueue, DestroyQueue, Init, ShutDown]
        } else {
            &[Init, ShutDown]
        };
        let mut roles = Roles::default();
        roles.follow(always, Api::HsaCore, followed)?;
        let reserving = ffi::create_context()?;
        roles.follow(reserving, Api::HsaCore, &[ReserveSlots])?;
        // A range that opens while collection is off may still reach into a time in which it is on.
        if domains.roctx {
            ffi::follow_markers(always)?;
        }
        if has_kernels {
            ffi::follow_dispatches(tracing)?;
        }
        if domains.operations || domains.copies {
            ffi::follow_copies(tracing)?;
            roles.follow(always, Api::HsaAmd, &[HsaRole::Copy])?;
        }

        let listed = |domain: &str| {
            let trace = request.api_traces.iter().find(|trace| trace.domain == domain);
            trace.map_or(&[][..], |trace| &trace.functions)
        };
        let mut calls = Calls::default();
        for (is_traced, apis, domain) in [
            (domains.hip, &[Api::Hip, Api::HipCompiler][..], "HIP"),
            (domains.hsa, &[Api::HsaCore, Api::HsaAmd, Api::HsaImage], "HSA"),
            (domains.rccl, &[Api::Rccl], "RCCL"),
        ] {
            if is_traced {
                follow_calls(tracing, apis, (domain, listed(domain)), &mut calls)?;
            }
        }

        let has_counters = domains.dispatches && !request.counters.is_empty();
        if has_counters {
            counters::accumulators::define(&sdk_path, request);
        }
        let counting = has_counters.then(ffi::create_context).transpose()?;
        counting.map(ffi::follow_counters).transpose()?;
        ffi::start_context(always)?;
        ffi::start_context(tracing)?;
        if domains.operations {
            ffi::start_context(reserving)?;
        }
        let lists_hip_functions = !listed("HIP").is_empty();
        let has_hip = AtomicBool::new(false);
        Ok(Self {
            sdk_path,
            reserving,
            roles,
            domains,
            calls,
            tracing,
            counting,
            lists_hip_functions,
            has_hip,
        })
    }
}

/// Subscribes to the `listed` functions of a domain, or to all if none is listed.
fn follow_calls(
    context: u64,
    apis: &[Api],
    (domain, listed): (&str, &[String]),
    calls: &mut Calls,
) -> Result<(), cxx::Exception> {
    let mut known = Vec::new();
    for &api in apis {
        let mut functions = ffi::functions(api)?;
        functions.retain(|it| api != Api::HipCompiler || LAUNCH_CONFIGURATION.contains(&&*it.name));
        known.extend(functions.iter().map(|function| function.name.clone()));
        functions.retain(|Function { name, .. }| listed.is_empty() || listed.contains(name));
        if !functions.is_empty() {
            ffi::follow_calls(context, api, &Vec::from_iter(functions.iter().map(|it| it.id)))?;
        }
        calls.add(api, functions);
    }
    for name in listed.iter().filter(|name| !known.contains(name)) {
        let hint = suggest::hint(name, known.iter().map(String::as_str));
        warn!("{domain} has no function '{name}' to trace{hint}");
    }
    Ok(())
}
