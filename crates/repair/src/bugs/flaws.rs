//! Finds the dead code and the constant conditions that a patch brings into the source.

use testcraft_domain::Patch;

use crate::Codebase;
use crate::expectations::shown;
use crate::syntax::{Node, Tree};

const EXITS: [&str; 4] = ["return_statement", "raise_statement", "break_statement", "continue_statement"];

/// A sentence on the first flaw that the patch adds.
pub fn flaw_of(patch: &Patch, code: &Codebase) -> Option<String> {
    let sources =
        patch.changes.iter().filter(|change| change.path.name().ends_with(".py") && !code.is_test_side(&change.path));
    sources.into_iter().find_map(|change| {
        let [mut before, after] =
            [&change.before, &change.after].map(|text| flaws(&Tree::parse(text.as_deref().unwrap_or_default())));
        let mut is_old =
            |flaw: &String| before.iter().position(|old| old == flaw).map(|index| before.swap_remove(index)).is_some();
        after.into_iter().find(|flaw| !is_old(flaw))
    })
}

fn flaws(tree: &Tree) -> Vec<String> {
    let flaw = |node: Node| {
        if node.is_statement()
            && earlier_steps(node).last().is_some_and(|before| before.is_any(&EXITS))
            && !node.text().starts_with("yield")
        {
            return Some(format!("it makes `{}` dead code", shown(node.text())));
        }
        let is_loop = node.parent_of_kind("while_statement").is_some() && node.is_scalar();
        let is_constant = node.role() == "condition" && !is_loop && (is_constant(node) || is_decided(node));
        is_constant.then(|| format!("it makes the condition `{}` constant", shown(node.text())))
    };
    tree.root().walk().filter_map(flaw).collect()
}

fn earlier_steps(statement: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let block = statement.parent().filter(|parent| parent.is("block"));
    block.into_iter().flat_map(Node::children).take_while(move |step| *step != statement)
}

/// A condition without its negation, so that `x` and `not x` ask the same question.
fn question(condition: Node<'_>) -> String {
    let condition = condition.unwrapped();
    match (condition.field("argument").filter(|_| condition.is("not_operator")), condition.comparison()) {
        (Some(negated), _) => question(negated),
        (_, Some((left, operator, right))) => {
            let positive = operator.replace("is not", "is").replace("not in", "in").replace("!=", "==");
            format!("{} {positive} {}", left.text(), right.text())
        }
        _ => condition.text().to_owned(),
    }
}

fn is_constant(condition: Node) -> bool {
    let condition = condition.unwrapped();
    if let (true, Some(left), Some(right)) =
        (condition.is("boolean_operator"), condition.field("left"), condition.field("right"))
    {
        return is_constant(left) || is_constant(right) || question(left) == question(right);
    }
    match condition.comparison() {
        Some((left, operator, right)) => {
            left.is_literal() && right.is_literal()
                || left.text() == right.text() && operator != "!="
                || left.callee() == "len" && right.text() == "0" && matches!(operator, "<" | ">=")
        }
        None if condition.is("not_operator") => condition.field("argument").is_some_and(is_constant),
        None => condition.is_literal(),
    }
}

/// Whether the same question has just been answered: by an earlier branch, by a guard above, or by the `if` around it.
fn is_decided(condition: Node) -> bool {
    let Some(owner) = condition.parent().filter(|owner| owner.is_any(&["if_statement", "elif_clause"])) else {
        return false;
    };
    let is_same = |other: Node| other.field("condition").is_some_and(|asked| question(asked) == question(condition));
    if owner.is("elif_clause") {
        let branches = owner.parent().into_iter().flat_map(|whole| std::iter::once(whole).chain(whole.children()));
        return branches.take_while(|branch| *branch != owner).any(is_same);
    }
    let is_guard = |step: &Node| {
        step.is("if_statement")
            && step.field("alternative").is_none()
            && step.body().last().is_some_and(|last| last.is_any(&EXITS))
    };
    let steps = Vec::from_iter(earlier_steps(owner));
    let guards = Vec::from_iter(steps.iter().copied().rev().take_while(is_guard));
    let around =
        owner.parent().and_then(Node::parent).filter(|around| guards.len() == steps.len() && around.is("if_statement"));
    // A call may give another answer each time.
    condition.all("call").all(|call| matches!(call.callee(), "len" | "isinstance"))
        && guards.into_iter().chain(around).any(is_same)
}
