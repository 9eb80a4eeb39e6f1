//! How long ranges waited for the GPU or for other ranks.

use foldhash::HashMap;
use rocprof_model::{Api, Call, ProcessId, Range, Role, Run, Span};

/// Spans that do not overlap, in order. Each has its end, and the time of all up to and with it.
#[derive(Default)]
struct Covered(Vec<(u64, u64)>);

impl Covered {
    fn of(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable();
        let (mut until, mut total) = (0, 0);
        let cover = |span: Span| {
            total += span.end.saturating_sub(span.begin.max(until));
            until = until.max(span.end);
            (until, total)
        };
        Self(spans.into_iter().map(cover).collect())
    }

    fn before(&self, time: u64) -> u64 {
        let ended = self.0.partition_point(|&(end, _)| end <= time);
        let whole = ended.checked_sub(1).map_or(0, |last| self.0[last].1);
        let with_next = self.0.get(ended).map(|&(end, total)| total.saturating_sub(end - time));
        whole.max(with_next.unwrap_or(0))
    }
}

/// The times at which each thread waited. Without a thread, they hold for the whole process.
pub struct Waiting(HashMap<(ProcessId, Option<u32>), Covered>);

fn waits(run: &Run, call: &Call) -> bool {
    use Role::*;
    match call.api {
        Api::Mpi | Api::Rccl => true,
        Api::Hsa => run.names[call.name].starts_with("hsa_signal_wait"),
        Api::Hip => matches!(
            call.role,
            BlockingCopy
                | AsyncCopy
                | AwaitStream
                | AwaitEvent
                | AwaitDevice
                | Free
                | PollStream
                | PollEvent
        ),
    }
}

impl Waiting {
    /// Unless `has_calls`, a thread may have waited whenever its process had work on a GPU.
    pub fn of(run: &Run, has_calls: bool) -> Self {
        let mut spans = HashMap::<_, Vec<_>>::default();
        for call in run.calls.iter().filter(|call| waits(run, call)) {
            spans.entry((call.process, Some(call.thread))).or_default().push(call.span);
        }
        if !has_calls {
            for work in run.gpu_work().filter(|work| work.is_on_timeline()) {
                spans.entry((work.process, None)).or_default().push(work.span);
            }
        }
        let covered = |(key, mut spans): (_, Vec<Span>)| {
            spans.retain(|span| span.duration().is_some());
            (key, Covered::of(spans))
        };
        Self(spans.into_iter().map(covered).collect())
    }

    pub fn within(&self, range: &Range) -> u64 {
        let lists = [Some(range.thread), None].map(|thread| self.0.get(&(range.process, thread)));
        let within = |list: &Covered| list.before(range.span.end) - list.before(range.span.begin);
        lists.into_iter().flatten().map(within).max().unwrap_or(0)
    }
}
