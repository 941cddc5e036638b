//! Updates tests to what the code now does: expected values, messages, a mock's arguments, doctests, and calls that
//! lack a new argument.

mod arguments;
mod doctests;
mod messages;
mod mocks;
mod values;

use std::collections::BTreeMap;

use testcraft_domain::{NewValue, Patch, Place, RepoPath, TestError};

use crate::codebase::Project;
use crate::splice::{Splice, apply};
use crate::syntax::Node;
use crate::{Codebase, Repair, RepairKind, pattern};

/// The plugins that write their snapshots anew under `--snapshot-update`.
const SNAPSHOT_PLUGINS: [&str; 3] = ["syrupy", "pytest-snapshot", "snapshottest"];

/// A change to one expectation.
struct Update {
    value: NewValue,
    splices: Vec<Splice>,
}

impl Update {
    /// Replaces a node of a file with `new`.
    fn of(path: &RepoPath, old: Node, new: String) -> Self {
        let place = Place { path: path.clone(), line: old.line() };
        Self { value: NewValue { place, old: shown(old.text()), new: shown(&new) }, splices: vec![old.replace(new)] }
    }
}

/// The ways to update the failing tests, likeliest first.
pub fn new_expectations(errors: &[&TestError], code: &Codebase) -> Vec<Repair> {
    let project = Project::new(code);
    let updated = updated_expectations(errors, &project).map(|(repair, _)| repair);
    updated.into_iter().chain(arguments::repairs(errors, &project)).collect()
}

/// One repair for all the errors whose expectation can be written anew, with each old and new value.
pub(crate) fn updated_expectations(errors: &[&TestError], project: &Project) -> Option<(Repair, Vec<NewValue>)> {
    let finders = [doctests::update, mocks::update, values::update];
    let update = |error: &TestError| {
        messages::update(error, errors, project).or_else(|| finders.iter().find_map(|find| find(error, project)))
    };
    let updates = Vec::from_iter(errors.iter().filter_map(|error| Some((*error, update(error)?))));
    // A value that several tests share cannot suit those that disagree.
    let start =
        |update: &Update| (update.value.place.path.clone(), update.splices.first().map(|first| first.range.start));
    let is_agreed = |(_, update): &&(_, Update)| {
        updates.iter().all(|(_, other)| start(other) != start(update) || other.splices == update.splices)
    };
    let agreed = Vec::from_iter(updates.iter().filter(is_agreed));
    let mut by_file: BTreeMap<&RepoPath, Vec<Splice>> = BTreeMap::new();
    for (_, update) in &agreed {
        by_file.entry(&update.value.place.path).or_default().extend(update.splices.iter().cloned());
    }
    let code = project.code;
    let changes =
        by_file.into_iter().filter_map(|(path, splices)| code.change(path, apply(code.files.get(path)?, &splices)));
    let patch = Some(Patch { changes: changes.collect() }).filter(|patch| !patch.is_empty())?;
    let (error, Update { value: NewValue { old, new, .. }, .. }) = agreed.first()?;
    let test = error.id.0.split_once("::").map_or(error.id.0.as_str(), |(_, test)| test);
    let more = if agreed.len() > 1 { format!(" (and {} more)", agreed.len() - 1) } else { String::new() };
    let mut values = Vec::from_iter(agreed.iter().map(|(_, update)| update.value.clone()));
    values.dedup();
    Some((Repair::new(RepairKind::NewBehavior, format!("{test} expects {old}, gets {new}{more}"), patch), values))
}

/// Whether a test failed on a snapshot that an installed plugin keeps in a file.
pub fn is_about_a_snapshot(error: &TestError, code: &Codebase) -> bool {
    let project = Project::new(code);
    let statement = error.details.frames.last().and_then(|frame| project.test_statement(frame));
    let is_fixture = |node: Node| node.is_variable() && node.text().contains("snapshot");
    SNAPSHOT_PLUGINS.iter().any(|plugin| code.has_release(plugin))
        && error.details.name == "AssertionError"
        && statement.is_some_and(|statement| statement.header().any(is_fixture))
}

/// Shortens a value to one line, for a message.
pub(crate) fn shown(value: &str) -> String {
    let bare = pattern!(r#"^(?:decimal\.)?Decimal\(['"](.*)['"]\)$"#).replace(value, "$1");
    let line = bare.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() > 60 { line.chars().take(57).chain("...".chars()).collect() } else { line }
}
