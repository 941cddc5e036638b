//! The workers that stay up between the modules of an application, so that it is not started again for each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use testcraft_application::Condition;
use testcraft_domain::{LocalSettings, RepoPath};

/// Each holds a started application in memory.
const MAX_IDLE: usize = 12;

/// What a worker was started with. It can only serve a module that would start it the same way.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Start {
    pub(crate) copy: PathBuf,
    pub(crate) settings: LocalSettings,
    pub(crate) condition: Condition,
    /// Its folder decides which `conftest.py` files are loaded.
    pub(crate) placeholder: RepoPath,
}

/// The idle processes, the one that has waited longest first.
pub(crate) struct Residents<Process> {
    idle: Mutex<Vec<(Start, Process)>>,
    /// For each member that is an application, how long its first module took to start.
    cold_starts: Mutex<BTreeMap<RepoPath, Duration>>,
}

impl<Process> Residents<Process> {
    pub(crate) fn new() -> Self {
        Self { idle: Mutex::default(), cold_starts: Mutex::default() }
    }

    /// Notes that the member is an application, and gives the time that a fresh start of it takes.
    pub(crate) fn note_start(&self, member: &RepoPath, time: Duration) -> Duration {
        let mut known = self.cold_starts.lock().unwrap_or_else(PoisonError::into_inner);
        time.max(*known.entry(member.clone()).or_insert(time))
    }

    pub(crate) fn is_application(&self, member: &RepoPath) -> bool {
        self.cold_starts.lock().unwrap_or_else(PoisonError::into_inner).contains_key(member)
    }

    pub(crate) fn end_all(&self) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub(crate) fn take(&self, start: &Start) -> Option<Process> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.iter().position(|(known, _)| known == start).map(|place| idle.remove(place).1)
    }

    pub(crate) fn keep(&self, start: Start, process: Process) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push((start, process));
        if idle.len() > MAX_IDLE {
            idle.remove(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_serves_only_its_own_kind_of_start_and_the_oldest_gives_way() {
        let start = |number: usize| Start { copy: number.to_string().into(), ..Start::default() };
        let residents = Residents::new();
        (0..=MAX_IDLE).for_each(|number| residents.keep(start(number), number));
        assert_eq!([0, 1, 1].map(|number| residents.take(&start(number))), [None, Some(1), None]);
        assert_eq!(residents.take(&Start { settings: LocalSettings::Nothing, ..start(2) }), None);
    }
}
