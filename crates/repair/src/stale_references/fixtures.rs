//! Follows fixtures that the project has renamed.

use std::collections::BTreeSet;

use super::likely_names;
use crate::deprecations::Failures;
use crate::syntax::Node;
use crate::{Repair, RepairKind};

pub(super) fn renamed_fixture(failures: &Failures, old: &str) -> Vec<Repair> {
    let files = failures.project.mentioning("fixture");
    let functions = files.iter().flat_map(|file| file.all("function_definition"));
    let present: BTreeSet<&str> = functions.filter(|function| function.is_fixture()).map(Node::name).collect();
    if present.contains(old) {
        return Vec::new();
    }
    let rename = |new: &str| {
        failures.project.repair(RepairKind::StaleReference, old, &format!("the fixture {old} is now {new}"), |file| {
            let asks_for_it = |function: &Node| {
                let is_a_column = function
                    .decorators()
                    .any(|decorator| decorator.text().contains("parametrize") && decorator.text().contains(old));
                (function.name().starts_with("test") || function.is_fixture())
                    && function.has_parameter(old)
                    && function.all("identifier").all(|used| used.text() != new || !used.is_variable())
                    && !is_a_column
            };
            let users = file.all("function_definition").filter(|_| file.is_test_side).filter(asks_for_it);
            let is_it = |used: &Node| used.text() == old && (used.is_variable() || used.inside("parameters").is_some());
            let named = file.all("call").filter(|call| matches!(call.callee(), "usefixtures" | "getfixturevalue"));
            let texts = named.flat_map(Node::positional).filter(|text| text.content() == Some(old));
            let uses =
                users.flat_map(|function| function.all("identifier")).filter(is_it).map(|used| used.replace(new));
            uses.chain(texts.map(|text| text.replace(text.text().replace(old, new)))).collect()
        })
    };
    likely_names(old, present.iter().copied(), failures.project.code).into_iter().filter_map(rename).collect()
}
