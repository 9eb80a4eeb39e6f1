//! Groups the steps of the path by the ranges and calls around them.

use rocprof_model::{NameId, Span};

use super::dependencies::Dependencies;
use super::path::{Chain, Kind, Part, Parts, Path, Place};
use super::records::Records;
use super::timeline::{Frame, Timeline};
use super::walk::{Activity, Steps};
use crate::call_tree::{CallTree, Node, NodeId, ROOT};

/// Ranges that are nested deeper, as those that are never popped are, become siblings at this depth.
const MAX_DEPTH: u32 = 128;

/// What has been added up for a chain, without the longer chains that start with it.
#[derive(Clone, Copy, Default)]
struct Sums {
    parts: u64,
    nanoseconds: u64,
    span: Option<Span>,
}

struct Grouping<'a> {
    records: &'a Records<'a>,
    timelines: &'a [Timeline<'a>],
    dependencies: &'a Dependencies,
    tree: CallTree<(Kind, Option<NameId>), Sums>,
    /// For each thread, the frames' nodes by their numbers, or [`ROOT`] until one is needed. To save
    /// memory, a call is here only if it has other frames inside it.
    frame_nodes: Vec<Vec<NodeId>>,
}

pub fn group(
    records: &Records,
    timelines: &[Timeline],
    dependencies: &Dependencies,
    steps: Steps,
) -> Path {
    let frame_nodes = vec![Vec::new(); timelines.len()];
    let mut grouping =
        Grouping { records, timelines, dependencies, tree: CallTree::default(), frame_nodes };
    let (mut parts, mut latest) = (Parts::default(), None::<Part>);
    for (span, activity) in steps {
        let (node, place) = grouping.classify(activity);
        let (sums, chain) = (&mut grouping.tree[node].value, node as usize - 1);
        sums.nanoseconds += span.nanoseconds();
        span.add_to(&mut sums.span);
        match &mut latest {
            Some(part) if (part.chain, part.place) == (chain, place) => part.span.end = span.end,
            _ => {
                sums.parts += 1;
                if let Some(part) = latest.replace(Part { span, chain, place }) {
                    parts.push(part);
                }
            }
        }
    }
    if let Some(part) = latest {
        parts.push(part);
    }
    let span = parts.iter().next().zip(latest).map(|(first, last)| first.span.union(last.span));
    let chains = chains_of(&grouping.tree);
    let mut ranking: Vec<_> = (0..chains.len()).filter(|&at| chains[at].own_ns > 0).collect();
    ranking.sort_by_key(|&at| u64::MAX - chains[at].own_ns);
    Path { span: span.unwrap_or_default(), parts, chains, ranking }
}

/// The tree's nodes, each with the total of those below it.
fn chains_of(tree: &CallTree<(Kind, Option<NameId>), Sums>) -> Vec<Chain> {
    let chain = |&Node { parent, depth, key: (kind, name), value }: &Node<_, Sums>| Chain {
        parent: (parent as usize).checked_sub(1),
        depth,
        kind,
        name,
        parts: value.parts,
        own_ns: value.nanoseconds,
        total_ns: value.nanoseconds,
        span: value.span.unwrap_or_default(),
    };
    let mut chains: Vec<_> = tree.nodes().iter().map(chain).collect();
    for at in (0..chains.len()).rev() {
        if let Chain { parent: Some(parent), total_ns: total_ns @ 1.., span, .. } = chains[at] {
            let parent = &mut chains[parent];
            parent.span = if parent.total_ns == 0 { span } else { parent.span.union(span) };
            parent.total_ns += total_ns;
        }
    }
    chains
}

impl Grouping<'_> {
    fn classify(&mut self, activity: Activity) -> (NodeId, Place) {
        match activity {
            Activity::Thread { thread, frame: None } => {
                (self.child(ROOT, Kind::Cpu, None), self.place_of(thread))
            }
            Activity::Thread { thread, frame } => {
                (self.of_frame(thread, frame), self.place_of(thread))
            }
            Activity::Waking { thread, frame: at } => {
                let frame = at.map(|at| self.timelines[thread as usize].frame(at));
                let call = frame.filter(|frame| frame.call.is_some());
                let parent = self.of_frame(thread, call.map_or(at, |call| call.parent));
                let node = self.child(parent, Kind::Synchronisation, call.map(|call| call.name));
                (node, self.place_of(thread))
            }
            Activity::Starting(at) | Activity::Queued(at) | Activity::Operation(at) => {
                let (operation, launch) = (self.records.operation(at), self.records.launch_of(at));
                let parent = launch.map_or(ROOT, |id| {
                    let frame = self.timelines[id.thread as usize].frame_of_call(id.call);
                    self.of_frame(id.thread, Some(frame))
                });
                let kind = match (activity, launch) {
                    (Activity::Starting(_), Some(id)) => return (parent, self.place_of(id.thread)),
                    (Activity::Queued(_), _) => Kind::Queue,
                    _ if operation.is_copy() => Kind::Copy,
                    _ => Kind::Kernel,
                };
                let node = self.child(parent, kind, Some(operation.name));
                (node, Place::Operation(self.records.operations[at as usize]))
            }
        }
    }

    /// A process that has only GPU work has no thread, and 0 stands for its main one.
    fn place_of(&self, thread: u32) -> Place {
        Place::Thread(self.records.threads.get(thread as usize).map_or(0, |thread| thread.id))
    }

    /// The node of a frame, or [`ROOT`] outside all frames.
    fn of_frame(&mut self, thread: u32, at: Option<u32>) -> NodeId {
        let thread = thread as usize;
        match at.map(|at| self.timelines[thread].frame(at)) {
            Some(frame @ Frame { call: Some(_), parent, .. }) => {
                let parent = self.of_outer_frame(thread, parent);
                self.frame_child(parent, thread, frame)
            }
            _ => self.of_outer_frame(thread, at),
        }
    }

    /// As [`Self::of_frame`], and remembers the nodes of the frame and of those around it.
    fn of_outer_frame(&mut self, thread: usize, mut at: Option<u32>) -> NodeId {
        let (mut unknown, mut node) = (Vec::new(), ROOT);
        while let Some(frame) = at.map(|at| self.timelines[thread].frame(at)) {
            node = *self.frame_nodes[thread].get(frame.number as usize).unwrap_or(&ROOT);
            if node != ROOT {
                break;
            }
            unknown.push(frame);
            at = frame.parent;
        }
        for frame in unknown.into_iter().rev() {
            node = self.frame_child(node, thread, frame);
            let (nodes, number) = (&mut self.frame_nodes[thread], frame.number as usize);
            nodes.resize(nodes.len().max(number + 1), ROOT);
            nodes[number] = node;
        }
        node
    }

    fn frame_child(&mut self, parent: NodeId, thread: usize, frame: Frame) -> NodeId {
        let kind = match frame.call {
            Some(call) if self.dependencies.launches[thread][call as usize] => Kind::Launch,
            Some(_) => Kind::Call,
            None => Kind::Cpu,
        };
        self.child(parent, kind, Some(frame.name))
    }

    fn child(&mut self, parent: NodeId, kind: Kind, name: Option<NameId>) -> NodeId {
        let too_deep = self.tree.get(parent).filter(|node| node.depth >= MAX_DEPTH);
        self.tree.child(too_deep.map_or(parent, |node| node.parent), (kind, name))
    }
}
