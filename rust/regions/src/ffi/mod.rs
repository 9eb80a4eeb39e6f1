//! The C interface. `include/` declares it, and `cpp/regions_names.cpp` gives it AMD's names.
//!
//! Every pointer may be null. One that is not must be valid as the header describes, for the
//! length of the call. No panic leaves these functions.
#![allow(unsafe_code)]

mod annotation;
mod native;
mod runtime;
mod signal_stack;
mod text;
mod user;

use std::ffi::c_int;

use annotation::Annotation;
use rocprof_guest::guard::catch_panic;
use rocprof_perfetto::live::Annotations;
use text::Text;

use crate::category::Category;
use crate::recording::RegionEvent;

const SUCCESS: c_int = 0;
const NO_BINDING: c_int = 1;
const BAD_VALUE: c_int = 2;
const INVALID_CATEGORY: c_int = 3;
const INTERNAL: c_int = 4;

/// A C array that may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Array<T>(*const T);

impl<T> Array<T> {
    const NULL: Self = Self(std::ptr::null());

    /// # Safety
    /// `count` must be the one that came with the array.
    #[inline(always)]
    unsafe fn with_count<'a>(self, count: usize) -> &'a [T] {
        // SAFETY: only C makes an `Array` that is not null, and it promises that many elements.
        if self.0.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }
}

/// Calls `send` with the event that C's arguments describe, and returns the status.
#[inline(always)]
fn send_event(
    category: Category,
    name: Text,
    annotations: &[Annotation],
    send: impl FnOnce(RegionEvent),
) -> c_int {
    let Some(name) = name.bytes() else { return BAD_VALUE };
    let add = |to: &mut Annotations| annotations.iter().for_each(|annotation| annotation.add(to));
    let annotate = (!annotations.is_empty()).then_some(&add as _);
    catch_panic(|| send(RegionEvent { annotate, ..RegionEvent::new(category, name) }))
        .map_or(INTERNAL, |()| SUCCESS)
}

/// As [`send_event`], unless the category is off.
#[inline(always)]
fn send_if_on(
    category: Category,
    name: Text,
    annotations: &[Annotation],
    send: impl FnOnce(RegionEvent),
) -> c_int {
    if category.is_off() { SUCCESS } else { send_event(category, name, annotations, send) }
}
