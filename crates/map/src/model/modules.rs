//! Source files, with their imports and exports.

use std::collections::BTreeSet;

use testcraft_domain::{Language, RepoPath};

/// What one file imports and exports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub language: Language,
    /// Python's dotted name, or the import path of a Go package.
    pub module: Option<String>,
    pub imports: Vec<Import>,
    /// These include what it re-exports from other files.
    pub exports: Vec<Export>,
    /// It may export more than can be seen.
    pub has_unknown_exports: bool,
}

/// One module that an import statement loads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub line: u32,
    /// As written.
    pub specifier: String,
    /// As the other file calls them: `default` for a default import, and `*` for all.
    pub names: Vec<String>,
    pub target: ImportTarget,
    pub loading: Loading,
    pub is_reexport: bool,
}

/// What an import resolves to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImportTarget {
    /// One file, or those of a Go package.
    Files(Vec<RepoPath>),
    /// A third-party package, or the standard library.
    External,
    /// A package that no `package.json` above the file lists.
    Undeclared,
    /// It points into the project, and nothing is there.
    Missing,
    Unknown,
}

/// When an import is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loading {
    /// As the file loads.
    #[default]
    Eager,
    /// When a function runs.
    Lazy,
    /// Only for the type checker.
    Types,
}

/// A name that other files can import.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    pub name: String,
    pub line: u32,
    pub kind: ExportKind,
    /// The file that defines it, if that is another.
    pub origin: Option<RepoPath>,
}

/// What an exported name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportKind {
    Function,
    Class,
    Type,
    Value,
}

impl SourceFile {
    /// The repository's files that it imports.
    pub fn imported(&self) -> BTreeSet<&RepoPath> {
        self.imports.iter().flat_map(Import::files).collect()
    }
}

impl Import {
    pub fn files(&self) -> &[RepoPath] {
        match &self.target {
            ImportTarget::Files(files) => files,
            _ => &[],
        }
    }
}
