//! Applies the tables' rewrites: where the failures prove one needed, and then where no test could.

use std::cell::Cell;
use std::collections::BTreeSet;

use testcraft_domain::{Place, RepoPath};

use super::table::{Dependence, Upgrade};
use super::{Failures, OTHER_OBJECTS, TABLE};
use crate::codebase::{File, Project};
use crate::rewrite::Match;
use crate::splice::Splice;
use crate::version_branches::is_for_other_version;
use crate::{Codebase, Repair, RepairKind};

const UNTESTED: &str = "no test shows that these places need it";

/// The rewrites whose error the failures show.
pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let is_hit = |rule: &&Upgrade| rule.when.as_ref().is_some_and(|when| failures.shows(&when.0));
    installed(failures.project.code).filter(is_hit).flat_map(|rule| repairs_by(rule, failures)).collect()
}

/// The rewrites for changes that raise nothing where they happen.
pub(super) fn repairs_without_errors(failures: &Failures) -> Vec<Repair> {
    let silent = installed(failures.project.code).filter(|rule| rule.when.is_none());
    silent.flat_map(|rule| repairs_by(rule, failures)).collect()
}

/// What those rewrites change in one file.
pub(super) fn silent_splices(file: &File, code: &Codebase) -> Vec<Splice> {
    installed(code).filter(|rule| rule.when.is_none()).flat_map(|rule| splices(rule, file, |matches| matches)).collect()
}

fn installed(code: &Codebase) -> impl Iterator<Item = &'static Upgrade> {
    TABLE.rewrites.iter().filter(|rule| code.has(&rule.library))
}

/// A rule that may apply anywhere is also tried only where it failed, in case it breaks a place that was right.
fn repairs_by(rule: &Upgrade, failures: &Failures) -> Vec<Repair> {
    let repair = |is_narrow: bool| {
        let has_failed = |path: &RepoPath| failures.frames.iter().any(|frame| frame.path == *path);
        let is_wanted = |path: &RepoPath| match rule.is_for_failing_sources {
            true => has_failed(path) && !failures.project.code.is_test_side(path),
            false => has_failed(path) || !is_narrow,
        };
        let files = failures.project.files_where(|path, text| is_wanted(path) && rule.rewrite.may_match(text));
        let is_sure = Cell::new(true);
        let mut repair = failures.project.repair_in(RepairKind::Deprecation, files, &rule.says, |file| {
            splices(rule, file, |mut matches| {
                matches.retain(|found| !is_for_other_version(found.node, &file.path, &failures.frames));
                let proven = proven(rule, &matches, file, failures);
                let is_certain =
                    |found: &Match| found.has_an_import() || proven.iter().any(|other| other.node == found.node);
                is_sure.set(is_sure.get() && (is_narrow || rule.is_unambiguous || matches.iter().all(is_certain)));
                if is_narrow { proven } else { matches }
            })
        })?;
        repair.caveats.extend((!is_sure.get() && rule.differs.is_none()).then(|| OTHER_OBJECTS.to_owned()));
        Some(repair)
    };
    [false, true].into_iter().skip(usize::from(rule.depends_on.is_some())).filter_map(repair).collect()
}

fn splices(rule: &Upgrade, file: &File, choose: impl for<'m> Fn(Vec<Match<'m>>) -> Vec<Match<'m>>) -> Vec<Splice> {
    let bindings = file.bindings();
    let matches = choose(rule.rewrite.matches(file, &bindings));
    if matches.is_empty() {
        return Vec::new();
    }
    let splices = rule.rewrite.splices(file, &bindings, &matches).into_iter();
    splices.map(|splice| Splice { caveat: rule.differs.clone(), ..splice }).collect()
}

/// The matches that failed. Unless the rule depends on a value, those with the same subject in the same function too.
fn proven<'a>(rule: &Upgrade, matches: &[Match<'a>], file: &File, failures: &Failures) -> Vec<Match<'a>> {
    let mut failed = Vec::new();
    for details in &failures.details {
        let Some((_, statement)) = details.frames.last().and_then(|frame| failures.project.statement(frame)) else {
            continue;
        };
        let here = Vec::from_iter(matches.iter().filter(|found| found.node.statement() == statement));
        let expression = details.expression.as_deref().filter(|_| file.tree.root().holds(statement));
        let holding = here.iter().filter(|found| expression.is_some_and(|text| found.node.text().contains(text)));
        match holding.min_by_key(|found| found.node.text().len()) {
            Some(innermost) => failed.push(*innermost),
            None => failed.extend(here),
        }
    }
    let subject = |found: &Match<'a>| {
        found
            .subject()
            .filter(|_| rule.depends_on != Some(Dependence::Value))
            .map(|subject| (subject.scope(), subject.text()))
    };
    let is_proven = |found: &&Match<'a>| {
        failed
            .iter()
            .any(|other| other.node == found.node || subject(found).is_some() && subject(other) == subject(found))
    };
    matches.iter().filter(is_proven).cloned().collect()
}

/// The repairs for the source's lines that no test `ran`, given the explanations of those `applied` since `before`.
///
/// A rule that depends on a type is repeated for the objects that are named like those that failed. And once any rule
/// shows that the project was written for a library's old release, the library's changes that raise nothing follow.
pub fn untested_repairs(
    before: &Codebase,
    code: &Codebase,
    applied: &[String],
    ran: &dyn Fn(&Place) -> bool,
) -> Vec<Repair> {
    let (old, project) = (Project::new(before), Project::new(code));
    let is_applied = |rule: &Upgrade| applied.iter().any(|text| text.starts_with(&rule.says));
    let upgraded =
        BTreeSet::from_iter(installed(code).filter(|rule| is_applied(rule)).map(|rule| &rule.library.package));
    let repair = |rule: &'static Upgrade| {
        let names = match rule.depends_on {
            Some(Dependence::Type) if is_applied(rule) => Some(repaired_subjects(rule, &old, &project)),
            None if rule.when.is_none() && upgraded.contains(&rule.library.package) => None,
            _ => return None,
        };
        let is_named = |found: &Match| {
            names
                .as_ref()
                .is_none_or(|names| found.subject().is_some_and(|subject| names.contains(subject.last_name())))
        };
        let files = project.files_where(|path, text| !code.is_test_side(path) && rule.rewrite.may_match(text));
        let mut repair = project.repair_in(RepairKind::Deprecation, files, &rule.says, |file| {
            splices(rule, file, |mut matches| {
                matches.retain(|found| is_named(found) && !found.node.has_run(&file.path, ran));
                matches
            })
        })?;
        repair.caveats.push(UNTESTED.to_owned());
        Some(repair)
    };
    installed(code).filter_map(repair).collect()
}

/// The names of the objects whose matches are gone since the `old` project.
fn repaired_subjects(rule: &Upgrade, old: &Project, project: &Project) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for file in old.files_where(|path, text| project.code.files.get(path).is_some_and(|now| now != text)) {
        let (matches, now) = (rule.rewrite.matches(file, &file.bindings()), project.file(&file.path));
        let repaired = matches.iter().filter(|found| now.is_some_and(|now| !now.tree.text.contains(found.node.text())));
        names.extend(repaired.filter_map(|found| Some(found.subject()?.last_name().to_owned())));
    }
    names.retain(|name| !name.is_empty());
    names
}
