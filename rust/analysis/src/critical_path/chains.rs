//! Groups the steps of the path by the ranges and calls around them.

use foldhash::HashMap;
use rocprof_model::{NameId, Span, Table};

use super::dependencies::Dependencies;
use super::path::{Chain, Kind, Part, Path, Place};
use super::records::Records;
use super::timeline::Timeline;
use super::walk::{Activity, Step};

/// Ranges that are nested deeper, as those that are never popped are, become siblings at this depth.
const MAX_DEPTH: u32 = 128;

struct Grouping<'a> {
    records: &'a Records<'a>,
    timelines: &'a [Timeline<'a>],
    dependencies: &'a Dependencies,
    path: Path,
    by_link: HashMap<(Option<usize>, Kind, Option<NameId>), usize>,
    /// For each thread, the number of each frame's chain plus one, or 0 until it is needed.
    by_frame: Vec<Vec<u32>>,
}

/// `steps` has the last step first.
pub fn group(
    records: &Records,
    timelines: &[Timeline],
    dependencies: &Dependencies,
    mut steps: Table<Step>,
) -> Path {
    let by_frame = timelines.iter().map(|own| vec![0; own.frame_count() as usize]).collect();
    let (path, by_link) = Default::default();
    let mut grouping = Grouping { records, timelines, dependencies, path, by_link, by_frame };
    let mut latest = None::<Part>;
    while let Some(Step { span, activity }) = steps.pop() {
        let (chain, place) = grouping.classify(activity);
        let Path { chains, parts, .. } = &mut grouping.path;
        chains[chain].own_ns += span.nanoseconds();
        include(&mut chains[chain], span, span.nanoseconds());
        match &mut latest {
            Some(part) if (part.chain, part.place) == (chain, place) => part.span.end = span.end,
            _ => {
                chains[chain].parts += 1;
                parts.extend(latest.replace(Part { span, chain, place }));
            }
        }
    }
    let mut path = grouping.path;
    path.parts.extend(latest);
    for at in (0..path.chains.len()).rev() {
        let Chain { parent, total_ns, span, .. } = path.chains[at];
        if let Some(parent) = parent {
            include(&mut path.chains[parent], span, total_ns);
        }
    }
    if let (Some(first), Some(last)) = (path.parts.iter().next(), path.parts.iter().next_back()) {
        path.span = first.span.union(last.span);
    }
    path.ranking = (0..path.chains.len()).filter(|&at| path.chains[at].own_ns > 0).collect();
    path.ranking.sort_by_key(|&at| u64::MAX - path.chains[at].own_ns);
    path
}

fn include(chain: &mut Chain, span: Span, nanoseconds: u64) {
    if nanoseconds > 0 {
        chain.span = if chain.total_ns == 0 { span } else { chain.span.union(span) };
        chain.total_ns += nanoseconds;
    }
}

impl Grouping<'_> {
    fn classify(&mut self, activity: Activity) -> (usize, Place) {
        match activity {
            Activity::Thread { thread, frame } => {
                let chain = self.of_frame(thread, frame);
                let chain = chain.unwrap_or_else(|| self.link(None, Kind::Cpu, None));
                (chain, self.place_of(thread))
            }
            Activity::Waking { thread, frame: at } => {
                let frame = at.map(|at| self.timelines[thread as usize].frame(at));
                let call = frame.filter(|frame| frame.call.is_some());
                let parent = self.of_frame(thread, call.map_or(at, |call| call.parent));
                let chain = self.link(parent, Kind::Synchronisation, call.map(|call| call.name));
                (chain, self.place_of(thread))
            }
            Activity::Starting(at) | Activity::Queued(at) | Activity::Operation(at) => {
                let operation = self.records.operation(at);
                let launch = self.records.launch_of(at).and_then(|id| {
                    let frame = self.timelines[id.thread as usize].call_frames[id.call as usize];
                    Some((self.of_frame(id.thread, Some(frame))?, id.thread))
                });
                let kind = match (activity, launch) {
                    (Activity::Starting(_), Some((chain, thread))) => {
                        return (chain, self.place_of(thread));
                    }
                    (Activity::Queued(_), _) => Kind::Queue,
                    _ if operation.is_copy() => Kind::Copy,
                    _ => Kind::Kernel,
                };
                let chain = self.link(launch.map(|(chain, _)| chain), kind, Some(operation.name));
                (chain, Place::Operation(self.records.operations[at as usize]))
            }
        }
    }

    /// A process that has only GPU work has no thread, and 0 stands for its main one.
    fn place_of(&self, thread: u32) -> Place {
        Place::Thread(self.records.threads.get(thread as usize).map_or(0, |thread| thread.id))
    }

    fn of_frame(&mut self, thread: u32, frame: Option<u32>) -> Option<usize> {
        let (thread, frame) = (thread as usize, frame?);
        let timeline = &self.timelines[thread];
        let (mut unknown, mut chain) = (Vec::new(), None);
        for at in std::iter::successors(Some(frame), |&at| timeline.frame(at).parent) {
            chain = (self.by_frame[thread][at as usize] as usize).checked_sub(1);
            if chain.is_some() {
                break;
            }
            unknown.push(at);
        }
        for at in unknown.into_iter().rev() {
            let frame = timeline.frame(at);
            let kind = match frame.call {
                Some(call) if self.dependencies.launches[thread][call as usize] => Kind::Launch,
                Some(_) => Kind::Call,
                None => Kind::Cpu,
            };
            chain = Some(self.link(chain, kind, Some(frame.name)));
            self.by_frame[thread][at as usize] = chain.map_or(0, |chain| chain as u32 + 1);
        }
        chain
    }

    fn link(&mut self, parent: Option<usize>, kind: Kind, name: Option<NameId>) -> usize {
        let chains = &mut self.path.chains;
        let parent = parent
            .and_then(|at| if chains[at].depth < MAX_DEPTH { Some(at) } else { chains[at].parent });
        *self.by_link.entry((parent, kind, name)).or_insert_with(|| {
            let (depth, span) = (parent.map_or(0, |at| chains[at].depth + 1), Span::default());
            chains.push(Chain {
                parent,
                depth,
                kind,
                name,
                parts: 0,
                own_ns: 0,
                total_ns: 0,
                span,
            });
            chains.len() - 1
        })
    }
}
