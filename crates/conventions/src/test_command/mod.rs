//! Tells from a Python project's files whether its team runs the tests with something other than pytest.

mod scripts;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use testcraft_domain::{ClassRunner, RepoPath, TestCommand};

use self::scripts::Script;
use crate::{is_test_path, manifest_language};

/// The files that may hold pytest's settings, in the order in which pytest looks for them.
pub const PYTEST_SETTINGS: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
const PYTEST_SECTIONS: [&str; 3] = ["[pytest]", "[tool:pytest]", "[tool.pytest"];
/// A `manage.py` in one of these belongs to a sample or to a library's tests.
const NOT_THE_SITE: [&str; 8] = ["example", "demo", "sample", "doc", "test", "sandbox", "vendor", "template"];

/// The files of a repository, and one project in it.
#[derive(Clone, Copy)]
pub struct ProjectFiles<'a> {
    pub all: &'a [RepoPath],
    /// Returns a file's text, which is empty if it cannot be read.
    pub read: &'a dyn Fn(&RepoPath) -> String,
    pub member: &'a RepoPath,
}

/// The command that the `test_command` setting names. It is only read, and never given to a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedCommand(Script);

impl FromStr for NamedCommand {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let script = Script::new(text);
        (script.runs_pytest() || script.runs_django() || script.runs_unittest())
            .then_some(Self(script))
            .ok_or_else(|| "expected a command that runs `pytest`, `manage.py test` or `python -m unittest`".into())
    }
}

/// Returns the project's own test command, or `None` if that is pytest or nothing speaks against pytest.
pub fn test_command(project: ProjectFiles, named: Option<&NamedCommand>, has_pytest: bool) -> Option<TestCommand> {
    let own = project.own_files();
    let site = project.site(&own);
    // In a monorepo, `manage.py test` says nothing about the members that have no such file.
    let named = named.map(|named| &named.0).filter(|script| site.is_some() || !script.runs_django());
    if named.map_or_else(|| project.configures_pytest(&own), Script::runs_pytest) {
        return None;
    }
    let scripts = named.map_or_else(|| scripts::read(project), |script| vec![script.clone()]);
    let site = site.filter(|_| named.is_none_or(Script::runs_django));
    let is_named_as_a_test = |file: &&&RepoPath| {
        file.name().ends_with(".py") && (file.name().starts_with("test") || file.name().ends_with("_test.py"))
    };
    let texts = own.iter().filter(is_named_as_a_test).map(|file| (*file, (project.read)(file)));
    let tests = Vec::from_iter(texts.filter(|(file, text)| is_test_path(file) || text.contains("def test")));
    let needs_pytest = tests.iter().any(|(_, text)| is_written_for_pytest(text));
    let runs_pytest = scripts.iter().any(Script::runs_pytest);
    if needs_pytest && runs_pytest {
        return None;
    }
    if let Some(folder) = site {
        let scripted = scripts::django_command(project, &scripts, &folder);
        let usual = (!needs_pytest && !runs_pytest).then(|| TestCommand::new(ClassRunner::Django, folder.clone()));
        let fallback_settings = scripts::any_settings(project, &scripts, &folder);
        return scripted.or(usual).map(|command| TestCommand { fallback_settings, ..command });
    }
    let with_classes = tests.iter().filter(|(_, text)| text.contains("TestCase") || text.contains("unittest"));
    let classes = Vec::from_iter(with_classes.map(|(file, _)| *file));
    // Only a `conftest.py` could put `src` on the path.
    let is_flat = || !project.has_folder(&project.member.child("src"));
    let can_be_first = tests.is_empty() && is_flat() && project.requires_no_pytest(&own);
    let is_implied = !has_pytest && !needs_pytest && !runs_pytest && (!classes.is_empty() || can_be_first);
    let usual = || is_implied.then(|| TestCommand::new(ClassRunner::Unittest, project.member.clone()));
    scripts::unittest_command(project, &scripts).or_else(usual).map(|command| project.reaching(command, &classes))
}

/// Whether the file imports pytest, or has a test that is no method.
pub fn is_written_for_pytest(source: &str) -> bool {
    let has_line = |starts: &[&str]| source.lines().any(|line| starts.iter().any(|start| line.starts_with(start)));
    has_line(&["import pytest", "from pytest "])
        || has_line(&["def test", "async def test", "class Test"])
            && !source.contains("TestCase")
            && !source.contains("self.assert")
            && source.contains("assert ")
}

impl<'a> ProjectFiles<'a> {
    fn has(&self, path: &RepoPath) -> bool {
        self.all.contains(path)
    }

    fn has_folder(&self, folder: &RepoPath) -> bool {
        self.all.iter().any(|file| file != folder && file.is_within(folder))
    }

    /// The member's files, without those of the projects inside it.
    fn own_files(&self) -> Vec<&'a RepoPath> {
        let inside = || self.all.iter().filter(|file| file.is_within(self.member));
        let is_manifest = |file: &&RepoPath| {
            manifest_language(file.name()) == Some(testcraft_domain::Language::Python)
                && file.parent() != *self.member
                && !self.has(&file.parent().child("__init__.py"))
        };
        let nested = Vec::from_iter(inside().filter(is_manifest).map(RepoPath::parent));
        inside().filter(|file| nested.iter().all(|folder| !file.is_within(folder))).collect()
    }

    fn configures_pytest(&self, own: &[&RepoPath]) -> bool {
        let above = self.member.ancestors().flat_map(|folder| PYTEST_SETTINGS.map(|name| folder.child(name)));
        let inside = own.iter().filter(|file| PYTEST_SETTINGS.contains(&file.name())).map(|file| (*file).clone());
        let is_for_pytest = |file: RepoPath| {
            let has_section = |line: &str| PYTEST_SECTIONS.iter().any(|section| line.trim_start().starts_with(section));
            file.name().contains("pytest") || (self.read)(&file).lines().any(has_section)
        };
        own.iter().any(|file| file.name() == "conftest.py")
            || above.filter(|file| self.has(file)).chain(inside).any(is_for_pytest)
    }

    /// Whether the project lists its packages in requirements files, and names pytest neither there nor in a manifest.
    fn requires_no_pytest(&self, own: &[&RepoPath]) -> bool {
        let is_list = |file: &RepoPath| file.as_str().contains("requirements") && file.name().ends_with(".txt");
        let mut declarations = own.iter().filter(|file| is_list(file) || manifest_language(file.name()).is_some());
        own.iter().any(|file| is_list(file) && file.parent() == *self.member)
            && declarations.all(|file| !(self.read)(file).contains("pytest"))
    }

    /// The folder of Django's `manage.py`. Flask projects have files of that name too.
    fn site(&self, own: &[&RepoPath]) -> Option<RepoPath> {
        let is_aside = |name: &str| NOT_THE_SITE.iter().any(|word| name.starts_with(word));
        let found = own.iter().filter(|file| file.name() == "manage.py");
        let found = found.filter(|file| !file.below(self.member).unwrap_or_default().split('/').any(is_aside));
        let found = found.filter(|file| (self.read)(file).to_lowercase().contains("django"));
        found.min_by_key(|file| file.parts().count()).map(|file| file.parent())
    }

    /// unittest looks only into packages, so a team whose tests lie in a plain folder must start it there.
    fn reaching(&self, command: TestCommand, tests: &[&RepoPath]) -> TestCommand {
        let start_for = |file: &&RepoPath| {
            let is_start = |folder: &RepoPath| *folder == command.folder || !self.has(&folder.child("__init__.py"));
            let plain = file.parent().ancestors().find(is_start)?;
            Some(plain).filter(|plain| plain.is_within(&command.folder))
        };
        let starts = Vec::from_iter(tests.iter().filter_map(start_for));
        let is_bare = command.starts == [command.folder.clone()];
        match starts.iter().min_by_key(|start| start.parts().count()) {
            Some(start) if is_bare => TestCommand { starts: vec![start.clone()], ..command },
            _ => command,
        }
    }
}
