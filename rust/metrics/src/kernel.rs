//! One kernel's figures, and what bounds it.

use rocprof_analysis::estimates::{Estimate, Outcome, Reason};
use rocprof_analysis::families::{COLLECTIVES, family};

use crate::occupancy::{Launch, Occupancy};
use crate::table::{Metric, Roof, Unit};

/// A kernel that reaches no ceiling is bound by its occupancy if that is at most this share.
const LOW_OCCUPANCY: f64 = 0.25;

/// All dispatches of one name on one kind of GPU.
#[derive(Debug)]
pub struct Kernel<'a> {
    /// Its name, without the suffix of its descriptor.
    pub name: &'a str,
    /// The GPU, if it is known.
    pub gpu: Option<String>,
    /// How often it ran.
    pub calls: u64,
    /// `None` if it was never timed.
    pub total_ns: Option<u64>,
    /// Its percentage of the time of all kernels.
    pub share_percent: Option<f64>,
    /// The means of the first counters that were collected.
    pub counters: Vec<(&'a str, f64)>,
    /// The metrics that are defined, in the table's order. Amounts are per call.
    pub metrics: Vec<Value>,
    /// The load on each unit that was measured, the greatest first.
    pub loads: Vec<Load>,
    /// The roofline's levels of memory that have traffic.
    pub levels: Vec<Point>,
    /// The roofline's pipes that did arithmetic.
    pub pipes: Vec<Point>,
    /// The launch that took the most time.
    pub launch: Launch,
    /// That launch's occupancy.
    pub occupancy: Option<Occupancy>,
    /// Why its counters are not to be believed.
    pub doubts: Vec<Doubt>,
    /// Set if the sets of counters took turns over its calls, so that its figures are estimates.
    pub sampled: Option<Sampled<'a>>,
    /// Each different launch, with its share of the kernel's time.
    pub(crate) launches: Vec<(Launch, f64)>,
    pub(crate) wave_size: Option<u64>,
    /// How many CUs, or pairs of them, can each take a workgroup.
    pub(crate) processors: Option<u64>,
}

/// A kernel's estimates, with those that could not be made.
#[derive(Debug)]
pub struct Sampled<'a> {
    /// Why the kernel has none at all, if so.
    pub reason: Option<Reason>,
    /// The mean of every counter of the run.
    pub counters: Vec<(&'a str, Outcome)>,
    /// Every metric that is defined, in the table's order.
    pub metrics: Vec<(&'static Metric, Outcome)>,
    /// Whether a unit whose load is not known well enough may be what bounds the kernel.
    pub has_uncertain_bound: bool,
}

/// A metric's value.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// Which metric it is.
    pub metric: &'static Metric,
    /// The formula of the counters' sums.
    pub value: f64,
    /// The data sheet's peak.
    pub peak: Option<f64>,
    /// Its interval, if it is an estimate.
    pub estimate: Option<Estimate>,
}

impl Value {
    /// Its percentage of the peak.
    pub fn percent(&self) -> Option<f64> {
        self.peak.map(|peak| 100.0 * self.value / peak)
    }
}

/// How busy a unit was.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Which unit it is.
    pub unit: &'static Unit,
    /// Its percentage of the unit's ceiling.
    pub percent: f64,
    /// Whether only a part was measured, so that the load may be higher.
    pub is_partial: bool,
    /// Its interval, if it is an estimate.
    pub estimate: Option<Estimate>,
}

/// Where a kernel is under one roof.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// Which level or pipe it is.
    pub roof: &'static Roof,
    /// In GB/s, or in 10⁹ operations a second.
    pub rate: Option<f64>,
    /// The highest rate, and whether that was measured.
    pub ceiling: Option<(f64, bool)>,
    /// For a level, all FLOPs for each of its bytes. For a pipe, its own for each byte of memory.
    pub intensity: Option<f64>,
    /// The intervals of the rate and of the intensity, if they are estimates.
    pub estimates: [Option<Estimate>; 2],
}

/// A reason not to believe a kernel's counters.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// Its name in CSV and JSON.
    pub kind: &'static str,
    /// The evidence and the likely cause.
    pub text: String,
}

/// What bounds a kernel.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// A unit that is near its ceiling.
    Unit(Load),
    /// The grid leaves most CUs without a workgroup.
    TooLittleWork,
    /// No unit is busy, and few waves fit.
    Occupancy,
    /// No unit is busy, although enough waves fit.
    Latency,
    /// The input does not tell.
    Unknown,
}

impl Bound {
    /// Its name in CSV and JSON, and for people.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Unit(Load { unit, .. }) => [&unit.name, &unit.title],
            Self::TooLittleWork => ["too_little_work", "too little work"],
            Self::Occupancy => ["occupancy"; 2],
            Self::Latency => ["latency"; 2],
            Self::Unknown => ["unknown"; 2],
        }
    }
}

impl Kernel<'_> {
    /// A metric's value, whether it is to be believed or not.
    pub fn metric(&self, name: &str) -> Option<f64> {
        Some(self.metrics.iter().find(|it| it.metric.name == name)?.value)
    }

    /// The time per call.
    pub fn mean_ns(&self) -> Option<f64> {
        Some(self.total_ns? as f64 / self.calls as f64)
    }

    /// A metric's value, unless the counters are in doubt.
    pub(crate) fn trusted(&self, name: &str) -> Option<f64> {
        self.metric(name).filter(|_| self.doubts.is_empty())
    }

    /// The loads, unless the counters are in doubt.
    pub(crate) fn trusted_loads(&self) -> &[Load] {
        if self.doubts.is_empty() { &self.loads } else { &[] }
    }

    /// The share of the CUs that get no workgroup, as a mean over the kernel's time.
    pub(crate) fn unused_share(&self) -> Option<f64> {
        let processors = self.processors? as f64;
        let unused = |(launch, share): &(Launch, f64)| {
            Some(share * (1.0 - launch.workgroups()? as f64 / processors).max(0.0))
        };
        self.launches.iter().filter_map(unused).reduce(|a, b| a + b)
    }

    /// Whether it is RCCL's. Such a kernel is small on purpose, and mostly waits for other ranks.
    pub fn is_collective(&self) -> bool {
        family(self.name) == COLLECTIVES
    }

    /// What bounds it.
    pub fn bound(&self) -> Bound {
        if self.is_collective() {
            return Bound::Unknown;
        }
        let loads = self.trusted_loads();
        if let Some(load) = loads.iter().find(|load| load.percent >= load.unit.above) {
            return Bound::Unit(*load);
        }
        if self.unused_share().is_some_and(|share| share >= 0.5) {
            return Bound::TooLittleWork;
        }
        if self.sampled.as_ref().is_some_and(|sampled| sampled.has_uncertain_bound) {
            return Bound::Unknown;
        }
        // Waiting is what remains when the units that usually bound a kernel are known not to.
        let is_known = |name| loads.iter().any(|load| load.unit.name == name && !load.is_partial);
        if !(is_known("hbm") && is_known("valu") && (is_known("mfma") || self.cannot_fill_mfma())) {
            return Bound::Unknown;
        }
        match &self.occupancy {
            Some(it) if it.waves <= LOW_OCCUPANCY * it.max_waves => Bound::Occupancy,
            _ => Bound::Latency,
        }
    }

    /// To keep the matrix cores busy, a kernel needs many registers for its sums.
    fn cannot_fill_mfma(&self) -> bool {
        const MIN_REGISTERS: u64 = 64;
        let registers =
            self.launch.vgprs.map(|it| it.saturating_add(self.launch.agprs.unwrap_or(0)));
        self.metric("mfma_per_wave") == Some(0.0) || registers.is_some_and(|it| it < MIN_REGISTERS)
    }
}
