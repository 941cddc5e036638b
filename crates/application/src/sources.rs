//! Tells a project's source from its tests, its tools and what it has vendored.

use testcraft_domain::{Language, Module, RepoPath, is_default_target, is_test_path};

use crate::Workspace;

const NOT_THE_PROJECTS: [&str; 7] =
    ["vendor", "testdata", "third_party", "fixtures", "__fixtures__", "examples", "docs"];
const TEST_FOLDERS: [&str; 5] = ["__tests__", "__mocks__", "test", "tests", "e2e"];
const NOT_SOURCES: [&str; 6] = [".test.", ".spec.", ".config.", ".d.", ".min.", ".stories."];

pub(crate) struct Sources<'a> {
    pub(crate) workspace: &'a dyn Workspace,
    pub(crate) scope: &'a RepoPath,
    pub(crate) exclude: &'a [RepoPath],
}

impl Sources<'_> {
    pub(crate) fn is_in_scope(&self, path: &RepoPath) -> bool {
        path.is_within(self.scope) && !self.exclude.iter().any(|excluded| path.is_within(excluded))
    }

    pub(crate) fn is_the_projects(&self, path: &RepoPath) -> bool {
        let folder = path.parent();
        let mut below = folder.below(self.scope).unwrap_or_default().split('/');
        self.is_in_scope(path) && !below.any(|part| NOT_THE_PROJECTS.contains(&part) || part.starts_with('.'))
    }

    /// Whether tests should cover the file.
    pub(crate) fn has(&self, path: &RepoPath) -> bool {
        let name = path.name();
        self.is_the_projects(path)
            && match Language::of(path) {
                Language::Python => {
                    let has = |name: &str| self.workspace.exists(&path.parent().child(name));
                    let is_at_the_top = (has("pyproject.toml") || has("setup.py")) && !has("__init__.py");
                    let ((import, root), member) =
                        (Default::default(), if is_at_the_top { path.parent() } else { RepoPath::root() });
                    !is_test_path(path)
                        && is_default_target(&Module { path: path.clone(), import, root, member }, self.scope)
                }
                Language::Go => !name.ends_with("_test.go"),
                Language::JavaScript => {
                    !name.starts_with('.')
                        && !NOT_SOURCES.iter().any(|part| name.contains(part))
                        && !path.parent().parts().any(|folder| TEST_FOLDERS.contains(&folder))
                }
                Language::Other => false,
            }
    }
}
