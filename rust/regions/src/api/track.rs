//! Regions on named tracks.

use rocprof_perfetto::Value;

use super::region::with_event;
use crate::category::Category;
use crate::recording::{RegionEvent, thread};
use crate::track::Track;
use crate::{lifecycle, process};

impl Track {
    /// The track that a category and some keys identify. `name` is called only for a new track.
    pub fn new(category: Category, keys: &[u64], name: impl FnOnce() -> String) -> Self {
        process::track(category, keys, name)
    }

    /// Opens a region at a time on the clock of [`now_ns`](crate::now_ns). As in omnitrace, this
    /// ignores the switch of the track's category.
    pub fn push_at(self, name: &str, time_ns: u64, annotations: &[(&str, Value)]) {
        with_event(self.category(), name, Some(time_ns), annotations, |event| self.push(event));
    }

    /// Closes the track's newest open region of this name.
    pub fn pop_at(self, name: &str, time_ns: u64, annotations: &[(&str, Value)]) {
        with_event(self.category(), name, Some(time_ns), annotations, |event| self.pop(event));
    }

    pub(crate) fn push(self, event: &RegionEvent) {
        thread::record_on_track(self, lifecycle::start, |it| it.push_if_collecting(event));
    }

    pub(crate) fn pop(self, event: &RegionEvent) {
        thread::record_on_track(self, lifecycle::start, |recorder| _ = recorder.pop(event));
    }
}
