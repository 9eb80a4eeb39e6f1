//! The wait list under loom, which runs each test in the orders that its threads can take.

use std::time::Duration;

use loom::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use loom::sync::{Arc, Condvar, Mutex, MutexGuard};
use loom::thread;

use super::{Monitor, Refusal, State, WaitList};
use crate::host::Queue;

/// Its waits never time out, so loom reports a missed wake-up as a deadlock.
struct LoomMonitor<S>(Mutex<S>, Condvar);

impl<S> Monitor<S> for LoomMonitor<S> {
    type Guard<'a>
        = MutexGuard<'a, S>
    where
        S: 'a;

    fn new(state: S) -> Self {
        Self(Mutex::new(state), Condvar::new())
    }

    fn lock(&self) -> Self::Guard<'_> {
        self.0.lock().unwrap()
    }

    fn wait<'a>(&'a self, guard: Self::Guard<'a>, _: Duration) -> Self::Guard<'a> {
        self.1.wait(guard).unwrap()
    }

    fn notify_all(&self) {
        self.1.notify_all();
    }
}

/// A context is the number of the dispatch that it measures.
type List = WaitList<usize, LoomMonitor<State<usize>>>;

const QUEUE: Queue = Queue(1);

/// Launches a dispatch and returns its slot, or `None` if the list is closed.
fn dispatch(list: &List, number: usize, limit: usize) -> Option<usize> {
    loop {
        match list.hold(0, QUEUE, limit, Duration::MAX) {
            Ok((held, _)) => {
                let slot = held.slot;
                held.launch(number);
                return Some(slot);
            }
            Err(Refusal::Full { .. }) => {}
            Err(Refusal::Closed) => return None,
        }
    }
}

/// Collects what is ready, adding `10^number` for each, so that a sum shows every repeat and loss.
fn collect(list: &List, fired: Option<usize>, ready: impl Fn(&usize) -> bool, sum: &AtomicUsize) {
    list.collect(fired, ready, |number| {
        sum.fetch_add(10_usize.pow(number as u32), SeqCst);
        Some((0, number))
    });
}

/// Tries every order with up to three forced switches; `LOOM_MAX_PREEMPTIONS` raises that.
fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(test);
}

fn shared() -> (Arc<List>, Arc<AtomicUsize>) {
    (Arc::new(List::new(1)), Arc::new(AtomicUsize::new(0)))
}

#[test]
fn a_late_record_is_collected_once_whoever_finds_it() {
    model(|| {
        let (list, sum) = shared();
        let slots = [0, 1].map(|number| dispatch(&list, number, usize::MAX));
        let complete = Arc::new(AtomicBool::new(false));
        let handler = thread::spawn({
            let (list, sum, complete) = (list.clone(), sum.clone(), complete.clone());
            move || {
                for slot in slots {
                    collect(&list, slot, |&number| number == 1 || complete.load(SeqCst), &sum);
                }
            }
        });
        complete.store(true, SeqCst);
        collect(&list, None, |_| true, &sum);
        handler.join().unwrap();
        assert_eq!((sum.load(SeqCst), list.outstanding(None)), (11, 0));
    });
}

#[test]
fn the_limit_holds_and_every_waiter_wakes() {
    model(|| {
        let (list, sum) = shared();
        let first = dispatch(&list, 0, 1);
        let threads = [1, 2].map(|number| {
            let (list, sum) = (list.clone(), sum.clone());
            thread::spawn(move || {
                let slot = dispatch(&list, number, 1);
                assert_eq!((slot, list.outstanding(None)), (first, 1));
                collect(&list, slot, |_| true, &sum);
            })
        });
        collect(&list, first, |_| true, &sum);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(sum.load(SeqCst), 111);
    });
}

#[test]
fn a_dispatch_is_collected_or_abandoned_but_not_both() {
    model(|| {
        let (list, sum) = shared();
        let slot = dispatch(&list, 0, usize::MAX);
        let handler = thread::spawn({
            let (list, sum) = (list.clone(), sum.clone());
            move || collect(&list, slot, |_| true, &sum)
        });
        let mut abandoned = 0;
        list.abandon(Some(QUEUE), |_| abandoned += 1);
        // A slot whose handler may still fire must not pass to the next dispatch.
        let next = dispatch(&list, 1, usize::MAX);
        handler.join().unwrap();
        assert_eq!(sum.load(SeqCst) + abandoned, 1);
        assert!(abandoned == 0 || next != slot);
        assert_eq!(list.outstanding(None), 1);
    });
}

#[test]
fn closing_frees_a_thread_that_waits_for_room() {
    model(|| {
        let (list, _) = shared();
        dispatch(&list, 0, 1);
        let waiter = thread::spawn({
            let list = list.clone();
            move || dispatch(&list, 1, 1)
        });
        list.close();
        list.abandon(None, |&number| assert_eq!(number, 0));
        assert_eq!((waiter.join().unwrap(), list.outstanding(None)), (None, 0));
    });
}
