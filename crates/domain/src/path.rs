//! Paths that stay inside the repository.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where testcraft keeps its sessions and its journal, under the repository's root.
pub const STATE_FOLDER: &str = ".testcraft";

/// A path from the repository's root, with `/` between its parts, that cannot leave the repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "")]
pub struct RepoPath(String);

/// A path that is absolute or leads out of the repository.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a path inside the repository")]
pub struct BadPath(pub String);

impl RepoPath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn new(path: &str) -> Result<Self, BadPath> {
        Self::root().join(path)
    }

    pub fn join(&self, path: &str) -> Result<Self, BadPath> {
        let bad = || BadPath(path.to_owned());
        if path.starts_with('/') || path.contains('\0') {
            return Err(bad());
        }
        let mut parts: Vec<&str> = self.parts().collect();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop().ok_or_else(bad)?,
                name => parts.push(name),
            }
        }
        Ok(Self(parts.join("/")))
    }

    /// The entry called `name` in this folder. Anything that would make it a path becomes `_`.
    pub fn child(&self, name: &str) -> Self {
        let name = if matches!(name, "" | "." | "..") { "_".into() } else { name.replace(['/', '\0'], "_") };
        Self(if self.is_root() { name } else { format!("{}/{name}", self.0) })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }

    pub fn name(&self) -> &str {
        self.parts().next_back().unwrap_or_default()
    }

    /// The name without its last ending.
    pub fn stem(&self) -> &str {
        self.name().rsplit_once('.').map_or(self.name(), |(stem, _)| stem)
    }

    /// The relative path from `folder`, such as `../a/b.py`. It is empty if they are the same.
    pub fn seen_from(&self, folder: &Self) -> String {
        let shared = self.parts().zip(folder.parts()).take_while(|(part, other)| part == other).count();
        folder.parts().skip(shared).map(|_| "..").chain(self.parts().skip(shared)).collect::<Vec<_>>().join("/")
    }

    /// The folder that holds this path. The parent of the root is the root.
    pub fn parent(&self) -> Self {
        Self(self.0.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned())
    }

    /// This path, then each folder above it, ending with the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |path| (!path.is_root()).then(|| path.parent()))
    }

    /// The rest of this path below `folder`, if it lies there.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        match self.0.strip_prefix(&folder.0)? {
            rest if folder.is_root() || rest.is_empty() => Some(rest),
            rest => rest.strip_prefix('/'),
        }
    }

    pub fn is_within(&self, folder: &Self) -> bool {
        self.below(folder).is_some()
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        if self.is_root() { root.to_owned() } else { root.join(&self.0) }
    }
}

impl TryFrom<String> for RepoPath {
    type Error = BadPath;

    fn try_from(path: String) -> Result<Self, BadPath> {
        Self::new(&path)
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.is_root() { "." } else { &self.0 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn refuses_paths_that_escape() {
        for path in ["../x", "a/../../x", "/etc/passwd", "a\0b"] {
            assert_eq!(RepoPath::new(path), Err(BadPath(path.into())));
        }
    }

    #[test]
    fn a_folder_does_not_hold_its_longer_namesake() {
        let folder = RepoPath::new("src").unwrap();
        assert_eq!(RepoPath::new("./src//a.py").unwrap().below(&folder), Some("a.py"));
        assert_eq!(RepoPath::new("src2/a.py").unwrap().below(&folder), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_path_has_a_part_that_leaves_its_folder(text in "[ab./]{0,12}", name in "[ab./]{0,4}") {
            if let Ok(path) = RepoPath::new(&text) {
                let child = path.child(&name);
                prop_assert!(child.parts().all(|part| part != ".." && part != "."));
                prop_assert_eq!(child.parent(), path);
            }
        }
    }
}
