//! Where a JavaScript project keeps its tests, and how it writes them.

use serde_json::Value;
use testcraft_domain::{RepoPath, RunnerKind};
use testcraft_polyglot::{Dialect, Habits, Repository};

use super::Subject;
use crate::packages::TEST_FOLDERS;

const MAX_READ: usize = 20;
/// Go builds a file whose name ends in one of these only there, and so its tests' names must end alike.
const PLATFORMS: &str = "aix android darwin dragonfly freebsd illumos ios js linux netbsd openbsd plan9 solaris wasip1 \
    windows 386 amd64 arm arm64 loong64 mips mips64 ppc64 ppc64le riscv64 s390x wasm";

pub(super) struct Layout {
    pub(super) habits: Habits,
    /// The project's test files.
    pub(super) tests: Vec<RepoPath>,
    pub(super) folder: RepoPath,
    pub(super) stem: String,
    /// Such as `.test.ts`, `_test.go` or `_linux_test.go`.
    pub(super) ending: String,
}

impl Layout {
    pub(super) fn of(subject: &Subject, repository: Repository) -> Self {
        let (home, own) = (&subject.project.folder, subject.path.parent());
        if subject.dialect == Dialect::Go {
            let tests =
                repository.files.iter().filter(|file| file.name().ends_with("_test.go") && file.parent() == own);
            let (mut stem, mut ending) = (subject.path.stem(), "_test.go".to_owned());
            while let Some((rest, platform)) =
                stem.rsplit_once('_').filter(|(_, last)| PLATFORMS.split(' ').any(|own| own == *last))
            {
                (stem, ending) = (rest, format!("_{platform}{ending}"));
            }
            return Self {
                habits: Habits::default(),
                tests: tests.cloned().collect(),
                folder: own,
                stem: stem.into(),
                ending,
            };
        }
        let is_test = |file: &&RepoPath| {
            let is_named_so = [".test.", ".spec."].iter().any(|part| file.name().contains(part))
                || file.parent().name() == "__tests__";
            is_named_so && file.is_within(home) && Dialect::of(file).is_some()
        };
        let tests: Vec<RepoPath> = repository.files.iter().filter(is_test).cloned().collect();
        let shared = |test: &&RepoPath| test.parts().zip(subject.path.parts()).take_while(|(a, b)| a == b).count();
        let is_unit_test = |test: &&RepoPath| !test.parts().any(|part| ["e2e", "integration"].contains(&part));
        let nearest = tests.iter().rev().filter(is_unit_test).max_by_key(shared);
        let top = nearest.and_then(|test| {
            test.ancestors().filter(|above| above.is_within(home) && TEST_FOLDERS.contains(&above.name())).last()
        });
        let folder = match (nearest, top) {
            (Some(_), None) => own,
            // A folder at the top mirrors the source's, below `src` or `lib`.
            (_, Some(top)) if top.parent() == *home || top.name() != "__tests__" && own.is_within(&top.parent()) => {
                let below = own.below(&top.parent()).unwrap_or_default().split('/');
                below
                    .skip_while(|part| ["src", "lib"].contains(part))
                    .filter(|part| !part.is_empty())
                    .fold(top.clone(), |path, part| path.child(part))
            }
            _ => own.child("__tests__"),
        };
        let package: Value = serde_json::from_str(&(repository.read)(&home.child("package.json"))).unwrap_or_default();
        let (is_vitest, is_module) = (subject.project.runner == RunnerKind::Vitest, package["type"] == "module");
        let imports = |from: &str| tests.iter().take(MAX_READ).any(|test| (repository.read)(test).contains(from));
        let lacks_globals = subject.dialect.is_typescript()
            && tests.is_empty()
            && package["devDependencies"].get("@types/jest").is_none();
        let is_native = package["scripts"]["test"].as_str().is_some_and(|script| script.contains("vm-modules"));
        let imports_from = match is_vitest {
            true => Some("vitest"),
            false => (is_native || lacks_globals || imports("@jest/globals")).then_some("@jest/globals"),
        };
        let kind = if nearest.is_some_and(|test| test.name().contains(".spec.")) { "spec" } else { "test" };
        let language = match subject.path.name().rsplit('.').next() {
            _ if subject.dialect.is_typescript() => "ts",
            Some("mjs") if !is_module => "mjs",
            Some("cjs") if is_module && !is_vitest => "cjs",
            _ => "js",
        };
        let habits = Habits { is_vitest, imports_from, needs_endings: is_module };
        Self { habits, tests, folder, stem: distinct_stem(subject, repository), ending: format!(".{kind}.{language}") }
    }
}

/// `src/a.js`, `lib/a.js` and `src/a.jsx` would have one test file. All but the first say which they are.
fn distinct_stem(subject: &Subject, repository: Repository) -> String {
    let (path, home) = (&subject.path, &subject.project.folder);
    let mirrored = |file: &RepoPath| {
        Vec::from_iter(file.parent().parts().filter(|part| !["src", "lib"].contains(part)).map(str::to_owned))
    };
    let is_rival = |file: &&RepoPath| {
        file.stem() == path.stem()
            && file.is_within(home)
            && Dialect::of(file).is_some()
            && mirrored(file) == mirrored(path)
    };
    match repository.files.iter().take_while(|file| *file < path).filter(is_rival).count() {
        0 => path.stem().to_owned(),
        earlier => format!("{}-{}", path.stem(), earlier + 1),
    }
}
