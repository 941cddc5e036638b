//! Finds the project that a folder belongs to.

use std::path::{Path, PathBuf};

const SIGNS_OF_A_PROJECT: [&str; 5] = ["testcraft.toml", "pyproject.toml", "setup.py", "setup.cfg", ".testcraft"];

pub(crate) struct Location {
    /// What is copied, and what paths in reports start from.
    pub(crate) root: PathBuf,
    /// The nearest project: the root, or a member of a monorepo.
    pub(crate) project: PathBuf,
}

pub(crate) fn locate(start: &Path) -> Location {
    // The home folder is not a project, even if it is a git repository of dotfiles.
    let home = std::env::home_dir();
    let above = || start.ancestors().take_while(|folder| *folder == start || Some(*folder) != home.as_deref());
    let repository = above().find(|folder| folder.join(".git").exists());
    let is_project = |folder: &&Path| {
        SIGNS_OF_A_PROJECT.iter().any(|name| folder.join(name).exists()) && !folder.join("__init__.py").exists()
    };
    let project = above().take_while(|folder| repository.is_none_or(|root| folder.starts_with(root))).find(is_project);
    let outside_packages = above().find(|folder| !folder.join("__init__.py").exists());
    let root = repository.or(project).or(outside_packages).unwrap_or(start);
    Location { root: root.to_owned(), project: project.unwrap_or(root).to_owned() }
}
