//! Groups cases that differ only in their values into one test, as the rows of a table.

use super::{Outline, Row, TestCase, TestFunction, TestModel};
use crate::case::variable;
use crate::inputs::distinct;
use crate::language::Renderer;
use crate::observation::{Access, Check};

const MAX_COLUMNS: usize = 5;
const MAX_ALIGNED_CHECKS: usize = 3;

/// Cases that take the same steps assert the same things where they can, and so become rows of one table.
pub(super) fn align_checks(model: &mut TestModel, renderer: &dyn Renderer) {
    let chosen = Vec::from_iter(model.cases.iter_mut().map(|case| std::mem::take(&mut case.checks)));
    let steps = renderer.outlines(model);
    for (index, case) in model.cases.iter_mut().enumerate() {
        case.checks.clone_from(&chosen[index]);
    }
    let may_join = |case: &TestCase| case.selected.raised.is_none() && !case.selected.detail.is_request;
    for index in 0..model.cases.len() {
        let is_alike = |other: &usize| may_join(&model.cases[*other]) && steps[*other].shape == steps[index].shape;
        let alike = Vec::from_iter((0..model.cases.len()).filter(is_alike));
        if alike.len() < 2 || alike[0] != index {
            continue;
        }
        let cases = Vec::from_iter(alike.iter().map(|other| &model.cases[*other]));
        let wanted = distinct(cases.iter().flat_map(|case| case.checks.iter().map(|check| subject(case, check))));
        let aligned = |case: &&TestCase<'_>| {
            let checks = &case.selected.detail.checks;
            let is_chosen = |check: &Check| case.checks.iter().any(|chosen| std::ptr::eq(*chosen, check));
            let own = |at: &Subject| {
                (0..checks.len())
                    .filter(|index| subject(case, &checks[*index]) == *at)
                    .min_by_key(|index| !is_chosen(&checks[*index]))
            };
            let loses_none =
                |all: &Vec<usize>| all.iter().filter(|index| is_chosen(&checks[**index])).count() == case.checks.len();
            wanted
                .iter()
                .map(own)
                .collect::<Option<Vec<usize>>>()
                .filter(|all| all.len() <= MAX_ALIGNED_CHECKS && loses_none(all))
        };
        let aligned = Vec::from_iter(cases.iter().map(aligned));
        if aligned.iter().flatten().count() > 1 {
            for (other, checks) in alike.into_iter().zip(aligned) {
                let case = &mut model.cases[other];
                let all = &case.selected.detail.checks;
                checks.into_iter().for_each(|checks| case.checks = checks.into_iter().map(|at| &all[at]).collect());
            }
        }
    }
}

/// What a check looks at, and how. A step's result goes by its place, since ids differ between cases.
type Subject = (String, Vec<Access>, std::mem::Discriminant<crate::observation::Test>);

fn subject(case: &TestCase, check: &Check) -> Subject {
    let step = case.selected.case.steps.iter().position(|step| variable(step.id) == check.root);
    (
        step.map_or(check.root.clone(), |place| place.to_string()),
        check.path.clone(),
        std::mem::discriminant(&check.test),
    )
}

/// Tests that have no names yet. A case that reads the same as the first of its group is left out.
pub(super) fn group(outlines: &[Outline]) -> Vec<TestFunction> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (case, outline) in outlines.iter().enumerate() {
        let has_room = |group: &[usize]| columns(outlines, &[group, &[case]].concat()).len() <= MAX_COLUMNS;
        match groups.iter_mut().find(|group| outlines[group[0]].shape == outline.shape && has_room(group)) {
            Some(group) if columns(outlines, &[group[0], case]).is_empty() => {}
            Some(group) => group.push(case),
            None => groups.push(vec![case]),
        }
    }
    let test = |group: Vec<usize>| TestFunction {
        name: String::new(),
        columns: columns(outlines, &group),
        rows: group.into_iter().map(|case| Row { case, id: None }).collect(),
    };
    groups.into_iter().map(test).collect()
}

/// The cells that differ between rows. Cells with one name that are equal in every row share a column.
fn columns(outlines: &[Outline], group: &[usize]) -> Vec<Vec<usize>> {
    let first = &outlines[group[0]].cells;
    let values = |cell: usize| group.iter().map(move |case| &outlines[*case].cells[cell].1);
    let mut columns: Vec<Vec<usize>> = Vec::new();
    for cell in (0..first.len()).filter(|cell| values(*cell).any(|value| *value != first[*cell].1)) {
        let is_alike = |other: usize| first[other].0 == first[cell].0 && values(other).eq(values(cell));
        match columns.iter_mut().find(|column| is_alike(column[0])) {
            Some(column) => column.push(cell),
            None => columns.push(vec![cell]),
        }
    }
    columns
}
