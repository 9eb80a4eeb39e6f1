//! Why a kernel is slow: its metrics, its occupancy, what bounds it, and what to change.
//!
//! The formulas and the GPUs' peaks are data, in `metrics.toml`. `docs/reference/metrics.md` states
//! the method.

mod advice;
mod analysis;
mod device;
mod doubts;
mod formula;
mod gather;
mod kernel;
mod means;
mod moved;
mod occupancy;
mod presets;
mod readings;
mod table;

pub use advice::Finding;
pub use analysis::{Analysis, Missing, each_dispatch};
pub use device::Device;
pub use kernel::{Bound, Doubt, Kernel, Load, Point, Sampled, Value};
pub use moved::{Moved, moved};
pub use occupancy::{Launch, Limiter, Occupancy};
pub use presets::{counters as preset_counters, incomplete as incomplete_presets};
pub use table::{Group, Metric, Preset, Roof, Unit, metrics, presets};
