//! `rocprof-rs run` and `counters` on the stand-in host. `test/rocm` has them under a real ROCm.

mod arguments;
mod clusters;
mod counters;
mod cpu;
mod defaults;
mod dlsym;
mod doctor;
mod harness;
mod inputs;
mod machine;
mod outputs;
mod preload;
mod rocprof;
mod rocprofv3;
mod single_run;
mod termination;
mod when;
