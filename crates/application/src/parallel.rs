//! Work on several threads. A panic in one of them is the caller's.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ScopedJoinHandle};

use crate::Error;

/// Does `here` on this thread, and meanwhile `beside` on another.
pub fn both<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let other = scope.spawn(beside);
        (here(), joined(other))
    })
}

/// Does each job on a thread of its own, and keeps their order.
pub fn all<R: Send>(jobs: impl Iterator<Item = impl FnOnce() -> R + Send>) -> Vec<R> {
    thread::scope(|scope| Vec::from_iter(jobs.map(|job| scope.spawn(job))).into_iter().map(joined).collect())
}

fn joined<R>(thread: ScopedJoinHandle<R>) -> R {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, Into::into)
}

/// Does `work` on each item, on up to `lanes` threads, and keeps the items' order. Each thread has a
/// state of its own. After an error no further item is started.
pub(crate) fn map_with<T: Sync, S: Default, R: Send>(
    items: &[T],
    lanes: usize,
    work: impl Fn(&mut S, &T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let next = AtomicUsize::new(0);
    let lane = || {
        let (mut state, mut done) = (S::default(), Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = work(&mut state, item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut done: Vec<_> = all((0..lanes.clamp(1, items.len().max(1))).map(|_| lane)).into_iter().flatten().collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    lanes: usize,
    work: impl Fn(&T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    map_with(items, lanes, |(): &mut (), item| work(item))
}
