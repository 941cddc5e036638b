//! Finds the suites of a repository, and tells its source from its tests and tools.

use std::collections::BTreeSet;

use serde_json::Value;
use testcraft_domain::{
    Language, Module, QaProject, RepoPath, RunnerKind, is_default_target, is_test_file, is_test_path,
};

use crate::survey::Survey;
use crate::{Error, Ports, Workspace};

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

    fn is_the_projects(&self, path: &RepoPath) -> bool {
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

/// `commanded` are the names that the settings give a command, each of which must mean something.
pub(super) fn find(
    ports: &Ports,
    survey: &Survey,
    sources: &Sources,
    commanded: &[String],
) -> Result<Vec<QaProject>, Error> {
    let (mut found, mut workspaces) = (BTreeSet::new(), Vec::new());
    for module in survey.map.modules.iter().filter(|module| sources.is_the_projects(&module.path)) {
        // A stray script beside other code is no project, but a package without tests is one that fails.
        let is_packaged =
            ["pyproject.toml", "setup.py"].iter().any(|name| ports.workspace.exists(&module.member.child(name)));
        if is_test_file(&module.path) || is_packaged && sources.has(&module.path) {
            found.insert(QaProject { folder: module.member.clone(), runner: RunnerKind::Pytest });
        }
    }
    for file in survey.files.iter().filter(|file| sources.is_the_projects(file)) {
        let runner = match file.name() {
            "go.mod" => Some(RunnerKind::Go),
            "package.json" => {
                let bad =
                    |error: serde_json::Error| Error::BadFile { path: file.to_string(), reason: error.to_string() };
                let package: Value = serde_json::from_str(&ports.text(file)?).map_err(bad)?;
                workspaces.extend(
                    package.get("workspaces").map(|_| QaProject { folder: file.parent(), runner: RunnerKind::Npm }),
                );
                runner_of(&package)
            }
            _ => None,
        };
        found.extend(runner.map(|runner| QaProject { folder: file.parent(), runner }));
    }
    for root in workspaces {
        // Where its members have scripts, its own only starts those.
        let is_member = |other: &QaProject| {
            other.runner.language() == Language::JavaScript
                && other.folder != root.folder
                && other.folder.is_within(&root.folder)
        };
        if found.iter().any(is_member) {
            found.remove(&root);
        }
    }
    let names: Vec<String> = found.iter().map(ToString::to_string).collect();
    let is_known = |name: &&String| names.contains(name) || RunnerKind::ALL.iter().any(|runner| runner.name() == *name);
    match commanded.iter().find(|name| !is_known(name) && sources.scope.is_root()) {
        Some(name) => Err(Error::NoSuchProject { name: name.clone(), known: names }),
        None if found.is_empty() => Err(Error::NoSuites(sources.scope.clone())),
        None => Ok(found.into_iter().collect()),
    }
}

/// The script decides, since a package may depend on one runner and use another. One that does more than start a
/// runner is run as it is.
pub(crate) fn runner_of(package: &Value) -> Option<RunnerKind> {
    let script = package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"));
    let program =
        script.and_then(|script| script.split_whitespace().find(|word| !word.contains('=') && *word != "cross-env"));
    let named = [RunnerKind::Vitest, RunnerKind::Jest].into_iter().find(|runner| match script {
        Some(script) => program == Some(runner.name()) && !script.contains(['&', '|', ';', '$']),
        None => ["devDependencies", "dependencies"].iter().any(|table| package[table].get(runner.name()).is_some()),
    });
    named.or(script.map(|_| RunnerKind::Npm))
}

pub(super) fn nested(project: &QaProject, all: &[QaProject]) -> Vec<RepoPath> {
    let others = all.iter().filter(|other| other.runner == project.runner && other.folder != project.folder);
    others.map(|other| other.folder.clone()).filter(|folder| folder.is_within(&project.folder)).collect()
}

pub(super) fn roots(project: &QaProject, survey: &Survey) -> Vec<RepoPath> {
    let roots = survey.sources_of(&project.folder).into_iter().map(|module| module.root.clone());
    Vec::from_iter(roots.chain([project.folder.clone()]).collect::<BTreeSet<_>>())
}
