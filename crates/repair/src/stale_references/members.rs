//! Follows methods, attributes and parameters that the project has renamed.

use std::collections::BTreeSet;

use super::likely_names;
use crate::codebase::Project;
use crate::deprecations::{Failures, OTHER_OBJECTS};
use crate::names::assigned;
use crate::python::{last_part, words};
use crate::splice::Splice;
use crate::syntax::Node;
use crate::{Repair, RepairKind};

/// Members of built-in and common standard types. A use of one says nothing about the class of its object.
const COMMON_MEMBERS: &str = "add append clear close copy count date discard extend find format get index insert items join \
                        keys name open path pop read remove replace reverse run sort split start strip text update \
                        value values write";

/// The source's classes of this name, and their bases.
fn class_hierarchy<'a>(project: &'a Project, name: &str) -> Vec<Node<'a>> {
    let (mut classes, mut pending) = (Vec::new(), vec![name.to_owned()]);
    while let Some(name) = pending.pop() {
        for (file, class) in project.definitions("class_definition", &name) {
            if !file.is_test_side && !classes.contains(&class) {
                classes.push(class);
                pending.extend(class.base_names().map(str::to_owned));
            }
        }
    }
    classes
}

fn members(class: Node<'_>) -> BTreeSet<&str> {
    let stored = class.all("attribute").filter(|node| node.is_target() && node.field_text("object") == "self");
    stored.map(Node::last_name).chain(assigned(class)).collect()
}

pub(super) fn renamed_member(failures: &Failures, owner: &str, old: &str) -> Vec<Repair> {
    let project = failures.project;
    let mut classes = class_hierarchy(project, owner);
    let everywhere = || project.sources_mentioning("class ").flat_map(|file| file.all("class_definition"));
    if owner == "Mock" {
        // A mock with a spec does not say which class it stands for.
        classes.extend(everywhere());
    }
    let present: BTreeSet<&str> = classes.into_iter().flat_map(members).collect();
    if present.is_empty() || present.contains(old) {
        return Vec::new();
    }
    let is_shared =
        words(COMMON_MEMBERS).any(|name| name == old) || everywhere().any(|class| members(class).contains(old));
    let rename = |new: &str, only_failing: bool| {
        project.repair(RepairKind::StaleReference, old, &format!("{owner}.{old} is now {new}"), |file| {
            let attributes =
                file.all("attribute").filter_map(|used| used.field("attribute")).filter(|name| name.text() == old);
            let patches = file.all("call").filter(|call| call.takes_a_target());
            let texts = patches.flat_map(|call| call.positional().into_iter().take(2));
            let targets = texts.filter(|text| {
                text.content().is_some_and(|text| text == old || text.ends_with(&format!("{owner}.{old}")))
            });
            let is_meant = |node: &Node| !only_failing || failures.fails_at(file, *node) || node.text().contains(owner);
            let fix = |node: Node| {
                let end = node.content_range().map_or(node.end(), |content| content.end);
                let object = node.parent().map_or("", |used| used.field_text("object"));
                let is_sure = file.is_test_side || object == "self" || failures.fails_at(file, node);
                Splice::new(end - old.len()..end, new).with_caveat_if(!is_sure, OTHER_OBJECTS)
            };
            attributes.chain(targets).filter(is_meant).map(fix).collect()
        })
    };
    let guesses = likely_names(old, present.iter().copied(), project.code);
    let narrow = guesses.first().and_then(|new| rename(new, true));
    guesses.iter().filter_map(|new| rename(new, is_shared)).chain(narrow).collect()
}

pub(super) fn renamed_parameter(failures: &Failures, function: &str, old: &str) -> Vec<Repair> {
    let project = failures.project;
    let is_constructor = matches!(last_part(function), "__init__" | "__new__");
    let nodes = failures.failing_statements().flat_map(Node::header);
    let calls: Vec<Node> = nodes.filter(|call| call.is("call") && call.keyword(old).is_some()).collect();
    let Some(call) = calls.iter().find(|call| call.callee() == last_part(function)).or(calls.first()) else {
        return Vec::new();
    };
    let name = if is_constructor { call.callee() } else { last_part(function) };
    let classes = class_hierarchy(project, name);
    let constructor = classes.iter().find_map(|class| class.method("__init__"));
    let functions = project.definitions("function_definition", name).into_iter().map(|(_, function)| function);
    let definitions: Vec<Node> = constructor.into_iter().chain(functions).collect();
    let takes = |definition: &Node| definition.has_parameter(old);
    let parameters = definitions.iter().filter(|definition| !takes(definition)).flat_map(|definition| {
        let is_splat = |parameter: &Node| parameter.parent().is_some_and(|whole| whole.kind().contains("splat"));
        let named = definition.parameters().into_iter().filter(move |parameter| !is_splat(parameter));
        named.map(Node::text).filter(|parameter| !matches!(*parameter, "self" | "cls")).skip(call.positional().len())
    });
    let assignments = classes.iter().filter(|_| definitions.is_empty()).flat_map(|class| class.in_scope("assignment"));
    let fields = assignments.map(|field| field.field_text("left"));
    let free: BTreeSet<&str> = parameters.chain(fields).filter(|parameter| call.keyword(parameter).is_none()).collect();
    let mut guesses = likely_names(old, free.iter().copied(), project.code);
    if guesses.is_empty() && free.len() == 1 {
        guesses.extend(free);
    }
    let is_shared = definitions.iter().any(takes);
    let rename = |new: &str| {
        project.repair(RepairKind::StaleReference, old, &format!("{old}= of {name} is now {new}="), |file| {
            let is_meant = |other: &Node| {
                [name, call.callee()].contains(&other.callee()) && (!is_shared || failures.fails_at(file, *other))
            };
            let keywords = file.all("call").filter(is_meant).filter_map(|call| call.keyword(old)?.field("name"));
            keywords.map(|keyword| keyword.replace(new)).collect()
        })
    };
    guesses.into_iter().filter_map(rename).collect()
}
