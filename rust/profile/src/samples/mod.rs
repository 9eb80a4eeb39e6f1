//! Call-stack samples, as profiles and as tracks of the trace.

mod profile;
mod trace;

use foldhash::HashMap;
pub use profile::tables;
use rocprof_sampling::Recording;
pub(crate) use trace::FIRST_SEQUENCE;
pub use trace::{has_tracks, write_tracks};

/// The index of each of the recording's threads. `known` has the id and index of those that marked
/// regions. The others get the next indices, in order of id.
pub fn thread_indices(
    recording: &Recording,
    pid: u32,
    known: impl Iterator<Item = (i32, u32)>,
) -> Vec<u32> {
    let mut known: HashMap<_, _> = known.collect();
    known.insert(pid as i32, 0);
    let mut last = known.values().copied().max().unwrap_or(0);
    let mut order: Vec<_> = recording.threads.iter().map(|thread| thread.tid).zip(0..).collect();
    // The record that is shared by the threads past the limit has id 0, and comes last.
    order.sort_by_key(|&(tid, _)| (tid == 0, tid));
    let mut indices = vec![0; order.len()];
    for (tid, position) in order {
        indices[position] = known.remove(&tid).unwrap_or_else(|| {
            last += 1;
            last
        });
    }
    indices
}
