//! What every collector needs, whichever ROCm interface reports to it: selection, start and stop,
//! output, and the ways a run ends.
//!
//! A back end shows each kernel dispatch to a [`Recorder`], measures those that it selects, and
//! writes their records through it. It implements [`Backend`] so that the recorder can wait for the
//! dispatches in flight, and passes on each [`Ending`]. API calls and GPU activity go to a
//! [`TraceOutput`]. Warnings go through `log`.
//!
//! ```
//! use rocprof_collect::{Agent, Backend, Dispatch, Ending, Gpu, KernelCode};
//! use rocprof_collect::{Options, Queue, Recorder};
//! use rocprof_input::{FilterKind, Filters};
//! use rocprof_records::results::Launch;
//! use rocprof_settings::tool::ToolSettings;
//!
//! /// This back end measures nothing, so it never has a dispatch in flight.
//! struct NamesOnly;
//! impl Backend for NamesOnly {}
//!
//! let folder = tempfile::tempdir()?;
//! let mut settings = ToolSettings::default();
//! settings.output_dir.value = Some(folder.path().into());
//! let mut filters = Filters::default();
//! filters.set(FilterKind::Kernel, "gemm")?;
//! let gpu = Gpu { agent: Agent(1), node_id: 2, target: "gfx90a".into(), ..Gpu::default() };
//! let recorder = Recorder::open(Options::new(&settings, filters, vec![gpu]), None)?;
//!
//! for (kernel_object, name) in [(0x1000, "fill"), (0x2000, "gemm")] {
//!     let dispatch = Dispatch {
//!         agent: Agent(1),
//!         queue: Queue(1),
//!         launch: Launch::default(),
//!         kernel_object,
//!         kernel_name: name.as_bytes(),
//!         kernel_code: KernelCode(&[0; KernelCode::MIN_BYTES]),
//!     };
//!     if let Some(selected) = recorder.select(&NamesOnly, &dispatch) {
//!         recorder.write_unmeasured(&selected);
//!     }
//! }
//!
//! let counts = recorder.end(&NamesOnly, Ending::Exit).expect("the run is closed");
//! assert_eq!((counts.seen, counts.filtered, counts.written, counts.lost), (2, 1, 1, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod bridge;
pub mod config;
mod descriptor;
mod dispatch;
mod drain;
pub mod ending;
mod error;
mod exit_gate;
mod gpu;
mod held_back;
pub mod listing;
mod markers;
pub mod messages;
mod names;
mod options;
mod output;
mod recorder;
mod rotation;
mod selection;

pub use backend::{Backend, DispatchLabel, WriteIndexes};
pub use bridge::ffi::AgentInfo;
pub use descriptor::KernelCode;
pub use dispatch::Dispatch;
pub use drain::JOIN_TIMEOUT;
pub use ending::Ending;
pub use error::LoadError;
pub use exit_gate::{ExitGate, QUIESCE_INTERVAL};
pub use gpu::{Agent, Gpu, Queue, model_and_family};
pub use markers::MarkerFilter;
pub use names::{Name, Names};
pub use options::Options;
pub use output::traces::{Stream, TraceOutput};
pub use recorder::{Recorder, Refused};
pub use rotation::Rotation;
pub use selection::{Kernel, Selected};

#[cfg(test)]
mod tests;
