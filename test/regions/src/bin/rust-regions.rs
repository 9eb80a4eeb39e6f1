//! A Rust program that marks regions. An argument chooses another scenario.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::{env, panic, thread};

use rocprof_regions::{Category, Track, Value, region};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller meets this function's safety conditions.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller meets this function's safety conditions.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count_allocations() {
    let track = Track::new(Category::USER, &[], || "track".into());
    for steps in [0..20_000, 20_000..40_000] {
        let before = ALLOCATIONS.get();
        for step in steps {
            let _outer = region("outer");
            let _inner = Category::HOST.region_with("inner", &[("step", Value::Count(step))]);
            track.push_at("task", 2 * step, &[]);
            track.pop_at("task", 2 * step + 1, &[]);
        }
        println!("{}", ALLOCATIONS.get() - before);
    }
}

/// Computes on a thread whose alternate stack cannot hold a signal's frame.
fn work_with_small_signal_stack() {
    let _work = region("work");
    let memory = vec![0_u8; libc::MINSIGSTKSZ].leak();
    let stack =
        libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: the memory is never freed. A strict kernel refuses it, and then there is no danger.
    unsafe { libc::sigaltstack(&raw const stack, std::ptr::null_mut()) };
    while rocprof_guest::os::clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) < Some(500_000_000) {
        (0..100_000).for_each(|step| _ = std::hint::black_box(step));
    }
}

/// Makes the library print a warning, and then installs a logger as any program may.
fn install_logger() {
    Category::USER.pop("never pushed");
    rocprof_regions::finalize();
    println!("{}", log::max_level());
    log::set_logger(&rocprof_guest::logging::Logger::Plugin).unwrap();
}

fn main() {
    if env::args().any(|word| word == "logger") {
        return install_logger();
    }
    if env::args().any(|word| word == "small-signal-stack") {
        return work_with_small_signal_stack();
    }
    if env::args().len() > 1 {
        return count_allocations();
    }
    rocprof_regions::on_thread_start(|index| println!("start {index}"));
    rocprof_regions::on_thread_stop(|index| println!("stop {index}"));
    rocprof_regions::on_finalize(|| drop(region("finalizer")));
    let _main = region("main");
    let io = Category::named("io");
    drop(io.region_with("write", &[("bytes", Value::Count(8)), ("file", Value::Text("a.h5"))]));
    io.set_enabled(false);
    let unseen = io.region("main");
    io.set_enabled(true);
    drop(unseen);
    io.mark("flushed", &[]);

    let unwinds = || {
        let _work = region("unwinds");
        panic::resume_unwind(Box::new(()))
    };
    thread::spawn(unwinds).join().unwrap_err();

    let queue = Track::new(io, &[0, 1], || "GPU 0, queue 1".into());
    queue.push_at("gemm", 100, &[]);
    Track::new(io, &[0, 1], || unreachable!("the track exists")).pop_at("gemm", 150, &[]);
    io.push_at("earlier", 200, &[]);
    io.pop_at("earlier", 300, &[]);
    println!("{:?}", io.counts());
}
