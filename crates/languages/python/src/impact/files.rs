//! The project's files as they are now, and how they differ from those of a recording.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde::{Deserialize, Serialize};
use testcraft_application::{Error, Workspace, parallel};
use testcraft_domain::text::decode_python;
use testcraft_domain::{Language, RepoPath, digest};
use testcraft_parser::python::{self, DeclarationKind, Shape};

/// What identifies each file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Fingerprints {
    pub(super) shapes: BTreeMap<RepoPath, Shape>,
    /// The digests of the files that are not Python.
    others: BTreeMap<RepoPath, String>,
}

#[derive(Default)]
pub(super) struct Files {
    pub(super) fingerprints: Fingerprints,
    /// The text of each Python file.
    texts: BTreeMap<RepoPath, String>,
}

/// The files that were added, changed or removed.
#[derive(Default)]
pub(super) struct Differences {
    /// Each with its earlier shape, if it had one.
    pub(super) python: BTreeMap<RepoPath, Option<Shape>>,
    pub(super) others: BTreeSet<RepoPath>,
    /// The folders that have gained or lost a file, at any depth.
    pub(super) folders: BTreeSet<RepoPath>,
}

/// Some code of the project: single functions by their digests, and whole files.
#[derive(Default)]
pub(super) struct Places {
    pub(super) functions: BTreeSet<(RepoPath, String)>,
    pub(super) files: BTreeSet<RepoPath>,
}

impl Files {
    /// Only the files that differ from `earlier` are parsed.
    pub(super) fn read(workspace: &dyn Workspace, mut earlier: Fingerprints) -> Result<(Self, Differences), Error> {
        let paths = workspace.files()?;
        let read = parallel::map(&paths, parallel::cores(), |path| {
            // A file that cannot be read is left out of the copy too.
            let bytes = workspace.read(path).ok().flatten().unwrap_or_default();
            let text = (Language::of(path) == Language::Python).then(|| decode_python(&bytes));
            let digest = digest(&[text.as_ref().map_or(&bytes[..], String::as_bytes)]);
            let is_known = earlier.shapes.get(path).is_some_and(|shape| shape.digest == digest);
            Ok((digest, text.as_deref().filter(|_| !is_known).map(python::shape), text))
        })?;
        let (mut files, mut differences) = (Self::default(), Differences::default());
        for (path, (digest, new, text)) in paths.into_iter().zip(read) {
            if !earlier.others.contains_key(&path) && !earlier.shapes.contains_key(&path) {
                differences.folders.extend(path.parent().ancestors());
            }
            let Some(text) = text else {
                differences
                    .others
                    .extend((earlier.others.remove(&path).as_ref() != Some(&digest)).then(|| path.clone()));
                files.fingerprints.others.insert(path, digest);
                continue;
            };
            let mut old = earlier.shapes.remove(&path);
            differences.python.extend(new.is_some().then(|| (path.clone(), old.take())));
            files.fingerprints.shapes.insert(path.clone(), new.or(old).unwrap_or_default());
            files.texts.insert(path, text);
        }
        let removed = earlier.shapes.keys().chain(earlier.others.keys());
        differences.folders.extend(removed.flat_map(|path| path.parent().ancestors()));
        differences.python.extend(earlier.shapes.into_iter().map(|(path, shape)| (path, Some(shape))));
        differences.others.extend(earlier.others.into_keys());
        Ok((files, differences))
    }

    pub(super) fn shapes(&self) -> &BTreeMap<RepoPath, Shape> {
        &self.fingerprints.shapes
    }

    pub(super) fn text(&self, path: &RepoPath) -> &str {
        self.texts.get(path).map_or("", String::as_str)
    }

    /// The text of some lines of a Python file.
    pub(super) fn excerpt(&self, path: &RepoPath, lines: &std::ops::RangeInclusive<u32>) -> String {
        let numbered = (1..).zip(self.text(path).lines()).skip_while(|(line, _)| line < lines.start());
        Vec::from_iter(numbered.take_while(|(line, _)| line <= lines.end()).map(|(_, text)| text)).join("\n")
    }

    /// Whether the project may read the environment variable.
    pub(super) fn variable_test(&self) -> impl Fn(&str) -> bool {
        let words = BTreeSet::from_iter(self.shapes().values().flat_map(|shape| &shape.variables).map(String::as_str));
        move |name| {
            let starts = name.match_indices('_').filter(|(at, _)| *at > 0).map(|(at, _)| &name[..=at]);
            starts.chain([name]).any(|word| words.contains(python::variable_key(word).as_str()))
        }
    }

    /// Adds the code that spells one of these names, in `only` or else anywhere. An import of a name is no use of it.
    pub(super) fn add_mentions(&self, names: &BTreeSet<&str>, only: Option<&RepoPath>, places: &mut Places) {
        let alternatives = Vec::from_iter(names.iter().filter(|name| !name.is_empty()).map(|name| regex::escape(name)));
        if alternatives.is_empty() {
            return;
        }
        let Ok(pattern) = Regex::new(&format!(r"(?-u:\b)(?:{})", alternatives.join("|"))) else {
            return places.files.extend(self.texts.keys().cloned());
        };
        for (path, shape) in self.shapes().iter().filter(|(path, _)| only.is_none_or(|only| only == *path)) {
            let text = self.text(path);
            let is_spelled =
                |line: &str| pattern.is_match(line) && testcraft_repair::words(line).any(|word| names.contains(word));
            let lines = pattern.is_match(text).then(|| (1..).zip(text.lines())).into_iter().flatten();
            for (line, text) in lines.filter(|(_, text)| is_spelled(text)) {
                let function = shape.functions.iter().find(|function| function.lines.contains(&line));
                let is_a_use = |declaration: &python::Declaration| {
                    declaration.lines.contains(&line)
                        && (declaration.kind != DeclarationKind::Import || text.contains(" as "))
                        && !declaration.name.starts_with("__all__")
                        && !names.contains(python::tail(&declaration.name))
                };
                match function {
                    Some(function) => _ = places.functions.insert((path.clone(), function.digest.clone())),
                    None if shape.declarations.iter().any(is_a_use) => _ = places.files.insert(path.clone()),
                    None => {}
                }
            }
        }
    }
}
