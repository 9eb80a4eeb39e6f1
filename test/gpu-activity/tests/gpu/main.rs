//! GPU activity and the critical trace, in programs that have the region library preloaded.

#[macro_use]
mod host;

mod activity;
mod attaching;
mod critical_trace;
mod reading;
mod releases;
mod rocm_only;
mod sdk;
mod when;
