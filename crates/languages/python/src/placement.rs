//! Decides where a module's tests go: the project's test folder, and a file name that pytest collects.

use std::collections::BTreeMap;

use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::{Placement, Placer, numbered};
use testcraft_application::{ProjectIndex, Selection};
use testcraft_conventions::{is_default_target, is_written_for_pytest};
use testcraft_domain::{Marker, MarkerKind, Module, RepoPath};

use crate::PythonProject;

/// Returns the folder that the settings name, or else the one that most tests are in, or else `tests`.
pub(crate) fn test_folder(project: &PythonProject, test_paths: &[RepoPath], selection: &Selection) -> RepoPath {
    let member = &project.member;
    if let Some(chosen) = selection.tests_dir.as_ref().and_then(|folder| member.join(folder.as_str()).ok()) {
        return chosen;
    }
    let is_for_tests = |folder: &RepoPath| folder.name().contains("test") && !folder.name().ends_with(".py");
    let is_collected =
        |folder: &RepoPath| test_paths.is_empty() || test_paths.iter().any(|path| folder.is_within(path));
    let mut counts: BTreeMap<RepoPath, usize> = BTreeMap::new();
    for file in project.baseline.collected().filter_map(|test| RepoPath::new(test.path()).ok()) {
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
    // A pattern such as `test/*test_*.py` collects only one folder.
    let patterns = project.file_patterns();
    let of_pattern =
        || member.join(patterns.first()?.split_once('/').filter(|(start, _)| !start.contains('*'))?.0).ok();
    in_use.map(|(folder, _)| folder).or_else(named).or_else(of_pattern).unwrap_or_else(|| above.child("tests"))
}

/// Returns the prefix and suffix that make a test file's name match one of pytest's `patterns`.
pub(crate) fn name_ends(patterns: &[String]) -> (&str, &str) {
    let mut usable = patterns.iter().filter_map(|pattern| pattern.split_once('*')).filter(|(start, end)| {
        end.ends_with(".py") && ![start, end].iter().any(|part| part.contains(['*', '?', '[', '/']))
    });
    usable.next().filter(|parts| *parts != ("", ".py")).unwrap_or(("test_", ".py"))
}

/// Whether testcraft wrote the file for this module.
pub(crate) fn is_for(index: &ProjectIndex, module: &Module, file: &MarkedFile) -> bool {
    file.marker.module == module.import && index.map.module(&file.path).is_some_and(|test| test.member == module.member)
}

pub(crate) fn place(
    placer: &mut Placer,
    index: &ProjectIndex,
    project: &PythonProject,
    module: &Module,
    kind: MarkerKind,
    origin: String,
    stem: Option<&str>,
) -> Placement {
    let folder = project.folder_for(module);
    // Classes are not added to a file that only pytest can run.
    let has_style = |file: &MarkedFile| project.interpreter.command.is_none() || !is_written_for_pytest(&file.body);
    placer.place(
        |file| is_for(index, module, file) && file.path.is_within(folder) && has_style(file),
        paths(index, module, stem, folder, &project.file_patterns()),
        |_| Marker { kind, module: module.import.clone(), origin, syntax: String::new() },
    )
}

/// The names that a module's test file may have, best first. Each matches one of pytest's `patterns`, and has the
/// module's name unless it is given another.
pub(crate) fn paths(
    index: &ProjectIndex,
    module: &Module,
    name: Option<&str>,
    folder: &RepoPath,
    patterns: &[String],
) -> impl Iterator<Item = RepoPath> {
    let ((start, end), stem) = (name_ends(patterns), name.map_or_else(|| stem(index, module), str::to_owned));
    (0..).map(move |attempt| folder.child(&format!("{start}{stem}{}{end}", numbered(attempt))))
}

/// Returns the shortest suffix of the module's dotted name that no other module shares.
fn stem(index: &ProjectIndex, module: &Module) -> String {
    let ending = |module: &Module, length: usize| {
        let parts = module.member.parts().chain(module.import.split('.'));
        let mut parts: Vec<&str> = parts.rev().take(length).map(|part| part.trim_matches('_')).collect();
        parts.reverse();
        parts.join("_").replace(|c: char| !c.is_alphanumeric(), "_")
    };
    let others = index.map.modules.iter().filter(|m| m.path != module.path && is_default_target(m, &m.member));
    let is_unique = |length: &usize| others.clone().all(|other| ending(other, *length) != ending(module, *length));
    ending(module, (1..8).find(is_unique).unwrap_or(1))
}
