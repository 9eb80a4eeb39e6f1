//! The wait list and the context array under loom, which runs each test in the orders that its
//! threads can take.

use std::time::Duration;

use loom::sync::{Arc, Condvar, Mutex, MutexGuard};
use loom::thread;

use super::Monitor;
use crate::context_array::{self, ContextArray};
use crate::wait_list::{self, WaitList};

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

type List = WaitList<usize, LoomMonitor<wait_list::State<usize>>>;
type Array = ContextArray<usize, LoomMonitor<context_array::State<usize>>>;

/// Tries every order with up to three forced switches; `LOOM_MAX_PREEMPTIONS` raises that.
fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(test);
}

/// A collector that stops after `count` dispatches, and returns those that it collected.
fn collector(list: &Arc<List>, count: usize) -> thread::JoinHandle<Vec<usize>> {
    let list = list.clone();
    thread::spawn(move || {
        let collect = || list.next(|| ()).filter(|_| list.finish_current());
        std::iter::from_fn(collect).take(count).collect()
    })
}

#[test]
fn the_collector_wakes_for_every_dispatch_and_keeps_their_order() {
    model(|| {
        let list = Arc::new(List::new());
        let collector = collector(&list, 3);
        assert!((0..3).all(|number| list.push(number, |_| false).is_ok()));
        assert_eq!(collector.join().unwrap(), [0, 1, 2]);
    });
}

#[test]
fn a_dispatch_is_collected_or_given_up_or_refused_but_only_one_of_these() {
    model(|| {
        let list = Arc::new(List::new());
        list.push(0, |_| false).unwrap();
        let collector = collector(&list, usize::MAX);
        let program = thread::spawn({
            let list = list.clone();
            move || list.push(1, |_| false).err()
        });
        let (taken, waiting) = list.close();
        let (collected, refused) = (collector.join().unwrap(), program.join().unwrap());
        assert!(collected.into_iter().chain(taken).chain(waiting).chain(refused).eq([0, 1]));
    });
}

#[test]
fn the_limit_holds_and_every_waiting_thread_wakes() {
    model(|| {
        let array = Arc::new(Array::new(1));
        assert!(matches!(array.acquire(Some(0), 1, Duration::ZERO), Ok(None)));
        let threads = [(); 2].map(|()| {
            let array = array.clone();
            thread::spawn(move || {
                let mut tries = std::iter::repeat_with(|| array.acquire(Some(0), 1, Duration::MAX));
                let uses = tries.find_map(Result::ok).flatten().unwrap();
                assert_eq!(array.in_use(), 1);
                array.release(Some((0, uses + 1)));
            })
        });
        array.release(Some((0, 1)));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(array.take_idle(), [3]);
    });
}
