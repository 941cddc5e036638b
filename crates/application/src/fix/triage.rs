//! Sets flaky tests apart, and groups the other failures by cause.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use testcraft_domain::{Frame, Phase, TestError, TestId};
use testcraft_repair::cause_of;

use super::suite::{CRASH, HANG, Snapshot, Suite, files_of};
use crate::{Condition, Error, RunRequest};

const HASH_SEEDS: [u32; 2] = [1, 2];
const QUICK: Duration = Duration::from_secs(3);

/// Failures with one cause.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) cause: String,
    /// Never empty.
    pub(super) errors: Vec<TestError>,
}

#[derive(Default)]
pub(super) struct Unsteady {
    /// They failed, and then passed, with nothing changed.
    pub(super) flaky: BTreeSet<TestId>,
    /// They fail in the suite, and pass without the tests that pass.
    pub(super) polluted: BTreeSet<TestId>,
}

/// Runs the failing tests again, in fresh processes.
pub(super) fn rerun(suite: &Suite, failures: &[&TestError]) -> Result<Unsteady, Error> {
    let is_worth_it = |error: &&&TestError| error.is_of_one_test() && ![HANG, CRASH].contains(&&*error.details.name);
    let failing: BTreeSet<TestId> = failures.iter().filter(is_worth_it).map(|error| error.id.clone()).collect();
    let in_order = failures.iter().map(|error| error.id.clone()).filter(|id| failing.contains(id));
    let only = Some(in_order.collect::<Vec<_>>());
    for hash_seed in HASH_SEEDS.into_iter().filter(|_| !failing.is_empty()) {
        let condition = Condition { hash_seed, ..Condition::default() };
        let request = RunRequest { files: files_of(&failing), only: only.clone(), condition, ..RunRequest::default() };
        let apart = suite.run(request)?;
        if apart.passing().next().is_some() {
            let whole = suite.run(RunRequest { condition, ..RunRequest::default() })?;
            let unsteady = failing.into_iter().filter(|id| apart.passes(id) || whole.passes(id));
            let (flaky, polluted) = unsteady.partition(|id| whole.passes(id));
            return Ok(Unsteady { flaky, polluted });
        }
        if apart.time > QUICK {
            break;
        }
    }
    Ok(Unsteady::default())
}

/// What keeps most tests from running comes first.
pub(super) fn grouped<'a>(errors: impl Iterator<Item = &'a TestError>) -> Vec<Group> {
    let mut by_cause: BTreeMap<String, Vec<TestError>> = BTreeMap::new();
    errors.for_each(|error| by_cause.entry(cause_of(error)).or_default().push(error.clone()));
    let mut groups: Vec<Group> = by_cause.into_iter().map(|(cause, errors)| Group { cause, errors }).collect();
    groups.sort_by_key(|group| (group.is_of_tests(), usize::MAX - group.errors.len()));
    groups
}

/// The same for a failure that is still there after its lines have moved.
pub(super) fn sign_of(error: &TestError) -> String {
    let mut unplaced = error.clone();
    unplaced.details.frames.iter_mut().for_each(|frame| frame.line = 0);
    let function = error.details.frames.last().map_or("", |Frame { function, .. }| function);
    format!("{} in {function}: {}", error.id, cause_of(&unplaced))
}

impl Unsteady {
    pub(super) fn has(&self, id: &TestId) -> bool {
        self.flaky.contains(id) || self.polluted.contains(id)
    }
}

impl Group {
    pub(super) fn first(&self) -> &TestError {
        &self.errors[0]
    }

    pub(super) fn sign(&self) -> String {
        sign_of(self.first())
    }

    pub(super) fn borrowed(&self) -> Vec<&TestError> {
        self.errors.iter().collect()
    }

    pub(super) fn tests(&self) -> BTreeSet<&TestId> {
        self.errors.iter().map(|error| &error.id).collect()
    }

    /// As opposed to files that cannot be imported.
    pub(super) fn is_of_tests(&self) -> bool {
        self.errors.iter().all(TestError::is_of_one_test)
    }

    pub(super) fn is_cleared_in(&self, run: &Snapshot) -> bool {
        let tests = self.tests();
        run.errors.iter().all(|error| error.phase != Phase::Startup && !tests.contains(&error.id))
    }
}
