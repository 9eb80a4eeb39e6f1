//! Sorts the steps of the path by the regions and calls around them.

use foldhash::HashMap;

use crate::dependencies::Dependencies;
use crate::timeline::Timeline;
use crate::walk::Activity;
use crate::{Chain, Kind, Name, Part, Path, Place, Run, Span};

/// Regions that are nested deeper, as those never popped are, stand beside each other at this depth.
const DEEPEST: u32 = 128;

struct Grouping<'a> {
    run: &'a Run,
    timelines: &'a [Timeline],
    dependencies: &'a Dependencies,
    path: Path,
    by_link: HashMap<(Option<usize>, Kind, Option<Name>), usize>,
    /// For each thread, the chain of each frame that has been asked for.
    by_frame: Vec<Vec<Option<u32>>>,
}

pub fn group(
    run: &Run,
    timelines: &[Timeline],
    dependencies: &Dependencies,
    steps: &[(Span, Activity)],
) -> Path {
    let by_frame = timelines.iter().map(|own| vec![None; own.frames.len()]).collect();
    let (path, by_link) = Default::default();
    let mut grouping = Grouping { run, timelines, dependencies, path, by_link, by_frame };
    for &(span, activity) in steps {
        let (chain, place) = grouping.classify(activity);
        add(&mut grouping.path, Part { span, chain, place });
    }
    let mut path = grouping.path;
    for at in (0..path.chains.len()).rev() {
        let Chain { parent, total_ns, span, .. } = path.chains[at];
        if let Some(parent) = parent {
            include(&mut path.chains[parent], span, total_ns);
        }
    }
    if let (Some((first, _)), Some((last, _))) = (steps.first(), steps.last()) {
        path.span = Span { begin: first.begin, end: last.end };
    }
    path.ranking = (0..path.chains.len()).filter(|&at| path.chains[at].own_ns > 0).collect();
    path.ranking.sort_by_key(|&at| u64::MAX - path.chains[at].own_ns);
    path
}

fn add(path: &mut Path, part: Part) {
    let chain = &mut path.chains[part.chain];
    chain.own_ns += part.span.nanoseconds();
    include(chain, part.span, part.span.nanoseconds());
    match path.parts.last_mut() {
        Some(last) if (last.chain, last.place) == (part.chain, part.place) => {
            last.span.end = part.span.end;
        }
        _ => {
            chain.parts += 1;
            path.parts.push(part);
        }
    }
}

fn include(chain: &mut Chain, span: Span, nanoseconds: u64) {
    if nanoseconds > 0 {
        let own = if chain.total_ns == 0 { span } else { chain.span };
        chain.span = Span { begin: own.begin.min(span.begin), end: own.end.max(span.end) };
        chain.total_ns += nanoseconds;
    }
}

impl Grouping<'_> {
    fn classify(&mut self, activity: Activity) -> (usize, Place) {
        match activity {
            Activity::Thread { thread, frame } => {
                let chain = self.of_frame(thread, frame);
                let chain = chain.unwrap_or_else(|| self.link(None, Kind::Cpu, None));
                (chain, Place::Thread(thread as usize))
            }
            Activity::Waking { thread, frame: at } => {
                let frame = at.map(|at| self.timelines[thread as usize].frames[at as usize]);
                let call = frame.filter(|frame| frame.call.is_some());
                let parent = self.of_frame(thread, call.map_or(at, |call| call.parent));
                let chain = self.link(parent, Kind::Synchronisation, call.map(|call| call.name));
                (chain, Place::Thread(thread as usize))
            }
            Activity::Starting(at) | Activity::Queued(at) | Activity::Operation(at) => {
                let operation = &self.run.operations[at as usize];
                let launch = self.dependencies.causes[at as usize].launch.and_then(|id| {
                    let frame = self.timelines[id.thread as usize].call_frames[id.call as usize];
                    Some((self.of_frame(id.thread, Some(frame))?, id.thread as usize))
                });
                let kind = match (activity, launch) {
                    (Activity::Starting(_), Some((chain, thread))) => {
                        return (chain, Place::Thread(thread));
                    }
                    (Activity::Queued(_), _) => Kind::Queue,
                    _ if operation.is_copy => Kind::Copy,
                    _ => Kind::Kernel,
                };
                let chain = self.link(launch.map(|(chain, _)| chain), kind, Some(operation.name));
                (chain, Place::Operation(at as usize))
            }
        }
    }

    fn of_frame(&mut self, thread: u32, frame: Option<u32>) -> Option<usize> {
        let (thread, frame) = (thread as usize, frame?);
        let frames = &self.timelines[thread].frames;
        let (mut unknown, mut chain) = (Vec::new(), None);
        for at in std::iter::successors(Some(frame), |&at| frames[at as usize].parent) {
            chain = self.by_frame[thread][at as usize].map(|chain| chain as usize);
            if chain.is_some() {
                break;
            }
            unknown.push(at as usize);
        }
        for at in unknown.into_iter().rev() {
            let kind = match frames[at].call {
                Some(call) if self.dependencies.launches[thread][call as usize] => Kind::Launch,
                Some(_) => Kind::Call,
                None => Kind::Cpu,
            };
            chain = Some(self.link(chain, kind, Some(frames[at].name)));
            self.by_frame[thread][at] = chain.map(|chain| chain as u32);
        }
        chain
    }

    fn link(&mut self, parent: Option<usize>, kind: Kind, name: Option<Name>) -> usize {
        let chains = &mut self.path.chains;
        let parent = parent
            .and_then(|at| if chains[at].depth < DEEPEST { Some(at) } else { chains[at].parent });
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
