//! Lists the files that git tracks or would add.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use ignore::{WalkBuilder, WalkState};
use testcraft_application::parallel;
use testcraft_domain::{Cancel, RepoPath, STATE_FOLDER};

use crate::Git;

const TOOL_FOLDERS: [&str; 12] = [
    ".git",
    ".hg",
    STATE_FOLDER,
    "__pycache__",
    "node_modules",
    ".tox",
    ".nox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".direnv",
];

/// Private unless they are tracked, even where no rule ignores them yet.
const LOCAL_DOTENV: [&str; 2] = [".env", ".env.local"];

/// What a clone would have if all that git does not ignore were committed. Paths start at the root, and need not be text.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) files: BTreeSet<PathBuf>,
    pub(crate) links: BTreeSet<PathBuf>,
    /// Includes the root itself.
    pub(crate) folders: BTreeSet<PathBuf>,
}

impl Listing {
    pub(crate) fn of(root: &Path) -> Self {
        let mut listing = Self::default();
        let (visible, tracked) = parallel::both(|| visible(root), || tracked(root));
        for entry in visible.filter(|entry| LOCAL_DOTENV.iter().all(|name| entry.file_name() != *name)) {
            if let (Ok(path), Some(kind)) = (entry.path().strip_prefix(root), entry.file_type()) {
                listing.add(path, kind);
            }
        }
        // git never ignores a file that it tracks.
        for path in tracked.split_terminator('\0').map(Path::new) {
            let is_missing = !listing.files.contains(path) && !lies_in_foreign(root, path);
            if is_missing && let Ok(found) = root.join(path).symlink_metadata() {
                listing.add(path, found.file_type());
                listing.folders.extend(path.ancestors().skip(1).map(Path::to_owned));
            }
        }
        listing
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        [&self.files, &self.links, &self.folders].iter().any(|paths| paths.contains(path))
    }

    fn add(&mut self, path: &Path, kind: std::fs::FileType) {
        let paths = match kind {
            _ if kind.is_file() => &mut self.files,
            _ if kind.is_symlink() => &mut self.links,
            _ if kind.is_dir() => &mut self.folders,
            _ => return,
        };
        paths.insert(path.to_owned());
    }
}

pub fn files(root: &Path) -> Vec<RepoPath> {
    let mut paths = Vec::from_iter(Listing::of(root).files.iter().filter_map(|path| repo_path(path)));
    paths.sort();
    paths
}

pub(crate) fn repo_path(path: &Path) -> Option<RepoPath> {
    RepoPath::new(path.to_str()?).ok()
}

/// The names of the tracked files, each ended by a zero byte. A folder without git has none.
fn tracked(root: &Path) -> String {
    let ask = || Git::new(root, root, Cancel::default()).ask(&["ls-files", "-z", "--recurse-submodules"]).ok();
    root.join(".git").exists().then(ask).flatten().unwrap_or_default()
}

/// What git would not ignore, in no order. What cannot be read is left out.
fn visible(root: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    let (mut walk, (sender, found)) = (WalkBuilder::new(root), mpsc::channel());
    walk.standard_filters(false).git_ignore(true).git_exclude(true).git_global(true).require_git(false);
    walk.current_dir(root);
    walk.filter_entry(|entry| match entry.file_type().is_some_and(|kind| kind.is_file()) {
        true => !has_foreign_name(entry.path()),
        false => !is_foreign(entry.path()),
    });
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            if entry.is_ok_and(|entry| sender.send(entry).is_err()) { WalkState::Quit } else { WalkState::Continue }
        })
    });
    drop(sender);
    found.into_iter()
}

fn has_foreign_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| TOOL_FOLDERS.iter().any(|known| name == *known))
}

/// Whether the path is a tool's cache, or a Python environment of whatever name.
pub(crate) fn is_foreign(path: &Path) -> bool {
    has_foreign_name(path) || ["pyvenv.cfg", "conda-meta"].iter().any(|sign| path.join(sign).exists())
}

/// Whether the path from the root, or a folder above it, is foreign.
pub(crate) fn lies_in_foreign(root: &Path, path: &Path) -> bool {
    path.ancestors().any(|folder| !folder.as_os_str().is_empty() && is_foreign(&root.join(folder)))
}
