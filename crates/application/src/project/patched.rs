//! A view of the workspace with a patch applied, so that a change can be judged before it is written.

use testcraft_domain::{FileChange, LocalSettings, Patch, RepoPath};

use crate::{Error, Scratch, Workspace};

/// The user's files as they read once a patch is applied.
pub struct Patched<'a> {
    files: &'a dyn Workspace,
    patch: Patch,
}

impl<'a> Patched<'a> {
    pub fn new(files: &'a dyn Workspace, patch: Patch) -> Self {
        Self { files, patch }
    }

    fn change(&self, path: &RepoPath) -> Option<&FileChange> {
        self.patch.changes.iter().find(|change| change.path == *path)
    }
}

impl Workspace for Patched<'_> {
    fn files(&self) -> Result<Vec<RepoPath>, Error> {
        let mut files = [self.files.files()?, self.patch.paths()].concat();
        files.retain(|path| self.change(path).is_none_or(|change| change.after.is_some()));
        files.sort();
        files.dedup();
        Ok(files)
    }

    fn exists(&self, path: &RepoPath) -> bool {
        self.change(path).map_or_else(|| self.files.exists(path), |change| change.after.is_some())
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
        self.change(path).map_or_else(|| self.files.read(path), |change| Ok(change.after.clone().map(Into::into)))
    }

    fn scratch_with(&self, settings: LocalSettings) -> Result<Box<dyn Scratch>, Error> {
        self.files.scratch_with(settings).and_then(|scratch| put_patch(&*scratch, &self.patch).map(|()| scratch))
    }

    fn digest_of_ignored(&self) -> String {
        self.files.digest_of_ignored()
    }

    fn check(&self, patch: &Patch) -> Result<(), Error> {
        self.files.check(&self.patch.clone().then(patch))
    }

    fn apply(&self, patch: &Patch, spare_folders: &[RepoPath]) -> Result<(), Error> {
        self.files.apply(&self.patch.clone().then(patch), spare_folders)
    }

    fn keep(&self, path: &RepoPath, text: &str, appends: bool) -> Result<RepoPath, Error> {
        self.files.keep(path, text, appends)
    }

    fn kept(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        self.files.kept(folder)
    }

    fn discard(&self, path: &RepoPath) -> Result<(), Error> {
        self.files.discard(path)
    }
}

pub fn put_patch(scratch: &dyn Scratch, patch: &Patch) -> Result<(), Error> {
    patch.changes.iter().try_for_each(|file| scratch.put(&file.path, file.after.as_deref()))
}
