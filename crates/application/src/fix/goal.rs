//! Which failures the user means.

use std::collections::BTreeSet;

use testcraft_domain::{FixGoal, Phase, RepoPath, TestError, TestId};

use super::suite::Snapshot;
use crate::survey::ProjectIndex;
use crate::test_files::tested_members;
use crate::{Error, Ports};

/// What fails in pytest's output or its JUnit XML. `name` is the log's, for messages.
pub fn tests_in_log(ports: &Ports, name: &str, log: &str) -> Result<Vec<TestId>, Error> {
    let refusal = |reason: String| Error::BadFile { path: name.to_owned(), reason };
    let files = ports.workspace.files()?;
    let errors = testcraft_repair::read_log(log, &files).map_err(|error| refusal(error.to_string()))?;
    let is_here = |id: &TestId| id.0.is_empty() || files.iter().any(|file| file.is_within(&path_of(id)));
    let tests: BTreeSet<TestId> = errors.iter().map(scope_of).collect();
    match tests.first() {
        Some(stranger) if !tests.iter().any(is_here) => {
            Err(refusal(format!("its failures, such as {stranger}, are in no file of this project")))
        }
        _ => Ok(tests.into_iter().collect()),
    }
}

pub(super) fn path_of(id: &TestId) -> RepoPath {
    RepoPath::new(id.path()).unwrap_or_default()
}

/// The tests that a failure keeps from passing.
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

/// The projects whose suites hold those tests. One with tests of its own stands for those nested in it.
pub(super) fn members(ports: &Ports, goal: &FixGoal, survey: &ProjectIndex) -> Vec<RepoPath> {
    let members: BTreeSet<&RepoPath> = survey.map.modules.iter().map(|module| &module.member).collect();
    let tested = tested_members(ports, survey);
    let of_path = |path: RepoPath| {
        let own = path.ancestors().find(|folder| members.contains(folder)).unwrap_or_default();
        let nested: Vec<RepoPath> = tested.iter().copied().filter(|other| other.is_within(&path)).cloned().collect();
        if tested.contains(&own) || nested.is_empty() { vec![own] } else { nested }
    };
    Vec::from_iter(goal.tests.iter().map(path_of).flat_map(of_path).collect::<BTreeSet<_>>())
}

/// Says which projects within the goal have suites that their parent's settings leave out.
pub(super) fn passed_over(
    ports: &Ports,
    goal: &FixGoal,
    survey: &ProjectIndex,
    member: &RepoPath,
    run: &Snapshot,
) -> Option<String> {
    let tested = tested_members(ports, survey).into_iter();
    let is_passed_over = |other: &&RepoPath| {
        let id = TestId(other.to_string());
        *other != member
            && other.is_within(member)
            && goal.tests.iter().any(|own| id.is_within(own))
            && !run.accounts_for(&id)
    };
    let others: BTreeSet<&str> = tested.filter(is_passed_over).map(RepoPath::as_str).collect();
    let names = Vec::from_iter(others).join(", ");
    (!names.is_empty())
        .then(|| format!("pytest does not collect the tests of {names} from here; name a folder to repair those."))
}
