//! Finds the code that depends on a function or a constant without running it each time.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Lines, RepoPath};
use testcraft_parser::python::{DeclarationKind, FunctionShape, Shape, head, tail};
use testcraft_repair::words;

use super::files::{Files, Places};
use super::recording::Recording;

/// How many of the tests that run a function are searched for a cache in front of it.
const MAX_SEARCHED: usize = 8;

/// The code whose tests a change to these lines of the file could affect.
pub(super) fn of_lines(recording: &Recording, files: &Files, path: &RepoPath, lines: &Lines) -> Places {
    let mut places = Places::default();
    let Some(shape) = files.shapes().get(path) else { return places };
    let functions = Vec::from_iter(shape.functions.iter().filter(|function| lines.overlaps(&function.lines)));
    add_functions(recording, files, path, &functions, &mut places);
    let visits = recording.visits_to(&places);
    for (file, _) in recording.imports.iter().filter(|(_, import)| visits.any_in(&import.trace)) {
        match files.shapes().get(file).filter(|_| file.name() != super::graph::CONFTEST) {
            Some(shape) => {
                add_values(files, file, shape, functions.iter().map(|each| callee_name(each)).collect(), &mut places)
            }
            None => places.files.extend(recording.tests.keys().cloned()),
        }
    }
    // A default value is made on import too, but only its own function sees it.
    let is_a_function = |name: &String| shape.functions.iter().any(|function| function.name == *name);
    let declared = shape.declarations.iter().filter(|each| lines.overlaps(&each.lines) && !is_a_function(&each.name));
    let is_in_a_function = |line: u32| shape.functions.iter().any(|function| function.lines.contains(&line));
    let declared =
        declared.filter(|each| !each.name.is_empty() || lines.0.iter().any(|range| !is_in_a_function(*range.start())));
    let names = BTreeSet::from_iter(declared.flat_map(|each| [head(&each.name), tail(&each.name)]));
    if !names.is_empty() {
        add_values(files, path, shape, names, &mut places);
    }
    places
}

/// Adds these functions of the file, and whatever may get their results from a cache.
pub(super) fn add_functions(
    recording: &Recording,
    files: &Files,
    path: &RepoPath,
    functions: &[&FunctionShape],
    places: &mut Places,
) {
    let own = Places {
        functions: functions.iter().map(|each| (path.clone(), each.digest.clone())).collect(),
        ..Places::default()
    };
    let mut hidden = BTreeSet::from_iter(functions.iter().filter(|each| each.is_hidden).map(|each| callee_name(each)));
    let shapes = files.shapes().iter().flat_map(|(path, shape)| shape.functions.iter().map(move |each| (path, each)));
    let caches = shapes.filter(|(_, function)| function.is_hidden || function.remembers);
    let caches = Places {
        functions: caches.map(|(path, each)| (path.clone(), each.digest.clone())).collect(),
        ..Places::default()
    };
    let (to_own, to_caches) = (recording.visits_to(&own), recording.visits_to(&caches));
    let traces =
        recording.all_tests().map(|test| &test.trace).filter(|trace| to_own.any_in(trace) && to_caches.any_in(trace));
    // A test that fills a cache runs more than those that only find it full.
    let mut traces = Vec::from_iter(traces);
    traces.sort_by_key(|trace| std::cmp::Reverse(to_caches.of(trace).count()));
    let mut ran = BTreeMap::new();
    for visit in
        traces.iter().take(MAX_SEARCHED).flat_map(|trace| &trace.visits).map(|number| &recording.visits[*number])
    {
        let function = files
            .shapes()
            .get(&visit.path)
            .and_then(|shape| shape.functions.iter().find(|each| each.digest == visit.digest));
        if let Some(function) = function {
            ran.entry((&visit.path, &visit.digest))
                .or_insert_with(|| (function, files.excerpt(&visit.path, &function.lines)));
        }
    }
    let mut called = BTreeSet::from_iter(functions.iter().map(|each| callee_name(each)));
    while let Some(((path, _), (caller, _))) =
        ran.extract_if(.., |_, (_, text)| words(text).any(|word| called.contains(word))).next()
    {
        places.functions.extend(caller.remembers.then(|| (path.clone(), caller.digest.clone())));
        hidden.extend(caller.is_hidden.then(|| callee_name(caller)));
        called.insert(callee_name(caller));
    }
    files.add_mentions(&hidden, None, places);
    places.functions.extend(own.functions);
}

/// Adds the file, and the code that spells these names or those of the file's values that are made from them.
fn add_values<'a>(files: &Files, path: &RepoPath, shape: &'a Shape, mut names: BTreeSet<&'a str>, places: &mut Places) {
    let is_a_function = |name: &String| shape.functions.iter().any(|function| function.name == *name);
    let values =
        shape.declarations.iter().filter(|each| each.kind != DeclarationKind::Import && !is_a_function(&each.name));
    // A value comes after those that it is made from.
    for value in values.filter(|each| !each.name.starts_with("__all__")) {
        if words(&files.excerpt(path, &value.lines)).any(|word| names.contains(word)) {
            names.extend([head(&value.name), tail(&value.name)]);
        }
    }
    places.files.insert(path.clone());
    files.add_mentions(&names, None, places);
}

/// The name that a caller spells.
fn callee_name(function: &FunctionShape) -> &str {
    let name = tail(&function.name);
    if name.ends_with("__") { head(&function.name) } else { name }
}
