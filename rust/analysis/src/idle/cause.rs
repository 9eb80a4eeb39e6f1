//! The causes of idle time, and which of them a call is.

use std::ops::{Index, IndexMut};

use rocprof_model::Role;

/// Why a GPU had nothing to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// Initialisation, warm-up, or the loading of code.
    Startup,
    /// The host launched work more slowly than the GPU ran it.
    Launch,
    /// The host had waited for the GPU, and so had queued nothing more.
    Sync,
    /// The host or the stream was held up by a copy.
    Copy,
    /// The host allocated or freed memory, or another resource.
    Allocation,
    /// The work waited for another stream or GPU.
    Stream,
    /// The host waited for another rank.
    Rank,
    /// The host ran the program's own code.
    Host,
    /// The GPU went from one queued operation to the next.
    Queue,
    /// The records do not tell.
    Unknown,
}

impl Cause {
    /// Every cause.
    pub const ALL: [Self; 10] = [
        Self::Startup,
        Self::Launch,
        Self::Sync,
        Self::Copy,
        Self::Allocation,
        Self::Stream,
        Self::Rank,
        Self::Host,
        Self::Queue,
        Self::Unknown,
    ];

    /// Its name in CSV and JSON, and for people.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Startup => ["startup", "start-up"],
            Self::Launch => ["launch", "slow launches"],
            Self::Sync => ["sync", "synchronisation"],
            Self::Copy => ["copy", "blocking copy"],
            Self::Allocation => ["allocation", "allocation"],
            Self::Stream => ["stream", "another stream"],
            Self::Rank => ["rank", "another rank"],
            Self::Host => ["host", "host work"],
            Self::Queue => ["queue", "between queued kernels"],
            Self::Unknown => ["unknown", "unknown"],
        }
    }

    /// The cause of idle time that passes inside a function of HIP, HSA, RCCL or MPI.
    pub(super) fn of_function(name: &str) -> Self {
        // Traces from NVIDIA's GPUs have the same functions under another prefix.
        let name = name.replacen("cuda", "hip", 1);
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match Role::of(&name) {
            Role::AwaitStream | Role::AwaitEvent | Role::AwaitDevice => Self::Sync,
            Role::PollStream | Role::PollEvent => Self::Sync,
            Role::BlockingCopy | Role::AsyncCopy => Self::Copy,
            Role::Free | Role::CreateStream => Self::Allocation,
            _ if has(&["Init", "ModuleLoad", "hsa_init", "hsa_executable", "hsa_code_object"]) => {
                Self::Startup
            }
            _ if name.starts_with("MPI_") => Self::Rank,
            _ if has(&["hsa_signal_wait", "signal_wait_any"]) => Self::Sync,
            _ if has(&["memory_copy", "memory_async_copy", "memory_fill"]) => Self::Copy,
            _ if has(&["Malloc", "Alloc", "Free", "HostRegister", "MemCreate", "MemMap"]) => {
                Self::Allocation
            }
            _ if has(&["_allocate", "_free", "memory_lock", "allow_access", "queue_create"]) => {
                Self::Allocation
            }
            _ => Self::Launch,
        }
    }
}

/// A number for each cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByCause([u64; Cause::ALL.len()]);

impl ByCause {
    /// Each cause with its number.
    pub fn iter(&self) -> impl Iterator<Item = (Cause, u64)> + use<> {
        Cause::ALL.into_iter().zip(self.0)
    }

    /// The cause with the greatest number.
    pub fn greatest(&self) -> Cause {
        self.iter().max_by_key(|&(_, number)| number).map_or(Cause::Unknown, |(cause, _)| cause)
    }

    /// The sum of the numbers.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Counts the time of `from` for `to`.
    pub(super) fn shift(&mut self, from: Cause, to: Cause) {
        let number = std::mem::take(&mut self[from]);
        self[to] += number;
    }
}

impl Index<Cause> for ByCause {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for ByCause {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}
