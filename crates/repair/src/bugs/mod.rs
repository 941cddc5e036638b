//! Searches for a small edit that repairs a bug.
//!
//! `rank` orders the source's lines by suspicion. The other modules offer edits of each suspected statement, each with
//! a prior likelihood. The edits are sorted by that likelihood, weighted by the suspicion of their line.

mod calls;
mod choice;
mod expressions;
mod flaws;
mod guards;
mod rank;
mod results;
mod site;
mod statements;
mod strings;

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use testcraft_domain::{FileChange, Patch, RepoPath, TestError};

pub use self::choice::doubts;
pub use self::flaws::flaw_of;
pub use self::rank::{Spectrum, Suspect, loop_lines, rank_lines};
pub use self::results::result_of;
use self::site::{EditSite, FailureHints, Offer};
use crate::codebase::{File, Project};
use crate::expectations::shown;
use crate::splice::Splice;
use crate::symptom::{Missing, missing};
use crate::syntax::Node;
use crate::{Codebase, Repair, RepairKind};

/// Collecting stops at this many candidates for each edit that is asked for, since later statements would rank too low.
const CANDIDATES_PER_EDIT: usize = 8;
/// An explanation would cut a longer expression short, and might cut off the edit.
const MAX_SHOWN_LENGTH: usize = 45;

/// One small change to a source file that may repair a bug.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub path: RepoPath,
    /// The bytes to replace, in the file as it is saved.
    pub range: Range<usize>,
    pub text: String,
    pub explanation: String,
    pub kind: EditKind,
    /// The suspected line that it is for.
    pub line: u32,
    /// Passing tests run that line.
    pub is_tested: bool,
}

/// What an edit does, which says how much evidence it needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum EditKind {
    /// Corrects a usual mistake, such as a boundary, an operator or a missing conversion.
    #[default]
    Usual,
    /// Adds a check that leaves early.
    Guard {
        condition: String,
        exit: String,
    },
    /// Turns a condition into its opposite.
    Negation,
    Removal,
    /// Puts something unrelated in the place of a name, a constant or a statement.
    Substitution,
}

impl Edit {
    /// The edit as a repair, or `None` if it does not fit the file.
    pub fn repair(&self, code: &Codebase) -> Option<Repair> {
        let before = code.files.get(&self.path).filter(|_| self.range.start <= self.range.end)?;
        let after = [before.get(..self.range.start)?, &self.text, before.get(self.range.end..)?].concat();
        let change = FileChange { path: self.path.clone(), before: Some(before.clone()), after: Some(after) };
        Some(Repair::new(RepairKind::Bug, &self.explanation, Patch { changes: vec![change] }))
    }
}

/// At most `limit` edits of the suspected lines, likeliest first. None of them holds a value taken from a test.
pub fn small_edits(suspects: &[Suspect], errors: &[&TestError], code: &Codebase, limit: usize) -> Vec<Edit> {
    let project = Project::new(code);
    if errors.iter().filter_map(|error| missing(&error.details)).any(|missing| is_gone(&missing, &project)) {
        return Vec::new();
    }
    let hints = FailureHints::new(errors, &project);
    let (mut visited, mut scored) = (BTreeSet::new(), Vec::<(Offer, &Suspect, &File, Node)>::new());
    let statements = suspects.iter().flat_map(|suspect| {
        let file = project.file(&suspect.place.path).filter(|file| !file.is_test_side);
        let innermost =
            file.and_then(|file| file.tree.statement_at(suspect.place.line)).filter(|node| !node.is_docstring());
        // `if a: b` is two statements on one line.
        let outer = innermost
            .into_iter()
            .flat_map(Node::ancestors)
            .filter(|node| node.is_statement() && node.line() == suspect.place.line);
        outer
            .chain(innermost)
            .filter_map(move |statement| Some((suspect, file?, statement.field("definition").unwrap_or(statement))))
    });
    for (suspect, file, statement) in statements {
        if scored.len() / CANDIDATES_PER_EDIT < limit && visited.insert((&file.path, statement.start())) {
            let mut site = EditSite::new(file, statement, &hints, &project);
            for node in statement.header().filter(|node| node.inside("type").is_none()) {
                expressions::offer(&mut site, node);
                calls::offer(&mut site, node);
                strings::offer(&mut site, node);
            }
            statements::offer(&mut site);
            guards::offer(&mut site);
            site.offers.retain(|offer| !is_vacuous(statement, &offer.splice));
            // A long table has an edit for each cell, and must not crowd out the rest.
            let crowding = (site.offers.len() as f64 / 300.0).max(1.0).sqrt();
            let weight = suspect.score.powi(2) / (1.0 + visited.len() as f64 / 40.0) / crowding;
            scored.extend(
                site.offers
                    .into_iter()
                    .map(|offer| (Offer { prior: offer.prior * weight, ..offer }, suspect, file, statement)),
            );
        }
    }
    scored.sort_by(|a, b| b.0.prior.total_cmp(&a.0.prior));
    let mut seen = HashSet::new();
    let distinct = scored
        .into_iter()
        .filter(|(offer, _, file, _)| outcome(file, &offer.splice).is_some_and(|key| seen.insert(key)));
    let edit = |(Offer { splice, kind, .. }, suspect, file, statement): (Offer, &Suspect, &File, Node)| {
        let Splice { range, text, .. } = splice.as_saved(code.files.get(&file.path)?);
        let (explanation, line) = (explain(file, statement, &splice), suspect.place.line);
        Some(Edit { path: file.path.clone(), range, text, explanation, kind, line, is_tested: suspect.is_tested })
    };
    distinct.filter_map(edit).take(limit).collect()
}

/// Whether the error is about something that was removed or moved. A small edit could then only delete its use.
fn is_gone(missing: &Missing, project: &Project) -> bool {
    const PLAIN: &str = "NoneType bool int float str bytes list tuple dict set generator function Decimal";
    match missing {
        Missing::Module(_) | Missing::Name { .. } | Missing::Fixture(_) => true,
        Missing::Member { owner, .. } => {
            PLAIN.split(' ').all(|plain| plain != owner) && project.definitions("class_definition", owner).is_empty()
        }
        Missing::Keyword { .. } | Missing::Variable(_) => false,
    }
}

/// `a in a` or `a = a` switches a statement off, and repairs nothing.
fn is_vacuous(statement: Node, splice: &Splice) -> bool {
    let replaced = statement.header().filter(|node| node.range() == splice.range);
    replaced.filter_map(|node| Some((node, node.parent()?))).any(|(node, whole)| {
        whole.is_any(&["comparison_operator", "boolean_operator", "assignment"])
            && whole.children().any(|other| other != node && other.text() == splice.text)
    })
}

/// A key that is equal for any two splices that give the same text, or `None` if the splice changes nothing.
fn outcome<'a>(file: &'a File, splice: &Splice) -> Option<(&'a RepoPath, usize, usize, Vec<u8>)> {
    let text = file.tree.text.as_bytes();
    // Some of what follows is taken in, since an insertion can be made at either end of a repeated stretch.
    let end = text.len().min(splice.range.end + 2 * splice.text.len() + splice.range.len());
    let (old, new) =
        (text.get(splice.range.start..end)?, [splice.text.as_bytes(), text.get(splice.range.end..end)?].concat());
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    (old != new)
        .then(|| (&file.path, splice.range.start + head, old.len() - head - tail, new[head..new.len() - tail].to_vec()))
}

fn explain(file: &File, statement: Node, splice: &Splice) -> String {
    let text = &file.tree.text;
    let line = text[..splice.range.start].matches('\n').count() + 1;
    // An operator or a part of a string says little without the expression around it.
    let around = statement.header().filter(|node| node.start() <= splice.range.start && splice.range.end <= node.end());
    let whole = around
        .filter(|node| {
            node.children().next().is_some()
                && node.line() == node.last_line()
                && node.text().len() <= MAX_SHOWN_LENGTH
                && !node.is_any(&["string_content", "argument_list"])
        })
        .last();
    let range = whole.filter(|_| !splice.text.contains('\n')).map_or(splice.range.clone(), Node::range);
    let new = [&text[range.start..splice.range.start], &splice.text, &text[splice.range.end..range.end]].concat();
    let is_only_moved = text[range.clone()].split_whitespace().eq(new.split_whitespace());
    let what = match (shown(&text[range]), shown(&new)) {
        (old, new) if old.is_empty() => format!("add `{new}`"),
        (old, new) if new.is_empty() => format!("remove `{old}`"),
        (old, _) if is_only_moved => format!("`{old}` moves to another block"),
        (old, new) if old == new => format!("the end of `{old}` changes"),
        (old, new) => format!("`{old}` becomes `{new}`"),
    };
    format!("{}:{line}: {what}", file.path)
}
