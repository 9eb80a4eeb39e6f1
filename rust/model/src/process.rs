//! The processes of a run, and the inputs that they came from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Periods;

/// An index into [`Run::processes`](crate::Run::processes).
pub type ProcessId = u32;

/// A folder or a file that records were read from.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// As the user named it, or as it was found.
    pub path: PathBuf,
    /// The rank that its processes have unless they state their own.
    pub rank: Option<u32>,
    /// Which run of the program it holds, from 0. Collecting many counters takes several.
    pub pass: usize,
}

/// What our outputs say of a process, so that it can be read back.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// Its pid.
    pub pid: u32,
    /// Its MPI or Slurm rank.
    pub rank: Option<u32>,
    /// The name of its machine.
    pub host: Option<String>,
    /// The program and its arguments, separated by spaces.
    pub command: String,
    /// The time of its first record, if another process has its pid.
    #[serde(rename = "BeginNs")]
    pub begin: Option<u64>,
    /// The end of its last record, in the same case.
    #[serde(rename = "EndNs")]
    pub end: Option<u64>,
}

/// A profiled process.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// An index into [`Run::sources`](crate::Run::sources).
    pub source: u32,
    /// Its pid, or 0 if the source gives none. Processes on two machines may share one.
    pub pid: u32,
    /// How many earlier processes of its source had the same pid.
    pub pid_collisions: u32,
    /// Its MPI or Slurm rank.
    pub rank: Option<u32>,
    /// The name of its machine.
    pub host: Option<String>,
    /// Times can be compared between processes that have the same number here. The builder
    /// numbers the machines from 0, in order of rank.
    pub clock: u32,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The GPUs that it could see.
    pub gpus: Vec<Gpu>,
    /// The names of its threads by id, where the source has them. The main thread's id is the pid.
    pub thread_names: BTreeMap<u32, String>,
    /// For a thread that only does work which another waits for, that other thread. What it
    /// launches is then inside the other's ranges, as a backward pass is inside its training step.
    pub workers: BTreeMap<u32, u32>,
    /// When collection was on, if it was ever off. Nothing is known of the other times.
    pub collected: Option<Periods>,
}

impl Process {
    /// What tells the process from all others.
    pub fn key(&self) -> (u32, u32, u32) {
        (self.source, self.pid, self.pid_collisions)
    }

    /// A sort key: by rank, and otherwise by source and pid.
    pub fn order(&self) -> impl Ord + use<> {
        (self.rank.unwrap_or(u32::MAX), self.key())
    }
}

/// A GPU's description.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    /// The driver's node id.
    pub node_id: u32,
    /// The instruction set, such as `gfx90a`.
    pub target: String,
    /// The product's name.
    pub name: String,
    /// Its size and speed.
    pub specification: Specification,
}

/// A GPU's size and speed, as far as its source says. A partition has only its own share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Specification {
    /// Its compute units.
    pub cus: Option<u32>,
    /// Their highest clock.
    pub clock_mhz: Option<u32>,
    /// The dies that they are on.
    pub xcds: Option<u32>,
    /// The channels of all L2 caches.
    pub l2_channels: Option<u32>,
    /// The scalar caches, each of which a few compute units share.
    pub scalar_caches: Option<u32>,
    /// The data sheet's bandwidth of its memory.
    pub memory_gb_per_s: Option<f64>,
    /// The rates that a benchmark reached on it, by the names of rocprofiler-compute's columns.
    pub ceilings: Vec<(String, f64)>,
}

impl Specification {
    /// What a driver tells.
    pub fn new(cus: Option<u32>, clock_mhz: Option<u32>) -> Self {
        Self { cus, clock_mhz, ..Self::default() }
    }
}
