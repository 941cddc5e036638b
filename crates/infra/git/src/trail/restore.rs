//! Makes paths as they were. Somebody may have been editing while a command ran, so no file goes without a copy.

use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use testcraft_domain::RepoPath;

use super::survey::{Entry, Name, Surveyor};
use crate::journal;

/// Keeps test runners from collecting the copies.
const COPY_ENDING: &str = "kept";

/// `wanted` is in the order of paths. Goes on after a failure, and says why for each.
pub(super) fn restore(surveyor: &mut Surveyor, wanted: &[(&Name, Option<&Entry>)], copies: &Path) -> Vec<String> {
    let wanted: Vec<_> = wanted.iter().filter(|(_, entry)| !matches!(entry, Some(Entry::Other))).collect();
    let mut outcomes: Vec<_> = wanted.iter().rev().map(|(name, entry)| clear(surveyor, name, *entry, copies)).collect();
    outcomes.reverse();
    let failures = wanted.iter().zip(outcomes).filter_map(|((name, entry), cleared)| {
        let error = cleared.and_then(|()| entry.map_or(Ok(()), |entry| put(surveyor, name, entry))).err()?;
        Some(format!("{name} could not be restored: {error}"))
    });
    failures.collect()
}

/// Removes what is there, unless it is of the wanted kind and can be replaced in one step.
fn clear(surveyor: &mut Surveyor, name: &Name, wanted: Option<&Entry>, copies: &Path) -> io::Result<()> {
    let path = surveyor.root.join(&name.0);
    let Some(now) = surveyor.look(name, false)?.filter(|now| Some(now) != wanted) else { return Ok(()) };
    let copy = copies.join(&name.0).with_added_extension(COPY_ENDING);
    if now.content().is_some() {
        keep(&path, &copy)?;
    }
    match (now, wanted) {
        (Entry::File { .. }, Some(Entry::File { .. })) | (Entry::Folder { .. }, Some(Entry::Folder { .. })) => Ok(()),
        (Entry::Folder { .. }, _) => {
            // It stays if it holds what git ignores, or what somebody has put there since.
            let folder = name.0.to_str().and_then(|name| RepoPath::new(name).ok());
            if fs_err::remove_dir(path).is_err() {
                journal::remove_folders(&surveyor.root, folder.as_slice());
            }
            Ok(())
        }
        _ => fs_err::remove_file(path),
    }
}

/// An earlier task's version of the same file gets a longer name.
fn keep(path: &Path, copy: &Path) -> io::Result<()> {
    let numbered = (2..).map(|number: u32| copy.with_added_extension(number.to_string()));
    let free = std::iter::once(copy.to_owned()).chain(numbered).find(|copy| !copy.exists());
    fs_err::create_dir_all(copy.parent().unwrap_or(copy))?;
    fs_err::copy(path, free.as_deref().unwrap_or(copy)).map(drop)
}

fn put(surveyor: &mut Surveyor, name: &Name, wanted: &Entry) -> io::Result<()> {
    if surveyor.is_behind_a_link(name) {
        return Err(io::Error::other("a folder above it is now a symbolic link"));
    }
    if surveyor.look(name, false)?.as_ref() == Some(wanted) {
        return Ok(());
    }
    let path = surveyor.root.join(&name.0);
    fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
    match wanted {
        Entry::File { content, mode } => {
            let staged = surveyor.contents.join("staged");
            fs_err::copy(surveyor.contents.join(content), &staged)?;
            let file = fs_err::File::open(&staged)?.into_file();
            // Python takes a file of the same size, from the same second, for the one that it has compiled.
            let own = file.metadata()?;
            if path.metadata().is_ok_and(|old| (old.len(), old.mtime()) == (own.len(), own.mtime())) {
                file.set_modified(own.modified()? + Duration::from_secs(1))?;
            }
            file.set_permissions(PermissionsExt::from_mode(*mode))?;
            file.sync_all()?;
            fs_err::rename(staged, path)
        }
        Entry::Link { target } => fs_err::os::unix::fs::symlink(&target.0, path),
        Entry::Folder { mode } => {
            fs_err::create_dir_all(&path).and_then(|()| fs_err::set_permissions(path, PermissionsExt::from_mode(*mode)))
        }
        Entry::Other | Entry::Unknown => Ok(()),
    }
}
