//! Decides which file a module's tests go to, so that nothing a person wrote is ever changed.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{FileChange, Marker, MarkerKind, Module, RepoPath, TestRun, is_default_target};

use crate::bench::TestEnvironment;
use crate::marked::{self, MarkedFile};
use crate::survey::ProjectIndex;
use crate::{Error, Parser, Ports, Selection};

pub(crate) struct Placement {
    pub(crate) path: RepoPath,
    /// Our own file, which nobody has edited: tests are added to it, or take a skeleton's place.
    existing: Option<MarkedFile>,
}

pub(crate) struct Placer<'a> {
    ports: &'a Ports<'a>,
    survey: &'a ProjectIndex,
    marked: Vec<MarkedFile>,
    /// pytest refuses two test files of one name outside packages, in whichever folders.
    taken: BTreeSet<String>,
}

pub(crate) fn test_folder(
    member: &RepoPath,
    baseline: &TestRun,
    test_paths: &[RepoPath],
    selection: &Selection,
) -> RepoPath {
    if let Some(chosen) = selection.tests_dir.as_ref().and_then(|folder| member.join(folder.as_str()).ok()) {
        return chosen;
    }
    let is_for_tests = |folder: &RepoPath| folder.name().contains("test") && !folder.name().ends_with(".py");
    let is_collected =
        |folder: &RepoPath| test_paths.is_empty() || test_paths.iter().any(|path| folder.is_within(path));
    let mut counts: BTreeMap<RepoPath, usize> = BTreeMap::new();
    for file in baseline.tests.iter().filter_map(|test| RepoPath::new(test.id.path()).ok()) {
        let above = file.ancestors().take_while(|folder| folder != member && folder.is_within(member));
        let is_plain =
            |folder: &RepoPath| matches!(folder.name(), "tests" | "test" | "testing") || test_paths.contains(folder);
        if let Some(folder) = above.filter(|f| is_for_tests(f) && is_plain(f) && is_collected(f)).last() {
            *counts.entry(folder).or_default() += 1;
        }
    }
    let in_use = counts.into_iter().max_by_key(|(folder, count)| (folder.parent() == *member, *count));
    let named = || test_paths.iter().find(|path| is_for_tests(path) && !path.as_str().contains('*')).cloned();
    let above = test_paths.iter().find(|path| !path.name().contains(['.', '*'])).unwrap_or(member);
    in_use.map(|(folder, _)| folder).or_else(named).unwrap_or_else(|| above.child("tests"))
}

/// What goes before and after a test file's stem, so that one of pytest's `patterns` matches it.
pub(crate) fn name_ends(patterns: &[String]) -> (&str, &str) {
    let mut usable = patterns.iter().filter_map(|pattern| pattern.split_once('*')).filter(|(start, end)| {
        end.ends_with(".py") && ![start, end].iter().any(|part| part.contains(['*', '?', '[', '/']))
    });
    usable.next().filter(|parts| *parts != ("", ".py")).unwrap_or(("test_", ".py"))
}

/// What a second and a later file of tests add to the name of the first.
pub(crate) fn numbered(attempt: usize) -> String {
    match attempt {
        0 => String::new(),
        1 => "_generated".into(),
        _ => format!("_generated_{attempt}"),
    }
}

impl<'a> Placer<'a> {
    pub(crate) fn new(ports: &'a Ports<'a>, survey: &'a ProjectIndex) -> Result<Self, Error> {
        let paths = survey.map.modules.iter().map(|module| &module.path);
        let marked = marked::among(ports, paths.filter(|path| path.as_str().contains("test")))?;
        let taken = survey.files.iter().map(|path| path.name().to_lowercase()).collect();
        Ok(Self { ports, survey, marked, taken })
    }

    pub(crate) fn files_for(&self, module: &'a Module) -> impl Iterator<Item = &MarkedFile> {
        let member_of = |file: &MarkedFile| self.survey.map.module(&file.path).map(|found| &found.member);
        self.marked
            .iter()
            .filter(move |file| file.marker.module == module.import && member_of(file) == Some(&module.member))
    }

    pub(crate) fn place(&mut self, module: &'a Module, bench: &TestEnvironment) -> Placement {
        let is_usable = |file: &&MarkedFile| !file.is_edited && file.path.is_within(&bench.test_folder);
        if let Some(existing) = self.files_for(module).find(is_usable) {
            return Placement { path: existing.path.clone(), existing: Some(existing.clone()) };
        }
        let patterns = bench.baseline.settings.as_ref().map_or(&[][..], |settings| &settings.file_patterns);
        Placement { path: self.free_path(module, &bench.test_folder, patterns), existing: None }
    }

    /// A name that no file has, and that one of pytest's `patterns` matches.
    pub(crate) fn free_path(&mut self, module: &Module, folder: &RepoPath, patterns: &[String]) -> RepoPath {
        let (start, end) = name_ends(patterns);
        let stem = self.stem(module);
        let mut attempt = 0;
        loop {
            let path = folder.child(&format!("{start}{stem}{}{end}", numbered(attempt)));
            if !self.ports.workspace.exists(&path) && self.taken.insert(path.name().to_lowercase()) {
                return path;
            }
            attempt += 1;
        }
    }

    /// The end of the module's dotted name, as short as tells it from the others.
    fn stem(&self, module: &Module) -> String {
        let ending = |module: &Module, length: usize| {
            let parts = module.member.parts().chain(module.import.split('.'));
            let mut parts: Vec<&str> = parts.rev().take(length).map(|part| part.trim_matches('_')).collect();
            parts.reverse();
            parts.join("_").replace(|c: char| !c.is_alphanumeric(), "_")
        };
        let others =
            self.survey.map.modules.iter().filter(|m| m.path != module.path && is_default_target(m, &m.member));
        let is_unique = |length: &usize| others.clone().all(|other| ending(other, *length) != ending(module, *length));
        ending(module, (1..8).find(is_unique).unwrap_or(1))
    }
}

impl Placement {
    /// The tests that stay in the file.
    pub(crate) fn kept_source(&self) -> Option<&str> {
        self.existing.as_ref().filter(|file| file.marker.kind == MarkerKind::Tests).map(|file| file.body.as_str())
    }

    pub(crate) fn unchanged(&self) -> FileChange {
        let text = self.existing.as_ref().map(|file| file.text.clone());
        FileChange { path: self.path.clone(), before: text.clone(), after: text }
    }

    pub(crate) fn change(&self, parser: &dyn Parser, marker: &Marker, body: &str) -> FileChange {
        marked::change(parser, &self.path, self.existing.as_ref().map(|file| file.text.as_str()), marker, body)
    }
}
