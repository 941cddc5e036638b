//! The reasons to refuse a repair, or to hold it for review, without running it.

use testcraft_application::Error;
use testcraft_application::pipeline::applier::submodule_of;
use testcraft_domain::{AttemptOutcome, FixAttempt, NewValue, Patch, RepairKind, RepoPath, TestId};
use testcraft_repair::{Codebase, Weakening, flaw_of, weakenings};

use super::session::RepairSession;
use super::triage::Group;
use super::{edited, intent, own_tests};

impl RepairSession<'_, '_> {
    /// Returns the reason to refuse a patch of `code`, if any. It also records the expected values that the patch
    /// changes, and renews the markers of testcraft's own files.
    pub(super) fn objection(
        &self,
        group: &Group,
        code: &Codebase,
        attempt: &mut FixAttempt,
    ) -> Result<Option<AttemptOutcome>, Error> {
        let (goal, patch) = (&self.fix().goal, &attempt.changes.patch);
        let refused = |reason: String| Ok(Some(AttemptOutcome::Refused(self.secrets.redact(&reason))));
        let secrets_in = |text: &Option<String>| self.secrets.count_in(text.as_deref().unwrap_or_default());
        if let Some(leak) = patch.changes.iter().find(|file| secrets_in(&file.after) > secrets_in(&file.before)) {
            let reason = format!("it would write a secret into {}", leak.path);
            attempt.changes.patch = Patch::default();
            return refused(reason);
        }
        let is_unasked = |folder: &RepoPath| !goal.tests.iter().any(|test| test.is_within(&TestId(folder.to_string())));
        let mut submodules = patch.changes.iter().filter_map(|file| submodule_of(self.job.ports.workspace, &file.path));
        if let Some(folder) = submodules.find(is_unasked) {
            return refused(format!("it would change the submodule {folder}, which was not named"));
        }
        // Tests that are recorded again have been through the gates of `generate`.
        let is_verified = attempt.proposer == own_tests::PROPOSER;
        for weakening in if is_verified { Vec::new() } else { weakenings(patch, &group.borrowed(), code) } {
            match weakening {
                Weakening::Other { .. } => return refused(weakening.to_string()),
                Weakening::ExpectedValue { place, old, new } => {
                    let [old, new] = [old, new].map(|value| self.secrets.redact(&value));
                    attempt.new_values.push(NewValue { place, old, new });
                }
            }
        }
        for path in patch.changes.iter().map(|change| &change.path) {
            if goal.side.is_some_and(|allowed| allowed != self.side_of(path)) {
                return refused(format!("it changes {path}, which --in rules out"));
            }
        }
        let so_far = self.code.patch_to(code).then(patch);
        match self.job.ports.workspace.check(&self.fix().patch().then(&so_far)) {
            Err(Error::Refused(refusal)) => return refused(refusal.to_string()),
            other => other?,
        }
        if attempt.changes.kind != RepairKind::Authored {
            own_tests::renew_markers(self.job.ports, &mut attempt.changes.patch);
        }
        Ok(None)
    }

    /// Returns the reason why a valid patch goes against the user's intent, if any. A person's edit is never refused
    /// here.
    pub(super) fn objection_to_intent(
        &mut self,
        group: &Group,
        attempt: &FixAttempt,
    ) -> Result<Option<AttemptOutcome>, Error> {
        let changes = &attempt.changes;
        let changes_a_value = changes.kind == RepairKind::NewBehavior || !attempt.new_values.is_empty();
        let mut reason = None;
        if attempt.proposer != edited::PROPOSER {
            if changes_a_value {
                reason = intent::objection_to_new_value(self, group)?;
            }
            if reason.is_none() && changes.kind.is_a_guess() && attempt.changes_source {
                reason = match flaw_of(&changes.patch, &self.code) {
                    None => intent::objection_to_guess(self, group, changes)?,
                    flaw => flaw,
                };
            }
        }
        let held = (changes_a_value && !self.fix().goal.accepts_new_behavior).then_some(AttemptOutcome::Held);
        Ok(reason.map(|reason| AttemptOutcome::Refused(self.secrets.redact(&reason))).or(held))
    }
}
