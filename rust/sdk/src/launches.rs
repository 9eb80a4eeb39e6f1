//! Which call a kernel belongs to.
//!
//! The sdk names the call that the dispatching thread is in. But ROCr holds packets back while a
//! hardware queue is full, and submits them later, from its own thread or from another call. So a
//! launch that returns without a dispatch is kept, and gets its stream's next kernel of its size.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::bridge::ffi::Parameter;

/// With fewer kernels in flight no queue of HIP's is full, so a launch without a dispatch has failed
/// or was captured for a graph.
pub const MIN_FULL_QUEUE: usize = 1024;
/// Twice the packets of one of HIP's queues.
const MAX_LAUNCHES: usize = 32_768;
const MAX_STREAMS: usize = 4096;
/// So many of a stream's launches may have failed before the one that a kernel belongs to.
const MAX_SKIPPED: usize = 16;

/// A launch's grid and workgroup, in work-items.
pub type Size = ([u32; 3], [u32; 3]);

/// Where a function that launches one kernel has its arguments. The offsets count from the first.
pub struct Layout {
    grid: usize,
    workgroup: usize,
    counts_workgroups: bool,
    stream: usize,
}

impl Layout {
    /// A `dim3` and three numbers for x, y and z are laid out alike.
    pub fn of(function: &str, parameters: &[Parameter]) -> Option<Self> {
        let first = parameters.first().filter(|_| function.contains("Launch"))?.address;
        let find = |names: &[&str]| {
            let parameter = parameters.iter().find(|it| names.contains(&it.name.as_str()));
            parameter.map(|it| it.address.wrapping_sub(first))
        };
        let workgroups = find(&["numBlocks", "gridDim", "gridDimX"]);
        Some(Self {
            grid: workgroups.or_else(|| find(&["globalWorkSizeX"]))?,
            workgroup: find(&["dimBlocks", "blockDim", "blockDimX", "localWorkSizeX"])?,
            counts_workgroups: workgroups.is_some(),
            stream: find(&["stream", "hStream"])?,
        })
    }

    /// The launch's stream and size.
    #[inline]
    pub fn read(&self, arguments: &[u8]) -> Option<(u64, Size)> {
        let triple = |offset: usize| {
            let (words, _) = arguments.get(offset..)?.first_chunk::<12>()?.as_chunks();
            Some([0, 1, 2].map(|axis| u32::from_le_bytes(words[axis])))
        };
        let (grid, workgroup) = (triple(self.grid)?, triple(self.workgroup)?);
        let factor = if self.counts_workgroups { workgroup } else { [1; 3] };
        let stream = u64::from_le_bytes(*arguments.get(self.stream..)?.first_chunk()?);
        Some((stream, ([0, 1, 2].map(|axis| grid[axis].wrapping_mul(factor[axis])), workgroup)))
    }
}

/// A call that launches one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub correlation: u64,
    pub is_traced: bool,
    pub stream: u64,
    pub size: Size,
}

#[derive(Default)]
struct Stream {
    /// The queue of its latest kernel, if it has had one since the queues began to fill.
    queue: Option<usize>,
    launches: VecDeque<Launch>,
}

/// The launches whose kernels have yet to be dispatched.
#[derive(Default)]
pub struct HeldBack(HashMap<u64, Stream>);

impl HeldBack {
    fn stream(&mut self, handle: u64) -> &mut Stream {
        if self.0.len() == MAX_STREAMS {
            self.0.retain(|_, stream| !stream.launches.is_empty());
        }
        self.0.entry(handle).or_default()
    }

    /// Notes the queue that a stream's launch has gone to.
    pub fn note_queue(&mut self, stream: u64, queue: usize) {
        self.stream(stream).queue = Some(queue);
    }

    pub fn add(&mut self, launch: Launch) {
        let launches = &mut self.stream(launch.stream).launches;
        if launches.len() == MAX_LAUNCHES {
            launches.pop_front();
        }
        launches.push_back(launch);
    }

    /// The oldest launch that may be that of a kernel in this queue.
    #[inline]
    pub fn take(&mut self, queue: usize, size: Size) -> Option<Launch> {
        let streams = self.0.values_mut().filter(|it| it.queue.is_none_or(|own| own == queue));
        let candidates = streams.filter_map(|stream| {
            let mut first = stream.launches.iter().take(MAX_SKIPPED);
            Some((first.position(|launch| launch.size == size)?, stream))
        });
        let (at, stream) = candidates.min_by_key(|(at, it)| it.launches[*at].correlation)?;
        stream.launches.drain(..=at).next_back()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_gets_the_oldest_launch_of_its_queue_and_size() {
        let size = |x| ([x, 1, 1], [64, 1, 1]);
        let mut held_back = HeldBack::default();
        held_back.note_queue(7, 0);
        held_back.note_queue(8, 1);
        for (correlation, stream, x) in [(1, 8, 64), (2, 7, 999), (3, 7, 64), (4, 7, 64)] {
            held_back.add(Launch { correlation, is_traced: true, stream, size: size(x) });
        }
        let mut take = |queue, x| held_back.take(queue, size(x)).map(|launch| launch.correlation);
        let taken =
            [take(0, 128), take(0, 64), take(0, 999), take(1, 64), take(0, 64), take(0, 64)];
        assert_eq!(taken, [None, Some(3), None, Some(1), Some(4), None]);
    }

    #[test]
    fn a_grid_of_workgroups_is_read_as_work_items() {
        let parameter = |(name, address): (&str, usize)| Parameter {
            name: name.into(),
            mangled_type: String::new(),
            text: vec![],
            address,
        };
        let arguments = [5_u32, 2, 1, 64, 4, 1, 9, 0].map(u32::to_le_bytes).concat();
        for (grid, expected) in [("numBlocks", [320, 8, 1]), ("globalWorkSizeX", [5, 2, 1])] {
            let parameters = [(grid, 100), ("blockDimX", 112), ("stream", 124)].map(parameter);
            let layout = Layout::of("hipLaunchKernel", &parameters).unwrap();
            assert_eq!(layout.read(&arguments), Some((9, (expected, [64, 4, 1]))));
        }
    }
}
