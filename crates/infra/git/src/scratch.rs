//! Temporary folders: one for a run, and in it the copies in which everything is tried.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use testcraft_application::{Error, Scratch};
use testcraft_domain::RepoPath;

use crate::listing::{files, is_foreign, visible};
use crate::{read, refuse_link};

const PREFIX: &str = "testcraft-run-";
const IN_USE: &str = "in-use";
/// Larger files are data. They are linked, and the sandbox keeps the original from being written.
const LARGEST_COPIED: u64 = 64 << 20;
const MOST_IGNORED_FILES: usize = 2000;
const BUILD_OUTPUT: [&str; 3] = ["build", "dist", "target"];

/// Everything temporary of one run. If the run is killed, the next one clears it away.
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
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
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

pub(crate) struct Copy {
    _folder: TempDir,
    original: PathBuf,
    path: PathBuf,
    writes: AtomicU64,
}

impl Copy {
    pub(crate) fn of(root: &Path, within: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("copy-").tempdir_in(within)?;
        // Under its own name, which tests and version tools sometimes look at.
        let path = folder.path().join(root.file_name().unwrap_or("project".as_ref()));
        let is_folder = |entry: &ignore::DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
        let folders: BTreeSet<PathBuf> = visible(root).filter(is_folder).map(ignore::DirEntry::into_path).collect();
        Copier { root, folders: &folders, skipped: within }.copy_folder(root, &path, false)?;
        Ok(Self { _folder: folder, original: root.to_owned(), path, writes: AtomicU64::new(0) })
    }
}

impl Scratch for Copy {
    fn path(&self) -> &Path {
        &self.path
    }

    fn put(&self, path: &RepoPath, text: Option<&str>) -> Result<(), Error> {
        self.write(path, text.map(str::as_bytes))
    }

    fn text(&self, path: &RepoPath) -> Result<String, Error> {
        refuse_link(&self.path, path)?;
        Ok(String::from_utf8_lossy(&read(&path.under(&self.path))?.unwrap_or_default()).into_owned())
    }

    fn differences(&self) -> Result<Vec<(RepoPath, Option<String>)>, Error> {
        let paths: BTreeSet<RepoPath> = [&self.original, &self.path].into_iter().flat_map(|root| files(root)).collect();
        let mut found = Vec::new();
        for path in paths {
            let (own, original) = (path.under(&self.path), path.under(&self.original));
            let size = |file: &Path| file.metadata().map(|metadata| metadata.len()).ok();
            if size(&own).is_some_and(|length| length > LARGEST_COPIED) {
                found.extend((size(&own) != size(&original)).then_some((path, None)));
                continue;
            }
            let is_plain = refuse_link(&self.path, &path).is_ok() && own.is_file();
            let content = if is_plain { read(&own)? } else { None };
            if content != read(&original).ok().flatten() {
                found.push((path, content.and_then(|bytes| String::from_utf8(bytes).ok())));
            }
        }
        Ok(found)
    }

    fn restore(&self, path: &RepoPath) -> Result<(), Error> {
        self.write(path, read(&path.under(&self.original))?.as_deref())
    }
}

impl Copy {
    fn write(&self, path: &RepoPath, content: Option<&[u8]>) -> Result<(), Error> {
        let (folder, file) = (path.parent().under(&self.path), path.under(&self.path));
        refuse_link(&self.path, path)?;
        match content {
            None if file.exists() => fs_err::remove_file(file)?,
            None => {}
            Some(content) => {
                fs_err::create_dir_all(folder)?;
                fs_err::write(&file, content)?;
                // Python trusts bytecode whose source has the same size and second, so no two writes share one.
                let age = Duration::from_secs(2 + 2 * self.writes.fetch_add(1, Ordering::Relaxed));
                File::open(file)?.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000) + age)?;
            }
        }
        Ok(())
    }
}

struct Copier<'a> {
    root: &'a Path,
    /// Those that git does not ignore.
    folders: &'a BTreeSet<PathBuf>,
    skipped: &'a Path,
}

impl Copier<'_> {
    /// Ignored files come along, since builds generate some; ignored folders if small or part of a package.
    fn copy_folder(&self, from: &Path, to: &Path, takes_all: bool) -> io::Result<()> {
        fs_err::create_dir(to)?;
        let takes_all = takes_all || (from != self.root && from.join("__init__.py").exists());
        for entry in fs_err::read_dir(from).into_iter().flatten().flatten() {
            let (source, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
            if is_foreign(&source) || source == self.skipped {
                continue;
            } else if kind.is_symlink() {
                fs_err::os::unix::fs::symlink(self.link_target(&source)?, target)?;
            } else if kind.is_dir() && (takes_all || self.folders.contains(&source) || is_small_data(&source)) {
                self.copy_folder(&source, &target, takes_all)?;
            } else if kind.is_file() && entry.metadata()?.len() > LARGEST_COPIED {
                fs_err::os::unix::fs::symlink(source, target)?;
            } else if kind.is_file() {
                match fs_err::copy(source, target) {
                    Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// A link into the repository leads into the copy; any other leads where it did.
    fn link_target(&self, link: &Path) -> io::Result<PathBuf> {
        let Ok(real) = link.canonicalize() else { return fs_err::read_link(link) };
        let (Ok(inside), Ok(own)) = (real.strip_prefix(self.root), link.strip_prefix(self.root)) else {
            return Ok(real);
        };
        Ok(own.components().skip(1).map(|_| Path::new("..")).chain([inside]).collect())
    }
}

/// Tests may read an ignored folder, but it may as well hold gigabytes, or a build's stale copy of the source.
fn is_small_data(folder: &Path) -> bool {
    let mut walk = ignore::WalkBuilder::new(folder);
    let entries = walk.standard_filters(false).build().flatten().take(MOST_IGNORED_FILES);
    let sizes: Vec<u64> = entries.map(|entry| entry.metadata().map_or(0, |metadata| metadata.len())).collect();
    let is_output = BUILD_OUTPUT.iter().any(|name| folder.ends_with(name));
    !is_output && sizes.len() < MOST_IGNORED_FILES && sizes.iter().sum::<u64>() < LARGEST_COPIED
}
