//! Temporary folders: one for a run, and in it the copies in which everything is tried.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use testcraft_application::{Error, Scratch};
use testcraft_domain::{LocalSettings, RepoPath, text};

use crate::ignored::Ignored;
use crate::listing::{Listing, files};
use crate::{OWNER_ONLY, read, refuse_link};

const PREFIX: &str = "testcraft-run-";
const IN_USE: &str = "in-use";
/// Larger files are data. They are linked, and the sandbox keeps the original from being written.
const MAX_COPIED_BYTES: u64 = 64 << 20;
/// A colleague need not call the folder of their clone as the user does.
const TWIN_FOLDER: &str = "clone";

/// The temporary folder of one run. If the run is killed, the next one removes it.
pub struct RunFolder {
    _folder: TempDir,
    _lock: File,
    path: PathBuf,
}

impl RunFolder {
    pub fn new() -> io::Result<Self> {
        for entry in fs_err::read_dir(std::env::temp_dir())?.flatten() {
            let is_abandoned = || File::open(entry.path().join(IN_USE)).is_ok_and(|lock| lock.try_lock().is_ok());
            if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_abandoned() {
                // Another run may be clearing it too.
                let _ = fs_err::remove_dir_all(entry.path());
            }
        }
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(OWNER_ONLY)).tempdir()?;
        let path = fs_err::canonicalize(folder.path())?;
        // Locked before it has the name that others look for.
        let lock = tempfile::NamedTempFile::new_in(&path)?;
        lock.as_file().lock()?;
        Ok(Self { _lock: lock.persist(path.join(IN_USE))?, _folder: folder, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A copy of the user's files. Its twins are further copies, with other local settings, that get the same writes.
pub(crate) struct ScratchCopy {
    folder: TempDir,
    original: PathBuf,
    path: PathBuf,
    ignored: Arc<Ignored>,
    settings: LocalSettings,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writes: u64,
    /// What a new twin must catch up with.
    written: BTreeMap<RepoPath, Option<Vec<u8>>>,
    twins: BTreeMap<LocalSettings, PathBuf>,
}

impl ScratchCopy {
    pub(crate) fn of(root: &Path, within: &Path, ignored: Arc<Ignored>, settings: LocalSettings) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("copy-").tempdir_in(within)?;
        // Under its own name, which tests and version tools sometimes look at.
        let path = folder.path().join(root.file_name().unwrap_or("project".as_ref()));
        let copy = Self { folder, original: root.to_owned(), path, ignored, settings, state: Mutex::default() };
        let listing = copy.fill(&copy.path, settings)?;
        listing.folders.iter().try_for_each(|empty| fs_err::create_dir_all(copy.path.join(empty)))?;
        Ok(copy)
    }

    /// Copies the files. As a clone would, it leaves out the folders that hold no file.
    fn fill(&self, to: &Path, settings: LocalSettings) -> io::Result<Listing> {
        let (mut listing, mut made) = (Listing::of(&self.original), BTreeSet::new());
        // The temporary folder may lie in the repository.
        let runs = self.folder.path().parent().and_then(|folder| folder.strip_prefix(&self.original).ok());
        for paths in [&mut listing.files, &mut listing.links, &mut listing.folders] {
            paths.retain(|path| runs.is_none_or(|folder| !path.starts_with(folder)));
        }
        let mut prepare = |target: PathBuf| {
            let folder = target.parent().filter(|folder| made.insert(folder.to_path_buf()));
            folder.map_or(Ok(()), fs_err::create_dir_all).map(|()| target)
        };
        fs_err::create_dir_all(to)?;
        for path in listing.files.iter().chain(&listing.links).chain(&self.ignored.copied(settings)) {
            copy_file(&self.original, path, &prepare(to.join(path))?)?;
        }
        self.ignored.database_folders().try_for_each(|folder| fs_err::create_dir_all(to.join(folder)))?;
        for (path, text) in self.ignored.stand_ins(settings) {
            fs_err::write(prepare(path.under(to))?, text)?;
        }
        Ok(listing)
    }

    fn write(&self, path: &RepoPath, content: Option<&[u8]>) -> Result<(), Error> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.writes += 1;
        state.written.insert(path.clone(), content.map(<[u8]>::to_vec));
        let mut copies = [&self.path].into_iter().chain(state.twins.values());
        copies.try_for_each(|copy| write(copy, path, content, state.writes))
    }
}

impl Scratch for ScratchCopy {
    fn path(&self) -> &Path {
        &self.path
    }

    fn settings(&self) -> LocalSettings {
        self.settings
    }

    fn stand_ins(&self) -> Vec<RepoPath> {
        self.ignored.settings_files()
    }

    fn twin(&self, settings: LocalSettings) -> Result<PathBuf, Error> {
        let has_files = settings != LocalSettings::Nothing && !self.stand_ins().is_empty();
        let settings = if has_files { settings } else { LocalSettings::NoFiles };
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = state.twins.get(&settings) {
            return Ok(known.clone());
        }
        let twin = self.folder.path().join(format!("twin-{}", state.twins.len())).join(TWIN_FOLDER);
        self.fill(&twin, settings).map_err(Error::NoTemporaryFiles)?;
        state.written.iter().try_for_each(|(path, content)| write(&twin, path, content.as_deref(), state.writes))?;
        state.twins.insert(settings, twin.clone());
        Ok(twin)
    }

    fn put(&self, path: &RepoPath, text: Option<&str>) -> Result<(), Error> {
        self.write(path, text.map(str::as_bytes))
    }

    fn text(&self, path: &RepoPath) -> Result<String, Error> {
        refuse_link(&self.path, path)?;
        Ok(text::decode_verbatim(&read(&path.under(&self.path))?.unwrap_or_default()))
    }

    fn differences(&self) -> Result<Vec<(RepoPath, Option<String>)>, Error> {
        let paths: BTreeSet<RepoPath> = [&self.original, &self.path].into_iter().flat_map(|root| files(root)).collect();
        let (stand_ins, mut found) = (self.stand_ins(), Vec::new());
        for path in paths.into_iter().filter(|path| !stand_ins.contains(path)) {
            let (copied, original) = (path.under(&self.path), path.under(&self.original));
            let size = |file: &Path| file.metadata().map(|metadata| metadata.len()).ok();
            if size(&copied).is_some_and(|length| length > MAX_COPIED_BYTES) {
                found.extend((size(&copied) != size(&original)).then_some((path, None)));
                continue;
            }
            let is_plain = refuse_link(&self.path, &path).is_ok() && copied.is_file();
            let content = if is_plain { read(&copied)? } else { None };
            if content != read(&original).ok().flatten() {
                found.push((path, content.and_then(text::decode_exact)));
            }
        }
        Ok(found)
    }

    fn restore(&self, path: &RepoPath) -> Result<(), Error> {
        self.write(path, read(&path.under(&self.original))?.as_deref())
    }
}

fn write(copy: &Path, path: &RepoPath, content: Option<&[u8]>, count: u64) -> Result<(), Error> {
    let (folder, file) = (path.parent().under(copy), path.under(copy));
    refuse_link(copy, path)?;
    match content {
        None if file.exists() => fs_err::remove_file(file)?,
        None => {}
        Some(content) => {
            fs_err::create_dir_all(folder)?;
            fs_err::write(&file, content)?;
            // Python trusts bytecode whose source has the same size and second, so no two writes share one.
            File::open(file)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + 2 * count))?;
        }
    }
    Ok(())
}

/// A file that is gone by now, or cannot be read, is left out.
fn copy_file(root: &Path, path: &Path, target: &Path) -> io::Result<()> {
    let source = root.join(path);
    let Ok(found) = source.symlink_metadata() else { return Ok(()) };
    let copied = match found.len() {
        _ if found.is_symlink() => fs_err::os::unix::fs::symlink(link_target(root, path)?, target),
        _ if !found.is_file() => Ok(()),
        length if length > MAX_COPIED_BYTES => fs_err::os::unix::fs::symlink(source, target),
        _ => fs_err::copy(source, target).map(drop),
    };
    copied.or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::AlreadyExists => Ok(()),
        _ => Err(error),
    })
}

/// A link into the repository leads into the copy; any other leads where it did.
fn link_target(root: &Path, link: &Path) -> io::Result<PathBuf> {
    let Ok(real) = root.join(link).canonicalize() else { return fs_err::read_link(root.join(link)) };
    let Ok(inside) = real.strip_prefix(root) else { return Ok(real) };
    Ok(link.components().skip(1).map(|_| Path::new("..")).chain([inside]).collect())
}
