//! The choices that hold for a whole run, whatever the back end.

use std::path::PathBuf;
use std::time::Duration;

use log::warn;
use rocprof_control::Switch;
use rocprof_input::Filters;
use rocprof_records::results::Layout;
use rocprof_settings::tool::{LayoutChoice, Schedule, ToolSettings};

use crate::gpu::Gpu;

/// Which dispatches a run records, where it writes them, and how long it waits for them.
pub struct Options {
    /// The GPUs, in the order in which the `gpu` filter counts them.
    pub gpus: Vec<Gpu>,
    /// The indexes in `gpus` of those that lack the requested counters.
    pub skipped_gpus: Vec<usize>,
    /// The sets of counters that a [`Rotation`](crate::Rotation) chooses among; empty without one.
    pub counter_sets: Vec<Vec<String>>,
    /// The user's filters.
    pub filters: Filters,
    /// What `ROCP_CTRL_RATE` asks for. The recorder passes it on to the switch.
    pub schedule: Option<Schedule>,
    /// Says whether collection is on.
    pub switch: Switch,
    /// False for a run that only traces. The recorder then writes and prints nothing of its own, and
    /// only ends the run.
    pub has_records: bool,
    /// The output folder; `None` for standard output.
    pub folder: Option<PathBuf>,
    /// The layout of a dispatch line.
    pub layout: Layout,
    /// Whether kernel names are cut down to the function's name.
    pub basenames: bool,
    /// Whether the end of the run waits for the kernels in flight.
    pub waits_at_exit: bool,
    /// How long a wait lasts while no kernel finishes.
    pub kernel_timeout: Duration,
}

impl Options {
    /// The options that the settings ask for, with no GPU skipped.
    pub fn new(settings: &ToolSettings, filters: Filters, gpus: Vec<Gpu>) -> Self {
        Self {
            gpus,
            skipped_gpus: Vec::new(),
            counter_sets: Vec::new(),
            filters,
            schedule: settings.schedule.value,
            switch: Switch::find(),
            has_records: true,
            folder: settings.output_dir.value.clone(),
            layout: match settings.layout.value {
                LayoutChoice::Auto | LayoutChoice::Rocm53 => Layout::Rocm53,
                LayoutChoice::Rocm52 => Layout::Rocm52,
                LayoutChoice::Of2018 => Layout::Of2018,
            },
            basenames: settings.basenames.value,
            waits_at_exit: settings.wait_at_exit.value,
            kernel_timeout: match settings.kernel_timeout.value {
                Duration::ZERO => Duration::MAX,
                timeout => timeout,
            },
        }
    }

    /// Warns at the start, because the user would otherwise find out only when the job is over.
    pub(crate) fn warn_if_nothing_is_selected(&self) {
        let gpus = self.gpus.len();
        if gpus > 0 && !(0..gpus).any(|gpu| self.filters.wants_gpu(gpu)) {
            warn!("gpu_index selects none of the {gpus} GPUs, which count from 0");
        }
        for (name, ranges) in
            [("range", &self.filters.dispatches), ("kernel_calls", &self.filters.calls)]
        {
            if ranges.as_ref().is_some_and(|ranges| ranges.count() == 0) {
                warn!("{name} selects nothing, because its end is excluded");
            }
        }
    }
}
