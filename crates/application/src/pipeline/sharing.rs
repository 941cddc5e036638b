//! Lets the new files of a folder share their helpers, if the whole suite is as good with that as without.

use std::collections::BTreeMap;

use testcraft_domain::{FileChange, RepoPath};

use super::candidate::Candidate;
use super::suite::NewFile;
use crate::{Error, Ports, TestEnvironment};

/// Test files without the helpers that they share, and the files that now hold those.
#[derive(Default)]
pub struct SharedHelpers {
    pub tests: Vec<FileChange>,
    pub support: Vec<FileChange>,
}

impl SharedHelpers {
    /// Nothing in it is judged yet.
    pub fn find(ports: &Ports, environment: &TestEnvironment, candidates: &[&Candidate]) -> Result<Self, Error> {
        let mut folders: BTreeMap<RepoPath, Vec<&Candidate>> = BTreeMap::new();
        for candidate in candidates.iter().filter(|candidate| candidate.has_tests()) {
            folders.entry(candidate.placement.path.parent()).or_default().push(candidate);
        }
        let mut found = Self::default();
        for (folder, candidates) in folders {
            let bodies = Vec::from_iter(candidates.iter().map(|each| (&each.placement.path, each.body())));
            let Some(shared) = candidates[0].format().share(ports, environment, &folder, &bodies)? else { continue };
            found
                .tests
                .extend(candidates.iter().zip(shared.bodies).map(|(candidate, body)| candidate.with_body(&body)));
            found.support.extend(shared.support);
        }
        Ok(found)
    }

    /// What would be written in place of `files`.
    pub fn changes(&self, files: &[&mut dyn NewFile]) -> Vec<FileChange> {
        let own = files.iter().filter_map(|file| file.change());
        let slimmed = own.map(|file| self.tests.iter().find(|other| other.path == file.path).unwrap_or(file));
        slimmed.chain(&self.support).cloned().collect()
    }
}

/// A language's answer for one folder.
pub struct SharedInFolder {
    /// For each of the files that it was given, the new text without the marker.
    pub bodies: Vec<String>,
    pub support: Vec<FileChange>,
}
