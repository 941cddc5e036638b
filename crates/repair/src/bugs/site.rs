//! What is known at a suspected statement, and the edits offered for it so far.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use testcraft_domain::TestError;

use super::EditKind;
use crate::claims::{Claim, claim};
use crate::codebase::{File, Project};
use crate::pattern;
use crate::splice::Splice;
use crate::symptom::all_details;
use crate::syntax::Node;

/// What the failures suggest about the repair.
#[derive(Default)]
pub(super) struct FailureHints {
    /// The classes of the exceptions that were raised.
    pub raised: Vec<String>,
    /// The classes of the exceptions that the failing tests expect.
    pub expected_exceptions: Vec<String>,
    /// The sides of failed comparisons.
    pub values: Vec<String>,
    pub mentions_none: bool,
    pub is_off_by_one: bool,
    pub differs_in_case: bool,
    pub differs_in_space: bool,
    pub differs_in_order: bool,
}

impl FailureHints {
    pub(super) fn new(errors: &[&TestError], project: &Project) -> Self {
        let mut hints = Self::default();
        for details in all_details(errors) {
            hints.raised.push(details.name.clone());
            hints.mentions_none |= details.message.contains("None");
            let unraised =
                pattern!(r"DID NOT RAISE (?:<class ')?(?:[\w.]+\.)?(\w+)|^(\w+) not raised").captures(&details.message);
            hints
                .expected_exceptions
                .extend(unraised.and_then(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned())));
            for statement in details.frames.iter().filter_map(|frame| project.test_statement(frame)) {
                let around =
                    std::iter::once(statement).chain(statement.inside("with_statement")).flat_map(Node::header);
                around.filter_map(claim).for_each(|claim| hints.note_claim(&claim));
            }
            if let Some((left, right)) = &details.compared {
                let sorted = |text: &str| {
                    let mut bytes = text.as_bytes().to_vec();
                    bytes.sort_unstable();
                    bytes
                };
                hints.is_off_by_one |=
                    left.parse::<i64>().ok().zip(right.parse().ok()).is_some_and(|(a, b)| a.abs_diff(b) == 1);
                hints.differs_in_case |= left.to_lowercase() == right.to_lowercase();
                hints.differs_in_space |=
                    left.replace("\\n", "").replace(' ', "") == right.replace("\\n", "").replace(' ', "");
                hints.differs_in_order |= sorted(left) == sorted(right);
                hints.values.extend([left, right].map(|side| side.replace('\'', "\"")));
            }
        }
        hints.expected_exceptions.sort();
        hints.expected_exceptions.dedup();
        hints
    }

    fn note_claim(&mut self, Claim { relation, operands }: &Claim) {
        let class = operands.first().filter(|_| relation.starts_with("raises")).map(|class| class.last_name());
        self.expected_exceptions.extend(class.filter(|name| !name.is_empty()).map(str::to_owned));
        let literals = operands.iter().filter(|side| side.is_literal());
        self.values.extend(literals.map(|side| side.text().replace('\'', "\"")));
        match relation.as_str() {
            "is None" => self.values.push("None".into()),
            "not" => self.values.push("False".into()),
            "" => self.values.push("True".into()),
            _ => {}
        }
    }

    pub(super) fn saw(&self, classes: &[&str]) -> bool {
        self.raised.iter().any(|raised| classes.contains(&raised.as_str()))
    }
}

/// Triples the likelihood of an edit that a hint supports.
pub(super) fn favoured(prior: f64, is_hinted: bool) -> f64 {
    if is_hinted { prior * 3.0 } else { prior }
}

/// A suspected statement, and the edits that have been offered for it.
pub(super) struct EditSite<'a> {
    pub file: &'a File,
    pub project: &'a Project<'a>,
    pub hints: &'a FailureHints,
    pub statement: Node<'a>,
    /// The function, class or module that holds the statement.
    pub scope: Node<'a>,
    /// The variables and `self` attributes that have a value here, the most recently mentioned first.
    pub variables: Vec<&'a str>,
    pub offers: Vec<Offer>,
    /// The kind of the edits that are being offered.
    kind: EditKind,
}

/// An edit of a suspected statement.
pub(super) struct Offer {
    /// Its likelihood relative to the others, which is about 1 for the commonest mistakes.
    pub prior: f64,
    pub splice: Splice,
    pub kind: EditKind,
}

impl<'a> EditSite<'a> {
    pub(super) fn new(file: &'a File, statement: Node<'a>, hints: &'a FailureHints, project: &'a Project<'a>) -> Self {
        let scope = statement.scope();
        let mut distances = BTreeMap::<&str, usize>::new();
        let is_bound_here = |node: &Node| {
            node.is_target()
                && (node.end() <= statement.start() || statement.holds(*node) && node.inside("for_in_clause").is_some())
        };
        let locals = scope.in_scope("identifier").filter(is_bound_here).chain(scope.parameters());
        let fields =
            scope.in_scope("attribute").filter(|node| node.field_text("object") == "self" && node.called().is_none());
        distances.extend(locals.chain(fields).map(|node| (node.text(), usize::MAX)));
        for node in scope.walk().filter(|node| node.is_any(&["identifier", "attribute"])) {
            distances
                .entry(node.text())
                .and_modify(|known| *known = (*known).min(node.start().abs_diff(statement.start())));
        }
        let mut variables: Vec<&str> =
            distances.keys().copied().filter(|name| !matches!(*name, "self" | "cls" | "_")).collect();
        variables.sort_by_key(|name| distances[name]);
        variables.truncate(12);
        Self { file, project, hints, statement, scope, variables, offers: Vec::new(), kind: EditKind::Usual }
    }

    pub(super) fn is_in_a_loop(&self) -> bool {
        let mut within_scope = self.statement.ancestors().take_while(|above| *above != self.scope);
        within_scope.any(|above| above.is_any(&["for_statement", "while_statement"]))
    }

    pub(super) fn offer(&mut self, prior: f64, splice: Splice) {
        self.offers.push(Offer { prior, splice, kind: self.kind.clone() });
    }

    /// Gives this kind to the edits that `offer` makes.
    pub(super) fn of_kind(&mut self, kind: EditKind, offer: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.kind, kind);
        offer(self);
        self.kind = outer;
    }

    pub(super) fn removing(&mut self, offer: impl FnOnce(&mut Self)) {
        self.of_kind(EditKind::Removal, offer);
    }

    pub(super) fn substituting(&mut self, offer: impl FnOnce(&mut Self)) {
        self.of_kind(EditKind::Substitution, offer);
    }

    pub(super) fn splice(&mut self, prior: f64, range: Range<usize>, text: impl Into<String>) {
        self.offer(prior, Splice::new(range, text));
    }

    pub(super) fn replace(&mut self, prior: f64, node: Node, text: impl Into<String>) {
        self.offer(prior, node.replace(text));
    }

    /// Replaces an expression with one that has an operator, in parentheses where it is an operand itself.
    pub(super) fn replace_loosely(&mut self, prior: f64, node: Node, text: String) {
        let operators =
            ["binary_operator", "unary_operator", "not_operator", "await", "list_splat", "dictionary_splat"];
        let conditions = ["comparison_operator", "boolean_operator", "conditional_expression", "for_in_clause"];
        let binds_tighter = |parent: Node| {
            parent.is_any(&operators)
                || matches!(node.role(), "object" | "function" | "value")
                    && parent.is_any(&["attribute", "call", "subscript"])
                || parent.is_any(&conditions) && pattern!(r" (or|if) ").is_match(&text)
        };
        self.replace(prior, node, if node.parent().is_some_and(binds_tighter) { format!("({text})") } else { text });
    }

    /// Offers each of several replacements, the later ones as less likely.
    pub(super) fn replace_with_each(&mut self, prior: f64, node: Node, texts: impl IntoIterator<Item: Into<String>>) {
        for (index, text) in texts.into_iter().enumerate() {
            self.replace(prior / (1.0 + index as f64 / 4.0), node, text);
        }
    }

    pub(super) fn swap(&mut self, prior: f64, first: Node, second: Node) {
        let between = self.file.tree.text.get(first.end()..second.start()).unwrap_or_default();
        self.splice(prior, first.start()..second.end(), format!("{}{between}{}", second.text(), first.text()));
    }

    /// Texts of the nodes around the statement that `pick` chooses, the nearest first.
    pub(super) fn nearby(
        &self,
        within: Node<'a>,
        limit: usize,
        pick: impl Fn(Node<'a>) -> Option<&'a str>,
    ) -> Vec<&'a str> {
        let distance = |node: Node| node.start().abs_diff(self.statement.start());
        let found = BTreeSet::from_iter(within.walk().filter_map(|node| Some((distance(node), pick(node)?))));
        let mut seen = BTreeSet::new();
        let texts = found.into_iter().map(|(_, text)| text);
        texts.filter(|text| !text.contains('\n') && seen.insert(*text)).take(limit).collect()
    }
}

/// The other members of each family that holds `name`. A family is written as words with spaces between them.
pub(super) fn relatives<'f>(families: &[&'f str], name: &str) -> Vec<&'f str> {
    let holding = families.iter().filter(|family| family.split(' ').any(|member| member == name));
    holding.flat_map(|family| family.split(' ')).filter(|member| *member != name).collect()
}
