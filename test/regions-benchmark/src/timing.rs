//! The loop that every case of the benchmark runs. `perfetto-sdk/` includes this file too.

use std::sync::Barrier;
use std::time::Instant;
use std::{env, fs, thread};

/// Runs `pair` as the last two arguments say: on so many threads, so many times on each. Prints
/// the slowest thread's nanoseconds for one, and the process's peak of memory in kilobytes.
pub fn measure(pair: impl Fn() + Sync) {
    let mut numbers = env::args().rev().map(|word| word.parse::<usize>().expect("THREADS PAIRS"));
    let (pairs, threads) = (numbers.next().unwrap(), numbers.next().unwrap());
    let warm = Barrier::new(threads);
    let work = || {
        (0..20_000).for_each(|_| pair());
        warm.wait();
        let start = Instant::now();
        (0..pairs).for_each(|_| pair());
        start.elapsed()
    };
    let slowest = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).max().unwrap()
    });
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak_kb = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
    println!("{} {peak_kb}", slowest.as_nanos() as f64 / pairs as f64);
}
