//! The single tests of a pending file, in any language.

use testcraft_domain::{FileChange, Marker, RepoPath};
use testcraft_polyglot::{Dialect, TestFile};

use super::{NewTest, Reviewer, text_of};
use crate::packages::Packages;
use crate::survey::ProjectIndex;
use crate::{Error, Ports, ProjectCopy, PytestInvocation, Symbol, marked};

pub(super) fn tests_in(ports: &Ports, path: &RepoPath, text: &str) -> Vec<NewTest> {
    let Some(dialect) = Dialect::of(path) else {
        let facts = ports.parser.facts(text);
        // Under `python_functions` a test may have any name. It is a function that checks, and that nothing calls.
        let is_test = |symbol: &&Symbol| {
            let is_called = facts.symbols.iter().any(|other| other.uses.contains(&symbol.name));
            symbol.is_test()
                || symbol.owner().is_none() && !is_called && symbol.statements.iter().any(|step| step.is_assertion)
        };
        let tests = facts.symbols.iter().filter(is_test).cloned();
        let tests = tests.filter(|own| own.decorators.iter().all(|decorator| !decorator.ends_with("fixture")));
        return tests.map(|own| NewTest { name: own.name.replace('.', "::"), lines: own.lines }).collect();
    };
    let file = TestFile::foreign(dialect, text);
    file.units
        .iter()
        .enumerate()
        .map(|(at, unit)| NewTest { name: unit.name.clone(), lines: file.lines_of(at) })
        .collect()
}

pub(super) fn earlier_tests(ports: &Ports, file: &FileChange) -> Vec<NewTest> {
    tests_in(ports, &file.path, file.before.as_deref().unwrap_or_default())
}

/// Those of the earlier tests that are still there, word for word.
pub(super) fn untouched_tests(ports: &Ports, file: &FileChange) -> Vec<String> {
    let words = |text: &str, test: &NewTest| -> String {
        let lines = (1..).zip(text.lines()).filter(|(number, _)| test.lines.contains(number));
        lines.flat_map(|(_, line)| line.split_whitespace()).collect()
    };
    let (before, now) = (file.before.as_deref().unwrap_or_default(), tests_in(ports, &file.path, text_of(file)));
    let is_untouched =
        |old: &NewTest| now.iter().any(|own| own.name == old.name && words(text_of(file), own) == words(before, old));
    earlier_tests(ports, file).into_iter().filter(is_untouched).map(|test| test.name).collect()
}

/// All that lies outside its tests is as it was, word for word.
pub(super) fn has_the_same_helpers(ports: &Ports, file: &FileChange) -> bool {
    let helpers = |text: &str| -> String {
        let tests = tests_in(ports, &file.path, text);
        let lines = (1..).zip(text.lines()).filter(|(number, _)| tests.iter().all(|test| !test.lines.contains(number)));
        lines.flat_map(|(_, line)| line.split_whitespace()).collect()
    };
    helpers(file.before.as_deref().unwrap_or_default()) == helpers(text_of(file))
}

pub(super) fn new_tests(ports: &Ports, file: &FileChange) -> Vec<NewTest> {
    let earlier = earlier_tests(ports, file);
    tests_in(ports, &file.path, text_of(file))
        .into_iter()
        .filter(|test| earlier.iter().all(|old| old.name != test.name))
        .collect()
}

/// The file without these tests, and without the imports and helpers that only they needed.
pub(super) fn without(reviewer: Reviewer, file: &FileChange, names: &[&str]) -> Result<FileChange, Error> {
    let (ports, path) = (reviewer.ports, &file.path);
    let (marker, body) = Marker::split(text_of(file)).unzip();
    let body = body.unwrap_or(text_of(file).to_owned());
    let shorter = match Dialect::of(path) {
        Some(dialect) => {
            let whole = TestFile::standing_alone(dialect, &body);
            whole.without(&whole.open_units().filter(|at| names.contains(&&*whole.units[*at].name)).collect()).text()
        }
        None => ports.parser.without_tests(&body, names),
    };
    let shorter = formatted(reviewer, path, &shorter)?;
    Ok(match marker {
        // The marker of an edited file stays as it is, and so goes on saying that the file is a person's.
        Some(marker) if marked::is_edited(ports.parser, path, &marker, &body) => {
            FileChange { after: Some(marked::stamped(path, &marker, &shorter)), ..file.clone() }
        }
        Some(marker) => marked::change(ports.parser, path, file.before.as_deref(), &marker, &shorter),
        None => FileChange { after: Some(shorter), ..file.clone() },
    })
}

fn formatted(reviewer: Reviewer, path: &RepoPath, text: &str) -> Result<String, Error> {
    let (ports, scratch) = (reviewer.ports, reviewer.ports.workspace.scratch()?);
    if Dialect::of(path).is_none() {
        let survey = ProjectIndex::take(ports)?;
        let members = survey.map.modules.iter().map(|module| &module.member).filter(|member| path.is_within(member));
        let member = members.max_by_key(|member| member.as_str().len()).cloned().unwrap_or_default();
        return ports.runner.format(&PytestInvocation { member, ..PytestInvocation::of(&*scratch) }, path, text);
    }
    let project = Packages::default().around(ports, path)?.ok_or_else(|| Error::NoRunner(path.clone()))?;
    let place = ProjectCopy::of(&*scratch, &project);
    reviewer.workshop.equip(&place)?;
    reviewer.workshop.format(&place, path, text)
}
