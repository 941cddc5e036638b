//! Works out which failures the user asked to fix.

use std::collections::BTreeSet;

use testcraft_application::{Error, Ports, ProjectIndex};
use testcraft_domain::{FixGoal, Phase, RepoPath, TestError, TestId};
use testcraft_parser::project::tested_members;

use super::Job;
use super::suite::Snapshot;

/// Returns the tests that fail in pytest's output or its JUnit XML. `name` identifies the log in error messages.
pub fn tests_in_log(ports: &Ports, name: &str, log: &str) -> Result<Vec<TestId>, Error> {
    let refusal = |reason: String| Error::BadFile { path: name.to_owned(), reason };
    let files = ports.workspace.files()?;
    let errors = testcraft_repair::read_log(log, &files).map_err(|error| refusal(error.to_string()))?;
    let is_here = |id: &TestId| id.0.is_empty() || files.iter().any(|file| file.is_within(&path_of(id)));
    let tests: BTreeSet<TestId> = errors.iter().map(scope_of).collect();
    match tests.first() {
        Some(unknown) if !tests.iter().any(is_here) => {
            Err(refusal(format!("its failures, such as {unknown}, are in no file of this project")))
        }
        _ => Ok(tests.into_iter().collect()),
    }
}

pub(super) fn path_of(id: &TestId) -> RepoPath {
    RepoPath::new(id.path()).unwrap_or_default()
}

/// Returns the id of the test, file or folder that a failure keeps from passing.
pub(super) fn scope_of(error: &TestError) -> TestId {
    let path = path_of(&error.id);
    match error.phase {
        Phase::Startup => TestId(String::new()),
        _ if path.name() == "conftest.py" => TestId(path.parent().as_str().to_owned()),
        _ => error.id.clone(),
    }
}

pub(super) fn wants(goal: &FixGoal, error: &TestError) -> bool {
    let scope = scope_of(error);
    goal.tests.iter().any(|named| scope.is_within(named) || named.is_within(&scope))
}

/// Returns the projects whose suites hold the goal's tests. A project with tests of its own covers those nested in it.
pub(super) fn members(ports: &Ports, goal: &FixGoal, index: &ProjectIndex) -> Vec<RepoPath> {
    let members: BTreeSet<&RepoPath> = index.map.modules.iter().map(|module| &module.member).collect();
    let tested = tested_members(ports, index);
    let of_path = |path: RepoPath| {
        let member = path.ancestors().find(|folder| members.contains(folder)).unwrap_or_default();
        let nested: Vec<RepoPath> = tested.iter().copied().filter(|other| other.is_within(&path)).cloned().collect();
        if tested.contains(&member) || nested.is_empty() { vec![member] } else { nested }
    };
    Vec::from_iter(goal.tests.iter().map(path_of).flat_map(of_path).collect::<BTreeSet<_>>())
}

/// Returns a note that names the nested projects in the goal whose tests pytest did not collect from `member`.
pub(super) fn passed_over(job: Job, goal: &FixGoal, member: &RepoPath, run: &Snapshot) -> Option<String> {
    let tested = tested_members(job.ports, job.index).into_iter();
    let is_passed_over = |other: &&RepoPath| {
        let id = TestId(other.to_string());
        *other != member
            && other.is_within(member)
            && goal.tests.iter().any(|test| id.is_within(test))
            && !run.accounts_for(&id)
    };
    let others: BTreeSet<&str> = tested.filter(is_passed_over).map(RepoPath::as_str).collect();
    let names = Vec::from_iter(others).join(", ");
    (!names.is_empty())
        .then(|| format!("pytest does not collect the tests of {names} from here; name a folder to repair those."))
}
