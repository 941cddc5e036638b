//! Writes are announced in a journal first, so that one which is cut short can be rolled back.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use testcraft_application::Error;
use testcraft_domain::{FileChange, Patch, RepoPath, STATE_FOLDER};

use crate::{GitError, OWNER_ONLY, read, refuse_link, refuse_unsafe_target};

const JOURNAL: &str = "journal.json";
pub(crate) const STAGED: &str = ".testcraft-staged";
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
    /// The file's mode before the write, so that a deleted file comes back with it.
    #[serde(default)]
    mode: Option<u32>,
}

/// Makes testcraft's own folder, which ignores itself in git and is closed to other users.
pub fn state_folder(root: &Path) -> io::Result<PathBuf> {
    let folder = root.join(STATE_FOLDER);
    if folder.is_symlink() {
        return Err(io::Error::other(format!("{} is a symbolic link", folder.display())));
    }
    // A kill or a full disk may have left it empty.
    let rules = folder.join(".gitignore");
    if !rules.symlink_metadata().is_ok_and(|metadata| metadata.len() > 0) {
        fs_err::create_dir_all(&folder)?;
        fs_err::write(rules, "*\n")?;
    }
    if folder.metadata()?.permissions().mode() & 0o777 & !OWNER_ONLY != 0 {
        // Some file systems have no modes, and only the owner may change one.
        let _ = fs_err::set_permissions(&folder, Permissions::from_mode(OWNER_ONLY));
    }
    Ok(folder)
}

/// Keeps other runs from writing until it is dropped.
pub(crate) fn lock(root: &Path) -> io::Result<File> {
    let file = fs_err::File::open(state_folder(root)?)?.into_file();
    file.lock()?;
    Ok(file)
}

/// Applies the patch; call it with the lock held. Every step that needs room or permission comes before the first
/// file is replaced, so that a full disk leaves nothing to restore.
pub(crate) fn write(root: &Path, patch: &Patch) -> Result<(), Error> {
    let unwritten = |path: &RepoPath, cause| GitError::Unwritten { path: path.clone(), cause };
    let journal = RepoPath::root().child(STATE_FOLDER).child(JOURNAL);
    begin(root, patch).map_err(|cause| unwritten(&journal, cause))?;
    let each = |step: fn(&Path, &Path, Option<&str>) -> io::Result<()>| {
        patch.changes.iter().enumerate().try_for_each(|(index, FileChange { path, after, .. })| {
            let file = path.under(root);
            step(&staged(&file, index), &file, after.as_deref()).map_err(|cause| unwritten(path, cause))
        })
    };
    let written = each(|staged, file, text| text.map_or(Ok(()), |text| stage(staged, text.as_bytes(), mode_of(file))))
        .and_then(|()| each(|staged, file, text| commit(text.map(|_| staged), file)))
        .and_then(|()| std::fs::remove_file(journal.under(root)).map_err(|cause| unwritten(&journal, cause)));
    written.or_else(|error| roll_back(root).and(Err(error.into())))
}

pub(crate) fn begin(root: &Path, patch: &Patch) -> io::Result<()> {
    let folders = patch.changes.iter().flat_map(|change| change.path.parent().ancestors());
    let new_folders: BTreeSet<RepoPath> = folders.filter(|folder| !folder.under(root).exists()).collect();
    let entry =
        |FileChange { path, before, after }| JournalFile { mode: mode_of(&path.under(root)), path, before, after };
    let files = patch.changes.iter().cloned().map(entry).collect();
    let journal = Journal { version: VERSION, files, new_folders: new_folders.into_iter().collect() };
    replace(&state_folder(root)?.join(JOURNAL), &serde_json::to_vec(&journal)?)
}

pub(crate) fn recover(root: &Path) -> Result<Vec<RepoPath>, Error> {
    if !root.join(STATE_FOLDER).join(JOURNAL).exists() {
        return Ok(Vec::new());
    }
    let _lock = lock(root).map_err(GitError::HalfWritten)?;
    roll_back(root)
}

/// Undoes the write in the journal; call it with the lock held. If this is cut short too, it can be done again.
pub(crate) fn roll_back(root: &Path) -> Result<Vec<RepoPath>, Error> {
    let path = root.join(STATE_FOLDER).join(JOURNAL);
    let Some(bytes) = read(&path)? else { return Ok(Vec::new()) };
    let journal = serde_json::from_slice::<Journal>(&bytes).ok().filter(|journal| journal.version == VERSION);
    let journal = journal.ok_or_else(|| GitError::DamagedRecord(path.display().to_string()))?;
    let restored = restore(root, journal).and_then(|files| fs_err::remove_file(path).map(|()| files));
    Ok(restored.map_err(GitError::HalfWritten)?)
}

fn restore(root: &Path, journal: Journal) -> io::Result<Vec<RepoPath>> {
    // Staged files go first, since that makes room.
    let files = journal.files.iter().enumerate().filter(|(_, file)| refuse_link(root, &file.path.parent()).is_ok());
    let leftovers = files.map(|(index, file)| staged(&file.path.under(root), index));
    leftovers.filter(|staged| staged.exists()).try_for_each(fs_err::remove_file)?;
    let mut restored = Vec::new();
    for (index, JournalFile { path, before, after, mode }) in journal.files.into_iter().enumerate() {
        let (file, change) = (path.under(root), FileChange { path, before, after });
        // A file that is not as we left it was never reached, or the user has edited it since.
        let is_ours = read(&file).is_ok_and(|now| now.as_deref() == change.after.as_deref().map(str::as_bytes));
        if is_ours && refuse_unsafe_target(root, &change).is_ok() {
            let staged = staged(&file, index);
            let text = change.before.map(|text| stage(&staged, text.as_bytes(), mode.or_else(|| mode_of(&file))));
            text.transpose()
                .and_then(|text| commit(text.map(|()| &*staged), &file))
                .map_err(|cause| io::Error::new(cause.kind(), format!("{}: {cause}", change.path)))?;
            restored.push(change.path);
        }
    }
    remove_folders(root, &journal.new_folders);
    Ok(restored)
}

/// Removes those folders that hold nothing, or nothing but bytecode.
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

/// Replaces a file atomically. Errors do not name the file.
pub(crate) fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let staged = staged(file, 0);
    stage(&staged, content, mode_of(file)).and_then(|()| commit(Some(&staged), file)).inspect_err(|_| {
        // The first error is the one to tell.
        let _ = std::fs::remove_file(&staged);
    })
}

/// The path at which new content waits. It is beside the file, since a rename cannot cross a mount.
pub(crate) fn staged(file: &Path, index: usize) -> PathBuf {
    file.with_file_name(format!("{STAGED}-{index}"))
}

fn stage(staged: &Path, content: &[u8], mode: Option<u32>) -> io::Result<()> {
    if staged.symlink_metadata().is_ok() {
        std::fs::remove_file(staged)?;
    }
    staged.parent().filter(|folder| !folder.is_dir()).map_or(Ok(()), std::fs::create_dir_all)?;
    let mut file = File::create_new(staged)?;
    mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))?;
    file.write_all(content)?;
    file.sync_all()
}

fn commit(staged: Option<&Path>, file: &Path) -> io::Result<()> {
    staged.map_or_else(|| std::fs::remove_file(file), |staged| std::fs::rename(staged, file))
}

fn mode_of(file: &Path) -> Option<u32> {
    file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.permissions().mode())
}
