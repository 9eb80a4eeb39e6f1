//! Turns the sdk's dispatches and copies into the operations that roctracer would report.
//!
//! The sdk sees HSA's queues, which HIP's streams share, and it sees each piece of a copy that HIP
//! has split. roctracer has a queue for each stream, and one operation for each copy.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rocprof_model::Stream;
use rocprof_sdk_calls::{HsaQueue, Slots};

use crate::session::{Label, Operation};

/// A kernel's mangled name.
pub type Name = Arc<[u8]>;

/// Stands for an operation in flight. Later operations have higher ones, and none has 0.
pub type Token = u64;

/// What the work on one track has in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    NullStream,
    /// The stream of this handle.
    Stream(u64),
    /// The stream that this thread has to itself.
    OfThread(u64),
    /// The HSA queue of this id, for work whose stream is unknown.
    Hsa(u64),
}

impl Queue {
    /// The queue of a call's stream, if that is known.
    pub fn of(stream: Stream, thread: u64) -> Option<Self> {
        match stream {
            Stream::Unknown => None,
            Stream::Null => Some(Self::NullStream),
            Stream::PerThread => Some(Self::OfThread(thread)),
            Stream::Created(handle) => Some(Self::Stream(handle)),
        }
    }
}

/// What a HIP call's work needs to know of that call.
#[derive(Clone, Copy)]
pub struct Launch {
    pub correlation: u64,
    /// That of the stream that the call names.
    pub queue: Option<Queue>,
    /// The name and the size of the call's copy or fill, if its function makes one.
    pub transfer: Option<(&'static str, u64)>,
    /// That copy or fill, once a piece of it may begin.
    pub whole: Option<Token>,
}

/// How one piece of an operation ends.
#[derive(Clone)]
pub enum Ending {
    /// The GPU has run it. A kernel has no bytes.
    Ran { span: Range<u64>, bytes: u64 },
    /// ROCr has refused to run it.
    Refused,
    /// It is the call that makes the pieces, which adds no more.
    CallReturned,
}

struct InFlight {
    /// `None` for work that is only waited for.
    operation: Option<Operation<Name>>,
    /// How many of its pieces have not ended.
    pieces: u32,
    /// The size of the pieces that have run. `None` before the first.
    bytes: Option<u64>,
    /// The HIP copy of which this HSA copy is a piece.
    whole: Option<Token>,
}

#[derive(Default)]
pub struct Work {
    /// The loaded kernels, by the sdk's id.
    pub kernels: HashMap<u64, Name>,
    /// The token of each packet that waits in a queue, and the call that wrote it.
    pub slots: Slots<(Token, Option<Launch>)>,
    queue_numbers: HashMap<Queue, u64>,
    last_token: Token,
    in_flight: BTreeMap<Token, InFlight>,
    finished: Vec<Operation<Name>>,
}

impl Work {
    /// The null stream is 0, and the others are numbered by their first work.
    pub fn queue_number(&mut self, queue: Queue) -> u64 {
        if queue == Queue::NullStream {
            return 0;
        }
        let next = self.queue_numbers.len() as u64 + 1;
        *self.queue_numbers.entry(queue).or_insert(next)
    }

    pub fn new_token(&mut self) -> Token {
        self.last_token += 1;
        self.last_token
    }

    /// # Safety
    /// As for [`Slots::reserve`].
    pub unsafe fn reserve(&mut self, queue: HsaQueue, indexes: Range<u64>, launch: Option<Launch>) {
        let new = || {
            self.last_token += 1;
            (self.last_token, launch)
        };
        // SAFETY: the caller meets this function's safety conditions.
        unsafe { self.slots.reserve(queue, indexes, new) };
    }

    /// Adds an operation of one piece, and returns its token.
    pub fn begin(&mut self, operation: Option<Operation<Name>>, whole: Option<Token>) -> Token {
        let token = self.new_token();
        self.begin_as(token, operation, whole)
    }

    pub fn begin_as(
        &mut self,
        token: Token,
        operation: Option<Operation<Name>>,
        whole: Option<Token>,
    ) -> Token {
        self.in_flight.insert(token, InFlight { operation, pieces: 1, bytes: None, whole });
        token
    }

    /// Adds a piece to a call's copy or fill, which its first piece that is not refused describes.
    /// Returns the token by which to end the piece.
    pub fn add_piece(&mut self, token: Token, piece: Operation<Name>) -> Token {
        let Some(whole) = self.in_flight.get_mut(&token) else {
            return self.begin_as(token, Some(piece), None);
        };
        if whole.pieces == 1 && whole.bytes.is_none() {
            whole.operation = Some(piece);
        }
        whole.pieces += 1;
        token
    }

    pub fn end(&mut self, token: Token, ending: Ending) {
        let Entry::Occupied(mut entry) = self.in_flight.entry(token) else { return };
        let InFlight { operation, pieces, bytes, whole } = entry.get_mut();
        if let (Ending::Ran { span, bytes: more }, Some(it)) = (&ending, operation) {
            it.begin_ns = if bytes.is_some() { it.begin_ns.min(span.start) } else { span.start };
            it.end_ns = it.end_ns.max(span.end);
            *bytes.get_or_insert(0) += more;
        }
        *pieces -= 1;
        let whole = *whole;
        if *pieces == 0
            && let InFlight { operation: Some(mut operation), bytes: Some(bytes), .. } =
                entry.remove()
        {
            if let Label::Copy(_, unknown @ 0) = &mut operation.label {
                *unknown = bytes;
            }
            self.finished.push(operation);
        }
        if let Some(whole) = whole {
            self.end(whole, ending);
        }
    }

    pub fn last_token(&self) -> Token {
        self.last_token
    }

    /// Whether the operations up to this one have all ended.
    pub fn has_ended_until(&self, token: Token) -> bool {
        self.in_flight.first_key_value().is_none_or(|(&oldest, _)| oldest > token)
            && self.slots.held_back().all(|&(oldest, _)| oldest > token)
    }

    pub fn finished_count(&self) -> usize {
        self.finished.len()
    }

    pub fn take_finished(&mut self) -> Vec<Operation<Name>> {
        mem::take(&mut self.finished)
    }
}

#[cfg(test)]
mod tests {
    use rocprof_model::Api;

    use super::*;

    fn copy(name: &'static str, bytes: u64, span: Range<u64>) -> Operation<Name> {
        let untimed = Operation::untimed(Api::Hip, Label::Copy(name, bytes), 7);
        Operation { begin_ns: span.start, end_ns: span.end, ..untimed }
    }

    fn ran(span: Range<u64>, bytes: u64) -> Ending {
        Ending::Ran { span, bytes }
    }

    #[test]
    fn a_copy_ends_after_its_call_and_its_pieces_in_any_order() {
        let endings = [ran(10..20, 100), ran(30..40, 28), Ending::CallReturned];
        for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
            let mut work = Work::default();
            let token = work.begin(None, None);
            work.add_piece(token, copy("first", 0, 0..0));
            work.add_piece(token, copy("second", 0, 0..0));
            for index in order {
                assert!(!work.has_ended_until(token) && work.finished_count() == 0);
                work.end(token, endings[index].clone());
            }
            assert_eq!(work.take_finished(), [copy("first", 128, 10..40)]);
        }
    }

    #[test]
    fn a_refused_piece_leaves_no_trace() {
        let mut work = Work::default();
        let whole = work.begin(None, None);
        for (name, ending) in [("refused", Ending::Refused), ("retried", ran(1..2, 4))] {
            work.add_piece(whole, copy(name, 8, 0..0));
            let piece = work.begin(Some(copy("of HSA", 0, 0..0)), Some(whole));
            work.end(piece, ending);
        }
        work.end(whole, Ending::CallReturned);
        assert_eq!(work.take_finished(), [copy("of HSA", 4, 1..2), copy("retried", 8, 1..2)]);
        assert!(work.has_ended_until(Token::MAX));
    }

    #[test]
    fn later_work_does_not_prolong_a_wait() {
        let mut work = Work::default();
        let [first, second] = [(); 2].map(|()| work.begin(None, None));
        work.end(first, ran(1..2, 0));
        assert!(work.has_ended_until(first) && !work.has_ended_until(second));
    }
}
