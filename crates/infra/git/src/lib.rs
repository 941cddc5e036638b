//! The user's files: listed as git would, copied to scratch folders, and changed only through a journal.
//! A folder without git is served the same way.

mod diff;
mod journal;
mod listing;
mod scratch;

use std::io;
use std::path::{Path, PathBuf};

use testcraft_application::{Error, Scratch, Workspace};
use testcraft_domain::{Patch, PatchRefusal, RepoPath};

pub use diff::unified_diff;
pub use journal::state_folder;
pub use scratch::RunFolder;

pub struct Repository {
    root: PathBuf,
    copies: PathBuf,
}

impl Repository {
    /// Scratch copies are made under `copies`.
    pub fn new(root: &Path, copies: &Path) -> Self {
        Self { root: root.to_owned(), copies: copies.to_owned() }
    }

    /// Rolls back a write that a crash cut short, and returns the files that it touched.
    pub fn recover(&self) -> Result<Vec<RepoPath>, Error> {
        Ok(journal::recover(&self.root)?)
    }
}

impl Workspace for Repository {
    fn files(&self) -> Result<Vec<RepoPath>, Error> {
        Ok(listing::files(&self.root))
    }

    fn exists(&self, path: &RepoPath) -> bool {
        path.under(&self.root).symlink_metadata().is_ok()
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
        Ok(read(&path.under(&self.root))?)
    }

    fn scratch(&self) -> Result<Box<dyn Scratch>, Error> {
        Ok(Box::new(scratch::Copy::of(&self.root, &self.copies)?))
    }

    fn check(&self, patch: &Patch) -> Result<(), Error> {
        for change in &patch.changes {
            refuse_unsafe_target(&self.root, change)?;
            if self.read(&change.path)?.as_deref() != change.before.as_deref().map(str::as_bytes) {
                return Err(PatchRefusal::Stale(change.path.clone()).into());
            }
        }
        Ok(())
    }

    fn apply(&self, patch: &Patch, spare_folders: &[RepoPath]) -> Result<(), Error> {
        self.check(patch)?;
        let _lock = journal::lock(&self.root)?;
        self.check(patch)?;
        journal::write(&self.root, patch)?;
        journal::remove_folders(&self.root, spare_folders);
        Ok(())
    }
}

fn refuse_unsafe_target(root: &Path, change: &testcraft_domain::FileChange) -> Result<(), PatchRefusal> {
    if change.is_protected() {
        return Err(PatchRefusal::Protected(change.path.clone()));
    }
    let link = change.path.ancestors().find(|path| !path.is_root() && path.under(root).is_symlink());
    link.map_or(Ok(()), |link| Err(PatchRefusal::Symlink(link)))
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs_err::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests;
