//! Where unittest's discovery, which `manage.py test` also uses, finds a new test file.

use std::collections::BTreeSet;

use testcraft_domain::{ClassRunner, FileChange, Module, RepoPath, TestCommand};
use testcraft_parser::project::matches;

const TEST_PACKAGES: [&str; 2] = ["tests", "test"];

/// The folders that a project's own command searches, and those in which it finds tests today.
pub(crate) struct Discovery<'a> {
    pub(crate) command: &'a TestCommand,
    pub(crate) files: &'a [RepoPath],
    /// The files of the tests that ran in the baseline.
    pub(crate) test_files: BTreeSet<RepoPath>,
}

impl Discovery<'_> {
    /// The folder for the module's tests: the nearest at or above it that has tests, or a package for them.
    pub(crate) fn folder_for(&self, module: &Module) -> Option<RepoPath> {
        let above = || module.path.parent().ancestors().filter(|folder| folder.is_within(&self.command.folder));
        let with_tests = |folder: RepoPath| {
            let packages = TEST_PACKAGES.map(|name| folder.child(name)).into_iter();
            let is_used = |package: &RepoPath| self.is_package(package) || self.command.starts.contains(package);
            packages
                .filter(is_used)
                .chain(self.has_tests(&folder).then_some(folder))
                .find(|home| self.is_searched(home))
        };
        // An application without tests keeps its first ones inside it, if the other applications do.
        let own_application = || {
            let is_inside = |file: &RepoPath| file.ancestors().any(|folder| self.is_application(&folder));
            let application = above().find(|folder| self.is_application(folder) && self.is_searched(folder));
            application.filter(|_| self.test_files.iter().any(is_inside))
        };
        match own_application() {
            Some(application) => {
                above().filter(|folder| folder.is_within(&application)).find_map(with_tests).or(Some(application))
            }
            None => above().find_map(with_tests),
        }
    }

    /// The folder for all other tests, and the `__init__.py` that it needs.
    pub(crate) fn general_folder(&self) -> (RepoPath, Option<FileChange>) {
        let start = self.command.starts.first().unwrap_or(&self.command.folder);
        // A package called `tests` would hide `tests.py`.
        let is_beside = self.has_tests(start) || start.name().starts_with("test");
        self.package(if is_beside { start.clone() } else { start.child("tests") })
    }

    /// The folder, and an `__init__.py` if the search would not enter it without one.
    pub(crate) fn package(&self, folder: RepoPath) -> (RepoPath, Option<FileChange>) {
        let is_entered = self.is_package(&folder) || self.command.starts.contains(&folder);
        let marker = FileChange::create(folder.child("__init__.py"), "\"\"\"The project's tests.\"\"\"\n".to_owned());
        (folder, (!is_entered).then_some(marker))
    }

    /// The pattern for the names of new files. `test*.py` also allows the usual `test_*.py`.
    pub(crate) fn pattern(command: &TestCommand) -> String {
        if matches(&command.pattern, "test_x.py") { "test_*.py".into() } else { command.pattern.clone() }
    }

    fn has_tests(&self, folder: &RepoPath) -> bool {
        self.files.contains(&folder.child("tests.py")) || self.test_files.iter().any(|file| file.parent() == *folder)
    }

    fn is_package(&self, folder: &RepoPath) -> bool {
        self.files.contains(&folder.child("__init__.py"))
    }

    fn is_application(&self, folder: &RepoPath) -> bool {
        let has = |name: &str| folder.join(name).is_ok_and(|file| self.files.contains(&file));
        self.command.runner == ClassRunner::Django
            && ["apps.py", "models.py", "models/__init__.py"].into_iter().any(has)
    }

    fn is_searched(&self, folder: &RepoPath) -> bool {
        let reaches = |start: &RepoPath| {
            folder.is_within(start)
                && folder.ancestors().take_while(|above| above != start).all(|above| self.is_package(&above))
        };
        self.command.starts.iter().any(reaches)
    }
}

#[cfg(test)]
mod tests {
    use testcraft_conventions::ImportMap;

    use super::*;

    /// Where the tests of `shop/models.py` go, and the file that is added for them.
    #[track_caller]
    fn check(more: &[&str], expected: &str) {
        let names = ["shop/models.py", "shop/__init__.py"].iter().chain(more);
        let files = Vec::from_iter(names.map(|name| RepoPath::new(name).unwrap()));
        let test_files = files.iter().filter(|file| file.name().starts_with("test")).cloned().collect();
        let command = &TestCommand::new(ClassRunner::Django, RepoPath::root());
        let (discovery, map) =
            (Discovery { command, files: &files, test_files }, ImportMap::new(&files, &[], &|_| Vec::new()));
        let (folder, added) = discovery
            .folder_for(map.module(&files[0]).unwrap())
            .map_or(discovery.general_folder(), |folder| (folder, None));
        assert_eq!(format!("{folder} {}", added.map_or("-".into(), |file| file.path.to_string())), expected);
    }

    #[test]
    fn tests_go_where_the_project_keeps_them_and_hide_no_module() {
        check(&["shop/tests.py"], "shop -");
        check(&["shop/tests/__init__.py", "tests/__init__.py"], "shop/tests -");
        check(&["tests.py"], ". -");
        check(&["tests/__init__.py", "tests/test_a.py"], "tests -");
        check(&["blog/__init__.py", "blog/apps.py", "blog/tests.py"], "shop -");
        check(&[], "tests tests/__init__.py");
    }
}
