//! The arguments of a push, a pop or a mark.

use rocprof_perfetto::live::Annotations;

use crate::category::Category;

/// Adds an event's annotations, if it has any.
pub type Annotate<'a> = Option<&'a dyn Fn(&mut Annotations)>;

/// A push, a pop or a mark.
#[derive(Clone, Copy)]
pub struct RegionEvent<'a> {
    pub category: Category,
    pub name: &'a [u8],
    /// A time that the caller supplies. A push that has one is left out of the profile.
    pub time_ns: Option<u64>,
    pub annotate: Annotate<'a>,
    /// The push is not recorded. It is only kept so that its pop finds a match.
    pub is_muted: bool,
    /// The event comes from ROCm. `INSTRUMENTATION_INTERVAL` never skips it, and `annotate` runs
    /// even with annotations off, because it adds the flow from a launch to its kernel.
    pub is_from_rocm: bool,
}

impl<'a> RegionEvent<'a> {
    #[inline(always)]
    pub fn new(category: Category, name: &'a [u8]) -> Self {
        Self { category, name, time_ns: None, annotate: None, is_muted: false, is_from_rocm: false }
    }

    /// Whether it has only a category and a name, and so can take the fast path.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        let Self { category: _, name: _, time_ns, annotate, is_muted, is_from_rocm } = *self;
        time_ns.is_none() && annotate.is_none() && !is_muted && !is_from_rocm
    }
}
