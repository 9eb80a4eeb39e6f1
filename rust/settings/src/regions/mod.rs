//! The configuration of the region library: omnitrace's and rocprof-sys's settings, their files,
//! and the paths of the results.
//!
//! Loading never fails. Anything that cannot be used is ignored and reported as a [`Notice`].
//!
//! ```
//! use rocprof_settings::regions::{Configuration, Flavour};
//! use rocprof_settings::tags::Process;
//!
//! let variables = [("OMNITRACE_PROFILE", "on"), ("OMNITRACE_USE_PDI", "off")];
//! let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
//! let process = Process { variables, ..Process::current() };
//! let configuration = Configuration::load_for(Flavour::Omnitrace, process);
//! assert!(!configuration.settings.trace.value);
//! assert!(configuration.notices[0].text.ends_with("the nearest is 'OMNITRACE_USE_PID'"));
//! ```

mod configuration;
mod files;
mod fixed;
mod flavour;
mod json;
mod load;
mod loader;
mod names;
mod notice;
mod paths;
mod startup;
mod table;
mod text;
mod upstream;
mod values;
mod write;

pub use configuration::Configuration;
pub use fixed::{FIXED, Fixed};
pub use flavour::{Flavour, PREFIXES};
pub use notice::{Notice, Severity};
pub use table::RegionSettings;
pub use upstream::names as unimplemented_settings;
pub use values::{Backend, Component, Digits, Frequency, MemoryUnit, Mode, TimeUnit};
pub use write::{Format, Unwritable};
