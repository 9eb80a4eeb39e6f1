//! One typed table of settings per library.
//!
//! A table starts at its defaults. Later assignments override earlier ones, and each value
//! remembers where it came from.
//!
//! ```
//! use rocprof_settings::{Origin, Table, tool::ToolSettings};
//!
//! let mut settings = ToolSettings::default();
//! let errors = settings.apply_variables(|name| (name == "ROCP_SQTT_SIZE").then(|| "2M".into()));
//! assert!(errors.is_empty());
//! assert_eq!(settings.trace_size.value.unwrap().0, 2 << 20);
//! assert_eq!(settings.trace_size.origin, Origin::Variable("ROCP_SQTT_SIZE".into()));
//! ```

pub mod markdown;
mod os;
pub mod plugin;
pub mod regions;
pub mod sdk;
pub mod source;
pub mod suggest;
mod table;
pub mod tags;
pub mod tool;
mod value;

pub use os::local_time;
pub use table::{AnySetting, Definition, Error, InvalidValue, Origin, Setting, Table};
pub use value::{ByteSize, Value};
