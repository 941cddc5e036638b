//! One source file's share of a run: what is covered, what is proposed, what survives its trial.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use testcraft_domain::{
    Event, Gate, Idle, MarkerKind, ModuleError, ModuleOutcome, ModuleReport, Place, Ratio, RepoPath, Stage, Unreached,
    Written, digest,
};
use testcraft_polyglot::{
    Dialect, Function, Instrumented, Reach, Repository, Search, Source, TestFile, imported_files,
};

use super::authored::Asking;
use super::candidate::Candidate;
use super::habits::Layout;
use super::lab::InstrumentedCopy;
use super::placement::{Placement, Placer};
use super::{NewTests, RunContext, Subject, Worked, go_trial, skeleton};
use crate::{Commission, Error, ProjectCopy, ProposeError, Scratch};

const MEASURING_SHARE: f64 = 0.25;
const SEARCHING_SHARE: f64 = 0.5;
/// With `--executions` nothing may depend on the clock, so limits only guard against hangs.
const UNHURRIED: Duration = Duration::from_secs(1800);
/// Each costs JavaScript two starts of its runner.
const MAX_RELATED: usize = 3;

/// What one thread keeps from one source to the next.
#[derive(Default)]
pub(super) struct Lane {
    scratch: Option<Box<dyn Scratch>>,
    /// The files written for the package so far, which its next source must get along with.
    written: BTreeMap<RepoPath, String>,
}

/// What is known of a subject before anything runs.
pub(super) struct Job<'a> {
    pub(super) shift: RunContext<'a>,
    pub(super) subject: &'a Subject,
    pub(super) source: &'a Source,
    pub(super) layout: &'a Layout,
    pub(super) repository: Repository<'a>,
    /// Those that were named or have changed, or else all.
    pub(super) wanted: Vec<&'a Function>,
    pub(super) placer: Placer<'a>,
    pub(super) origin: String,
}

impl Lane {
    pub(super) fn work(
        &mut self,
        shift: RunContext,
        subject: &Subject,
        run: impl FnOnce(&Job, &mut Option<Box<dyn Scratch>>, &mut Worked) -> Result<ModuleOutcome, ProposeError>,
    ) -> Result<Worked, Error> {
        let (ports, module) = (shift.library.ports, subject.module());
        let report = ModuleReport::new(&module, ModuleOutcome::NothingToAdd(Idle::NothingLeft));
        let mut worked = Worked {
            project: subject.project.clone(),
            report,
            depends_on: vec![subject.path.clone()],
            tests: None,
            unverified: None,
            already_failing: Vec::new(),
        };
        let mut files = [shift.library.survey.files.clone(), self.written.keys().cloned().collect()].concat();
        files.sort();
        files.dedup();
        let read =
            |path: &RepoPath| self.written.get(path).cloned().unwrap_or_else(|| ports.text(path).unwrap_or_default());
        let repository = Repository { files: &files, read: &read };
        worked.depends_on.extend(match subject.dialect {
            Dialect::Go => files
                .iter()
                .filter(|file| {
                    file.parent() == subject.path.parent()
                        && file.name().ends_with(".go")
                        && !file.name().ends_with("_test.go")
                })
                .cloned()
                .collect(),
            _ => Vec::from_iter(imported_files(&subject.path, repository)),
        });
        let attempt = Source::read(&subject.path, subject.dialect, &subject.project.folder, repository)
            .map_err(ProposeError::from)
            .and_then(|source| {
                let layout = Layout::of(subject, repository);
                let (wanted, placer) = (wanted(subject, &source)?, Placer::new(ports, subject, &layout)?);
                let origin = origin(shift, &source, &wanted);
                let job = Job { shift, subject, source: &source, layout: &layout, repository, wanted, placer, origin };
                run(&job, &mut self.scratch, &mut worked)
            });
        match attempt {
            Ok(outcome) => worked.report.outcome = outcome,
            Err(ProposeError::ModuleError(obstacle)) => worked.report.outcome = ModuleOutcome::Failed(obstacle),
            Err(ProposeError::Fatal(error)) => return Err(error),
        }
        let Some(scratch) = &self.scratch else { return Ok(worked) };
        scratch.restore(&subject.path)?;
        for file in worked.tests.iter().map(|tests| &tests.file).chain(&worked.unverified) {
            scratch.put(&file.path, file.after.as_deref())?;
            self.written.insert(file.path.clone(), file.after.clone().unwrap_or_default());
        }
        Ok(worked)
    }

    /// So that no package's tests depend on which came before.
    pub(super) fn clear(&mut self) -> Result<(), Error> {
        let written = std::mem::take(&mut self.written);
        self.scratch.iter().try_for_each(|scratch| written.keys().try_for_each(|path| scratch.restore(path)))
    }
}

impl Job<'_> {
    pub(super) fn run(
        &self,
        scratch: &mut Option<Box<dyn Scratch>>,
        worked: &mut Worked,
    ) -> Result<ModuleOutcome, ProposeError> {
        let RunContext { request, run_deadline, .. } = self.shift;
        if self.wanted.is_empty() {
            return Ok(ModuleOutcome::NothingToAdd(Idle::NoLogic));
        } else if self.placer.has(&self.origin) && request.target_percent.is_none() {
            return Ok(ModuleOutcome::NothingToAdd(Idle::Unchanged));
        } else if run_deadline.is_some_and(|end| Instant::now() >= end) {
            return Err(ModuleError::NotStarted.into());
        }
        if let Some(counsel) = self.shift.counsel.filter(|_| !request.runs_tests) {
            let path = self.placer.free_path(MarkerKind::Tests);
            return Asking { job: self, counsel, code: &self.instrumented(), path: &path }
                .without_trial(self.file_at(&path, ""), worked);
        }
        let placement = self.placer.place(MarkerKind::Tests, &self.origin);
        self.in_lab(scratch, &placement.path, |lab| self.test(lab, &placement, worked))
    }

    fn instrumented(&self) -> Instrumented<'_> {
        let lines: Vec<RangeInclusive<u32>> = self.wanted.iter().map(|function| function.lines.clone()).collect();
        Instrumented::new(self.source, &lines)
    }

    /// Plants the probes and mutants, for tests that are to be tried at `path`.
    pub(super) fn in_lab(
        &self,
        scratch: &mut Option<Box<dyn Scratch>>,
        path: &RepoPath,
        work: impl FnOnce(&InstrumentedCopy) -> Result<ModuleOutcome, ProposeError>,
    ) -> Result<ModuleOutcome, ProposeError> {
        let (RunContext { library, workshop, request, .. }, mut code) = (self.shift, self.instrumented());
        self.announce(Stage::Measuring);
        let scratch = match scratch {
            Some(scratch) => &**scratch,
            None => &**scratch.insert(library.ports.workspace.scratch()?),
        };
        let place = ProjectCopy::of(scratch, &self.subject.project);
        workshop.equip(&place)?;
        match self.subject.dialect {
            Dialect::Go => go_trial::plant(&mut code, workshop, &place, scratch)?,
            _ => code.files().iter().try_for_each(|(path, text)| scratch.put(path, Some(text)))?,
        }
        let (seed, can_watch) = (request.guidance.seed, library.ports.runner.confinement().watching);
        work(&InstrumentedCopy { workshop, scratch, place, layout: self.layout, code: &code, path, seed, can_watch })
    }

    fn test(
        &self,
        lab: &InstrumentedCopy,
        placement: &Placement,
        worked: &mut Worked,
    ) -> Result<ModuleOutcome, ProposeError> {
        let (RunContext { library, counsel, request, run_deadline, .. }, started) = (self.shift, Instant::now());
        let end = run_deadline.map_or(started + request.budget, |end| end.min(started + request.budget));
        let budget = if request.executions.is_some() { UNHURRIED } else { end.saturating_duration_since(started) };
        let baseline = lab.baseline(&self.related(), budget.mul_f64(MEASURING_SHARE))?;
        worked.already_failing.clone_from(&baseline.failing);
        let killed = |kills: usize| Some(Ratio { covered: kills, total: lab.code.mutants.len() });
        let (report, before) = (&mut worked.report, lab.code.coverage(&baseline.reach.hits));
        let is_at_target = request.target_percent.is_some_and(|target| before.percent() >= target);
        (report.before, report.mutants) = (Some(before), killed(baseline.reach.kills.len()));
        if is_at_target {
            return Ok(ModuleOutcome::NothingToAdd(Idle::AtTarget));
        }
        let file = self.file_at(&placement.path, &placement.body);
        let (mut candidate, mut is_finished) =
            (Candidate::new(lab, &baseline, file, placement.before.as_deref()), true);
        if library.ports.proposer.is_some() {
            self.announce(Stage::Exploring);
            let (known, path) = (candidate.settled(), self.placer.free_path(MarkerKind::Tests));
            let mut search = Search::new(lab.code, &known, lab.seed);
            is_finished = lab.explore(
                &mut search,
                &self.file_at(&path, ""),
                &path,
                Instant::now() + budget.mul_f64(SEARCHING_SHARE),
            )? || budget >= request.budget.mul_f64(0.9);
            report.findings.executions = search.executions();
            report.findings.suspicions = search.suspicions();
            report
                .findings
                .suspicions
                .retain(|own| !library.secrets().is_in(&format!("{} {}", own.reproduction, own.symptom)));
            self.announce(Stage::Verifying);
            candidate.try_engines(&search.tests(&self.layout.habits), &library.secrets())?;
        }
        if let Some(proposer) = library.ports.code_proposer {
            let (module, coverage) = (&self.subject.module(), &lab.code.coverage(&candidate.reach.hits));
            let code =
                proposer.propose(&Commission { module, source: self.source.text(), test_file: lab.path, coverage })?;
            candidate.try_out(&code, &library.secrets())?;
        }
        let mut hindrance = None;
        if let Some(counsel) = counsel {
            let (contribution, trouble) =
                Asking { job: self, counsel, code: lab.code, path: lab.path }.rounds(&mut candidate, end)?;
            (report.contribution, hindrance) = (Some(contribution), trouble.map(ModuleError::Unanswered));
        }
        is_finished &= hindrance.is_none();
        let format = |path: &RepoPath, text: &str| lab.workshop.format(&lab.place, path, text);
        let proof = candidate.proof();
        let Candidate { file, reach, mut rejections, .. } = candidate;
        rejections.iter_mut().for_each(|own| own.reason = library.secrets().redact(&own.reason));
        let tests = (!proof.tests.is_empty()).then(|| format(&placement.path, &file.text())).transpose()?;
        worked.tests = tests.map(|text| NewTests { file: placement.change(&text, is_finished), proof });
        let untested = skeleton::write(self, lab, &reach, is_finished, worked)?;
        let report = &mut worked.report;
        let reason = rejections
            .iter()
            .find(|own| own.gate != Gate::AddsValue)
            .map(|own| format!("{}: {}", own.gate, own.reason));
        let is_all_rejected = reason.is_some() && report.before.as_ref().is_some_and(|before| !before.is_complete());
        let reason = reason.or(untested.first().map(|(function, reason)| format!("{}: {reason}", function.name)));
        (report.rejections, report.mutants) = (rejections, killed(reach.kills.len()));
        report.after = worked.tests.as_ref().map(|_| lab.code.coverage(&reach.hits));
        report.findings.unreached = self.unreached(lab, &reach);
        match (&worked.tests, hindrance, reason) {
            (Some(tests), ..) => Ok(ModuleOutcome::Written(Written {
                file: placement.path.clone(),
                tests: tests.proof.tests.len(),
                notes: Vec::new(),
            })),
            (None, Some(obstacle), _) => Err(obstacle.into()),
            (None, None, Some(reason)) if is_all_rejected || baseline.reach.hits.is_empty() => {
                Err(ModuleError::NeedsWriting(reason).into())
            }
            _ => Ok(ModuleOutcome::NothingToAdd(Idle::NothingLeft)),
        }
    }

    /// The branches that are left in functions which some test enters. The others have a skeleton, or are private.
    fn unreached(&self, lab: &InstrumentedCopy, reach: &Reach) -> Vec<Unreached> {
        let missing = lab.code.coverage(&reach.hits).missing_branches;
        let entered = self.wanted.iter().filter(|function| lab.code.enters(&reach.hits, &function.lines));
        let gap = |function: &&Function| {
            let lines = missing.iter().map(|(line, _)| line.unsigned_abs());
            let lines = Vec::from_iter(lines.filter(|line| function.lines.contains(line)));
            let (place, left) = (Place { path: self.subject.path.clone(), line: *lines.first()? }, lines.len());
            let branches = if left == 1 { "1 branch".to_owned() } else { format!("{left} branches") };
            Some(Unreached {
                place,
                reason: format!("no input was found for {branches} of {}", function.name),
                allow: None,
            })
        };
        entered.filter_map(gap).collect()
    }

    /// The existing tests that may run the file: for Go its package's, and else those that import it or have its name.
    pub(super) fn related(&self) -> Vec<(RepoPath, String)> {
        let has_its_name =
            |test: &RepoPath| test.name().split(['.', '_']).next() == self.subject.path.stem().split(['.', '_']).next();
        let tests = self.layout.tests.iter().map(|test| (test.clone(), (self.repository.read)(test)));
        let mut related: Vec<(RepoPath, String)> = match self.subject.dialect {
            Dialect::Go => tests.collect(),
            _ => {
                let imports_it = |test: &RepoPath| imported_files(test, self.repository).contains(&self.subject.path);
                let word = Some(self.subject.path.stem()).filter(|word| *word != "index").unwrap_or_default();
                tests
                    .filter(|(test, text)| {
                        !text.contains(" skeleton=") && (has_its_name(test) || text.contains(word) && imports_it(test))
                    })
                    .collect()
            }
        };
        related.sort_by_key(|(test, _)| !has_its_name(test));
        related.truncate(MAX_RELATED);
        related
    }

    pub(super) fn announce(&self, stage: Stage) {
        self.shift.library.ports.events.emit(Event::Module { import: self.subject.path.to_string(), stage });
    }

    pub(super) fn file_at(&self, path: &RepoPath, existing: &str) -> TestFile {
        TestFile::new(self.source, path, existing, &self.layout.habits, self.repository)
    }
}

fn wanted<'a>(subject: &Subject, source: &'a Source) -> Result<Vec<&'a Function>, Error> {
    let is_named = |function: &Function, symbol: &str| {
        function.name.strip_prefix(symbol).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if let Some(symbol) =
        subject.symbols.iter().find(|symbol| !source.functions.iter().any(|own| is_named(own, symbol)))
    {
        let known = source.functions.iter().take(12).map(|own| own.name.clone()).collect();
        return Err(Error::NoSuchSymbol { path: subject.path.to_string(), symbol: symbol.clone(), known });
    }
    let is_wanted = |function: &&Function| {
        (subject.symbols.is_empty() || subject.symbols.iter().any(|symbol| is_named(function, symbol)))
            && subject.changed.as_ref().is_none_or(|change| change.reaches(&function.lines))
    };
    Ok(source.functions.iter().filter(is_wanted).collect())
}

/// The same source, searched in the same way, would give nothing new.
fn origin(shift: RunContext, source: &Source, wanted: &[&Function]) -> String {
    let (ports, request) = (shift.library.ports, shift.request);
    let names = Vec::from_iter(wanted.iter().map(|function| function.name.as_str())).join(" ");
    let author = ports.author.map(|author| author.name());
    let search =
        format!("{} {:?} {names} {author:?} {}", request.guidance.seed, request.budget, ports.proposer.is_some());
    let search = search + &ports.code_proposer.map(|own| format!(" {}", own.name())).unwrap_or_default();
    digest(&[source.text().as_bytes(), search.as_bytes()])
}
