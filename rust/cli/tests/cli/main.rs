//! The built `rocprof-rs`, run as users run it.

mod accumulators;
mod analyze;
mod critical_path;
mod csv_input;
mod damage;
mod diff;
mod differential;
mod faults;
mod files;
mod findings;
mod harness;
mod html;
mod inputs;
mod parquet;
mod passes;
mod perfetto;
mod ranks;
mod reference;
mod releases;
mod summary;
mod timing;
