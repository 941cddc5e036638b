//! Finds the suites of a repository.

use std::collections::BTreeSet;

use serde_json::Value;
use testcraft_application::{Error, Ports, ProjectIndex, Sources};
use testcraft_domain::{FileTally, Language, Omission, Outcome, QaProject, RepoPath, RunnerKind, SuiteReport, Tallies};
use testcraft_parser::project::{packages, test_modules};

use super::SuiteError;

/// Files that make a folder with source a project even if it has no test file, since it may have doctests.
const PYTHON_PROJECT_FILES: [&str; 4] = ["pyproject.toml", "setup.py", "pytest.ini", "pytest.toml"];
/// Words that show that a script runs the scripts of a workspace's members.
const DELEGATIONS: [&str; 9] =
    ["--workspaces", "--workspace", "-ws", "--ws", "workspaces", "turbo", "lerna", "nx", "rush"];
/// Tasks other than tests that such a script may run too, as in `turbo run lint test`.
const OTHER_TASKS: [&str; 5] = ["lint", "build", "check", "typecheck", "format"];
const MAX_SCRIPT_DEPTH: usize = 4;

/// Finds the projects, each outer one before those inside it. `commanded` holds the keys of `qa.commands`, each of
/// which must name a project or a runner.
pub(super) fn find(ports: &Ports, sources: &Sources, commanded: &[String]) -> Result<Vec<QaProject>, Error> {
    let (index, mut found, mut javascript) = (sources.index, BTreeSet::new(), Vec::new());
    let tests: BTreeSet<&RepoPath> = test_modules(ports, index).into_iter().map(|module| &module.path).collect();
    for module in index.map.modules.iter().filter(|module| sources.is_the_projects(&module.path, Language::Python)) {
        let project = QaProject { folder: module.member.clone(), runner: RunnerKind::Pytest };
        // A stray script beside other code is no project, but a package without tests is one that fails.
        let is_packaged = || PYTHON_PROJECT_FILES.iter().any(|name| ports.workspace.exists(&module.member.child(name)));
        if !found.contains(&project) && (tests.contains(&module.path) || sources.has(&module.path) && is_packaged()) {
            found.insert(project);
        }
    }
    for file in &index.files {
        if file.name() == "go.mod" && sources.is_the_projects(file, Language::Go) {
            found.insert(QaProject { folder: file.parent(), runner: RunnerKind::Go });
        } else if file.name() == "package.json" && sources.is_the_projects(file, Language::JavaScript) {
            let package = packages::manifest(ports, file)?;
            if let Some(runner) = packages::runner_of(&package) {
                javascript.push((QaProject { folder: file.parent(), runner }, package));
            }
        }
    }
    for (project, package) in &javascript {
        let members = members_of(project, javascript.iter().map(|(other, _)| other));
        let has_own_tests =
            || tests_in(project, index).any(|file| members.iter().all(|member| !file.is_within(member)));
        let has_hooks = ["pretest", "posttest"].iter().any(|hook| package["scripts"][hook].is_string());
        let is_left_to_members = !members.is_empty()
            && !has_hooks
            && package["scripts"]["test"]
                .as_str()
                .map_or_else(|| !has_own_tests(), |script| only_delegates(script, package, 0));
        found.extend((!is_left_to_members).then(|| project.clone()));
    }
    let names: Vec<String> = found.iter().map(ToString::to_string).collect();
    let is_known = |name: &&String| names.contains(name) || RunnerKind::ALL.iter().any(|runner| runner.name() == *name);
    match commanded.iter().find(|name| !is_known(name) && sources.scope.is_root()) {
        Some(name) => Err(SuiteError::NoSuchProject { name: name.clone(), known: names }.into()),
        None if found.is_empty() => Err(SuiteError::NoSuites(sources.scope.clone()).into()),
        None => Ok(found.into_iter().collect()),
    }
}

pub(super) fn nested(project: &QaProject, all: &[QaProject]) -> Vec<RepoPath> {
    let others = all.iter().filter(|other| other.runner == project.runner && other.folder != project.folder);
    others.map(|other| other.folder.clone()).filter(|folder| folder.is_within(&project.folder)).collect()
}

/// Whether the jest or vitest of a workspace's root has already run each test file of this member.
pub(super) fn has_run(project: &QaProject, suites: &[SuiteReport], index: &ProjectIndex) -> bool {
    let outer = suites.iter().filter(|suite| suite.project.runner == project.runner);
    let ran = BTreeSet::from_iter(outer.flat_map(|suite| &suite.run.tests).map(|test| test.unit.as_str()));
    let mut tests = tests_in(project, index).peekable();
    tests.peek().is_some() && tests.all(|file| ran.contains(file.as_str()))
}

/// Whether it is a member without tests of its own, whose code the earlier suites have run.
pub(super) fn is_tested_from_outside(suite: &SuiteReport, measured: &Tallies) -> bool {
    let is_run = |(path, tally): (&RepoPath, &FileTally)| {
        path.is_within(&suite.project.folder)
            && Language::of(path) == suite.project.runner.language()
            && tally.counts().lines.covered > 0
    };
    let has_no_tests = suite.run.tests.is_empty() && suite.run.problem.is_none() && suite.run.lacks.is_none();
    has_no_tests && suite.project.runner != RunnerKind::Npm && measured.iter().any(is_run)
}

/// Whether the suite is a workspace's script that passed and has no tests except its members', which run separately.
pub(super) fn has_only_run_members(suite: &SuiteReport, all: &[QaProject], index: &ProjectIndex) -> bool {
    let (root, run) = (&suite.project, &suite.run);
    let members = members_of(root, all);
    let is_outside_members = |file: &&RepoPath| members.iter().all(|member| !file.is_within(member));
    let is_a_test = |file: &RepoPath| {
        let left_out = index.tree.left_out(file, None, &root.folder);
        Language::of(file) == Language::JavaScript && left_out.is_some_and(|out| out.reason == Omission::Test)
    };
    let has_passed = run.problem.is_none() && run.lacks.is_none() && suite.steady(Outcome::Failed).next().is_none();
    let mut files = index.files.iter().filter(|file| file.is_within(&root.folder)).filter(is_outside_members);
    root.runner == RunnerKind::Npm && has_passed && !members.is_empty() && !files.any(is_a_test)
}

/// The folders of the JS/TS projects inside `root`.
fn members_of<'a>(root: &QaProject, all: impl IntoIterator<Item = &'a QaProject>) -> Vec<&'a RepoPath> {
    let javascript = all.into_iter().filter(|other| other.runner.language() == Language::JavaScript);
    let folders = javascript.map(|other| &other.folder);
    folders.filter(|folder| **folder != root.folder && folder.is_within(&root.folder)).collect()
}

/// The files that jest or vitest takes for tests unless it is told otherwise.
fn tests_in<'a>(project: &'a QaProject, index: &'a ProjectIndex) -> impl Iterator<Item = &'a RepoPath> {
    let is_run = |file: &&RepoPath| {
        let is_named = [".test.", ".spec."].iter().any(|infix| file.name().contains(infix));
        is_named || project.runner == RunnerKind::Jest && file.parts().any(|folder| folder == "__tests__")
    };
    let inside = index.files.iter().filter(|file| file.is_within(&project.folder));
    inside.filter(|file| Language::of(file) == Language::JavaScript).filter(is_run)
}

/// Whether each step of the script only starts the members' own tests. Any other step may fail, and so must be run.
fn only_delegates(script: &str, package: &Value, depth: usize) -> bool {
    script.split(['&', ';', '|']).filter(|step| !step.trim().is_empty()).all(|step| {
        let words = Vec::from_iter(step.split(|c: char| c.is_whitespace() || c == '=').filter(|word| !word.is_empty()));
        let has = |wanted: &str| words.contains(&wanted);
        let delegates = DELEGATIONS.into_iter().any(has)
            || has("pnpm") && ["-r", "--recursive", "-F", "--filter"].into_iter().any(has)
            || has("npm") && has("-w");
        match words[..] {
            _ if delegates => (has("test") || has("t")) && !OTHER_TASKS.into_iter().any(has),
            ["npm" | "pnpm" | "yarn", "run", name] | ["pnpm" | "yarn", name] if depth < MAX_SCRIPT_DEPTH => {
                package["scripts"][name].as_str().is_some_and(|script| only_delegates(script, package, depth + 1))
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspaces_script_is_run_unless_it_only_starts_the_members_tests() {
        let package = serde_json::json!({ "scripts": { "unit": "turbo run test", "again": "npm run again" } });
        let delegates = |script| only_delegates(script, &package, 0);
        assert!(
            ["npm test --workspaces", "pnpm -r test", "npm run unit", "npm t -w a && npm t -w b"]
                .into_iter()
                .all(delegates)
        );
        let others = [
            "node --test",
            "mocha --recursive test",
            "eslint . && pnpm -r test",
            "pnpm -r build && pnpm -r test",
            "npm run again",
            "turbo run lint test",
        ];
        assert!(!others.into_iter().any(delegates));
    }
}
