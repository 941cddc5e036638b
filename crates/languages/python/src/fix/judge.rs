//! The gates of a repair: the failure is gone, and no test is lost. Weakening is judged before anything runs.

use std::collections::BTreeMap;

use testcraft_domain::{CodeChanges, Ending, Frame, Outcome, Patch, RepairKind, TestError, TestId, TestResult};
use testcraft_repair::Codebase;

use super::suite::Snapshot;
use super::triage::{Group, signature_of};

/// A patch that raises one of these on a line that it added has broken the file, not uncovered another failure.
const BROKEN_CODE_ERRORS: [&str; 4] = ["SyntaxError", "IndentationError", "TabError", "NameError"];

/// Returns the reason why the run shows no progress on the group, or `None` if it shows some.
pub(super) fn no_progress(
    group: &Group,
    changes: &CodeChanges,
    code: &Codebase,
    [before, after]: [&Snapshot; 2],
) -> Option<String> {
    let (unchanged, patch) = (Patch::default(), &changes.patch);
    // Failures of one kind in one function differ only in the text of their line.
    let signature = |error: &TestError, patch: &Patch| {
        (
            signature_of(error),
            error.details.frames.last().and_then(|frame| line_at(frame, code, patch)).map(str::to_owned),
        )
    };
    let mut known: BTreeMap<String, Vec<Option<String>>> = BTreeMap::new();
    for (place, text) in group.errors.iter().map(|error| signature(error, &unchanged)) {
        known.entry(place).or_default().push(text);
    }
    let is_on_a_new_line = |error: &TestError| {
        let is_new = |frame: &Frame| {
            let before = code.files.get(&frame.path).map_or("", String::as_str);
            line_at(frame, code, patch).is_some_and(|line| !before.contains(line))
        };
        error.details.frames.last().is_some_and(is_new)
    };
    let is_broken_by_patch =
        |error: &&TestError| BROKEN_CODE_ERRORS.contains(&error.details.name.as_str()) && is_on_a_new_line(error);
    // A rewritten line that still fails counts as the same failure.
    let is_same = |error: &&TestError| {
        let (place, text) = signature(error, patch);
        known.get(&place).is_some_and(|texts| texts.contains(&text) || is_on_a_new_line(error))
    };
    let remaining: Vec<_> = after.errors.iter().filter(is_same).collect();
    let tests = group.tests();
    let still_failing = || after.errors.iter().find(|error| tests.contains(&error.id) || !error.is_of_one_test());
    match changes.kind {
        _ if remaining.len() >= group.errors.len().max(1) => remaining.first().copied(),
        // An edit found by search is convincing only if it fixes the whole group.
        RepairKind::Bug if !group.is_cleared_in(after) => still_failing(),
        // Almost any edit can make a file importable, so such an edit must also uncover no new failure.
        RepairKind::Bug if !group.is_of_tests() => after.errors.iter().find(|error| !before.has_failure_of(&error.id)),
        _ => after.errors.iter().find(is_broken_by_patch),
    }
    .map(|error| format!("{} still fails: {}", error.id, error.summary()))
}

/// Returns the tests that passed before and no longer do. Where parametrized ids vary between runs, it compares the
/// number of passing rows instead.
pub(super) fn lost<'a>(before: &'a Snapshot, after: &Snapshot) -> Vec<&'a TestId> {
    let [rows_before, rows_after] = [before, after].map(|run| counts(run.passing(), TestId::family));
    let [passed, passes] = [before, after].map(|run| counts(run.passing(), |id| &id.0));
    let present = counts(after.tests.iter(), |id| &id.0);
    let is_lost = |id: &&TestId| match present.contains_key(&*id.0) {
        true => passes.get(&*id.0) < passed.get(&*id.0),
        false => rows_after.get(id.family()) < rows_before.get(id.family()),
    };
    before.passing().map(|test| &test.id).filter(is_lost).collect()
}

/// Returns the tests that pass now and did not before, except those that the patch itself adds.
pub(super) fn gains(before: &Snapshot, after: &Snapshot, patch: &Patch) -> Vec<TestId> {
    let is_added = |id: &&TestId| {
        let definition = format!("def {}(", id.function().rsplit("::").next().unwrap_or_default());
        let count = |text: &Option<String>| text.as_deref().unwrap_or_default().matches(&definition).count();
        patch.changes.iter().any(|change| count(&change.after) > count(&change.before))
    };
    lost(after, before).into_iter().filter(|id| !is_added(id)).cloned().collect()
}

pub(super) fn is_in_scope(id: &TestId, scopes: &[TestId]) -> bool {
    scopes.iter().any(|scope| id.is_within(scope))
}

/// Describes a test that no longer runs, if there is one. A skip is allowed after a deprecation repair, since the test
/// may now reach a skip that it always had.
pub(super) fn vanished(before: &Snapshot, after: &Snapshot, kind: RepairKind) -> Option<String> {
    let counts_as_run = |test: &&TestResult| test.outcome != Outcome::Skipped || kind == RepairKind::Deprecation;
    let [ran, runs] = [before, after].map(|run| counts(run.tests.iter().filter(counts_as_run), TestId::family));
    let gone = ran.iter().find(|(test, count)| runs.get(*test) < Some(count));
    let unfinished = (before.ending == Ending::Finished && after.ending != Ending::Finished)
        .then(|| "the suite no longer finishes".to_owned());
    gone.map(|(test, _)| format!("{test} no longer runs")).or(unfinished)
}

fn counts<'a>(tests: impl Iterator<Item = &'a TestResult>, key: fn(&TestId) -> &str) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    tests.for_each(|test| *counts.entry(key(&test.id)).or_default() += 1);
    counts
}

fn line_at<'a>(frame: &Frame, code: &'a Codebase, patch: &'a Patch) -> Option<&'a str> {
    let changed = patch.changes.iter().find(|change| change.path == frame.path);
    let text = changed.map_or(code.files.get(&frame.path), |change| change.after.as_ref())?;
    text.lines().nth((frame.line as usize).checked_sub(1)?).map(str::trim)
}

#[cfg(test)]
mod tests {
    use testcraft_domain::TestRun;

    use super::*;

    fn run(results: &[(&str, Outcome)]) -> Snapshot {
        let result = |(name, outcome): &(&str, Outcome)| {
            let id = TestId(format!("t.py::{name}"));
            let (error, violation, leftover) = (None, None, None);
            TestResult { variant: id.clone(), id, row: 0, outcome: *outcome, error, seconds: 0.0, violation, leftover }
        };
        Snapshot {
            run: TestRun { tests: results.iter().map(result).collect(), ..TestRun::default() },
            ..Snapshot::default()
        }
    }

    #[test]
    fn a_row_that_is_gained_does_not_make_up_for_one_that_is_lost() {
        let before = run(&[("a[1]", Outcome::Passed), ("a[2]", Outcome::Failed)]);
        let after = run(&[("a[1]", Outcome::Failed), ("a[2]", Outcome::Passed)]);
        assert_eq!(lost(&before, &after), [&before.tests[0].id]);
    }

    #[test]
    fn a_row_whose_id_varies_is_lost_only_if_its_table_shrinks() {
        let before = run(&[("a[12:00]", Outcome::Passed)]);
        assert!(lost(&before, &run(&[("a[12:01]", Outcome::Passed)])).is_empty());
        assert_eq!(lost(&before, &run(&[])).len(), 1);
    }

    #[test]
    fn a_failing_test_may_not_turn_into_a_skip_or_go() {
        let (before, skipped) = (run(&[("a", Outcome::Failed)]), run(&[("a", Outcome::Skipped)]));
        assert_eq!(vanished(&before, &skipped, RepairKind::Authored).unwrap(), "t.py::a no longer runs");
        assert_eq!(vanished(&before, &skipped, RepairKind::Deprecation), None);
        assert!(vanished(&before, &run(&[]), RepairKind::Deprecation).is_some());
    }
}
