//! Where the time went: a few tables, for the terminal, CSV and JSON.

mod bytes;
mod render;
mod sections;
mod short_name;
mod work;

pub use bytes::copied_bytes;
pub use short_name::shorten;
pub use work::omissions;

use crate::Run;

/// Changes when a field is removed or takes another meaning; a new field does not change it.
const FORMAT_VERSION: u32 = 1;

/// The tables that say where a run's time went.
#[derive(Debug)]
pub struct Summary {
    sections: Vec<Section>,
    warnings: Vec<String>,
}

#[derive(Debug)]
struct Section {
    /// Its name in CSV and JSON.
    key: &'static str,
    title: &'static str,
    /// The keys of its numbers. Each ends in its unit, unless it is a count.
    columns: &'static [&'static str],
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    name: String,
    /// `None` where the run does not tell.
    numbers: Vec<Option<Number>>,
}

#[derive(Clone, Copy, Debug)]
enum Number {
    Whole(u64),
    Real(f64),
}

impl Summary {
    /// Works the summary out.
    pub fn of(run: &Run) -> Self {
        let work = work::Work::of(run);
        let (processes, imbalance) = sections::processes(&work);
        let sections = vec![
            sections::kernels(&work),
            sections::gpus(&work),
            sections::launch_latency(&work),
            sections::copies(run),
            sections::ranges(&work),
            sections::calls(run),
            processes,
            imbalance,
        ];
        Self { sections, warnings: run.warnings.clone() }
    }
}
