//! The source files within a folder, less those that the settings exclude.

use testcraft_domain::{Language, LeftOut, Omission, RepoPath};

use crate::ProjectIndex;

/// Tells which files within `scope` are source.
pub struct Sources<'a> {
    pub index: &'a ProjectIndex,
    pub scope: &'a RepoPath,
    pub exclude: &'a [RepoPath],
}

impl Sources<'_> {
    /// Whether tests should cover the file.
    pub fn has(&self, path: &RepoPath) -> bool {
        path.is_within(self.scope) && Language::of(path) != Language::Other && self.left_out(path).is_none()
    }

    /// Whether the user can make the file a target by naming it.
    pub fn may_be_named(&self, path: &RepoPath) -> bool {
        self.left_out(path).is_none_or(|left_out| !left_out.reason.is_obvious())
    }

    /// Why a file within the scope is no source.
    pub fn left_out(&self, path: &RepoPath) -> Option<LeftOut> {
        let by_layout = self.index.tree.left_out(path, self.index.map.module(path), self.scope);
        let excluded = self.excluded(path).map(|place| LeftOut { place: place.clone(), reason: Omission::Excluded });
        excluded.or(by_layout)
    }

    pub fn is_in_scope(&self, path: &RepoPath) -> bool {
        path.is_within(self.scope) && self.excluded(path).is_none()
    }

    /// Whether a manifest or a test file belongs to the project, and not to a sample or to vendored code.
    pub fn is_the_projects(&self, path: &RepoPath, language: Language) -> bool {
        self.is_in_scope(path) && !self.index.tree.is_foreign(path, language, self.index.map.module(path), self.scope)
    }

    fn excluded(&self, path: &RepoPath) -> Option<&RepoPath> {
        self.exclude.iter().find(|excluded| path.is_within(excluded))
    }
}
