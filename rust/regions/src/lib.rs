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

mod category;
mod collapse;
mod config;
mod console;
mod critical;
mod ffi;
mod findings;
mod finish;
mod gpu;
mod journal;
mod live_files;
mod mapped;
mod metadata;
mod mpi;
mod names;
mod os;
mod output;
mod polled_lock;
mod preload;
mod process;
mod profile;
mod recorder;
mod region;
mod runtime;
mod sampling;
mod slot;
mod thread;
mod trace;
mod track;

pub use category::{Category, Counts};
pub use finish::{finalize, on_finalize};
pub use os::now_ns;
pub use region::{Region, region};
pub use rocprof_perfetto::Value;
pub use runtime::init;
pub use thread::{init_thread, on_thread_start, on_thread_stop};
pub use track::Track;
