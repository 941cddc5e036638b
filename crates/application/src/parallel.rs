use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Error;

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
    let mut done: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..lanes.clamp(1, items.len().max(1))).map(|_| scope.spawn(lane)).collect();
        threads.into_iter().flat_map(|t| t.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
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
