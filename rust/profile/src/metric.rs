//! What a table measures, in timemory's words.

use rocprof_settings::regions::{Component, RegionSettings};

/// What a table measures.
#[derive(Clone)]
pub struct Metric {
    /// Its name, which is also that of its files.
    pub name: &'static str,
    pub(crate) description: &'static str,
    /// Its number in timemory's list of components.
    pub(crate) number: u32,
    /// All its names in timemory.
    pub(crate) ids: &'static [&'static str],
    /// Rows of different threads are never merged.
    pub(crate) is_per_thread: bool,
    /// Whether its values are nanoseconds.
    pub(crate) is_time: bool,
    pub(crate) unit: &'static str,
    /// Nanoseconds or bytes in a unit.
    pub(crate) unit_value: u64,
    pub(crate) digits: usize,
}

impl Metric {
    pub(crate) fn of(component: Component, settings: &RegionSettings) -> Self {
        let (number, description, ids): (_, _, &[_]) = match component {
            Component::WallClock => (
                78,
                "Real-clock timer (i.e. wall-clock timer)",
                &["real_clock", "virtual_clock", "wall_clock"],
            ),
            Component::CpuClock => {
                (4, "CPU time of the process, on all its threads", &["cpu_clock"])
            }
            Component::ThreadCpuClock => {
                (58, "CPU time of the calling thread", &["cpu_thread_clock", "thread_cpu_clock"])
            }
            Component::PeakRss => (
                47,
                "Growth of the peak resident memory of the process",
                &["memory_high_water_mark", "memory_hwm", "peak_rss"],
            ),
        };
        let (time, memory) = (settings.timing_units.value, settings.memory_units.value);
        let (unit, unit_value, digits) = match component {
            Component::PeakRss => (memory.name(), memory.bytes(), settings.memory_digits()),
            _ => (time.name(), time.nanoseconds(), settings.timing_digits()),
        };
        let is_per_thread = component == Component::ThreadCpuClock;
        Self {
            name: component.name(),
            description,
            number,
            ids,
            is_per_thread,
            is_time: component != Component::PeakRss,
            unit,
            unit_value,
            digits,
        }
    }

    /// The metric for the sums of several processes. For a percentage, each process gets an equal
    /// weight.
    pub(crate) fn over(&self, process_count: u32) -> Self {
        let parts = if self.unit == "%" { process_count.into() } else { 1 };
        Self { unit_value: self.unit_value * parts, ..*self }
    }

    /// Converts nanoseconds or bytes to the metric's unit.
    pub(crate) fn scaled(&self, value: f64) -> f64 {
        value / self.unit_value as f64
    }
}
