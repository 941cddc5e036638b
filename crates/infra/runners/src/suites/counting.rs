//! Decides for each file of code whether it counts towards coverage, and if not, why. It starts from the repository's
//! files, because reports list only what a test has loaded.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_application::qa::QaRequest;
use testcraft_application::{Error, Ports, Sources, parallel};
use testcraft_conventions::{header_comments, is_generated};
use testcraft_domain::{FileTally, Language, LeftOut, Measured, Omission, QaProject, QaReport, RepoPath, RunnerKind};
use testcraft_parser::project::test_modules;

use super::FoundSuites;

/// How istanbul, c8, vitest and Node.js are told to pass over a whole file.
const IGNORE_HINTS: [&str; 5] =
    ["istanbul ignore file", "v8 ignore file", "c8 ignore start", "v8 ignore start", "node:coverage disable"];
const SIGNS_OF_TESTS: [&str; 14] = [
    "test('",
    "test(\"",
    "describe(",
    "expect(",
    "assert",
    "jest",
    "vitest",
    "mocha",
    "node:test",
    "testing",
    "pytest",
    "unittest",
    "mock",
    "fixture",
];
/// The systems and architectures that restrict a Go file's build when its name ends in one.
const GO_PLATFORMS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 \
    solaris wasip1 windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x wasm";

enum Part {
    Measured,
    Unreported(FileTally),
    LeftOut(LeftOut),
}

/// Each file of code, with the reason why its path excludes it from the source, if any.
pub(super) type CodeFiles<'a> = Vec<(&'a RepoPath, Option<LeftOut>)>;

pub(super) fn code_files<'a>(ports: &Ports, sources: &Sources<'a>, projects: &[QaProject]) -> CodeFiles<'a> {
    let tests = BTreeSet::from_iter(test_modules(ports, sources.index).into_iter().map(|module| &module.path));
    let code = sources.index.files.iter().filter(|path| Language::of(path) != Language::Other);
    // A submodule without a suite is a dependency. git tracks none of its files.
    let folders = BTreeSet::from_iter(code.clone().map(RepoPath::parent));
    let folders = BTreeSet::from_iter(folders.iter().flat_map(RepoPath::ancestors));
    let has_suite = |folder: &RepoPath| projects.iter().any(|project| project.folder.is_within(folder));
    let is_dependency = |folder: &RepoPath| {
        !sources.scope.is_within(folder) && ports.workspace.exists(&folder.child(".git")) && !has_suite(folder)
    };
    let dependencies = Vec::from_iter(folders.into_iter().filter(is_dependency));
    let files = code.filter(|path| path.is_within(sources.scope)).map(|path| {
        let test = tests.contains(path).then(|| LeftOut { place: path.clone(), reason: Omission::Test });
        let dependency = dependencies.iter().find(|folder| path.is_within(folder));
        let vendored = dependency.map(|folder| LeftOut { place: folder.clone(), reason: Omission::Vendored });
        // A name such as `src/ab-test.js` or `shop/test/client.py` is not enough: the text must mention tests too.
        let is_borne_out = |by_path: &LeftOut| {
            let mentions_tests = |text: String| SIGNS_OF_TESTS.iter().any(|sign| text.to_lowercase().contains(sign));
            by_path.reason != Omission::TestSupport || ports.text(path).is_ok_and(mentions_tests)
        };
        (path, test.or_else(|| sources.left_out(path).filter(is_borne_out)).or(vendored))
    });
    files.collect()
}

impl<'a> FoundSuites<'a> {
    pub(super) fn sources_in(&self, project: &QaProject, nested: &[RepoPath]) -> Vec<&'a RepoPath> {
        // Only pytest is kept out of the nested projects.
        let is_nested = |path: &RepoPath| {
            project.runner == RunnerKind::Pytest && nested.iter().any(|folder| path.is_within(folder))
        };
        let sources = self.files.iter().filter(|(_, left_out)| left_out.is_none()).map(|(path, _)| *path);
        let of_language = sources.filter(|path| Language::of(path) == project.runner.language());
        of_language.filter(|path| path.is_within(&project.folder) && !is_nested(path)).collect()
    }

    /// Adds the suites' coverage to the user's own reports in `report`, and then the files that no report mentions.
    pub(super) fn tally(
        &self,
        report: &mut QaReport,
        mut measured: Measured,
        request: &QaRequest,
    ) -> Result<(), Error> {
        report.coverage.files.retain(|path, _| self.sources.is_in_scope(path));
        report.coverage.unmatched.append(&mut measured.unmatched);
        let given = &report.coverage.files;
        let languages = BTreeSet::from_iter(given.keys().map(Language::of));
        let mut reported = given.iter().chain(&measured.files);
        let has_javascript_branches =
            reported.any(|(path, tally)| Language::of(path) == Language::JavaScript && tally.has_branch_data);
        let mut omitted = BTreeMap::from_iter(request.shards.iter().flat_map(|shard| &shard.omitted));
        for suite in &report.suites {
            let is_in_suite =
                |path: &RepoPath| report.suite_of(path).is_some_and(|owner| owner.project == suite.project);
            omitted.extend(suite.run.omitted.iter().filter(|(path, _)| is_in_suite(path)));
        }
        let parts = parallel::map(&self.files, parallel::cores(), |(path, by_path)| {
            let (is_given, language) = (given.contains_key(*path), Language::of(path));
            let left_out = |reason| Ok(Part::LeftOut(LeftOut { place: (*path).clone(), reason }));
            match by_path {
                _ if is_given && language != Language::Go => return Ok(Part::Measured),
                Some(by_path) if !is_given => return Ok(Part::LeftOut(by_path.clone())),
                _ => {}
            }
            let text = self.ports.text(path)?;
            let by_runner = omitted.get(path).map(|reason| **reason);
            if by_runner == Some(Omission::TestSupport) {
                return left_out(Omission::TestSupport);
            } else if is_generated(&text) {
                return left_out(Omission::Generated);
            } else if is_given || measured.files.contains_key(*path) {
                return Ok(Part::Measured);
            } else if let Some(reason) =
                unmeasurable(path, &text).or(by_runner.filter(|reason| *reason == Omission::CoverageSettings))
            {
                return left_out(reason);
            }
            // Branches are estimated only for JS/TS, and count only beside some that were measured.
            let has_branch_data = language == Language::JavaScript && has_javascript_branches;
            let tally = FileTally { has_branch_data, ..testcraft_parser::uncovered(path, &text) };
            let is_changed = request.changes.as_ref().is_some_and(|changes| changes.files.contains_key(*path));
            let without_coverage = report.suite_of(path).filter(|suite| suite.run.coverage.is_none());
            match without_coverage {
                // It has nothing to cover, such as a file of types.
                _ if tally.blocks.is_empty() => Ok(Part::Measured),
                // A changed file counts as uncovered unless it is explicitly excluded, so that no change passes
                // unchecked.
                _ if is_changed => Ok(Part::Unreported(tally)),
                _ if by_runner.is_some() => left_out(Omission::NotIncluded),
                Some(suite) => {
                    Ok(Part::LeftOut(LeftOut { place: suite.project.folder.clone(), reason: Omission::NoCoverage }))
                }
                None if self.projects.is_empty() && !languages.contains(&language) => left_out(Omission::NoReport),
                None if !self.projects.is_empty() && !self.is_in_a_project(path) => left_out(Omission::NoProject),
                _ => Ok(Part::Unreported(tally)),
            }
        })?;
        for ((path, by_path), part) in self.files.iter().zip(parts) {
            let tally = match part {
                Part::Measured => measured.files.remove(*path).filter(|_| by_path.is_none()),
                Part::Unreported(tally) => {
                    report.unreported.push((*path).clone());
                    Some(tally)
                }
                Part::LeftOut(left_out) => {
                    report.coverage.files.remove(*path);
                    report.test_files += usize::from(left_out.reason == Omission::Test);
                    report.left_out.extend((!left_out.reason.is_obvious()).then(|| ((*path).clone(), left_out)));
                    None
                }
            };
            tally.into_iter().for_each(|tally| report.coverage.files.entry((*path).clone()).or_default().merge(tally));
        }
        Ok(())
    }

    fn is_in_a_project(&self, path: &RepoPath) -> bool {
        let (language, projects) = (Language::of(path), &self.projects);
        projects.iter().any(|project| project.runner.language() == language && path.is_within(&project.folder))
            // A `package.json` beside no JS/TS suite at all is there for tools.
            || (language != Language::JavaScript || projects.iter().any(|project| project.runner.language() == language))
                && path.ancestors().any(|folder| self.sources.index.tree.is_project(&folder, language))
    }
}

/// Returns the reason, from a file's own text, why no report can mention it.
fn unmeasurable(path: &RepoPath, text: &str) -> Option<Omission> {
    match Language::of(path) {
        Language::Go => {
            let suffixes = path.stem().rsplit('_').take(path.stem().matches('_').count().min(2));
            let mut platforms =
                suffixes.take_while(|suffix| GO_PLATFORMS.split_whitespace().any(|known| known == *suffix));
            let mut constraints = header_comments(text).filter_map(|line| line.strip_prefix("//go:build "));
            let is_built = platforms.all(holds_here)
                && constraints.all(|any| any.split("||").any(|all| all.split("&&").all(holds_here)))
                && !text.lines().any(|line| line.starts_with("import \"C\""));
            (!is_built).then_some(Omission::OtherPlatform)
        }
        Language::JavaScript => {
            let is_resumed = text.contains("ignore stop") || text.contains("node:coverage enable");
            let is_ignored =
                !is_resumed && header_comments(text).any(|line| IGNORE_HINTS.iter().any(|hint| line.contains(hint)));
            is_ignored.then_some(Omission::CoverageSettings)
        }
        Language::Python | Language::Other => None,
    }
}

/// Whether one term of a Go build constraint holds on this machine. A term with brackets is assumed not to.
fn holds_here(term: &str) -> bool {
    let system = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
    let here = [system, if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" }];
    let (name, is_negated) = (term.trim().trim_start_matches('!'), term.trim().starts_with('!'));
    let is_set = here.contains(&name) || ["unix", "gc"].contains(&name) || name.starts_with("go1.");
    !term.contains(['(', ')']) && is_set != is_negated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_say_why_no_report_has_it() {
        for (name, text, expected) in [
            ("a_windows.go", "package a\n", Some(Omission::OtherPlatform)),
            ("a.go", "//go:build darwin\r\n\r\npackage a\r\n", Some(Omission::OtherPlatform)),
            ("a.go", "//go:build !windows && unix\n\npackage a\n", None),
            (if cfg!(target_os = "macos") { "a_darwin.go" } else { "a_linux.go" }, "package a\n", None),
            ("windows.go", "package a\n", None),
            ("a.js", "/* istanbul ignore file */\na();\n", Some(Omission::CoverageSettings)),
            ("a.js", "/* c8 ignore start */\na();\n/* c8 ignore stop */\nb();\n", None),
        ] {
            assert_eq!(unmeasurable(&RepoPath::new(name).unwrap(), text), expected, "{name}: {text}");
        }
    }
}
