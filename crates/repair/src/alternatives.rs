//! Code that chooses between versions of Python or of a library.

use testcraft_domain::{Frame, RepoPath};

use crate::pattern;
use crate::python::{IMPORTS, words};
use crate::syntax::Node;

/// Imports that fail on every Python 3.
const ONLY_IN_2: &str =
    "UserDict UserList UserString ConfigParser HTMLParser StringIO cStringIO urlparse urllib2 sets __builtin__";

/// Whether code is an alternative that may be there for another version, and that no failure passed through.
pub(crate) fn is_spare(node: Node, path: &RepoPath, frames: &[&Frame]) -> bool {
    let fails_in = |part: Node| frames.iter().any(|frame| frame.path == *path && part.covers(frame.line));
    let is_spare_in = |above: Node| match above.kind() {
        "try_statement" => {
            let attempt = above.body();
            let is_short = attempt.len() <= 3 || attempt.iter().all(|statement| statement.is_any(&IMPORTS));
            let is_attempted = attempt.iter().any(|statement| statement.holds(node));
            let never_works = attempt
                .iter()
                .filter(|statement| statement.is_any(&IMPORTS))
                .flat_map(|import| words(import.text()))
                .nth(1)
                .is_some_and(|module| words(ONLY_IN_2).any(|old| old == module));
            let is_needed = if is_attempted { stand_ins(above).any(fails_in) } else { never_works };
            is_short && !is_needed && fallbacks(above).next().is_some()
        }
        "if_statement" | "conditional_expression" => {
            let Some(test) =
                above.field("condition").or_else(|| above.children().nth(1)).filter(|test| !test.holds(node))
            else {
                return false;
            };
            let is_chosen =
                above.field("consequence").or_else(|| above.children().next()).is_some_and(|branch| branch.holds(node));
            pattern!(r"(?i)version_info|sys\.(hex)?version|py(thon)?_?([23]|ver)|hasattr\(").is_match(test.text())
                && holds_today(test.text()) != Some(is_chosen)
        }
        _ => false,
    };
    let mut within_scope = node.ancestors().take_while(|above| !above.is("function_definition"));
    within_scope.any(is_spare_in) && !fails_in(node.statement())
}

/// The functions and classes that a `try` defines where its imports fail.
pub(crate) fn stand_ins(attempt: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    fallbacks(attempt).flat_map(Node::body).filter(|statement| statement.kind().ends_with("_definition"))
}

fn fallbacks(attempt: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_for_absence = |name: &&str| matches!(*name, "ImportError" | "ModuleNotFoundError" | "AttributeError");
    attempt.children().filter(move |clause| clause.is("except_clause") && clause.caught().iter().any(is_for_absence))
}

/// The value of a plain test for Python 2 or 3 on any interpreter that can run the suite.
fn holds_today(test: &str) -> Option<bool> {
    if let Some(negated) = test.strip_prefix("not ") {
        return holds_today(negated.trim_start_matches("not "))
            .filter(|_| !negated.starts_with("not "))
            .map(|holds| !holds);
    }
    let found = pattern!(r"(?i)^[\w.]*py(?:thon)?_?([23])k?$|^[\w.\[\]:]+ ?(==|[<>]=?) ?\(?([23])(?:, ?[0-8]?)?\)?$")
        .captures(test)?;
    let part = |index: usize| found.get(index).map_or("", |part| part.as_str());
    match (part(1), part(2), part(3)) {
        (major @ ("2" | "3"), ..) | (_, "==", major) => Some(major == "3"),
        (_, "<", _) | (_, "<=", "2") => Some(false),
        (_, ">=", _) | (_, ">", "2") => Some(true),
        _ => None,
    }
}
