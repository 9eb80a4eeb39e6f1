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

/// The median, and the quartiles in brackets.
pub fn spread(values: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| values[values.len() * quarter / 4]);
    format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
}

/// The number that a program has printed after a label.
pub fn number_after(text: &str, label: &str) -> f64 {
    let rest = text.split(label).nth(1).unwrap_or_else(|| panic!("no {label} in {text}"));
    rest.split_whitespace().next().unwrap().parse().unwrap()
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
