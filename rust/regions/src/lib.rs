//! Marked regions of a program, as a Perfetto trace and a call-tree profile.
//!
//! The library starts at its first use, with omnitrace's settings, and finalises at exit. This
//! crate is also all of `librocprof-regions.so`, which C and C++ programs reach by omnitrace's and
//! rocprof-sys's names.
//!
//! ```no_run
//! use rocprof_regions::{Category, Track, Value, now_ns, region};
//!
//! let _solve = region("solve");
//! let io = Category::named("io");
//! for step in 0..10 {
//!     let _write = io.region_with("checkpoint", &[("step", Value::Count(step))]);
//! }
//!
//! let queue = Track::new(Category::named("device"), &[0, 1], || "GPU 0, queue 1".into());
//! let begin_ns = now_ns();
//! queue.push_at("gemm", begin_ns, &[]);
//! queue.pop_at("gemm", begin_ns + 5_000, &[]);
//! ```

// The modules form layers. Each uses only those that are listed before it.
//
// 1. `os`, `config`, `category`, `track`, `process`: system calls, settings and registrations.
// 2. `trace`, `profile`, `collapse`, `journal`, `live_files`, `metadata`: the output files.
// 3. `recording`: the state of each thread and track, and the hot path of push and pop.
// 4. `gpu`, `mpi`, `sampling`, `when`, `critical`: other sources of events, starting and stopping
//    them, and the critical trace.
// 5. `finish`, `fork`, `lifecycle`, `loader`: start-up and shutdown.
// 6. `api`, `ffi`: the Rust and C interfaces.
//
// The first event starts the library, and start-up attaches the sources of events. Layers 3 and 4
// therefore take the start-up function as an argument.

mod api;
mod category;
mod collapse;
mod config;
mod copies;
mod critical;
mod ffi;
mod finish;
mod fork;
mod gpu;
mod journal;
mod lifecycle;
mod live_files;
mod loader;
mod metadata;
mod mpi;
mod os;
mod process;
mod profile;
mod recording;
mod sampling;
mod sudden_end;
mod trace;
mod track;
mod when;

pub use api::{
    Region, finalize, init, init_thread, on_finalize, on_thread_start, on_thread_stop, region,
};
pub use category::{Category, Counts};
pub use rocprof_guest::os::now_ns;
pub use rocprof_perfetto::Value;
pub use track::Track;
