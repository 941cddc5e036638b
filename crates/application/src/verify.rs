//! `verify`: the gates for tests from anywhere. Nothing is written.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use testcraft_domain::{
    DraftTest, Event, FileChange, Gain, Gate, Judgement, Merit, Module, Proof, Rejection, RepoPath, Secrets, Stage,
    TestId, TestResult, TestRun, Verdict,
};

use crate::baseline::Baseline;
use crate::bench::{Bench, SUITE_LIMIT};
use crate::proof::{self, Credit};
use crate::survey::Survey;
use crate::trial::{FIRST, Trial};
use crate::whole_suite::WholeSuite;
use crate::{Error, Ports, RunRequest, Scratch, Selection, gates};

pub struct Request {
    /// Its targets are the test files.
    pub selection: Selection,
    /// For each module that a file tests.
    pub budget: Duration,
    pub jobs: usize,
    /// Those of the environment.
    pub secrets: Secrets,
}

/// One of pytest's nodes, or a file that has none. It is accepted if nothing is held against it.
pub struct Verified {
    pub id: TestId,
    pub rejections: Vec<Rejection>,
}

/// One file's tests, by the id that their variants share.
struct Entry {
    file: FileChange,
    results: Vec<TestResult>,
    judged: BTreeMap<TestId, Judgement>,
    /// By function, over all the modules that it was tried against.
    merits: BTreeMap<String, Merit>,
    /// Against the module that most of its tests run.
    gains: Option<(RepoPath, Option<Gain>, Option<Gain>)>,
}

struct Judge<'a> {
    ports: &'a Ports<'a>,
    survey: &'a Survey,
    request: &'a Request,
    credit: &'a Credit<'a>,
    bench: &'a Bench,
    scratch: &'a dyn Scratch,
    /// With what the files before this one have added.
    baselines: BTreeMap<RepoPath, Baseline>,
}

/// A test that only repeats what others do is rejected, unless `allows_redundant`.
pub fn verify(ports: &Ports, request: &Request, allows_redundant: bool) -> Result<Vec<Verified>, Error> {
    let credit = Credit { gates: if allows_redundant { &[Gate::AddsValue] } else { &[] }, ..Credit::default() };
    Ok(judge_all(ports, request, &credit)?.iter().flat_map(Entry::verified).collect())
}

/// For one file. What stands in the way of all of it is held against a test without a name.
pub(crate) fn prove(ports: &Ports, request: &Request, credit: &Credit) -> Result<Proof, Error> {
    let entry = judge_all(ports, request, credit)?.pop().ok_or(Error::NothingTo("judge"))?;
    let (subject, branches, faults) = entry.gains.map_or((None, None, None), |own| (Some(own.0), own.1, own.2));
    Ok(Proof {
        file: entry.file.path,
        subject: subject.map(|path| ports.judged_source(&path)).transpose()?,
        branches,
        faults,
        tests: proof::by_function(entry.judged.iter(), |rows| entry.merits.get(rows[0].function()).copied()),
    })
}

fn judge_all(ports: &Ports, request: &Request, credit: &Credit) -> Result<Vec<Entry>, Error> {
    let survey = Survey::take(ports)?;
    survey.expect_python("verify", &request.selection.paths())?;
    let mut by_member: BTreeMap<&RepoPath, Vec<&Module>> = BTreeMap::new();
    for file in survey.test_files(&request.selection)? {
        by_member.entry(&file.member).or_default().push(file);
    }
    let mut all = Vec::new();
    ports.events.emit(Event::Planned { modules: by_member.values().map(Vec::len).sum() });
    for (member, files) in by_member {
        let mut sources = survey.sources_of(member);
        sources.retain(|module| !files.contains(module));
        let skipped = files.iter().map(|file| TestId(file.path.to_string())).collect();
        let baseline = RunRequest { skipped, limit: SUITE_LIMIT, ..RunRequest::default() };
        let bench = Bench::prepare(ports, &survey, member, &sources, &request.selection, baseline)?.ready()?;
        let scratch = bench.scratch(ports)?;
        let mut judge = Judge {
            ports,
            survey: &survey,
            request,
            credit,
            bench: &bench,
            scratch: &*scratch,
            baselines: BTreeMap::new(),
        };
        let mut entries: Vec<Entry> = files.iter().map(|file| judge.file(file, &sources)).collect::<Result<_, _>>()?;
        judge.as_a_suite(&mut entries)?;
        all.append(&mut entries);
    }
    let mut secrets = request.secrets.clone();
    survey.map.modules.iter().for_each(|module| secrets.learn(&ports.text(&module.path).unwrap_or_default()));
    for judgement in all.iter_mut().flat_map(|entry| entry.judged.values_mut()) {
        *judgement = std::mem::take(judgement).reworded(|reason| secrets.redact(reason));
    }
    Ok(all)
}

impl Judge<'_> {
    /// A test may earn its place through any module that it runs, so each is tried, the most used first.
    fn file(&mut self, file: &Module, sources: &[&Module]) -> Result<Entry, Error> {
        let announce = |stage| self.ports.events.emit(Event::Module { import: file.path.to_string(), stage });
        announce(Stage::Verifying);
        let site = self.bench.lenient_site(self.scratch);
        let base = Trial::new(
            self.ports.runner,
            self.scratch,
            &site,
            &file.path,
            &file.path,
            self.request.jobs,
            Instant::now() + SUITE_LIMIT,
        );
        let measured = sources.iter().map(|module| module.path.clone()).collect();
        let first = base.run_past_crashes(RunRequest { measured, explains: true, ..base.request(FIRST) })?;
        let mut entry = Entry::new(&file.path, &first);
        let import =
            gates::imports_of_any_test(self.ports, file, sources, &self.survey.map, self.request.selection.imports)?;
        for (id, judgement) in &mut entry.judged {
            judgement.record(Gate::CanonicalImport, import.clone());
            gates::first_run(judgement, &file.path, first.result(id), &first);
        }
        let mut targets: Vec<(&RepoPath, &Vec<TestId>)> = first.reached_by.iter().collect();
        targets.sort_by_key(|(_, tests)| std::cmp::Reverse(tests.len()));
        for (target, reaching) in targets {
            let is_open = |result: &&TestResult| {
                reaching.contains(&result.id) && result.id == result.variant && entry.may_yet_pass(&result.id)
            };
            let open = (0..).zip(entry.results.iter().filter(is_open));
            let tests: Vec<DraftTest> = open
                .map(|(key, own)| DraftTest { key, function: own.id.function().to_owned(), row: Some(own.row) })
                .collect();
            let Some(module) = self.survey.map.module(target).filter(|_| !tests.is_empty()) else { continue };
            let mut baseline = match self.baselines.remove(target) {
                Some(known) => known,
                None => Baseline::measure(self.ports, self.bench, module, self.scratch, self.request.budget)?,
            };
            let trial = Trial {
                target,
                explains: true,
                deadline: Instant::now() + self.request.budget + self.bench.start_time * 8,
                ..base
            };
            let mut evidence = trial.judge(&tests, &import, &baseline.covered)?;
            evidence.judged.values_mut().for_each(|(id, judgement)| self.credit.apply(id.function(), judgement));
            let accepted = evidence.judged.values().filter(|(_, own)| own.obstacle(Gate::AddsValue).is_none());
            let (earlier, new): (Vec<&TestId>, Vec<&TestId>) =
                accepted.map(|(id, _)| id).partition(|id| self.credit.is_earlier(id.function()));
            baseline.credit(&evidence, earlier.into_iter(), target);
            for rows in new.chunk_by(|a, b| a.function() == b.function()) {
                let (merit, more) =
                    (entry.merits.entry(rows[0].function().into()).or_default(), baseline.merit_of(&evidence, rows));
                *merit = Merit { branches: merit.branches + more.branches, faults: merit.faults + more.faults };
            }
            let before = baseline.clone();
            baseline.credit(&evidence, new.into_iter(), target);
            let (branches, faults) = baseline.gains_since(&before);
            entry.gains.get_or_insert((target.clone(), branches, faults));
            self.baselines.insert(target.clone(), baseline);
            evidence.judged.into_values().for_each(|(id, judgement)| entry.keep_the_better(id, judgement));
        }
        let runs_nothing = |id: &TestId| first.reached_by.values().all(|tests| !tests.contains(id));
        for (_, judgement) in
            entry.judged.iter_mut().filter(|(id, own)| runs_nothing(id) && own.obstacle(Gate::Contained).is_none())
        {
            judgement.record(Gate::RealAssertion, Verdict::Failed("it runs none of the project's code".into()));
        }
        announce(Stage::Done);
        Ok(entry)
    }

    /// The last two gates, with the rejected tests left out.
    fn as_a_suite(&self, entries: &mut [Entry]) -> Result<(), Error> {
        let mut suite = WholeSuite::new(self.ports, self.bench);
        let mut open: Vec<&mut Entry> = entries.iter_mut().filter(|entry| entry.standing().next().is_some()).collect();
        for entry in &open {
            let standing: BTreeSet<&TestId> = entry.standing().collect();
            suite
                .rejected
                .extend(entry.results.iter().filter(|own| !standing.contains(&own.id)).map(|own| own.variant.clone()));
        }
        while !open.is_empty() {
            self.ports.events.emit(Event::RunningSuite { member: self.bench.member.clone(), is_baseline: false });
            let files: Vec<FileChange> = open.iter().map(|entry| entry.file.clone()).collect();
            let files: Vec<&FileChange> = files.iter().collect();
            let (_, run) = suite.run_with(&files)?;
            let blamed = suite.lost_in(&run).map(|_| suite.find_culprits(&files)).transpose()?.flatten();
            let Some((culprits, lost)) = blamed else {
                open.iter_mut().for_each(|entry| entry.record_suite(&run));
                return Ok(());
            };
            for entry in open.drain(culprits) {
                let standing = entry.judged.values_mut().filter(|own| own.obstacle(Gate::AddsValue).is_none());
                standing
                    .for_each(|own| own.record(Gate::HarmsNoTest, Verdict::Failed(format!("with its file, {lost}"))));
            }
        }
        Ok(())
    }
}

impl Entry {
    fn new(path: &RepoPath, first: &TestRun) -> Self {
        let results: Vec<TestResult> =
            first.tests.iter().filter(|test| test.id.path() == path.as_str()).cloned().collect();
        let ids =
            results.iter().map(|test| test.id.clone()).chain(results.is_empty().then(|| TestId(path.to_string())));
        let judged = ids.map(|id| (id, Judgement::default())).collect();
        Self {
            file: FileChange { path: path.clone(), before: None, after: None },
            results,
            judged,
            merits: BTreeMap::new(),
            gains: None,
        }
    }

    /// It has not been tried against any module, or only that module had no use for it.
    fn may_yet_pass(&self, id: &TestId) -> bool {
        let obstacle = self.judged.get(id).and_then(|judgement| judgement.obstacle(Gate::AddsValue));
        obstacle.is_some_and(|(gate, verdict)| {
            gate > Gate::Stable || (gate == Gate::Stable && *verdict == Verdict::NotMeasured)
        })
    }

    fn keep_the_better(&mut self, id: TestId, judgement: Judgement) {
        let reach = |own: &Judgement| own.obstacle(Gate::AddsValue).map_or(Gate::Collected, |(gate, _)| gate);
        let is_unsound = reach(&judgement) <= Gate::Stable && judgement.failures().next().is_some();
        if let Some(known) = self.judged.get_mut(&id).filter(|known| is_unsound || reach(&judgement) > reach(known)) {
            *known = judgement;
        }
    }

    fn standing(&self) -> impl Iterator<Item = &TestId> {
        self.judged.iter().filter(|(_, judgement)| judgement.obstacle(Gate::AddsValue).is_none()).map(|(id, _)| id)
    }

    fn record_suite(&mut self, run: &TestRun) {
        for (id, judgement) in self.judged.iter_mut().filter(|(_, own)| own.obstacle(Gate::AddsValue).is_none()) {
            let variants = self.results.iter().filter(|own| own.id == *id).map(|own| run.result(&own.variant));
            let uncollected = || Verdict::Failed("`pytest` with no arguments does not collect it".into());
            let mut verdicts = variants.map(|result| result.map_or_else(uncollected, gates::passes));
            judgement.record(
                Gate::Collected,
                verdicts.find(|verdict| *verdict != Verdict::Passed).unwrap_or(Verdict::Passed),
            );
            judgement.record(Gate::HarmsNoTest, Verdict::Passed);
        }
    }

    fn verified(&self) -> Vec<Verified> {
        let nodes = self.results.iter().map(|own| (&own.id, &own.variant));
        let nodes = nodes.chain(self.judged.keys().filter(|_| self.results.is_empty()).map(|id| (id, id)));
        let described = nodes.filter_map(|(id, node)| {
            let judgement = self.judged.get(id)?;
            let mut against: Vec<(Gate, &Verdict)> = judgement.failures().collect();
            against.extend(judgement.obstacle(Gate::HarmsNoTest).filter(|_| against.is_empty()));
            let rejection = |(gate, verdict): (Gate, &Verdict)| Rejection {
                test: node.to_string(),
                gate,
                reason: verdict.reason().to_owned(),
            };
            Some(Verified { id: node.clone(), rejections: against.into_iter().map(rejection).collect() })
        });
        described.collect()
    }
}
