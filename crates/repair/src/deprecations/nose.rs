//! Renames nose's set-up and tear-down functions, which pytest 8 no longer calls.

use std::collections::{BTreeMap, BTreeSet};

use super::Failures;
use crate::Repair;
use crate::codebase::File;
use crate::splice::Splice;
use crate::syntax::Node;

pub(super) fn repairs(failures: &Failures) -> Vec<Repair> {
    let files: Vec<&File> = failures.project.mentioning("").into_iter().filter(|file| file.is_test_side).collect();
    let classes = plain_test_classes(&files);
    let repair = failures.fix("", "pytest no longer calls nose's setup and teardown", |file| {
        if file.is_test_side { fix(failures, file, &classes) } else { Vec::new() }
    });
    // Set-up that never ran cannot stop a file from being imported.
    let ran = failures.errors.iter().any(|error| error.id.0.contains("::"));
    repair.filter(|_| ran).into_iter().collect()
}

pub(crate) fn successor(name: &str, is_method: bool) -> Option<&'static str> {
    Some(match (name, is_method) {
        ("setup" | "setUp", true) => "setup_method",
        ("teardown" | "tearDown", true) => "teardown_method",
        ("setupClass" | "setUpClass" | "setupAll" | "setUpAll", true) => "setup_class",
        ("teardownClass" | "tearDownClass" | "teardownAll" | "tearDownAll", true) => "teardown_class",
        ("setup" | "setUp" | "setupModule" | "setup_package" | "setUpPackage", false) => "setup_module",
        ("teardown" | "tearDown" | "teardownModule" | "teardown_package" | "tearDownPackage", false) => {
            "teardown_module"
        }
        _ => return None,
    })
}

/// The classes that have tests or are named for it, with their bases, apart from those that unittest runs.
fn plain_test_classes<'a>(files: &[&'a File]) -> BTreeSet<&'a str> {
    let (mut bases, mut testing) = (BTreeMap::<&str, Vec<&str>>::new(), BTreeSet::new());
    for class in files.iter().flat_map(|file| file.all("class_definition")) {
        bases.entry(class.name()).or_default().extend(class.base_names());
        let has_tests = class.in_scope("function_definition").any(|method| method.name().starts_with("test"));
        testing.extend(has_tests.then(|| class.name()));
    }
    let class_hierarchy = |name: &'a str| {
        let (mut found, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(next) = pending.pop() {
            if found.insert(next) {
                pending.extend(bases.get(next).into_iter().flatten());
            }
        }
        found
    };
    let is_unittest = |line: &BTreeSet<&str>| {
        line.iter().any(|name| {
            name.ends_with("TestCase") && bases.get(name).is_none_or(|superclasses| superclasses.contains(name))
        })
    };
    let (unittests, plain): (Vec<_>, Vec<_>) =
        bases.keys().map(|name| (*name, class_hierarchy(name))).partition(|(_, line)| is_unittest(line));
    let is_collected = |(name, line): &(&str, BTreeSet<&str>)| name.starts_with("Test") || !line.is_disjoint(&testing);
    let collected = plain.into_iter().filter(is_collected).flat_map(|(_, line)| line);
    collected
        .filter(|name| !unittests.iter().any(|(_, line)| line.contains(name)) && bases.contains_key(name))
        .collect()
}

fn fix(failures: &Failures, file: &File, classes: &BTreeSet<&str>) -> Vec<Splice> {
    let mut splices = Vec::new();
    let is_collected = failures.project.code.test_files.contains(&file.path) || file.path.name() == "__init__.py";
    for function in file.all("function_definition") {
        let scope = function.scope();
        let is_method = scope.is("class_definition");
        let Some(new) = successor(function.name(), is_method) else { continue };
        let is_called_by_nose =
            if is_method { classes.contains(scope.name()) } else { scope.is("module") && is_collected };
        if is_called_by_nose
            && !function.is_fixture()
            && function.parameters().len() <= 1
            && scope.method(new).is_none()
        {
            splices.extend(function.field("name").map(|name| name.replace(new)));
            let uses = file.all("identifier").filter(|used| used.is_variable() && used.text() == function.name());
            splices.extend(uses.filter(|_| !is_method).map(|used| used.replace(new)));
        }
    }
    let is_in_test_class =
        |used: &Node| used.inside("class_definition").is_some_and(|class| classes.contains(class.name()));
    for used in file.all("attribute").filter(is_in_test_class) {
        let is_of_test_class = used.field("object").is_some_and(|object| {
            matches!(object.text(), "self" | "cls")
                || object.callee() == "super"
                || classes.contains(object.last_name())
        });
        if let Some(new) = successor(used.last_name(), true).filter(|_| is_of_test_class && used.called().is_some()) {
            splices.extend(used.field("attribute").map(|name| name.replace(new)));
        }
    }
    splices
}
