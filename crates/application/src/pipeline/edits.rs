//! Notices the source files that are edited while a run works on its copies of them.

use std::collections::BTreeMap;

use testcraft_conventions::is_test_path;
use testcraft_domain::{Language, ModuleError, RepoPath, digest};

use crate::{Error, Ports, ProjectIndex};

/// A digest of each source file, from before the first copy was made.
pub struct SourceDigests(BTreeMap<RepoPath, String>);

/// The source files that are no longer as they were.
pub struct Edits(Vec<RepoPath>);

impl SourceDigests {
    pub fn take(ports: &Ports, index: &ProjectIndex) -> Self {
        let sources = index.files.iter().filter(|path| Language::of(path) != Language::Other && !is_test_path(path));
        Self(sources.map(|path| (path.clone(), digest_of(ports, path).unwrap_or_default())).collect())
    }

    pub fn edits(&self, ports: &Ports) -> Edits {
        let edited = self.0.iter().filter(|(path, before)| digest_of(ports, path).unwrap_or_default() != **before);
        Edits(edited.map(|(path, _)| path.clone()).collect())
    }
}

impl Edits {
    /// Why tests that rest on the files for which `matters` holds cannot be called verified.
    pub fn error(&self, matters: impl Fn(&RepoPath) -> bool) -> Option<ModuleError> {
        self.0.iter().find(|path| matters(path)).cloned().map(ModuleError::Edited)
    }
}

fn digest_of(ports: &Ports, path: &RepoPath) -> Result<String, Error> {
    Ok(digest(&[&ports.workspace.read(path)?.unwrap_or_default()]))
}
