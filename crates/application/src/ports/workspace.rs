//! The user's files, their history in git, and scratch copies of them.

use std::path::{Path, PathBuf};

use testcraft_domain::{LocalSettings, Patch, RepoPath, Revision};

use crate::{Changes, Error};

/// The user's files.
#[cfg_attr(test, mockall::automock)]
pub trait Workspace: Sync {
    /// Every regular file that git would not ignore, outside environments.
    fn files(&self) -> Result<Vec<RepoPath>, Error>;
    fn exists(&self, path: &RepoPath) -> bool;
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error>;
    fn scratch_with(&self, settings: LocalSettings) -> Result<Box<dyn Scratch>, Error>;
    /// A copy that holds no private value.
    fn scratch(&self) -> Result<Box<dyn Scratch>, Error> {
        self.scratch_with(LocalSettings::StandIns)
    }
    /// A digest of what a copy gets besides the files: build products, and stand-ins for local settings.
    fn digest_of_ignored(&self) -> String;
    /// Whether `apply` would take the patch.
    fn check(&self, patch: &Patch) -> Result<(), Error>;
    /// Writes all of the patch or none, then removes those of `spare_folders` that are empty.
    fn apply(&self, patch: &Patch, spare_folders: &[RepoPath]) -> Result<(), Error>;
    /// Writes a file of testcraft's own, at `path` within its state folder, and says where that is.
    fn keep(&self, path: &RepoPath, text: &str, appends: bool) -> Result<RepoPath, Error>;
    /// The files right in a folder within the state folder, named as `keep` names them.
    fn kept(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, Error>;
    /// Removes the file at `path` within the state folder.
    fn discard(&self, path: &RepoPath) -> Result<(), Error>;
}

/// The repository's commits.
pub trait Versions: Sync {
    /// Newest first, starting with what is not committed. A folder without git has none.
    fn history(&self) -> Vec<Revision>;
    /// Since the merge base with `reference`, or with the main branch; with what is not committed or not tracked.
    fn changes(&self, reference: Option<&str>) -> Result<Changes, Error>;
    /// The text of a `.git` file that leads to the repository's own folder, if there is one.
    fn pointer(&self) -> Option<String>;
    /// Refuses where there is no commit to branch from.
    fn head(&self) -> Result<Head, Error>;
    /// Makes a branch from the head, with a commit for each message and patch, and says what it is called. The
    /// user's branch, index and files stay as they are. If it fails, there is no branch.
    fn branch(&self, name: &str, commits: &[(String, &Patch)]) -> Result<String, Error>;
}

/// The commit that is checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// None if it is detached.
    pub branch: Option<String>,
    pub commit: String,
    pub has_uncommitted_work: bool,
}

/// A copy of the user's files, deleted when dropped.
pub trait Scratch: Send + Sync {
    fn path(&self) -> &Path;
    fn settings(&self) -> LocalSettings;
    /// The git-ignored files that may hold settings, whether or not this copy has them.
    fn stand_ins(&self) -> Vec<RepoPath>;
    /// The path of another copy, with these settings and under another name. It gets whatever is put into this one.
    fn twin(&self, settings: LocalSettings) -> Result<PathBuf, Error>;
    /// Writes the file, or with `None` removes it.
    fn put(&self, path: &RepoPath, text: Option<&str>) -> Result<(), Error>;
    /// A file of the copy as text; empty if it is not there.
    fn text(&self, path: &RepoPath) -> Result<String, Error>;
    /// The files that git would not ignore and that differ from the user's, each with its text. One that is
    /// gone, a link or not text has none.
    fn differences(&self) -> Result<Vec<(RepoPath, Option<String>)>, Error>;
    /// Makes the file as the user has it.
    fn restore(&self, path: &RepoPath) -> Result<(), Error>;
}
