//! The project as the fixer sees it, and how splices in its files become a repair.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::{ImportMap, is_test_file};
use testcraft_domain::{CodeChanges, FileChange, Frame, Patch, RepairKind, RepoPath, Revision, count};

use crate::splice::{Splice, apply};
use crate::syntax::{Node, Tree};

/// The files, import names and recent history of a Python project.
#[derive(Clone, Debug, Default)]
pub struct Codebase {
    /// Every UTF-8 `.py` file, and the settings of pytest and of packaging, exactly as saved.
    pub files: BTreeMap<RepoPath, String>,
    pub map: ImportMap,
    /// The files that pytest collects.
    pub test_files: BTreeSet<RepoPath>,
    /// The interpreter that runs the suite.
    pub python: (u8, u8),
    /// The version of each installed distribution, by its name in lower case and with `-` between words.
    pub packages: BTreeMap<String, String>,
    /// The recent revisions, newest first, starting with what is not committed. There may be none.
    pub history: Vec<Revision>,
}

/// A patch, with its kind, its explanation and its caveats.
pub type Repair = CodeChanges;

impl Codebase {
    pub fn apply(&mut self, patch: &Patch) {
        for change in &patch.changes {
            match &change.after {
                Some(text) => self.files.insert(change.path.clone(), text.clone()),
                None => self.files.remove(&change.path),
            };
        }
    }

    /// The patch that gives these files the text that they have in `later`.
    pub fn patch_to(&self, later: &Self) -> Patch {
        let changed = later.files.iter().filter(|(path, text)| self.files.get(*path) != Some(text));
        Patch { changes: changed.filter_map(|(path, text)| self.change(path, text.clone())).collect() }
    }

    /// The change that gives a file this text, unless it has that already.
    pub(crate) fn change(&self, path: &RepoPath, after: String) -> Option<FileChange> {
        let before = self.files.get(path).filter(|before| **before != after)?;
        Some(FileChange { path: path.clone(), before: Some(before.clone()), after: Some(after) })
    }

    /// Whether a file is a test, a `conftest.py` or a helper in a folder of tests.
    pub fn is_test_side(&self, path: &RepoPath) -> bool {
        let holds_tests = |folder: &RepoPath| self.test_files.iter().any(|test| test.is_within(folder));
        let is_test_folder = |folder: RepoPath| match folder.name() {
            "tests" | "unittests" | "unit_tests" => true,
            // A package may offer its users a `test` or `testing` module.
            "test" | "testing" | "t" | "spec" | "specs" | "testsuite" => holds_tests(&folder),
            _ => false,
        };
        self.test_files.contains(path)
            || path.name() == "conftest.py"
            || is_test_file(path)
            || path.parent().ancestors().any(is_test_folder)
    }
}

/// A codebase whose files are parsed when first asked for.
pub(crate) struct Project<'a> {
    pub code: &'a Codebase,
    parsed: BTreeMap<&'a RepoPath, OnceCell<File>>,
}

/// A parsed Python file.
pub(crate) struct File {
    pub path: RepoPath,
    /// The module's dotted name.
    pub module: String,
    pub tree: Tree,
    pub is_test_side: bool,
}

impl File {
    pub(crate) fn new(path: &RepoPath, saved: &str, code: &Codebase) -> Self {
        let (module, is_test_side) = (module_name(path, code), code.is_test_side(path));
        Self { path: path.clone(), module, tree: Tree::parse(saved), is_test_side }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.tree.root().walk()
    }

    pub(crate) fn all(&self, kind: &str) -> impl Iterator<Item = Node<'_>> {
        self.tree.root().all(kind)
    }
}

/// The dotted name of a path, even of one that no longer exists.
pub(crate) fn module_name(path: &RepoPath, code: &Codebase) -> String {
    code.map.module(path).map(|module| module.import.clone()).unwrap_or_else(|| {
        let below_roots = code.map.modules.iter().filter_map(|module| path.below(&module.root));
        let rest = below_roots.min_by_key(|rest| rest.len()).unwrap_or(path.as_str());
        rest.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
    })
}

impl<'a> Project<'a> {
    pub(crate) fn new(code: &'a Codebase) -> Self {
        let sources = code.files.keys().filter(|path| path.name().ends_with(".py"));
        Self { code, parsed: sources.map(|path| (path, OnceCell::new())).collect() }
    }

    pub(crate) fn file(&self, path: &RepoPath) -> Option<&File> {
        let saved = self.code.files.get(path)?;
        Some(self.parsed.get(path)?.get_or_init(|| File::new(path, saved, self.code)))
    }

    pub(crate) fn module(&self, dotted: &str) -> Option<&File> {
        self.file(&self.code.map.modules.iter().find(|module| module.import == dotted)?.path)
    }

    /// The files that hold this text anywhere.
    pub(crate) fn mentioning(&self, text: &str) -> Vec<&File> {
        self.files_where(|_, saved| saved.contains(text))
    }

    /// The files whose path and text pass a check. No others are parsed.
    pub(crate) fn files_where(&self, is_wanted: impl Fn(&RepoPath, &str) -> bool) -> Vec<&File> {
        let wanted = self.code.files.iter().filter(|(path, saved)| is_wanted(path, saved));
        wanted.filter_map(|(path, _)| self.file(path)).collect()
    }

    /// Like `mentioning`, without the files on the tests' side.
    pub(crate) fn sources_mentioning(&self, text: &str) -> impl Iterator<Item = &File> {
        self.mentioning(text).into_iter().filter(|file| !file.is_test_side)
    }

    /// The functions or classes of this name, as `kind` says, each with its file.
    pub(crate) fn definitions<'p>(&'p self, kind: &'p str, name: &str) -> Vec<(&'p File, Node<'p>)> {
        let in_file = |file: &'p File| file.all(kind).filter(|node| node.name() == name).map(move |node| (file, node));
        self.mentioning(name).into_iter().flat_map(in_file).collect()
    }

    pub(crate) fn statement(&self, frame: &Frame) -> Option<(&File, Node<'_>)> {
        let file = self.file(&frame.path)?;
        Some((file, file.tree.statement_at(frame.line)?))
    }

    /// The statement of a frame, if that is on the tests' side.
    pub(crate) fn test_statement(&self, frame: &Frame) -> Option<Node<'_>> {
        self.file(&frame.path).filter(|file| file.is_test_side)?.tree.statement_at(frame.line)
    }

    /// Whether a top-level name is one of the project's packages or modules.
    pub(crate) fn owns(&self, package: &str) -> bool {
        self.code.map.modules.iter().any(|module| module.package() == package)
    }

    /// The repair that makes `fix`'s splices in each file that mentions `word`, if it makes any.
    pub(crate) fn repair<'p>(
        &'p self,
        kind: RepairKind,
        word: &str,
        explanation: &str,
        fix: impl Fn(&'p File) -> Vec<Splice>,
    ) -> Option<Repair> {
        self.repair_in(kind, self.mentioning(word), explanation, fix)
    }

    /// Like `repair`, in these files.
    pub(crate) fn repair_in<'p>(
        &'p self,
        kind: RepairKind,
        files: Vec<&'p File>,
        explanation: &str,
        fix: impl Fn(&'p File) -> Vec<Splice>,
    ) -> Option<Repair> {
        let (mut changes, mut lines, mut caveats) = (Vec::new(), 0, BTreeSet::new());
        for file in files {
            let (before, splices) = (self.code.files.get(&file.path)?, fix(file));
            let after = apply(before, &splices);
            // A rule that met syntax it did not foresee must not break a file that no test imports.
            if after != *before && (file.tree.is_broken || !Tree::parse(&after).is_broken) {
                let line =
                    |splice: &Splice| file.tree.text.bytes().take(splice.range.start).filter(|b| *b == b'\n').count();
                lines += splices.iter().map(line).collect::<BTreeSet<_>>().len();
                caveats.extend(splices.iter().filter_map(|splice| splice.caveat.clone()));
                changes.push(FileChange { path: file.path.clone(), before: Some(before.clone()), after: Some(after) });
            }
        }
        let explanation = format!("{explanation} ({})", count(lines, "place"));
        let caveats = Vec::from_iter(caveats);
        (!changes.is_empty()).then_some(Repair { kind, explanation, caveats, patch: Patch { changes } })
    }
}
