//! `verify`: the gates for tests from anywhere. Nothing is written.

mod file;
mod merit;
mod soundness;
mod superseding;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{Duration, Instant};

use testcraft_domain::{Event, FileChange, Gate, GateReport, Module, Rejection, RepoPath, Secrets, TestId, Verdict};

use self::file::TestFile;
use crate::bench::{SUITE_LIMIT, TestEnvironment};
use crate::proof::{self, CarriedVerdicts};
use crate::survey::ProjectIndex;
use crate::trial::Trial;
use crate::whole_suite::WholeSuite;
use crate::{Error, Ports, PytestInvocation, RunRequest, Scratch, Selection, parallel};

/// A trial against mutants may take this many starts of pytest beyond the budget.
const SPARE_STARTS: u32 = 4;

pub struct VerifyRequest {
    /// Its targets are the test files.
    pub selection: Selection,
    /// For each trial against the mutants of one module.
    pub budget: Duration,
    pub jobs: usize,
    /// Those of the environment.
    pub secrets: Secrets,
}

/// One of pytest's nodes, or a file that has none. It is accepted if nothing is held against it.
pub struct Verified {
    pub id: TestId,
    pub finding: Finding,
    pub rejections: Vec<Rejection>,
    /// For a redundant test, those that together cover and kill all that it does.
    pub superseded_by: Vec<TestId>,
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
struct Judge<'a> {
    ports: &'a Ports<'a>,
    survey: &'a ProjectIndex,
    request: &'a VerifyRequest,
    credit: &'a CarriedVerdicts<'a>,
    bench: &'a TestEnvironment,
    scratch: &'a dyn Scratch,
    site: &'a PytestInvocation,
    sources: &'a [&'a Module],
}

/// A test that only repeats what others do is rejected, unless `allows_redundant`.
pub fn verify(ports: &Ports, request: &VerifyRequest, allows_redundant: bool) -> Result<Vec<Verified>, Error> {
    let credit = CarriedVerdicts {
        gates: if allows_redundant { &[Gate::AddsValue] } else { &[] },
        ..CarriedVerdicts::default()
    };
    Ok(judge_all(ports, request, &credit, false)?.iter().flat_map(TestFile::verified).collect())
}

/// For one file. What stands in the way of all of it is held against a test without a name.
pub(crate) fn prove(ports: &Ports, request: &VerifyRequest, credit: &CarriedVerdicts) -> Result<GateReport, Error> {
    let file = judge_all(ports, request, credit, true)?.pop().ok_or(Error::NothingTo("judge"))?;
    let merit::CoverageGains { subject, branches, mutants, by_function } = file.merits;
    let judged = file.evidence.judged.values().map(|(id, judgement)| (id, judgement));
    Ok(GateReport {
        file: file.path,
        subject: subject.map(|path| ports.judged_source(&path)).transpose()?,
        branches,
        mutants,
        tests: proof::by_function(judged, |rows| by_function.get(rows[0].function()).copied()),
    })
}

fn judge_all(
    ports: &Ports,
    request: &VerifyRequest,
    credit: &CarriedVerdicts,
    wants_merits: bool,
) -> Result<Vec<TestFile>, Error> {
    let survey = ProjectIndex::take(ports)?;
    survey.expect_python("verify", &request.selection.paths())?;
    let mut by_member: BTreeMap<&RepoPath, Vec<&Module>> = BTreeMap::new();
    for file in survey.test_files(&request.selection)? {
        by_member.entry(&file.member).or_default().push(file);
    }
    let mut all = Vec::new();
    ports.events.emit(Event::Planned { modules: by_member.values().map(Vec::len).sum() });
    for (member, modules) in by_member {
        let mut sources = survey.sources_of(member);
        sources.retain(|module| !modules.contains(module));
        let skipped = modules.iter().map(|file| TestId(file.path.to_string())).collect();
        let baseline = RunRequest { skipped, limit: SUITE_LIMIT, ..RunRequest::default() };
        let bench =
            &TestEnvironment::prepare(ports, &survey, member, &sources, &request.selection, baseline)?.ready()?;
        let scratch = &*bench.scratch(ports)?;
        let site = &bench.lenient_site(scratch);
        let judge = Judge { ports, survey: &survey, request, credit, bench, scratch, site, sources: &sources };
        let lanes = (request.jobs / modules.len()).max(1);
        let mut files = parallel::map(&modules, request.jobs, |file| soundness::judge(&judge, file, lanes))?;
        // Before their value, so that no test is said to repeat one that is rejected.
        judge.as_a_suite(&mut files)?;
        value::judge(&judge, &mut files)?;
        for file in files.iter_mut().filter(|_| wants_merits) {
            file.merits = merit::measure(&judge, file)?;
        }
        all.append(&mut files);
    }
    let mut secrets = request.secrets.clone();
    survey.map.modules.iter().for_each(|module| secrets.learn(&ports.text(&module.path).unwrap_or_default()));
    for (_, judgement) in all.iter_mut().flat_map(|file| file.evidence.judged.values_mut()) {
        *judgement = std::mem::take(judgement).reworded(|reason| secrets.redact(reason));
    }
    Ok(all)
}

impl Judge<'_> {
    /// Of `file` against the mutants of `target`, with a budget that starts now.
    fn trial<'a>(&'a self, file: &'a RepoPath, target: &'a RepoPath) -> Trial<'a> {
        let deadline = Instant::now() + self.limit();
        Trial::new(self.ports.runner, self.scratch, self.site, file, target, 1, deadline)
    }

    fn limit(&self) -> Duration {
        self.request.budget + self.bench.start_time * SPARE_STARTS
    }

    /// The last two gates, with the rejected tests left out.
    fn as_a_suite(&self, files: &mut [TestFile]) -> Result<(), Error> {
        let mut suite = WholeSuite::new(self.ports, self.bench);
        suite.leaves_state = files.iter().any(|file| file.evidence.measured.leaves_state);
        let mut open: Vec<&mut TestFile> =
            files.iter_mut().filter(|file| file.passing(Gate::RealAssertion).next().is_some()).collect();
        for file in &open {
            let standing: BTreeSet<&TestId> = file.passing(Gate::RealAssertion).collect();
            suite
                .rejected
                .extend(file.results().filter(|test| !standing.contains(&test.id)).map(|test| test.variant.clone()));
        }
        while !open.is_empty() {
            self.ports.events.emit(Event::RunningSuite { member: self.bench.member.clone(), is_baseline: false });
            let unchanged = |file: &&mut TestFile| FileChange { path: file.path.clone(), before: None, after: None };
            let changes: Vec<FileChange> = open.iter().map(unchanged).collect();
            let changes: Vec<&FileChange> = changes.iter().collect();
            let (_, run) = suite.run_with(&changes)?;
            let blamed = suite.lost_in(&run).map(|_| suite.find_culprits(&changes)).transpose()?.flatten();
            let Some((culprits, lost)) = blamed else {
                open.iter_mut().for_each(|file| file.record_suite(&run));
                return Ok(());
            };
            let verdict = Verdict::Failed(format!("with its file, {lost}"));
            for (_, judgement) in open.drain(culprits).flat_map(|file| file.evidence.judged.values_mut()) {
                if judgement.obstacle(Gate::RealAssertion).is_none() {
                    judgement.record(Gate::HarmsNoTest, verdict.clone());
                }
            }
        }
        Ok(())
    }
}

impl Verified {
    pub fn ran_out_of_time(&self) -> bool {
        self.rejections.iter().any(|rejection| rejection.reason == Verdict::NotMeasured.reason())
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
