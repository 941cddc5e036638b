//! Ranks the lines that may hold a bug.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Place, TestError};

use crate::Codebase;
use crate::codebase::{File, Project};
use crate::names::resolve;
use crate::python::{last_part, words};
use crate::symptom::all_details;
use crate::syntax::Node;

/// How many of the most suspicious lines pass their suspicion on to the constants that they use.
const MAX_FOLLOWED_LINES: usize = 150;

/// Which lines the failing and the passing tests ran.
#[derive(Clone, Debug, Default)]
pub struct Spectrum {
    pub failing: usize,
    pub passing: usize,
    /// How many failing and passing tests ran each line. A line run only on import has `(0, 0)`.
    pub lines: BTreeMap<Place, (usize, usize)>,
}

/// A line that may hold the bug.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub place: Place,
    /// How suspicious the line is, from 0 to 1.
    pub score: f64,
    /// Passing tests run it too.
    pub is_tested: bool,
}

/// The source's suspicious lines, most suspicious first.
pub fn rank_lines(spectrum: &Spectrum, errors: &[&TestError], code: &Codebase) -> Vec<Suspect> {
    let project = Project::new(code);
    let ochiai = |&(failed, passed): &(usize, usize)| {
        failed as f64 / (spectrum.failing.max(failed) as f64 * (failed + passed) as f64).sqrt()
    };
    let run = spectrum.lines.iter().filter(|(_, (failed, _))| *failed > 0);
    let mut scores: BTreeMap<Place, f64> = run.map(|(place, counts)| (place.clone(), ochiai(counts))).collect();
    // Relative to the best, so that the trace weighs the same in a large suite as in a small one.
    let best = scores.values().copied().fold(f64::MIN_POSITIVE, f64::max);
    let named = names_in_tests(errors, &project);
    scores.retain(|place, _| !code.is_test_side(&place.path));
    for (place, score) in &mut scores {
        let function = project.file(&place.path).and_then(|file| file.tree.statement_at(place.line)).map(Node::scope);
        *score =
            *score / best * if function.is_some_and(|function| named.contains(function.name())) { 0.75 } else { 0.68 };
    }
    let mut traced = BTreeMap::<Place, f64>::new();
    for details in all_details(errors) {
        for (depth, frame) in details.frames.iter().rev().filter(|frame| !code.is_test_side(&frame.path)).enumerate() {
            raise(&mut traced, Place { path: frame.path.clone(), line: frame.line }, 0.25 / (depth + 1) as f64);
        }
    }
    for (place, bonus) in traced {
        *scores.entry(place).or_insert(0.3) += bonus;
    }
    for Suspect { place, score, .. } in ranked(&scores, spectrum).into_iter().take(MAX_FOLLOWED_LINES) {
        let Some(file) = project.file(&place.path) else { continue };
        let Some(statement) = file.tree.statement_at(place.line) else { continue };
        let function = Some(statement.scope())
            .filter(|scope| scope.is("function_definition") && scope.field_text("parameters").contains('='));
        if let Some(function) = function {
            raise(&mut scores, Place { path: place.path.clone(), line: function.line() }, score * 0.7);
        }
        let direct = constants(file, statement, &project);
        let indirect: Vec<_> =
            direct.iter().flat_map(|(home, constant)| constants(home, *constant, &project)).collect();
        for (share, found) in [(0.9, direct), (0.8, indirect)] {
            for (home, constant) in found {
                raise(&mut scores, Place { path: home.path.clone(), line: constant.line() }, score * share);
            }
        }
    }
    ranked(&scores, spectrum)
}

fn raise(scores: &mut BTreeMap<Place, f64>, place: Place, score: f64) {
    let known = scores.entry(place).or_default();
    *known = known.max(score);
}

fn ranked(scores: &BTreeMap<Place, f64>, spectrum: &Spectrum) -> Vec<Suspect> {
    let is_tested = |place: &Place| spectrum.lines.get(place).is_some_and(|(_, passed)| *passed > 0);
    let mut suspects: Vec<Suspect> = scores
        .iter()
        .map(|(place, score)| Suspect { place: place.clone(), score: *score, is_tested: is_tested(place) })
        .collect();
    suspects.sort_by(|a, b| b.score.total_cmp(&a.score));
    suspects
}

/// The words of the failing tests, among them the functions that they call.
fn names_in_tests<'a>(errors: &[&TestError], project: &'a Project) -> BTreeSet<&'a str> {
    let statements = errors.iter().filter_map(|error| project.statement(error.details.frames.first()?));
    statements.flat_map(|(_, statement)| words(statement.scope().text())).collect()
}

/// The assignments, at the level of a module or a class, of the names that a statement reads.
fn constants<'a>(file: &'a File, statement: Node<'a>, project: &'a Project) -> Vec<(&'a File, Node<'a>)> {
    let (bindings, mut found) = (file.bindings(), Vec::new());
    let is_read = |node: &Node| (node.is_variable() || node.is("attribute")) && !node.is_target();
    for used in statement.header().filter(is_read).take(60) {
        let dotted = resolve(used, &bindings);
        let home = dotted.rsplit_once('.').and_then(|(module, _)| project.module(module)).unwrap_or(file);
        let is_it = |assignment: &Node| {
            assignment.field_text("left") == last_part(&dotted) && assignment.inside("function_definition").is_none()
        };
        let assignments = home.all("assignment").filter(is_it).filter(|_| !home.is_test_side);
        found.extend(assignments.map(|assignment| (home, assignment)));
    }
    found
}

/// The lines of the source's loops that a hanging test was stopped in.
pub fn loop_lines(error: &TestError, code: &Codebase) -> BTreeSet<Place> {
    let (project, mut lines) = (Project::new(code), BTreeSet::new());
    for (file, statement) in error.details.frames.iter().filter_map(|frame| project.statement(frame)) {
        let around = std::iter::once(statement).chain(statement.ancestors());
        for outer in around.filter(|node| node.is_any(&["while_statement", "for_statement"])) {
            lines.extend((outer.line()..=outer.last_line()).map(|line| Place { path: file.path.clone(), line }));
        }
    }
    lines
}
