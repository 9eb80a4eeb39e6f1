//! Runs a program and measures it.
#![allow(unsafe_code)]

use std::process::{Command, Stdio};
use std::time::Instant;

/// The time and memory that a program used.
#[derive(Clone, Copy)]
pub struct Cost {
    /// The wall-clock time.
    pub seconds: f64,
    /// The resident memory of its largest process.
    pub peak_megabytes: f64,
}

/// The median of several runs, and its seconds with the least and the greatest in brackets.
pub fn with_spread(mut costs: Vec<Cost>) -> (Cost, String) {
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let [min, median, max] = [0, costs.len() / 2, costs.len() - 1].map(|at| costs[at]);
    (median, format!("{:.2} ({:.2} to {:.2})", median.seconds, min.seconds, max.seconds))
}

/// Runs the program, which must succeed, and discards what it prints.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
pub fn measure(command: &mut Command) -> Cost {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and both pointers are to live locals.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as i32, &mut status, 0, &mut usage), usage)
    };
    assert!(reaped > 0 && status == 0, "{command:?} failed");
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        peak_megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    }
}
