//! The processes of this machine, as `/proc` shows them.

use std::{fs, iter};

use serde::{Deserialize, Serialize};

/// A process, told apart from an earlier or later one with the same pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    /// Its pid.
    pub pid: u32,
    /// When it started, in clock ticks since the boot.
    pub start_ticks: u64,
}

/// A process, with what may change about it.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    /// The process.
    pub process: Process,
    /// Its parent's pid.
    pub parent: u32,
    /// Whether its main thread has ended.
    pub is_zombie: bool,
}

impl Status {
    /// `None` if there is no such process.
    pub fn of(pid: u32) -> Option<Self> {
        let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes before the last bracket, and may hold anything.
        let text = str::from_utf8(text.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = text.split_whitespace().collect();
        Some(Self {
            process: Process { pid, start_ticks: fields.get(19)?.parse().ok()? },
            parent: fields[1].parse().ok()?,
            is_zombie: fields[0] == "Z",
        })
    }

    /// All processes that the caller can see.
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?)).collect()
    }
}

impl Process {
    /// `None` if there is no such process.
    pub fn of(pid: u32) -> Option<Self> {
        Status::of(pid).map(|status| status.process)
    }

    /// Whether it still exists.
    pub fn exists(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    /// Whether it runs as the same effective user as the caller.
    pub fn is_of_this_user(self) -> bool {
        let user = |pid: u32| {
            let status = fs::read(format!("/proc/{pid}/status")).ok()?;
            let status = String::from_utf8_lossy(&status);
            let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
            ids.split_whitespace().nth(1)?.parse::<u32>().ok()
        };
        user(self.pid).is_some_and(|own| user(std::process::id()) == Some(own))
    }

    /// This process, its parent, and so on.
    pub fn and_ancestors(self) -> impl Iterator<Item = Self> {
        iter::successors(Status::of(self.pid), |status| Status::of(status.parent))
            .map(|status| status.process)
    }
}
