//! Tells a repair from a patch that only makes the failure go away.

mod additions;
mod renames;
mod settings;
mod snapshots;
mod source;
mod suite;
mod tokens;

use derive_more::Display;
use testcraft_domain::{FileChange, NewValue, Patch, Place, TestError};

use self::renames::Renames;
pub use self::snapshots::is_snapshot;
use crate::codebase::{File, Project};
use crate::expectations::updated_expectations;
use crate::{Codebase, RepairKind, compatibility_repair, known_repairs};

/// One way in which a patch makes the suite check less.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Weakening {
    #[display("{place} changes an expected value from {old} to {new}")]
    ExpectedValue { place: Place, old: String, new: String },
    /// Anything else. `what` completes a sentence about the patch, such as "deletes test_total".
    #[display("{place} {what}")]
    Other { place: Place, what: String },
}

/// Every way in which a patch weakens the suite. `code` is the project before it, and `errors` what it should repair.
pub fn weakenings(patch: &Patch, errors: &[&TestError], code: &Codebase) -> Vec<Weakening> {
    let mut patched = Codebase { history: Vec::new(), ..code.clone() };
    patched.apply(patch);
    let (before, after) = (Project::new(code), Project::new(&patched));
    let renames = Renames::new(errors, &after);
    let (updated, values) = updated_expectations(errors, &before).unzip();
    let judge = |change: &FileChange| {
        if is_snapshot(&change.path) {
            return snapshots::weakenings(change);
        }
        // A message's pattern, a mock's arguments and a doctest may change only to just what the code now does.
        if updated.as_ref().is_some_and(|repair| repair.patch.changes.contains(change)) {
            let here = values.iter().flatten().filter(|value| value.place.path == change.path).cloned();
            return here.map(|NewValue { place, old, new }| Weakening::ExpectedValue { place, old, new }).collect();
        }
        let file = |text: &Option<String>| File::new(&change.path, text.as_deref().unwrap_or_default(), code);
        let mut found = settings::weakenings(change, errors, &before);
        if change.path.name().ends_with(".py") {
            let (old, new) = (file(&change.before), file(&change.after));
            found.extend(match new.is_test_side {
                _ if new.tree.is_broken && !old.tree.is_broken => {
                    vec![other(&new, 1, "leaves a file that cannot be parsed")]
                }
                true => suite::weakenings(&old, &new, &renames),
                false => source::weakenings(&old, &new, errors, &before),
            });
        }
        found
    };
    let mut suspect: Vec<_> =
        patch.changes.iter().map(|change| (change, judge(change))).filter(|(_, found)| !found.is_empty()).collect();
    if !suspect.is_empty() {
        // Some rules, such as the one for tests that yield, change a test's shape but not its meaning. So a file is
        // sound, whoever proposed it, if it is exactly what the rules would write.
        let translations: Vec<FileChange> = known_repairs(errors, code)
            .into_iter()
            .filter(|repair| repair.kind == RepairKind::Deprecation)
            .chain(compatibility_repair(code))
            .flat_map(|repair| repair.patch.changes)
            .collect();
        suspect.retain(|(change, _)| !translations.contains(change));
    }
    let mut found: Vec<Weakening> = suspect.into_iter().flat_map(|(_, found)| found).collect();
    found.dedup();
    found
}

fn other(file: &File, line: u32, what: impl Into<String>) -> Weakening {
    Weakening::Other { place: Place { path: file.path.clone(), line }, what: what.into() }
}
