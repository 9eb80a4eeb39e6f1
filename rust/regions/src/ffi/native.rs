//! `rocprof-tool/regions.h`: the Rust interface, function for function.

use std::ffi::{c_int, c_void};

use super::annotation::Annotation;
use super::{Array, BAD_VALUE, INVALID_CATEGORY, SUCCESS, Text, call, call_if_on, contained};
use crate::recorder::Call;
use crate::{Category, Counts, Track, console, thread};

/// Stands for the time of the call.
const NOW: u64 = u64::MAX;

/// The pointer that the program gave with a function of its own.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct UserData(*mut c_void);

// SAFETY: it is only handed back, and the header says on which threads.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_init() {
    contained(crate::init);
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_finalize() {
    contained(crate::finalize);
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_now_ns() -> u64 {
    crate::now_ns()
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_category(name: Text) -> Option<Category> {
    contained(|| Some(Category::named(&name.lossy()?)))?
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_is_enabled(category: Option<Category>) -> c_int {
    c_int::from(contained(|| category.is_some_and(Category::is_enabled)) == Some(true))
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_set_enabled(category: Option<Category>, is_enabled: c_int) -> c_int {
    let Some(category) = category else { return INVALID_CATEGORY };
    contained(|| category.set_enabled(is_enabled != 0));
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_counts(category: Option<Category>) -> Counts {
    contained(|| category.map(Category::counts)).flatten().unwrap_or_default()
}

/// The exported functions that differ only in what they do with the call.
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
            $check($category, name, annotations, |call| $send(&Call { time_ns, ..call }))
        }
    )*};
}

calls! {
    rocprof_regions_push_at(category: Category) call_if_on(category) thread::push;
    rocprof_regions_pop_at(category: Category) call_if_on(category) thread::pop;
    rocprof_regions_mark_at(category: Category) call_if_on(category) thread::mark;
    rocprof_regions_track_push(track: Track) call(track.category()) |call| track.push(call);
    rocprof_regions_track_pop(track: Track) call(track.category()) |call| track.pop(call);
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
    contained(|| {
        let name = name.lossy()?;
        let track = Track::new(category?, keys, || name.to_string());
        if track.name() != name {
            let [old, new] = [track.name(), &name].map(|name| console::quoted(name.as_bytes()));
            thread::shielded(|| {
                console::warn(format_args!(
                    "track {new} has the keys of {old}, and so is that track"
                ));
            });
        }
        Some(track)
    })?
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_init_thread() -> i64 {
    contained(crate::init_thread).flatten().map_or(-1, i64::from)
}

type ThreadHook = Option<extern "C" fn(u32, UserData)>;

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_on_thread(start: ThreadHook, stop: ThreadHook, data: UserData) {
    contained(|| {
        start.inspect(|&start| crate::on_thread_start(move |index| start(index, data)));
        stop.inspect(|&stop| crate::on_thread_stop(move |index| stop(index, data)));
    });
}

#[unsafe(no_mangle)]
extern "C" fn rocprof_regions_on_finalize(
    finalizer: Option<extern "C" fn(UserData)>,
    data: UserData,
) -> c_int {
    let Some(finalizer) = finalizer else { return BAD_VALUE };
    contained(|| crate::on_finalize(move || finalizer(data)));
    SUCCESS
}
