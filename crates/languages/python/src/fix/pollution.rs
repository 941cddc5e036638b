//! Finds the earlier test that makes another fail.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use testcraft_application::Error;
use testcraft_domain::TestId;

use super::suite::{Snapshot, Suite, only};

/// Gives each victim the test after which it fails. One test often makes many fail, so each that is found is first
/// tried on the other victims.
pub(super) fn polluters(
    suite: &Suite,
    run: &Snapshot,
    mut victims: BTreeSet<TestId>,
    deadline: Instant,
) -> Result<BTreeMap<TestId, Option<TestId>>, Error> {
    let mut found = BTreeMap::new();
    while let Some(victim) = victims.pop_first() {
        let polluter = polluter(suite, run, &victim, deadline)?;
        if let Some(polluter) = polluter.as_ref().filter(|_| !victims.is_empty()) {
            let after = suite.run(only([polluter].into_iter().chain(&victims)))?;
            found.extend(victims.extract_if(.., |id| !after.passes(id)).map(|id| (id, Some(polluter.clone()))));
        }
        found.insert(victim, polluter);
    }
    Ok(found)
}

/// Returns the test after which `victim` fails, by bisection. There is none if it takes several, or if collecting
/// another file is enough.
fn polluter(suite: &Suite, run: &Snapshot, victim: &TestId, deadline: Instant) -> Result<Option<TestId>, Error> {
    let earlier = Vec::from_iter(run.tests.iter().map(|test| &test.id).take_while(|id| *id != victim));
    let fails_after =
        |tests: &[&TestId]| Ok::<_, Error>(!suite.run(only(tests.iter().copied().chain([victim])))?.passes(victim));
    let (mut suspects, mut is_shown) = (&earlier[..], false);
    while suspects.len() > 1 && Instant::now() < deadline {
        let (first, second) = suspects.split_at(suspects.len() / 2);
        is_shown = fails_after(second)?;
        suspects = if is_shown { second } else { first };
    }
    Ok(match suspects {
        [only] if is_shown || fails_after(suspects)? => Some((*only).clone()),
        _ => None,
    })
}
