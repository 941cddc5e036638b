//! Work on several threads. A panic in one of them is the caller's.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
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

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, Into::into)
}

/// Does `work` on each item, on up to `threads` threads, and keeps the items' order. Each thread has a
/// state of its own. After an error no further item is started.
pub fn map_with<T: Sync, S: Default, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&mut S, &T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let next = AtomicUsize::new(0);
    let worker = || {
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
    let mut done: Vec<_> =
        all((0..threads.clamp(1, items.len().max(1))).map(|_| worker)).into_iter().flatten().collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Does `work` on each item, on up to `threads` threads, and keeps the items' order.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    map_with(items, threads, |(): &mut (), item| work(item))
}

/// Like [`map`], for runs of one project in one folder. Runs that load it at the same moment can collide, as when each
/// creates the same database. So a run that has not started, where another has, is repeated alone.
pub fn map_runs<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    run: impl Fn(&T) -> Result<R, Error> + Sync,
    has_started: impl Fn(&R) -> bool,
) -> Result<Vec<R>, Error> {
    let first = map(items, threads, &run)?;
    let may_have_collided = threads > 1 && first.iter().any(&has_started);
    let settled = |(item, result)| if may_have_collided && !has_started(&result) { run(item) } else { Ok(result) };
    items.iter().zip(first).map(settled).collect()
}

thread_local! {
    /// The pool from which this thread holds a core, if it does.
    static HELD: RefCell<Option<Cores>> = const { RefCell::new(None) };
}

/// A pool of cores that more threads than cores take turns on.
#[derive(Clone)]
pub(crate) struct Cores(Arc<(Mutex<usize>, Condvar)>);

/// A thread's hold on one core. Dropping it gives the core back.
pub(crate) struct Core(());

impl Cores {
    pub(crate) fn new(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count.max(1)), Condvar::new())))
    }

    /// Waits until a core is free.
    pub(crate) fn take(&self) -> Core {
        let (free, freed) = &*self.0;
        let free = free.lock().unwrap_or_else(PoisonError::into_inner);
        *freed.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        HELD.set(Some(self.clone()));
        Core(())
    }

    fn give_back() -> Option<Self> {
        let pool = HELD.take()?;
        *pool.0.0.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        pool.0.1.notify_one();
        Some(pool)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        Cores::give_back();
    }
}

/// Lends this thread's core, if it holds one, to another thread for as long as `wait` takes.
pub(crate) fn while_idle<R>(wait: impl FnOnce() -> R) -> R {
    let (pool, result) = (Cores::give_back(), wait());
    // The first hold is still in scope, and gives this core back in the end.
    std::mem::forget(pool.map(|pool| pool.take()));
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each item is the number of times that its run fails to start. Returns how often each was run.
    fn attempts(failures: &[usize], threads: usize) -> Vec<usize> {
        let items = Vec::from_iter(failures.iter().map(|failures| (*failures, AtomicUsize::new(0))));
        let run = |(failures, runs): &(usize, AtomicUsize)| Ok(runs.fetch_add(1, Ordering::Relaxed) >= *failures);
        map_runs(&items, threads, run, |has_started| *has_started).unwrap();
        items.into_iter().map(|(_, runs)| runs.into_inner()).collect()
    }

    #[test]
    fn only_a_run_that_may_have_collided_is_repeated_and_only_once() {
        assert_eq!(attempts(&[1, 0, 9], 2), [2, 1, 2]);
        assert_eq!(attempts(&[1, 0], 1), [1, 1]);
        assert_eq!(attempts(&[1, 1], 2), [1, 1]);
    }
}
