//! The time and bandwidth of copies by name, and what is wrong with a single one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use rocprof_model::{Direction, Operation, Role, Run, TotalKind, Work};

use crate::statistics::sum;

/// Below this size, a copy's time is mostly its fixed cost.
pub const SMALL_BYTES: u64 = 64 << 10;
/// A copy of unknown size is small if it takes less than this.
const SMALL_NS: u64 = 20_000;

/// Why a copy costs more than it need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It is too small for its fixed cost.
    Small,
    /// The host's memory is not pinned.
    Pageable,
    /// It stays on the GPUs, or HIP made it with a kernel, which mostly means that.
    OnDevice,
    /// Nothing shows that it does.
    Other,
}

impl Class {
    /// Every class.
    pub const ALL: [Self; 4] = [Self::Small, Self::Pageable, Self::OnDevice, Self::Other];

    /// An asynchronous call waits for its own copy only if the host's memory is pageable.
    pub fn of(run: &Run, operation: &Operation) -> Self {
        let copy = if let Work::Copy(copy) = operation.work { copy } else { Default::default() };
        let is_short = operation.span.nanoseconds() < SMALL_NS;
        let call = operation.call.map(|row| run.calls.get(row));
        let has_waited = call.is_some_and(|call| {
            call.role == Role::AsyncCopy && call.span.end >= operation.span.end
        });
        let has_host_end =
            matches!(copy.direction, Some(Direction::HostToDevice | Direction::DeviceToHost));
        if copy.bytes.map_or(is_short, |bytes| bytes < SMALL_BYTES) {
            Self::Small
        } else if has_waited && has_host_end && !is_short
            || run.names[operation.name].contains("Pageable")
        {
            Self::Pageable
        } else if operation.is_kernel() || copy.direction == Some(Direction::DeviceToDevice) {
            Self::OnDevice
        } else {
            Self::Other
        }
    }
}

/// All copies of one name.
#[derive(Clone, Debug, Default)]
pub struct Copies<'a> {
    /// The runtime's name for them, such as `CopyHostToDevice`.
    pub name: &'a str,
    /// How many there were.
    pub calls: u64,
    /// Their time.
    pub total_ns: u64,
    /// The bytes and the nanoseconds of those whose size is known.
    pub sized: Option<(u64, u64)>,
}

/// The copies, the greatest total first.
pub fn by_name(run: &Run) -> Vec<Copies<'_>> {
    let mut groups = BTreeMap::<&str, Copies>::new();
    let mut first_names = HashMap::default();
    for operation in run.operations.iter().filter(Operation::is_measured) {
        let (Work::Copy(copy), duration) = (operation.work, operation.span.nanoseconds()) else {
            continue;
        };
        let group = groups.entry(&run.names[operation.name]).or_default();
        (group.calls, group.total_ns) = (group.calls + 1, sum([group.total_ns, duration]));
        let Some(size) = copy.bytes else { continue };
        // The runtime may split a call into several copies. Its bytes count once, under the first
        // one's name, against the time of them all.
        let (name, size) = match copy.is_size_of_call.then(|| first_names.entry(operation.call)) {
            None => (operation.name, size),
            Some(Entry::Vacant(first)) => (*first.insert(operation.name), size),
            Some(Entry::Occupied(first)) => (*first.get(), 0),
        };
        let group = groups.entry(&run.names[name]).or_default();
        let (bytes, time) = group.sized.unwrap_or_default();
        group.sized = Some((sum([bytes, size]), sum([time, duration])));
    }
    for total in run.totals_of(TotalKind::Copy) {
        let group = groups.entry(&run.names[total.name]).or_default();
        group.calls = sum([group.calls, total.calls]);
        group.total_ns = sum([group.total_ns, total.nanoseconds]);
    }
    let mut all: Vec<_> =
        groups.into_iter().map(|(name, group)| Copies { name, ..group }).collect();
    all.sort_by_key(|copies| Reverse(copies.total_ns));
    all
}
