//! Works on the pieces of a stream on several cores, and keeps their order.

use std::num::NonZero;
use std::thread;

use parking_lot::{Condvar, Mutex};

/// Reading and writing are done in turn, so further threads would only wait.
const MAX_THREADS: usize = 8;

/// Is told how far some work has come, from any thread.
pub trait Progress: Sync {
    /// A stage of `total` steps begins.
    fn begin(&self, stage: &'static str, total: u64);
    /// Reports that `steps` more steps are done.
    fn advance(&self, steps: u64);
}

/// Shows no progress.
impl Progress for () {
    fn begin(&self, _: &'static str, _: u64) {}
    fn advance(&self, _: u64) {}
}

struct Turn<F, E> {
    next: usize,
    finish: F,
    is_stopped: bool,
    error: Option<E>,
}

/// Stops the other threads when one panics, or they would wait for its turn for ever.
struct StopOnPanic<'a, F, E>(&'a Mutex<Turn<F, E>>, &'a Condvar);

impl<F, E> Drop for StopOnPanic<'_, F, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lock().is_stopped = true;
            self.1.notify_all();
        }
    }
}

/// Calls `take` in turn until it gives `None`, `work` on each piece in parallel, and `finish` on
/// the results in the order of the pieces. Each thread has one `Buffer`, which it reuses.
pub fn in_order<Buffer: Default, Piece, Done, E: Send>(
    take: impl FnMut(&mut Buffer) -> Result<Option<Piece>, E> + Send,
    work: impl Fn(&mut Buffer, Piece) -> Done + Sync,
    finish: impl FnMut(&mut Buffer, Done) -> Result<(), E> + Send,
) -> Result<(), E> {
    let source = Mutex::new((0_usize, take));
    let turn = Mutex::new(Turn { next: 0, finish, is_stopped: false, error: None });
    let turn_passed = Condvar::new();
    let worker = || {
        let _stop = StopOnPanic(&turn, &turn_passed);
        let mut buffer = Buffer::default();
        loop {
            let (number, piece) = {
                let (taken, take) = &mut *source.lock();
                let Some(piece) = take(&mut buffer).transpose() else { return };
                *taken += 1;
                (*taken - 1, piece)
            };
            let done = piece.map(|piece| work(&mut buffer, piece));
            let mut turn = turn.lock();
            turn_passed.wait_while(&mut turn, |turn| turn.next != number && !turn.is_stopped);
            if !turn.is_stopped {
                turn.error = done.and_then(|done| (turn.finish)(&mut buffer, done)).err();
                turn.is_stopped = turn.error.is_some();
                turn.next += 1;
            }
            turn_passed.notify_all();
            if turn.is_stopped {
                return;
            }
        }
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(worker);
        }
        worker();
    });
    turn.into_inner().error.map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    fn squares(work: impl Fn(u32) -> u32 + Sync, stop_at: u32) -> (Vec<u32>, Result<(), u32>) {
        let (mut source, mut seen) = (0..500, Vec::new());
        let finish = |_: &mut (), done| {
            seen.push(done);
            if done == stop_at { Err(done) } else { Ok(()) }
        };
        let result = super::in_order(|_| Ok(source.next()), |_, piece| work(piece), finish);
        (seen, result)
    }

    #[test]
    fn results_keep_their_order_and_an_error_ends_them() {
        assert_eq!(squares(|n| n * n, 2), ((0..500).map(|n| n * n).collect(), Ok(())));
        assert_eq!(squares(|n| n * n, 9), (vec![0, 1, 4, 9], Err(9)));
    }

    #[test]
    #[should_panic]
    fn a_panic_does_not_leave_the_others_waiting() {
        let _ = squares(|n| if n == 7 { panic!("a fault") } else { n }, u32::MAX);
    }
}
