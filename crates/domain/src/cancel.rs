use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Asks a run to stop. Whatever waits on a process looks at it.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    requests: Arc<AtomicUsize>,
    leader: Option<Leader>,
}

/// Somebody else's requests, and how many of them have been withdrawn here.
#[derive(Clone, Debug)]
struct Leader {
    requests: Arc<AtomicUsize>,
    withdrawn: Arc<AtomicUsize>,
}

impl Cancel {
    /// One that obeys this one's `request`, and whose withdrawal leaves this one as it is.
    pub fn follower(&self) -> Self {
        Self { leader: Some(Leader { requests: self.requests.clone(), withdrawn: Arc::default() }), ..Self::default() }
    }

    pub fn is_requested(&self) -> bool {
        let is_open = |leader: &Leader| leader.requests.load(Relaxed) > leader.withdrawn.load(Relaxed);
        self.flag.load(Relaxed) || self.leader.as_ref().is_some_and(is_open)
    }

    pub fn request(&self) {
        self.flag.store(true, Relaxed);
        self.requests.fetch_add(1, Relaxed);
    }

    /// Lets the clearing up run, until somebody asks again.
    pub fn withdraw(&self) {
        self.flag.store(false, Relaxed);
        self.leader.iter().for_each(|leader| leader.withdrawn.store(leader.requests.load(Relaxed), Relaxed));
    }

    /// The flag itself, for a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_runs_clearing_up_does_not_revive_another() {
        let shared = Cancel::default();
        let [one, other] = [shared.follower(), shared.follower()];
        shared.request();
        one.withdraw();
        assert_eq!([&one, &other, &shared].map(Cancel::is_requested), [false, true, true]);
        shared.request();
        assert!(one.is_requested());
    }
}
