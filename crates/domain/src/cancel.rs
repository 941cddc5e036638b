//! The switch that stops a run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Asks a run to stop. Its clones share one state, which every long wait polls.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    requests: Arc<AtomicUsize>,
    leader: Option<Leader>,
}

/// The requests made to a parent switch, and how many of them this switch has withdrawn.
#[derive(Clone, Debug)]
struct Leader {
    requests: Arc<AtomicUsize>,
    withdrawn: Arc<AtomicUsize>,
}

impl Cancel {
    /// Makes a switch that obeys this one's `request`, but whose `withdraw` does not affect this one.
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

    /// Clears the request so that clean-up can run, until somebody asks again.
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
