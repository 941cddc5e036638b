//! The text that `verify` prints: the problems, the worst first, and then a count.

use std::collections::BTreeMap;

use testcraft::internal::{Finding, TestFinding};
use testcraft_domain::count;

use crate::layout::by_cause;

const WIDTH: usize = 15;
const REDUNDANT: &str = "note: no mutant tells a redundant test from the others, though a real change may. Read it \
                         before you delete it.\n";
const UNMEASURED: &str = "hint: nothing is known against a test that was not measured in time; raise --budget, \
                          or pass --allow-redundant\n";

pub(crate) fn text(tests: &[TestFinding]) -> String {
    let mut counts = BTreeMap::<Finding, usize>::new();
    tests.iter().for_each(|test| *counts.entry(test.finding).or_default() += 1);
    let problems = tests.iter().filter(|test| test.finding != Finding::Accepted);
    let mut groups = by_cause(problems.map(|test| ((test.finding, reasons(test)), &test.id)));
    groups.sort_by_key(|((finding, _), _)| *finding);
    let mut text = String::new();
    for ((finding, reasons), ids) in &groups {
        text.extend(ids.iter().map(|id| format!("{finding:WIDTH$}{id}\n")));
        text += reasons;
    }
    let accepted = counts.remove(&Finding::Accepted).unwrap_or(0);
    let others = Vec::from_iter(counts.iter().map(|(finding, count)| format!("{count} {finding}")));
    let total = format!("{accepted} of {} accepted", count(tests.len(), "test"));
    if others.is_empty() {
        return format!("{total}.\n");
    }
    let hint = if tests.iter().any(|test| test.ran_out_of_time) { UNMEASURED } else { "" };
    let note = if counts.contains_key(&Finding::Redundant) { REDUNDANT } else { "" };
    format!("{text}\n{total}; {}.\n{note}{hint}", others.join(", "))
}

fn reasons(test: &TestFinding) -> String {
    test.rejections.iter().map(|rejection| format!("{:WIDTH$}{rejection}\n", "")).collect()
}
