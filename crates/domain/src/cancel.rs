use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Asks a run to stop. Whatever waits on a process looks at it.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    /// Somebody else's flag, which counts until a request is withdrawn, and whether one has been.
    leader: Option<(Arc<AtomicBool>, Arc<AtomicBool>)>,
}

impl Cancel {
    /// One that obeys this one, and whose withdrawal leaves this one as it is.
    pub fn follower(&self) -> Self {
        Self { flag: Arc::default(), leader: Some((self.flag(), Arc::default())) }
    }

    pub fn is_requested(&self) -> bool {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        is_set(&self.flag)
            || self.leader.as_ref().is_some_and(|(flag, is_withdrawn)| is_set(flag) && !is_set(is_withdrawn))
    }

    pub fn request(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    /// Lets the clearing up run, until somebody asks again.
    pub fn withdraw(&self) {
        self.flag.store(false, Ordering::Relaxed);
        self.leader.iter().for_each(|(_, is_withdrawn)| is_withdrawn.store(true, Ordering::Relaxed));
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
    }
}
