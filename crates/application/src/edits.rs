//! Notices the source files that are edited while a run works on its copies of them.

use std::collections::BTreeMap;

use testcraft_domain::{Language, ModuleError, RepoPath, digest, is_test_path};

use crate::survey::ProjectIndex;
use crate::{Error, Ports};

/// A digest of each source file, from before the first copy was made.
pub(crate) struct SourceDigests(BTreeMap<RepoPath, String>);

/// The source files that are no longer as they were.
pub(crate) struct Edits(Vec<RepoPath>);

impl SourceDigests {
    pub(crate) fn take(ports: &Ports, survey: &ProjectIndex) -> Self {
        let sources = survey.files.iter().filter(|path| Language::of(path) != Language::Other && !is_test_path(path));
        Self(sources.map(|path| (path.clone(), digest_of(ports, path).unwrap_or_default())).collect())
    }

    pub(crate) fn edits(&self, ports: &Ports) -> Edits {
        let edited = self.0.iter().filter(|(path, before)| digest_of(ports, path).unwrap_or_default() != **before);
        Edits(edited.map(|(path, _)| path.clone()).collect())
    }
}

impl Edits {
    /// Why tests that rest on the files for which `matters` holds cannot be called verified.
    pub(crate) fn obstacle(&self, matters: impl Fn(&RepoPath) -> bool) -> Option<ModuleError> {
        self.0.iter().find(|path| matters(path)).cloned().map(ModuleError::Edited)
    }
}

fn digest_of(ports: &Ports, path: &RepoPath) -> Result<String, Error> {
    Ok(digest(&[&ports.workspace.read(path)?.unwrap_or_default()]))
}
