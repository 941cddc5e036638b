//! Repairs uses of what Python, pytest and libraries have removed or changed.

mod asyncio;
mod behaviour;
mod caveats;
pub(crate) mod installed;
mod language;
mod members;
mod nose;
mod presentation;
mod pydantic;
mod pytest;
mod regexes;
mod rewrites;
mod sqlalchemy;
mod starlette;
mod swallowed;
mod table;
mod versions;
mod wording;

use testcraft_domain::{ErrorDetails, Frame, TestError};

pub(crate) use self::members::OTHER_OBJECTS;
pub(crate) use self::nose::successor as nose_successor;
pub use self::pydantic::compatibility_repair;
pub use self::rewrites::untested_repairs;
pub use self::swallowed::{changed_result, swallowed_repairs};
use self::table::Names;
pub(crate) use self::table::TABLE;
use crate::codebase::{File, Project};
use crate::oldest_python::{Version, oldest_python};
use crate::python::{IMPORTS, below, first_part, last_part, words};
use crate::relocate::{Relocation, Successor, with_reexports};
use crate::splice::Splice;
use crate::symptom::{Missing, all_details, all_frames, all_missing};
use crate::syntax::Node;
use crate::version_branches::{fallback_definitions, is_for_other_version};
use crate::{Codebase, Repair, RepairKind};

/// How many frames of a traceback are searched. That of a `RecursionError` has a thousand.
const MAX_FRAMES: usize = 20;

/// A pattern for the error, a text that a file must contain, the explanation, and the function that fixes a file.
type Rule = (&'static str, &'static str, &'static str, fn(&Failures, &File) -> Vec<Splice>);

/// The libraries' rules that need more than a pattern, each with the first release that needs them.
const LIBRARY_RULES: [(&str, &[Rule]); 4] = [
    ("pydantic 2", &pydantic::RULES),
    ("pytest-asyncio 0.19", &asyncio::RULES),
    ("sqlalchemy 2", &sqlalchemy::RULES),
    ("starlette 1.0", &starlette::RULES),
];

/// The failures of one cause, in their project.
pub(crate) struct Failures<'a> {
    pub project: &'a Project<'a>,
    pub errors: &'a [&'a TestError],
    pub details: Vec<&'a ErrorDetails>,
    pub frames: Vec<&'a Frame>,
    pub missing: Vec<Missing>,
    oldest: Version,
}

impl<'a> Failures<'a> {
    pub(crate) fn new(errors: &'a [&'a TestError], project: &'a Project<'a>) -> Self {
        let (details, frames, missing) = (all_details(errors), all_frames(errors), all_missing(errors));
        Self { project, errors, details, frames, missing, oldest: oldest_python(project.code) }
    }

    /// The first group of a regular expression, or else all that it matches, in any error's `Name: message`.
    fn says(&self, pattern: &str) -> Option<String> {
        let pattern = regex::Regex::new(pattern).ok()?;
        self.details.iter().find_map(|details| {
            let text = format!("{}: {}", details.name, details.message);
            pattern.captures(&text).map(|found| found.get(1).unwrap_or(found.get_match()).as_str().to_owned())
        })
    }

    fn shows(&self, pattern: &regex::Regex) -> bool {
        self.details.iter().any(|details| pattern.is_match(&format!("{}: {}", details.name, details.message)))
    }

    /// Whether a failure was raised in this node's statement.
    pub(crate) fn fails_at(&self, file: &File, node: Node) -> bool {
        let statement = node.statement();
        let last_line =
            statement.header().filter(|part| part.parts().next().is_none()).last().map_or(0, Node::last_line);
        let mut innermost = self.details.iter().filter_map(|details| details.frames.last());
        innermost.any(|frame| frame.path == file.path && (statement.line()..=last_line).contains(&frame.line))
    }

    /// The calls in the statements that raised the failures.
    fn failing_calls<'f>(&self, file: &'f File) -> impl Iterator<Item = Node<'f>> {
        file.all("call").filter(|call| self.fails_at(file, *call))
    }

    /// The statements that raised the failures.
    pub(crate) fn failing_statements(&self) -> impl Iterator<Item = Node<'a>> {
        self.details.iter().filter_map(|details| Some(self.project.statement(details.frames.last()?)?.1))
    }

    /// The nodes of a kind, apart from those in a branch for another version.
    fn for_this_version<'f>(&self, file: &'f File, kind: &str) -> impl Iterator<Item = Node<'f>> {
        file.all(kind).filter(|node| !is_for_other_version(*node, &file.path, &self.frames))
    }

    /// Whether a warning, turned into an error, is about this name.
    fn warns_of(&self, name: &str) -> bool {
        self.details.iter().filter(|details| details.name.ends_with("Warning")).any(|details| {
            let statement = details.frames.last().and_then(|frame| self.project.statement(frame));
            words(&details.message).any(|word| word == name)
                && statement.is_some_and(|(_, statement)| statement.header().any(|node| node.text() == name))
        })
    }

    fn fix(&self, word: &str, explanation: &str, fix: impl Fn(&'a File) -> Vec<Splice>) -> Option<Repair> {
        self.project.repair(RepairKind::Deprecation, word, explanation, fix)
    }

    fn apply(&self, rules: &[Rule]) -> Vec<Repair> {
        let hit = rules.iter().filter(|(symptom, ..)| self.says(symptom).is_some());
        hit.filter_map(|(_, word, explanation, fix)| self.fix(word, explanation, |file| fix(self, file))).collect()
    }

    /// Whether the failures are about one of a group's names.
    fn hits(&self, group: &Names, old: &str) -> bool {
        group.when.as_ref().map_or_else(|| self.lacks(old), |when| self.says(when).is_some())
    }

    fn lacks(&self, old: &str) -> bool {
        let is_it = |missing: &Missing| match missing {
            Missing::Module(module) => below(old, module).is_some() || below(module, old).is_some(),
            Missing::Name { module, name } => below(old, &format!("{module}.{name}")).is_some(),
            Missing::Member { owner, name } => old.ends_with(&format!(".{owner}.{name}")),
            Missing::Keyword { .. } | Missing::Variable(_) | Missing::Fixture(_) => false,
        };
        self.missing.iter().any(is_it) || self.warns_of(last_part(old)) || self.fails_in_fallback(old)
    }

    /// Whether the project fell back on its own version of a name, and that failed.
    fn fails_in_fallback(&self, old: &str) -> bool {
        self.frames.iter().take(MAX_FRAMES).any(|frame| {
            let Some((file, statement)) = self.project.statement(frame) else { return false };
            let mut attempts = statement.ancestors().filter(|above| {
                above.is("try_statement") && fallback_definitions(*above).any(|fallback| fallback.holds(statement))
            });
            attempts.any(|attempt| {
                file.bindings().iter().any(|binding| attempt.holds(binding.item) && binding.imported == old)
            })
        })
    }

    /// Whether a failure passed through a module that is not the project's.
    fn breaks_inside(&self, module: &str) -> bool {
        self.details.iter().filter_map(|details| details.raised_in.as_deref()).any(|name| first_part(name) == module)
    }
}

/// Repairs for the changes that an error names.
pub(crate) fn repairs_from_errors(failures: &Failures) -> Vec<Repair> {
    let tabled = |failures: &Failures| [failures.apply(&language::RULES), failures.apply(&regexes::RULES)].concat();
    let rules = [
        presentation::repairs,
        relocations,
        rewrites::repairs,
        members::repairs,
        tabled,
        behaviour::repairs,
        pytest::repairs,
        library_repairs,
    ];
    rules.iter().flat_map(|rule| rule(failures)).collect()
}

fn library_repairs(failures: &Failures) -> Vec<Repair> {
    let installed = LIBRARY_RULES.iter().filter(|(release, _)| failures.project.code.has_release(release));
    installed.flat_map(|(_, rules)| failures.apply(rules)).collect()
}

/// Repairs for changes that raise nothing where they happen, and so may cause any failure.
pub(crate) fn repairs_without_errors(failures: &Failures) -> Vec<Repair> {
    let rules = [
        nose::repairs,
        wording::repairs,
        versions::repairs,
        behaviour::repairs_without_errors,
        rewrites::repairs_without_errors,
    ];
    rules.iter().flat_map(|rule| rule(failures)).collect()
}

/// Whether the tables have a replacement for a module that cannot be imported.
pub(crate) fn has_successor(module: &str) -> bool {
    let overlaps = |old: &String| below(module, old).is_some() || module.contains('.') && below(old, module).is_some();
    TABLE.names.iter().any(|group| group.retired.as_deref() == Some(first_part(module))) || TABLE.olds().any(overlaps)
}

/// The distribution that a successor lies in, if that is not installed.
fn lacking_package(successor: &Successor, code: &Codebase) -> Option<&'static str> {
    let Successor::Moved { to, .. } = successor else { return None };
    TABLE.packages.get(first_part(to)).map(String::as_str).filter(|package| !code.has_release(package))
}

/// A sentence on the name that the error misses, and the distribution to install for its successor.
pub fn needed_package(error: &TestError, code: &Codebase) -> Option<(String, &'static str)> {
    let (errors, project) = ([error], Project::new(code));
    let failures = Failures::new(&errors, &project);
    let mut successors = TABLE.names.iter().flat_map(|group| group.successors(code.python).map(move |it| (group, it)));
    successors.find_map(|(group, (old, successor))| {
        let package = lacking_package(&successor, code).filter(|_| failures.hits(group, &old))?;
        Some((format!("{old} has moved to the package {package}, which is not installed"), package))
    })
}

fn relocations(failures: &Failures) -> Vec<Repair> {
    let mut repairs = Vec::new();
    let mut relocate = |explanation: &str, retired: Option<&str>, successors: Vec<(String, _)>| {
        let package = successors.first().map_or(String::new(), |(old, _): &(String, _)| first_part(old).to_owned());
        let successors = with_reexports(successors, failures.project);
        let relocation = Relocation { successors, retired, frames: &failures.frames };
        let is_alone = relocation.successors.iter().all(|(old, _)| first_part(old) == package);
        let word = if is_alone { &package } else { "import" };
        let lacks_package = |(_, new): &(String, Successor)| lacking_package(new, failures.project.code).is_some();
        if !failures.project.owns(&package) && !relocation.successors.iter().all(lacks_package) {
            let repair = failures.fix(word, explanation, |file| relocation.fix(file, failures.project));
            let caveats = |repair: &Repair| caveats::of_relocation(&relocation, &repair.patch, failures.project);
            repairs.extend(repair.map(|repair| Repair { caveats: caveats(&repair), ..repair }));
        }
    };
    for group in &TABLE.names {
        let is_hit = |old: &str| failures.hits(group, old);
        match (&group.says, group.retired.as_deref()) {
            (Some(says), Some(module)) => {
                let family = || TABLE.names.iter().filter(|other| other.retired == group.retired);
                // An installed nose or unittest2 fails while it is imported.
                let is_import = |statement: Node| statement.is_any(&IMPORTS);
                let is_broken = failures.breaks_inside(module) && failures.failing_statements().any(is_import);
                if is_broken || family().flat_map(Names::olds).any(|old| is_hit(old)) {
                    let successors = family().flat_map(|other| other.successors(failures.oldest));
                    relocate(says, Some(module), successors.collect());
                }
            }
            (Some(says), None) if group.olds().any(|old| is_hit(old)) => {
                relocate(says, None, group.successors(failures.oldest).collect())
            }
            (None, None) => {
                for (old, successor) in group.successors(failures.oldest).filter(|(old, _)| is_hit(old)) {
                    let new = group.moved.get(&old).map(|to| to.replace(':', "."));
                    let change = new.map_or("was removed".into(), |new| format!("is now {new}"));
                    relocate(&format!("{old} {change}"), None, vec![(old, successor)]);
                }
            }
            _ => {}
        }
    }
    repairs
}
