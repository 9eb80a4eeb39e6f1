//! `omnitrace_annotation_t`.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_guest::warn;
use rocprof_perfetto::Value;
use rocprof_perfetto::live::Annotations;

use super::text::Text;
use crate::recording::quoted;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Annotation {
    name: Text,
    kind: usize,
    value: *const c_void,
}

impl Annotation {
    fn read<T>(&self) -> T {
        // SAFETY: C promises that `value`, which is not null, points to what `kind` says.
        unsafe { self.value.cast::<T>().read_unaligned() }
    }

    pub fn add(&self, to: &mut Annotations) {
        let Some(name) = self.name.lossy().filter(|_| !self.value.is_null()) else { return };
        let value = match self.kind {
            0 => return,
            1 => {
                return to
                    .add(&name, Value::Text(&Text(self.value.cast()).lossy().unwrap_or_default()));
            }
            2 => Value::Count(self.read::<usize>() as u64),
            3 => Value::Integer(self.read()),
            4 => Value::Count(self.read()),
            5 => Value::Real(self.read()),
            6 => Value::Address(self.value.addr() as u64),
            7 => Value::Integer(self.read::<i32>().into()),
            8 => Value::Count(self.read::<u32>().into()),
            9 => Value::Real(self.read::<f32>().into()),
            10 => Value::Integer(self.read::<i16>().into()),
            11 => Value::Count(self.read::<u16>().into()),
            unknown => return warn_of_kind(&name, unknown),
        };
        to.add(&name, value);
    }
}

#[cold]
fn warn_of_kind(name: &str, kind: usize) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        let name = quoted(name.as_bytes());
        warn!(
            "annotation {name} has type {kind}, and the types are 0 to 11: it and others like it \
             are left out"
        );
    }
}
