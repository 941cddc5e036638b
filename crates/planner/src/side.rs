//! What the server and the client have in common: a folder with its own tools, names and style.

use std::collections::BTreeSet;

use testcraft_domain::RepoPath;
use testcraft_feature::Command;

use super::dialect::{Dialect, shell_word};
use super::imports::Symbol;
use super::project::{is_test, most_common};
use super::render::Renderer;
use super::words::is_among;

/// The server or the client, with what is needed to write code for it.
pub(super) struct Side {
    pub(super) folder: RepoPath,
    pub(super) renderer: Renderer,
    /// The names that new code may use. Where two are the same, the first counts.
    pub(super) symbols: Vec<Symbol>,
    /// Further names for tests, which take precedence.
    pub(super) test_symbols: Vec<Symbol>,
    /// Python's top-level packages.
    pub(super) own_packages: Vec<String>,
    pub(super) tools: Tools,
    pub(super) tests: TestHome,
}

/// The commands to run in the side's folder. Files or packages are appended to those that take them.
#[derive(Default)]
pub(super) struct Tools {
    pub(super) declared: BTreeSet<String>,
    pub(super) install: String,
    /// The file that must list a new package, if installing it does not do that.
    pub(super) requirements: Option<RepoPath>,
    pub(super) test_all: String,
    pub(super) test_files: String,
    pub(super) check_types: Option<String>,
    pub(super) build: Option<String>,
    pub(super) format_files: Option<String>,
}

/// Where a side's tests go, and how they are named.
pub(super) struct TestHome {
    pub(super) place: TestPlace,
    /// `test` or `spec`.
    pub(super) word: &'static str,
}

/// Where a test file lies in relation to the code that it tests.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum TestPlace {
    Folder(RepoPath),
    Beside,
    /// In a `__tests__` beside the code.
    Below,
}

impl Side {
    pub(super) fn dialect(&self) -> &Dialect {
        &self.renderer.dialect
    }

    pub(super) fn has_symbol(&self, name: &str) -> bool {
        self.symbols.iter().any(|symbol| symbol.name == name)
    }

    pub(super) fn command(&self, command: &str) -> Command {
        Command::new(command, self.folder.clone())
    }

    pub(super) fn command_on(&self, command: &str, files: &[RepoPath]) -> Command {
        let words: Vec<String> = files.iter().map(|file| shell_word(&file.seen_from(&self.folder))).collect();
        self.command(&format!("{command} {}", words.join(" ")))
    }

    /// The path for the tests of `target`. In a folder of tests, the file is named after `name`.
    pub(super) fn test_path(&self, target: &RepoPath, name: &str) -> RepoPath {
        let (word, extension) = (self.tests.word, target.name().rsplit('.').next().unwrap_or_default());
        let file = |name: &str| {
            if self.dialect().is_python { format!("test_{name}.py") } else { format!("{name}.{word}.{extension}") }
        };
        match &self.tests.place {
            TestPlace::Folder(folder) => folder.child(&file(name)),
            TestPlace::Beside => target.parent().child(&file(target.stem())),
            TestPlace::Below => target.parent().child("__tests__").child(&file(target.stem())),
        }
    }
}

impl TestHome {
    pub(super) fn of_scripts(sources: &[&RepoPath], usual: TestPlace) -> Self {
        let is_a_test =
            |path: &&RepoPath| is_test(path) && path.stem().contains('.') && path.parts().all(|part| part != "e2e");
        let tests: Vec<&RepoPath> = sources.iter().copied().filter(is_a_test).collect();
        let place = |test: &&RepoPath| {
            let tested = test.stem().rsplit_once('.').map_or("", |(name, _)| name);
            let is_below_it = |folder: &RepoPath| {
                let has_it = sources.iter().any(|path| path.parent() == folder.parent() && path.stem() == tested);
                folder.name() == "__tests__" && folder.parent().name() != "src" && has_it
            };
            match test.parent().ancestors().find(|folder| is_among(folder.name(), "test tests __tests__ spec")) {
                Some(folder) if is_below_it(&folder) => TestPlace::Below,
                Some(folder) => TestPlace::Folder(folder),
                None => TestPlace::Beside,
            }
        };
        let word = most_common(tests.iter().map(|test| if test.stem().ends_with(".spec") { "spec" } else { "test" }));
        Self { place: most_common(tests.iter().map(place)).unwrap_or(usual), word: word.unwrap_or("test") }
    }
}
