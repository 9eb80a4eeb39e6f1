//! Where the time went: a few tables, for the terminal, CSV and JSON.

mod bytes;
mod render;
mod sections;
mod work;

pub use bytes::copied_bytes;
pub use render::{heading, readable_time, text_table};
pub use work::{Gpu, Work, omissions};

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
pub struct Section {
    /// Its name in CSV and JSON.
    key: &'static str,
    pub title: &'static str,
    /// The keys of its numbers. Each ends in its unit, unless it is a count.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub struct Row {
    pub name: String,
    /// `None` where the run does not tell.
    pub numbers: Vec<Option<Number>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Whole(u64),
    Real(f64),
}

/// The tables that are about neither kernels nor processes.
pub fn further_sections(run: &Run) -> [Section; 5] {
    let work = Work::of(run);
    [
        sections::gpus(&work),
        sections::launch_latency(&work),
        sections::copies(run),
        sections::ranges(&work),
        sections::calls(run),
    ]
}

impl Summary {
    /// Works the summary out.
    pub fn of(run: &Run) -> Self {
        let work = Work::of(run);
        let mut sections = vec![sections::kernels(&work)];
        sections.extend(further_sections(run));
        sections.extend(<[_; 2]>::from(sections::processes(&work)));
        Self { sections, warnings: run.warnings.clone() }
    }
}
