//! Runs the suite with a repair in place, and decides whether the repair is acceptable.

use std::time::Duration;

use testcraft_application::{Condition, Error, ProjectCopy, RunRequest, Scratch, put_patch};
use testcraft_domain::{CodeChanges, Outcome, Patch, Phase, RepoPath, TestId};
use testcraft_parser::project::tested_members;

use super::judge;
use super::session::RepairSession;
use super::suite::{Snapshot, Suite, only};
use super::triage::Group;
use crate::{impact, subjects};

/// If the suite takes longer than this, a repair is first tried on the files of its own tests.
const QUICK_SUITE: Duration = Duration::from_secs(3);

/// The run with the repair, or the reason why the repair is rejected.
pub(super) type Verdict = Result<Snapshot, String>;

struct Trial<'a, 'm, 'r> {
    session: &'a RepairSession<'m, 'r>,
    group: &'a Group,
    changes: &'a CodeChanges,
    copy: &'a ProjectCopy,
}

/// Tries a repair. A guess runs in a fresh copy, so that files left by an earlier run cannot help it pass.
pub(super) fn try_repair(session: &RepairSession, group: &Group, changes: &CodeChanges) -> Result<Verdict, Error> {
    let (suite, patch) = (&session.suite, &changes.patch);
    let verdict = if changes.kind.needs_passing_test() {
        let copy = suite.fresh_copy(&session.fix().patch().then(patch))?;
        let trial = Trial { session, group, changes, copy: &copy };
        match trial.run()? {
            Ok(after) => trial.flakiness(&after)?.or(trial.tampering(&*copy.scratch)?).map_or(Ok(after), Err),
            refusal => refusal,
        }
    } else {
        put_patch(&*suite.copy.scratch, patch)?;
        let verdict = Trial { session, group, changes, copy: &suite.copy }.run();
        put_patch(&*suite.copy.scratch, &patch.inverse())?;
        verdict?
    };
    let harm = if verdict.is_ok() { harm_to_other_members(session, patch)? } else { None };
    Ok(harm.map_or(verdict, Err))
}

/// Whether the group's tests pass with the patch. Other tests are not checked.
pub(super) fn fixes_group(session: &RepairSession, group: &Group, patch: &Patch) -> Result<bool, Error> {
    let (suite, tests) = (&session.suite, group.tests());
    let can_run_apart = group.is_of_tests() && !session.unstable.pollutes(group);
    let request = if can_run_apart { only(tests.iter().copied()) } else { RunRequest::default() };
    put_patch(&*suite.copy.scratch, patch)?;
    let run = suite.run(request);
    put_patch(&*suite.copy.scratch, &patch.inverse())?;
    run.map(|run| group.is_cleared_in(&run) && (!group.is_of_tests() || tests.iter().all(|id| run.passes(id))))
}

impl Trial<'_, '_, '_> {
    fn run_tests(&self, request: RunRequest) -> Result<Snapshot, Error> {
        self.session.suite.run_at(self.copy, request)
    }

    /// Collects the whole suite, and runs what the repair can reach. A quick suite is not worth choosing from.
    fn run_affected(&self) -> Result<Snapshot, Error> {
        let RepairSession { job, now, runs_everything, .. } = self.session;
        if *runs_everything || now.time <= QUICK_SUITE {
            return self.run_tests(RunRequest::default());
        }
        let patches = [&self.session.fix().patch(), &self.changes.patch];
        let is_unaffected = impact::unaffected(job.ports, job.index, &self.copy.member, patches)?;
        let sound = now.tests.iter().map(|test| &test.id).filter(|id| !now.has_failure_of(id));
        let deselected = sound.filter(|id| is_unaffected(id)).cloned().collect();
        Ok(self.run_tests(RunRequest { deselected, ..RunRequest::default() })?.completed_by(now))
    }

    fn no_progress(&self, run: &Snapshot) -> Option<String> {
        judge::no_progress(self.group, self.changes, &self.session.code, [&self.session.now, run])
    }

    fn lost(&self, after: &Snapshot) -> Vec<TestId> {
        judge::lost(&self.session.now, after)
            .into_iter()
            .filter(|id| !self.session.unstable.is_flaky(id))
            .cloned()
            .collect()
    }

    fn run(&self) -> Result<Verdict, Error> {
        let (before, files) = (&self.session.now, TestId::files_of(self.group.tests()));
        if before.time > QUICK_SUITE
            && self.group.errors.iter().all(|error| error.phase != Phase::Startup)
            && !files.is_empty()
            && let Some(reason) = self.no_progress(&self.run_tests(RunRequest { files, ..RunRequest::default() })?)
        {
            return Ok(Err(reason));
        }
        let mut after = self.run_affected()?;
        let doubtful = self.lost(&after);
        // Rerun newly failing tests, so that a flaky one does not reject a rule. A guess gets no rerun, since it may
        // have caused the flakiness.
        if !doubtful.is_empty() && !self.changes.kind.needs_passing_test() && self.no_progress(&after).is_none() {
            let again = self.run_tests(only(&doubtful))?;
            if doubtful.iter().all(|id| again.passes(id)) {
                after = self.run_affected()?;
            }
        }
        let reason = (self.no_progress(&after))
            .or_else(|| judge::vanished(before, &after, self.changes.kind))
            .or_else(|| self.lost(&after).first().map(|id| no_longer_passes(id, &after)))
            .or_else(|| self.stray(&after));
        Ok(reason.map_or(Ok(after), Err))
    }

    /// Reports a changed module that was imported from outside the copy, which means that the change was never run.
    fn stray(&self, after: &Snapshot) -> Option<String> {
        let mut modules =
            self.changes.patch.changes.iter().filter_map(|change| self.session.code.map.module(&change.path));
        let stray = modules.find(|module| after.strays.contains(&module.import))?;
        Some(format!("{} came from the repository, not from the scratch copy", stray.import))
    }

    /// Reports a newly passing test that fails under another hash seed.
    fn flakiness(&self, after: &Snapshot) -> Result<Option<String>, Error> {
        let gained = judge::lost(after, &self.session.now);
        if gained.is_empty() {
            return Ok(None);
        }
        let condition = Condition { hash_seed: 1, ..Condition::default() };
        let again =
            self.run_tests(RunRequest { files: TestId::files_of(gained.clone()), condition, ..RunRequest::default() })?;
        let failed = again.tests.iter().filter(|test| test.outcome == Outcome::Failed).map(|test| &test.id);
        let unstable = failed.chain(gained.first().copied().filter(|_| again.passing().next().is_none()));
        let mut unstable = unstable.filter(|id| gained.contains(id) && !self.session.unstable.is_flaky(id));
        Ok(unstable.next().map(|id| format!("{id} passes only now and then")))
    }

    /// Reports a test file that was rewritten during the run, since that could make any test pass.
    fn tampering(&self, scratch: &dyn Scratch) -> Result<Option<String>, Error> {
        let code = &self.session.code;
        let is_rewritten = |(path, text): &(RepoPath, Option<String>)| {
            let changed = self.changes.patch.changes.iter().find(|change| change.path == *path);
            let meant = changed.map_or(code.files.get(path), |change| change.after.as_ref());
            meant.is_some() && meant != text.as_ref() && code.is_test_side(path)
        };
        let rewritten = scratch.differences()?.into_iter().find(is_rewritten);
        Ok(rewritten.map(|(path, _)| format!("{path} is rewritten while the tests run")))
    }
}

/// Reports a test that the patch breaks in another member of a monorepo that owns or imports a changed file.
fn harm_to_other_members(session: &RepairSession, patch: &Patch) -> Result<Option<String>, Error> {
    let (job, changed) = (session.job, patch.paths());
    let members = tested_members(job.ports, job.index);
    for member in members.into_iter().filter(|member| **member != session.suite.copy.member) {
        let used = subjects::with_dependencies(job.index, job.ports, &subjects::sources_of(job.index, member));
        let has_run =
            session.now.tests.iter().any(|test| !member.is_root() && test.id.is_within(&TestId(member.to_string())));
        if has_run || !used.iter().any(|module| changed.contains(&module.path)) {
            continue;
        }
        let (suite, before) = Suite::open(job, member, &session.fix().patch())?;
        put_patch(&*suite.copy.scratch, patch)?;
        let after = suite.run(RunRequest::default())?;
        if let Some(id) = judge::lost(&before, &after).first() {
            return Ok(Some(no_longer_passes(id, &after)));
        }
    }
    Ok(None)
}

fn no_longer_passes(id: &TestId, run: &Snapshot) -> String {
    let error = run.errors.iter().find(|error| error.id == *id).map(|error| format!(": {}", error.summary()));
    format!("{id} no longer passes{}", error.unwrap_or_default())
}
