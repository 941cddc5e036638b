//! Updates the expected values in which a library's new release shows the same thing in another way.

use testcraft_domain::TestError;

use super::table::Presentation;
use super::{Failures, TABLE};
use crate::codebase::File;
use crate::expectations::updated_expectations;
use crate::rewrite::Regex;
use crate::syntax::Node;
use crate::{Repair, RepairKind};

const CAVEAT: &str = "the test now expects what the new release gives, and so fails with the old one";

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let repair = |rule: &Presentation| {
        let errors = Vec::from_iter(failures.errors.iter().copied().filter(|error| explains(rule, error, failures)));
        let (repair, values) = updated_expectations(&errors, failures.project)?;
        let value = values.first()?;
        let explanation = format!("{}: {} becomes {}", rule.says, value.old, value.new);
        Some(Repair { kind: RepairKind::Deprecation, explanation, caveats: vec![CAVEAT.to_owned()], ..repair })
    };
    TABLE.presentations.iter().filter(|rule| failures.project.code.has(&rule.library)).filter_map(repair).collect()
}

/// Whether the rule accounts for the whole difference between the sides of a failed comparison.
fn explains(rule: &Presentation, error: &TestError, failures: &Failures) -> bool {
    let Some((left, right)) = &error.details.compared else { return false };
    let [left, right] = [left, right].map(|side| rule.old.0.replace_all(side, &rule.new));
    let statement = error.details.frames.last().and_then(|frame| failures.project.statement(frame));
    let before = statement.map_or("", |(file, statement)| &file.tree.text[statement.scope().start()..statement.end()]);
    let defines_subject = |wanted: &Regex| {
        let name = rule
            .test
            .as_ref()
            .and_then(|test| test.0.captures(before)?.name("subject"))
            .map_or("", |name| name.as_str());
        let nodes = failures.project.mentioning(name).into_iter().flat_map(File::nodes);
        let mut definitions = nodes.filter_map(|node| match node.is("function_definition") && node.name() == name {
            true => Some(Vec::from_iter(node.decorators().map(Node::text)).concat()),
            false => node.value_given_to(name).filter(|_| node.is("assignment")).map(|value| value.text().to_owned()),
        });
        definitions.any(|definition| wanted.0.is_match(&definition))
    };
    left == right
        && rule.only.as_ref().is_none_or(|name| *name == error.details.name)
        && rule.test.as_ref().is_none_or(|test| test.0.is_match(before))
        && rule.subject.as_ref().is_none_or(defines_subject)
}
