//! `generate`: the tests that each source file lacks, verified one by one, then as files, then as a suite.

mod job;
mod run;
mod schedule;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Change, Environment, FileChange, FileCoverage, GateReport, Module, ModuleOutcome, ModuleReport, Patch, RepoPath,
    Report, Shard, Standing, TestPlan, UnmetNeed, Violation,
};

pub use self::job::{Bug, Job, Search, Subject, Work};
pub use self::run::GenerateRun;
use crate::llm::LlmSession;
use crate::pipeline::applier::Applier;
use crate::pipeline::edits::SourceDigests;
use crate::pipeline::report;
use crate::{
    ChangedLines, CodeProposer, Error, Guidance, KnownSecrets, LanguageAdapter, Ports, Project, Selection, adapter_of,
    select_all,
};

/// What to write tests for, and how long to try.
#[derive(Clone, Debug, Default)]
pub struct GenerateRequest {
    pub selection: Selection,
    /// Wall-clock time for one module, verification included.
    pub budget: Duration,
    /// The user has set no budget, so an application may get more.
    pub is_default_budget: bool,
    /// Limits the search in place of the clock, for repeatable output.
    pub executions: Option<u64>,
    pub max_time: Option<Duration>,
    /// Modules whose branch coverage is this high already are left alone.
    pub target_percent: Option<f64>,
    pub guidance: Guidance,
    /// A test plan that is approved already, so no other is asked for.
    pub plan: Option<TestPlan>,
    /// Coverage from the user's own report.
    pub coverage: BTreeMap<RepoPath, FileCoverage>,
    /// False under `--no-engine`.
    pub uses_engine: bool,
    /// Without this, nothing is run, and so nothing is verified.
    pub runs_tests: bool,
    /// Set by `--changed`, with the reference if one was named.
    pub changed_since: Option<Option<String>>,
    pub shard: Option<Shard>,
    pub jobs: usize,
    pub is_dry_run: bool,
}

/// A source file that a language has selected.
#[derive(Clone, Debug)]
pub struct SelectedFile {
    pub module: Module,
    /// Empty for the whole file.
    pub symbols: Vec<String>,
    /// Under `--changed`, if the language has yet to narrow the file to these lines.
    pub changed: Option<ChangedLines>,
    /// Files of one group share their names, so one shard takes them, one after another.
    pub group: RepoPath,
}

/// What one language has produced. Nothing of it is written yet.
#[derive(Default)]
pub struct Generated {
    pub modules: Vec<GeneratedModule>,
    pub interpreters: Vec<(RepoPath, Environment)>,
    pub already_failing: Vec<String>,
    pub unmet_needs: Vec<UnmetNeed>,
    /// A script by which the project runs its tests in a way that would pass over the new ones.
    pub other_runner: Option<RepoPath>,
}

/// The result for one source file.
pub struct GeneratedModule {
    pub report: ModuleReport,
    /// The test file, and the verdicts on its new tests.
    pub verified: Option<(FileChange, GateReport)>,
    /// What new tests need in order to import the project, and the helpers that they share.
    pub bootstrap: Vec<FileChange>,
    /// Skeletons, and tests that nobody has run.
    pub unverified: Vec<FileChange>,
    pub bugs: Vec<Bug>,
}

impl GenerateRequest {
    /// A plain run over the selection.
    pub fn new(selection: Selection, guidance: Guidance, budget: Duration, jobs: usize) -> Self {
        Self { selection, guidance, budget, jobs, uses_engine: true, runs_tests: true, ..Self::default() }
    }
}

impl From<ModuleReport> for GeneratedModule {
    fn from(report: ModuleReport) -> Self {
        Self { report, verified: None, bootstrap: Vec::new(), unverified: Vec::new(), bugs: Vec::new() }
    }
}

/// `proposer` is that of a program which embeds testcraft. It goes after the engine, and before a model or an agent.
pub fn generate(
    ports: &Ports,
    languages: &[&dyn LanguageAdapter],
    proposer: Option<&dyn CodeProposer>,
    request: &GenerateRequest,
) -> Result<Report, Error> {
    let started = Instant::now();
    let needs = [
        (!request.runs_tests, "--no-tests"),
        (request.plan.is_some(), "--plan"),
        (!request.uses_engine && proposer.is_none(), "--no-engine"),
    ];
    if let Some((_, flag)) = needs.into_iter().find(|(is_given, _)| *is_given && ports.llm.is_none()) {
        return Err(Error::NeedsLlm(flag));
    }
    let (index, secrets) = (&ports.parser.index(ports)?, &KnownSecrets::new(&request.guidance.secrets));
    let (project, sources) = (Project { ports, index, secrets }, SourceDigests::take(ports, index));
    let selected = select(project, languages, request)?;
    let llm = LlmSession::new(project, &request.guidance)?;
    let deadline = request.max_time.map(|limit| started + limit);
    let run = GenerateRun { project, request, proposer, llm: llm.as_ref(), deadline };
    let mut all = Generated::default();
    for (language, files) in languages.iter().zip(selected).filter(|(_, files)| !files.is_empty()) {
        all.append(language.generate(&run, &files)?);
    }
    let edits = sources.edits(ports);
    for module in all.modules.iter_mut().filter(|module| module.verified.is_some()) {
        let (source, language) = (&module.report.module, adapter_of(languages, &module.report.module.path)?);
        if let Some(error) = edits.error(|path| language.depends_on(project, source, path)) {
            (module.verified, module.report.after, module.report.outcome) = (None, None, ModuleOutcome::Failed(error));
        }
    }
    let report = deliver(project, all, request.runs_tests, request.is_dry_run)?;
    Ok(Report { assistance: llm.as_ref().map(LlmSession::assistance), elapsed: started.elapsed(), ..report })
}

/// The files of this shard, for each language.
fn select(
    project: Project,
    languages: &[&dyn LanguageAdapter],
    request: &GenerateRequest,
) -> Result<Vec<Vec<SelectedFile>>, Error> {
    let ports = project.ports;
    let changes = request.changed_since.as_ref().map(|since| ports.versions.changes(since.as_deref())).transpose()?;
    let changes = changes.map(|changes| changes.without_reformatting(ports, &|_| true)).transpose()?;
    let mut selected = select_all(project, languages, &request.selection, changes.as_ref())?;
    let (mut places, mut groups) = (0.., BTreeMap::new());
    let mut is_taken = || places.next().is_some_and(|place| request.shard.is_none_or(|shard| shard.takes(place)));
    for files in selected.iter_mut().rev() {
        files.retain(|file| *groups.entry(file.group.clone()).or_insert_with(&mut is_taken));
    }
    Ok(selected)
}

impl Generated {
    pub fn append(&mut self, mut more: Self) {
        self.modules.append(&mut more.modules);
        self.interpreters.append(&mut more.interpreters);
        self.already_failing.append(&mut more.already_failing);
        self.unmet_needs.append(&mut more.unmet_needs);
        self.other_runner = self.other_runner.take().or(more.other_runner);
    }
}

/// Hands the files to the applier as one change. Tests that were not run are written only after a question.
pub fn deliver(project: Project, mut all: Generated, ran_tests: bool, is_dry_run: bool) -> Result<Report, Error> {
    let Project { ports, secrets, .. } = project;
    ports.stop_if_cancelled()?;
    let verified = || all.modules.iter().filter_map(|module| Some((module.verified.as_ref()?, &module.bootstrap)));
    let mut changes =
        Vec::from_iter(verified().flat_map(|((file, _), bootstrap)| bootstrap.iter().chain([file])).cloned());
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes.dedup();
    let reports = verified().map(|((_, report), _)| report.clone()).collect();
    // Skeletons go along with verified tests, as a bootstrap does, and say in their file what they are.
    let unverified = Patch { changes: all.modules.iter().flat_map(|module| module.unverified.clone()).collect() };
    let (change, applier) = (report::verified(Patch { changes }, reports)?.with(unverified), Applier::new(ports));
    let (standing, delivery) = match ran_tests {
        true if change.patch().is_empty() => (Standing::Verified, applier.deliver("generate", &change, is_dry_run)?),
        true => (change.standing(), applier.deliver("generate", &change, is_dry_run)?),
        false => (Standing::Unverified, applier.offer("generate", &change, is_dry_run)?),
    };
    all.modules.iter_mut().try_for_each(|module| hold_bugs(applier, module, is_dry_run))?;
    Ok(Report {
        environments: all.interpreters,
        confinement: ports.confinement,
        already_failing: all.already_failing.iter().map(|test| secrets.redact(test)).collect(),
        unmet_needs: each_once(&all.unmet_needs, secrets),
        other_runner: all.other_runner,
        ..Report::new(all.modules.into_iter().map(|module| module.report).collect(), standing, delivery)
    })
}

/// Every run meets the same needs. The existing tests had the user's real settings, so their errors may quote those.
fn each_once(needs: &[UnmetNeed], secrets: &KnownSecrets) -> Vec<UnmetNeed> {
    let mut by_words: BTreeMap<&str, UnmetNeed> = BTreeMap::new();
    for UnmetNeed { cause, is_left_out } in needs {
        let redacted = || Violation { what: secrets.redact(&cause.what), ..cause.clone() };
        let known = by_words.entry(&cause.what).or_insert_with(|| UnmetNeed { cause: redacted(), is_left_out: false });
        known.is_left_out |= is_left_out;
    }
    by_words.into_values().collect()
}

/// A failing test is never written unasked, so these wait even under `--yes`.
fn hold_bugs(applier: Applier, module: &mut GeneratedModule, is_dry_run: bool) -> Result<(), Error> {
    let bootstrap =
        Vec::from_iter(module.bootstrap.iter().filter(|file| !applier.workspace.exists(&file.path)).cloned());
    for Bug { title, change } in std::mem::take(&mut module.bugs) {
        let change: Change = change.with(Patch { changes: bootstrap.clone() });
        let session = applier.hold("manual-fix", &change, is_dry_run)?;
        module.report.contribution.get_or_insert_default().held_bugs.push((title, session, change.patch().clone()));
    }
    Ok(())
}

/// Whether every module that could be measured ended at or above `percent` of its branches.
pub fn meets_target(modules: &[ModuleReport], percent: f64) -> bool {
    modules.iter().all(|report| match (&report.outcome, report.after.as_ref().or(report.before.as_ref())) {
        (ModuleOutcome::Failed(_), None) => false,
        (_, coverage) => coverage.is_none_or(|coverage| coverage.percent() >= percent),
    })
}
