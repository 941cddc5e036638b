//! Recognises code that chooses between versions of Python or of a library, so that rules leave it alone.

use testcraft_domain::{Frame, RepoPath};

use crate::pattern;
use crate::python::{IMPORTS, words};
use crate::syntax::Node;

/// Imports that fail on every Python 3.
const PYTHON_2_MODULES: &str =
    "UserDict UserList UserString ConfigParser HTMLParser StringIO cStringIO urlparse urllib2 sets __builtin__";

/// Whether the node lies in a branch that may be there for another version, and no failure passed through it.
pub(crate) fn is_for_other_version(node: Node, path: &RepoPath, frames: &[&Frame]) -> bool {
    let fails_in = |part: Node| frames.iter().any(|frame| frame.path == *path && part.covers(frame.line));
    let is_other_version_in = |above: Node| match above.kind() {
        "try_statement" => {
            let attempt = above.body();
            let is_short = attempt.len() <= 3 || attempt.iter().all(|statement| statement.is_any(&IMPORTS));
            let is_attempted = attempt.iter().any(|statement| statement.holds(node));
            let first_import = attempt.iter().find(|statement| statement.is_any(&IMPORTS));
            let package = first_import.and_then(|import| import.all("identifier").next());
            let never_works = package.is_some_and(|package| words(PYTHON_2_MODULES).any(|old| old == package.text()));
            let is_needed = if is_attempted { fallback_definitions(above).any(fails_in) } else { never_works };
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
            pattern!(r"(?i)version_info|sys\.(hex)?version|py(thon)?_?([23]|ver)|hasattr\(|(?-i:VERSION\b)\S* *[<>]")
                .is_match(test.text())
                && holds_on_python_3(test) != Some(is_chosen)
        }
        _ => false,
    };
    let mut within_scope = node.ancestors().take_while(|above| !above.is("function_definition"));
    within_scope.any(is_other_version_in) && !fails_in(node.statement())
}

/// The functions and classes that a `try` defines where its imports fail.
pub(crate) fn fallback_definitions(attempt: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    fallbacks(attempt).flat_map(Node::body).filter(|statement| statement.kind().ends_with("_definition"))
}

fn fallbacks(attempt: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_for_absence = |name: &&str| matches!(*name, "ImportError" | "ModuleNotFoundError" | "AttributeError");
    attempt.children().filter(move |clause| clause.is("except_clause") && clause.caught().iter().any(is_for_absence))
}

/// The value of a simple check for Python 2 or 3, such as `six.PY2` or `sys.version_info >= (3, 5)`, if it is the same
/// on every interpreter that can run the suite.
fn holds_on_python_3(test: Node) -> Option<bool> {
    if test.is("not_operator") {
        return holds_on_python_3(test.field("argument")?).map(|holds| !holds);
    }
    let Some((_, operator, bound)) = test.comparison() else {
        return pattern!(r"(?i)py(?:thon)?_?([23])k?$").captures(test.last_name()).map(|flag| &flag[1] == "3");
    };
    let numbers = if bound.is("tuple") { bound.children().collect() } else { vec![bound.unwrapped()] };
    let numbers: Vec<u8> = numbers.iter().map(|number| number.text().parse().ok()).collect::<Option<_>>()?;
    let ([major @ (2 | 3)] | [major @ (2 | 3), 0..=8]) = numbers[..] else { return None };
    match (operator, major) {
        ("==", _) => Some(major == 3),
        ("<", _) | ("<=", 2) => Some(false),
        (">=", _) | (">", 2) => Some(true),
        _ => None,
    }
}
