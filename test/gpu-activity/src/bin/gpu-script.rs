//! Makes the HIP, roctx and region calls that its arguments name, such as `push:solve launch:1
//! sync pop:solve`. It loads each library at its first use, as Python does.
//!
//! Streams and events are numbered, and made at their first use; stream 0 is the null stream. The
//! steps between `[` and `]` run on a thread of their own, until `join`. `ROCM_PATH` has the
//! libraries, and `CODE_OBJECT` the kernel `empty`, or the one that `KERNEL` names. The region library
//! is preloaded, or else opened from `REGION_LIBRARY`.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, process, ptr, thread};

use libloading::os::unix::{Library, RTLD_LAZY};

const COPY_BYTES: usize = 1 << 20;
const HOST_TO_DEVICE: usize = 1;
const DEVICE_TO_HOST: usize = 2;

/// Calls a C function whose parameters are all integers or pointers.
fn call(function: &str, arguments: &[usize]) -> usize {
    let files = [
        ("hip", "libamdhip64.so.6"),
        ("hip", "libamdhip64.so.7"),
        ("hsa", "libhsa-runtime64.so.1"),
        ("roctx", "libroctx64.so.4"),
        ("roctx", "librocprofiler-sdk-roctx.so.1"),
        ("roctracer", "libroctracer64.so.4"),
        ("rocprofiler", "librocprofiler-sdk.so.1"),
    ];
    let in_rocm = |(_, file): &(_, &str)| format!("{}/lib/{file}", env::var("ROCM_PATH").unwrap());
    let paths = files.iter().filter(|(start, _)| function.starts_with(start)).map(in_rocm);
    let is_regions = function.starts_with("omnitrace");
    let opened = env::var("REGION_LIBRARY").ok().filter(|_| is_regions);
    let path = paths.chain(opened).find(|path| Path::new(path).exists());
    let mut all = [0; 11];
    all[..arguments.len()].copy_from_slice(arguments);
    let [a, b, c, d, e, f, g, h, i, j, k] = all;
    type W = usize;
    // SAFETY: the callers pass what each function takes, and C ignores the surplus.
    unsafe {
        let library = ManuallyDrop::new(Library::open(path, RTLD_LAZY).unwrap());
        let function = library.get::<extern "C" fn(W, W, W, W, W, W, W, W, W, W, W) -> W>(function);
        function.unwrap()(a, b, c, d, e, f, g, h, i, j, k)
    }
}

fn hip(function: &str, arguments: &[usize]) {
    assert_eq!(call(function, arguments) as u32, 0, "{function}");
}

fn text(text: &str) -> usize {
    CString::new(text).unwrap().into_raw() as usize
}

/// What `function` gives through its first parameter, made once for each `key`.
fn made(function: &'static str, key: usize, arguments: &[usize]) -> usize {
    static MADE: Mutex<BTreeMap<(&str, usize), usize>> = Mutex::new(BTreeMap::new());
    *MADE.lock().unwrap().entry((function, key)).or_insert_with(|| {
        let mut handle = 0_usize;
        hip(function, &[&[&raw mut handle as usize], arguments].concat());
        handle
    })
}

fn stream(number: usize) -> usize {
    if number == 0 { 0 } else { made("hipStreamCreate", number, &[]) }
}

fn kernel(device: usize) -> usize {
    let module = made("hipModuleLoad", device, &[text(&env::var("CODE_OBJECT").unwrap())]);
    made(
        "hipModuleGetFunction",
        device,
        &[module, text(&env::var("KERNEL").unwrap_or("empty".into()))],
    )
}

extern "C" fn ignore_records() {}

/// The `rocprofiler_configure` of a client that only says when the sdk ends it.
extern "C" fn configure_client() -> &'static [usize; 4] {
    extern "C" fn finalize() {
        println!("finalized");
    }
    Box::leak(Box::new([32, 0, finalize as *const () as usize, 0]))
}

/// The steps, joined by commas, of the constructor or exit handler.
static PUT_OFF: OnceLock<String> = OnceLock::new();

extern "C" fn run_put_off() {
    run_joined(PUT_OFF.get().unwrap());
}

/// On a thread, since HIP's state on the exiting one is destroyed.
extern "C" fn run_at_exit() {
    thread::spawn(|| run_put_off()).join().unwrap();
}

/// Marks a region on a new thread, and waits for it. Unlike `[` and [`call`], that thread does not
/// need the loader's lock.
fn region_on_thread() {
    type Mark = extern "C" fn(*const c_char);
    extern "C" fn work(functions: *mut c_void) -> *mut c_void {
        // SAFETY: the array below outlives this thread.
        unsafe { *functions.cast::<[Mark; 2]>() }.iter().for_each(|mark| mark(c"aside".as_ptr()));
        ptr::null_mut()
    }
    let (names, mut thread) = (["omnitrace_user_push_region", "omnitrace_user_pop_region"], 0);
    // SAFETY: the functions have that type, and the thread is joined here.
    unsafe {
        let mut functions = names.map(|name| *Library::this().get::<Mark>(name).unwrap());
        libc::pthread_create(&raw mut thread, ptr::null(), work, (&raw mut functions).cast());
        libc::pthread_join(thread, ptr::null_mut());
    }
}

fn run_joined(steps: &str) {
    run(&steps.split(',').map(String::from).collect::<Vec<_>>());
}

fn run(script: &[String]) {
    let (mut steps, mut workers, mut device) = (script.iter(), Vec::new(), 0);
    while let Some(step) = steps.next() {
        let (verb, name) = step.split_once(':').unwrap_or((step, ""));
        let number = |at| name.split(':').nth(at).and_then(|word| word.parse().ok()).unwrap_or(0);
        let event = || made("hipEventCreate", number(1), &[]);
        match verb {
            "push" => _ = call("omnitrace_user_push_region", &[text(name)]),
            "pop" => _ = call("omnitrace_user_pop_region", &[text(name)]),
            "finalize" => _ = call("omnitrace_finalize", &[]),
            "sleep" => thread::sleep(Duration::from_millis(number(0) as u64)),
            "device" => {
                device = number(0);
                hip("hipSetDevice", &[device]);
            }
            "launch" => {
                let launch = [kernel(device), 1, 1, 1, 64, 1, 1, 0, stream(number(0))];
                (0..number(1).max(1)).for_each(|_| hip("hipModuleLaunchKernel", &launch));
            }
            "copy" => {
                let (to, from) = (made("hipMalloc", 0, &[COPY_BYTES]), vec![1_u8; COPY_BYTES]);
                hip("hipMemcpy", &[to, from.as_ptr() as usize, COPY_BYTES, HOST_TO_DEVICE]);
            }
            "copy-back" => {
                let (mut to, from) = (vec![0_u8; COPY_BYTES], made("hipMalloc", 0, &[COPY_BYTES]));
                hip("hipMemcpy", &[to.as_mut_ptr() as usize, from, COPY_BYTES, DEVICE_TO_HOST]);
            }
            "fill" => hip("hipMemset", &[made("hipMalloc", 0, &[COPY_BYTES]), 0, COPY_BYTES]),
            "record" => hip("hipEventRecord", &[event(), stream(number(0))]),
            "record-with-flags" => hip("hipEventRecordWithFlags", &[event(), stream(number(0))]),
            "capture" => hip("hipStreamBeginCapture", &[stream(number(0))]),
            "replay" => {
                let (stream, mut graph) = (stream(number(0)), 0_usize);
                hip("hipStreamEndCapture", &[stream, &raw mut graph as usize]);
                let ready = made("hipGraphInstantiate", graph, &[graph]);
                (0..number(1)).for_each(|_| hip("hipGraphLaunch", &[ready, stream]));
            }
            "wait" => hip("hipStreamWaitEvent", &[stream(number(0)), event()]),
            "sync" if name.is_empty() => hip("hipDeviceSynchronize", &[]),
            "sync" => hip("hipStreamSynchronize", &[stream(number(0))]),
            "roctxRangeStop" => _ = call(verb, &[number(0)]),
            "own-pool" => {
                let properties = [0, 4096, 0, 0, ignore_records as *const () as usize, 0];
                hip("roctracer_open_pool_expl", &[properties.as_ptr() as usize]);
            }
            "own-client" => {
                hip("rocprofiler_force_configure", &[configure_client as *const () as usize]);
            }
            "print-variable" => println!("{}", env::var(name).unwrap_or("unset".into())),
            "print-if-loaded" => {
                let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
                println!("{}", maps.contains(name));
            }
            "[" => {
                let own: Vec<_> = steps.by_ref().take_while(|step| *step != "]").cloned().collect();
                workers.push(thread::spawn(move || run(&own)));
            }
            "join" => workers.drain(..).for_each(|worker| worker.join().unwrap()),
            "until-file-has" => {
                let (path, wanted) = name.split_once(':').unwrap();
                let path = path.replace("%p", &process::id().to_string());
                // A journal begins with the command line, which has the word after a colon.
                let text = || String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
                while !text().replace(&format!(":{wanted}"), "").contains(wanted) {
                    thread::sleep(Duration::from_millis(10));
                }
            }
            "in-constructor" => {
                PUT_OFF.set(name.into()).unwrap();
                // SAFETY: the script has no other thread yet, and the library calls only that.
                unsafe {
                    env::set_var("CONSTRUCTOR", (run_put_off as *const () as usize).to_string());
                    let path = env::var("CONSTRUCTOR_LIBRARY").unwrap();
                    Library::open(Some(path), RTLD_LAZY).unwrap();
                }
            }
            "region-on-thread" => region_on_thread(),
            "at-exit" => {
                PUT_OFF.set(name.into()).unwrap();
                // SAFETY: the function lives as long as the process.
                unsafe { libc::atexit(run_at_exit) };
            }
            "abort" => process::abort(),
            // The child does the next step and exits, and the parent waits for it.
            "fork" => {
                let own = steps.next().cloned();
                // SAFETY: plain system calls.
                match unsafe { libc::fork() } {
                    0 => {
                        run_joined(&own.unwrap());
                        process::exit(0);
                    }
                    child => {
                        let mut status = -1;
                        // SAFETY: `status` is a valid place for the result.
                        unsafe { libc::waitpid(child, &raw mut status, 0) };
                        assert_eq!(status, 0);
                    }
                }
            }
            function => _ = call(function, &[text(name)]),
        }
    }
}

fn main() {
    run(&env::args().skip(1).collect::<Vec<_>>());
}
