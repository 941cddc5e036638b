//! `verify`: the gates for test files from anywhere, in any language. Nothing is written.

mod file;
mod gains;
mod soundness;

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, Instant};

use testcraft_domain::{Event, Gate, GateReport, Rejection, RepoPath, Secrets, TestId, TestRun};

use self::file::TestFile;
use crate::pipeline::report::{self, CarriedVerdicts};
use crate::pipeline::suite::{NewFile, WholeSuite};
use crate::pipeline::trial::{Trial, has_started};
use crate::pipeline::value;
use crate::{Error, KnownSecrets, LanguageAdapter, Ports, Project, ProjectCopy, Selection, TestEnvironment, parallel};

/// A run against mutants may take this many starts of the runner beyond the budget.
const SPARE_STARTS: u32 = 4;

/// Which test files to judge.
pub struct VerifyRequest {
    /// Its targets are test files, or folders of them.
    pub selection: Selection,
    /// The time for each run against the mutants of one module.
    pub budget: Duration,
    pub jobs: usize,
    /// The secrets of the environment.
    pub secrets: Secrets,
}

/// A test file, and what its language can tell from reading it.
pub struct FileToVerify<'a> {
    pub path: RepoPath,
    /// The source files that its tests may run.
    pub sources: Vec<RepoPath>,
    pub import_problem: Option<String>,
    /// Tells from the file's first run what its tests may check without running it.
    pub references: Box<FindReferences<'a>>,
}

type FindReferences<'a> = dyn Fn(&TestRun) -> Result<References, Error> + Sync + 'a;

/// Judges the test files of one project.
pub type JudgeFiles<'a> = dyn FnMut(&TestEnvironment, Vec<FileToVerify>) -> Result<(), Error> + 'a;

/// What a file's tests refer to. A test may check a table or a class's fields, and run no line of the project.
#[derive(Default)]
pub struct References {
    /// The modules of which the file names something, and whose mutants may take effect on import.
    pub modules: BTreeSet<RepoPath>,
    /// The tests that assert something about a name of the project.
    pub checking_tests: BTreeSet<TestId>,
}

/// The result for one test, or for a file that has none.
pub struct TestFinding {
    pub id: TestId,
    pub finding: Finding,
    pub rejections: Vec<Rejection>,
    /// For a redundant test, the tests that together cover and kill all that it does.
    pub superseded_by: Vec<TestId>,
    /// A larger budget might give it a verdict.
    pub ran_out_of_time: bool,
}

/// What `verify` makes of a test, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// It fails, is unstable, touches what it may not, or checks nothing.
    Unsound,
    /// It is sound, and was measured in full to add nothing to other tests.
    Redundant,
    /// It was skipped, the time ran out, or no mutant changes what it checks. Nothing is known against it.
    NotMeasured,
    Accepted,
}

/// What the stages share, for the files of one project.
struct Verifier<'a> {
    ports: &'a Ports<'a>,
    request: &'a VerifyRequest,
    carried: &'a CarriedVerdicts<'a>,
    environment: &'a TestEnvironment<'a>,
    copy: &'a ProjectCopy,
}

/// Judges each test. One that only repeats what others do is rejected, unless `allows_redundant`.
pub fn verify(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    request: &VerifyRequest,
    allows_redundant: bool,
) -> Result<Vec<TestFinding>, Error> {
    let gates: &[Gate] = if allows_redundant { &[Gate::AddsValue] } else { &[] };
    let carried = CarriedVerdicts { gates, ..CarriedVerdicts::default() };
    Ok(judge_all(ports, languages, request, &carried, false)?.iter().flat_map(TestFile::verified).collect())
}

/// Judges one file for a review. What stands in the way of all of it is held against a test without a name.
pub(crate) fn gate_report(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    request: &VerifyRequest,
    carried: &CarriedVerdicts,
) -> Result<GateReport, Error> {
    let file = judge_all(ports, languages, request, carried, true)?.pop().ok_or(Error::NothingTo("judge"))?;
    let gains::Gains { subject, branches, mutants, by_function } = file.gains;
    Ok(GateReport {
        tests: report::by_function(file.evidence.judged.values(), |rows| by_function.get(rows[0].function()).copied()),
        file: file.change.path,
        subject: subject.map(|path| ports.judged_source(&path)).transpose()?,
        branches,
        mutants,
    })
}

fn judge_all(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    request: &VerifyRequest,
    carried: &CarriedVerdicts,
    measures_gains: bool,
) -> Result<Vec<TestFile>, Error> {
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&request.secrets));
    let (project, mut all) = (Project { ports, index, secrets }, Vec::new());
    let by_language = test_files(project, languages, &request.selection)?;
    ports.events.emit(Event::Planned { modules: by_language.iter().map(Vec::len).sum() });
    for (language, paths) in languages.iter().zip(by_language).filter(|(_, paths)| !paths.is_empty()) {
        language.with_environments(project, &request.selection, &paths, &mut |environment, files| {
            environment.check()?;
            let copy = &environment.lenient(&environment.copy(ports)?);
            all.extend(Verifier { ports, request, carried, environment, copy }.judge(&files, measures_gains)?);
            Ok(())
        })?;
        let sources = index.files.iter().filter(|path| language.owns(path));
        sources.for_each(|path| secrets.learn(&ports.text(path).unwrap_or_default()));
    }
    for (_, judgement) in all.iter_mut().flat_map(|file| file.evidence.judged.values_mut()) {
        *judgement = std::mem::take(judgement).reworded(|reason| secrets.redact(reason));
    }
    Ok(all)
}

/// For each language, the files that were named and the test files in the folders that were.
fn test_files(
    project: Project,
    languages: &[&dyn LanguageAdapter],
    selection: &Selection,
) -> Result<Vec<Vec<RepoPath>>, Error> {
    let mut by_language = vec![Vec::new(); languages.len()];
    for target in &selection.targets {
        let mut has_any = false;
        for (language, files) in languages.iter().zip(&mut by_language).filter(|_| target.symbol.is_none()) {
            let found = language.test_files(project, &target.path)?;
            has_any |= !found.is_empty();
            files.extend(Vec::from_iter(found.into_iter().filter(|file| !files.contains(file))));
        }
        if !has_any {
            let reason = "name whole files that hold tests, and that git does not ignore".into();
            return Err(Error::BadFile { path: target.to_string(), reason });
        }
    }
    Ok(by_language)
}

impl Verifier<'_> {
    fn judge(&self, files: &[FileToVerify], measures_gains: bool) -> Result<Vec<TestFile>, Error> {
        let (ports, environment) = (self.ports, self.environment);
        let threads = if environment.runs_in_parallel { self.request.jobs } else { 1 };
        let cores = (threads / files.len().max(1)).max(1);
        let judge = |file: &FileToVerify| soundness::judge(self, file, cores);
        let mut files = parallel::map_runs(files, threads, judge, |file| has_started(&file.evidence.first))?;
        // The suite comes before value, so that no test is said to repeat one that is rejected.
        let suite = WholeSuite { ports, environment, checks_repository_root: false, deadline: None };
        suite.judge(files.iter_mut().map(|file| file as &mut dyn NewFile).collect())?;
        let sound = Vec::from_iter(files.iter().flat_map(TestFile::sound_tests));
        let values = value::judge(&self.trial(&environment.member), self.limit(), &sound)?;
        for file in &mut files {
            file.record_values(&values);
            file.gains = measures_gains.then(|| gains::measure(self, file)).transpose()?.unwrap_or_default();
        }
        Ok(files)
    }

    /// A trial of `file` whose budget starts now.
    fn trial<'a>(&'a self, file: &'a RepoPath) -> Trial<'a> {
        Trial::new(self.environment, self.copy, file, Instant::now() + self.limit())
    }

    fn limit(&self) -> Duration {
        self.request.budget + self.environment.start_time * SPARE_STARTS
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unsound => "unsound",
            Self::Redundant => "redundant",
            Self::NotMeasured => "not measured",
            Self::Accepted => "accepted",
        })
    }
}
