//! The collector threads: one for each queue that has measured dispatches, with its wait list.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rocprof_collect::Queue;
use rocprof_guest::{Latch, Thread, lock, os};

use crate::wait_list::{Entry, WaitList};

pub struct Collectors<T: Entry>(Mutex<State<T>>);

struct State<T: Entry> {
    active: Vec<(Queue, Arc<WaitList<T>>, CollectorThread)>,
    /// The threads whose list is closed, but which have not been joined.
    stopping: Vec<CollectorThread>,
    is_closed: bool,
}

struct CollectorThread {
    thread: Thread,
    has_ended: Arc<Latch>,
}

impl<T: Entry<Label: Send> + Send + 'static> Collectors<T> {
    pub fn new() -> Self {
        Self(Mutex::new(State { active: Vec::new(), stopping: Vec::new(), is_closed: false }))
    }

    /// The queue's list. At first use, a new thread runs `collect` on it. `None` after
    /// [`Self::refuse_new`].
    #[inline]
    pub fn list_of(
        &self,
        queue: Queue,
        collect: impl FnOnce(&WaitList<T>) + Send + 'static,
    ) -> io::Result<Option<Arc<WaitList<T>>>> {
        let mut state = lock(&self.0);
        if let Some((_, list, _)) = state.active.iter().find(|(known, ..)| *known == queue) {
            return Ok(Some(list.clone()));
        }
        if state.is_closed {
            return Ok(None);
        }
        let (list, has_ended) = (Arc::new(WaitList::new()), Arc::new(Latch::default()));
        let shared = (list.clone(), has_ended.clone());
        let thread = Thread::start("rocprof-collect", move || {
            os::allow_all_cpus();
            collect(&shared.0);
            // After a panic in `collect`, a paused thread must not go on waiting for it.
            shared.0.close();
            shared.1.set();
        })?;
        state.active.push((queue, list.clone(), CollectorThread { thread, has_ended }));
        Ok(Some(list))
    }

    /// How many dispatches of one queue, or of all, have no record yet.
    pub fn unfinished(&self, filter: Option<Queue>) -> usize {
        let state = lock(&self.0);
        let lists = state.active.iter().filter(|(queue, ..)| queue.matches(filter));
        lists.map(|(_, list, _)| list.unfinished()).sum()
    }

    /// See [`WaitList::may_begin_with`].
    pub fn may_begin_with(&self, queue: Queue, is_wanted: impl Fn(&T::Label) -> bool) -> bool {
        let state = lock(&self.0);
        state.active.iter().any(|(own, list, _)| *own == queue && list.may_begin_with(&is_wanted))
    }

    pub fn refuse_new(&self) {
        lock(&self.0).is_closed = true;
    }

    /// Tells the collector of one queue, or of all, to end. Returns the labels of all unfinished
    /// dispatches, and those of the dispatches that no collector had taken yet.
    pub fn stop(&self, filter: Option<Queue>) -> (Vec<T::Label>, Vec<T>) {
        let State { active, stopping, .. } = &mut *lock(&self.0);
        let (mut labels, mut untaken) = (Vec::new(), Vec::new());
        for (_, list, thread) in active.extract_if(.., |(queue, ..)| queue.matches(filter)) {
            let (taken, waiting) = list.close();
            labels.extend(taken.into_iter().chain(waiting.iter().map(T::label)));
            untaken.extend(waiting);
            stopping.push(thread);
        }
        (labels, untaken)
    }

    /// Waits for the stopped collectors, and abandons those that outlast `timeout`: the host's
    /// wait for a kernel cannot be cancelled.
    pub fn join_stopped(&self, timeout: Duration) {
        let (stopping, start) = (std::mem::take(&mut lock(&self.0).stopping), Instant::now());
        for CollectorThread { thread, has_ended } in stopping {
            if has_ended.wait(timeout.saturating_sub(start.elapsed())) {
                thread.join();
            }
        }
    }
}
