//! The functions of omnitrace's runtime, which instrumented programs call.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use rocprof_settings::regions::Flavour;

use super::annotation::Annotation;
use super::{Array, SUCCESS, Text, call_if_on, contained};
use crate::recorder::Call;
use crate::{Category, console, process, thread};

const FAILURE: c_int = -1;

/// The category with this number in AMD's headers. Those above 3 differ between releases.
fn numbered(number: c_int) -> Option<Category> {
    static OTHERS: [OnceLock<Category>; 252] = [const { OnceLock::new() }; 252];
    match number {
        ..=0 => None,
        1 => Some(Category::PYTHON),
        2 => Some(Category::USER),
        3 => Some(Category::HOST),
        _ => {
            let known = OTHERS.get(number as usize - 4)?;
            known.get().copied().or_else(|| {
                let category = contained(|| Category::named(&format!("category_{number}")))?;
                Some(*known.get_or_init(|| category))
            })
        }
    }
}

/// # Safety
/// `count` must be the one that came with the array.
#[inline(always)]
unsafe fn call_numbered(
    category: c_int,
    name: Text,
    annotations: Array<Annotation>,
    count: usize,
    send: impl FnOnce(Call),
) -> c_int {
    // SAFETY: the caller's promise.
    let annotations = unsafe { annotations.with_count(count) };
    let status = numbered(category).map(|category| call_if_on(category, name, annotations, send));
    if status == Some(SUCCESS) { SUCCESS } else { FAILURE }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_runtime_push(
    category: c_int,
    name: Text,
    annotations: Array<Annotation>,
    count: usize,
) -> c_int {
    let push = |call: Call| thread::push(&Call { is_muted: !thread::is_switched_on(), ..call });
    // SAFETY: the count came with the array.
    unsafe { call_numbered(category, name, annotations, count, push) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_runtime_pop(
    category: c_int,
    name: Text,
    annotations: Array<Annotation>,
    count: usize,
) -> c_int {
    // SAFETY: the count came with the array.
    unsafe { call_numbered(category, name, annotations, count, |call| thread::pop(&call)) }
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_runtime_set_env(name: Text, value: Text) {
    contained(|| {
        let (Some(name), Some(value)) = (name.lossy(), value.bytes()) else { return };
        process::with(|process| match process.config {
            None => process.overrides.push((name.into(), OsStr::from_bytes(value).into())),
            Some(_) => console::warn(format_args!(
                "{name} was set after the library had started, and has no effect"
            )),
        });
    });
}

/// Says that the library was loaded under rocprof-sys's name.
#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_runtime_as_rocprofsys() {
    contained(|| process::with(|process| process.flavour = Flavour::RocprofSys));
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_runtime_warn(message: Text) {
    contained(|| thread::shielded(|| message.lossy().map(console::warn)));
}
