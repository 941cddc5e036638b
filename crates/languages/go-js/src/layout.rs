//! Where a JavaScript project keeps its tests, and how it writes them.

use std::collections::BTreeSet;

use serde_json::Value;
use testcraft_domain::{Language, MarkerKind, QaProject, RepoPath, RunnerKind};
use testcraft_parser::project::packages::TEST_FOLDERS;
use testcraft_polyglot::{Dialect, JsConventions, Repository, imported_files};

use super::dialect_of;

const MAX_READ: usize = 20;
/// Go builds a file whose name ends in one of these only there, and so its tests' names must end alike.
const PLATFORMS: &str = "aix android darwin dragonfly freebsd illumos ios js linux netbsd openbsd plan9 solaris wasip1 \
    windows 386 amd64 arm arm64 loong64 mips mips64 ppc64 ppc64le riscv64 s390x wasm";

/// Where a source file's tests go, and how the project writes them.
pub(crate) struct Layout {
    pub(crate) habits: JsConventions,
    /// The project's test files.
    pub(crate) tests: Vec<RepoPath>,
    pub(crate) folder: RepoPath,
    pub(crate) stem: String,
    /// Such as `.test.ts`, `_test.go` or `_linux_test.go`.
    pub(crate) ending: String,
}

impl Layout {
    /// The names that a file of this kind may have, best first.
    pub(crate) fn paths(&self, kind: MarkerKind) -> impl Iterator<Item = RepoPath> {
        let separator = if self.ending.ends_with(".go") { "_" } else { "." };
        let word = if kind == MarkerKind::Skeleton { "todo" } else { "generated" };
        (usize::from(kind == MarkerKind::Skeleton)..).map(move |attempt| {
            let suffix = match attempt {
                0 => String::new(),
                1 => format!("{separator}{word}"),
                _ => format!("{separator}{word}{attempt}"),
            };
            self.folder.child(&format!("{}{suffix}{}", self.stem, self.ending))
        })
    }

    /// The tests that may run a source file: those of its Go package, or else those that import it or have its name.
    pub(crate) fn related_tests(&self, path: &RepoPath, repository: Repository) -> Vec<RepoPath> {
        let has_its_name =
            |test: &RepoPath| test.name().split(['.', '_']).next() == path.stem().split(['.', '_']).next();
        let word = Some(path.stem()).filter(|word| *word != "index").unwrap_or_default();
        let is_related = |test: &&RepoPath| {
            let text = (repository.read)(test);
            let imports_it = || text.contains(word) && imported_files(test, repository).contains(path);
            dialect_of(path) == Dialect::Go || !text.contains(" skeleton=") && (has_its_name(test) || imports_it())
        };
        let mut related = Vec::from_iter(self.tests.iter().filter(is_related).cloned());
        related.sort_by_key(|test| !has_its_name(test));
        related
    }

    pub(crate) fn of(path: &RepoPath, package: &QaProject, repository: Repository) -> Self {
        let (home, beside) = (&package.folder, path.parent());
        if dialect_of(path) == Dialect::Go {
            let is_test = |file: &&RepoPath| file.name().ends_with("_test.go") && file.parent() == beside;
            let tests = repository.files.iter().filter(is_test).cloned().collect();
            let is_platform = |word: &str| PLATFORMS.split(' ').any(|platform| platform == word);
            let (mut stem, mut ending) = (path.stem(), "_test.go".to_owned());
            while let Some((rest, platform)) = stem.rsplit_once('_').filter(|(_, last)| is_platform(last)) {
                (stem, ending) = (rest, format!("_{platform}{ending}"));
            }
            return Self { habits: JsConventions::default(), tests, folder: beside, stem: stem.into(), ending };
        }
        let is_test =
            |file: &&RepoPath| is_test_file(file) && file.is_within(home) && Language::of(file) == Language::JavaScript;
        let tests: Vec<RepoPath> = repository.files.iter().filter(is_test).cloned().collect();
        let shared = |test: &&RepoPath| test.parts().zip(path.parts()).take_while(|(a, b)| a == b).count();
        let is_unit_test = |test: &&RepoPath| !test.parts().any(|part| ["e2e", "integration"].contains(&part));
        let nearest = tests.iter().rev().filter(is_unit_test).max_by_key(shared);
        let top = nearest.and_then(|test| {
            test.ancestors().filter(|above| above.is_within(home) && TEST_FOLDERS.contains(&above.name())).last()
        });
        let folder = match (nearest, top) {
            (Some(_), None) => beside,
            // A folder at the top mirrors the source's, below `src` or `lib`.
            (_, Some(top)) if top.parent() == *home || top.name() != "__tests__" && beside.is_within(&top.parent()) => {
                let below = beside.below(&top.parent()).unwrap_or_default().split('/');
                let mirrored = below.skip_while(|part| ["src", "lib"].contains(part)).filter(|part| !part.is_empty());
                mirrored.fold(top.clone(), |path, part| path.child(part))
            }
            _ => beside.child("__tests__"),
        };
        let manifest: Value = serde_json::from_str(&(repository.read)(&home.child("package.json"))).unwrap_or_default();
        let (is_vitest, is_module) = (package.runner == RunnerKind::Vitest, manifest["type"] == "module");
        let imports = |from: &str| tests.iter().take(MAX_READ).any(|test| (repository.read)(test).contains(from));
        let lacks_globals = dialect_of(path).is_typescript()
            && tests.is_empty()
            && manifest["devDependencies"].get("@types/jest").is_none();
        let is_native = manifest["scripts"]["test"].as_str().is_some_and(|script| script.contains("vm-modules"));
        let imports_from = match is_vitest {
            true => Some("vitest"),
            false => (is_native || lacks_globals || imports("@jest/globals")).then_some("@jest/globals"),
        };
        let kind = if nearest.is_some_and(|test| test.name().contains(".spec.")) { "spec" } else { "test" };
        let language = match path.name().rsplit('.').next() {
            _ if dialect_of(path).is_typescript() => "ts",
            Some("mjs") if !is_module => "mjs",
            Some("cjs") if is_module && !is_vitest => "cjs",
            _ => "js",
        };
        let habits = JsConventions { is_vitest, imports_from, needs_endings: is_module };
        let (stem, ending) = (distinct_stem(path, home, repository), format!(".{kind}.{language}"));
        Self { habits, tests, folder, stem, ending }
    }
}

/// `src/a.js`, `lib/a.js` and `src/a.jsx` would have one test file. All but the first say which they are.
fn distinct_stem(path: &RepoPath, home: &RepoPath, repository: Repository) -> String {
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

/// Whether `go test`, jest or vitest takes the file for one of tests, unless it is told otherwise.
pub(crate) fn is_test_file(file: &RepoPath) -> bool {
    match dialect_of(file) {
        Dialect::Go => file.name().ends_with("_test.go"),
        _ => [".test.", ".spec."].iter().any(|part| file.name().contains(part)) || file.parent().name() == "__tests__",
    }
}

/// The project's files that a JS/TS file imports, directly or not.
pub(crate) fn reachable_from(path: &RepoPath, repository: Repository) -> BTreeSet<RepoPath> {
    let (mut reached, mut open) = (BTreeSet::new(), vec![path.clone()]);
    while let Some(file) = open.pop().filter(|file| dialect_of(file) != Dialect::Go) {
        open.extend(imported_files(&file, repository).into_iter().filter(|next| reached.insert(next.clone())));
    }
    reached
}
