//! The functions of omnitrace's runtime, which instrumented programs call.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use rocprof_guest::guard::catch_panic;
use rocprof_guest::warn;
use rocprof_settings::regions::Flavour;

use super::annotation::Annotation;
use super::{Array, SUCCESS, Text, send_if_on};
use crate::category::Category;
use crate::recording::{RegionEvent, thread};
use crate::{api, lifecycle, process};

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
                let category = catch_panic(|| Category::named(&format!("category_{number}")))?;
                Some(*known.get_or_init(|| category))
            })
        }
    }
}

/// # Safety
/// `count` must be the one that came with the array.
#[inline(always)]
unsafe fn send_numbered(
    category: c_int,
    name: Text,
    annotations: Array<Annotation>,
    count: usize,
    send: impl FnOnce(RegionEvent),
) -> c_int {
    // SAFETY: the caller meets this function's safety conditions.
    let annotations = unsafe { annotations.with_count(count) };
    let status = numbered(category).map(|category| send_if_on(category, name, annotations, send));
    if status == Some(SUCCESS) { SUCCESS } else { FAILURE }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_runtime_push(
    category: c_int,
    name: Text,
    annotations: Array<Annotation>,
    count: usize,
) -> c_int {
    let push = |event: RegionEvent| {
        api::push(&RegionEvent { is_muted: !thread::is_switched_on(lifecycle::start), ..event })
    };
    // SAFETY: the count came with the array.
    unsafe { send_numbered(category, name, annotations, count, push) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_runtime_pop(
    category: c_int,
    name: Text,
    annotations: Array<Annotation>,
    count: usize,
) -> c_int {
    // SAFETY: the count came with the array.
    unsafe { send_numbered(category, name, annotations, count, |event| api::pop(&event)) }
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_runtime_set_env(name: Text, value: Text) {
    catch_panic(|| {
        let (Some(name), Some(value)) = (name.lossy(), value.bytes()) else { return };
        process::with(|process| match process.config {
            None => process.overrides.push((name.into(), OsStr::from_bytes(value).into())),
            Some(_) => warn!("{name} was set after the library had started, and has no effect"),
        });
    });
}

/// Records that the library was loaded under rocprof-sys's name.
#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_runtime_as_rocprofsys() {
    catch_panic(|| process::with(|process| process.flavour = Flavour::RocprofSys));
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_runtime_warn(message: Text) {
    catch_panic(|| message.lossy().map(|message| warn!("{message}")));
}
