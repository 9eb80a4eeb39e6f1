//! A GPU's busy time as compute, communication and copies, and how much of each is exposed.

use rocprof_model::{Run, Span};

use crate::families::{Purpose, Purposes};
use crate::gpus::Gpu;

/// Compute, exposed communication and exposed copies add up to the busy time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Breakdown {
    /// The time during which any kernel or copy ran.
    pub busy_ns: u64,
    /// The time during which a kernel ran that is neither a collective nor a copy, or a fill did.
    pub compute_ns: u64,
    /// The time during which a collective ran.
    pub communication_ns: u64,
    /// The part of that without compute.
    pub exposed_communication_ns: u64,
    /// The time during which a copy ran.
    pub copy_ns: u64,
    /// The part of that with nothing else.
    pub exposed_copy_ns: u64,
}

/// The length of the union of spans that come in order of beginning.
#[derive(Clone, Copy, Default)]
pub(crate) struct Coverage {
    pub nanoseconds: u64,
    pub until: u64,
}

impl Coverage {
    /// Returns the time that the span adds.
    #[inline]
    pub fn add(&mut self, span: Span) -> u64 {
        let added = span.end.saturating_sub(span.begin.max(self.until));
        (self.nanoseconds, self.until) = (self.nanoseconds + added, span.end.max(self.until));
        added
    }
}

impl Breakdown {
    pub(crate) fn of(run: &Run, gpu: &Gpu, purposes: &Purposes) -> Self {
        let [mut all, mut compute, mut communication, mut kernels, mut copies] =
            [Coverage::default(); 5];
        for operation in gpu.operations(run) {
            let (purpose, span) = (purposes.of_work(&operation), operation.span);
            all.add(span);
            match purpose {
                Purpose::Compute | Purpose::Fill => compute.add(span),
                Purpose::Communication => communication.add(span),
                Purpose::Copy => copies.add(span),
            };
            if purpose != Purpose::Copy {
                kernels.add(span);
            }
        }
        Self {
            busy_ns: all.nanoseconds,
            compute_ns: compute.nanoseconds,
            communication_ns: communication.nanoseconds,
            exposed_communication_ns: kernels.nanoseconds - compute.nanoseconds,
            copy_ns: copies.nanoseconds,
            exposed_copy_ns: all.nanoseconds - kernels.nanoseconds,
        }
    }
}
