//! Puts into words how a recorded test fares on other code.

use testcraft_domain::{ChangedResult, TestError};

use crate::claims::claim;
use crate::expectations::shown;
use crate::pattern;
use crate::syntax::{Node, Tree};

/// A longer input explains nothing at a glance.
const LONGEST_INPUT: usize = 200;

/// The input of the only test in `source`, with what it recorded as `before`, and what its failure shows as `after`.
pub fn result_of(source: &str, error: &TestError) -> Option<ChangedResult> {
    let (tree, details) = (Tree::parse(source), &error.details);
    let failing =
        tree.statement_at(details.frames.iter().find(|frame| frame.path.as_str() == error.id.path())?.line)?;
    let steps = failing.inside("function_definition")?.body();
    let step = *steps.iter().find(|step| step.holds(failing))?;
    let check = step.header().find_map(claim);
    let (subject, before) = match check.as_ref().map(|check| (check.relation.as_str(), &check.operands[..])) {
        Some((relation, [class, ..])) if relation.starts_with("raises") => (*step.body().last()?, class.text()),
        Some(("==" | "is", [subject, value])) => (*subject, value.text()),
        Some(("is None", [subject])) => (*subject, "None"),
        Some(("", [subject])) => (*subject, "True"),
        Some(("not", [subject])) => (*subject, "False"),
        Some(_) => return None,
        None => (step, "no error"),
    };
    let identity =
        pattern!(r"^assert (?:not )?(.+?)(?: is \w+)?$").captures(details.message.lines().next().unwrap_or_default());
    let after = match (details.name.as_str(), &details.compared) {
        ("AssertionError", Some((actual, _))) => actual,
        ("AssertionError", None) => identity?.get(1)?.as_str(),
        ("Failed", _) => "no error",
        (name, _) => name,
    };
    let is_set_up = |earlier: &&Node| earlier.end() <= step.start() && !earlier.is("assert_statement");
    let parts =
        steps.iter().filter(is_set_up).chain([&subject]).map(|part| part.text().split('\n').map(str::trim).collect());
    let input = Vec::<String>::from_iter(parts).join("; ");
    (input.len() <= LONGEST_INPUT && shown(before) != shown(after)).then(|| ChangedResult {
        input,
        before: shown(before),
        after: shown(after),
    })
}
