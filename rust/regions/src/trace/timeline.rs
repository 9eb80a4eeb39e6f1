//! The slices of one thread or track.
//!
//! Perfetto matches each end with the latest beginning on its track, whatever their names. So a
//! region that ends out of order is moved to a lane beside the track. That overwrites two bytes of
//! its begin event, which may be in the buffer, the outbox or the file.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_guest::guard::uninterrupted;
use rocprof_guest::lock;
use rocprof_perfetto::live::{Event, Label, Lane, Sequence};

use super::file::TraceFile;
use super::outbox::Outbox;

/// The location of the two bytes that name a begin event's lane.
#[derive(Clone, Copy)]
enum Location {
    Buffer(usize),
    Outbox(usize),
    File(u64),
}

#[derive(Clone, Copy)]
struct OpenSlice {
    location: Location,
    /// Its time is before that of an earlier event, so it cannot go on the main lane.
    needs_lane: bool,
}

/// A lane, and the time that its slices span.
struct UsedLane {
    lane: Lane,
    begin_ns: u64,
    end_ns: u64,
}

pub struct Timeline {
    pub sequence: Sequence,
    open: Vec<OpenSlice>,
    /// The time of the latest event on the main lane.
    latest_ns: u64,
    lanes: Vec<UsedLane>,
    file: &'static TraceFile,
    outbox: Arc<Outbox>,
    reserved: usize,
    limit: usize,
}

impl Timeline {
    pub fn new(sequence: Sequence, file: &'static TraceFile) -> Self {
        let outbox = Arc::default();
        let reserved = file.reserve_buffers();
        let limit = TraceFile::limit(reserved);
        Self { sequence, open: vec![], latest_ns: 0, lanes: vec![], file, outbox, reserved, limit }
    }

    pub fn outbox(&self) -> Arc<Outbox> {
        Arc::clone(&self.outbox)
    }

    #[inline(always)]
    pub fn begin(&mut self, label: Label, event: Event) {
        let needs_lane = event.time_ns < self.latest_ns;
        self.latest_ns = self.latest_ns.max(event.time_ns);
        let location = Location::Buffer(self.sequence.begin(label, event));
        self.open.push(OpenSlice { location, needs_lane });
    }

    /// Ends an open slice. `above` is the number of open slices that began after it. Returns false
    /// if no lane was free for it.
    #[inline(always)]
    pub fn end(&mut self, above: usize, begin_ns: u64, event: Event) -> bool {
        let fits = above == 0 && event.time_ns >= self.latest_ns;
        if fits && self.open.pop_if(|top| !top.needs_lane).is_some() {
            self.latest_ns = event.time_ns;
            self.sequence.end(Lane::MAIN, event);
            return true;
        }
        self.end_on_lane(above, begin_ns, event)
    }

    #[cold]
    fn end_on_lane(&mut self, above: usize, begin_ns: u64, event: Event) -> bool {
        let slice = self.open.remove(self.open.len() - 1 - above);
        let free = self.take_lane(begin_ns, event.time_ns);
        let lane = free.or(self.lanes.last().map(|used| used.lane)).unwrap_or(Lane::MAIN);
        let bytes = lane.bytes();
        match slice.location {
            Location::Buffer(offset) => self.sequence.buffer().overwrite(offset, &bytes),
            Location::Outbox(offset) => uninterrupted(|| {
                let mut pending = lock(&self.outbox.pending);
                pending.write(self.file);
                self.file.overwrite(pending.offset + offset as u64, &bytes);
            }),
            Location::File(offset) => uninterrupted(|| self.file.overwrite(offset, &bytes)),
        }
        self.sequence.end(lane, event);
        free.is_some()
    }

    fn take_lane(&mut self, begin_ns: u64, end_ns: u64) -> Option<Lane> {
        // Slices must not even touch, because Perfetto orders events of equal time by their place
        // in the file.
        let is_free = |used: &&mut UsedLane| used.end_ns < begin_ns || end_ns < used.begin_ns;
        if let Some(used) = self.lanes.iter_mut().find(is_free) {
            (used.begin_ns, used.end_ns) = (used.begin_ns.min(begin_ns), used.end_ns.max(end_ns));
            return Some(used.lane);
        }
        let lane = self.sequence.add_lane()?;
        self.lanes.push(UsedLane { lane, begin_ns, end_ns });
        Some(lane)
    }

    pub fn mark(&mut self, label: Label, event: Event) {
        self.sequence.instant(label, event);
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.sequence.buffered() >= self.limit
    }

    /// Moves the buffer to the outbox. If the previous buffer is still there, this writes it first.
    pub fn submit(&mut self) {
        if self.sequence.buffered() == 0 {
            return;
        }
        let mut pending = lock(&self.outbox.pending);
        pending.write(self.file);
        for slice in self.open.iter_mut().rev() {
            slice.location = match slice.location {
                Location::Buffer(offset) => Location::Outbox(offset),
                Location::Outbox(offset) => Location::File(pending.offset + offset as u64),
                Location::File(_) => break,
            };
        }
        mem::swap(&mut pending.buffer, self.sequence.buffer());
        self.outbox.is_waiting.store(true, SeqCst);
    }

    /// Writes all that is left.
    pub fn finish(mut self) {
        self.submit();
        mem::take(&mut *lock(&self.outbox.pending)).write(self.file);
        self.file.end_sequence(self.sequence.id());
        self.file.release_buffers(self.reserved);
    }
}
