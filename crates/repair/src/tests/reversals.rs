//! Patches that would undo a recent change.

use testcraft_domain::{FileChange, Patch, Place};

use super::{path, project};
use crate::{Codebase, Revision, Suspect, reversal_in, reversals};

const RULES: &str = "shop/rules.py";
const NOW: &str = "def may(role, amount):\n    \"\"\"Managers only.\"\"\"\n    if amount < 0:\n        return False\n    return role and amount\n";
const OPERATOR: (&str, &str) = ("    return role or amount", "    return role and amount");
const GUARD: (&str, &str) = ("", "    if amount < 0:\n        return False");

fn change((before, after): (&str, &str)) -> FileChange {
    FileChange { path: path(RULES), before: Some(before.into()), after: Some(after.into()) }
}

fn changed(commit: Option<&str>, hunks: &[(&str, &str)]) -> Codebase {
    let changes = hunks.iter().copied().map(change).collect();
    let history = vec![Revision { commit: commit.map(str::to_owned), changes, ..Revision::default() }];
    Codebase { history, ..project(&[(RULES, NOW)]) }
}

fn undoes(code: &Codebase, old: &str, new: &str) -> bool {
    reversal_in(&Patch { changes: vec![change((NOW, &NOW.replace(old, new)))] }, code).is_some()
}

#[test]
fn a_line_that_comes_back_and_a_block_that_goes_undo_a_commit() {
    let code = changed(Some("1a"), &[OPERATOR, GUARD, ("    amount = abs(amount)", "")]);
    assert!(undoes(&code, " and ", " or "));
    assert!(undoes(&code, GUARD.1, ""));
    assert!(undoes(&code, "    if", "    amount = abs(amount)\n    if"));
    assert!(!undoes(&code, "< 0", "<= 0"));
}

#[test]
fn uncommitted_work_is_meant_only_if_its_words_changed_with_it() {
    assert!(!undoes(&changed(None, &[OPERATOR]), " and ", " or "));
    let words = ("    \"\"\"Anyone.\"\"\"", "    \"\"\"Managers only.\"\"\"");
    assert!(undoes(&changed(None, &[words, OPERATOR]), " and ", " or "));
}

#[test]
fn the_lines_that_the_tests_ran_are_taken_back_first_and_then_the_whole_commit() {
    let code = changed(Some("1a"), &[GUARD, OPERATOR]);
    let undone = |line: u32| {
        let found =
            reversals(&[Suspect { place: Place { path: path(RULES), line }, score: 1.0, is_tested: true }], &code);
        found.first().and_then(|reversal| reversal.patch.changes[0].after.clone())
    };
    assert_eq!(undone(5), Some(NOW.replace(" and ", " or ")));
    assert_eq!(undone(3), Some(NOW.replace(&format!("{}\n", GUARD.1), "")));
    assert_eq!(undone(1), undone(3).map(|text| text.replace(" and ", " or ")));
}

#[test]
fn a_commit_that_only_deleted_is_taken_back_with_those_after_it() {
    let commit = |name: &str, hunk, span| Revision {
        commit: Some(name.to_owned()),
        changes: vec![change(hunk)],
        spans: vec![span],
        ..Revision::default()
    };
    let clerks = "    if role == 'clerk':\n        return True";
    let history = vec![commit("later", OPERATOR, 4..5), commit("deletes", (clerks, ""), 2..2)];
    let code = Codebase { history, ..project(&[(RULES, NOW)]) };
    let found =
        reversals(&[Suspect { place: Place { path: path(RULES), line: 3 }, score: 1.0, is_tested: true }], &code)
            .pop()
            .unwrap();
    let before = NOW.replace(" and ", " or ").replace("    if amount", &format!("{clerks}\n    if amount"));
    assert_eq!((found.commit.as_deref(), &found.patch.changes[0].after), (Some("deletes"), &Some(before)));
}
