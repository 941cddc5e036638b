//! A made-up language. Each line of a test file is one test: its name, and then words for what it does.
//!
//! | Word | The test |
//! |---|---|
//! | a number | runs that line of the source, and its assertion kills the mutant on that line |
//! | `~N` | runs line N, and kills nothing |
//! | `fails`, `skips`, `crashes`, `network`, `leaks`, `unparsable` | does so in every run |
//! | `local` | fails on another machine |
//! | `pollutes`, `fragile` | a `fragile` test fails after one that `pollutes` |
//! | `needy` | fails when it is run alone for the mutants |
//! | `follows` | fails when it is the first of a run |
//! | `slow` | has no time to meet the mutants |
//! | `hidden`, `harms` | is missing from the whole suite, or makes the other files' tests fail there |
//!
//! A source file's text is the test file that the engine proposes for it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use testcraft_conventions::is_test_path;
use testcraft_domain::{
    Draft, DraftTest, Ending, ErrorKind, Executed, FileCoverage, IsolatedResult, Marker, MarkerKind, Module,
    ModuleError, Mutant, MutantTrial, Outcome, Proposal, RepoPath, RunError, Step, TestId, TestResult, TestRun,
    Violation, digest,
};

use super::fakes::path;
use crate::gaps::{ExamineFiles, ReadSource};
use crate::generate::{GenerateRun, Generated, Job, Search, SelectedFile, Subject, Work};
use crate::llm::{LlmSession, Message};
use crate::pipeline::batch::Batch;
use crate::pipeline::candidate::TestFormat;
use crate::pipeline::placement::{Placer, numbered};
use crate::verify::{FileToVerify, JudgeFiles, References};
use crate::{
    Changes, Error, LanguageAdapter, MutantRequest, Order, Project, ProjectCopy, ProposeError, RunRequest, Selection,
    TestEnvironment, TestRunner,
};

/// Every source file has this many lines, each with one mutant.
const LINES: u32 = 9;

/// The adapter. `on_search` is called as each search starts.
pub(super) struct Fake<'a> {
    pub(super) on_search: &'a (dyn Fn() + Sync),
}

pub(super) const FAKE: Fake = Fake { on_search: &|| {} };

/// Knows the project's files, since a scratch copy cannot be listed.
struct Runner(Vec<RepoPath>);

struct Test {
    id: TestId,
    words: Vec<String>,
}

struct Source<'a>(String, &'a Fake<'a>);

struct Lines(Vec<String>);

impl Test {
    fn says(&self, word: &str) -> bool {
        self.words.iter().any(|said| said == word)
    }

    fn lines(&self) -> Vec<u32> {
        self.words.iter().filter_map(|word| word.trim_start_matches('~').parse().ok()).collect()
    }
}

fn tests_of(copy: &ProjectCopy, files: &[RepoPath], only: Option<&Vec<TestId>>) -> Vec<Test> {
    let of_file = |file: &RepoPath| {
        let text = copy.scratch.text(file).unwrap();
        let lines = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_whitespace());
        let test = |mut words: std::str::SplitWhitespace| {
            Some(Test { id: TestId(format!("{file}::{}", words.next()?)), words: words.map(Into::into).collect() })
        };
        Vec::from_iter(lines.filter_map(test))
    };
    let mut tests =
        Vec::from_iter(files.iter().flat_map(of_file).filter(|test| only.is_none_or(|only| only.contains(&test.id))));
    tests.sort_by_key(|test| only.and_then(|only| only.iter().position(|id| *id == test.id)));
    tests
}

impl TestRunner for Runner {
    fn run(&self, copy: &ProjectCopy, request: &RunRequest) -> Result<TestRun, Error> {
        let all = BTreeSet::from_iter(self.0.iter().chain(&request.watched).filter(|file| is_test_path(file)).cloned());
        let files = if request.files.is_empty() { Vec::from_iter(all) } else { request.files.clone() };
        let mut tests = tests_of(copy, &files, request.only.as_ref());
        tests.retain(|test| !request.skipped.iter().any(|skipped| test.id.is_within(skipped)));
        tests.retain(|test| request.is_judged || !test.says("hidden"));
        if request.condition.order == Order::Reversed && request.only.is_none() {
            tests.reverse();
        }
        let mut run = TestRun { ending: Ending::Finished, has_called_a_test: true, ..TestRun::default() };
        if tests.iter().any(|test| test.says("unparsable")) {
            let error = RunError { kind: ErrorKind::Syntax, ..RunError::from_output("bad syntax".into()) };
            return Ok(TestRun { uncollected: [(files[0].clone(), error)].into(), ..run });
        }
        let whole = FileCoverage { missing_lines: (1..=LINES).collect(), ..FileCoverage::default() };
        run.coverage = request.measured.iter().map(|source| (source.clone(), whole.clone())).collect();
        for (at, test) in tests.iter().enumerate() {
            let fails = test.says("fails")
                || test.says("local") && request.condition.machine.is_some()
                || test.says("fragile") && tests[..at].iter().any(|earlier| earlier.says("pollutes"))
                || test.says("follows") && at == 0
                || tests.iter().any(|other| other.says("harms") && other.id.path() != test.id.path());
            let outcome = if test.says("skips") { Outcome::Skipped } else { Outcome::Passed };
            let mut result =
                TestResult::new(test.id.clone(), if fails || test.says("crashes") { Outcome::Failed } else { outcome });
            result.violation =
                test.says("network").then(|| Violation { what: "uses the network".into(), allow: None, place: None });
            result.leftover = test.says("leaks").then(|| "leaves a thread running".into());
            if test.says("crashes") {
                return Ok(TestRun { ending: Ending::Crashed(test.id.0.clone()), crasher: Some(result), ..run });
            }
            run.tests.push(result);
            for source in request.measured.iter().filter(|_| !test.lines().is_empty()) {
                run.coverage.entry(source.clone()).or_default().cover(&test.lines(), &[]);
                run.reached_by.entry(source.clone()).or_default().push(test.id.clone());
                let ran = Executed { lines: test.lines(), branches: Vec::new() };
                run.executed.entry(test.id.clone()).or_default().insert(source.clone(), ran);
            }
        }
        Ok(run)
    }

    fn try_mutants(&self, copy: &ProjectCopy, request: &MutantRequest) -> Result<MutantTrial, Error> {
        let mutant = |line| Mutant { line, after: "other".into(), is_counted: true, ..Mutant::default() };
        let mut trial = MutantTrial { mutants: (1..=LINES).map(mutant).collect(), ..MutantTrial::default() };
        for test in tests_of(copy, &request.files, request.only.as_ref()) {
            let reached = test.lines().into_iter().map(|line| line as usize - 1).collect();
            trial.alone.insert(
                test.id.clone(),
                IsolatedResult { passes: !test.says("needy"), reached, ..IsolatedResult::default() },
            );
            if !test.says("slow") {
                let kills =
                    BTreeSet::from_iter(test.words.iter().filter_map(|word| Some(word.parse::<usize>().ok()? - 1)));
                trial.asserts.insert(test.id.clone(), !kills.is_empty());
                trial.kills.insert(test.id.clone(), &kills - &request.settled);
                trial.tried.insert(test.id);
            }
        }
        Ok(trial)
    }

    fn format(&self, _: &ProjectCopy, _: &RepoPath, source: &str) -> Result<String, Error> {
        Ok(source.to_owned())
    }
}

impl Runner {
    fn environment(&self, project: Project, left_out: &[RepoPath]) -> Result<TestEnvironment<'_>, Error> {
        let left_out = Vec::from_iter(left_out.iter().map(|file| TestId(file.to_string())));
        let environment =
            TestEnvironment { left_out: left_out.clone(), ..TestEnvironment::new(self, &RepoPath::root()) };
        let request = RunRequest { measured: self.sources(), skipped: left_out, ..RunRequest::default() };
        Ok(TestEnvironment { baseline: self.run(&environment.copy(project.ports)?, &request)?, ..environment })
    }

    fn sources(&self) -> Vec<RepoPath> {
        self.0.iter().filter(|file| !is_test_path(file)).cloned().collect()
    }
}

impl Proposal for Lines {
    fn draft(&self, without: &BTreeSet<usize>) -> Draft {
        let mut draft = Draft::default();
        for (key, line) in self.0.iter().enumerate().filter(|(key, _)| !without.contains(key)) {
            draft.source += &format!("{line}\n");
            draft.tests.push(DraftTest { key, function: line.split(' ').next().unwrap().to_owned(), row: None });
        }
        draft
    }
}

fn proposal(text: &str) -> Box<dyn Proposal> {
    Box::new(Lines(text.lines().map(Into::into).collect()))
}

impl TestFormat for Source<'_> {
    fn assemble(&self, _: &ProjectCopy, kept: Option<&str>, batches: &[&Batch]) -> Result<String, Error> {
        Ok(kept.into_iter().chain(batches.iter().map(|batch| batch.draft.source.as_str())).collect())
    }

    fn import_problem(&self, source: &str) -> Option<String> {
        source.contains("alias").then(|| "it imports project code as an alias".into())
    }

    fn tests_that_need(&self, source: &str, line: u32) -> BTreeSet<String> {
        source
            .lines()
            .nth(line as usize - 1)
            .and_then(|line| line.split(' ').next())
            .map(Into::into)
            .into_iter()
            .collect()
    }

    fn tests_that_break(&self, source: &str, _: &TestRun) -> BTreeSet<String> {
        let broken = (1..).zip(source.lines()).filter(|(_, line)| line.contains("unparsable"));
        broken.flat_map(|(line, _)| self.tests_that_need(source, line)).collect()
    }

    fn engine_avoids_secrets(&self) -> bool {
        false
    }
}

impl Subject for Source<'_> {
    fn source(&self) -> &str {
        &self.0
    }

    fn search(&self, work: &mut Work, _: &Search) -> Result<Option<Box<dyn Proposal>>, ProposeError> {
        (self.1.on_search)();
        Ok(work.run.request.uses_engine.then(|| proposal(&self.0)))
    }

    fn adopt(&self, _: &Work, code: &str) -> Box<dyn Proposal> {
        proposal(code)
    }

    fn consult(&self, work: &mut Work, llm: &LlmSession, deadline: Instant) -> Result<(), Error> {
        let message =
            Message { step: Step::Generate, text: String::new(), system_length: 0, temperature: None, deadline };
        work.try_authored(proposal(&llm.send(message, None).unwrap().text), deadline)
    }

    fn conclude(&self, _: &mut Work) -> Result<(), Error> {
        Ok(())
    }
}

impl LanguageAdapter for Fake<'_> {
    fn owns(&self, _: &RepoPath) -> bool {
        true
    }

    fn select(&self, project: Project, _: &mut Selection, _: Option<&Changes>) -> Result<Vec<SelectedFile>, Error> {
        let selected = |path: RepoPath| SelectedFile {
            module: Module { import: path.stem().to_owned(), path: path.clone(), ..Module::default() },
            symbols: Vec::new(),
            changed: None,
            group: path,
        };
        Ok(Runner(project.index.files.clone()).sources().into_iter().map(selected).collect())
    }

    fn generate(&self, run: &GenerateRun, files: &[SelectedFile]) -> Result<Generated, Error> {
        let (runner, mut placer) = (Runner(run.project.index.files.clone()), Placer::new(run.project)?);
        let environment = &runner.environment(run.project, &[])?;
        let job = |SelectedFile { module, group, .. }: &SelectedFile| {
            let (text, name) = (run.project.ports.text(&module.path).unwrap(), &module.import);
            let origin = digest(&[text.as_bytes()]);
            let placement = placer.place(
                |file| file.marker.module == *name,
                (0..).map(|attempt| path(&format!("tests/test_{name}{}.py", numbered(attempt)))),
                |_| Marker { kind: MarkerKind::Tests, module: name.clone(), origin, syntax: String::new() },
            );
            Job {
                module: module.clone(),
                environment,
                placement,
                group: group.clone(),
                subject: Box::new(Source(text, self)),
            }
        };
        run.run_jobs(&[environment], &Vec::from_iter(files.iter().map(job)))
    }

    fn depends_on(&self, _: Project, module: &Module, path: &RepoPath) -> bool {
        module.path == *path
    }

    fn test_files(&self, project: Project, path: &RepoPath) -> Result<Vec<RepoPath>, Error> {
        Ok(project.index.files.iter().filter(|file| file.is_within(path) && is_test_path(file)).cloned().collect())
    }

    fn with_environments(
        &self,
        project: Project,
        _: &Selection,
        files: &[RepoPath],
        judge: &mut JudgeFiles,
    ) -> Result<(), Error> {
        let runner = Runner(project.index.files.clone());
        let to_verify = |path: &RepoPath| FileToVerify {
            path: path.clone(),
            sources: runner.sources(),
            import_problem: None,
            references: Box::new(|run| {
                let checking = run.tests.iter().map(|test| test.id.clone()).filter(|id| id.name() == "constant");
                Ok(References { checking_tests: checking.collect(), ..References::default() })
            }),
        };
        judge(&runner.environment(project, files)?, files.iter().map(to_verify).collect())
    }

    fn read_source(&self, project: Project, path: &RepoPath) -> Result<Result<ReadSource, ModuleError>, Error> {
        Ok(Ok(ReadSource { text: project.ports.text(path)?, definitions: Vec::new() }))
    }

    fn with_sources(
        &self,
        project: Project,
        _: &Selection,
        files: &[RepoPath],
        examine: &mut ExamineFiles,
    ) -> Result<(), Error> {
        let runner = Runner(project.index.files.clone());
        examine(&runner.environment(project, &[])?, files, &|_, _| Ok(BTreeMap::new()))
    }

    fn without_tests(&self, _: Project, _: &RepoPath, source: &str, tests: &[&str]) -> Result<String, Error> {
        Ok(source.split_inclusive('\n').filter(|line| !tests.contains(&line.split(' ').next().unwrap())).collect())
    }
}

/// The names of the tests in a file's text.
pub(super) fn names(text: Option<String>) -> Vec<String> {
    let text = text.unwrap_or_default();
    text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

/// By test name.
pub(super) type ByName<T> = BTreeMap<String, T>;
