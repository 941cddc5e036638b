//! Divides one module's time between the search and the verification.

use std::time::{Duration, Instant};

use super::GenerateRun;

/// With a model or an agent, the engine gets `max(budget / 10, min(this, budget / 2))`.
const SHORTEST_SEARCH: Duration = Duration::from_secs(20);
/// Verification takes about this many starts of the runner, plus `VERIFYING_SHARE` of the budget.
const VERIFYING_STARTS: u32 = 7;
const VERIFYING_SHARE: f64 = 0.2;
/// The start that was measured compiled the project, so later ones are quicker. If not, the grace pays for them.
const MAX_VERIFYING_SHARE: f64 = 0.4;
/// On a busy machine, verification may run over by this share of the budget rather than lose all that was found.
const GRACE_SHARE: f64 = 0.5;
/// Verification may run over `--max-time` only by this share of it.
const OVERRUN_SHARE: f64 = 0.1;
/// The budget under `--executions`. Nothing may then depend on the clock, so it only guards against hangs.
const UNHURRIED: Duration = Duration::from_secs(1800);
/// A request or a query takes far longer than a plain call, so an application is searched for this many default budgets.
const SEARCH_OF_AN_APPLICATION: u32 = 2;

/// The engine's time for one module.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    started: Instant,
    /// What the engine gets if `--max-time` leaves room.
    wanted: Duration,
    /// What a trial's grace is a share of.
    share: Duration,
    adapts: bool,
    deadline: Option<Instant>,
    overrun: Duration,
    start_time: Duration,
    /// As `start_time`, with the migrations and whatever else an application does before its first request.
    application_start: Duration,
}

impl Schedule {
    pub(super) fn new(GenerateRun { request, llm, deadline, .. }: &GenerateRun, start_time: Duration) -> Self {
        let share = llm.map_or(request.budget, |_| (request.budget / 10).max(SHORTEST_SEARCH.min(request.budget / 2)));
        Self {
            started: Instant::now(),
            wanted: if request.executions.is_some() { UNHURRIED } else { share },
            share,
            adapts: request.is_default_budget && request.executions.is_none(),
            deadline: *deadline,
            overrun: request.max_time.unwrap_or_default().mul_f64(OVERRUN_SHARE),
            start_time,
            application_start: start_time,
        }
    }

    /// The schedule for a module that turns out to be part of an application, which took this long to start.
    pub(super) fn for_application(self, start: Duration) -> Self {
        let starts = start + self.start_time * VERIFYING_STARTS;
        let grown = |usual: Duration| (usual * SEARCH_OF_AN_APPLICATION + starts).div_f64(1.0 - VERIFYING_SHARE);
        let adapt = |usual: Duration| if self.adapts { grown(usual) } else { usual };
        let application_start = start.max(self.start_time);
        Self { wanted: adapt(self.wanted), share: adapt(self.share), application_start, ..self }
    }

    pub(super) fn budget(&self) -> Duration {
        self.end_after(self.wanted) - self.started
    }

    /// When this much of the module's time has passed, or the run must end.
    pub(super) fn end_after(&self, time: Duration) -> Instant {
        self.deadline.map_or(self.started + time, |end| end.clamp(self.started, self.started + time))
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.budget() < self.wanted
    }

    pub(super) fn is_too_short(&self) -> bool {
        self.budget() < self.wanted.min(self.start_time * (VERIFYING_STARTS + 2))
    }

    pub(super) fn search_end(&self) -> Instant {
        // Near the end of the run there is no grace to pay for an application's slow starts.
        let has_grace = self.verification_end() == self.started + self.budget() + self.grace();
        let start = if has_grace { self.start_time } else { self.application_start };
        let verifying = start * VERIFYING_STARTS + self.budget().mul_f64(VERIFYING_SHARE);
        self.started + self.budget() - verifying.min(self.budget().mul_f64(MAX_VERIFYING_SHARE))
    }

    pub(super) fn verification_end(&self) -> Instant {
        let end = self.started + self.budget() + self.grace();
        self.deadline.map_or(end, |deadline| end.min(deadline + self.overrun))
    }

    /// What a trial may take beyond its deadline.
    pub(super) fn grace(&self) -> Duration {
        self.budget().min(self.share).mul_f64(GRACE_SHARE).max(self.application_start * VERIFYING_STARTS * 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn schedule(seconds: u32, adapts: bool) -> Schedule {
        let (wanted, share) = (SECOND * seconds, SECOND * seconds);
        let (started, overrun, start_time, application_start) = (Instant::now(), Duration::ZERO, SECOND, SECOND);
        Schedule { started, wanted, share, adapts, deadline: None, overrun, start_time, application_start }
    }

    /// The seconds at which the search and the verification end.
    fn ends(schedule: Schedule) -> [f64; 2] {
        [schedule.search_end(), schedule.verification_end()].map(|end| (end - schedule.started).as_secs_f64().round())
    }

    #[test]
    fn only_the_default_budget_grows_for_an_application() {
        assert_eq!(ends(schedule(20, true)), [12.0, 34.0]);
        assert_eq!(ends(schedule(20, true).for_application(SECOND * 5)), [45.0, 135.0]);
        assert_eq!(ends(schedule(20, false).for_application(SECOND * 5)), [12.0, 90.0]);
    }

    #[test]
    fn an_application_is_verified_within_the_runs_time_limit() {
        let usual = schedule(20, true);
        let limited = Schedule { deadline: Some(usual.started + SECOND * 50), overrun: SECOND * 5, ..usual };
        let application = limited.for_application(SECOND * 2);
        assert_eq!(ends(application), [30.0, 55.0]);
        assert!(application.is_cut_short() && !limited.is_cut_short());
    }
}
