//! Groups cases that differ only in their values into one test, as the rows of a table.

use super::{Outline, Row, TestFunction};

const MAX_COLUMNS: usize = 5;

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
