//! The functions of `rocprof-tool/regions.h`. Each wraps one function of the Rust interface.

use std::ffi::{c_int, c_void};

use rocprof_guest::guard::catch_panic;
use rocprof_guest::{os, warn};

use super::annotation::Annotation;
use super::{Array, BAD_VALUE, INVALID_CATEGORY, SUCCESS, Text, send_event, send_if_on};
use crate::api;
use crate::category::{Category, Counts};
use crate::recording::{RegionEvent, quoted};
use crate::track::Track;

/// This value asks for the current time.
const NOW: u64 = u64::MAX;

/// The pointer that the program registered together with a callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct UserData(*mut c_void);

// SAFETY: we only pass it back to the program, on the threads that the header names.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_init() {
    catch_panic(api::init);
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_finalize() {
    catch_panic(api::finalize);
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_now_ns() -> u64 {
    os::now_ns()
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_category(name: Text) -> Option<Category> {
    catch_panic(|| Some(Category::named(&name.lossy()?)))?
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_is_enabled(category: Option<Category>) -> c_int {
    c_int::from(catch_panic(|| category.is_some_and(Category::is_enabled)) == Some(true))
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_set_enabled(category: Option<Category>, is_enabled: c_int) -> c_int {
    let Some(category) = category else { return INVALID_CATEGORY };
    catch_panic(|| category.set_enabled(is_enabled != 0));
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_counts(category: Option<Category>) -> Counts {
    catch_panic(|| category.map(Category::counts)).flatten().unwrap_or_default()
}

/// Defines the exported functions that differ only in what they do with the event.
macro_rules! calls {
    ($($exported:ident($on:ident: $type:ty) $check:ident($category:expr) $send:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $exported(
            $on: Option<$type>,
            name: Text,
            time_ns: u64,
            annotations: Array<Annotation>,
            count: usize,
        ) -> c_int {
            let Some($on) = $on else { return INVALID_CATEGORY };
            // SAFETY: the count came with the array.
            let annotations = unsafe { annotations.with_count(count) };
            let time_ns = (time_ns != NOW).then_some(time_ns);
            $check($category, name, annotations, |event| $send(&RegionEvent { time_ns, ..event }))
        }
    )*};
}

calls! {
    rocprof_regions_push_at(category: Category) send_if_on(category) api::push;
    rocprof_regions_pop_at(category: Category) send_if_on(category) api::pop;
    rocprof_regions_mark_at(category: Category) send_if_on(category) api::mark;
    rocprof_regions_track_push(track: Track) send_event(track.category()) |event| track.push(event);
    rocprof_regions_track_pop(track: Track) send_event(track.category()) |event| track.pop(event);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_track(
    category: Option<Category>,
    keys: Array<u64>,
    count: usize,
    name: Text,
) -> Option<Track> {
    // SAFETY: the count came with the array.
    let keys = unsafe { keys.with_count(count) };
    catch_panic(|| {
        let name = name.lossy()?;
        let track = Track::new(category?, keys, || name.to_string());
        if track.name() != name {
            let [old, new] = [track.name(), &name].map(|name| quoted(name.as_bytes()));
            warn!("track {new} has the keys of {old}, so they are one track");
        }
        Some(track)
    })?
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_init_thread() -> i64 {
    catch_panic(api::init_thread).flatten().map_or(-1, i64::from)
}

type ThreadHook = Option<extern "C" fn(u32, UserData)>;

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_on_thread(start: ThreadHook, stop: ThreadHook, data: UserData) {
    catch_panic(|| {
        start.inspect(|&start| api::on_thread_start(move |index| start(index, data)));
        stop.inspect(|&stop| api::on_thread_stop(move |index| stop(index, data)));
    });
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_on_finalize(
    finalizer: Option<extern "C" fn(UserData)>,
    data: UserData,
) -> c_int {
    let Some(finalizer) = finalizer else { return BAD_VALUE };
    catch_panic(|| api::on_finalize(move || finalizer(data)));
    SUCCESS
}
