//! Writes are announced in a journal first, so that one which is cut short can be rolled back.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fs_err::File;
use serde::{Deserialize, Serialize};
use testcraft_domain::{FileChange, Patch, RepoPath, STATE_FOLDER};

use crate::{read, refuse_unsafe_target};

const JOURNAL: &str = "journal.json";
const STAGED: &str = "staged";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    files: Vec<JournalFile>,
    new_folders: Vec<RepoPath>,
}

#[derive(Serialize, Deserialize)]
struct JournalFile {
    path: RepoPath,
    before: Option<String>,
    after: Option<String>,
}

/// Makes testcraft's own folder, which ignores itself in git.
pub fn state_folder(root: &Path) -> io::Result<PathBuf> {
    let folder = root.join(STATE_FOLDER);
    if folder.is_symlink() {
        return Err(io::Error::other(format!("{} is a symbolic link", folder.display())));
    }
    if !folder.join(".gitignore").exists() {
        fs_err::create_dir_all(&folder)?;
        fs_err::write(folder.join(".gitignore"), "*\n")?;
    }
    Ok(folder)
}

/// Keeps other runs from writing until it is dropped.
pub(crate) fn lock(root: &Path) -> io::Result<std::fs::File> {
    let file = File::open(state_folder(root)?)?.into_file();
    file.lock()?;
    Ok(file)
}

/// Call with the lock held.
pub(crate) fn write(root: &Path, patch: &Patch) -> io::Result<()> {
    begin(root, patch)?;
    match patch.changes.iter().try_for_each(|change| put(root, &change.path, change.after.as_deref())) {
        Ok(()) => fs_err::remove_file(root.join(STATE_FOLDER).join(JOURNAL)),
        Err(error) => roll_back(root).and(Err(error)),
    }
}

pub(crate) fn begin(root: &Path, patch: &Patch) -> io::Result<()> {
    let folders = patch.changes.iter().flat_map(|change| change.path.parent().ancestors());
    let new_folders: BTreeSet<RepoPath> = folders.filter(|folder| !folder.under(root).exists()).collect();
    let files =
        patch.changes.iter().cloned().map(|FileChange { path, before, after }| JournalFile { path, before, after });
    let journal = Journal { version: VERSION, files: files.collect(), new_folders: new_folders.into_iter().collect() };
    replace(root, &state_folder(root)?.join(JOURNAL), &serde_json::to_vec(&journal)?)
}

pub(crate) fn recover(root: &Path) -> io::Result<Vec<RepoPath>> {
    if !root.join(STATE_FOLDER).join(JOURNAL).exists() {
        return Ok(Vec::new());
    }
    let _lock = lock(root)?;
    roll_back(root)
}

fn roll_back(root: &Path) -> io::Result<Vec<RepoPath>> {
    let path = root.join(STATE_FOLDER).join(JOURNAL);
    let Some(bytes) = read(&path)? else { return Ok(Vec::new()) };
    let journal = serde_json::from_slice::<Journal>(&bytes).ok().filter(|journal| journal.version == VERSION);
    let journal =
        journal.ok_or_else(|| io::Error::other(format!("{} is damaged, or from a newer testcraft", path.display())))?;
    let mut restored = Vec::new();
    for JournalFile { path, before, after } in journal.files {
        let change = FileChange { path, before, after };
        let is_safe = refuse_unsafe_target(root, &change).is_ok();
        // A file that is not as we left it was never reached, or the user has edited it since.
        let current = read(&change.path.under(root)).ok();
        if is_safe && current.is_some_and(|current| current.as_deref() == change.after.as_deref().map(str::as_bytes)) {
            put(root, &change.path, change.before.as_deref())?;
            restored.push(change.path);
        }
    }
    remove_folders(root, &journal.new_folders);
    fs_err::remove_file(path)?;
    Ok(restored)
}

/// Only those that hold nothing, or nothing but bytecode.
pub(crate) fn remove_folders(root: &Path, folders: &[RepoPath]) {
    let deepest_first: BTreeSet<_> = folders.iter().filter(|folder| !folder.is_root()).map(std::cmp::Reverse).collect();
    for folder in deepest_first.into_iter().map(|folder| folder.0.under(root)) {
        let is_spare = fs_err::read_dir(&folder)
            .is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() == "__pycache__"));
        if is_spare && folder.canonicalize().is_ok_and(|real| real == folder) {
            // A folder that stays is no harm.
            let _ = fs_err::remove_dir_all(folder);
        }
    }
}

pub(crate) fn put(root: &Path, path: &RepoPath, text: Option<&str>) -> io::Result<()> {
    let Some(text) = text else { return fs_err::remove_file(path.under(root)) };
    fs_err::create_dir_all(path.parent().under(root))?;
    replace(root, &path.under(root), text.as_bytes())
}

/// The file is always whole: either its old content or its new.
pub(crate) fn replace(root: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    let staged = root.join(STATE_FOLDER).join(STAGED);
    if staged.symlink_metadata().is_ok() {
        fs_err::remove_file(&staged)?;
    }
    let mut file = File::create_new(&staged)?;
    file.write_all(content)?;
    if let Ok(existing) = path.metadata() {
        file.set_permissions(PermissionsExt::from_mode(existing.permissions().mode()))?;
    }
    file.sync_all()?;
    fs_err::rename(staged, path)
}
