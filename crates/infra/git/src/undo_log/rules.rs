//! Keeps git's ignore rules as they were when a plan began. A task may change them, and a file that is then no longer
//! ignored must not be taken for one that the task made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};
use testcraft_application::Error;
use testcraft_domain::STATE_FOLDER;
use testcraft_domain::text::{decode_verbatim, without_bom};

use super::scan::Name;
use crate::{Git, GitError};

const MAX_BYTES: u64 = 4 << 30;

/// The ignore rules at one moment.
#[derive(Serialize, Deserialize)]
pub(super) struct Rules {
    by_folder: BTreeMap<Name, String>,
    /// Files that git tracks although the rules match them.
    pub(super) tracked: BTreeSet<Name>,
}

impl Rules {
    pub(super) fn of(git: &Git) -> Result<Self, Error> {
        let text = |path: PathBuf| fs_err::read(path).map(|bytes| decode_verbatim(&bytes)).ok();
        let (mut by_folder, mut size) = (BTreeMap::new(), 0);
        let mut rules_in = |folder: &Path| {
            let excluded = text(git.root.join(".git/info/exclude")).filter(|_| folder.as_os_str().is_empty());
            let rules = text(git.root.join(folder).join(".gitignore"));
            let both = [excluded, rules].into_iter().flatten().reduce(|first, second| first + "\n" + &second)?;
            by_folder.insert(Name(folder.to_owned()), both.clone());
            Some(both)
        };
        walk(&git.root, &mut rules_in, &mut |_, found| size += found.len());
        if size > MAX_BYTES {
            return Err(GitError::TooMuchToKeep { gigabytes: MAX_BYTES >> 30 }.into());
        }
        // A folder without git has none.
        let tracked = git.ask(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]).unwrap_or_default();
        Ok(Self { by_folder, tracked: tracked.split_terminator('\0').map(|path| Name(path.into())).collect() })
    }

    /// Every file, link and folder that the rules do not ignore.
    pub(super) fn visible(&self, root: &Path) -> Vec<(Name, Metadata)> {
        let mut found = Vec::new();
        let mut rules_in = |folder: &Path| self.by_folder.get(&Name(folder.to_owned())).cloned();
        walk(root, &mut rules_in, &mut |path, metadata| found.push((Name(path), metadata)));
        found
    }
}

/// Follows no link, and leaves out what cannot be read.
fn walk(root: &Path, rules_in: &mut dyn FnMut(&Path) -> Option<String>, visit: &mut dyn FnMut(PathBuf, Metadata)) {
    let mut matchers = vec![GitignoreBuilder::new(root).build_global().0];
    // Each folder with the matchers that apply to it, outermost first.
    let mut folders = vec![(PathBuf::new(), vec![0])];
    while let Some((folder, mut applying)) = folders.pop() {
        if let Some(text) = rules_in(&folder) {
            applying.push(matchers.len());
            matchers.push(matcher(&root.join(&folder), &text));
        }
        for entry in fs_err::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
            let (name, full) = (entry.file_name(), entry.path());
            let Ok(metadata) = entry.metadata() else { continue };
            let mut verdicts = applying.iter().rev().map(|index| matchers[*index].matched(&full, metadata.is_dir()));
            let is_ignored = verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore());
            if is_ignored || name == ".git" || name == STATE_FOLDER {
                continue;
            }
            folders.extend(metadata.is_dir().then(|| (folder.join(&name), applying.clone())));
            visit(folder.join(name), metadata);
        }
    }
}

fn matcher(folder: &Path, text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in text.lines() {
        // Like git, this skips a line that it cannot read.
        let _ = builder.add_line(None, without_bom(line));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
