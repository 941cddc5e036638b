//! Sets flaky tests apart, and groups the other failures by cause.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_application::{Condition, Error, RunRequest};
use testcraft_domain::{Frame, Phase, TestError, TestId};
use testcraft_repair::cause_of;

use super::pollution;
use super::suite::{CRASH, HANG, Snapshot, Suite, only};

const HASH_SEEDS: [u32; 2] = [1, 2];
const QUICK: Duration = Duration::from_secs(3);

/// A group of failures that have the same cause.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) cause: String,
    /// Only the group of a repair at untested places has no errors.
    pub(super) errors: Vec<TestError>,
}

/// The failing tests whose result does not depend on the code alone.
#[derive(Default)]
pub(super) struct UnstableTests {
    /// Tests that failed and then passed, with nothing changed.
    pub(super) flaky: BTreeSet<TestId>,
    /// Tests that fail in every run of the whole suite and pass apart from it, each with the test that causes that.
    pub(super) polluted: BTreeMap<TestId, Option<TestId>>,
}

/// Runs the failing tests again in fresh processes, to find the unstable ones. The search for the tests that make
/// others fail ends at `deadline`.
pub(super) fn rerun(
    suite: &Suite,
    first: &Snapshot,
    failures: &[&TestError],
    deadline: Instant,
) -> Result<UnstableTests, Error> {
    let is_worth_it = |error: &&&TestError| error.is_of_one_test() && ![HANG, CRASH].contains(&&*error.details.name);
    let failing: BTreeSet<TestId> = failures.iter().filter(is_worth_it).map(|error| error.id.clone()).collect();
    let request = only(failures.iter().map(|error| &error.id).filter(|id| failing.contains(id)));
    for hash_seed in HASH_SEEDS.into_iter().filter(|_| !failing.is_empty()) {
        let condition = Condition { hash_seed, ..Condition::default() };
        let apart = suite.run(RunRequest { condition, ..request.clone() })?;
        if apart.passing().next().is_some() {
            let whole = suite.run(RunRequest { condition, ..RunRequest::default() })?;
            let unstable = failing.into_iter().filter(|id| apart.passes(id) || whole.passes(id));
            let (flaky, victims): (BTreeSet<_>, BTreeSet<_>) = unstable.partition(|id| whole.passes(id));
            return Ok(UnstableTests { flaky, polluted: pollution::polluters(suite, first, victims, deadline)? });
        }
        if apart.time > QUICK {
            break;
        }
    }
    Ok(UnstableTests::default())
}

/// Groups failures by cause. Groups that keep tests from running come first, then the largest.
pub(super) fn grouped<'a>(errors: impl Iterator<Item = &'a TestError>) -> Vec<Group> {
    let mut by_cause: BTreeMap<String, Vec<TestError>> = BTreeMap::new();
    errors.for_each(|error| by_cause.entry(cause_of(error)).or_default().push(error.clone()));
    let mut groups: Vec<Group> = by_cause.into_iter().map(|(cause, errors)| Group { cause, errors }).collect();
    groups.sort_by_key(|group| (group.is_of_tests(), usize::MAX - group.errors.len()));
    groups
}

/// Returns a signature of the failure that does not change when its lines move.
pub(super) fn signature_of(error: &TestError) -> String {
    let mut unplaced = error.clone();
    unplaced.details.frames.iter_mut().for_each(|frame| frame.line = 0);
    let function = error.details.frames.last().map_or("", |Frame { function, .. }| function);
    format!("{} in {function}: {}", error.id, cause_of(&unplaced))
}

impl UnstableTests {
    pub(super) fn is_flaky(&self, id: &TestId) -> bool {
        self.flaky.contains(id)
    }

    /// Whether any of the group's tests fails only after another.
    pub(super) fn pollutes(&self, group: &Group) -> bool {
        group.errors.iter().any(|error| self.polluted.contains_key(&error.id))
    }
}

impl Group {
    /// The failures of several groups as one.
    pub(super) fn joined(groups: &[Self]) -> Self {
        let cause = Vec::from_iter(groups.iter().map(|group| group.cause.as_str())).join("; ");
        Self { cause, errors: groups.iter().flat_map(|group| group.errors.clone()).collect() }
    }

    pub(super) fn first(&self) -> &TestError {
        &self.errors[0]
    }

    pub(super) fn signature(&self) -> String {
        signature_of(self.first())
    }

    pub(super) fn borrowed(&self) -> Vec<&TestError> {
        self.errors.iter().collect()
    }

    pub(super) fn tests(&self) -> BTreeSet<&TestId> {
        self.errors.iter().map(|error| &error.id).collect()
    }

    /// Whether every failure is that of a single test, rather than of a file that cannot be imported.
    pub(super) fn is_of_tests(&self) -> bool {
        self.errors.iter().all(TestError::is_of_one_test)
    }

    pub(super) fn is_cleared_in(&self, run: &Snapshot) -> bool {
        let tests = self.tests();
        run.errors.iter().all(|error| error.phase != Phase::Startup && !tests.contains(&error.id))
    }
}
