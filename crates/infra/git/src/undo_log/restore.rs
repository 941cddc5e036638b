//! Restores paths. Somebody may have been editing while a command ran, so a copy is kept of each file that goes.

use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use super::scan::{Entry, Name, Scanner};
use crate::journal;
use crate::listing::repo_path;

/// Keeps test runners from collecting the copies.
const COPY_ENDING: &str = "kept";
const FIXABLE: [ErrorKind; 4] =
    [ErrorKind::StorageFull, ErrorKind::QuotaExceeded, ErrorKind::ReadOnlyFilesystem, ErrorKind::PermissionDenied];

/// A path, and what was there.
type Wanted<'a> = (&'a Name, Option<&'a Entry>);

/// Restores `wanted`, which is sorted by path, and returns the reason for each failure. A failure that the user can
/// fix, such as a full disk, is an error instead, so that the step can be rolled back again.
pub(super) fn restore(scanner: &mut Scanner, wanted: &[Wanted], copies: &Path) -> io::Result<Vec<String>> {
    let wanted: Vec<_> = wanted.iter().filter(|(_, entry)| !matches!(entry, Some(Entry::Other))).collect();
    let mut outcomes: Vec<_> = wanted.iter().rev().map(|(name, entry)| clear(scanner, name, *entry, copies)).collect();
    outcomes.reverse();
    let failures = wanted.iter().zip(outcomes).filter_map(|((name, entry), cleared)| {
        let error = cleared.and_then(|()| entry.map_or(Ok(()), |entry| put(scanner, name, entry))).err()?;
        Some(io::Error::new(error.kind(), format!("{name} could not be restored: {error}")))
    });
    let failures: Vec<io::Error> = failures.collect();
    let said = |error: io::Error| if FIXABLE.contains(&error.kind()) { Err(error) } else { Ok(error.to_string()) };
    failures.into_iter().map(said).collect()
}

/// A file that stays deleted is kept too, in case it was a command that deleted it.
pub(super) fn keep_deleted(scanner: &mut Scanner, spared: &[Wanted], copies: &Path) -> io::Result<()> {
    for (name, content) in spared.iter().filter_map(|(name, before)| Some((name, (*before)?.content()?))) {
        if scanner.look(name)?.is_none() {
            keep(&scanner.contents.join(content), &copies.join(&name.0).with_added_extension(COPY_ENDING))?;
        }
    }
    Ok(())
}

/// Removes what is there, unless it can be replaced in one step.
fn clear(scanner: &mut Scanner, name: &Name, wanted: Option<&Entry>, copies: &Path) -> io::Result<()> {
    let path = scanner.root.join(&name.0);
    let Some(now) = scanner.look(name)?.filter(|now| Some(now) != wanted) else { return Ok(()) };
    let copy = copies.join(&name.0).with_added_extension(COPY_ENDING);
    if now.content().is_some() {
        keep(&path, &copy)?;
    }
    match (now, wanted) {
        (Entry::Folder { .. }, Some(Entry::Folder { .. })) => Ok(()),
        (Entry::Folder { .. }, _) => {
            // A folder stays if it holds ignored files, or files that somebody has put there since.
            if fs_err::remove_dir(path).is_err() {
                journal::remove_folders(&scanner.root, repo_path(&name.0).as_slice());
            }
            Ok(())
        }
        (_, Some(Entry::File { .. } | Entry::Link { .. })) => Ok(()),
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

fn put(scanner: &mut Scanner, name: &Name, wanted: &Entry) -> io::Result<()> {
    if scanner.is_behind_a_link(name) {
        return Err(io::Error::other("a folder above it is now a symbolic link"));
    }
    if scanner.look(name)?.as_ref() == Some(wanted) {
        return Ok(());
    }
    let path = scanner.root.join(&name.0);
    fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
    let staged = journal::staged(&path, 0);
    // A kill may have left such a file behind.
    let _ = fs_err::remove_file(&staged);
    let made = match wanted {
        Entry::File { content, mode } => stage(&scanner.contents.join(content), *mode, &staged, &path),
        Entry::Link { target } => fs_err::os::unix::fs::symlink(&target.0, &staged),
        Entry::Folder { mode } => {
            fs_err::create_dir_all(&path)?;
            return fs_err::set_permissions(path, PermissionsExt::from_mode(*mode));
        }
        Entry::Other | Entry::Unknown => return Ok(()),
    };
    made.and_then(|()| fs_err::rename(&staged, path)).inspect_err(|_| _ = fs_err::remove_file(&staged))
}

fn stage(content: &Path, mode: u32, staged: &Path, path: &Path) -> io::Result<()> {
    let mut file = fs_err::File::create_new(staged)?.into_file();
    file.set_permissions(PermissionsExt::from_mode(mode))?;
    io::copy(&mut fs_err::File::open(content)?.into_file(), &mut file)?;
    // Python would reuse the bytecode of a file that has the same size and was written in the same second.
    let metadata = file.metadata()?;
    if path.metadata().is_ok_and(|old| (old.len(), old.mtime()) == (metadata.len(), metadata.mtime())) {
        file.set_modified(metadata.modified()? + Duration::from_secs(1))?;
    }
    file.sync_all()
}
