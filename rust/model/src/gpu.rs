//! What ran on the GPUs.

use crate::{Api, Call, NameId, Packed, ProcessId, RowId, Span, packed_enum, packed_struct};

/// The name of a barrier that is a plain barrier packet.
pub const BARRIER_NAME: &str = "<barrier packet>";

/// A kernel, a copy or a barrier, with what all three have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// Which of the three it is.
    pub work: Work,
    /// The kernel's name, or the runtime's word for the copy or barrier.
    pub name: NameId,
    /// The process that launched it.
    pub process: ProcessId,
    /// The GPU, as its source numbers them. HSA's copies have none.
    pub gpu: Option<u32>,
    /// The hardware queue on that GPU.
    pub queue: u64,
    /// When it ran, as recorded.
    pub span: Span,
    /// How far `span` can be trusted.
    pub timing: Timing,
    /// The API that launched it.
    pub api: Api,
    /// The id that it shares with its call.
    pub correlation: u64,
    /// The row of that call in [`Run::calls`](crate::Run::calls), if it was recorded.
    pub call: Option<u32>,
    /// The id of the thread that launched it.
    pub thread: Option<u32>,
    /// When the launch began, by the CPU's clock.
    pub launched: Option<u64>,
    /// The number of its stream: its source's own, or else the [`Call::stream_number`] of its call.
    pub stream_number: Option<u32>,
    /// The innermost pushed range around its call.
    pub range: Option<NameId>,
    /// The row in [`Run::ranges`](crate::Run::ranges) of the innermost operator around its call.
    pub operator: Option<u32>,
}
packed_struct!(Operation: work, name, process, gpu, queue, span, timing, api, correlation, call,
    thread, launched, stream_number, range, operator);

/// What an operation does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// It runs a kernel.
    Kernel(Kernel),
    /// It copies or fills memory.
    Copy(MemoryCopy),
    /// It only waits for other work.
    Barrier,
}

/// What is known of a kernel's dispatch. roctracer's trace has only its size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// Its number among the dispatches of its process.
    pub index: u64,
    /// When the CPU saw it complete.
    pub completed: Option<u64>,
    /// The number of work-items.
    pub grid: u64,
    /// Its other dimensions, as an index into [`Run::shapes`](crate::Run::shapes).
    pub shape: Option<u32>,
    /// How many counters the pass that timed it collected.
    pub counter_count: u16,
    /// Its properties and counter values in [`Run::counters`](crate::Run::counters).
    pub counters: Option<RowId>,
}
packed_struct!(Kernel: index, completed, grid, shape, counter_count, counters);

/// A launch's dimensions in work-items, but for the grid's x. That follows from [`Kernel::grid`],
/// and without it a run has few different shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The grid's y and z.
    pub grid_yz: [u32; 2],
    /// The workgroup's x, y and z.
    pub workgroup: [u32; 3],
}

/// A launch's x, y and z, in work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    /// Of the grid.
    pub grid: [u64; 3],
    /// Of a workgroup.
    pub workgroup: [u64; 3],
}

impl Dimensions {
    /// The grid's work-items, and the shape. `None` if no launch can be so large.
    pub fn split(self) -> Option<(u64, Shape)> {
        let Self { grid: [x, y, z], workgroup: [u, v, w] } = self;
        let narrow = |size: u64| u32::try_from(size).ok();
        let shape = Shape {
            grid_yz: [narrow(y)?, narrow(z)?],
            workgroup: [narrow(u)?, narrow(v)?, narrow(w)?],
        };
        Some((x.checked_mul(y)?.checked_mul(z)?, shape))
    }
}

/// A copy or a fill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryCopy {
    /// Its size. If the runtime split a call into several copies, each has the size of the whole
    /// call, unless its source gives its own.
    pub bytes: Option<u64>,
    /// Whether `bytes` is the size of its whole call.
    pub is_size_of_call: bool,
    /// Where the data went, if that is known.
    pub direction: Option<Direction>,
}
packed_struct!(MemoryCopy: bytes, is_size_of_call, direction);

/// The two ends of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
    Fill,
}
packed_enum!(Direction: HostToDevice, DeviceToHost, DeviceToDevice, HostToHost, Fill);

impl Direction {
    /// The direction in HIP's name for an operation, such as `CopyHostToDevice` or `FillBuffer`.
    /// `None` if the name is not that of a copy or a fill.
    pub fn of_name(name: &str) -> Option<Self> {
        let is_host = |place| match place {
            "Host" => Some(true),
            "Device" | "Buffer" | "Image" => Some(false),
            _ => None,
        };
        let route = match name.strip_suffix("2D").unwrap_or(name) {
            "FillBuffer" | "FillImage" => return Some(Self::Fill),
            "CopyImage" => return Some(Self::DeviceToDevice),
            name => name.strip_prefix("Copy").or(name.strip_prefix("hcMemcpy"))?,
        };
        let (from, to) = route.split_once("To")?;
        Some(Self::between(is_host(from)?, is_host(to)?))
    }

    /// The direction of a copy, from whether each of its ends is the host's memory.
    pub fn between(is_from_host: bool, is_to_host: bool) -> Self {
        match (is_from_host, is_to_host) {
            (true, false) => Self::HostToDevice,
            (false, true) => Self::DeviceToHost,
            (false, false) => Self::DeviceToDevice,
            (true, true) => Self::HostToHost,
        }
    }
}

/// How far an operation's span can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The span agrees with the CPU's times around it.
    Consistent,
    /// The GPU's clock is off against the CPU's. The duration is right, but the latency is not.
    Shifted,
    /// The span is from another pass than the other operations', so only its duration compares.
    OtherPass,
    /// Only the duration was recorded, and the span is made up to keep the order.
    DurationOnly,
    /// The span was never filled in, or the work cannot have taken so long.
    Impossible,
    /// No times were collected.
    Untimed,
}
packed_enum!(Timing: Consistent, Shifted, OtherPass, DurationOnly, Impossible, Untimed);

impl Operation {
    /// A timed operation of HIP's, of which nothing else is known.
    pub fn new(work: Work, name: NameId, process: ProcessId, span: Span) -> Self {
        Self {
            work,
            name,
            process,
            gpu: None,
            queue: 0,
            span,
            timing: Timing::Consistent,
            api: Api::Hip,
            correlation: 0,
            call: None,
            thread: None,
            launched: None,
            stream_number: None,
            range: None,
            operator: None,
        }
    }

    /// Takes over what the launching call, at `row` of the calls, says about this operation.
    pub(crate) fn link(&mut self, row: u32, call: &Call) {
        (self.call, self.thread) = (Some(row), Some(call.thread));
        self.launched = Some(call.span.begin);
        self.stream_number.get_or_insert(call.stream_number);
        if let Work::Kernel(kernel @ Kernel { grid: 0, .. }) = &mut self.work {
            (kernel.grid, kernel.shape) = (call.grid, call.shape);
        }
        if let Work::Copy(copy @ MemoryCopy { bytes: None, .. }) = &mut self.work {
            (copy.bytes, copy.is_size_of_call) = (call.bytes, true);
        }
    }

    /// Whether it is a kernel.
    #[inline]
    pub fn is_kernel(&self) -> bool {
        matches!(self.work, Work::Kernel(_))
    }

    /// Whether it is a copy or a fill.
    #[inline]
    pub fn is_copy(&self) -> bool {
        matches!(self.work, Work::Copy(_))
    }

    /// The kernel's details, which for a copy or a barrier are the default.
    #[inline]
    pub fn kernel(&self) -> Kernel {
        if let Work::Kernel(kernel) = self.work { kernel } else { Kernel::default() }
    }

    /// Whether its source has any times for it.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.timing != Timing::Untimed
    }

    /// Whether its source says when it ran, rightly or not.
    #[inline]
    pub fn has_timestamps(&self) -> bool {
        !matches!(self.timing, Timing::Untimed | Timing::DurationOnly)
    }

    /// Whether it has a valid duration.
    #[inline]
    pub fn is_measured(&self) -> bool {
        !matches!(self.timing, Timing::Untimed | Timing::Impossible)
            && self.span.duration().is_some()
    }

    /// Whether its span is on one timeline with the other operations of its GPU.
    #[inline]
    pub fn is_on_timeline(&self) -> bool {
        matches!(self.timing, Timing::Consistent | Timing::Shifted)
    }

    /// The time from its launch to its beginning, if the two can be compared.
    #[inline]
    pub fn latency(&self) -> Option<u64> {
        let launched = self.launched.filter(|_| self.timing == Timing::Consistent)?;
        Some(self.span.begin.saturating_sub(launched))
    }
}

/// The variants share their words, so that a table of both kernels and copies stays narrow.
impl Packed for Work {
    #[inline(always)]
    fn pack(self, put: &mut impl FnMut(u64)) {
        put(match self {
            Self::Kernel(_) => 0,
            Self::Copy(_) => 1,
            Self::Barrier => 2,
        });
        let (mut words, mut count) = ([0; 6], 0);
        let mut add = |word| {
            words[count] = word;
            count += 1;
        };
        match self {
            Self::Kernel(kernel) => kernel.pack(&mut add),
            Self::Copy(copy) => copy.pack(&mut add),
            Self::Barrier => {}
        }
        words.into_iter().for_each(put);
    }

    #[inline(always)]
    fn unpack(take: &mut impl FnMut() -> u64) -> Self {
        let kind = take();
        let mut words = [take(), take(), take(), take(), take(), take()].into_iter();
        let mut next = || words.next().unwrap_or(0);
        match kind {
            0 => Self::Kernel(Kernel::unpack(&mut next)),
            1 => Self::Copy(MemoryCopy::unpack(&mut next)),
            _ => Self::Barrier,
        }
    }
}
