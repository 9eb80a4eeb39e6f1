//! The dispatches that the workload makes, and that the results are compared with.

/// The workload waits after each batch. Single dispatches make the profiler reuse a context at once,
/// and long batches make it keep many in flight.
pub const BATCHES: [usize; 6] = [1, 1, 1, 5, 24, 32];
pub const DISPATCHES: usize = 64;
pub const KERNELS: usize = 3;
/// The start of every kernel's name.
pub const PREFIX: &str = "verify_gpu";

/// Each is a whole number of wavefronts, whether those have 32 or 64 work-items.
const WORKGROUPS: [[u16; 3]; 4] = [[64, 1, 1], [256, 1, 1], [16, 8, 1], [8, 4, 2]];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// Which of the GPU's kernels runs.
    pub kernel: usize,
    pub batch: usize,
    /// The number of workgroups in x, y and z.
    pub workgroups: [u32; 3],
    /// The number of work-items of a workgroup in x, y and z.
    pub workgroup: [u16; 3],
}

impl Dispatch {
    pub fn workgroup_size(&self) -> u64 {
        self.workgroup.into_iter().map(u64::from).product()
    }

    pub fn grid_size(&self) -> u64 {
        self.workgroups.into_iter().map(u64::from).product::<u64>() * self.workgroup_size()
    }
}

/// Every GPU has kernels of its own, so that a record's name says where it ran.
pub fn kernel_prefix(gpu: usize) -> String {
    format!("{PREFIX}{gpu}_")
}

pub fn kernel_name(gpu: usize, kernel: usize) -> String {
    format!("{}{kernel}", kernel_prefix(gpu))
}

/// No two have the same size, and large and small ones are mixed, so a value from another dispatch is
/// always wrong. Each GPU starts at another size, so a value from another GPU is wrong too.
pub fn dispatches(gpu: usize) -> Vec<Dispatch> {
    let batches = BATCHES.into_iter().enumerate().flat_map(|(batch, length)| vec![batch; length]);
    let dispatch = |(position, batch): (usize, usize)| {
        // The factor is odd, so every rank occurs once.
        let rank = (position + gpu) * 37 % DISPATCHES;
        let workgroup = WORKGROUPS[rank % WORKGROUPS.len()];
        // From one workgroup, which leaves most of a GPU idle, to more than it can hold at once. An
        // odd number cannot be divided evenly among the shader engines or XCCs.
        let count = (2 * rank * rank + 1) as u32;
        let workgroups = match workgroup {
            [_, 1, 1] => [count, 1, 1],
            [_, _, 1] => [count, 3, 1],
            _ => [count, 3, 3],
        };
        Dispatch { kernel: position % KERNELS, batch, workgroups, workgroup }
    };
    batches.enumerate().map(dispatch).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sizes_differ_between_dispatches_and_between_gpus() {
        let sizes = |gpu| Vec::from_iter(dispatches(gpu).iter().map(Dispatch::grid_size));
        assert_eq!(BTreeSet::from_iter(sizes(0)).len(), DISPATCHES);
        for position in 0..DISPATCHES {
            assert_eq!(BTreeSet::from_iter((0..64).map(|gpu| sizes(gpu)[position])).len(), 64);
        }
        assert!(dispatches(0).iter().all(|it| it.workgroup_size() % 64 == 0));
    }
}
