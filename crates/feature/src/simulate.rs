//! Simulates a plan's edits on files in memory.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::text::decode_exact;
use testcraft_domain::{FileChange, Patch, RepoPath};

use super::{Plan, PlanProblem, PlanProblems, ProblemCause, Task};

/// Reads a file's bytes. It returns `None` if there is no such file, or why the path cannot be used.
pub type ReadFile<'a> = &'a dyn Fn(&RepoPath) -> Result<Option<Vec<u8>>, String>;

/// What one task's edits do to the files as the tasks before it leave them.
#[derive(Clone, Debug, PartialEq)]
pub struct SimulatedTask<'a> {
    pub task: &'a Task,
    pub patch: Patch,
    /// Deleted files that are not text, which a patch cannot hold.
    pub deleted_binaries: Vec<RepoPath>,
    /// Files that an earlier command is to make, so that their edits cannot be simulated yet.
    pub deferred: BTreeSet<RepoPath>,
}

/// Simulates every task in the order of running, or returns all that is wrong with the plan.
pub fn simulate_plan<'a>(plan: &'a Plan, read: ReadFile) -> Result<Vec<SimulatedTask<'a>>, PlanProblems> {
    let (mut written, mut promised) = (BTreeMap::<RepoPath, Option<String>>::new(), BTreeSet::new());
    let (mut simulated, mut problems) = (Vec::new(), Vec::new());
    for task in plan.ordered()? {
        let read = |path: &RepoPath| match written.get(path) {
            Some(text) => Ok(text.clone().map(String::into_bytes)),
            None => clash(path, &written).map_or_else(|| read(path), Err),
        };
        let edits = simulate_edits(task, &read, &promised, &mut problems);
        written.extend(edits.patch.changes.iter().map(|change| (change.path.clone(), change.after.clone())));
        written.extend(edits.deleted_binaries.iter().map(|path| (path.clone(), None)));
        promised.extend(task.commands.iter().flat_map(|command| &command.expected_files));
        simulated.push(edits);
    }
    PlanProblems(problems).or(simulated)
}

pub fn simulate_task<'a>(task: &'a Task, read: ReadFile) -> Result<SimulatedTask<'a>, PlanProblems> {
    let mut problems = Vec::new();
    let simulated = simulate_edits(task, read, &BTreeSet::new(), &mut problems);
    PlanProblems(problems).or(simulated)
}

fn simulate_edits<'a>(
    task: &'a Task,
    read: ReadFile,
    promised: &BTreeSet<&RepoPath>,
    problems: &mut Vec<PlanProblem>,
) -> SimulatedTask<'a> {
    let mut simulated =
        SimulatedTask { task, patch: Patch::default(), deleted_binaries: Vec::new(), deferred: BTreeSet::new() };
    let (mut seen, mut written) = (BTreeSet::new(), BTreeMap::new());
    for path in task.files.paths().filter(|path| seen.insert(*path)) {
        let found = clash(path, &written).map_or_else(|| read(path), Err);
        if let Err(cause) =
            found.map_err(ProblemCause::Other).and_then(|found| simulated.add(path, found, promised.contains(path)))
        {
            problems.push(PlanProblem::of(task, cause));
        }
        let change = simulated.patch.changes.last().filter(|change| change.path == *path);
        written.extend(change.map(|change| (path.clone(), change.after.as_ref().map(|_| String::new()))));
    }
    simulated
}

/// One path cannot be both a file and a folder.
fn clash(path: &RepoPath, written: &BTreeMap<RepoPath, Option<String>>) -> Option<String> {
    let is_file = |other: &RepoPath| written.get(other).is_some_and(Option::is_some);
    let longer =
        written.range(path..).map(|(other, _)| other).take_while(|other| other.as_str().starts_with(path.as_str()));
    let below = longer.filter(|other| other.is_within(path)).cloned();
    let other = path.parent().ancestors().chain(below).find(is_file)?;
    Some(format!("{path} and {other} cannot both be files"))
}

impl SimulatedTask<'_> {
    fn add(&mut self, path: &RepoPath, found: Option<Vec<u8>>, is_promised: bool) -> Result<(), ProblemCause> {
        let files = &self.task.files;
        let missing = |action| ProblemCause::MissingFile { path: path.clone(), action };
        let created: Vec<_> = files.create.iter().filter(|file| file.path == *path).collect();
        let edits: Vec<_> = files.modify.iter().filter(|edit| edit.path == *path).collect();
        let is_deleted = files.delete.contains(path);
        if found.is_none() && is_promised && (is_deleted || created.is_empty()) {
            self.deferred.insert(path.clone());
            return Ok(());
        }
        if is_deleted && found.is_none() {
            return Err(missing("deleted"));
        }
        if !created.is_empty() && (created.len() > 1 || is_promised && !is_deleted || found.is_some() && !is_deleted) {
            return Err(format!("{path} cannot be created, since it already exists").into());
        }
        let before = match found.map(decode_exact) {
            Some(None) if is_deleted => {
                self.deleted_binaries.push(path.clone());
                None
            }
            Some(None) => return Err(format!("{path} cannot be modified, since it is not UTF-8 text").into()),
            text => text.flatten(),
        };
        let mut after = created.first().map(|file| file.content.clone()).or(before.clone().filter(|_| !is_deleted));
        for edit in edits {
            let text = after.ok_or_else(|| missing("modified"))?;
            after = match edit.applied_to(&text) {
                // The command may yet put the anchor there.
                Err(_) if is_promised && created.is_empty() => {
                    self.deferred.insert(path.clone());
                    return Ok(());
                }
                edited => Some(edited?),
            };
        }
        if before != after {
            self.patch.changes.push(FileChange { path: path.clone(), before, after });
        }
        Ok(())
    }
}
