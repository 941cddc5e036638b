//! Takes out of a recording all that the changes since may have made untrue.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use testcraft_conventions::{is_test_file, is_test_path};
use testcraft_domain::{Language, RepoPath};
use testcraft_parser::python::{Declaration, DeclarationKind, Shape, tail};

use super::files::{Differences, Files, Places};
use super::graph::{CONFTEST, ImportGraph};
use super::recording::{Recollect, Recording, Trace};
use super::users;

/// Code that spells one of these may see a name that it does not spell.
const REFLECTION: [&str; 6] = ["globals", "getmembers", "dir", "vars", "__all__", "__subclasses__"];
const PROSE: [&str; 9] = ["md", "rst", "txt", "adoc", "png", "jpg", "gif", "svg", "pyi"];
/// At the top of a project, these are reports far more often than they are input.
const REPORTS: [&str; 6] = ["html", "json", "xml", "log", "info", "diff"];

/// Why more has to run than the tests of the changed functions.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// Nothing that was recorded can be trusted.
    Total(String),
    /// The top level of this file has changed, so whatever imports it runs again.
    TopLevel(RepoPath),
}

/// How the code that a file runs on import has changed.
enum TopLevel<'a> {
    /// At most by these new names, which do nothing until they are used.
    Grown(Vec<&'a Declaration>),
    Changed,
    EffectsChanged,
}

/// One comparison of a recording with the files.
struct Outdating<'a> {
    recording: &'a mut Recording,
    files: &'a Files,
    graph: &'a ImportGraph<'a>,
    differences: &'a Differences,
    /// The code whose tests must run again.
    places: Places,
    /// The files whose import may now give something else.
    reloaded: BTreeSet<RepoPath>,
}

pub(super) fn outdate(
    recording: &mut Recording,
    files: &Files,
    graph: &ImportGraph,
    differences: &Differences,
    member: &RepoPath,
) -> Option<Doubt> {
    let (places, reloaded) = Default::default();
    let mut work = Outdating { recording, files, graph, differences, places, reloaded };
    match work.check_data(member).and_then(|()| work.compare_files()).and_then(|()| work.forget()) {
        Ok(()) => work.reloaded.into_iter().next().map(Doubt::TopLevel),
        Err(reason) => {
            *recording = Recording::default();
            Some(Doubt::Total(reason))
        }
    }
}

impl Outdating<'_> {
    /// Native code reads files unseen, and a library may keep what one test has read for the next.
    fn check_data(&self, member: &RepoPath) -> Result<(), String> {
        let traces = || {
            self.recording
                .all_tests()
                .map(|test| &test.trace)
                .chain(self.recording.imports.values().map(|each| &each.trace))
        };
        for path in &self.differences.others {
            let (name, ending) = (path.name(), path.name().rsplit_once('.').map_or("", |(_, ending)| ending));
            let is_prose = PROSE.contains(&ending)
                && !["requirements", "constraints"].iter().any(|word| path.as_str().contains(word));
            let is_elsewhere = !path.is_within(member) && !member.is_within(&path.parent());
            let is_aside = is_elsewhere
                || Language::of(path) != Language::Other
                || path.parts().rev().skip(1).any(|folder| folder.starts_with('.') || folder == "artifacts")
                || member.is_within(&path.parent())
                    && (REPORTS.contains(&ending) || name.starts_with(['L', 'A']) && ending.is_empty())
                || name.starts_with(".git");
            let is_read = traces().any(|trace| trace.reads.contains(path));
            let is_harmless = if is_prose {
                is_read || !is_test_path(path) && !name.starts_with("test")
            } else {
                is_aside && !is_read
            };
            if !is_harmless {
                return Err(format!("{path} has changed"));
            }
        }
        Ok(())
    }

    fn compare_files(&mut self) -> Result<(), String> {
        let mut added = BTreeSet::new();
        for (path, old) in &self.differences.python {
            let (new, is_loaded) = (self.files.shapes().get(path), self.recording.imports.contains_key(path));
            if path.name() == CONFTEST {
                return Err(format!("{path} has changed"));
            }
            // With doctests, any file may hold tests.
            let holds_tests = self.recording.tests.contains_key(path);
            self.places.files.extend(holds_tests.then(|| path.clone()).filter(|_| is_test_path(path)));
            self.recording.tests.get_mut(path).into_iter().flatten().for_each(|test| test.outcome = None);
            let Some((old, new)) = old.as_ref().zip(new) else {
                self.recording.outdate(path, Recollect::Suite);
                self.reloaded.insert(path.clone());
                continue;
            };
            let has_doctests =
                self.files.text(path).contains(">>>") && self.recording.tests.keys().any(|file| !is_test_path(file));
            if holds_tests {
                self.recording.outdate(path, Recollect::File);
            } else if is_test_file(path) || has_doctests {
                self.recording.outdate(path, Recollect::Suite);
            }
            if is_loaded && self.graph.imported_by(path, old) != self.graph.imported_by(path, new) {
                self.recording.outdate(path, Recollect::Suite);
            }
            match top_level(old, new) {
                _ if !is_loaded => {}
                TopLevel::EffectsChanged => return Err(format!("what {path} does on import has changed")),
                TopLevel::Changed => _ = self.reloaded.insert(path.clone()),
                TopLevel::Grown(new) if new.is_empty() || is_test_file(path) => {}
                TopLevel::Grown(new) => {
                    added.extend(new.iter().map(|declaration| tail(&declaration.name)).chain(REFLECTION));
                    self.files.add_mentions(&["getattr"].into(), Some(path), &mut self.places);
                }
            }
            let kept = HashSet::<&String>::from_iter(new.functions.iter().map(|function| &function.digest));
            let changed = Vec::from_iter(old.functions.iter().filter(|function| !kept.contains(&function.digest)));
            users::add_functions(self.recording, self.files, path, &changed, &mut self.places);
        }
        let mut mentions = Places::default();
        self.files.add_mentions(&added, None, &mut mentions);
        // An import that looks at a module's names has seen those of other modules far more often than this one's.
        self.forget_tests(&mentions);
        Ok(())
    }

    fn forget(&mut self) -> Result<(), String> {
        let Self { recording, files, differences, .. } = self;
        let is_changed = |path: &RepoPath| differences.python.contains_key(path) || differences.others.contains(path);
        let reads_a_change =
            |trace: &Trace| trace.reads.iter().any(|path| is_changed(path) || differences.folders.contains(path));
        let in_functions =
            recording.visits_to(&Places { functions: self.places.functions.clone(), ..Places::default() });
        let stale = recording.visits_where(|visit| {
            visit.is_top_level
                && is_changed(&visit.path)
                && files.shapes().get(&visit.path).is_none_or(|shape| shape.digest != visit.digest)
        });
        for (path, import) in &recording.imports {
            if !in_functions.any_in(&import.trace) && !reads_a_change(&import.trace) {
                continue;
            } else if path.is_root() || path.name() == CONFTEST {
                return Err("code that pytest runs or reads as it starts has changed".to_owned());
            }
            self.reloaded.insert(path.clone());
        }
        let reach = if self.reloaded.is_empty() { None } else { Some(self.graph.reaching(&self.reloaded)) };
        let is_reached = |file: &RepoPath| reach.as_ref().is_some_and(|reach| reach.includes_tests_of(file));
        let has_new_source = differences.python.keys().any(|path| !is_test_file(path));
        let mut outdated = BTreeSet::new();
        for (file, tests) in &mut recording.tests {
            let is_reached = is_reached(file);
            outdated.extend(is_reached.then(|| file.clone()));
            let is_stale =
                |trace: &Trace| stale.any_in(trace) || reads_a_change(trace) || trace.is_opaque && has_new_source;
            tests.iter_mut().filter(|test| is_reached || is_stale(&test.trace)).for_each(|test| test.outcome = None);
        }
        outdated.iter().for_each(|file| recording.outdate(file, Recollect::File));
        let is_reloaded = |path: &RepoPath| reach.as_ref().is_some_and(|reach| reach.0.contains(path));
        let lost = recording
            .imports
            .extract_if(.., |path, import| !path.is_root() && (is_reloaded(path) || stale.any_in(&import.trace)));
        let lost = BTreeMap::from_iter(lost);
        for (path, import) in lost.into_iter().filter(|(path, _)| files.shapes().contains_key(path)) {
            repeat_import(recording, &path, &import.by);
        }
        self.places.files.extend(reach.into_iter().flat_map(|reach| reach.0));
        let places = std::mem::take(&mut self.places);
        self.forget_tests(&places);
        Ok(())
    }

    fn forget_tests(&mut self, places: &Places) {
        let visits = self.recording.visits_to(places);
        for (file, tests) in &mut self.recording.tests {
            let is_meant = places.files.contains(file);
            tests.iter_mut().filter(|test| is_meant || visits.any_in(&test.trace)).for_each(|test| test.outcome = None);
        }
    }
}

/// Sees to it that the next run loads the file, so that the lines of its top level are known again.
fn repeat_import(recording: &mut Recording, path: &RepoPath, by: &testcraft_domain::TestId) {
    let file = RepoPath::new(by.path()).unwrap_or_default();
    if by.name().is_empty() && recording.tests.contains_key(&file) {
        return recording.outdate(&file, Recollect::File);
    }
    let visits = recording.visits_where(|visit| visit.path == *path);
    let users = recording.tests.values_mut().flatten().filter(|test| test.id == *by || visits.any_in(&test.trace));
    match users.min_by_key(|test| test.id != *by) {
        Some(test) => test.outcome = None,
        None if by.name().is_empty() => recording.outdate(path, Recollect::Suite),
        None => {}
    }
}

fn top_level<'a>(old: &Shape, new: &'a Shape) -> TopLevel<'a> {
    let effects = |shape: &Shape| {
        let all = shape.declarations.iter().filter(|declaration| declaration.kind == DeclarationKind::Effect);
        Vec::from_iter(all.map(|declaration| declaration.digest.clone()))
    };
    if effects(old) != effects(new) {
        return TopLevel::EffectsChanged;
    }
    let bound = HashSet::<&String>::from_iter(old.declarations.iter().map(|declaration| &declaration.name));
    let (mut earlier, mut added) = (old.declarations.iter().peekable(), Vec::<&Declaration>::new());
    for declaration in &new.declarations {
        if earlier.next_if(|old| (&old.name, &old.digest) == (&declaration.name, &declaration.digest)).is_some() {
            continue;
        }
        let is_in_new_class = added.iter().any(|class| {
            class.kind == DeclarationKind::Inert
                && declaration.name.strip_prefix(&class.name).is_some_and(|rest| rest.starts_with('.'))
        });
        let is_harmless = matches!(declaration.kind, DeclarationKind::Inert | DeclarationKind::Import);
        if !is_in_new_class && (!is_harmless || bound.contains(&declaration.name)) {
            return TopLevel::Changed;
        }
        added.push(declaration);
    }
    if earlier.peek().is_some() { TopLevel::Changed } else { TopLevel::Grown(added) }
}

#[cfg(test)]
mod tests {
    use testcraft_parser::python::shape;

    use super::*;

    #[test]
    fn only_what_an_import_can_notice_changes_the_top_level() {
        let old = "import os\nLIMIT = 3\n\ndef f(a=1):\n    return a\n\nclass A:\n    size = 1\n";
        let change = |from: &str, to: &str| match top_level(&shape(old), &shape(&old.replace(from, to))) {
            TopLevel::Grown(new) => Vec::from_iter(new.iter().map(|each| each.name.as_str())).join(" "),
            TopLevel::Changed => "changed".to_owned(),
            TopLevel::EffectsChanged => "effects".to_owned(),
        };
        assert_eq!(change("return a", "return -a"), "");
        assert_eq!(change("a=1", "a=2"), "", "a default counts as part of its function");
        assert_eq!(change("LIMIT", "# Why.\n\nLIMIT"), "");
        assert_eq!(change("class A", "def g():\n    pass\n\nclass A"), "g");
        for (from, to) in [("= 3", "= 4"), ("size = 1", "size = 2"), ("class A", "class A(int)")] {
            assert_eq!(change(from, to), "changed", "{to}");
        }
        assert_eq!(change("class A", "def f():\n    pass\n\nclass A"), "changed");
        assert_eq!(change("LIMIT", "os.chdir('/')\nLIMIT"), "effects");
    }
}
