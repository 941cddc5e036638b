//! A project's files in memory, each with as much of its content as the map needs.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::is_test_path;
use testcraft_domain::text::{decode, decode_python};
use testcraft_domain::{Language, RepoPath};

use crate::syntax::Tree;

const LARGEST_FILE: usize = 2 << 20;
/// An average line that is longer was not written by hand.
const LONGEST_AVERAGE_LINE: usize = 500;
const FOREIGN_SCRIPTS: [&str; 4] = ["vendor", "bower_components", ".yarn", ".next"];
const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

/// The grammar that a file is parsed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Python,
    TypeScript,
    /// JavaScript too, which may hold JSX whatever its ending.
    Tsx,
    Go,
}

/// Parses source text for the map.
pub trait Reader: Sync {
    /// Returns `None` for source that is nested too deeply.
    fn tree(&self, dialect: Dialect, source: &str) -> Option<Tree>;
    /// The import roots that a packaging file names, relative to it.
    fn import_roots(&self, file_name: &str, source: &[u8]) -> Vec<String>;
}

/// One file of the project, parsed if it is source.
#[derive(Debug, Default)]
pub struct File {
    pub(crate) path: RepoPath,
    pub(crate) dialect: Option<Dialect>,
    pub(crate) tree: Tree,
    /// The text, which is kept only for settings and SQL.
    pub(crate) text: String,
    /// The import roots, if it is a Python packaging file.
    pub(crate) import_roots: Option<Vec<String>>,
    /// Why it was not read.
    pub(crate) unread: Option<String>,
}

/// All the files that are mapped.
#[derive(Default)]
pub struct Codebase {
    pub(crate) files: BTreeMap<RepoPath, File>,
    /// The files that a plan deletes, so that an import of one is not taken for a third-party package.
    pub(crate) deleted: BTreeSet<RepoPath>,
}

impl File {
    /// Whether the map needs more of the file than its name.
    pub fn is_wanted(path: &RepoPath) -> bool {
        dialect(path).is_some() || is_settings(path)
    }

    pub fn listed(path: RepoPath) -> Self {
        Self { dialect: dialect(&path), path, ..Self::default() }
    }

    pub fn unreadable(path: RepoPath, reason: String) -> Self {
        Self { unread: Some(reason), ..Self::listed(path) }
    }

    pub fn read(path: RepoPath, bytes: &[u8], reader: &dyn Reader) -> Self {
        if bytes.len() > LARGEST_FILE {
            return Self::unreadable(path, format!("it is larger than the limit of {} MB", LARGEST_FILE >> 20));
        }
        let decode = if path.name().ends_with(".py") { decode_python } else { decode };
        let (mut file, text) = (Self::listed(path), &*decode(bytes));
        if MANIFESTS.contains(&file.path.name()) {
            file.import_roots = Some(reader.import_roots(file.path.name(), bytes));
        }
        if is_settings(&file.path) {
            file.text = text.to_owned();
        }
        if file.is_script() && text.len() > LONGEST_AVERAGE_LINE * (text.lines().count() + 20) {
            file.unread = Some("it is minified".into());
        } else if let Some(dialect) = file.dialect {
            match reader.tree(dialect, text) {
                Some(tree) => file.tree = tree,
                None => file.unread = Some(format!("it is nested deeper than the limit of {}", crate::DEEPEST)),
            }
        }
        file
    }

    pub(crate) fn language(&self) -> Language {
        match self.dialect {
            Some(Dialect::Python) => Language::Python,
            Some(Dialect::TypeScript | Dialect::Tsx) => Language::JavaScript,
            Some(Dialect::Go) => Language::Go,
            None => Language::Other,
        }
    }

    pub(crate) fn is_python(&self) -> bool {
        self.language() == Language::Python
    }

    pub(crate) fn is_script(&self) -> bool {
        self.language() == Language::JavaScript
    }

    pub(crate) fn is_go(&self) -> bool {
        self.language() == Language::Go
    }

    pub(crate) fn is_typescript(&self) -> bool {
        matches!(ending(&self.path), "ts" | "tsx" | "mts" | "cts")
    }

    pub(crate) fn folder(&self) -> &str {
        self.path.as_str().rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

impl Codebase {
    pub fn new(files: Vec<File>) -> Self {
        Self { files: files.into_iter().map(|file| (file.path.clone(), file)).collect(), deleted: BTreeSet::new() }
    }

    pub(crate) fn put(&mut self, file: File) {
        self.deleted.remove(&file.path);
        self.files.insert(file.path.clone(), file);
    }

    pub(crate) fn delete(&mut self, path: &RepoPath) {
        self.files.remove(path);
        self.deleted.insert(path.clone());
    }
}

/// Whether the file is a test, and so may do wrong things on purpose.
pub(crate) fn is_test(path: &RepoPath) -> bool {
    is_test_path(path)
        || [".test.", ".spec.", ".e2e-spec.", "_test.go"].iter().any(|part| path.name().contains(part))
        || path.parent().parts().any(|folder| matches!(folder, "test" | "__tests__" | "__mocks__" | "e2e"))
}

pub(crate) fn ending(path: &RepoPath) -> &str {
    path.name().rsplit_once('.').map_or("", |(_, ending)| ending)
}

fn dialect(path: &RepoPath) -> Option<Dialect> {
    let dialect = match ending(path) {
        "py" => return Some(Dialect::Python),
        "go" => Dialect::Go,
        "ts" | "mts" | "cts" => Dialect::TypeScript,
        "tsx" | "js" | "jsx" | "mjs" | "cjs" => Dialect::Tsx,
        _ => return None,
    };
    let is_vendored = path.parts().any(|part| FOREIGN_SCRIPTS.contains(&part));
    let is_foreign = (is_vendored && !matches!(ending(path), "ts" | "tsx")) || path.name().ends_with(".min.js");
    (!is_foreign).then_some(dialect)
}

fn is_settings(path: &RepoPath) -> bool {
    let name = path.name();
    match ending(path) {
        "sql" | "prisma" => true,
        "json" => name == "package.json" || name.contains("tsconfig") || name.starts_with("jsconfig"),
        "txt" | "in" => path.as_str().contains("requirements"),
        _ => MANIFESTS.contains(&name) || matches!(name, "go.mod" | "Pipfile" | "environment.yml"),
    }
}
