//! `omnitrace_user_*`: each function goes through a table, whose entries the program may replace.
//!
//! A replacement may throw, or be cancelled, so the functions that call one let C++ unwind.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{mem, ptr};

use rocprof_control::{Request, Switch};
use rocprof_guest::guard::catch_panic;

use super::annotation::Annotation;
use super::{Array, INTERNAL, INVALID_CATEGORY, NO_BINDING, SUCCESS, Text, send_if_on};
use crate::category::Category;
use crate::recording::{Runtime, thread};
use crate::{api, lifecycle, process};

const UNION: c_int = 0;
const REPLACE: c_int = 1;
const INTERSECT: c_int = 2;

type Table = [*mut c_void; 10];

/// Defines, for each entry of the table, the exported function and the entry's default.
macro_rules! table {
    ($($index:literal $exported:ident $default:ident($($argument:ident: $type:ty),*) $body:block)*) => {
        static TABLE: [AtomicPtr<c_void>; 10] = [$(AtomicPtr::new($default as *mut c_void)),*];
        $(
            #[inline(always)]
            extern "C" fn $default($($argument: $type),*) -> c_int $body

            #[unsafe(no_mangle)]
            extern "C-unwind" fn $exported($($argument: $type),*) -> c_int {
                type Function = extern "C-unwind" fn($($type),*) -> c_int;
                let entry = TABLE[$index].load(Acquire);
                if entry == $default as *mut c_void {
                    return $default($($argument),*);
                }
                // SAFETY: C promises that the entry is null or a function of this type.
                match unsafe { mem::transmute::<*mut c_void, Option<Function>>(entry) } {
                    Some(function) if function($($argument),*) == 0 => SUCCESS,
                    Some(_) => INTERNAL,
                    None => NO_BINDING,
                }
            }
        )*
    };
}

table! {
    0 rocprof_regions_user_start_trace start_trace() { switch_threads(true) }
    1 rocprof_regions_user_stop_trace stop_trace() { switch_threads(false) }
    2 rocprof_regions_user_start_thread_trace start_thread_trace() { switch_thread(true) }
    3 rocprof_regions_user_stop_thread_trace stop_thread_trace() { switch_thread(false) }
    4 rocprof_regions_user_push_region push_region(name: Text) {
        send_if_on(Category::USER, name, &[], |event| api::push(&event))
    }
    5 rocprof_regions_user_pop_region pop_region(name: Text) {
        send_if_on(Category::USER, name, &[], |event| api::pop(&event))
    }
    6 rocprof_regions_user_progress progress(name: Text) {
        annotated_progress(name, Array::NULL, 0)
    }
    7 rocprof_regions_user_push_annotated_region
    push_annotated_region(name: Text, annotations: Array<Annotation>, count: usize) {
        // SAFETY: the count came with the array.
        send_if_on(Category::USER, name, unsafe { annotations.with_count(count) }, |event| api::push(&event))
    }
    8 rocprof_regions_user_pop_annotated_region
    pop_annotated_region(name: Text, annotations: Array<Annotation>, count: usize) {
        // SAFETY: the count came with the array.
        send_if_on(Category::USER, name, unsafe { annotations.with_count(count) }, |event| api::pop(&event))
    }
    9 rocprof_regions_user_annotated_progress
    annotated_progress(name: Text, annotations: Array<Annotation>, count: usize) {
        // SAFETY: the count came with the array.
        send_if_on(Category::USER, name, unsafe { annotations.with_count(count) }, |event| api::mark(&event))
    }
}

fn switch_thread(is_on: bool) -> c_int {
    thread::set_switch(is_on);
    SUCCESS
}

fn switch_threads(is_on: bool) -> c_int {
    // Without `rocprof-rs run` the program's own regions go on, as they do in omnitrace.
    let switch = Switch::current();
    if switch.is_shared() {
        switch.request(if is_on { Request::Start } else { Request::RegionsStop });
    }
    let set = |runtime: &Runtime| runtime.config.threads_start_on.store(is_on, Relaxed);
    catch_panic(|| lifecycle::start().map(set)).map_or(INTERNAL, |_| switch_thread(is_on))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprof_regions_user_configure(
    mode: c_int,
    given: Option<&Table>,
    previous: *mut Table,
) -> c_int {
    let given = given.copied().unwrap_or([ptr::null_mut(); 10]);
    // The lock keeps two concurrent changes from interleaving.
    let before = process::with(|_| {
        let before = TABLE.each_ref().map(|entry| entry.load(Acquire));
        for ((entry, old), new) in TABLE.iter().zip(before).zip(given) {
            match mode {
                UNION if !new.is_null() => entry.store(new, Release),
                REPLACE => entry.store(new, Release),
                INTERSECT if new != old => entry.store(ptr::null_mut(), Release),
                _ => {}
            }
        }
        before
    });
    if !previous.is_null() {
        // SAFETY: C promises room for a table.
        unsafe { previous.write(before) };
    }
    if (UNION..=INTERSECT).contains(&mode) { SUCCESS } else { INVALID_CATEGORY }
}
