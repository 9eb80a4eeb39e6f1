//! The built `librocprof-tool.so`, driven through the stand-in host.

mod harness;

mod context_limit;
mod contexts;
mod counter_checks;
mod endings;
mod failures;
mod files;
mod filters;
mod input;
mod loading;
mod memory;
mod modes;
mod records;
mod releases;
mod replay;
mod settings;
mod signals;
mod thread_traces;
