//! One Go or JS/TS source file as the pipeline sees it: its generators, and the format of its test file.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Instant;

use testcraft_application::generate::{Search, SelectedFile, Subject, Work};
use testcraft_application::llm::LlmSession;
use testcraft_application::pipeline::batch::Batch;
use testcraft_application::pipeline::candidate::TestFormat;
use testcraft_application::pipeline::marker;
use testcraft_application::pipeline::marker::MarkedFile;
use testcraft_application::pipeline::placement::Placement;
use testcraft_application::{Error, Project, ProjectCopy, ProposeError, TestRunner};
use testcraft_domain::{
    Covered, Draft, DraftTest, FileChange, FileCoverage, Findings, Marker, Place, Proposal, RepoPath, RunnerKind,
    TestId, TestRun, Unreached,
};
use testcraft_polyglot::{Function, Instrumented, Probe, Reach, Source, TestFile};

use super::skeleton;
use crate::layout::Layout;
use crate::runner::{is_hit, test_ids, unusable};
use crate::{GoJsRunner, dialect_of, with_repository};

/// What is known of a source file before anything runs.
pub(super) struct SourceFile<'a> {
    pub(super) selected: &'a SelectedFile,
    pub(super) runner: RunnerKind,
    pub(super) source: Source,
    pub(super) layout: Layout,
    /// The functions to write tests for.
    pub(super) wanted: Vec<Function>,
    pub(super) origin: String,
}

pub(super) struct GoJsSubject<'a> {
    pub(super) runner: &'a GoJsRunner<'a>,
    pub(super) file: &'a SourceFile<'a>,
    /// The test file.
    pub(super) path: RepoPath,
    pub(super) skeleton: Placement,
    /// Somebody has begun to fill a skeleton in.
    pub(super) has_edited_skeleton: bool,
}

/// The test file so far, with a generator's tests added. A test's key is its place in that file.
pub(super) struct Joined {
    pub(super) file: TestFile,
    pub(super) findings: Findings,
}

impl SourceFile<'_> {
    pub(super) fn wanted_lines(&self) -> Vec<RangeInclusive<u32>> {
        self.wanted.iter().map(|function| function.lines.clone()).collect()
    }

    /// The way from a test file to this one, as its marker has it.
    pub(super) fn name_from(&self, test: &RepoPath) -> String {
        marker::as_field(&self.source.path.seen_from(&test.parent()))
    }

    pub(super) fn owns(&self, marked: &MarkedFile) -> bool {
        marked.marker.module == self.name_from(&marked.path)
    }

    /// A file of its tests at `path` that holds `existing`, beside the `written` files.
    pub(super) fn test_file(
        &self,
        project: Project,
        written: &[FileChange],
        path: &RepoPath,
        existing: &str,
    ) -> TestFile {
        with_repository(project, written, |repository| {
            TestFile::new(&self.source, path, existing, &self.layout.habits, repository)
        })
    }
}

impl GoJsSubject<'_> {
    /// The test file as it stands.
    pub(super) fn current(&self, work: &Work) -> TestFile {
        let source = work.candidate.source();
        let body = Marker::split(source).map_or(source.to_owned(), |(_, body)| body);
        self.file.test_file(work.run.project, &work.written, &self.path, &body)
    }

    /// The branches that are left in functions which some test enters. The others get a skeleton, or are private.
    fn unreached(&self, coverage: &FileCoverage) -> Vec<Unreached> {
        let entered = self.file.wanted.iter().filter(|function| enters(coverage, function));
        let gap = |function: &Function| {
            let lines = coverage.missing_branches.iter().map(|(line, _)| line.unsigned_abs());
            let lines = Vec::from_iter(lines.filter(|line| function.lines.contains(line)));
            let place = Place { path: self.file.source.path.clone(), line: *lines.first()? };
            let branches = if lines.len() == 1 { "1 branch".to_owned() } else { format!("{} branches", lines.len()) };
            let reason = format!("no input was found for {branches} of {}", function.name);
            Some(Unreached { place, reason, allow: None })
        };
        entered.filter_map(gap).collect()
    }
}

/// Whether some test runs the function.
pub(super) fn enters(coverage: &FileCoverage, function: &Function) -> bool {
    coverage.covered_lines.range(function.lines.clone()).next().is_some()
}

/// What needs no further test, in the numbers of the probes and mutants.
pub(crate) fn settled(code: &Instrumented, covered: &Covered) -> Reach {
    let is_hit = |(number, probe): &(usize, &Probe)| is_hit(&covered.coverage, *number, probe);
    Reach {
        hits: code.probes.iter().enumerate().filter(is_hit).map(|(number, _)| number).collect(),
        kills: covered.settled_mutants.iter().map(|mutant| mutant + 1).collect(),
    }
}

impl Proposal for Joined {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let (file, keys) = (self.file.without(without), self.file.open_units().filter(|key| !without.contains(key)));
        let ids = test_ids(&RepoPath::root(), &file).into_iter().skip(file.settled);
        let tests = keys.zip(ids).map(|(key, id)| DraftTest { key, function: id.name().to_owned(), row: None });
        Draft { tests: tests.collect(), source: file.text(), notes: Vec::new() }
    }

    fn findings(&self) -> Findings {
        self.findings.clone()
    }
}

impl TestFormat for GoJsSubject<'_> {
    /// The newest draft holds the whole file as it was then, so tests that earlier batches have lost since are cut out.
    fn assemble(&self, copy: &ProjectCopy, kept: Option<&str>, batches: &[&Batch]) -> Result<String, Error> {
        let (dialect, newest) = (dialect_of(&self.path), batches.last().map_or("", |batch| &batch.draft.source));
        let kept = test_ids(&self.path, &TestFile::foreign(dialect, kept.unwrap_or_default()));
        let is_left = |id: &TestId| {
            kept.contains(id)
                || batches.iter().flat_map(|batch| &batch.draft.tests).any(|test| test.function == id.name())
        };
        let whole = TestFile::standing_alone(dialect, newest);
        let ids = test_ids(&self.path, &whole);
        let lost = BTreeSet::from_iter((0..ids.len()).filter(|at| !is_left(&ids[*at])));
        let text = if lost.is_empty() { newest.to_owned() } else { whole.without(&lost).text() };
        self.runner.format(copy, &self.path, &text)
    }

    /// A Go test is in its source's own package, and any other imports its source by a relative path.
    fn import_problem(&self, _: &str) -> Option<String> {
        None
    }

    fn tests_that_need(&self, source: &str, line: u32) -> BTreeSet<String> {
        let file = TestFile::foreign(dialect_of(&self.path), source);
        let names = Vec::from_iter(test_ids(&self.path, &file).iter().map(|id| id.name().to_owned()));
        match file.open_units().find(|unit| file.lines_of(*unit).contains(&line)) {
            Some(unit) => [names[unit].clone()].into(),
            None => names.into_iter().collect(),
        }
    }

    fn tests_that_break(&self, _: &str, run: &TestRun) -> BTreeSet<String> {
        run.errors.iter().map(|error| error.id.name().to_owned()).collect()
    }

    fn engine_avoids_secrets(&self) -> bool {
        false
    }
}

impl Subject for GoJsSubject<'_> {
    fn source(&self) -> &str {
        self.file.source.text()
    }

    fn search(&self, work: &mut Work, search: &Search) -> Result<Option<Box<dyn Proposal>>, ProposeError> {
        let code = self.runner.mutated(&work.copy, &self.file.source)?.map_err(|output| unusable(&output))?;
        let found = work.run.request.uses_engine.then(|| self.explore(work, &code, search.limit));
        Ok(found.transpose()?.map(|joined| Box::new(joined) as _))
    }

    fn adopt(&self, work: &Work, code: &str) -> Box<dyn Proposal> {
        Box::new(Joined { file: self.current(work).joined(code), findings: Findings::default() })
    }

    fn consult(&self, work: &mut Work, llm: &LlmSession, deadline: Instant) -> Result<(), Error> {
        self.ask_in_rounds(work, llm, deadline)
    }

    fn conclude(&self, work: &mut Work) -> Result<(), Error> {
        let coverage = work.candidate.coverage_so_far().covered.coverage;
        work.report.findings.unreached = self.unreached(&coverage);
        skeleton::add(self, work, &coverage)
    }
}
