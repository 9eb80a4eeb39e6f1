//! The library under AMD's real host and unchanged scripts. `scripts/test-rocm` runs these.

mod corrections;
mod cpu;
mod defaults;
mod details;
mod drop_in;
mod endings;
mod findings;
mod hook;
mod inputs;
mod job;
mod load;
mod metrics;
mod outcome;
mod own_profiler;
mod preload;
mod processes;
mod run;
mod signals;
mod single_run;
mod thread_traces;
mod trace_endings;
mod tracing;
mod verify;
mod when;
