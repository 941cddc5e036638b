//! Derives the exit status from each flow's result.

use testcraft_application::feature::{Outcome, PlannedFeature};
use testcraft_application::generate::meets_target;
use testcraft_application::verify::TestFinding;
use testcraft_application::{Blame, Session, SessionState};
use testcraft_domain::{
    Assistance, GapsReport, ModuleError, ModuleOutcome, ModuleReport, QaReport, Report, SkipReason, UnfixedKind,
};
use testcraft_feature::{RollbackReason, Severity};
use testcraft_python::doctor::Diagnosis;
use testcraft_python::fix::Fixed;
use testcraft_python::manual_fix::ReproducedBugs;

use crate::flows::Undone;
use crate::project::OpenError;

/// How a flow ended. Its number is the command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It met its goal, or there was nothing to do.
    Done = 0,
    /// It ran, but a gate failed, tests still fail, or nothing could be verified.
    GoalNotMet = 1,
    /// The usage, a setting or the input is invalid. The library returns an error instead.
    BadInput = 2,
    /// The environment lacks something, such as a toolchain or a reachable model.
    Environment = 3,
    /// It was cancelled.
    Interrupted = 130,
}

impl Status {
    #[doc(hidden)]
    pub fn of_goal(is_met: bool) -> Self {
        if is_met { Self::Done } else { Self::GoalNotMet }
    }
}

/// An unreachable model or agent is an environment failure, even if tests were written without it.
fn of_assistance(assistance: Option<&Assistance>) -> Option<Status> {
    assistance?.error.as_ref().filter(|error| error.is_environment_error()).map(|_| Status::Environment)
}

/// A repair that is only pending leaves the tests failing.
pub fn of_fix(fixed: &Fixed) -> Status {
    let is_left = |kind: UnfixedKind| fixed.fix.unfixed.iter().any(|left| left.kind == kind);
    let is_handed_over = matches!(fixed.session, Some((_, SessionState::Applied | SessionState::Committed)));
    let is_all_cured = fixed.fix.unfixed.iter().all(|left| left.kind == UnfixedKind::NotReproduced);
    match of_assistance(fixed.assistance.as_ref()) {
        Some(status) => status,
        None if is_left(UnfixedKind::Environment) => Status::Environment,
        None => Status::of_goal(is_all_cured && (is_handed_over || fixed.fix.patch().is_empty())),
    }
}

pub fn of_error(error: &OpenError) -> (Status, Option<String>) {
    match error {
        OpenError::Settings(error) => (Status::BadInput, error.hint.clone()),
        OpenError::Other(error) => {
            let status = match error.blame() {
                Blame::Input => Status::BadInput,
                Blame::Environment => Status::Environment,
                Blame::Circumstance => Status::GoalNotMet,
                Blame::Interruption => Status::Interrupted,
            };
            (status, error.hint())
        }
    }
}

/// Failed modules fail the run only if no module has tests.
pub fn of_report(report: &Report, target: Option<f64>) -> Status {
    if let Some(status) = of_assistance(report.assistance.as_ref()) {
        return status;
    }
    let has_tests = |module: &ModuleReport| {
        !matches!(module.outcome, ModuleOutcome::Failed(_) | ModuleOutcome::NothingToAdd(SkipReason::NoLogic))
    };
    let errors: Vec<&ModuleError> = report.modules.iter().filter_map(ModuleReport::error).collect();
    if !errors.is_empty() && !report.modules.iter().any(has_tests) {
        return if errors.iter().all(|error| error.is_sandbox_error() || matches!(error, ModuleError::NoToolchain(_))) {
            Status::Environment
        } else {
            Status::GoalNotMet
        };
    }
    Status::of_goal(target.is_none_or(|percent| meets_target(&report.modules, percent)))
}

pub fn of_verified(tests: &[TestFinding]) -> Status {
    Status::of_goal(tests.iter().all(|test| test.rejections.is_empty()))
}

/// Gaps are the answer, and no failure. A red suite or a mutant without a verdict leaves the answer open.
pub fn of_gaps(report: &GapsReport) -> Status {
    Status::of_goal(report.is_complete())
}

pub fn of_shown(shown: &ReproducedBugs) -> Status {
    of_assistance(shown.assistance.as_ref()).unwrap_or(Status::Done)
}

pub fn of_diagnosis(diagnosis: &Diagnosis) -> Status {
    Status::of_goal(diagnosis.projects.iter().all(|project| project.error.is_none()))
}

pub fn of_planned(planned: &PlannedFeature) -> Status {
    of_assistance(planned.assistance.as_ref()).unwrap_or(Status::of_goal(!planned.is_blocked()))
}

pub fn of_resumed(session: &Session, is_dry_run: bool) -> Status {
    Status::of_goal(session.state == SessionState::Applied || is_dry_run)
}

pub fn of_undone(undone: &Undone, is_dry_run: bool) -> Status {
    match undone {
        Undone::Feature(session) if !is_dry_run => of_session(session),
        _ => Status::Done,
    }
}

/// `--soft-fail` excuses a failed gate, but not a missing toolchain.
pub fn of_qa(report: &QaReport, fails_softly: bool) -> Status {
    match report.suites.iter().any(|suite| suite.run.lacks.is_some()) {
        true => Status::Environment,
        false => Status::of_goal(report.passes() || fails_softly),
    }
}

pub fn of_feature(outcome: &Outcome, is_dry_run: bool) -> Status {
    match outcome {
        Outcome::Blocked | Outcome::Refused => Status::GoalNotMet,
        Outcome::Recorded(session) if !is_dry_run => of_session(session),
        _ => Status::Done,
    }
}

fn of_session(session: &Session) -> Status {
    let Some(progress) = &session.feature else { return Status::GoalNotMet };
    match (session.state, progress.rollback_reason) {
        (SessionState::Applied, _) => {
            Status::of_goal(progress.findings.iter().all(|finding| finding.severity == Severity::Warning))
        }
        (SessionState::Undone, _) => Status::of_goal(progress.remains.is_empty()),
        (_, Some(RollbackReason::Interrupted)) => Status::Interrupted,
        (_, Some(RollbackReason::Environment)) => Status::Environment,
        _ => Status::GoalNotMet,
    }
}
