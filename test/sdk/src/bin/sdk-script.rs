//! Makes the calls that its arguments name, such as `roctxRangePushA:solve launch:k00:4 sync`. It
//! loads each library from `ROCM_PATH` at its first use, so one program serves every ROCm.
//!
//! | Step | Does |
//! |---|---|
//! | `launch:KERNEL:WAVES[:COUNT]` | Launches kernels of `CODE_OBJECT`, each one wavefront larger. |
//! | `chevrons:KERNEL:WAVES`, `box` | Launches as `<<<>>>` does; launches in three dimensions. |
//! | `device:N`, `stream`, `sync` | Later work goes to that GPU, or to a new stream; waits. |
//! | `to-gpu:BYTES`, `to-host:BYTES`, `fill` | Copies; sets memory. |
//! | `allreduce:WAVES` | Calls RCCL. |
//! | `block` | The stream never gets past this point. |
//! | `sleep:MS`, `sh:COMMAND`, `say:TEXT` | `say` adds the pid, the thread's id and the time. |
//! | `await:KIND:LINES` | Waits until this process's raw file of that kind has so many lines. |
//! | `thread:STEPS`, `join`, `fork:STEPS`, `exec:STEPS` | The steps are joined by commas. |
//! | `linger` | A thread launches kernels until the profiler's exit handlers have run. |
//! | `exit:N`, `_exit:N`, `raise:SIGNAL` | Ends the process. |
//! | `FUNCTION[:ARGUMENT]` | Any other function, with a number or a text. |
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, fs, thread};

use libloading::os::unix::{Library, RTLD_LAZY};

const WAVE: usize = 64;
const BUFFER_BYTES: usize = 4 << 20;
const HOST_TO_DEVICE: usize = 1;
const DEVICE_TO_HOST: usize = 2;
const NCCL_FLOAT: usize = 7;
/// A forked child exits with this, and its parent insists on it.
const CHILD_STATUS: i32 = 7;

/// The library that has a function. One that `ROCM_PATH` lacks is left to the loader to find.
fn library(function: &str) -> ManuallyDrop<Library> {
    let files: &[&str] = match function.trim_start_matches('_').get(..3) {
        Some("hip") => &["libamdhip64.so"],
        Some("hsa") => &["libhsa-runtime64.so.1"],
        Some("roc") => &["librocprofiler-sdk-roctx.so", "libroctx64.so"],
        Some("ncc") => &["librccl.so"],
        _ => panic!("{function} is not a step"),
    };
    let folder = Path::new(&env::var_os("ROCM_PATH").unwrap()).join("lib");
    let found = files.iter().map(|file| folder.join(file)).find(|path| path.exists());
    // SAFETY: these are ROCm's libraries, and they are never closed.
    let opened = unsafe { Library::open(Some(found.unwrap_or(files[0].into())), RTLD_LAZY) };
    ManuallyDrop::new(opened.unwrap())
}

/// Calls a C function whose parameters are all integers or pointers.
fn call(function: &str, arguments: &[usize]) -> usize {
    let mut all = [0; 11];
    all[..arguments.len()].copy_from_slice(arguments);
    let [a, b, c, d, e, f, g, h, i, j, k] = all;
    type W = usize;
    type Function = extern "C" fn(W, W, W, W, W, W, W, W, W, W, W) -> W;
    // SAFETY: the callers pass what each function takes, and C ignores the surplus.
    let function = unsafe { *library(function).get::<Function>(function).unwrap() };
    function(a, b, c, d, e, f, g, h, i, j, k)
}

fn check(function: &str, arguments: &[usize]) {
    assert_eq!(call(function, arguments) as u32, 0, "{function}");
}

fn text(text: &str) -> usize {
    CString::new(text).unwrap().into_raw() as usize
}

/// What `function` gives through its first parameter.
fn make(function: &str, arguments: &[usize]) -> usize {
    let mut handle = 0_usize;
    check(function, &[&[&raw mut handle as usize], arguments].concat());
    handle
}

/// Has `make` called only once for each `key`.
fn once(key: String, make: impl FnOnce() -> usize) -> usize {
    static MADE: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
    *MADE.lock().unwrap().entry(key).or_insert_with(make)
}

fn kernel(device: usize, name: &str) -> usize {
    let load = || make("hipModuleLoad", &[text(&env::var("CODE_OBJECT").unwrap())]);
    let module = once(format!("module {device}"), load);
    once(format!("{name} {device}"), || make("hipModuleGetFunction", &[module, text(name)]))
}

fn buffer() -> usize {
    once("buffer".into(), || make("hipMalloc", &[BUFFER_BYTES]))
}

/// Registers a kernel as the compiler's start-up code does, and returns its address on the host.
fn register(name: &str) -> usize {
    const CODE_OFFSET: usize = 4096;
    let path = env::var("CODE_OBJECT").unwrap();
    let target = Path::new(&path).file_stem().unwrap().display();
    let (id, code) = (format!("hipv4-amdgcn-amd-amdhsa--{target}"), fs::read(&path).unwrap());
    let mut bundle = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bundle.extend([1, CODE_OFFSET, code.len(), id.len()].into_iter().flat_map(usize::to_le_bytes));
    bundle.extend(id.bytes());
    bundle.resize(CODE_OFFSET, 0);
    bundle.extend(code);
    let magic_and_version = 1 << 32 | u32::from_be_bytes(*b"HIPF") as usize;
    let wrapper = vec![magic_and_version, bundle.leak().as_ptr() as usize, 0].leak();
    let (modules, name) =
        (call("__hipRegisterFatBinary", &[wrapper.as_ptr() as usize]), text(name));
    call("__hipRegisterFunction", &[modules, name, name, name, usize::MAX]);
    name
}

extern "C" fn wait_for_ever() {
    loop {
        thread::sleep(Duration::MAX);
    }
}

/// It must come before any HIP call, so that its exit handler runs after the profiler's, and before
/// HIP's own destructors.
fn linger() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    static THREAD: Mutex<Option<thread::JoinHandle<()>>> = Mutex::new(None);
    extern "C" fn stop() {
        IS_OVER.store(true, SeqCst);
        THREAD.lock().unwrap().take().unwrap().join().unwrap();
    }
    library("hip");
    // SAFETY: the function lives as long as the process.
    unsafe { libc::atexit(stop) };
    let launch = [kernel(0, "k99"), 9, 1, 1, WAVE, 1, 1, 0, make("hipStreamCreate", &[])];
    check("hipModuleLaunchKernel", &launch);
    *THREAD.lock().unwrap() = Some(thread::spawn(move || {
        while !IS_OVER.load(SeqCst) {
            call("hipModuleLaunchKernel", &launch);
            thread::sleep(Duration::from_micros(200));
        }
    }));
}

fn say(words: &str) {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: plain system calls, and `now` is a valid place for the result.
    let thread = unsafe {
        libc::clock_gettime(libc::CLOCK_BOOTTIME, &raw mut now);
        libc::gettid()
    };
    println!("{words} {} {thread} {}", process::id(), now.tv_sec * 1_000_000_000 + now.tv_nsec);
}

fn await_lines(kind: &str, lines: usize) {
    let path = format!("{}/{}_{kind}", env::var("ROCP_OUTPUT_DIR").unwrap(), process::id());
    while fs::read_to_string(&path).unwrap_or_default().lines().count() < lines {
        thread::sleep(Duration::from_millis(5));
    }
}

fn fork(steps: &str) {
    // SAFETY: plain system calls, and `status` is a valid place for the result.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            run(steps.split_terminator(','));
            process::exit(CHILD_STATUS);
        }
        libc::waitpid(child, &raw mut status, 0);
        assert_eq!(status, CHILD_STATUS << 8, "the child's status");
    }
}

fn run<'a>(steps: impl Iterator<Item = &'a str>) {
    let (mut workers, mut device, mut stream) = (Vec::new(), 0, 0);
    for step in steps {
        let (verb, rest) = step.split_once(':').unwrap_or((step, ""));
        let name = rest.split(':').next().unwrap();
        let number = |at| rest.split(':').nth(at).and_then(|word| word.parse().ok()).unwrap_or(0);
        match verb {
            "launch" => (number(1)..number(1) + number(2).max(1)).for_each(|waves| {
                let launch = [kernel(device, name), waves, 1, 1, WAVE, 1, 1, 0, stream];
                check("hipModuleLaunchKernel", &launch);
            }),
            "box" => {
                let launch = [kernel(device, "empty"), 2, 3, 5, 16, 4, 2, 1024, stream];
                check("hipModuleLaunchKernel", &launch);
            }
            // A dim3 is passed in two words.
            "chevrons" => {
                let (stub, y) = (once(step.into(), || register(name)), 1 << 32);
                check("hipLaunchKernel", &[stub, y | number(1), 1, y | WAVE, 1, 0, 0, stream]);
            }
            "device" => {
                device = number(0);
                check("hipSetDevice", &[device]);
            }
            "stream" => stream = make("hipStreamCreate", &[]),
            "sync" => check("hipDeviceSynchronize", &[]),
            "to-gpu" | "to-host" => {
                let host = vec![1_u8; number(0)].leak().as_mut_ptr() as usize;
                let (to, from, kind) = match verb {
                    "to-gpu" => (buffer(), host, HOST_TO_DEVICE),
                    _ => (host, buffer(), DEVICE_TO_HOST),
                };
                check("hipMemcpy", &[to, from, number(0), kind]);
            }
            "fill" => check("hipMemset", &[buffer(), 7, 4096]),
            "allreduce" => {
                let (data, count) = (buffer(), number(0) * WAVE);
                let communicator = once("communicator".into(), || make("ncclCommInitAll", &[1]));
                check("ncclAllReduce", &[data, data, count, NCCL_FLOAT, 0, communicator, stream]);
            }
            "block" => check("hipLaunchHostFunc", &[stream, wait_for_ever as *const () as usize]),
            "sleep" => thread::sleep(Duration::from_millis(number(0) as u64)),
            "sh" => assert!(Command::new("sh").args(["-c", rest]).status().unwrap().success()),
            "say" => say(rest),
            "await" => await_lines(name, number(1)),
            "thread" => {
                let own = rest.to_owned();
                workers.push(thread::spawn(move || run(own.split(','))));
            }
            "join" => workers.drain(..).for_each(|worker| worker.join().unwrap()),
            "fork" => fork(rest),
            "exec" => {
                let program = env::current_exe().unwrap();
                panic!("{}", Command::new(program).args(rest.split(',')).exec());
            }
            "linger" => linger(),
            "exit" => process::exit(number(0) as i32),
            // SAFETY: plain system calls.
            "_exit" => unsafe { libc::_exit(number(0) as i32) },
            // SAFETY: as above.
            "raise" => _ = unsafe { libc::raise(number(0) as i32) },
            _ if rest.is_empty() => _ = call(verb, &[]),
            _ => _ = call(verb, &[rest.parse().unwrap_or_else(|_| text(rest))]),
        }
    }
}

fn main() {
    run(Vec::from_iter(env::args().skip(1)).iter().map(String::as_str));
}
