//! The user's files: listed as git would, copied to scratch folders, and changed only through a journal.
//! A folder without git is served the same way.

mod changes;
mod diff;
mod error;
mod ignored;
mod journal;
mod listing;
mod revisions;
mod scratch;
mod undo_log;
mod versions;

use std::collections::BTreeMap;
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use diff::unified_diff;
pub use journal::state_folder;
pub use listing::files as list_files;
pub use scratch::RunFolder;
use testcraft_application::{Error, Scratch, Workspace};
use testcraft_domain::{FileChange, LocalSettings, Patch, PatchRefusal, RepoPath, STATE_FOLDER, Secrets, digest};
pub use versions::Git;

use self::error::GitError;
use self::ignored::Ignored;
use self::listing::Listing;

/// About the size of a new session store.
const PROBE_BYTES: usize = 32 << 10;
/// For the folders that hold copies of the user's files, and what their tests have printed.
const OWNER_ONLY: u32 = 0o700;

/// The user's files, with or without git.
pub struct Repository {
    root: PathBuf,
    copies: PathBuf,
    allowed: Vec<PathBuf>,
    /// Taken once, for the submodules and the ignored files.
    first_listing: OnceLock<Listing>,
    ignored: OnceLock<Arc<Ignored>>,
}

impl Repository {
    /// Scratch copies are made under `copies`.
    pub fn new(root: &Path, copies: &Path) -> Self {
        let (allowed, first_listing, ignored) = Default::default();
        Self { root: root.to_owned(), copies: copies.to_owned(), allowed, first_listing, ignored }
    }

    /// Git-ignored files at or below these paths are copied as they are.
    pub fn allowing(self, allowed: Vec<PathBuf>) -> Self {
        Self { allowed, ..self }
    }

    /// Adds the private values of the git-ignored settings to `secrets`.
    pub fn with_secrets(&self, mut secrets: Secrets) -> Secrets {
        self.ignored().add_secrets_to(&mut secrets);
        secrets
    }

    /// The folders that are repositories of their own.
    pub fn submodules(&self) -> Vec<RepoPath> {
        let folders = self.first_listing().folders.iter().filter_map(|folder| listing::repo_path(folder));
        folders.filter(|folder| !folder.is_root() && self.exists(&folder.child(".git"))).collect()
    }

    fn first_listing(&self) -> &Listing {
        self.first_listing.get_or_init(|| Listing::of(&self.root))
    }

    fn ignored(&self) -> &Arc<Ignored> {
        self.ignored
            .get_or_init(|| Arc::new(Ignored::of(&self.root, self.first_listing(), &self.allowed, &self.copies)))
    }

    /// Writes a report at a path that the user has chosen, or with `None` removes it. A link in the repository must
    /// not redirect that.
    pub fn publish(&self, path: &Path, text: Option<&str>) -> Result<(), Error> {
        if let Some(inside) = path.strip_prefix(&self.root).ok().and_then(listing::repo_path) {
            refuse_unsafe_target(&self.root, &FileChange::create(inside, String::new()))?;
        }
        match text {
            Some(text) if path.exists() && !path.is_file() => fs_err::write(path, text)?,
            Some(text) => {
                // Half a report must not pass for one. Shards may write at once, so each stages under its own name.
                let folder = path.parent().unwrap_or(path);
                fs_err::create_dir_all(folder)?;
                let mut file =
                    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
                file.write_all(text.as_bytes())?;
                file.persist(path).map_err(io::Error::from)?;
            }
            None if path.is_file() => fs_err::remove_file(path)?,
            None => {}
        }
        Ok(())
    }

    /// Rolls back a write that a crash cut short, and returns the files that it touched.
    pub fn recover(&self) -> Result<Vec<RepoPath>, Error> {
        journal::recover(&self.root)
    }

    /// Checks that a session could be recorded, without leaving a trace.
    pub fn check_writable(&self) -> Result<(), Error> {
        let path = RepoPath::root().child(STATE_FOLDER);
        let folder = if self.exists(&path) { path.under(&self.root) } else { self.root.clone() };
        let probe = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[0; PROBE_BYTES]));
        Ok(probe.map_err(|cause| GitError::Unwritten { path, cause })?)
    }

    /// Keeps other runs from undoing or resuming until the file is dropped. Fails if one is doing so.
    pub fn take_turn(&self) -> Result<File, Error> {
        try_lock(&self.root, GitError::HistoryInUse)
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

    fn scratch_with(&self, settings: LocalSettings) -> Result<Box<dyn Scratch>, Error> {
        let copy = scratch::ScratchCopy::of(&self.root, &self.copies, Arc::clone(self.ignored()), settings);
        Ok(Box::new(copy.map_err(Error::NoTemporaryFiles)?))
    }

    fn digest_of_ignored(&self) -> String {
        let stamp = |path: PathBuf| {
            let found = self.root.join(&path).metadata().ok();
            (path, found.map(|found| (found.len(), found.modified().ok())))
        };
        let products = BTreeMap::from_iter(self.ignored().copied(LocalSettings::StandIns).into_iter().map(stamp));
        digest(&[format!("{products:?} {:?}", self.ignored().stand_ins(LocalSettings::StandIns)).as_bytes()])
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
        // Another run may have been killed since this one began.
        journal::roll_back(&self.root)?;
        self.check(patch)?;
        journal::write(&self.root, patch)?;
        journal::remove_folders(&self.root, spare_folders);
        Ok(())
    }

    fn keep(&self, path: &RepoPath, text: &str, appends: bool) -> Result<RepoPath, Error> {
        let _lock = journal::lock(&self.root)?;
        let path = in_state_folder(path);
        refuse_link(&self.root, &path)?;
        let earlier = if appends { read(&path.under(&self.root))?.unwrap_or_default() } else { Vec::new() };
        match journal::replace(&path.under(&self.root), &[&earlier, text.as_bytes()].concat()) {
            Ok(()) => Ok(path),
            Err(cause) => Err(GitError::Unwritten { path, cause }.into()),
        }
    }

    fn kept(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        let (folder, mut files) = (in_state_folder(folder), Vec::new());
        if folder.under(&self.root).is_dir() {
            for entry in fs_err::read_dir(folder.under(&self.root))? {
                let entry = entry?;
                files.extend(entry.file_type()?.is_file().then(|| folder.child(&entry.file_name().to_string_lossy())));
            }
        }
        files.retain(|file| !file.name().starts_with(journal::STAGED));
        files.sort();
        Ok(files)
    }

    fn discard(&self, path: &RepoPath) -> Result<(), Error> {
        let (_lock, path) = (journal::lock(&self.root)?, in_state_folder(path));
        refuse_link(&self.root, &path)?;
        Ok(fs_err::remove_file(path.under(&self.root))?)
    }
}

fn try_lock(folder: &Path, if_held: GitError) -> Result<File, Error> {
    let file = fs_err::File::open(folder)?.into_file();
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(if_held.into()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn in_state_folder(path: &RepoPath) -> RepoPath {
    path.parts().fold(RepoPath::root().child(STATE_FOLDER), |folder, part| folder.child(part))
}

fn refuse_unsafe_target(root: &Path, change: &FileChange) -> Result<(), PatchRefusal> {
    if change.is_protected() {
        return Err(PatchRefusal::Protected(change.path.clone()));
    }
    refuse_link(root, &change.path)
}

fn refuse_link(root: &Path, path: &RepoPath) -> Result<(), PatchRefusal> {
    let link = path.ancestors().find(|path| !path.is_root() && path.under(root).is_symlink());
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
