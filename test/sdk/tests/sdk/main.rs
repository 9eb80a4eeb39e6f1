//! `rocprof-rs run` on rocprofiler-sdk. Most tests run both on the stand-in and on the real sdk.

#[macro_use]
mod host;

mod backend;
mod counters;
mod dispatches;
mod doctor;
mod endings;
mod job;
mod rocprofv3;
mod traces;
mod v1;
mod when;
