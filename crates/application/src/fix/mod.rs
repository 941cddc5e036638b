//! `fix`: finds why tests fail, and repairs each cause without weakening them.

mod authored;
mod behaviour;
mod blocks;
mod briefing;
mod codebase;
mod edited;
mod environment;
mod goal;
mod intent;
mod judge;
mod leftovers;
mod mender;
mod record;
mod rules;
mod search;
mod suite;
mod triage;
mod trial;
mod whole_run;

use std::time::{Duration, Instant};

use testcraft_domain::{Assistance, Confinement, Environment, FixGoal, FixSession, Handover, RepoPath, SessionId};

pub(crate) use self::briefing::FixFeedback;
pub(crate) use self::edited::judge_edit;
pub use self::goal::tests_in_log;
use self::mender::RepairSession;
use self::record::Record;
use self::suite::{Snapshot, Suite};
use crate::context::SourceCache;
use crate::counsel::LlmSession;
use crate::patched::Patched;
use crate::survey::ProjectIndex;
use crate::{Error, Guidance, Head, Ports, Session, SessionState};

pub struct FixRequest {
    pub guidance: Guidance,
    /// It starts once the suite has run for the first time.
    pub budget: Duration,
    pub jobs: usize,
    pub is_dry_run: bool,
}

pub struct Fixed {
    pub fix: FixSession,
    /// None if nothing was stored: nothing failed, or the run was dry.
    pub session: Option<(SessionId, SessionState)>,
    /// Where only the last repairs wait for a yes: the session that holds the others, and its number of attempts.
    pub written: Option<(SessionId, usize)>,
    /// How many tests pass with the repairs.
    pub passing: usize,
    /// What a branch was made from.
    pub head: Option<Head>,
    pub notes: Vec<String>,
    pub environments: Vec<Environment>,
    pub confinement: Confinement,
    pub assistance: Option<Assistance>,
    pub elapsed: Duration,
}

impl Fixed {
    /// The attempts of the session `written`, and those of `session`.
    pub fn parts(&self) -> (FixSession, FixSession) {
        self.fix.split_at(self.written.map_or(0, |(_, attempts)| attempts))
    }
}

pub fn fix(ports: &Ports, goal: FixGoal, request: &FixRequest) -> Result<Fixed, Error> {
    work_on(ports, Record::new(ports, goal, request.is_dry_run), request)
}

/// Goes on from the repairs that an unfinished session had accepted.
pub fn resume(ports: &Ports, session: Session, request: &FixRequest) -> Result<Fixed, Error> {
    let record = Record::reopen(ports, session, request.is_dry_run);
    ports.workspace.check(&record.fix.patch())?;
    work_on(ports, record, request)
}

fn work_on(ports: &Ports, record: Record, request: &FixRequest) -> Result<Fixed, Error> {
    let started = Instant::now();
    let head = (record.fix.goal.handover == Handover::Branch).then(|| ports.versions.head()).transpose()?;
    let survey = ProjectIndex::take(ports)?;
    survey.expect_python("fix", &Vec::from_iter(record.fix.goal.tests.iter().map(goal::path_of)))?;
    let library = SourceCache::new(ports, &survey, &request.guidance.secrets);
    let counsel = LlmSession::new(&library, &request.guidance)?;
    let mut record: Record<'_> = record;
    let mut fixed = Fixed {
        fix: FixSession::default(),
        session: None,
        written: None,
        passing: 0,
        head,
        notes: Vec::new(),
        environments: Vec::new(),
        confinement: ports.runner.confinement(),
        assistance: None,
        elapsed: Duration::ZERO,
    };
    for member in goal::members(ports, &record.fix.goal, &survey) {
        let job = Job { ports, survey: &survey, request, counsel: counsel.as_ref() };
        job.mend(&member, &mut record, &mut fixed).map_err(|error| record.explain(error))?;
    }
    fixed.session = record.hand_over()?;
    let assistance = counsel.as_ref().map(LlmSession::assistance);
    Ok(Fixed { written: record.written, fix: record.fix, assistance, elapsed: started.elapsed(), ..fixed })
}

/// What stays the same for a whole session.
#[derive(Clone, Copy)]
struct Job<'a> {
    ports: &'a Ports<'a>,
    survey: &'a ProjectIndex,
    request: &'a FixRequest,
    counsel: Option<&'a LlmSession<'a>>,
}

impl<'a> Job<'a> {
    /// The cheapest proposers go first, and again after any repair, which may have uncovered work for them.
    fn mend(self, member: &RepoPath, record: &mut Record<'a>, fixed: &mut Fixed) -> Result<(), Error> {
        fixed.environments.push(self.ports.runner.environment(member)?);
        let (suite, first) = Suite::start(self, member, &record.fix)?;
        fixed.notes.extend(suite.note.clone().into_iter().chain(goal::passed_over(
            self.ports,
            &record.fix.goal,
            self.survey,
            member,
            &first,
        )));
        let asked = &record.fix.goal;
        if !first.errors.iter().any(|error| goal::wants(asked, error)) && !whole_run::may_fail(asked, &first) {
            record.fix.unfixed.extend(leftovers::not_reproduced(&record.fix, &first, member));
            fixed.passing += first.passing().count();
            return Ok(());
        }
        let mut mender = self.mender(member, suite, first, record)?;
        while rules::repair(&mut mender)?
            || search::repair(&mut mender)?
            || authored::repair(&mut mender)?
            || mender.withdraw_unproven()?
            || mender.reconsider()
        {}
        let unfixed = leftovers::of(&mut mender, member)?;
        fixed.passing += mender.now.passing().count();
        fixed.notes.extend(mender.notes());
        record.fix.unfixed.extend(unfixed);
        Ok(())
    }

    fn mender<'r>(
        self,
        member: &RepoPath,
        suite: Suite<'a>,
        first: Snapshot,
        record: &'r mut Record<'a>,
    ) -> Result<RepairSession<'a, 'r>, Error> {
        let repaired = Patched::new(self.ports.workspace, record.fix.patch());
        let code = codebase::read(&Ports { workspace: &repaired, ..*self.ports }, self.survey, member, &first)?;
        RepairSession::new(self, suite, code, first, record)
    }
}
