use testcraft::internal::{Blame, Fixed, OpenError, meets_target};
use testcraft_domain::{Assistance, Idle, ModuleOutcome, ModuleReport, Obstacle, Report, SessionState, UnfixedKind};

/// The exit statuses, on which scripts rely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Done = 0,
    GoalNotMet = 1,
    BadInput = 2,
    Environment = 3,
    Interrupted = 130,
}

impl Status {
    pub(crate) fn of_goal(is_met: bool) -> Self {
        if is_met { Self::Done } else { Self::GoalNotMet }
    }
}

/// A model or an agent that could not be had is the environment's fault, whatever was written without it.
pub(crate) fn of_assistance(assistance: Option<&Assistance>) -> Option<Status> {
    assistance?.trouble.as_ref().filter(|trouble| trouble.is_the_environments()).map(|_| Status::Environment)
}

/// A repair that is only pending leaves the tests failing.
pub(crate) fn of_fix(fixed: &Fixed) -> Status {
    let is_left = |kind: UnfixedKind| fixed.fix.unfixed.iter().any(|left| left.kind == kind);
    let is_handed_over = matches!(fixed.session, Some((_, SessionState::Applied | SessionState::Committed)));
    let is_all_cured = fixed.fix.unfixed.iter().all(|left| left.kind == UnfixedKind::NotReproduced);
    match of_assistance(fixed.assistance.as_ref()) {
        Some(status) => status,
        None if is_left(UnfixedKind::Environment) => Status::Environment,
        None => Status::of_goal(is_all_cured && (is_handed_over || fixed.fix.patch().is_empty())),
    }
}

pub(crate) fn of_error(error: &OpenError) -> (Status, Option<String>) {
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

/// Failed modules count against a run only if no module has tests to show.
pub(crate) fn of_report(report: &Report, target: Option<f64>) -> Status {
    if let Some(status) = of_assistance(report.assistance.as_ref()) {
        return status;
    }
    let has_tests = |module: &ModuleReport| {
        !matches!(module.outcome, ModuleOutcome::Failed(_) | ModuleOutcome::NothingToAdd(Idle::NoLogic))
    };
    let obstacles: Vec<&Obstacle> = report.modules.iter().filter_map(ModuleReport::obstacle).collect();
    if !obstacles.is_empty() && !report.modules.iter().any(has_tests) {
        return if obstacles
            .iter()
            .all(|obstacle| obstacle.is_the_sandboxs() || matches!(obstacle, Obstacle::NoToolchain(_)))
        {
            Status::Environment
        } else {
            Status::GoalNotMet
        };
    }
    Status::of_goal(target.is_none_or(|percent| meets_target(&report.modules, percent)))
}
