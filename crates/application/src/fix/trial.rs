//! Runs the suite with a repair in place, and says whether that will do.

use std::time::Duration;

use testcraft_domain::{CodeChanges, Outcome, Patch, Phase, RepoPath, TestId};

use super::judge;
use super::mender::RepairSession;
use super::suite::{Snapshot, Suite, files_of};
use super::triage::Group;
use crate::patched::put;
use crate::test_files::tested_members;
use crate::{Condition, Error, PytestInvocation, RunRequest, Scratch};

/// Where the whole suite takes longer, a repair must first prove itself on its own tests.
const QUICK_SUITE: Duration = Duration::from_secs(3);

/// The run with the repair, or why it does not do.
pub(super) type Verdict = Result<Snapshot, String>;

struct Trial<'a, 'm, 'r> {
    mender: &'a RepairSession<'m, 'r>,
    group: &'a Group,
    changes: &'a CodeChanges,
    site: &'a PytestInvocation,
}

/// What is only a guess gets a copy of its own, so that nothing which an earlier run left can help it.
pub(super) fn try_repair(mender: &RepairSession, group: &Group, changes: &CodeChanges) -> Result<Verdict, Error> {
    let (suite, patch) = (&mender.suite, &changes.patch);
    let verdict = if changes.kind.needs_proof() {
        let (scratch, site) = suite.twin(&mender.session().patch().then(patch))?;
        let trial = Trial { mender, group, changes, site: &site };
        match trial.run()? {
            Ok(after) => trial.unsteadiness(&after)?.or(trial.tampering(&*scratch)?).map_or(Ok(after), Err),
            refusal => refusal,
        }
    } else {
        put(&*suite.scratch, patch)?;
        let verdict = Trial { mender, group, changes, site: &suite.site }.run();
        put(&*suite.scratch, &patch.inverse())?;
        verdict?
    };
    let harm = if verdict.is_ok() { harm_to_other_members(mender, patch)? } else { None };
    Ok(harm.map_or(verdict, Err))
}

/// Whether the group's own tests pass with the patch, whatever becomes of the others.
pub(super) fn cures(mender: &RepairSession, group: &Group, patch: &Patch) -> Result<bool, Error> {
    let (suite, tests) = (&mender.suite, group.tests());
    let request = match group.is_of_tests() {
        true => RunRequest {
            files: files_of(tests.clone()),
            only: Some(tests.iter().copied().cloned().collect()),
            ..RunRequest::default()
        },
        false => RunRequest::default(),
    };
    put(&*suite.scratch, patch)?;
    let run = suite.run(request);
    put(&*suite.scratch, &patch.inverse())?;
    run.map(|run| group.is_cleared_in(&run) && (!group.is_of_tests() || tests.iter().all(|id| run.passes(id))))
}

impl Trial<'_, '_, '_> {
    fn run_tests(&self, request: RunRequest) -> Result<Snapshot, Error> {
        self.mender.suite.run_at(self.site, request)
    }

    fn own_files(&self) -> Vec<RepoPath> {
        if self.group.first().phase == Phase::Startup { Vec::new() } else { files_of(self.group.tests()) }
    }

    fn standstill(&self, run: &Snapshot) -> Option<String> {
        judge::standstill(self.group, self.changes, &self.mender.code, [&self.mender.now, run])
    }

    fn lost(&self, after: &Snapshot) -> Vec<TestId> {
        judge::lost(&self.mender.now, after).into_iter().filter(|id| !self.mender.unsteady.has(id)).cloned().collect()
    }

    fn run(&self) -> Result<Verdict, Error> {
        let (before, files) = (&self.mender.now, self.own_files());
        if before.time > QUICK_SUITE
            && !files.is_empty()
            && let Some(reason) = self.standstill(&self.run_tests(RunRequest { files, ..RunRequest::default() })?)
        {
            return Ok(Err(reason));
        }
        let mut after = self.run_tests(RunRequest::default())?;
        let doubtful = self.lost(&after);
        // A test that fails now and then is not held against a rule. A guess may itself have made it so.
        if !doubtful.is_empty() && !self.changes.kind.needs_proof() && self.standstill(&after).is_none() {
            let only = Some(doubtful.clone());
            let again = self.run_tests(RunRequest { files: files_of(&doubtful), only, ..RunRequest::default() })?;
            if doubtful.iter().all(|id| again.passes(id)) {
                after = self.run_tests(RunRequest::default())?;
            }
        }
        let reason = (self.standstill(&after))
            .or_else(|| judge::vanished(before, &after, self.changes.kind))
            .or_else(|| self.lost(&after).first().map(|id| no_longer_passes(id, &after)))
            .or_else(|| self.stray(&after));
        Ok(reason.map_or(Ok(after), Err))
    }

    /// A change to a module that did not come from the copy has not been run.
    fn stray(&self, after: &Snapshot) -> Option<String> {
        let mut modules =
            self.changes.patch.changes.iter().filter_map(|change| self.mender.code.map.module(&change.path));
        let stray = modules.find(|module| after.strays.contains(&module.import))?;
        Some(format!("{} came from the repository, not from the scratch copy", stray.import))
    }

    /// Each test that is gained must pass under another hash seed too.
    fn unsteadiness(&self, after: &Snapshot) -> Result<Option<String>, Error> {
        let gained = judge::lost(after, &self.mender.now);
        if gained.is_empty() {
            return Ok(None);
        }
        let condition = Condition { hash_seed: 1, ..Condition::default() };
        let again =
            self.run_tests(RunRequest { files: files_of(gained.clone()), condition, ..RunRequest::default() })?;
        let failed = again.tests.iter().filter(|test| test.outcome == Outcome::Failed).map(|test| &test.id);
        let unsteady = failed.chain(gained.first().copied().filter(|_| again.passing().next().is_none()));
        let mut unsteady = unsteady.filter(|id| gained.contains(id) && !self.mender.unsteady.has(id));
        Ok(unsteady.next().map(|id| format!("{id} passes only now and then")))
    }

    /// Code that rewrites the tests as it runs could make any of them pass.
    fn tampering(&self, scratch: &dyn Scratch) -> Result<Option<String>, Error> {
        let code = &self.mender.code;
        let is_rewritten = |(path, text): &(RepoPath, Option<String>)| {
            let changed = self.changes.patch.changes.iter().find(|change| change.path == *path);
            let meant = changed.map_or(code.files.get(path), |change| change.after.as_ref());
            meant.is_some() && meant != text.as_ref() && code.is_test_side(path)
        };
        Ok(scratch
            .differences()?
            .into_iter()
            .find(is_rewritten)
            .map(|(path, _)| format!("{path} is rewritten while the tests run")))
    }
}

/// In a monorepo, the suites of the other members that own or import a changed file must lose nothing.
fn harm_to_other_members(mender: &RepairSession, patch: &Patch) -> Result<Option<String>, Error> {
    let (job, changed) = (mender.job, patch.paths());
    for member in
        tested_members(job.ports, job.survey).into_iter().filter(|member| **member != mender.suite.site.member)
    {
        let used = job.survey.with_dependencies(job.ports, &job.survey.sources_of(member));
        let has_run =
            mender.now.tests.iter().any(|test| !member.is_root() && test.id.is_within(&TestId(member.to_string())));
        if has_run || !used.iter().any(|module| changed.contains(&module.path)) {
            continue;
        }
        let (suite, before) = Suite::open(job, member, &mender.session().patch())?;
        put(&*suite.scratch, patch)?;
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
