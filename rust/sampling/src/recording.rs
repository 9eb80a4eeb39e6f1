//! The result: each thread's samples, with names for their frames.

use foldhash::HashMap;

use crate::modules::Location;
use crate::saved::CodeMap;
use crate::store::{StackId, Thread};
use crate::symbols::{self, Frame};

/// Everything that was sampled.
#[derive(Default)]
pub struct Recording {
    /// The threads that have samples, in the order of their first.
    pub threads: Vec<Thread>,
    /// What the user should know about missing or coarsened data, a sentence each.
    pub notes: Vec<String>,
    /// Whether a program or library could not be read, so that its frames have no names.
    pub lacks_names: bool,
    frames: HashMap<Location, Vec<Frame>>,
}

impl Recording {
    pub(crate) fn new(threads: Vec<Thread>, code: &CodeMap, mut notes: Vec<String>) -> Self {
        let locations = Thread::distinct_locations(&threads);
        let (mut frames, earlier_notes) = (HashMap::default(), notes.len());
        for of_module in locations.chunk_by(|one, other| one.module() == other.module()) {
            frames
                .extend(of_module.iter().copied().zip(symbols::name(of_module, code, &mut notes)));
        }
        Self { threads, lacks_names: notes.len() > earlier_notes, notes, frames }
    }

    pub(crate) fn failed() -> Self {
        Self { notes: vec!["the samples were lost to an internal error".into()], ..Self::default() }
    }

    /// The frames of one of a thread's stacks, outermost first, with inlined functions.
    pub fn frames(&self, thread: &Thread, stack: StackId) -> Vec<&Frame> {
        let mut frames: Vec<_> = thread.locations(stack).flat_map(|it| &self.frames[&it]).collect();
        frames.reverse();
        frames
    }
}
