//! Finds the suites of a repository.

use std::collections::BTreeSet;

use testcraft_domain::{Language, QaProject, RepoPath, RunnerKind};

use crate::sources::Sources;
use crate::survey::Survey;
use crate::test_files::test_modules;
use crate::{Error, Ports, packages};

/// `commanded` are the names that the settings give a command, each of which must mean something.
pub(super) fn find(
    ports: &Ports,
    survey: &Survey,
    sources: &Sources,
    commanded: &[String],
) -> Result<Vec<QaProject>, Error> {
    let (mut found, mut workspaces) = (BTreeSet::new(), Vec::new());
    let tests: BTreeSet<&RepoPath> = test_modules(ports, survey).into_iter().map(|module| &module.path).collect();
    for module in survey.map.modules.iter().filter(|module| sources.is_the_projects(&module.path)) {
        // A stray script beside other code is no project, but a package without tests is one that fails.
        let is_packaged =
            ["pyproject.toml", "setup.py"].iter().any(|name| ports.workspace.exists(&module.member.child(name)));
        if tests.contains(&module.path) || is_packaged && sources.has(&module.path) {
            found.insert(QaProject { folder: module.member.clone(), runner: RunnerKind::Pytest });
        }
    }
    for file in survey.files.iter().filter(|file| sources.is_the_projects(file)) {
        let runner = match file.name() {
            "go.mod" => Some(RunnerKind::Go),
            "package.json" => {
                let package = packages::manifest(ports, file)?;
                workspaces.extend(
                    package.get("workspaces").map(|_| QaProject { folder: file.parent(), runner: RunnerKind::Npm }),
                );
                packages::runner_of(&package)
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

pub(super) fn nested(project: &QaProject, all: &[QaProject]) -> Vec<RepoPath> {
    let others = all.iter().filter(|other| other.runner == project.runner && other.folder != project.folder);
    others.map(|other| other.folder.clone()).filter(|folder| folder.is_within(&project.folder)).collect()
}

pub(super) fn roots(project: &QaProject, survey: &Survey) -> Vec<RepoPath> {
    let roots = survey.sources_of(&project.folder).into_iter().map(|module| module.root.clone());
    Vec::from_iter(roots.chain([project.folder.clone()]).collect::<BTreeSet<_>>())
}
