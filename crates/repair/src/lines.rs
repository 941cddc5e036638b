//! Follows lines through patches, and tells which of them the tests run.

use similar::{DiffOp, TextDiff};
use testcraft_domain::{ErrorDetails, FileChange, Patch, Place, RepoPath, TestError};

use crate::Codebase;
use crate::codebase::Project;
use crate::python::IMPORTS;
use crate::syntax::Node;

fn operations(before: &str, after: &str) -> Vec<DiffOp> {
    TextDiff::from_lines(before, after).ops().to_vec()
}

fn operations_of(change: &FileChange) -> Vec<DiffOp> {
    operations(change.before.as_deref().unwrap_or_default(), change.after.as_deref().unwrap_or_default())
}

/// Where a line is after a change. A line that was replaced keeps its place within the lines that replace it.
fn moved(line: u32, operations: &[DiffOp]) -> u32 {
    let index = (line as usize).saturating_sub(1);
    let Some(operation) = operations.iter().find(|operation| operation.old_range().contains(&index)) else {
        return line;
    };
    let (old, new) = (operation.old_range(), operation.new_range());
    (new.start + (index - old.start).min(new.len().saturating_sub(1)) + 1) as u32
}

/// Moves the frames of the errors to where their lines are after the patch.
pub fn follow_patch<'a>(errors: impl Iterator<Item = &'a mut TestError>, patch: &Patch) {
    let changes = Vec::from_iter(patch.changes.iter().map(|change| (&change.path, operations_of(change))));
    for error in errors {
        let mut next: Option<&mut ErrorDetails> = Some(&mut error.details);
        while let Some(details) = next {
            for frame in &mut details.frames {
                let change = changes.iter().find(|(path, _)| **path == frame.path);
                frame.line = change.map_or(frame.line, |(_, operations)| moved(frame.line, operations));
            }
            next = details.cause.as_deref_mut();
        }
    }
}

/// The statements of the source that an earlier patch wrote and that no test `ran`, at their places in `code`.
pub fn untested_places(patch: &Patch, code: &Codebase, ran: &dyn Fn(&Place) -> bool) -> Vec<Place> {
    let (project, mut places) = (Project::new(code), Vec::new());
    for change in &patch.changes {
        let Some(file) = project.file(&change.path).filter(|file| !file.is_test_side) else { continue };
        let since = operations(change.after.as_deref().unwrap_or_default(), &code.files[&change.path]);
        let written = operations_of(change).into_iter().filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
        let lines = written.flat_map(|operation| operation.new_range()).map(|index| moved(index as u32 + 1, &since));
        let statements = lines.filter_map(|line| file.tree.statement_at(line));
        let untested = statements.filter(|statement| {
            !statement.is_any(&IMPORTS) && !statement.is_docstring() && !statement.has_run(&file.path, ran)
        });
        places.extend(untested.map(|statement| Place { path: file.path.clone(), line: statement.line() }));
    }
    places.dedup();
    places
}

impl Node<'_> {
    /// Whether a test ran its statement. Python reports only some lines of a long one.
    pub(crate) fn has_run(self, path: &RepoPath, ran: &dyn Fn(&Place) -> bool) -> bool {
        let statement = self.statement();
        (statement.line()..=statement.last_line()).any(|line| ran(&Place { path: path.clone(), line }))
    }
}
