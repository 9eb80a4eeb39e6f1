//! An interval of time.

use crate::Packed;

/// An interval in nanoseconds, on the clock of its record's process. In a damaged record it may end
/// before it begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The first nanosecond of the interval.
    pub begin: u64,
    /// The first nanosecond after the interval.
    pub end: u64,
}

impl Span {
    /// The `end` of an unfinished range whose source gives none.
    pub const OPEN: u64 = u64::MAX;

    /// The length, or `None` if the span ends before it begins.
    #[inline]
    pub fn duration(self) -> Option<u64> {
        self.end.checked_sub(self.begin)
    }

    /// The length, or 0 if the span ends before it begins.
    #[inline]
    pub fn nanoseconds(self) -> u64 {
        self.end.saturating_sub(self.begin)
    }

    /// The shortest span that covers both.
    pub fn union(self, other: Self) -> Self {
        Self { begin: self.begin.min(other.begin), end: self.end.max(other.end) }
    }

    /// Widens `whole`, which is `None` before the first span, so that it covers this one too.
    #[inline]
    pub fn add_to(self, whole: &mut Option<Self>) {
        *whole = Some(whole.map_or(self, |whole| whole.union(self)));
    }

    /// The time that both cover, if there is any.
    #[inline]
    pub fn intersection(self, other: Self) -> Option<Self> {
        let shared = Self { begin: self.begin.max(other.begin), end: self.end.min(other.end) };
        (shared.begin < shared.end).then_some(shared)
    }
}

/// The length is stored in place of the end, because it needs fewer bits.
impl Packed for Span {
    #[inline(always)]
    fn pack(self, put: &mut impl FnMut(u64)) {
        put(self.begin);
        put(self.end.wrapping_sub(self.begin));
    }

    #[inline(always)]
    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        let begin = take();
        Self { begin, end: begin.wrapping_add(take()) }
    }
}
