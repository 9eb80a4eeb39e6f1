//! rocprof's input files, filters and `rpl_rc.xml`, and planning the passes that collect the
//! counters.
//!
//! ```
//! use rocprof_input::{Request, xml};
//!
//! let elements = xml::parse("<metric name=SQ_WAVES,GPUBusy range='3:9'/>", "input.xml".as_ref())?;
//! let request = Request::from_xml(&elements)?;
//! assert_eq!(request.counters[1].value, "GPUBusy");
//! assert!(request.filters.dispatches.is_some_and(|range| range.contains(8) && !range.contains(9)));
//! # Ok::<(), rocprof_input::Problem>(())
//! ```

pub mod catalogue;
mod filter;
pub mod formula;
mod kernel_names;
pub mod metrics;
mod packing;
pub mod passes;
pub mod plan;
mod problem;
mod ranges;
pub mod rc;
mod request;
pub mod survey;
pub mod text;
mod trace;
pub mod xml;

pub use filter::{FilterKind, Filters, name_pattern};
pub use problem::{Located, Location, Problem};
pub use ranges::Ranges;
pub use request::{MAX_ROTATING_SETS, Request};
use rocprof_settings::{source, suggest};
pub use trace::{ApiTrace, TraceParameter, TraceRequest};
