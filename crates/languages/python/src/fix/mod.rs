//! `fix`: finds why tests fail, and repairs each cause without weakening them.

mod authored;
mod batch;
mod behaviour;
mod blocks;
mod codebase;
mod codemods;
mod edited;
mod environment;
mod feedback;
mod goal;
mod intent;
mod judge;
mod leftovers;
mod objections;
mod own_tests;
mod pollution;
mod record;
mod rules;
mod search;
mod session;
mod suite;
mod survivors;
mod triage;
mod trial;
mod untested;
mod updates;
mod whole_run;

use std::time::{Duration, Instant};

use testcraft_application::{Error, Guidance, Head, ProjectIndex, Session, SessionState};
use testcraft_domain::{Assistance, Confinement, Environment, FixGoal, FixSession, Handover, RepoPath, SessionId};

pub(crate) use self::edited::judge_edit;
pub(crate) use self::feedback::FixFeedback;
pub use self::goal::tests_in_log;
use self::record::Record;
use self::session::RepairSession;
use self::suite::Suite;
use crate::prompt::Prompter;
use crate::source_cache::SourceCache;
use crate::{PythonPorts, subjects};

/// The limits of one run of `fix`.
pub struct FixRequest {
    pub guidance: Guidance,
    /// The time limit, counted from the end of the suite's first run.
    pub budget: Duration,
    pub jobs: usize,
    /// Each trial runs every test, and not only those that its repair can reach.
    pub is_full_suite: bool,
    pub is_dry_run: bool,
}

/// What `fix` repaired, and what became of the repairs.
#[derive(Default)]
pub struct Fixed {
    pub fix: FixSession,
    /// The stored session. It is `None` if nothing failed, or the run was dry.
    pub session: Option<(SessionId, SessionState)>,
    /// Set if the first repairs were written and the rest await approval. It holds the id of the written session and
    /// its number of attempts.
    pub written: Option<(SessionId, usize)>,
    /// How many tests pass with the repairs.
    pub passing: usize,
    /// The commit that the branch of repairs starts from, if one was asked for.
    pub head: Option<Head>,
    pub notes: Vec<String>,
    pub environments: Vec<Environment>,
    pub confinement: Confinement,
    pub assistance: Option<Assistance>,
    pub elapsed: Duration,
}

impl Fixed {
    /// Splits the attempts into those of the session `written` and those of `session`.
    pub fn parts(&self) -> (FixSession, FixSession) {
        self.fix.split_at(self.written.map_or(0, |(_, attempts)| attempts))
    }
}

pub fn fix(ports: &PythonPorts, goal: FixGoal, request: &FixRequest) -> Result<Fixed, Error> {
    work_on(ports, Record::new(ports, goal, request.is_dry_run), request)
}

/// Continues an unfinished session from the repairs that it had accepted.
pub fn resume(ports: &PythonPorts, session: Session, request: &FixRequest) -> Result<Fixed, Error> {
    let record = Record::reopen(ports, session, request.is_dry_run);
    ports.workspace.check(&record.fix.patch())?;
    work_on(ports, record, request)
}

fn work_on(ports: &PythonPorts, record: Record, request: &FixRequest) -> Result<Fixed, Error> {
    let started = Instant::now();
    let head = (record.fix.goal.handover == Handover::Branch).then(|| ports.versions.head()).transpose()?;
    let index = subjects::python_index(ports, "fix", &Vec::from_iter(record.fix.goal.tests.iter().map(goal::path_of)))?;
    let cache = SourceCache::new(ports, &index, &request.guidance.secrets);
    let llm = Prompter::new(&cache, &request.guidance)?;
    let mut record: Record<'_> = record;
    let mut fixed = Fixed { head, confinement: ports.confinement, ..Fixed::default() };
    for member in goal::members(ports, &record.fix.goal, &index) {
        let job = Job { ports, index: &index, request, llm: llm.as_ref() };
        job.repair(&member, &mut record, &mut fixed).map_err(|error| record.explain(error))?;
    }
    fixed.session = record.hand_over()?;
    let assistance = llm.as_ref().map(|llm| llm.assistance());
    Ok(Fixed { written: record.written, fix: record.fix, assistance, elapsed: started.elapsed(), ..fixed })
}

/// The inputs that stay the same for a whole session.
#[derive(Clone, Copy)]
struct Job<'a> {
    ports: &'a PythonPorts<'a>,
    index: &'a ProjectIndex,
    request: &'a FixRequest,
    llm: Option<&'a Prompter<'a>>,
}

impl<'a> Job<'a> {
    /// Repairs one project. The cheapest proposers go first, and run again after each repair, which may uncover new
    /// failures.
    fn repair(self, member: &RepoPath, record: &mut Record<'a>, fixed: &mut Fixed) -> Result<(), Error> {
        fixed.environments.push(self.ports.runner.interpreter(member)?);
        let (suite, first) = Suite::start(self, member, &record.fix)?;
        let asked = &record.fix.goal;
        fixed.notes.extend(suite.note.clone());
        fixed.notes.extend(goal::passed_over(self, asked, member, &first));
        if !first.errors.iter().any(|error| goal::wants(asked, error)) && !whole_run::may_fail(asked, &first) {
            record.fix.unfixed.extend(leftovers::not_reproduced(&record.fix, &first, member));
            fixed.passing += first.passing().count();
            return Ok(());
        }
        let mut session = RepairSession::new(self, suite, first, record)?;
        while rules::repair(&mut session)?
            || updates::repair(&mut session)?
            || session.unconfirmed_steps() == 0 && rules::fall_back(&mut session)?
            || search::repair(&mut session)?
            || authored::repair(&mut session)?
            || session.withdraw_unconfirmed()?
            || session.reconsider()
            || session.start_over_if_harmful()?
        {}
        untested::repair_and_mark(&mut session)?;
        let unfixed = leftovers::of(&mut session, member)?;
        fixed.passing += session.now.passing().count();
        fixed.notes.extend(session.notes());
        record.fix.unfixed.extend(unfixed);
        Ok(())
    }
}
