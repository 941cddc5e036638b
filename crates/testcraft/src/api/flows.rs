//! One method for each command.

use std::path::{Path, PathBuf};

use testcraft_application::SessionState;
use testcraft_application::feature::{Applied, ApplyRequest, Checked, Outcome};
use testcraft_domain::{self as domain, Handover, Standing};
use testcraft_python::fix::Fixed;

use super::{
    Bugs, Change, Error, Gate, Gates, Missed, Module, Modules, Repairs, Report, SessionId, Steps, Test, Testcraft,
    Verdicts,
};
use crate::flows::{Fixing, Generation, Resumed, Undone};
use crate::gaps::Examining;
use crate::qa::Gating;
use crate::{Status, documents, status};

/// A run of `generate` that has not started yet.
#[derive(Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Generate<'a>(&'a Testcraft, Generation);

/// A run of `fix` that has not started yet.
#[derive(Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Fix<'a>(&'a Testcraft, Fixing);

/// A run of `gaps` that has not started yet.
#[derive(Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Gaps<'a>(&'a Testcraft, Examining);

/// A run of `qa` that has not started yet.
#[derive(Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Qa<'a>(&'a Testcraft, Gating);

/// A run of `verify` that has not started yet.
#[derive(Debug)]
#[must_use = "nothing happens until `run`"]
pub struct Verify<'a> {
    testcraft: &'a Testcraft,
    files: Vec<String>,
    allows_redundant: bool,
}

impl Testcraft {
    /// Writes verified tests for what the existing ones leave out.
    pub fn generate(&self) -> Generate<'_> {
        Generate(self, Generation::default())
    }

    /// Repairs the failing tests, and by default leaves the repairs pending.
    pub fn fix(&self) -> Fix<'_> {
        Fix(self, Fixing::default())
    }

    /// Lists the code that no test runs, and the mutants that no test kills. It writes nothing.
    pub fn gaps(&self) -> Gaps<'_> {
        Gaps(self, Examining::default())
    }

    /// Runs every suite in place and without a sandbox, and gives one verdict. It writes no report files.
    pub fn qa(&self) -> Qa<'_> {
        Qa(self, Gating::default())
    }

    /// Writes a skeleton for each untested module in these files and folders. An empty list means all modules.
    pub fn scaffold(&self, paths: &[&str]) -> Result<Report<Modules>, Error> {
        let paths = Vec::from_iter(paths.iter().map(ToString::to_string));
        self.with_project(|project| Ok(of_modules("scaffold", &project.scaffold(&paths, self.is_dry_run)?, None)))
    }

    /// Puts anyone's pytest file, or a folder of them, through the gates.
    pub fn verify(&self, file: impl Into<String>) -> Verify<'_> {
        Verify { testcraft: self, files: vec![file.into()], allows_redundant: false }
    }

    /// Writes the smallest failing test for a failure, or for a `FILE[:LINE]` of the source.
    pub fn manual_fix(&self, failure: &str) -> Result<Report<Bugs>, Error> {
        let shown = self.with_project(|project| project.manual_fix(failure, self.is_dry_run))?;
        let (status, changes) = (status::of_shown(&shown), Change::of_delivery(&shown.delivery, Standing::Reproduces));
        let notes = shown.bugs.iter().map(|(_, note)| note.to_string()).collect();
        Ok(Report::new(status, &documents::shown(&shown, status)).with_changes(changes).with_details(Bugs { notes }))
    }

    /// Lists the tests that a `FILE[::SYMBOL]` needs. The report's JSON is the plan that [`Generate::plan`] takes.
    pub fn plan(&self, target: &str) -> Result<Report<Steps>, Error> {
        let planned = self.with_project(|project| project.plan(target, self.leaves_pending && !self.is_dry_run))?;
        Ok(Report::new(Status::Done, &planned.plan).with_details(Steps { steps: planned.plan.steps() }))
    }

    /// Gathers what a model would be told about a `FILE[::SYMBOL]`, in the report's JSON.
    pub fn context(&self, target: &str) -> Result<Report, Error> {
        Ok(Report::new(Status::Done, &self.with_project(|project| project.context(target))?))
    }

    /// Lists the project's imports, endpoints, tables, events and components, in the report's JSON.
    pub fn map(&self) -> Result<Report, Error> {
        let map = self.with_project(|project| project.map())?;
        Ok(Report::new(Status::Done, &documents::MapDocument(&map)))
    }

    /// Describes the interpreter, the imports, the existing suite and the sandbox, in the report's JSON.
    pub fn doctor(&self) -> Result<Report, Error> {
        let diagnosis = self.with_project(|project| project.doctor())?;
        Ok(Report::new(status::of_diagnosis(&diagnosis), &documents::diagnosis(&diagnosis)))
    }

    /// Turns a specification into a feature plan, which is the report's JSON.
    pub fn plan_feature(&self, specification: impl AsRef<Path>) -> Result<Report, Error> {
        let planned = self.with_project(|project| project.plan_feature(specification.as_ref(), self.is_dry_run))?;
        Ok(Report::new(status::of_planned(&planned), &planned.plan))
    }

    /// Applies a feature plan in memory, and checks that its parts fit together.
    pub fn check_feature(&self, plan: impl AsRef<Path>) -> Result<Report, Error> {
        self.with_project(|project| {
            let plan = project.feature_plan_in(plan.as_ref())?;
            let checked = project.check_feature(&plan)?;
            let status = Status::of_goal(!checked.is_blocked());
            Ok(Report::new(status, &documents::checked(&checked, status)).with_changes([previewed(&checked)]))
        })
    }

    /// Applies a feature plan whole or not at all, if the approver agrees. Repairs that would destroy data are refused.
    pub fn apply_feature(&self, plan: impl AsRef<Path>) -> Result<Report, Error> {
        self.with_project(|project| {
            let plan = project.feature_plan_in(plan.as_ref())?;
            let Applied { checked, outcome } = project.apply_feature(&plan, self.applying())?;
            Ok(self.of_feature("feature apply", Some(&checked), &outcome))
        })
    }

    /// Every change that testcraft has made or holds, newest first.
    pub fn sessions(&self) -> Result<Report, Error> {
        let all = self.with_project(|project| project.sessions())?;
        Ok(Report::new(Status::Done, &documents::sessions(&all)).with_changes(all.iter().map(Change::of_session)))
    }

    /// Writes a pending change if the approver agrees, or continues an interrupted one.
    pub fn resume(&self, session: SessionId) -> Result<Report, Error> {
        self.clone().leave_pending(false).with_project(|project| {
            Ok(match project.resume(Some(session.0), self.is_dry_run)? {
                Resumed::Pending(pending) => {
                    let document = documents::session_change("resume", &pending, self.is_dry_run);
                    let status = status::of_resumed(&pending, self.is_dry_run);
                    Report::new(status, &document).with_changes([Change::of_session(&pending)])
                }
                Resumed::Unfinished(fixed) => of_fix(&fixed),
                Resumed::Feature(recorded) => {
                    let (checked, outcome) = project.resume_feature(&recorded, self.applying())?;
                    self.of_feature("resume", checked.as_ref(), &outcome)
                }
            })
        })
    }

    /// Reverts a session's change, or drops a pending one. A file that was edited since is never lost.
    pub fn undo(&self, session: SessionId) -> Result<Report, Error> {
        let undone = self.with_project(|project| project.undo(Some(session.0), self.is_dry_run))?;
        let (Undone::Patch(recorded) | Undone::Feature(recorded)) = &undone;
        let status = status::of_undone(&undone, self.is_dry_run);
        let document = documents::undone(&undone, self.is_dry_run, status);
        Ok(Report::new(status, &document).with_changes([Change::of_session(recorded)]))
    }

    fn applying(&self) -> ApplyRequest {
        ApplyRequest { allows_data_loss: false, is_dry_run: self.is_dry_run }
    }

    fn of_feature(&self, command: &str, checked: Option<&Checked>, outcome: &Outcome) -> Report {
        let status = status::of_feature(outcome, self.is_dry_run);
        let change = match outcome {
            Outcome::Recorded(recorded) => Some(Change::of_session(recorded)),
            _ => checked.map(previewed),
        };
        let document = documents::applied(command, checked, outcome, self.is_dry_run, status);
        Report::new(status, &document).with_changes(change)
    }
}

impl Generate<'_> {
    /// Adds a file, a folder or a `FILE::SYMBOL`. Without any, the whole folder is the target.
    pub fn target(mut self, target: impl Into<String>) -> Self {
        self.1.targets.push(target.into());
        self
    }

    /// Limits the run to what has changed since the merge base with this branch or commit.
    pub fn changed_since(mut self, reference: impl Into<String>) -> Self {
        self.1.changed = Some(Some(reference.into()));
        self
    }

    /// Has the model or the agent write the tests of this plan.
    pub fn plan(mut self, file: impl Into<PathBuf>) -> Self {
        self.1.plan = Some(file.into());
        self
    }

    /// Tests the HTTP applications among the targets instead. A plan, `changed_since` and a proposer are then ignored.
    pub fn api(mut self) -> Self {
        self.1.api = true;
        self
    }

    /// Runs the flow. The goal is met unless no module could get tests, or the setting `target` is missed.
    pub fn run(self) -> Result<Report<Modules>, Error> {
        let Self(testcraft, asked) = self;
        testcraft.with_project(|project| {
            let report = project.generate(&asked, testcraft.is_dry_run)?;
            Ok(of_modules("generate", &report, project.target_percent().filter(|_| !asked.api)))
        })
    }
}

impl Fix<'_> {
    /// Adds a folder, a file, or a test as pytest names it. Without any, the whole suite is repaired.
    pub fn test(mut self, test: impl Into<String>) -> Self {
        self.1.tests.push(test.into());
        self
    }

    /// Repairs what fails in this output of pytest, or JUnit XML, in place of any tests that were named.
    pub fn log(mut self, file: impl Into<PathBuf>) -> Self {
        self.1.log = Some(file.into());
        self
    }

    /// Lets expected values change to what the code now gives.
    pub fn accept_new_behavior(mut self) -> Self {
        self.1.accepts_new_behavior = true;
        self
    }

    /// Writes the repairs to the user's files without asking, including those that are only plausible.
    pub fn apply(mut self) -> Self {
        (self.1.handover, self.1.accepts_plausible) = (Handover::Apply, true);
        self
    }

    /// Writes the repairs that are proven. One that is only plausible goes to the approver, or else stays pending.
    pub fn apply_proven(mut self) -> Self {
        (self.1.handover, self.1.accepts_plausible) = (Handover::Apply, false);
        self
    }

    /// Commits each repair to a new branch instead, and leaves the user's own branch and files alone.
    pub fn branch(mut self) -> Self {
        self.1.handover = Handover::Branch;
        self
    }

    /// Runs the flow. The goal is not met while a repair is only pending.
    pub fn run(self) -> Result<Report<Repairs>, Error> {
        let fixed = self.0.with_project(|project| project.fix(&self.1, self.0.is_dry_run))?;
        Ok(of_fix(&fixed).with_details(Repairs::of(&fixed)))
    }
}

impl Verify<'_> {
    /// Adds another file or folder.
    pub fn file(mut self, file: impl Into<String>) -> Self {
        self.files.push(file.into());
        self
    }

    /// Accepts a sound test even if other tests already cover its branches and kill its mutants.
    pub fn allow_redundant(self) -> Self {
        Self { allows_redundant: true, ..self }
    }

    /// Runs the flow. The goal is met if every test is accepted.
    pub fn run(self) -> Result<Report<Verdicts>, Error> {
        let tests = self.testcraft.with_project(|project| project.verify(&self.files, self.allows_redundant))?;
        let (status, details) = (status::of_verified(&tests), Verdicts { tests: tests.iter().map(Test::of).collect() });
        Ok(Report::new(status, &documents::verified(&tests, status)).with_details(details))
    }
}

impl Gaps<'_> {
    /// Adds a file, a folder or a `FILE::SYMBOL`. Without any, the whole folder is the target.
    pub fn target(mut self, target: impl Into<String>) -> Self {
        self.1.targets.push(target.into());
        self
    }

    /// Limits the run to what has changed since the merge base with this branch or commit.
    pub fn changed_since(mut self, reference: impl Into<String>) -> Self {
        self.1.changed = Some(Some(reference.into()));
        self
    }

    /// Adds the id of a mutant to try again. With any, no other is tried.
    pub fn recheck(mut self, id: impl Into<String>) -> Self {
        self.1.rechecked.push(id.into());
        self
    }

    /// Has the engine look for an input that tells each survivor from the code.
    pub fn explain(mut self) -> Self {
        self.1.explains = true;
        self
    }

    /// Runs the flow. The goal is met, whatever the gaps, unless a test fails or a mutant gets no verdict.
    pub fn run(self) -> Result<Report<Missed>, Error> {
        let report = self.0.with_project(|project| project.gaps(&self.1))?;
        let status = status::of_gaps(&report);
        Ok(Report::new(status, &documents::gaps(&report, status)).with_details(Missed::of(&report)))
    }
}

impl Qa<'_> {
    /// Adds a file or a folder to gate. Without any, all are gated. Every suite runs in either case.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.1.paths.push(path.into());
        self
    }

    /// Also gates on the mutants of the gated statements, which run in the sandbox.
    pub fn mutants(mut self) -> Self {
        self.1.mutants = true;
        self
    }

    /// Gates only the statements changed since the merge base with this branch or commit.
    pub fn changed_since(mut self, reference: impl Into<String>) -> Self {
        self.1.changed = Some(Some(reference.into()));
        self
    }

    /// Adds a coverage report, or a folder of them.
    pub fn coverage(mut self, report: impl Into<PathBuf>) -> Self {
        self.1.coverage.push(report.into());
        self
    }

    /// Runs nothing, and gates the reports alone.
    pub fn no_tests(mut self) -> Self {
        self.1.no_tests = true;
        self
    }

    /// Runs the flow. The report's JSON is that of `artifacts/qa.json`.
    pub fn run(self) -> Result<Report<Gates>, Error> {
        self.0.with_project(|project| {
            let report = project.qa(&self.1)?;
            let status = status::of_qa(&report, project.qa_fails_softly());
            let gates = report.gates.iter().map(Gate::of).collect();
            Ok(Report::new(status, &documents::QaDocument::new(&report, status)).with_details(Gates { gates }))
        })
    }
}

fn previewed(checked: &Checked) -> Change {
    Change::new(None, Standing::Unverified, &checked.patch())
}

fn of_modules(command: &str, report: &domain::Report, target: Option<f64>) -> Report<Modules> {
    let status = status::of_report(report, target);
    let contributions = report.modules.iter().flat_map(|module| &module.contribution);
    let bugs = contributions
        .flat_map(|contribution| &contribution.held_bugs)
        .map(|(_, id, patch)| Change::new(id.map(|id| (id, SessionState::Pending)), Standing::Reproduces, patch));
    Report::new(status, &documents::report(command, report, status))
        .with_changes(Change::of_delivery(&report.delivery, report.standing).into_iter().chain(bugs))
        .with_details(Modules { modules: report.modules.iter().map(Module::of).collect() })
}

fn of_fix(fixed: &Fixed) -> Report {
    let (status, (written, rest)) = (status::of_fix(fixed), fixed.parts());
    let change = |(fix, session): (domain::FixSession, _)| {
        domain::Change::repairs(&fix).map(|repairs| Change::new(session, repairs.standing(), repairs.patch()))
    };
    let applied = fixed.written.map(|(id, _)| (id, SessionState::Applied));
    let changes = [(written, applied), (rest, fixed.session)].into_iter().filter_map(change);
    Report::new(status, &documents::fixed(fixed, status)).with_changes(changes)
}
