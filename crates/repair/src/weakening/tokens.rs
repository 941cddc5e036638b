//! Turns a statement into tokens that are equal for all spellings of the same meaning.

use std::collections::BTreeSet;

use super::renames::Renames;
use crate::claims::{canonical, claim, is_value, written_values};
use crate::codebase::File;
use crate::deprecations::TABLE;
use crate::names::{Binding, resolve, resolve_call};
use crate::python::CLAUSES;
use crate::syntax::Node;

enum Token<'a> {
    Fixed(String),
    /// A variable with its attributes, and with its import resolved.
    Name(String),
    /// A keyword, or an attribute of something computed.
    Word(&'a str),
    /// What a patch replaces.
    Target(String),
    Expected(Node<'a>),
}

/// One version of a test file.
pub(super) struct TestFileVersion<'a> {
    pub file: &'a File,
    pub bindings: Vec<Binding<'a>>,
    /// Where the expected values start and end.
    expected: BTreeSet<(usize, usize)>,
    renames: &'a Renames<'a>,
    is_new: bool,
}

impl<'a> TestFileVersion<'a> {
    pub(super) fn new(file: &'a File, renames: &'a Renames<'a>, is_new: bool) -> Self {
        let values = |[first, second]: [Node<'a>; 2]| {
            Some(written_values(second)).filter(|values| !values.is_empty()).unwrap_or_else(|| written_values(first))
        };
        let equalities = file.nodes().filter_map(|node| claim(node)?.sides());
        let expected = equalities.flat_map(values).map(|value| (value.start(), value.end())).collect();
        Self { file, bindings: file.bindings(), expected, renames, is_new }
    }

    /// If the nodes mean the same but for their expected values, the values that differ. Blocks are left out.
    pub(super) fn compare(&self, old: Node<'a>, new_side: &Self, new: Node<'a>) -> Option<Vec<(Node<'a>, Node<'a>)>> {
        let (mut old_tokens, mut new_tokens, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        self.push(old, &mut old_tokens);
        new_side.push(new, &mut new_tokens);
        let renames = self.renames;
        let is_same = |pair: (&Token<'a>, &Token<'a>)| match pair {
            (Token::Fixed(a), Token::Fixed(b)) => a == b,
            (Token::Name(a), Token::Name(b)) => renames.same_name(a, b),
            (Token::Word(a), Token::Word(b)) => renames.same_word(a, b),
            (Token::Target(a), Token::Target(b)) => renames.same_target(a, b),
            (Token::Expected(a), Token::Expected(b)) => {
                changed.extend((canonical(*a) != canonical(*b)).then_some((*a, *b)));
                true
            }
            _ => false,
        };
        // A missing `await` may be added, but without one that was there the code never runs.
        let awaits = |node: Node| node.header().filter(|part| part.is("await")).count();
        (awaits(old) <= awaits(new)
            && old_tokens.len() == new_tokens.len()
            && old_tokens.iter().zip(&new_tokens).all(is_same))
        .then_some(changed)
    }

    fn push(&self, node: Node<'a>, tokens: &mut Vec<Token<'a>>) {
        let fixed = |text: &str| Token::Fixed(text.to_owned());
        if self.expected.contains(&(node.start(), node.end())) {
            return tokens.push(Token::Expected(node));
        }
        if let Some(mut claim) = claim(node) {
            if claim.sides().is_some_and(|[first, second]| is_value(first) && !is_value(second)) {
                claim.operands.swap(0, 1);
            }
            tokens.push(Token::Fixed(format!("assert {}", claim.relation)));
            // The message may change, unless it does something, as `pytest.skip()` would.
            let is_message = |call: &Node| {
                call.start() > node.start()
                    && claim.operands.iter().all(|operand| !operand.holds(*call) && !call.holds(*operand))
            };
            let callees = node.all("call").filter(is_message).map(Node::callee);
            tokens.extend(callees.filter(|name| !matches!(*name, "format" | "str" | "repr" | "join")).map(fixed));
            return claim.operands.into_iter().for_each(|operand| self.push(operand, tokens));
        }
        match node.kind() {
            kind if (kind == "block" || CLAUSES.contains(&kind)) && !tokens.is_empty() => {}
            "(" | ")" | "," | "async" | "await" if node.parts().next().is_none() => {}
            "parenthesized_expression" | "expression_statement" | "await" => {
                node.parts().for_each(|part| self.push(part, tokens))
            }
            "identifier" if node.is_variable() => tokens.push(Token::Name(resolve(node, &self.bindings))),
            "identifier" => tokens.push(Token::Word(node.text())),
            "attribute" if node.head().is_some() => tokens.push(Token::Name(resolve(node, &self.bindings))),
            "keyword_argument" if self.is_excused(node) => {}
            "call" if node.takes_a_target() && self.push_patch(node, tokens) => {}
            _ if node.is_scalar() => tokens.push(Token::Fixed(canonical(node))),
            _ if node.parts().next().is_none() || node.is("string_content") => tokens.push(fixed(node.text())),
            kind => {
                tokens.push(fixed(if kind == "expression_list" { "tuple" } else { kind }));
                node.parts().for_each(|part| self.push(part, tokens));
                tokens.push(fixed("end"));
            }
        }
    }

    /// An argument that a function now demands, or that a library has dropped.
    fn is_excused(&self, keyword: Node) -> bool {
        let callee = keyword.inside("call").map(|call| resolve_call(call, &self.bindings));
        let is_dropped = TABLE.parameters.iter().any(|rule| {
            rule.old.as_deref() == Some(keyword.name())
                && rule.new.is_none()
                && callee.as_ref().is_some_and(|callee| rule.of.contains(callee))
        });
        is_dropped || self.is_new && self.renames.is_required(keyword.name())
    }

    /// Gives `patch("a.b")` and `patch.object(a, "b")` one form.
    fn push_patch(&self, call: Node<'a>, tokens: &mut Vec<Token<'a>>) -> bool {
        let arguments = call.arguments();
        let (target, rest) = match &arguments[..] {
            [text, rest @ ..] if text.is("string") => (text.content().unwrap_or_default().to_owned(), rest),
            [object, name, rest @ ..] if name.is("string") => {
                (format!("{}.{}", resolve(*object, &self.bindings), name.content().unwrap_or_default()), rest)
            }
            _ => return false,
        };
        tokens.extend([Token::Fixed(call.callee().replace("object", "patch")), Token::Target(target)]);
        rest.iter().for_each(|argument| self.push(*argument, tokens));
        true
    }
}
