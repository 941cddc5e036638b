//! Works out what would undo a recent change, so that no repair does so without asking.

use std::collections::BTreeSet;

use testcraft_domain::{FileChange, Patch, Place, RepoPath, TestError};

use crate::codebase::{File, Project};
use crate::splice::{Splice, apply};
use crate::{Codebase, Revision, Suspect};

/// How many revisions that changed Python files count as recent.
const RECENT_REVISIONS: usize = 20;
/// This many of the latest revisions are suspected even if the failing tests ran none of their lines.
const ALWAYS_SUSPECTED_REVISIONS: usize = 2;

/// A recent change that may explain a failure. Either the change is a mistake, or the test is out of date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reversal {
    /// The commit, or `None` for work that is not committed.
    pub commit: Option<String>,
    /// The first changed line.
    pub place: Place,
    pub old: String,
    pub new: String,
    /// The patch that undoes the change.
    pub patch: Patch,
}

impl Reversal {
    fn new(revision: &Revision, hunk: &FileChange, line: u32, patch: Patch) -> Self {
        let (old, new) = (text_of(&hunk.before).into(), text_of(&hunk.after).into());
        Self { commit: revision.commit.clone(), place: Place { path: hunk.path.clone(), line }, old, new, patch }
    }
}

/// The reversals of each recent change, newest first. For each, the first undoes only the lines that the failing tests
/// ran. The next undoes all of it, which also finds a change with an effect elsewhere, such as a new decorator.
pub fn reversals(suspects: &[Suspect], code: &Codebase) -> Vec<Reversal> {
    let (project, ran) = (Project::new(code), BTreeSet::from_iter(suspects.iter().map(|suspect| &suspect.place)));
    let files = BTreeSet::from_iter(ran.iter().map(|place| &place.path).filter(|path| !code.is_test_side(path)));
    let mut found = Vec::new();
    for (age, revision) in code.history.iter().take(RECENT_REVISIONS).enumerate() {
        let narrow = reversal_of(revision, &project, &|place| ran.contains(place));
        let is_suspected = narrow.is_some() || age < ALWAYS_SUSPECTED_REVISIONS;
        let whole = if is_suspected { reversal_of(revision, &project, &|_| true) } else { None };
        found.extend(narrow.into_iter().chain(whole).chain(rewound(age, &files, code)));
    }
    found.dedup_by(|a, b| a.patch == b.patch);
    found
}

/// The files as they were before a commit whose hunks cannot be taken back alone, since they only deleted lines or
/// have been edited since.
fn rewound(age: usize, files: &BTreeSet<&RepoPath>, code: &Codebase) -> Option<Reversal> {
    let revision = code.history.get(age)?;
    let is_gone = |hunk: &FileChange| {
        let new = text_of(&hunk.after).trim();
        let is_there = code.files.get(&hunk.path).is_some_and(|text| text.replace("\r\n", "\n").contains(new));
        files.contains(&hunk.path) && !text_of(&hunk.before).trim().is_empty() && (new.is_empty() || !is_there)
    };
    let (hunk, span) = revision.changes.iter().zip(&revision.spans).find(|(hunk, _)| is_gone(hunk))?;
    let rewind = |path: &&RepoPath| {
        let now = code.files.get(*path)?;
        let then = code.history[..=age].iter().try_fold(now.clone(), |text, later| without(later, path, &text))?;
        code.change(path, then)
    };
    let changes = Vec::from_iter(files.iter().filter_map(rewind));
    let rewinds_hunk = changes.iter().any(|change| change.path == hunk.path);
    rewinds_hunk.then(|| Reversal::new(revision, hunk, span.start as u32 + 1, Patch { changes }))
}

/// The text before `revision`. It is `None` if the text is not what the revision left, or if the revision is not
/// committed and so may itself be the mistake.
fn without(revision: &Revision, path: &RepoPath, text: &str) -> Option<String> {
    let mut hunks =
        revision.changes.iter().zip(&revision.spans).filter(|(hunk, _)| hunk.path == *path).rev().peekable();
    if hunks.peek().is_none() {
        return Some(text.to_owned());
    }
    let mut lines = Vec::from_iter(text.lines());
    for (hunk, span) in hunks {
        if revision.commit.is_none() || lines.get(span.clone())?.join("\n") != text_of(&hunk.after) {
            return None;
        }
        // A side of one empty line reads as no line at all.
        let old = text_of(&hunk.before);
        lines.splice(span.clone(), old.split('\n').filter(|_| !old.is_empty() || span.is_empty()));
    }
    Some(lines.join("\n") + "\n")
}

/// Takes back the revision's hunks that are still in the source, and have a line that `is_wanted`.
fn reversal_of(revision: &Revision, project: &Project, is_wanted: &dyn Fn(&Place) -> bool) -> Option<Reversal> {
    let (mut undone, mut changes) = (Vec::new(), Vec::new());
    for path in BTreeSet::from_iter(revision.changes.iter().map(|hunk| &hunk.path)) {
        let Some((saved, file)) = project.code.files.get(path).zip(project.file(path)) else { continue };
        let (place, mut splices) = (|line: u32| Place { path: path.clone(), line }, Vec::new());
        for hunk in revision.changes.iter().filter(|hunk| hunk.path == *path && !file.is_test_side) {
            let (old, new) = (text_of(&hunk.before), text_of(&hunk.after));
            for (start, line) in occurrences(new, file) {
                let mut lines = (line..).take(new.lines().count());
                if lines.any(|line| is_wanted(&place(line))) && is_on_purpose(revision, file, line) {
                    let end = (start + new.len() + usize::from(old.is_empty())).min(file.tree.text.len());
                    splices.push(Splice::new(start..end, old));
                    undone.push((hunk, line));
                }
            }
        }
        changes.extend(project.code.change(path, apply(saved, &splices)));
    }
    // An import only serves the change that is worth showing.
    let (hunk, line) = undone.into_iter().min_by_key(|(hunk, _)| text_of(&hunk.after).contains("import "))?;
    Some(Reversal::new(revision, hunk, line, Patch { changes }))
}

/// The recent change to the source that the patch undoes, wholly or in one line.
pub fn reversal_in(patch: &Patch, code: &Codebase) -> Option<Reversal> {
    let project = Project::new(code);
    patch.changes.iter().filter(|change| !code.is_test_side(&change.path)).find_map(|change| {
        let (file, patched) = (project.file(&change.path)?, Difference::of(change));
        let pairs = text_of(&change.before).lines().zip(text_of(&change.after).lines());
        let line = pairs.take_while(|(before, after)| before == after).count() as u32 + 1;
        let mut revisions =
            code.history.iter().take(RECENT_REVISIONS).filter(|revision| is_on_purpose(revision, file, line));
        revisions.find_map(|revision| {
            let mut hunks = revision.changes.iter().filter(|hunk| hunk.path == change.path);
            let hunk = hunks.find(|hunk| patched.undoes(&Difference::of(hunk)))?;
            Some(Reversal::new(revision, hunk, line, patch.clone()))
        })
    })
}

/// Whether the source crashed, as opposed to giving another result or raising an error of its own.
pub fn is_unintended_error(error: &TestError, code: &Codebase) -> bool {
    let project = Project::new(code);
    let statement = error.details.frames.last().and_then(|frame| project.statement(frame));
    statement.is_some_and(|(file, node)| !file.is_test_side && !node.is_any(&["raise_statement", "assert_statement"]))
}

/// The lines that a change removes and adds, without their white space.
struct Difference {
    removed: Vec<String>,
    added: Vec<String>,
}

impl Difference {
    fn of(change: &FileChange) -> Self {
        let lines = |text| text_of(text).lines().map(|line| line.split_whitespace().collect::<String>());
        let (mut removed, mut added) = (Vec::from_iter(lines(&change.before)), Vec::new());
        for line in lines(&change.after) {
            match removed.iter().position(|other| *other == line) {
                Some(index) => _ = removed.remove(index),
                None => added.push(line),
            }
        }
        [&mut removed, &mut added].into_iter().for_each(|lines| lines.retain(|line| !line.is_empty()));
        Self { removed, added }
    }

    /// Whether this change swaps a line back, restores what `earlier` only removed, or removes all that it added.
    fn undoes(&self, earlier: &Self) -> bool {
        let restores = self.added.iter().any(|line| earlier.removed.contains(line));
        let takes_away = self.removed.iter().any(|line| earlier.added.contains(line));
        let takes_all = earlier.added.iter().all(|line| line.starts_with('#') || self.removed.contains(line));
        restores && (takes_away || earlier.added.is_empty()) || takes_away && takes_all && self.added.is_empty()
    }
}

fn text_of(side: &Option<String>) -> &str {
    side.as_deref().unwrap_or_default()
}

/// The offset and the number of each line at which the file has these whole lines.
fn occurrences<'a>(lines: &'a str, file: &'a File) -> impl Iterator<Item = (usize, u32)> {
    let text = &file.tree.text;
    let starts = text.match_indices(lines).map(|(start, _)| start).take_while(|_| !lines.trim().is_empty());
    let is_whole = move |start: &usize| {
        (*start == 0 || text[..*start].ends_with('\n'))
            && text[start + lines.len()..].chars().next().is_none_or(|c| c == '\n')
    };
    starts.filter(is_whole).map(|start| (start, text[..start].matches('\n').count() as u32 + 1))
}

/// Whether a change is deliberate. A commit is. Uncommitted work is only if the function's comments or docstring
/// changed with it.
fn is_on_purpose(revision: &Revision, file: &File, line: u32) -> bool {
    let is_explained = || {
        let scope = file.tree.statement_at(line)?.scope();
        let prose = Vec::from_iter(scope.walk().filter(|node| node.is("comment") || node.is_docstring()));
        let prose = Vec::from_iter(prose.iter().flat_map(|node| node.text().lines()).map(str::trim));
        let is_new_in = |hunk: &FileChange, words: &str| {
            text_of(&hunk.after).contains(words) && !text_of(&hunk.before).contains(words)
        };
        let mut hunks = revision.changes.iter().filter(|hunk| hunk.path == file.path);
        Some(hunks.any(|hunk| prose.iter().any(|words| is_new_in(hunk, words))))
    };
    revision.commit.is_some() || is_explained() == Some(true)
}
