//! The critical trace's JSON files. Each record has omnitrace's fields, and a few of ours.

use std::hash::BuildHasher;
use std::io::{self, Write};

use foldhash::fast::FixedState;

use rocprof_analysis::critical_path::{Part, Path, Place};
use rocprof_model::{IndexMap, Run, Span};
use serde::Serialize;

const FORMAT_VERSION: u32 = 1;
/// omnitrace's phase for a record that has both a beginning and an end.
const PHASE_BOTH: u8 = 3;

pub enum View {
    /// The path in order of time.
    Parts,
    /// All chains, each under its parent.
    Tree,
    /// These chains, each from its outermost link.
    Chains(Vec<usize>),
}

#[derive(Serialize)]
struct Entry<'a> {
    priority: u8,
    /// 1 for a CPU, 2 for a GPU.
    device: u8,
    phase: u8,
    depth: u32,
    tid: u32,
    cpu_cid: usize,
    gpu_cid: u64,
    parent_cid: usize,
    begin_ns: u64,
    end_ns: u64,
    hash: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    kind: &'static str,
    critical_ns: u64,
    share: f64,
}

pub struct Document<'a> {
    run: &'a Run,
    path: &'a Path,
    has_names: bool,
    /// The hash of each chain's label.
    hashes: Vec<u64>,
    /// For each chain, the index of the thread of its first part, or of a descendant's first part.
    threads: Vec<u32>,
}

impl<'a> Document<'a> {
    pub fn new(run: &'a Run, path: &'a Path, has_names: bool) -> Self {
        // 53 bits stay exact in readers that store JSON numbers as doubles.
        let hash = |chain| FixedState::default().hash_one(path.label(chain, &run.names)) >> 11;
        let mut threads = vec![None; path.chains.len()];
        for part in path.parts.iter() {
            if let Place::Thread(thread) = part.place {
                for link in path.links(part.chain) {
                    if threads[link].is_some() {
                        break;
                    }
                    threads[link] = Some(thread);
                }
            }
        }
        for (at, chain) in path.chains.iter().enumerate() {
            threads[at] = threads[at].or(chain.parent.and_then(|parent| threads[parent]));
        }
        let threads = threads.into_iter().map(Option::unwrap_or_default).collect();
        Self { run, path, has_names, hashes: (0..path.chains.len()).map(hash).collect(), threads }
    }

    fn entry(&self, at: usize, span: Span, critical_ns: u64) -> Entry<'a> {
        let (path, chain) = (self.path, &self.path.chains[at]);
        Entry {
            priority: 0,
            device: 1 + u8::from(chain.kind.is_on_gpu()),
            phase: PHASE_BOTH,
            depth: chain.depth,
            tid: self.threads[at],
            cpu_cid: at + 1,
            gpu_cid: 0,
            parent_cid: chain.parent.map_or(0, |parent| parent + 1),
            begin_ns: span.begin,
            end_ns: span.end,
            hash: self.hashes[at],
            name: self.has_names.then(|| self.path.label(at, &self.run.names)),
            kind: chain.kind.name(),
            critical_ns,
            share: path.share(critical_ns),
        }
    }

    fn part(&self, part: &Part) -> Entry<'a> {
        let entry = self.entry(part.chain, part.span, part.span.nanoseconds());
        match part.place {
            Place::Thread(tid) => Entry { tid, ..entry },
            Place::Operation(at) => {
                Entry { gpu_cid: self.run.operations.get(at).correlation, ..entry }
            }
        }
    }

    /// The record of a chain, including the time of the chains under it.
    fn link(&self, at: usize) -> Entry<'a> {
        let chain = &self.path.chains[at];
        self.entry(at, chain.span, chain.total_ns)
    }

    fn chain(&self, at: usize) -> Vec<Entry<'a>> {
        let (path, chain) = (self.path, &self.path.chains[at]);
        let mut links: Vec<_> = path.links(at).skip(1).map(|link| self.link(link)).collect();
        links.reverse();
        links.push(self.entry(at, chain.span, chain.own_ns));
        links
    }

    pub fn write<W: Write>(&self, out: &mut W, view: &View) -> io::Result<()> {
        let path = self.path;
        let Span { begin, end } = path.span;
        write!(out, r#"{{"omnitrace":{{"format_version":{FORMAT_VERSION},"#)?;
        write!(out, r#""begin_ns":{begin},"end_ns":{end},"hash_map":"#)?;
        let names: IndexMap<_, _> = self
            .hashes
            .iter()
            .enumerate()
            .map(|(at, hash)| (hash, self.path.label(at, &self.run.names)))
            .collect();
        list(out, names, |out, (key, value)| {
            json(out, &serde_json::json!({"key": key, "value": value}))
        })?;
        match view {
            View::Parts => {
                out.write_all(br#","call_chain":"#)?;
                list(out, path.parts.iter(), |out, part| json(out, &self.part(&part)))?;
            }
            View::Tree => {
                // The roots come last.
                let mut children = vec![Vec::new(); path.chains.len() + 1];
                for (at, chain) in path.chains.iter().enumerate() {
                    children[chain.parent.unwrap_or(path.chains.len())].push(at);
                }
                out.write_all(br#","call_graph":"#)?;
                self.branches(out, &children, path.chains.len())?;
            }
            View::Chains(chains) => {
                out.write_all(br#","critical_trace":"#)?;
                list(out, chains, |out, &at| json(out, &self.chain(at)))?;
            }
        }
        out.write_all(b"}}\n")
    }

    /// Writes the subtrees under a chain. The recursion is safe, because the analysis limits the
    /// depth.
    fn branches<W: Write>(
        &self,
        out: &mut W,
        children: &[Vec<usize>],
        of: usize,
    ) -> io::Result<()> {
        list(out, &children[of], |out, &at| {
            out.write_all(br#"{"node":"#)?;
            json(out, &self.link(at))?;
            out.write_all(br#","children":"#)?;
            self.branches(out, children, at)?;
            out.write_all(b"}")
        })
    }
}

fn json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(serde_json::to_writer(out, value)?)
}

/// Streams an array, with one element on each line.
fn list<W: Write, T>(
    out: &mut W,
    elements: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for (at, element) in elements.into_iter().enumerate() {
        out.write_all(if at == 0 { b"\n" } else { b",\n" })?;
        write(out, element)?;
    }
    out.write_all(b"]")
}
