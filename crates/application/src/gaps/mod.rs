//! `gaps`: what the existing tests would miss, in any language. It searches for no test, and writes nothing.

mod listing;
mod selection;
mod trials;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Covered, Ending, Event, FailingTest, FileCoverage, GapsReport, Lines, ModuleGaps, MutantStatus, Outcome, RepoPath,
    Secrets, Shard, Stage, TestId,
};

use self::listing::Listed;
use crate::pipeline::gates;
use crate::{
    Error, ExistingCoverage, KnownSecrets, LanguageAdapter, Limit, MutantRequest, Ports, Project, ProjectCopy,
    ProposeError, Selection, TestEnvironment, parallel,
};

/// How long the engine looks for inputs that tell the survivors of one module from the code.
const EXPLAINING_TIME: Duration = Duration::from_secs(6);
const LISTING_LIMIT: Duration = Duration::from_secs(120);

/// Which code to examine.
#[derive(Clone, Default)]
pub struct GapsRequest {
    pub selection: Selection,
    pub scope: Scope,
    /// If there are any, only the mutants with these ids are tried.
    pub rechecked: Vec<String>,
    /// The ids of the mutants that the settings call equivalent.
    pub equivalent: Vec<String>,
    pub explains: bool,
    /// Takes only this part of the mutants.
    pub shard: Option<Shard>,
    /// The time for the mutants of one module.
    pub budget: Duration,
    pub jobs: usize,
    pub secrets: Secrets,
}

/// Which lines of the selection count.
#[derive(Clone, Default)]
pub enum Scope {
    #[default]
    Everything,
    /// The functions that have changed since the merge base with this reference, or with the main branch.
    Changed(Option<String>),
    Lines(BTreeMap<RepoPath, Lines>),
}

/// A function, a method or a class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Such as `total` or `Cart.total`.
    pub name: String,
    pub lines: RangeInclusive<u32>,
}

/// A source file as its language reads it.
pub struct ReadSource {
    pub text: String,
    /// An outer one comes before those within it.
    pub definitions: Vec<Definition>,
}

/// Examines these source files of one project.
pub type ExamineFiles<'a> = dyn FnMut(&TestEnvironment, &[RepoPath], &Explain) -> Result<(), Error> + 'a;

/// Searches for code that kills the open mutants, and gives it by their numbers.
pub type Explain<'a> = dyn Fn(&ProjectCopy, &Unexplained) -> Result<BTreeMap<usize, String>, ProposeError> + Sync + 'a;

/// The survivors of one file, as the engine is told of them.
pub struct Unexplained<'a> {
    pub path: &'a RepoPath,
    pub functions: Vec<Definition>,
    /// Everything but the survivors.
    pub covered: Covered,
    pub limit: Limit,
}

/// A source file, and the lines of it that count.
struct Wanted {
    path: RepoPath,
    source: ReadSource,
    lines: Lines,
}

/// One file under examination.
struct Subject<'a> {
    wanted: &'a Wanted,
    existing: ExistingCoverage,
    /// How many mutants the file has, wanted or not.
    total: usize,
    is_listed: bool,
    mutants: Vec<Listed>,
}

/// What the stages share, for the files of one project.
struct Examiner<'a> {
    project: Project<'a>,
    request: &'a GapsRequest,
    environment: &'a TestEnvironment<'a>,
}

pub fn gaps(ports: &Ports, languages: &[&dyn LanguageAdapter], request: &GapsRequest) -> Result<GapsReport, Error> {
    let started = Instant::now();
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&request.secrets));
    let (project, mut report) = (Project { ports, index, secrets }, GapsReport::default());
    let wanted = selection::wanted(project, languages, request, &mut report)?;
    wanted.iter().for_each(|file| secrets.learn(&file.source.text));
    ports.events.emit(Event::Planned { modules: wanted.len() });
    for language in languages {
        let paths = Vec::from_iter(wanted.iter().map(|file| &file.path).filter(|path| language.owns(path)).cloned());
        language.with_sources(project, &request.selection, &paths, &mut |environment, paths, explain| {
            let files = Vec::from_iter(wanted.iter().filter(|file| paths.contains(&file.path)));
            let examiner = Examiner { project, request, environment };
            report.modules.extend(examiner.examine(&files, explain)?);
            report.failing.extend(examiner.failing());
            Ok(())
        })?;
    }
    ports.stop_if_cancelled()?;
    let is_known =
        |id: &&String| report.modules.iter().flat_map(|module| &module.mutants).any(|known| known.id == **id);
    report.unknown_ids = request.rechecked.iter().filter(|id| !is_known(id)).cloned().collect();
    report.modules.retain(|module| request.rechecked.is_empty() || !module.mutants.is_empty());
    report.modules.sort_by(|a, b| a.path.cmp(&b.path));
    report.failing.sort();
    report.failing.dedup_by(|a, b| a.id == b.id);
    Ok(GapsReport { elapsed: started.elapsed(), ..report })
}

impl Examiner<'_> {
    fn examine(&self, files: &[&Wanted], explain: &Explain) -> Result<Vec<ModuleGaps>, Error> {
        let environment = self.environment;
        environment.check()?;
        let copy = &environment.lenient(&environment.copy(self.project.ports)?);
        let paths = Vec::from_iter(files.iter().map(|file| file.path.clone()));
        let list = |path: &RepoPath| {
            let request = MutantRequest { target: path.clone(), limit: LISTING_LIMIT, ..MutantRequest::default() };
            environment.runner.try_mutants(copy, &request)
        };
        let (cover, list) =
            (|| environment.existing_coverage(copy, &paths), || parallel::map(&paths, self.threads(), list));
        let (existing, mutants) = if self.threads() > 1 { parallel::both(cover, list) } else { (cover(), list()) };
        let subjects = files.iter().zip(existing?).zip(mutants?).map(|((wanted, existing), all)| Subject {
            mutants: listing::listed(wanted, &all.mutants, &existing.coverage, self.request),
            total: all.mutants.len(),
            is_listed: all.is_listed,
            wanted,
            existing,
        });
        let mut subjects = Vec::from_iter(subjects);
        trials::judge(self, copy, &mut subjects)?;
        for subject in subjects.iter_mut().filter(|_| self.request.explains) {
            self.explain(copy, subject, explain)?;
        }
        Ok(subjects.into_iter().map(|subject| self.described(subject)).collect())
    }

    fn threads(&self) -> usize {
        if self.environment.runs_in_parallel { self.request.jobs.max(1) } else { 1 }
    }

    fn announce(&self, path: &RepoPath, stage: Stage) {
        self.project.ports.events.emit(Event::Module { import: path.to_string(), stage });
    }

    fn explain(&self, copy: &ProjectCopy, subject: &mut Subject, explain: &Explain) -> Result<(), Error> {
        let Wanted { path, source, .. } = subject.wanted;
        let survivors = subject.mutants.iter().filter(|listed| listed.mutant.status == MutantStatus::Survived);
        let (numbers, names): (BTreeSet<usize>, BTreeSet<&String>) =
            survivors.filter_map(|listed| Some((listed.number, listed.mutant.function.as_ref()?))).unzip();
        if numbers.is_empty() {
            return Ok(());
        }
        let mut coverage = subject.existing.coverage.clone();
        coverage.covered_lines.append(&mut coverage.missing_lines);
        coverage.covered_branches.append(&mut coverage.missing_branches);
        let settled_mutants = (0..subject.total).filter(|number| !numbers.contains(number)).collect();
        let unexplained = Unexplained {
            path,
            functions: source.definitions.iter().filter(|each| names.contains(&each.name)).cloned().collect(),
            covered: Covered { coverage, settled_mutants, ..Covered::default() },
            limit: Limit::Until(Instant::now() + EXPLAINING_TIME),
        };
        let mut examples = match explain(copy, &unexplained) {
            Ok(examples) => examples,
            Err(ProposeError::Fatal(error)) => return Err(error),
            Err(ProposeError::ModuleError(error)) => {
                tracing::warn!("{path} gets no examples: {}", self.project.secrets.redact(&error.to_string()));
                BTreeMap::new()
            }
        };
        subject.mutants.iter_mut().for_each(|listed| listed.mutant.example = examples.remove(&listed.number));
        Ok(())
    }

    /// The result for one file, without secrets.
    fn described(&self, Subject { wanted, existing, mutants, is_listed, .. }: Subject) -> ModuleGaps {
        let (secrets, is_partial) = (self.project.secrets.all(), !self.request.rechecked.is_empty());
        let mut uncovered = self.environment.runner.uncovered(&wanted.path, &existing.coverage);
        uncovered.retain(|gap| !is_partial && wanted.lines.overlaps(&gap.lines()));
        let has_code = !wanted.source.definitions.is_empty() || existing.coverage != FileCoverage::default();
        ModuleGaps {
            path: wanted.path.clone(),
            source: Vec::from_iter(wanted.source.text.lines().map(|line| secrets.redact(line))).join("\n") + "\n",
            coverage: existing.coverage.within(&wanted.lines),
            lines: wanted.lines.clone(),
            uncovered,
            mutants: mutants.into_iter().map(|listed| listed.shown(&secrets)).collect(),
            problem: (!is_listed && has_code).then(|| "it does not compile, or its mutants do not".to_owned()),
        }
    }

    fn failing(&self) -> Vec<FailingTest> {
        let (TestEnvironment { baseline, crashers, member, .. }, secrets) = (self.environment, self.project.secrets);
        let failed = baseline.with_outcome(Outcome::Failed);
        let mut failing =
            Vec::from_iter(failed.map(|test| (test.id.clone(), gates::clean_pass(test).reason().to_owned())));
        failing.extend(crashers.iter().map(|id| (id.clone(), "it ends the process".to_owned())));
        failing.extend(baseline.uncollected.iter().map(|(path, error)| (TestId(path.to_string()), error.to_string())));
        if let Ending::Broken(error) = &baseline.ending {
            failing.push((TestId(member.to_string()), error.to_string()));
        }
        // A message may quote a secret from the test's own file.
        for file in TestId::files_of(failing.iter().map(|(id, _)| id)) {
            secrets.learn(&self.project.ports.text(&file).unwrap_or_default());
        }
        let redacted = |(id, reason): (TestId, String)| FailingTest {
            id: TestId(secrets.redact(&id.0)),
            reason: secrets.redact(&reason),
        };
        failing.into_iter().map(redacted).collect()
    }
}
