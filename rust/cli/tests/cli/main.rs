//! The built `rocprof-rs`, run as users run it.

mod damage;
mod differential;
mod faults;
mod files;
mod harness;
mod passes;
mod perfetto;
mod summary;
